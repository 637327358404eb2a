"""The grey level of sound material, which beam hardening makes vary slowly over a part."""

import numpy as np
from scipy import ndimage

from ...linalg.jit import kernel

CELL = 4
"""The side in voxels of the cells on which levels and coverage are kept."""
_WINDOW = 5
_MAD_TO_SIGMA = 1.4826


@kernel
def add_cell_sums(grey: np.ndarray, chosen: np.ndarray, sums: np.ndarray) -> None:
    """Add the ``chosen`` voxels of some slices to the sums of their cells."""
    depth, height, width = grey.shape
    columns = np.empty(sums.shape[2] * CELL, np.float32)
    for cell_z in range(sums.shape[0]):
        for cell_y in range(sums.shape[1]):
            columns[:] = 0
            for z in range(cell_z * CELL, min((cell_z + 1) * CELL, depth)):
                for y in range(cell_y * CELL, min((cell_y + 1) * CELL, height)):
                    for x in range(width):
                        columns[x] += grey[z, y, x] if chosen[z, y, x] else np.float32(0)
            for x in range(width):
                sums[cell_z, cell_y, x // CELL] += columns[x]


def _blurred(cells: np.ndarray, window: int) -> np.ndarray:
    for _ in range(2):
        ndimage.uniform_filter(cells, window, output=cells, mode="constant")
    return cells


def _local_mean(values: np.ndarray, weights: np.ndarray, window: int) -> np.ndarray:
    """Return a weighted mean around each cell, which falls to 0 where there is no weight."""
    mean = _blurred(values * weights, window)
    mean /= _blurred(weights.astype(np.float32), window) + np.float32(0.02)
    return mean


def fit_shading(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a material's smooth level in each cell, ignoring cells that stand out.

    Args:
        sums: The sum of the material's voxels in each cell. It is overwritten.
        counts: How many voxels went into each sum.
    """
    residual = np.divide(sums, np.maximum(counts, 1), out=sums)
    occupied = np.flatnonzero(counts)
    if not len(occupied):
        return residual
    sample = occupied[:: len(occupied) // 20_000 + 1].copy()
    del occupied
    level = np.full(sums.shape, np.median(residual.flat[sample]), np.float32)
    residual -= level
    # Each round fits what the last one left, so the level follows a slope up to the surface.
    for window in (2 * _WINDOW - 1, _WINDOW, _WINDOW):
        misfit = np.abs(residual)
        misfit *= np.sqrt(counts, dtype=np.float32)
        limit = 3.5 * _MAD_TO_SIGMA * np.median(misfit.flat[sample])
        step = _local_mean(residual, counts * (misfit <= limit), window)
        level += step
        residual -= step
    return level


@kernel
def subtract_shading(
    grey: np.ndarray, cells: np.ndarray, first: np.ndarray, chosen: np.ndarray, result: np.ndarray
) -> None:
    """Write ``grey`` minus the interpolated level into ``result``, for the ``chosen`` voxels.

    ``first`` is the position of the box's first voxel, counted from the corner of ``cells``.
    """
    depth, height, width = grey.shape
    lows = np.empty((3, max(grey.shape)), np.int64)
    highs = np.empty_like(lows)
    shares = np.empty(lows.shape, np.float32)
    for axis in range(3):
        last = cells.shape[axis] - 1
        for index in range(grey.shape[axis]):
            position = min(max((first[axis] + index + 0.5) / CELL - 0.5, 0.0), last)
            lows[axis, index] = int(position)
            highs[axis, index] = min(int(position) + 1, last)
            shares[axis, index] = position - int(position)
    plane = np.empty((cells.shape[1], width), np.float32)
    row = np.empty(cells.shape[2], np.float32)
    for z in range(depth):
        for y in range(cells.shape[1]):
            for x in range(cells.shape[2]):
                low = cells[lows[0, z], y, x]
                row[x] = low + shares[0, z] * (cells[highs[0, z], y, x] - low)
            for x in range(width):
                plane[y, x] = row[lows[2, x]] + shares[2, x] * (row[highs[2, x]] - row[lows[2, x]])
        for y in range(height):
            before = plane[lows[1, y]]
            after = plane[highs[1, y]]
            share = shares[1, y]
            for x in range(width):
                level = before[x] + share * (after[x] - before[x])
                result[z, y, x] = grey[z, y, x] - level if chosen[z, y, x] else result[z, y, x]
