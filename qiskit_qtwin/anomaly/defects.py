"""From voxel scores to a table of defects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, sparse

from .calibration import Calibration

# The columns of a part: a defect, or as much of it as lies in one tile.
_LOW, _HIGH, _SUMS = slice(3), slice(3, 6), slice(6, 9)
_COUNT, _PROBABILITY, _UNCERTAINTY, _WIDTH = range(9, 13)
# Voxels this far apart along each axis belong to one defect; a thin crack scores in patches.
_GAP = 3
# Findings are listed from this probability on, even if they are not flagged.
_LISTED = 0.25
_SURE = 0.9
_STEADY = 0.1


def find_parts(
    scores: np.ndarray, draws: np.ndarray, calibration: Calibration, corner: Sequence[int]
) -> np.ndarray:
    """A row for each group of nearby voxels that score high enough to be listed."""
    found = scores >= min(_LISTED, calibration.threshold)
    if not found.any():
        return np.empty((0, _WIDTH))
    labels, _ = ndimage.label(ndimage.maximum_filter(found, _GAP), np.ones((3, 3, 3)))
    labels *= found
    parts = []
    for index, box in enumerate(ndimage.find_objects(labels), start=1):
        own = labels[box] == index
        voxels = np.argwhere(own) + [side.start for side in box] + corner
        spread = calibration.probability(draws[:, *box][:, own].max(axis=1)).std()
        parts.append(
            [
                *voxels.min(0),
                *voxels.max(0),
                *voxels.sum(0),
                len(voxels),
                scores[box][own].max(),
                spread,
            ]
        )
    return np.array(parts)


def _groups(parts: np.ndarray, side: int) -> np.ndarray:
    """A label for each part; parts whose boxes meet across the face of a tile share one."""
    low, high = parts[:, _LOW], parts[:, _HIGH]
    links: list[tuple[Any, Any]] = [(index, index) for index in range(len(parts))]
    for axis in range(3):
        tile, offset = np.divmod(low[:, axis], side)
        for face in np.unique(tile[offset < _GAP]) * side:
            above = np.flatnonzero((tile * side == face) & (offset < _GAP))
            for index in np.flatnonzero((face - _GAP <= high[:, axis]) & (high[:, axis] < face)):
                near = (low[above] <= high[index] + _GAP) & (high[above] >= low[index] - _GAP)
                meet = near.all(axis=1)
                links += [(index, other) for other in above[meet]]
    graph = sparse.coo_array((np.ones(len(links)), np.transpose(links)))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def defect_table(
    parts: np.ndarray, side: int, threshold: float, spacing: Sequence[float] | None
) -> pd.DataFrame:
    """The defects, the likeliest first. ``side`` is that of the tiles that the parts came from."""
    parts = parts[np.argsort(-parts[:, _PROBABILITY], kind="stable")]
    groups = pd.DataFrame(parts).groupby(_groups(parts, side) if len(parts) else [], sort=False)
    low, high, totals, peak = (
        getattr(groups, how)().to_numpy() for how in ("min", "max", "sum", "first")
    )
    centre, count = totals[:, _SUMS] / totals[:, _COUNT, None], totals[:, _COUNT]
    size = np.array(spacing or [np.nan] * 3)
    probability, uncertainty = peak[:, _PROBABILITY], peak[:, _UNCERTAINTY]
    table = pd.DataFrame(
        {
            **dict(zip("zyx", centre.T, strict=True)),
            "voxels": count.astype(int),
            **dict(zip(("z_mm", "y_mm", "x_mm"), (centre * size).T, strict=True)),
            "length_mm": ((high[:, _HIGH] - low[:, _LOW] + 1) * size).max(axis=1),
            "volume_mm3": count * size.prod(),
            "probability": probability,
            "uncertainty": uncertainty,
            "flagged": probability >= threshold,
            "review": (probability < max(_SURE, threshold)) | (uncertainty > _STEADY),
        }
    )
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="defect"))
