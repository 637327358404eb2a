"""How far each defect is from the part's surface, and from the next defect.

``outlines`` are voxels (points, 3), of which defect i has the rows ``starts[i]:starts[i + 1]``.
Distances are between the centres of voxels, in the units of ``metric``.
"""

import numpy as np
from scipy.spatial import KDTree

from ...linalg.jit import helper, kernel
from ..segmentation.bitmask import BitMask

_SURFACE_VOXELS_TO_A_SAMPLE = 11
_MOST_SURFACE_SAMPLES = 1_000_000
_OUTLINE_POINTS_TO_A_QUERY = 61
_SEARCH_REACH = 4


@helper
def _squared_length(z: float, y: float, x: float, metric: np.ndarray) -> float:
    total = 0.0
    for axis in range(3):
        total += (z * metric[0, axis] + y * metric[1, axis] + x * metric[2, axis]) ** 2
    return total


@kernel
def _close_in(
    outlines: np.ndarray,
    starts: np.ndarray,
    guesses: np.ndarray,
    surface: np.ndarray,
    metric: np.ndarray,
) -> np.ndarray:
    """From a near surface voxel, take in turn the nearest point of the outline and the surface."""
    squares = np.full(len(guesses), np.inf)
    depth, height, words = surface.shape
    for defect in range(len(guesses)):
        z, y, x = guesses[defect, 0], guesses[defect, 1], guesses[defect, 2]
        best = np.inf
        while True:
            nearest = starts[defect]
            least = np.inf
            for row in range(starts[defect], starts[defect + 1]):
                point = outlines[row]
                square = _squared_length(point[0] - z, point[1] - y, point[2] - x, metric)
                if square < least:
                    nearest = row
                    least = square
            if least >= best:
                break
            best = least
            point = outlines[nearest]
            around = (z, y, x)
            for near_z in range(max(z - _SEARCH_REACH, 0), min(z + _SEARCH_REACH + 1, depth)):
                for near_y in range(
                    max(around[1] - _SEARCH_REACH, 0), min(around[1] + _SEARCH_REACH + 1, height)
                ):
                    for near_x in range(
                        max(around[2] - _SEARCH_REACH, 0),
                        min(around[2] + _SEARCH_REACH + 1, 64 * words),
                    ):
                        word = surface[near_z, near_y, near_x >> 6]
                        if (word >> np.uint64(near_x & 63)) & np.uint64(1):
                            square = _squared_length(
                                point[0] - near_z, point[1] - near_y, point[2] - near_x, metric
                            )
                            if square < least:
                                least, z, y, x = square, near_z, near_y, near_x
        squares[defect] = best
    return np.sqrt(squares)


def surface_distances(
    outlines: np.ndarray, starts: np.ndarray, surface: BitMask, metric: np.ndarray
) -> np.ndarray:
    """Return each defect's distance to the nearest voxel of ``surface``, or NaN if it is empty."""
    count = len(starts) - 1
    if not count or not surface.any():
        return np.full(count, np.nan)
    every = max(_SURFACE_VOXELS_TO_A_SAMPLE, surface.count() // _MOST_SURFACE_SAMPLES)
    samples = surface.positions(every)
    rows = np.union1d(starts[:-1], np.arange(0, len(outlines), _OUTLINE_POINTS_TO_A_QUERY))
    tree = KDTree(samples @ metric, leafsize=32, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(outlines[rows] @ metric)
    owners = np.searchsorted(starts, rows, side="right") - 1
    best = np.lexsort((distances, owners))[np.searchsorted(owners, np.arange(count))]
    return _close_in(
        outlines, starts, samples[nearest[best]].astype(np.int64), surface.words, metric
    )


@helper
def _box_gap(low: np.ndarray, high: np.ndarray, boxes: np.ndarray, other: int) -> float:
    """Return the squared distance between a box, or a point, and one of the ``boxes``."""
    total = 0.0
    for axis in range(3):
        total += max(boxes[other, 0, axis] - high[axis], low[axis] - boxes[other, 1, axis], 0) ** 2
    return total


@kernel
def _nearest_gaps(
    points: np.ndarray, starts: np.ndarray, boxes: np.ndarray, order: np.ndarray, best: np.ndarray
) -> None:
    """Lower the squared distances ``best``, sweeping the boxes in the ``order`` of their tops."""
    widest = best.max()
    for place, own in enumerate(order):
        for other in order[place + 1 :]:
            if max(boxes[other, 0, 0] - boxes[own, 1, 0], 0) ** 2 > widest:
                break
            least = max(best[own], best[other])
            if _box_gap(boxes[own, 0], boxes[own, 1], boxes, other) >= least:
                continue
            for point in points[starts[own] : starts[own + 1]]:
                if _box_gap(point, point, boxes, other) < least:
                    for row in range(starts[other], starts[other + 1]):
                        square = (points[row, 0] - point[0]) ** 2 + (points[row, 1] - point[1]) ** 2
                        least = min(least, square + (points[row, 2] - point[2]) ** 2)
            best[own] = min(best[own], least)
            best[other] = min(best[other], least)


def neighbour_distances(outlines: np.ndarray, starts: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Return each defect's distance to the nearest other one, or NaN if there is none."""
    if len(starts) < 3:
        return np.full(len(starts) - 1, np.nan)
    points = outlines @ metric
    boxes = np.stack([how.reduceat(points, starts[:-1]) for how in (np.minimum, np.maximum)], 1)
    # The distance between one point of each bounds the search.
    firsts = points[starts[:-1]]
    best = KDTree(firsts).query(firsts, k=2)[0][:, 1] ** 2
    _nearest_gaps(points, starts, boxes, np.argsort(boxes[:, 0, 0]), best)
    return np.sqrt(best)
