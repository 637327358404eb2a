"""Training examples: crops of the scans, with made-up defects added."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...datasets.shapes import log_uniform
from ..blocks import Box
from .imitation import imitations
from .stamps import Stamp, large_stamps, small_stamps
from .subvolumes import CROP, Subvolume

# Where no source is given, a value was chosen by hand on simulated and training scans.
_DEFECTS_IN_CROP = 6  # The mean number of places that are tried.
_FEWEST_LOOKALIKES = 20  # Fewer would be learned by heart.
_MOST_SITES = 200_000  # Bounds the memory for places to crop.
# Contrasts, as the highest 3³ mean in noise units. Noise alone reaches 5 in a million voxels.
_LOOKALIKE = 4.0
_FAINT = (5.0, 12.0)
_STRONG = (12.0, 100.0)
_PEAK_WINDOW = 7  # A lookalike is the highest in a cube of this side, which holds no defect.
# Shares of the crops.
_AT_DEFECTS = 0.1
_AT_LOOKALIKES = 0.25
_REPLAYED = 0.1  # From other parts.
_WITH_LARGE_DEFECT = 0.06
_MIRRORED = 0.2
# Shares of the small made-up defects.
_IMITATED = 0.9  # Where there are masked ones to imitate.
_STRONG_SHARE = 0.25
_DARK_SHARE = 0.75  # Pores and cracks are commoner than inclusions.
# Neither the noise nor the material's level is ever measured exactly, so both are jittered.
_GAIN_JITTER = (0.85, 1.18)
_LEVEL_JITTER = 0.2  # A standard deviation, in noise units.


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

    def to(self, device: torch.device) -> "Batch":
        """Return the batch on a device."""
        return Batch(**{name: field.to(device) for name, field in self._asdict().items()})


def _pick_sites(allowed: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return rows of (subvolume, z, y, x), evenly from the allowed voxels of all subvolumes."""
    share = _MOST_SITES / max(sum(map(np.count_nonzero, allowed)), 1)
    sites = []
    for index, where in enumerate(allowed):
        flat = np.flatnonzero(where)
        flat = flat[rng.random(len(flat)) < share]
        sites.append(np.c_[np.full(len(flat), index), *np.unravel_index(flat, where.shape)])
    return np.concatenate(sites)


def _crop_at(corner: np.ndarray, subvolume: Subvolume) -> Box:
    """Return the crop within the subvolume whose corner is nearest to the given one."""
    start = corner.clip(0, np.subtract(subvolume.mask.shape, CROP))
    return tuple(map(slice, start, start + CROP))


def _lookalikes(subvolume: Subvolume) -> np.ndarray:
    """Return the peaks of contrast in sound material: rings, texture and remains of surfaces."""
    contrast = np.abs(ndimage.uniform_filter(subvolume.deviation, 3))
    sound = (
        subvolume.trained
        & subvolume.inspected
        & ~ndimage.maximum_filter(subvolume.mask | subvolume.unsure, _PEAK_WINDOW)
    )
    return (
        sound
        & (contrast > _LOOKALIKE)
        & (contrast == ndimage.maximum_filter(contrast, _PEAK_WINDOW))
    )


class Examples:
    """An endless source of crops.

    Args:
        subvolumes: What to crop.
        rng: The source of every choice.
        imitate: Whether most made-up defects take their shape and contrast from the masked ones.
        replayed: Crops of other parts, to mix in so that the network stays sound on them.

    Attributes:
        voxels: How many the network may learn from.
    """

    def __init__(
        self,
        subvolumes: list[Subvolume],
        rng: np.random.Generator,
        *,
        imitate: bool = False,
        replayed: "Examples | None" = None,
    ) -> None:
        self._pieces = subvolumes
        self._rng = rng
        self.voxels = sum(
            int(np.count_nonzero(subvolume.trained & subvolume.inspected))
            for subvolume in subvolumes
        )
        self._replayed = replayed
        self._imitations = imitations(subvolumes, rng) if imitate else []
        self._sites = _pick_sites(
            [subvolume.inspected & subvolume.trained for subvolume in subvolumes], rng
        )
        self._defect_sites = _pick_sites(
            [subvolume.mask & subvolume.trained for subvolume in subvolumes], rng
        )
        self._lookalike_sites = _pick_sites(
            [_lookalikes(subvolume) for subvolume in subvolumes], rng
        )

    def _made_up_defect(self, large: bool) -> tuple[Stamp, float]:
        """Return a stamp, and the factor for its profile."""
        rng = self._rng
        # However faint the known defects, a plain void must be found too.
        if self._imitations and not large and rng.random() < _IMITATED:
            stamp, contrast = self._imitations[rng.integers(len(self._imitations))]
            return stamp.mirrored(rng), contrast
        stamps = large_stamps() if large else small_stamps()
        stamp = stamps[rng.integers(len(stamps))].mirrored(rng)
        low, high = _STRONG if large or rng.random() < _STRONG_SHARE else _FAINT
        sign = -1 if rng.random() < _DARK_SHARE else 1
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
        """Return the fields of ``Batch`` for one crop."""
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
        subvolume = self._pieces[index]
        box = _crop_at(site - rng.integers(CROP, size=3), subvolume)
        inspected = subvolume.inspected[box]
        original = subvolume.deviation[box]
        weight = subvolume.trained[box] & inspected & ~subvolume.unsure[box]
        deviation = original.copy()
        mask = subvolume.mask[box].copy()
        if rng.random() < _WITH_LARGE_DEFECT:
            self.add_defects(deviation, mask, inspected, 1, large=True)
        self.add_defects(deviation, mask, inspected, rng.poisson(_DEFECTS_IN_CROP))
        example = np.stack(
            [deviation, original, mask, subvolume.mask[box], weight], dtype=np.float32
        )
        example[:2] *= log_uniform(*_GAIN_JITTER, rng=rng)
        example[:2] += np.float32(rng.normal(0, _LEVEL_JITTER)) * inspected
        # Reversing all three axes keeps the direction of a grain; reversing fewer does not.
        flips = rng.random(3 if rng.random() < _MIRRORED else 1) < 0.5
        return np.flip(example, tuple(1 + np.flatnonzero(np.broadcast_to(flips, 3))))

    def batch(self, size: int) -> Batch:
        """Return ``size`` fresh crops."""
        fields = np.stack([self._example() for _ in range(size)], axis=1)
        deviation, original, mask, real_mask, weight = torch.from_numpy(fields[:, :, None])
        return Batch(
            deviation=deviation, original=original, mask=mask, real_mask=real_mask, weight=weight
        )
