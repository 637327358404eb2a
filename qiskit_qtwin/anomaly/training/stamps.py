"""The shapes of the made-up defects that training adds to sound material."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from ...datasets.shapes import ellipsoid_distance, filled, log_uniform

# How many stamps are made ahead of training, which then draws from them.
_NUM_SMALL = 1000
_NUM_LARGE = 40
_FAINTEST_PROFILE = 0.02  # A stamp's box ends where its profile falls below this share.
# These mixes and sizes were chosen to span what the network can see.
_SMALL_KINDS = {"pore": 0.55, "crack": 0.4, "wormhole": 0.05}
_SOFT_SHARE = 0.25  # Of small defects, which fade like a lack of fusion.
_BLUR = (0.4, 1.2)  # In voxels; about the range of the simulated scanners.


class Stamp(NamedTuple):
    """A defect's mask and grey profile, in one small box.

    Attributes:
        mask: Its voxels.
        profile: Float32, with a mean of 1 over the mask.
        peak: The profile's highest 3³ mean, which is what the noise unit measures.
    """

    mask: np.ndarray
    profile: np.ndarray
    peak: float

    @classmethod
    def of(cls, mask: np.ndarray, profile: np.ndarray) -> Self:
        """Return the stamp of a profile of any height, cut to where it shows."""
        profile = (profile / profile[mask].mean()).astype(np.float32)
        (box,) = ndimage.find_objects((mask | (profile > _FAINTEST_PROFILE)).view(np.uint8))
        peak = ndimage.uniform_filter(profile[box], 3, mode="constant").max()
        return cls(mask[box], profile[box], float(peak))

    def mirrored(self, rng: np.random.Generator) -> Self:
        """Return one of its 48 turns and mirror images."""
        order = rng.permutation(3)
        flips = tuple(slice(None, None, step) for step in 2 * rng.integers(2, size=3) - 1)
        return self._replace(
            mask=self.mask.transpose(order)[flips], profile=self.profile.transpose(order)[flips]
        )


def _ellipsoid(radii: np.ndarray, soft: bool, rng: np.random.Generator) -> Stamp:
    """A ``soft`` one fades like a Gaussian; the others have a sharp wall, blurred by a scanner."""
    distance = ellipsoid_distance(radii, int(2.2 * radii.max() if soft else radii.max() + 3), rng)
    if soft:
        return Stamp.of(distance <= 1, np.exp2(-np.square(distance)))
    share = filled((distance - 1) * radii.min())
    return Stamp.of(distance <= 1, ndimage.gaussian_filter(share, rng.uniform(*_BLUR)))


@cache
def small_stamps() -> list[Stamp]:
    """Return pores, short cracks and wormholes, from 2 to 16 voxels long."""
    rng = np.random.default_rng(0)
    stamps = []
    for kind in rng.choice(list(_SMALL_KINDS), _NUM_SMALL, p=list(_SMALL_KINDS.values())):
        if kind == "pore":
            radii = log_uniform(1.1, 4, rng) * np.exp(rng.normal(0, 0.15, 3))
        elif kind == "crack":
            radii = rng.uniform([0.6, 2.5, 3], [1.4, 6, 8])
        else:
            radii = rng.uniform([1, 1, 4], [2, 2, 8])
        stamps.append(_ellipsoid(radii, soft=rng.random() < _SOFT_SHARE, rng=rng))
    return stamps


@cache
def large_stamps() -> list[Stamp]:
    """Return voids and long cracks, some of them wider than all that the network sees."""
    rng = np.random.default_rng(1)
    stamps = []
    for index in range(_NUM_LARGE):
        if index % 2:
            radii = log_uniform(4, 16, rng) * rng.uniform(0.8, 1.1, 3)
        else:
            radii = rng.uniform([0.6, 8, 14], [2, 20, 22])
        stamps.append(_ellipsoid(radii, soft=False, rng=rng))
    return stamps
