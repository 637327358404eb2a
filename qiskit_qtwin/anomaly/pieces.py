"""The parts of the training scans that are held in memory, and which blocks are held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from .blocks import BLOCK, by_block
from .grey import measure_grey

CROP = 2 * BLOCK
_MOST_VOXELS = 20_000_000
_PIECE = 96


@dataclass(eq=False)
class Piece:
    """A scan, or a part of a large one, in units of its grey scale and in whole crops.

    Attributes:
        voxels: Float32.
        mask: The known defects.
        material: Where a defect could be.
        real: False on the padding.
        trained: Whether the network may learn from each voxel; the others are for calibration.
        air: The level of the air.
    """

    voxels: np.ndarray
    mask: np.ndarray
    material: np.ndarray
    real: np.ndarray
    trained: np.ndarray
    air: float


def _boxes(
    shape: tuple[int, ...], voxels: float, rng: np.random.Generator
) -> tuple[list[Any], int]:
    """Boxes in the order to try them, and how many are wanted."""
    if np.prod(shape, dtype=float) <= voxels:
        return [(slice(None),) * 3], 1
    counts = [max(size // _PIECE, 1) for size in shape]
    corners = np.c_[np.unravel_index(rng.permutation(np.prod(counts)), counts)] * _PIECE
    wanted = max(int(voxels / np.minimum(shape, _PIECE).prod()), 1)
    return [
        tuple(map(slice, corner.tolist(), (corner + _PIECE).tolist())) for corner in corners
    ], wanted


def _cut(volume: Any, mask: Any, voxels: float, rng: np.random.Generator) -> Iterator[Piece]:
    grey, (boxes, wanted) = measure_grey(volume), _boxes(volume.shape, voxels, rng)
    for box in boxes:
        scaled = grey.apply(np.asarray(volume[box]))
        marked = np.zeros(scaled.shape, bool) if mask is None else np.asarray(mask[box]) != 0
        widths = [(0, max(-size % BLOCK, CROP - size)) for size in scaled.shape]
        material = ndimage.uniform_filter(scaled, 5) > 0.3 * grey.air
        if material.mean() > 0.05 or len(boxes) == 1:
            parts = scaled, marked, material, np.ones(scaled.shape, bool)
            scaled, marked, material, real = (np.pad(part, widths) for part in parts)
            yield Piece(scaled, marked, material, real, real.copy(), grey.air)
            if not (wanted := wanted - 1):
                return


def _hold_out(pieces: list[Piece], every: int, rng: np.random.Generator) -> None:
    """Hold out one in ``every`` cubes of 2³ blocks, with a fair share of defects and material.

    They are at the same places in pieces of one shape, since scans of one part share a texture.
    """
    starts = np.arange(0, max(pieces[0].voxels.shape) // BLOCK, 2)
    counts = np.sum(
        [[by_block(p.mask, np.any, False), by_block(p.material, np.any, False)] for p in pieces],
        axis=0,
    )
    for axis in (1, 2, 3):
        counts = np.add.reduceat(counts, starts[starts < counts.shape[axis]], axis)
    order = np.lexsort((rng.random(counts[0].size), -counts[1].ravel(), -counts[0].ravel()))
    held = np.zeros(counts[0].shape, bool)
    held.flat[order[min(every // 2, len(order) - 1) :: every]] = True
    cubes = np.ix_(*(np.arange(size) // CROP for size in pieces[0].voxels.shape))
    for piece in pieces[-1:] if held.all() else pieces:
        piece.trained &= ~held[cubes]


def cut_pieces(
    volumes: Sequence[Any], masks: Sequence[Any], every: int, rng: np.random.Generator
) -> list[Piece]:
    """At most 20 million voxels from the scans, with one in ``every`` parts held out.

    Raises:
        ValueError: If too little material is left to train and to calibrate on.
    """
    share = _MOST_VOXELS / len(volumes)
    pieces = [
        piece for pair in zip(volumes, masks, strict=True) for piece in _cut(*pair, share, rng)
    ]
    for shape in dict.fromkeys(piece.voxels.shape for piece in pieces):
        _hold_out([piece for piece in pieces if piece.voxels.shape == shape], every, rng)
    if not any((piece.material & piece.trained).any() for piece in pieces):
        raise ValueError(
            "The scans are too small to fit on: give more than 32³ voxels of material."
        )
    return pieces
