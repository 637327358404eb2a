"""A fitted twin as a model file."""

from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import torch

from ..io.fe_results.mesh import Mesh
from ..io.model_file import open_model, save_model, saved_options
from ..nn.training import seeded
from .model.networks import Architecture
from .model.surrogate import Surrogate
from .uncertainty.imputers import StandIns
from .uncertainty.trust import Trust

Arrays = dict[str, np.ndarray]
_SURROGATE = ("mean", "gain", "offset", "decoder")
_TRUST = ("readings", "truths", "members", "beyond", "log_std")


def _under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays with ``prefix`` and a dot before their names."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _within(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of ``_under``."""
    return {
        name[len(prefix) + 1 :]: a for name, a in arrays.items() if name.startswith(f"{prefix}.")
    }


def _to_parts(trust: Trust) -> tuple[list[dict[str, Any]], Arrays]:
    """The architecture of the twin and then of each stand-in, and every array by name."""
    surrogates = [trust.surrogate, *trust.stand_ins.networks]
    arrays = {"covariance": trust.stand_ins.covariance} | _under(
        "calibration", {n: getattr(trust, n) for n in _TRUST}
    )
    for index, surrogate in enumerate(surrogates):
        weights = {name: value.numpy() for name, value in surrogate.network.state_dict().items()}
        arrays |= _under(
            str(index), {n: getattr(surrogate, n) for n in _SURROGATE} | _under("network", weights)
        )
    return [asdict(surrogate.network.architecture) for surrogate in surrogates], arrays


def _surrogate(architecture: dict[str, Any], arrays: Arrays) -> Surrogate:
    plan = Architecture(**{**architecture, "hidden": tuple(architecture["hidden"])})
    with seeded(0):
        network = plan.build().double().eval()
    network.load_state_dict({k: torch.from_numpy(v) for k, v in _within("network", arrays).items()})
    return Surrogate(**{name: arrays[name] for name in _SURROGATE}, network=network)


def save_twin(twin: Any, path: str | PathLike[str]) -> None:
    """Write a fitted ``QMLPRegressor``."""
    architectures, arrays = _to_parts(twin.trust_)
    arrays |= _under("mesh", twin.mesh_.to_arrays()) if twin.mesh_ else {}
    header = {
        "options": saved_options(twin),
        "architectures": architectures,
        "units": twin.units_,
        "channels": getattr(twin, "feature_names_in_", None),
        "outputs": twin.output_names_,
        "steps": twin.n_iter_,
        "caps_lone_case": twin.trust_.caps_lone_case,
    }
    save_model(path, "twin", header, arrays | {"validation_curve": twin.validation_curve_})


def load_twin(kind: Any, path: str | PathLike[str]) -> Any:
    """Read one, as an instance of the class ``kind``."""
    with open_model(path, "twin") as (header, arrays):
        options = header["options"].items()
        twin = kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in options})
        plans = enumerate(header["architectures"])
        main, *others = (_surrogate(plan, _within(str(i), arrays)) for i, plan in plans)
        stand_ins = StandIns(arrays["covariance"], others)
        caps = header.get("caps_lone_case", header["format"] > 1)
        twin.trust_ = Trust(main, stand_ins, caps_lone_case=caps, **_within("calibration", arrays))
        twin.mesh_ = Mesh.from_arrays(mesh) if (mesh := _within("mesh", arrays)) else None
        twin.n_features_in_, twin.units_ = len(main.mean), header["units"]
        if header["channels"] is not None:
            twin.feature_names_in_ = np.array(header["channels"], dtype=object)
        twin.output_names_, twin.n_iter_ = header["outputs"], header["steps"]
        twin.validation_curve_ = arrays["validation_curve"]
    return twin
