"""The parts of the training scans that are held in memory, and which blocks are held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..blocks import BLOCK, Box, by_block
from ..segmentation import segment_part
from ..segmentation.slabs import Scan

CROP = 2 * BLOCK
"""The side in voxels of what one training example shows."""
_MOST_VOXELS = 20_000_000  # At 8 bytes each, 160 MB.
_SIDE = 96  # Of the subvolumes of a large scan: three crops.
_LEAST_MATERIAL = 0.05  # The share of a large scan's subvolume that must be inspected.
# In a scan without a mask, 3³ means this many noise units from the material are surely defects,
# and these may be. Noise passes the second in one voxel of 150,000.
_PLAIN_DEFECT = 8.0
_POSSIBLE_DEFECT = 4.5
_DEFECT_RIM = 2  # How far a defect is blurred, in voxels.


@dataclass(eq=False)
class Subvolume:
    """A scan, or a part of a large one, padded to whole crops. All arrays have one shape.

    Attributes:
        deviation: Grey less the level of sound material, in noise units, as float32.
        inspected: Where a defect could be.
        mask: The known defects.
        unsure: What is known to be neither a defect nor sound.
        trained: Whether the network may learn from each voxel; the others are for calibration.
        unmasked_voids: How many voxels of enclosed air the user's mask leaves out.
    """

    deviation: np.ndarray
    inspected: np.ndarray
    mask: np.ndarray
    unsure: np.ndarray
    trained: np.ndarray
    unmasked_voids: int = 0


def make_subvolume(
    deviation: np.ndarray, inspected: np.ndarray, mask: np.ndarray | None
) -> Subvolume:
    """Return a subvolume to train on. Without a ``mask``, its plain defects are marked by contrast.

    Otherwise a porous material would teach the network that pores are normal.
    """
    if mask is None:
        contrast = np.abs(ndimage.uniform_filter(deviation, 3))
        mask = contrast > _PLAIN_DEFECT
        unsure = ndimage.maximum_filter(contrast > _POSSIBLE_DEFECT, 2 * _DEFECT_RIM + 1) & ~mask
    else:
        unsure = np.zeros_like(mask)
    widths = [(0, max(-size % BLOCK, CROP - size)) for size in deviation.shape]
    return Subvolume(
        deviation=np.pad(deviation, widths),
        inspected=np.pad(inspected, widths),
        mask=np.pad(mask & inspected, widths),
        unsure=np.pad(unsure, widths),
        trained=np.pad(np.ones_like(inspected), widths),
    )


def _boxes(
    shape: tuple[int, ...], voxels: float, rng: np.random.Generator
) -> tuple[list[Box], int]:
    """Return boxes in the order to try them, and how many are wanted."""
    if np.prod(shape, dtype=float) <= voxels:
        return [tuple(slice(0, size) for size in shape)], 1
    counts = [max(size // _SIDE, 1) for size in shape]
    corners = np.c_[np.unravel_index(rng.permutation(np.prod(counts)), counts)] * _SIDE
    wanted = max(int(voxels / np.minimum(shape, _SIDE).prod()), 1)
    return [
        tuple(map(slice, corner.tolist(), np.minimum(corner + _SIDE, shape).tolist()))
        for corner in corners
    ], wanted


def subvolumes_of(
    scan: Scan,
    mask: Scan | None,
    voxels: float,
    rng: np.random.Generator,
) -> Iterator[Subvolume]:
    """Yield the whole scan or, if it has over ``voxels``, about that many from it."""
    part = segment_part(scan)
    boxes, wanted = _boxes(scan.shape, voxels, rng)
    for box in boxes:
        deviation, inspected = part.deviation(np.asarray(scan[box]), box)
        if inspected.mean() > _LEAST_MATERIAL or len(boxes) == 1:
            marked = None if mask is None else np.asarray(mask[box]) != 0
            subvolume = make_subvolume(deviation, inspected, marked)
            if marked is not None:
                subvolume.unmasked_voids = int(np.count_nonzero(part.voids[box] & ~marked))
            yield subvolume
            if not (wanted := wanted - 1):
                return


def voids_are_defects(subvolumes: list[Subvolume]) -> bool:
    """Return False if the masks mark defects, yet leave out more enclosed air than they mark.

    Such cavities belong to the part, as the ventricles do to a brain.
    """
    marked = sum(np.count_nonzero(subvolume.mask) for subvolume in subvolumes)
    return not 0 < marked < sum(subvolume.unmasked_voids for subvolume in subvolumes)


def _hold_out(subvolumes: list[Subvolume], every: int, rng: np.random.Generator) -> None:
    """Hold out one in ``every`` cubes of 2³ blocks, with a fair share of defects and material.

    They are at the same places in subvolumes of one shape: scans of one part share a texture.
    """
    starts = np.arange(0, max(subvolumes[0].mask.shape) // BLOCK, 2)
    counts = np.sum(
        [
            [by_block(p.mask, np.any, False), by_block(p.inspected, np.any, False)]
            for p in subvolumes
        ],
        axis=0,
    )
    for axis in (1, 2, 3):
        counts = np.add.reduceat(counts, starts[starts < counts.shape[axis]], axis)
    order = np.lexsort((rng.random(counts[0].size), -counts[1].ravel(), -counts[0].ravel()))
    held = np.zeros(counts[0].shape, bool)
    held.flat[order[min(every // 2, len(order) - 1) :: every]] = True
    cubes = np.ix_(*(np.arange(size) // CROP for size in subvolumes[0].mask.shape))
    for subvolume in subvolumes[-1:] if held.all() else subvolumes:
        subvolume.trained &= ~held[cubes]


def cut_subvolumes(
    scans: Sequence[Scan],
    masks: Sequence[Scan | None],
    every: int,
    rng: np.random.Generator,
) -> list[Subvolume]:
    """Return at most 20 million voxels from the scans, with one in ``every`` parts held out.

    Raises:
        ValueError: If too little material is left to train and to calibrate on.
    """
    share = _MOST_VOXELS / len(scans)
    subvolumes = [
        subvolume
        for scan, mask in zip(scans, masks, strict=True)
        for subvolume in subvolumes_of(scan, mask, share, rng)
    ]
    for shape in dict.fromkeys(subvolume.mask.shape for subvolume in subvolumes):
        _hold_out(
            [subvolume for subvolume in subvolumes if subvolume.mask.shape == shape], every, rng
        )
    if not any((subvolume.inspected & subvolume.trained).any() for subvolume in subvolumes):
        raise ValueError(
            "The scans are too small to fit on: give more than 32³ voxels of material."
        )
    return subvolumes
