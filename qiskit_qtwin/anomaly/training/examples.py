"""Training examples: crops of the scans, with made-up defects added."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...datasets.parts import log_uniform
from ..blocks import Box
from .crops import CROP, Piece
from .imitation import imitations
from .stamps import Stamp, large_stamps, small_stamps

_DEFECTS_IN_CROP = 6
_FEWEST_LOOKALIKES = 20
_MOST_SITES = 200_000
# A made-up defect's highest 3³ mean, in noise units. Noise alone reaches 5 in a million voxels.
_FAINT = (5.0, 12.0)
_LOOKALIKE = 4.0
_STRONG = (12.0, 100.0)
# The shares of crops that hold a masked defect, that hold something sound which looks like one,
# and that come from other parts.
_AT_DEFECTS = 0.1
_AT_LOOKALIKES = 0.25
_REPLAYED = 0.1
_WITH_LARGE_DEFECT = 0.06
_MIRRORED = 0.2
_IMITATED = 0.9  # Of the small made-up defects, where there are masked ones to imitate.


class Batch(NamedTuple):
    """Float32 tensors of shape (crops, 1, 32, 32, 32).

    Attributes:
        deviation: The crops, in noise units.
        original: The same without their made-up defects.
        mask: All defects.
        real_mask: Those that were not made up.
        weight: 1 where the network may learn, and else 0.
    """

    deviation: Tensor
    original: Tensor
    mask: Tensor
    real_mask: Tensor
    weight: Tensor


def _pick_sites(allowed: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Rows of (piece, z, y, x), evenly from the allowed voxels of all pieces."""
    share = _MOST_SITES / max(sum(map(np.count_nonzero, allowed)), 1)
    sites = []
    for index, where in enumerate(allowed):
        flat = np.flatnonzero(where)
        flat = flat[rng.random(len(flat)) < share]
        sites.append(np.c_[np.full(len(flat), index), *np.unravel_index(flat, where.shape)])
    return np.concatenate(sites)


def _crop_at(corner: np.ndarray, piece: Piece) -> Box:
    """The crop within the piece whose corner is nearest to the given one."""
    start = corner.clip(0, np.subtract(piece.mask.shape, CROP))
    return tuple(map(slice, start, start + CROP))


def _lookalikes(piece: Piece) -> np.ndarray:
    """The peaks of contrast in sound material: rings, texture and what is left of surfaces."""
    contrast = np.abs(ndimage.uniform_filter(piece.deviation, 3))
    sound = piece.trained & piece.inspected & ~ndimage.maximum_filter(piece.mask | piece.unsure, 7)
    return sound & (contrast > _LOOKALIKE) & (contrast == ndimage.maximum_filter(contrast, 7))


class Examples:
    """An endless source of crops.

    Args:
        pieces: What to crop.
        rng: The source of every choice.
        imitate: Whether most made-up defects take their shape and contrast from the masked ones.
        replayed: Crops of other parts, to mix in so that the network stays sound on them.

    Attributes:
        voxels: How many the network may learn from.
    """

    def __init__(
        self,
        pieces: list[Piece],
        rng: np.random.Generator,
        *,
        imitate: bool = False,
        replayed: "Examples | None" = None,
    ) -> None:
        self._pieces = pieces
        self._rng = rng
        self.voxels = sum(
            int(np.count_nonzero(piece.trained & piece.inspected)) for piece in pieces
        )
        self._replayed = replayed
        self._imitations = imitations(pieces, rng) if imitate else []
        self._sites = _pick_sites([piece.inspected & piece.trained for piece in pieces], rng)
        self._defect_sites = _pick_sites([piece.mask & piece.trained for piece in pieces], rng)
        self._lookalike_sites = _pick_sites([_lookalikes(piece) for piece in pieces], rng)

    def _made_up_defect(self, large: bool) -> tuple[Stamp, float]:
        """A stamp, and the factor for its profile."""
        rng = self._rng
        # However faint the known defects, a plain void must be found too.
        if self._imitations and not large and rng.random() < _IMITATED:
            stamp, contrast = self._imitations[rng.integers(len(self._imitations))]
            return stamp.mirrored(rng), contrast
        stamps = large_stamps() if large else small_stamps()
        stamp = stamps[rng.integers(len(stamps))].mirrored(rng)
        low, high = _STRONG if large or rng.random() < 0.25 else _FAINT
        sign = -1 if rng.random() < 0.75 else 1
        return stamp, sign * log_uniform(low, high, rng) / stamp.peak

    def add_defects(
        self,
        deviation: np.ndarray,
        mask: np.ndarray,
        inspected: np.ndarray,
        count: int,
        large: bool = False,
    ) -> None:
        """Add made-up defects to ``deviation`` and ``mask``, at up to ``count`` random places."""
        for centre in self._rng.integers(1, np.subtract(deviation.shape, 1), size=(count, 3)):
            if not inspected[tuple(centre)] or mask[tuple(centre)]:
                continue
            stamp, contrast = self._made_up_defect(large)
            corner = centre - np.array(stamp.mask.shape) // 2
            start = np.maximum(corner, 0)
            stop = np.minimum(corner + stamp.mask.shape, deviation.shape)
            target = tuple(map(slice, start, stop))
            source = tuple(map(slice, start - corner, stop - corner))
            deviation[target] += np.float32(contrast) * stamp.profile[source] * inspected[target]
            mask[target] |= stamp.mask[source] & inspected[target]

    def _example(self) -> np.ndarray:
        """The fields of ``Batch`` for one crop."""
        rng = self._rng
        if self._replayed and rng.random() < _REPLAYED:
            return self._replayed._example()
        choice = rng.random()
        sites = self._sites
        if choice < _AT_DEFECTS and len(self._defect_sites):
            sites = self._defect_sites
        elif choice > 1 - _AT_LOOKALIKES and len(self._lookalike_sites) >= _FEWEST_LOOKALIKES:
            sites = self._lookalike_sites
        index, *site = sites[rng.integers(len(sites))]
        piece = self._pieces[index]
        box = _crop_at(site - rng.integers(CROP, size=3), piece)
        inspected = piece.inspected[box]
        original = piece.deviation[box]
        weight = piece.trained[box] & inspected & ~piece.unsure[box]
        deviation = original.copy()
        mask = piece.mask[box].copy()
        if rng.random() < _WITH_LARGE_DEFECT:
            self.add_defects(deviation, mask, inspected, 1, large=True)
        self.add_defects(deviation, mask, inspected, rng.poisson(_DEFECTS_IN_CROP))
        example = np.stack([deviation, original, mask, piece.mask[box], weight], dtype=np.float32)
        # Neither the noise nor the material's level is ever measured exactly.
        example[:2] *= log_uniform(0.85, 1.18, rng)
        example[:2] += np.float32(rng.normal(0, 0.2)) * inspected
        # Reversing all three axes keeps the direction of a grain; reversing fewer does not.
        flips = rng.random(3 if rng.random() < _MIRRORED else 1) < 0.5
        return np.flip(example, tuple(1 + np.flatnonzero(np.broadcast_to(flips, 3))))

    def batch(self, size: int) -> Batch:
        """Return ``size`` fresh crops."""
        fields = np.stack([self._example() for _ in range(size)], axis=1)
        return Batch._make(torch.from_numpy(fields[:, :, None]))
