"""Scoring a scan one tile at a time, so that it need not fit in memory."""

import threading
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from ..nn import Posterior
from ..nn.training import seeded
from .air import apply_air
from .blocks import Box, by_block, pad_to_blocks
from .calibration import Calibration
from .defects import find_parts
from .grey import GreyScale
from .networks import REACH, compress

SIDE = 128
# A draw borrows the model's parameters and torch's generator, so threads take turns.
_drawing = threading.Lock()


class Tile(NamedTuple):
    """``core`` is a tile's own voxels; ``context`` adds those they depend on.

    ``enclosed`` is the context's part of ``air.enclosed_cells``, given several tiles and air.
    """

    number: int
    core: Box
    context: Box
    enclosed: np.ndarray | None = None

    @property
    def inner(self) -> Box:
        """The core, counted from the corner of the context."""
        pairs = zip(self.core, self.context, strict=True)
        return tuple(
            slice(own.start - around.start, own.stop - around.start) for own, around in pairs
        )


def tiles_of(shape: tuple[int, ...]) -> list[Tile]:
    """Tiles that cover a scan. The network sees in each what it would see in one whole pass."""
    axes = []
    for size in shape:
        starts = range(0, size, SIDE) if size > SIDE + 2 * REACH else [0]
        cores = [
            slice(start, stop) for start, stop in zip(starts, [*starts[1:], size], strict=True)
        ]
        axes.append([(c, slice(max(c.start - REACH, 0), min(c.stop + REACH, size))) for c in cores])
    return [Tile(n, *zip(*sides, strict=True)) for n, sides in enumerate(product(*axes))]


class TileResult(NamedTuple):
    """A core's voxel scores; each draw's and their mean's highest logit by block; defect parts."""

    scores: np.ndarray
    blocks: np.ndarray
    parts: np.ndarray


@dataclass(frozen=True)
class Scorer:
    """A posterior and its calibration. Every tile sees the same draws of the weights."""

    posterior: Posterior
    samples: int
    calibration: Calibration = field(default_factory=Calibration)

    def draws(self, scaled: np.ndarray, air: float, tile: Tile) -> np.ndarray:
        """The voxel logits of the tile's core under each draw."""
        # A mirror image would turn a surface just past the face into a crack.
        scans = compress(torch.from_numpy(pad_to_blocks(scaled, 0)))[None, None]
        count, real = self.posterior.count_draws(self.samples), tuple(map(slice, scaled.shape))
        logits = np.empty((count, *scaled.shape), np.float32)
        with _drawing, torch.no_grad():
            for index in range(count):
                with seeded(index), self.posterior.drawn(index) as network:
                    logits[index] = network.logits(scans)[0, 0].numpy()[real]
        apply_air(logits, scaled, air, tile.enclosed)
        return logits[:, *tile.inner]

    def mean_logits(self, scaled: np.ndarray, air: float) -> np.ndarray:
        """The mean over the draws, for a whole scan in memory."""
        logits = np.empty_like(scaled)
        for tile in tiles_of(scaled.shape):
            logits[tile.core] = self.draws(scaled[tile.context], air, tile).mean(axis=0)
        return logits

    def score(self, voxels: np.ndarray, grey: GreyScale, tile: Tile) -> TileResult:
        """The result of a tile, from the voxels of its context."""
        draws = self.draws(grey.apply(voxels), grey.air, tile)
        mean = draws.mean(axis=0)
        blocks = np.array([by_block(logits, np.max, -np.inf) for logits in (*draws, mean)])
        scores = self.calibration.probability(mean)
        parts = find_parts(scores, draws, self.calibration, [side.start for side in tile.core])
        return TileResult(scores, blocks, parts)
