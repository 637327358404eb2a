"""The estimator that finds defects in 3D scans."""

import copy
import uuid
from collections.abc import Iterable
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .. import option_rules as rules
from ..io.model_file import model_checksum, open_model, save_model, saved_options
from ..io.volumes import Geometry, align_mask
from ..nn.devices import usable_device
from ..nn.engines.base import CircuitEstimator, whole_call
from ..nn.layers.circuit_layer import CircuitLayer, circuit_layers
from ..nn.progress import progress_bars
from ..nn.training import seeded
from .inspection import Inspection
from .model.calibration import Calibration
from .model.grey import measure_grey
from .model.networks import ARCHITECTURES, DETAILED_NETWORK, NetworkConfig
from .model.scoring import Scorer
from .model.version1 import VERSION_1_NETWORK, Version1Scorer
from .pipeline import Pipeline
from .segmentation.slabs import Scan
from .sources import Source, open_masks, open_scan, open_scans
from .tiling.cluster import current_client, readable
from .training.examples import Examples
from .training.fitting import METHODS, build_posterior, train_posterior
from .training.held_out import calibrate
from .training.simulated import replayed_subvolumes
from .training.subvolumes import cut_subvolumes, voids_are_defects

if TYPE_CHECKING:
    from distributed import Client

PRETRAINED_FILE = Path(__file__).with_name("pretrained.qtwin")
_FULL_STEPS = 6000  # From random weights, or to learn masked defects.
_ADAPTING_STEPS = 1500  # Only to learn what is normal, from the pretrained weights.
# One part in this many is held out. Without masks, only those parts set the level of a call.
_HELD_OUT_WITH_MASKS = 6
_HELD_OUT_WITHOUT = 3
_OPTION_RULES = {
    "architecture": rules.one_of(ARCHITECTURES),
    "method": rules.one_of(METHODS),
    "start": rules.one_of(["auto", "pretrained", "random"]),
    "steps": rules.COUNT | rules.NONE,
    "samples": rules.COUNT,
    "false_alarm_rate": rules.number(above=0, at_most=0.5) | rules.NONE,
    "device": rules.instance_of((str, torch.device), "a torch device or its name"),
    "verbose": rules.VERBOSE,
    "random_state": rules.RANDOM_STATE,
}


