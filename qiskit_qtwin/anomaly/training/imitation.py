"""Made-up defects that take after the masked ones, in size, contrast and sharpness."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...datasets.shapes import ellipsoid_distance
from .stamps import Stamp
from .subvolumes import Subvolume

_MOST_KNOWN = 300  # Of each subvolume.
_FEWEST_VOXELS = 8  # Fewer give no usable axes.
_LEAST_RADIUS = 0.6  # In voxels: that of a sheet one voxel thick.
_LARGEST_RADIUS = 10  # A larger defect would fill most of a crop.
_SURROUNDINGS = 5  # How far around a defect, in voxels, its sound level is measured.
_NUM_IMITATIONS = 600  # Stamps made in all, unless there are few defects to copy.
_IMITATIONS_OF_ONE = 20  # The most stamps for each known defect, on average.
_SIZE_JITTER = (0.9, 1.1)  # The range of the factor on each radius.
# Where the grey profile is measured, in radii from a defect's centre.
_DISTANCES = np.linspace(0, 2.4, 13)


class _Known(NamedTuple):
    """A masked defect as an ellipsoid, and the deviation at each distance from its centre."""

    radii: np.ndarray
    contrast: float
    distances: np.ndarray
    deviations: np.ndarray


def _known_defects(subvolume: Subvolume) -> Iterator[_Known]:
    labels, _ = ndimage.label(subvolume.mask & subvolume.trained, np.ones((3, 3, 3)))
    for index, box in enumerate(ndimage.find_objects(labels)[:_MOST_KNOWN], start=1):
        if max(labels[box].shape) > 2 * _LARGEST_RADIUS:
            continue
        around = tuple(
            slice(max(side.start - _SURROUNDINGS, 0), side.stop + _SURROUNDINGS) for side in box
        )
        own = labels[around] == index
        sound = subvolume.inspected[around] & ~subvolume.mask[around]
        if own.sum() < _FEWEST_VOXELS or not sound.any():
            continue
        voxels = np.argwhere(own)
        variances, axes = np.linalg.eigh(np.cov(voxels.T))
        # A solid ellipsoid's variance along an axis is a fifth of the squared radius.
        radii = np.sqrt(5 * variances.clip(0)).clip(_LEAST_RADIUS)
        deviation = subvolume.deviation[around] - np.median(subvolume.deviation[around][sound])
        local = (np.argwhere(own | sound) - voxels.mean(axis=0)) @ axes / radii
        yield _Known(
            radii=radii,
            contrast=float(deviation[own].mean()),
            distances=np.linalg.norm(local, axis=1),
            deviations=deviation[own | sound],
        )


def _mean_profile(known: list[_Known]) -> np.ndarray:
    """The deviation at each of ``_DISTANCES``, up to a factor. It only falls, and ends at zero."""
    sums = np.zeros(len(_DISTANCES))
    counts = np.zeros(len(_DISTANCES))
    for defect in known:
        shells = np.rint(defect.distances / _DISTANCES[1]).astype(int).clip(max=len(sums) - 1)
        sums += np.bincount(shells, defect.deviations * np.sign(defect.contrast), len(sums))
        counts += np.bincount(shells, minlength=len(sums))
    means = sums / counts.clip(1)
    means[-1] = 0
    return np.maximum.accumulate(means[::-1])[::-1]


def imitations(subvolumes: list[Subvolume], rng: np.random.Generator) -> list[tuple[Stamp, float]]:
    """Return stamps like the small masked defects but turned at random, each with its contrast."""
    known = [defect for subvolume in subvolumes for defect in _known_defects(subvolume)]
    profile = _mean_profile(known)
    if not profile[np.searchsorted(_DISTANCES, 1) - 1] > 0:
        return []
    made_up = []
    for index in rng.integers(
        len(known), size=min(_NUM_IMITATIONS, _IMITATIONS_OF_ONE * len(known))
    ):
        radii = known[index].radii * rng.uniform(*_SIZE_JITTER, size=3)
        distance = ellipsoid_distance(radii, int(2 * radii.max()) + 1, rng)
        stamp = Stamp.of(distance <= 1, np.interp(distance, _DISTANCES, profile))
        made_up.append((stamp, known[index].contrast))
    return made_up
