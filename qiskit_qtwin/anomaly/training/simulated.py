"""Simulated parts, segmented as any scan is, to train on."""

from functools import cache

import numpy as np
from scipy import ndimage

from ...datasets.parts import simulate_part
from .subvolumes import Subvolume, subvolumes_of

# A part is left out if more than this share of its sound voxels look like plain defects. Its
# segmentation has then failed, and it would teach the network to overlook voids.
_MOST_MISSEGMENTED = 0.002
_PLAIN_DEFECT = 7.0  # In noise units, which noise alone never reaches.
_BLURRED_DEFECT = 5  # The side of the cube around a defect's voxel that its blur darkens.
# Enough to hold most kinds of part, and few enough to simulate in a second.
_NUM_REPLAYED = 12
_REPLAYED_SIDE = 48


def simulated_subvolumes(count: int, side: int, defects: float, seed: int) -> list[Subvolume]:
    """Return subvolumes of varied simulated parts, with a mean number of ``defects`` in each."""
    rng = np.random.default_rng(seed)
    subvolumes: list[Subvolume] = []
    while len(subvolumes) < count:
        scan, mask = simulate_part(side, rng.poisson(defects), rng)
        (subvolume,) = subvolumes_of(scan, mask, scan.size, rng)
        sound = subvolume.inspected & ~ndimage.maximum_filter(subvolume.mask, _BLURRED_DEFECT)
        contrast = np.abs(ndimage.uniform_filter(subvolume.deviation, 3))[sound]
        if contrast.size and np.mean(contrast > _PLAIN_DEFECT) < _MOST_MISSEGMENTED:
            subvolumes.append(subvolume)
    return subvolumes


@cache
def replayed_subvolumes() -> list[Subvolume]:
    """Return a few sound parts that every fit mixes in, so that it holds on other scanners."""
    return simulated_subvolumes(_NUM_REPLAYED, _REPLAYED_SIDE, defects=0, seed=0)
