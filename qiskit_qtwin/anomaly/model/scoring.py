"""Scoring the voxels of one tile: one pass, and draws from the posterior where it leaves doubt."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...nn import Posterior
from ...nn.devices import device_of
from ...nn.layers.circuit_layer import is_intercepted
from ...nn.training import seeded
from ..blocks import Box, by_block, pad_to_blocks
from .calibration import Calibration
from .networks import REACH, Autoencoder, compress

__all__ = ["REACH", "Scorer", "Scores"]

_CELL = 4  # Peaks are sought among cubes of this side.
_DOUBTFUL = (0.05, 0.95)  # One pass settles a peak whose probability is outside this range.
# A draw borrows the model's parameters and torch's generator, so threads take turns.
_model_lock = threading.Lock()


class Scores(NamedTuple):
    """The result for each voxel of a tile, as float32.

    Attributes:
        probability: The highest in a block, or in a finding, is the chance that it holds a defect.
        uncertainty: The standard deviation of that chance over draws of the weights. It is given
            at the doubtful peaks, and is zero elsewhere.
    """

    probability: np.ndarray
    uncertainty: np.ndarray


@dataclass(frozen=True)
class Scorer:
    """A posterior and its calibration. Every tile sees the same draws of the weights.

    Attributes:
        posterior: Over one of the autoencoders.
        samples: The most draws at a doubtful peak.
        calibration: From logits to probabilities.
        voids_are_defects: Whether enclosed air is a defect whatever the network says.
    """

    posterior: Posterior
    samples: int
    calibration: Calibration
    voids_are_defects: bool = field(default=True, kw_only=True)

    @property
    def threshold(self) -> float:
        """The probability from which a finding is flagged."""
        return self.calibration.threshold

    @property
    def outline_threshold(self) -> float:
        """The probability at which the network itself gives a voxel even odds of being defect."""
        return float(self.calibration.probability(np.array(0.0)))

    def raw_probability(self, probability: np.ndarray) -> np.ndarray:
        """Return the network's own probability, given the calibrated one."""
        return self.calibration.raw_probability(probability)

    def score(self, voxels: np.ndarray, deviation: np.ndarray, inspected: np.ndarray) -> Scores:
        """Score a tile whose corner lies on the grid of blocks.

        Args:
            voxels: The grey values, shape (z, y, x). Only a version 1 detector reads them.
            deviation: Grey less the level of sound material, in noise units; 0 if not inspected.
            inspected: Where a defect could be.

        Returns:
            Scores in the tile's shape. Within ``REACH`` of a face they depend on what lies past it.
        """
        scores = Scores(np.zeros(voxels.shape, np.float32), np.zeros(voxels.shape, np.float32))
        if not inspected.any():
            return scores
        box = self._box_around(inspected)
        own = tuple(map(slice, inspected[box].shape))
        scan = self._network_input(deviation[box])
        logits = self._central_logits(scan).mul_(self.calibration.slope)
        probability = logits.add_(self.calibration.intercept).sigmoid_().numpy(force=True)[own]
        np.copyto(scores.probability[box], probability, where=inspected[box])
        for cell, spread in self._doubts(scan, scores.probability[box], inspected[box]):
            scores.uncertainty[box][cell] = spread * inspected[box][cell]
        return scores

    def logits(self, deviation: np.ndarray) -> np.ndarray:
        """Return each voxel's uncalibrated logit from the one pass, in the shape of the input."""
        logits = self._central_logits(self._network_input(deviation))
        return logits.numpy(force=True)[tuple(map(slice, deviation.shape))]

    @contextmanager
    def _drawn(self, index: int) -> Iterator[Autoencoder]:
        with _model_lock, torch.no_grad(), seeded(index), self.posterior.drawn(index) as network:
            yield cast(Autoencoder, network)

    @property
    def _network(self) -> Autoencoder:
        return cast(Autoencoder, self.posterior.model)

    def _box_around(self, inspected: np.ndarray) -> Box:
        """The inspected voxels and all that they depend on; the air beyond is skipped."""
        stride = self._network.stride
        reach = self._network.reach
        rows = np.asarray(inspected.any(axis=2))
        sides = []
        for occupied in (rows.any(axis=1), rows.any(axis=0), inspected.any(axis=(0, 1))):
            first, last = np.flatnonzero(occupied)[[0, -1]] // stride * stride
            sides.append(slice(max(first - reach, 0), last + stride + reach))
        return tuple(sides)

    def _network_input(self, deviation: np.ndarray) -> Tensor:
        padded = torch.from_numpy(pad_to_blocks(deviation, 0, self._network.stride))
        return compress(padded.to(device_of(self.posterior)))

    def _central_logits(self, scan: Tensor) -> Tensor:
        networks = cast(list[Autoencoder], self.posterior.central_models())
        with _model_lock, torch.no_grad():
            logits = [network.logits(scan[None, None])[0, 0] for network in networks]
        return logits[0] if len(logits) == 1 else torch.stack(logits).mean(dim=0)

    def _doubts(
        self, scan: Tensor, probability: np.ndarray, inspected: np.ndarray
    ) -> list[tuple[Box, float]]:
        """The cell of each doubtful peak, and the spread of its probability over the draws."""
        count = self.posterior.count_draws(self.samples)
        corners = _doubtful_peaks(probability, min(_DOUBTFUL[0], self.threshold))
        # A rehearsal for a backend must meet every circuit that the measured run may need.
        on_backend = any(map(is_intercepted, self._network.modules()))
        if count == 1 or not (len(corners) or on_backend):
            return []
        windows, places = self._windows(scan, corners, whole=on_backend)
        cells = [_cube(corner, _CELL) for corner in corners]
        peaks = np.empty((count, len(cells)))
        for draw in range(count):
            with self._drawn(draw) as network:
                logits = network.logits(windows[:, None])[:, 0].numpy(force=True)
            for index, (cell, (window, corner)) in enumerate(zip(cells, places, strict=True)):
                counted = inspected[cell]
                peaks[draw, index] = logits[window][_cube(corner, counted.shape)][counted].max()
        return list(zip(cells, self.calibration.probability(peaks).std(axis=0), strict=True))

    def _windows(
        self, scan: Tensor, corners: np.ndarray, whole: bool
    ) -> tuple[Tensor, list[tuple[int, np.ndarray]]]:
        """A batch of crops that hold all that the cells depend on, and each cell's place in it."""
        stride = self._network.stride
        reach = self._network.reach
        shape = np.minimum(stride + 2 * reach, scan.shape)
        if whole or len(corners) * math.prod(shape) >= scan.numel():
            return scan[None], [(0, corner) for corner in corners]
        starts = (corners // stride * stride - reach).clip(0, scan.shape - shape)
        windows = torch.stack([scan[_cube(start, shape)] for start in starts])
        return windows, list(enumerate(corners - starts))


def _cube(corner: np.ndarray, sides: int | tuple[int, ...] | np.ndarray) -> Box:
    return tuple(map(slice, corner, corner + sides))


def _doubtful_peaks(probability: np.ndarray, lowest: float) -> np.ndarray:
    """The corners of the cells that top their neighbours, and are neither sound nor sure."""
    highest = by_block(probability, np.max, 0, _CELL)
    doubtful = (highest > lowest) & (highest < _DOUBTFUL[1])
    if doubtful.any():
        doubtful &= highest == ndimage.maximum_filter(highest, 3)
    return _CELL * np.argwhere(doubtful)
