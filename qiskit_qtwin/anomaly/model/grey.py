"""Each scan's own grey scale, so that bit depth, gain and offset do not matter."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ..segmentation.slabs import Scan

AIR = -8.0
"""Anything this many spreads from the material is air."""
_CELL = 4  # The side in voxels of the cubes whose means are sampled.
_CLIPPING_ROUNDS = 8
_CLIPPED_AT = 3  # Standard deviations.
_LEAST_SPREAD = 0.01  # Of the whole scan's, for a scan without noise.
_MOST_SLABS = 12  # Layers of cells that are read, evenly spaced along z.
_MOST_CELLS_ACROSS = 96  # Likewise along y and x.


class GreyScale(NamedTuple):
    """The material's level and spread; and the air's level in those units, or −inf."""

    level: float
    spread: float
    air: float

    def apply(self, voxels: np.ndarray) -> np.ndarray:
        """Float32 deviations from the material, in units of its spread.

        Raises:
            ValueError: If a voxel is not finite.
        """
        scaled = (np.subtract(voxels, self.level) / self.spread).astype(np.float32)
        _check_finite(scaled)
        return scaled


def _check_finite(voxels: np.ndarray) -> None:
    if not np.isfinite(voxels).all():
        raise ValueError("The scan holds NaN or infinite voxels.")


def _evenly(count: int, most: int) -> np.ndarray:
    return (
        np.unique(np.linspace(0, count - 1, min(count, most) + 2).round().astype(int)[1:-1])
        if count > most
        else np.arange(count)
    )


def _cells(volume: "Scan") -> np.ndarray:
    """Small cubes from all over the volume, a row for each. Only a few slices are read."""
    sides = [min(_CELL, size) for size in volume.shape]
    counts = [size // side for size, side in zip(volume.shape, sides, strict=True)]
    rows, columns = (_evenly(count, _MOST_CELLS_ACROSS) for count in counts[1:])
    cells = []
    for start in _evenly(counts[0], _MOST_SLABS) * sides[0]:
        slab = np.asarray(
            volume[start : start + sides[0], : counts[1] * sides[1], : counts[2] * sides[2]]
        )
        cubes = slab.reshape(sides[0], counts[1], sides[1], counts[2], sides[2]).transpose(
            1, 3, 0, 2, 4
        )
        cells.append(cubes[np.ix_(rows, columns)].reshape(len(rows) * len(columns), -1))
    return np.concatenate(cells).astype(np.float64)


def _air_and_material(means: np.ndarray) -> tuple[float, np.ndarray]:
    """Otsu's split of the cells, if they fall into two clear groups."""
    ordered = np.sort(means)
    below = np.arange(1, len(means))
    if len(means) > 8:
        sums = np.cumsum(ordered - ordered.mean())[:-1]
        split = 1 + np.argmax(sums**2 / (below * below[::-1]))
        (air_low, air, air_high), (low, level, high) = (
            np.percentile(part, [25, 50, 75]) for part in (ordered[:split], ordered[split:])
        )
        # Cells that a surface cuts widen the air's group, so its width counts only up to a point.
        if level - air > 2 * (high - low + min(air_high - air_low, 3 * (high - low))):
            return air, means > air + 0.75 * (level - air)
    return -np.inf, np.ones(len(means), bool)


def measure_grey(volume: "Scan") -> GreyScale:
    """Return the grey scale of an array, or of anything that can be sliced like one.

    Raises:
        ValueError: If the scan is constant, or has no finite part.
    """
    cells = _cells(volume)
    cells = cells[np.isfinite(cells).all(axis=1)]
    if not len(cells):
        raise ValueError("The scan holds only NaN or infinite voxels.")
    if cells.min() == cells.max():
        raise ValueError(f"The scan is constant: every voxel sampled is {cells.min():g}.")
    air, material = _air_and_material(means := cells.mean(axis=1))
    values = cells[material].ravel()
    for _ in range(_CLIPPING_ROUNDS):  # Defects, surfaces and air must not widen the spread.
        values = values[np.abs(values - values.mean()) <= _CLIPPED_AT * values.std()]
    level = values.mean()
    spread = max(values.std(), _LEAST_SPREAD * cells.std())
    if air == -np.inf and means.min() < level + AIR * spread:  # Too little of it to form a group.
        air = means.min()
    return GreyScale(level=float(level), spread=float(spread), air=float((air - level) / spread))