class AnomalyDetector(CircuitEstimator, BaseEstimator):
    """An autoencoder that learns what good material looks like, and marks what departs from it.

    Args:
        architecture: ``"qcnn"``, whose convolutions are orthogonal circuits; ``"qfnn"``, a dense
            network of butterfly circuits; or ``"cnn"`` and ``"fnn"``, their classical twins.
        method: The source of uncertainty: ``"bayesian"``, ``"dropout"``, ``"ensemble"``, or
            ``"point"`` for none.
        start: The weights that ``fit`` starts from, ``"pretrained"`` or ``"random"``. ``"auto"``
            takes the pretrained ones if they fit, which is for a ``"qcnn"`` that is no ensemble.
        steps: Training steps, each on three crops of 32³ voxels. The default is 6,000, or 1,500
            to adapt the pretrained weights to scans without masks.
        samples: Draws of the weights at each finding that one pass leaves in doubt.
        false_alarm_rate: The share of good blocks of material to flag. By default, a block is
            flagged from probability ½.
        device: The torch device that runs the network in ``fit`` and ``inspect``, such as
            ``"cuda"``. It is not saved: set it again on a loaded detector.
        verbose: Whether to show progress bars.
        random_state: Seeds the training.

    Attributes:
        posterior_: The trained network and its uncertainty.
        calibration_: The map from its logits to probabilities, and the ``threshold`` for a flag.
        network_config_: The network's sizes.
        voids_are_defects_: Whether enclosed air is always a finding. It is, unless the masks leave
            out more of it than they mark defects; the network alone then decides.

    Examples:
        >>> import numpy as np
        >>> scan = np.random.default_rng(0).normal(100, 3, (32, 32, 32))  # A simulated block,
        >>> scan[12:18, 12:18, 12:18] -= 80  # with a pore.
        >>> found = AnomalyDetector.pretrained().inspect(scan, spacing=(0.1, 0.1, 0.1))
        >>> found.defects.kind.tolist(), round(float(found.defects.volume_mm3[1]), 1)
        (['pore'], 0.2)
    """

    backend_qubits = 8
    """Row by row, ``run_on`` sends the layers up to this width; as matrices, it sends all."""

    def __init__(
        self,
        architecture: str = "qcnn",
        method: str = "bayesian",
        *,
        start: str = "auto",
        steps: int | None = None,
        samples: int = 5,
        false_alarm_rate: float | None = None,
        device: str | torch.device = "cpu",
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.architecture = architecture
        self.method = method
        self.start = start
        self.steps = steps
        self.samples = samples
        self.false_alarm_rate = false_alarm_rate
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    @classmethod
    def pretrained(cls) -> Self:
        """Return the detector that comes with the package, trained on varied simulated parts."""
        return cls.load(PRETRAINED_FILE)

    @whole_call
    def fit(
        self,
        volumes: Source | Iterable[Source],
        masks: Source | Iterable[Source | None] | None = None,
    ) -> Self:
        """Learn what is normal in these scans and, given masks, what their defects look like.

        Args:
            volumes: A scan or several, each an array in the order z, y, x, a Dask array, a
                ``Volume`` or a path. Of large ones, 20 million voxels in all are used.
            masks: For each scan, an array that is non-zero on its defects, or None for a good part.
                Without any masks, plain pores and inclusions are still taken for defects.

        Returns:
            The detector itself.

        Raises:
            ValueError: If a scan is constant or not 3D, or a mask does not fit its scan.
        """
        rules.check_options(self, _OPTION_RULES)
        device = usable_device(self.device)
        scans = open_scans(volumes)
        marks: list[Scan | None] = [None] * len(scans) if masks is None else open_masks(masks)
        if not scans or len(marks) != len(scans):
            raise ValueError(
                f"Expected a mask for each scan, got {len(scans)} scans and {len(marks)} masks."
            )
        masked = masks is not None
        if masked:
            marks = [
                np.broadcast_to(False, scan.shape) if mask is None else align_mask(mask, scan)
                for scan, mask in zip(scans, marks, strict=True)
            ]
        start = self._starting_network()
        config = DETAILED_NETWORK if masked else NetworkConfig()
        steps = self.steps or (_ADAPTING_STEPS if start and not masked else _FULL_STEPS)
        seed = int(check_random_state(self.random_state).randint(2**31))
        rng = np.random.default_rng(seed)
        subvolumes = cut_subvolumes(
            scans, marks, _HELD_OUT_WITH_MASKS if masked else _HELD_OUT_WITHOUT, rng
        )
        examples = Examples(
            subvolumes, rng, imitate=masked, replayed=Examples(replayed_subvolumes(), rng)
        )
        with seeded(seed), torch.enable_grad(), progress_bars(self.verbose) as stages:
            posterior = build_posterior(self.architecture, self.method, config)
            self.engine.attach(posterior)
            posterior.to(device)
            train_posterior(posterior, examples, steps=steps, start=start, stages=stages)
        scorer = Scorer(posterior, self.samples, Calibration())
        self.calibration_ = calibrate(scorer, subvolumes, examples, self.false_alarm_rate, masked)
        self.posterior_ = posterior.cpu()
        self.network_config_ = config
        self.voids_are_defects_ = voids_are_defects(subvolumes)
        return self

    def _starting_network(self) -> torch.nn.Module | None:
        fits = self.architecture == "qcnn" and self.method != "ensemble"
        if self.start == "pretrained" and not fits:
            raise ValueError(
                "Only a qcnn that is no ensemble can start from the pretrained weights, "
                f"got architecture={self.architecture!r} and method={self.method!r}."
            )
        return self.pretrained().posterior_.model if fits and self.start != "random" else None

    @whole_call
    def inspect(
        self,
        volume: Source,
        *,
        spacing: float | tuple[float, float, float] | None = None,
        region: Source | None = None,
        folder: str | PathLike[str] | None = None,
        client: "Client | None" = None,
    ) -> Inspection:
        """Find and measure the defects of a scan of any size.

        Args:
            volume: An array in the order z, y, x, a Dask array, a ``Volume`` or a path. Voxels that
                are NaN count as not reconstructed.
            spacing: The voxel size in millimetres, in place of the file's. Give one number for
                cubes, or three in the order z, y, x.
            region: A mask of the same kinds, non-zero where the part is to be inspected.
            folder: Where to write ``scores.nrrd`` and ``labels.nrrd``. A run that was interrupted
                resumes from it.
            client: A ``dask.distributed.Client`` to work on. A Dask array uses the current one.

        Returns:
            The defects, their labels and scores, and how much of the part was inspected.

        Raises:
            ValueError: If the scan is constant or not 3D, or the region does not fit it.
            FileExistsError: If a result would replace a file that no inspection wrote.
            ConnectionError: If the cluster loses all its workers.
        """
        check_is_fitted(self)
        scan = open_scan(volume, "scan")
        chosen = None if region is None else align_mask(open_scan(region, "region"), scan)
        geometry = getattr(scan, "geometry", Geometry())
        if spacing is not None:
            sides = np.repeat(spacing, 3) if np.ndim(spacing) == 0 else np.asarray(spacing)
            geometry = replace(geometry, spacing=tuple(sides.tolist()))
        if not self.engine.exact and client:
            raise ValueError("A run on a backend cannot also be spread over a Dask cluster.")
        if self.engine.exact and client is None and hasattr(scan, "dask"):
            client = current_client()
        with progress_bars(self.verbose) as stages:
            pipeline = Pipeline(
                scorer=self.scorer(readable(scan, client)),
                scan=scan,
                geometry=geometry,
                region=chosen,
                client=client,
                progress=stages("Inspecting"),
            )
            if folder is None or self.engine.planning:
                return pipeline.run()
            # No tile of an exact run may pass for a measured one, nor the reverse.
            name = self.checksum() if self.engine.exact else uuid.uuid4().hex
            return pipeline.run_in_folder(Path(folder), name)

    def scorer(self, volume: Scan) -> Scorer:
        """Return what scores the voxels of a scan, a tile at a time.

        Args:
            volume: The scan, in the order z, y, x. Only a detector from a format 1 file reads it.

        Returns:
            A scorer, which can be sent to another process.
        """
        check_is_fitted(self)
        posterior = self.posterior_
        device = usable_device(self.device)
        if device.type != "cpu" and self.engine.exact:  # A copy would leave the backend.
            posterior = copy.deepcopy(posterior).to(device)
        if self.network_config_.reads_grey:
            grey = measure_grey(volume)
            return Version1Scorer(posterior, self.samples, self.calibration_, grey)
        return Scorer(
            posterior,
            self.samples,
            self.calibration_,
            voids_are_defects=self.voids_are_defects_,
        )

    def circuit_layers(self) -> list[CircuitLayer]:
        """Return the layers that ``run_on`` can send; there are none before ``fit``."""
        return circuit_layers(self.posterior_) if hasattr(self, "posterior_") else []

    def checksum(self) -> str:
        """Return the SHA-256 that names exactly this fitted model."""
        check_is_fitted(self)
        header, arrays = self._parts()
        return model_checksum(header, arrays)

    def _parts(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        options = saved_options(self) | {"verbose": False}
        arrays = {name: value.numpy() for name, value in self.posterior_.state_dict().items()}
        header = {
            "options": options,
            "network": asdict(self.network_config_),
            "voids_are_defects": self.voids_are_defects_,
            "calibration": self.calibration_._asdict(),
        }
        return header, arrays

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted detector, atomically, as safetensors.

        Args:
            path: The file, by custom with the ending ``.qtwin``.

        Raises:
            sklearn.exceptions.NotFittedError: If the detector has not been fitted.
        """
        check_is_fitted(self)
        header, arrays = self._parts()
        save_model(path, "scan", header, arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a detector that ``save`` wrote. No code in the file is run.

        Args:
            path: The model file, of this release or an earlier one.

        Returns:
            The fitted detector, on the CPU.

        Raises:
            ValueError: If the file is cut short, damaged, foreign or from a later release.
        """
        with open_model(path, "scan") as (header, arrays), seeded(0):
            detector = cls(**header["options"])
            config = VERSION_1_NETWORK
            if header["format"] > 1:
                config = NetworkConfig(**header["network"])
            detector.network_config_ = config
            detector.voids_are_defects_ = header.get("voids_are_defects", True)
            detector.posterior_ = build_posterior(
                detector.architecture, detector.method, config
            ).eval()
            detector.posterior_.load_state_dict({k: torch.from_numpy(v) for k, v in arrays.items()})
            detector.calibration_ = Calibration(**header["calibration"])
        return detector
