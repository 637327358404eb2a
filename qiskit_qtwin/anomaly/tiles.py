"""Scoring a scan one tile at a time, so that memory does not depend on its size."""

import threading
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from ..nn import Posterior
from ..nn.training import seeded
from .blocks import by_block, pad_to_blocks
from .calibration import Calibration
from .defects import find_parts
from .grey import GreyScale, open_air
from .networks import REACH, compress

SIDE = 128
_NO_DEFECT = -12.0
Box = tuple[slice, ...]
# A draw borrows the model's parameters and torch's generator, so threads take turns.
_drawing = threading.Lock()


class Tile(NamedTuple):
    """``core`` is a tile's own voxels; ``context`` adds those they depend on."""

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

    def draws(self, scaled: np.ndarray, air: float, inner: Box) -> np.ndarray:
        """The voxel logits of ``inner`` under each draw."""
        scans = compress(torch.from_numpy(pad_to_blocks(scaled)))[None, None]
        logits = []
        with _drawing, torch.no_grad():
            for index in range(self.posterior.count_draws(self.samples)):
                with seeded(index), self.posterior.drawn(index) as network:
                    logits.append(network.logits(scans)[0, 0].numpy()[inner])
        return np.where(open_air(scaled, air)[inner], _NO_DEFECT, np.stack(logits))

    def mean_logits(self, scaled: np.ndarray, air: float) -> np.ndarray:
        """The mean over the draws, for a whole scan in memory."""
        logits = np.empty_like(scaled)
        for tile in tiles_of(scaled.shape):
            logits[tile.core] = self.draws(scaled[tile.context], air, tile.inner).mean(axis=0)
        return logits

    def score(self, voxels: np.ndarray, grey: GreyScale, tile: Tile) -> TileResult:
        """The result of a tile, from the voxels of its context."""
        draws = self.draws(grey.apply(voxels), grey.air, tile.inner)
        mean = draws.mean(axis=0)
        blocks = np.array([by_block(logits, np.max, -np.inf) for logits in (*draws, mean)])
        scores = self.calibration.probability(mean)
        parts = find_parts(scores, draws, self.calibration, [side.start for side in tile.core])
        return TileResult(scores, blocks, parts)
