"""The shapes of the made-up defects that training adds to sound material."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...datasets.parts import log_uniform

_NUM_SMALL = 1000
_NUM_LARGE = 40
_FAINTEST_PROFILE = 0.02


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


def ellipsoid_distance(radii: np.ndarray, half_side: int, rng: np.random.Generator) -> np.ndarray:
    """Return a cube of distances from its middle, which are 1 on an ellipsoid turned at random."""
    centre = half_side + rng.uniform(-0.5, 0.5, (3, 1, 1, 1))
    offsets = np.indices((2 * half_side + 1,) * 3, np.float32) - centre.astype(np.float32)
    # Printed parts crack between their layers, so some defects lie square to the grid.
    turn = Rotation.random(rng=rng) if rng.random() < 0.9 else Rotation.identity()
    local = np.tensordot((turn.as_matrix() / radii[:, None]).astype(np.float32), offsets, 1)
    distance = np.sqrt(np.square(local).sum(axis=0))
    return distance / max(distance.min(), 1)  # However thin, it holds a voxel.


def _ellipsoid(radii: np.ndarray, soft: bool, rng: np.random.Generator) -> Stamp:
    """A ``soft`` one fades like a Gaussian; the others have a sharp wall, blurred by a scanner."""
    distance = ellipsoid_distance(radii, int(2.2 * radii.max() if soft else radii.max() + 3), rng)
    if soft:
        return Stamp.of(distance <= 1, np.exp2(-np.square(distance)))
    filled = (0.5 + (1 - distance) * radii.min()).clip(0, 1)
    return Stamp.of(distance <= 1, ndimage.gaussian_filter(filled, rng.uniform(0.4, 1.2)))


@cache
def small_stamps() -> list[Stamp]:
    """Return pores, short cracks and wormholes, from 2 to 16 voxels long."""
    rng = np.random.default_rng(0)
    stamps = []
    for kind in rng.random(_NUM_SMALL):
        if kind < 0.55:
            radii = log_uniform(1.1, 4, rng) * np.exp(rng.normal(0, 0.15, 3))
        elif kind < 0.95:
            radii = rng.uniform([0.6, 2.5, 3], [1.4, 6, 8])
        else:
            radii = rng.uniform([1, 1, 4], [2, 2, 8])
        stamps.append(_ellipsoid(radii, rng.random() < 0.25, rng))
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
        stamps.append(_ellipsoid(radii, False, rng))
    return stamps
