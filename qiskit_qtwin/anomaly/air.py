"""Air in a scan. What is open to the outside is no defect; what is enclosed may be a void."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from .blocks import Box, by_block, grid_box, grid_shape
from .grey import GreyScale

CELL = 4
_DARK = 0.6
_WIDEST_CUT_PORE = 12
_NO_DEFECT = -12.0


def _faces_reached(labels: np.ndarray, count: int) -> np.ndarray:
    faces = np.zeros(count + 1, int)
    for axis, end in product(range(3), (0, -1)):
        faces[np.unique(labels.take(end, axis))] += 1
    return faces


def enclosed_cells(volume: Any, grey: GreyScale, parts: Iterable[Box]) -> np.ndarray:
    """The 4³ cells with air that has no way out of the whole scan, which ``parts`` cover.

    A tile alone cannot tell a wide void from a channel that leaves through its face.
    """
    dark = np.zeros(grid_shape(volume.shape, CELL), bool)
    level = grey.level + _DARK * grey.air * grey.spread
    for box in parts:
        dark[grid_box(box, CELL)] = by_block(np.asarray(volume[box]) < level, np.any, False, CELL)
    labels, count = ndimage.label(dark)
    return dark & (_faces_reached(labels, count) == 0)[labels]


def _grown(mask: np.ndarray, voxels: int) -> np.ndarray:
    """In place; this is many times quicker than ``ndimage.binary_dilation``."""
    for axis in (0, 1, 2) * voxels:
        view = mask.swapaxes(0, axis)
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return mask


def apply_air(
    logits: np.ndarray, scaled: np.ndarray, air: float, enclosed: np.ndarray | None = None
) -> None:
    """Correct each draw's ``logits`` of the voxels ``scaled``, in place.

    Air that reaches a face, and two voxels of its rim, is no defect, unless it is in the
    ``enclosed_cells`` or is a small pore that one face has cut. The network sees only the wall of a
    wide void, so the inside takes the upper quartile of the wall's logits.
    """
    if not (dark := scaled < _DARK * air).any():
        return
    labels, count = ndimage.label(dark)
    faces = _faces_reached(labels, count)
    is_open = np.zeros(count + 1, bool)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        wide = max(labels[box].shape) > _WIDEST_CUT_PORE
        if not wide:
            is_open[label] = faces[label] > 1
            continue
        own = labels[box] == label
        voxel = np.add(np.unravel_index(own.argmax(), own.shape), [side.start for side in box])
        if faces[label] and (enclosed is None or not enclosed[*voxel // CELL]):
            is_open[label] = True
        elif (wall := own & _grown(~own, 1)).any():
            inside = logits[:, *box]
            level = np.quantile(inside[:, wall], 0.75, axis=1)[:, None, None, None]
            np.maximum(inside, level, out=inside, where=own)
    np.copyto(logits, _NO_DEFECT, where=_grown(is_open[labels], 2))
