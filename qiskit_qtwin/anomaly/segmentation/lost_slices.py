"""Slices that were lost and saved as one value, which would pass for a crack through everything."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..blocks import Box
from .slabs import Scan

_MOST_ALIKE = 0.1  # A slice next to a lost one has no more than this share of its value.


def are_constant(slices: np.ndarray) -> np.ndarray:
    """Return whether each slice holds one value."""
    constant = (slices[:, 0] == slices[:, 0, :1]).all(axis=1)  # One row settles most.
    for z in np.flatnonzero(constant):
        constant[z] = (slices[z] == slices[z, 0, 0]).all()
    return constant


def find_lost_slices(scan: Scan, constant: np.ndarray) -> np.ndarray:
    """Return which of the ``constant`` slices lie between others that are not like them."""
    lost = np.zeros_like(constant)
    for (run,) in ndimage.find_objects(ndimage.label(constant)[0]):
        if run.start > 0 and run.stop < len(constant):
            before, own, after = (
                np.asarray(scan[z : z + 1, :, :]) for z in (run.start - 1, run.start, run.stop)
            )
            lost[run] = max(np.mean(before == own), np.mean(after == own)) <= _MOST_ALIKE
    return lost


@dataclass(frozen=True, eq=False)
class WithLostSlices:
    """A scan that reads as NaN in the slices for which ``lost`` is true."""

    scan: Scan
    lost: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of voxels along each axis."""
        return self.scan.shape

    def __getitem__(self, box: Box, /) -> np.ndarray:
        return np.where(self.lost[box[0], None, None], np.float32("nan"), self.scan[box])
