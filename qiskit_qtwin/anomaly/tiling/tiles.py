"""Scoring a scan one tile at a time, so that it need not fit in memory."""

import math
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..blocks import BLOCK, Box, by_block, grid_shape
from ..defects import LISTED, VOXEL, find_candidates
from ..model.scoring import REACH, Scorer
from ..segmentation.bitmask import BitMask
from ..segmentation.crop import WHOLE, Crop

SIDE = 192
"""The longest side of a tile. Larger ones waste less on their margins, and take more memory."""
# The masks of a scan with more voxels than this leave room only for smaller tiles.
_LARGE_SCAN = 1 << 28
_SIDE_IF_LARGE = 112


class Tile(NamedTuple):
    """``core`` is a tile's own voxels; ``context`` adds those that they depend on."""

    number: int
    core: Box
    context: Box

    @property
    def inner(self) -> Box:
        """The core, counted from the corner of the context."""
        pairs = zip(self.core, self.context, strict=True)
        return tuple(
            slice(own.start - around.start, own.stop - around.start) for own, around in pairs
        )


class Tiling:
    """Tiles of about equal size that cover a scan, with their corners on the grid of blocks."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._starts = []
        sides = []
        longest = SIDE if math.prod(shape) <= _LARGE_SCAN else _SIDE_IF_LARGE
        for size in shape:
            count = max(math.ceil((size - 2 * REACH) / longest), 1)
            starts = [math.ceil(size / BLOCK) * index // count * BLOCK for index in range(count)]
            self._starts.append(starts)
            sides.append(
                [
                    (slice(start, stop), slice(max(start - REACH, 0), min(stop + REACH, size)))
                    for start, stop in pairwise([*starts, size])
                ]
            )
        self.tiles = [
            Tile(
                number, core=tuple(own for own, _ in axes), context=tuple(wide for _, wide in axes)
            )
            for number, axes in enumerate(product(*sides))
        ]

    def tile_at(self, positions: np.ndarray) -> np.ndarray:
        """Return the number of the tile at each row of z, y, x, or of the nearest."""
        places = tuple(
            np.searchsorted(starts, along, side="right") - 1
            for starts, along in zip(self._starts, positions.T, strict=True)
        )
        return np.ravel_multi_index(places, [len(starts) for starts in self._starts])


class TileResult(NamedTuple):
    """What was found in a tile's core.

    Attributes:
        scores: The probability of each voxel; None if it is 0 throughout, or is on disk already.
        blocks: The highest probability and uncertainty in each block, shape (2, z, y, x).
        candidates: ``VOXEL`` records, with positions in the whole scan.
    """

    scores: np.ndarray | None
    blocks: np.ndarray
    candidates: np.ndarray


def empty_result(tile: Tile) -> TileResult:
    """Return the result of a tile that holds none of the part."""
    blocks = grid_shape([side.stop - side.start for side in tile.core])
    return TileResult(None, np.zeros((2, *blocks), np.float32), np.empty(0, VOXEL))


def inspect_tile(voxels: np.ndarray, *, scorer: Scorer, crop: Crop, tile: Tile) -> TileResult:
    """Score a tile from the voxels of its context, and pick out those of its defects."""
    voxels = crop.filled(voxels)
    residual = crop.residual(voxels)
    inspected = crop.inspected[WHOLE]
    probability, uncertainty = scorer.score(
        voxels, crop.in_noise_units(residual, inspected), inspected
    )
    if not scorer.voids_are_defects:
        none = BitMask.empty(inspected.shape)
        crop = replace(crop, voids=none, doubtful=none)
    if crop.voids.any():
        np.copyto(probability, 1, where=crop.voids[WHOLE])
    candidates = find_candidates(
        crop,
        voxels,
        residual,
        (probability, uncertainty),
        tile.inner,
        listed=min(LISTED, scorer.threshold),
        outlined=scorer.outline_threshold,
    )
    candidates["position"] += np.array([side.start for side in tile.context], np.int32)
    blocks = [by_block(values[tile.inner], np.max, 0) for values in (probability, uncertainty)]
    return TileResult(probability[tile.inner], np.array(blocks, np.float32), candidates)
