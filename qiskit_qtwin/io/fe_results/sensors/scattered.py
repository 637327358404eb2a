"""Interpolating between nodes that no cells join, as in a text export."""

import numpy as np
from scipy.interpolate import RBFInterpolator

from .shape_functions import nearest_in_hull

NEIGHBOURS = 64
"""How many nodes to interpolate between; enough to span several layers of long, thin cells."""

# Nodes that spread less than this share of their length across some direction are flat in it.
_FLAT = 1e-4
_COINCIDENT = 1e-9
# A place may lie outside the nodes by this share of their spacing, as on a curved surface.
_REACH = 0.5
_NODES_AROUND = 8


def is_among(offsets: np.ndarray) -> bool:
    """Return whether a place lies among some nodes, given relative to it and nearest first."""
    distances_from_first = np.linalg.norm(offsets - offsets[0], axis=1)
    nearest = np.linalg.norm(offsets[0])
    if nearest > distances_from_first[:_NODES_AROUND].max():
        return False
    spacing = distances_from_first[distances_from_first > 0].min(initial=np.inf)
    return bool(np.linalg.norm(nearest_in_hull(offsets) @ offsets) <= _REACH * spacing)


def scattered_weights(offsets: np.ndarray) -> np.ndarray:
    """Return the share of each node in the value at a place, by a cubic polyharmonic spline.

    That is exact at the nodes and for linear fields, and along a line it is the natural spline.

    Args:
        offsets: The nodes relative to the place, nearest first; shape (nodes, 3).

    Returns:
        Shape (nodes,).
    """
    weights = np.zeros(len(offsets))
    spread = offsets - offsets[0]
    size = np.abs(spread).max()
    if not size or np.linalg.norm(offsets[0]) <= _COINCIDENT * size:
        weights[0] = 1
        return weights
    _, extents, axes = np.linalg.svd(spread, full_matrices=False)
    local = offsets @ axes[extents > _FLAT * extents[0]].T / size
    distinct = np.unique(np.round(local / _COINCIDENT), axis=0, return_index=True)[1]
    spline = RBFInterpolator(local[distinct], np.eye(len(distinct)), kernel="cubic", degree=1)
    weights[distinct] = spline(np.zeros((1, local.shape[1])))[0]
    return weights
