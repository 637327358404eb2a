"""Simulated parts, segmented as any scan is, to train on."""

from functools import cache

import numpy as np
from scipy import ndimage

from ...datasets.parts import simulate_part
from .crops import Piece, pieces_of

# A part is left out if more than this share of its sound voxels look like plain defects. Its
# segmentation has then failed, and it would teach the network to overlook voids.
_MOST_MISSEGMENTED = 0.002
_PLAIN_DEFECT = 7.0
_NUM_REPLAYED = 12
_REPLAYED_SIDE = 48


def simulated_pieces(count: int, side: int, defects: float, seed: int) -> list[Piece]:
    """Return pieces of varied simulated parts, with a mean number of ``defects`` in each."""
    rng = np.random.default_rng(seed)
    pieces: list[Piece] = []
    while len(pieces) < count:
        scan, mask = simulate_part(side, rng.poisson(defects), rng)
        (piece,) = pieces_of(scan, mask, scan.size, rng)
        sound = piece.inspected & ~ndimage.maximum_filter(piece.mask, 5)
        contrast = np.abs(ndimage.uniform_filter(piece.deviation, 3))[sound]
        if contrast.size and np.mean(contrast > _PLAIN_DEFECT) < _MOST_MISSEGMENTED:
            pieces.append(piece)
    return pieces


@cache
def replayed_pieces() -> list[Piece]:
    """Return a few sound parts that every fit mixes in, so that it holds on other scanners."""
    return simulated_pieces(_NUM_REPLAYED, _REPLAYED_SIDE, defects=0, seed=0)
