"""Thresholding a scan into its phases, and telling a second material from a defect."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .bitmask import BitMask
from .components import Components
from .slabs import Scan, as_grey, slabs_of, smoothed
from .survey import Survey

LARGEST_INCLUSION = 32
"""In voxels. A longer body of another density is a material of the part."""
# A step this many times the noise of a 3³ mean needs no smoothing before it is thresholded.
_CLEAR_STEP = 40
_SMALLEST_PADDING = 8


class Phases(NamedTuple):
    """A thresholded scan.

    Attributes:
        above: For each phase but the darkest, the voxels nearer to it or to a brighter one.
        padding: The voxels that hold the padding value or are not finite.
        not_finite: The voxels that are not finite.
    """

    above: list[BitMask]
    padding: BitMask
    not_finite: BitMask


def threshold_phases(scan: Scan, survey: Survey, levels: np.ndarray) -> Phases:
    """Read a scan once, and cut it halfway between each two of the ``levels``."""
    thresholds = ((levels[1:] + levels[:-1]) / 2).astype(np.float32)
    is_noisy = np.diff(levels) < _CLEAR_STEP * survey.noise
    above = [BitMask.empty(scan.shape) for _ in thresholds]
    padding, not_finite = BitMask.empty(scan.shape), BitMask.empty(scan.shape)
    for slices, *sides in slabs_of(scan.shape):
        start = max(slices.start - 1, 0)
        grey = as_grey(scan[slice(start, slices.stop + 1), *sides], survey.offset)
        own = slice(slices.start - start, slices.stop - start)
        missing = ~np.isfinite(grey)
        if missing.any():
            not_finite.set_slices(slices, missing[own])
        if not np.isnan(survey.padding):
            missing |= grey == np.float32(survey.padding)
        if missing.any():
            padding.set_slices(slices, missing[own])
            np.copyto(grey, np.float32(levels[0]), where=missing)
        smooth = smoothed(grey) if is_noisy.any() else grey
        for mask, threshold, noisy in zip(above, thresholds, is_noisy, strict=True):
            mask.set_slices(slices, (smooth if noisy else grey)[own] > threshold)
    if padding.any():
        # A lone voxel may have the padding's value by chance.
        patches = Components(padding)
        padding = patches.mask(patches.sizes >= _SMALLEST_PADDING) | not_finite
        above = [mask - padding for mask in above]
    return Phases(above, padding, not_finite)


def large_bodies(mask: BitMask) -> BitMask:
    """Return the components of a mask that are too large to be pores or inclusions."""
    bodies = Components(mask, diagonal=True)
    longest = min(LARGEST_INCLUSION, max(mask.shape) // 2)
    return bodies.mask(bodies.extents.max(axis=1) > longest)


def real_phases(above: list[BitMask], blur: float) -> list[bool]:
    """Return whether each phase above the darkest forms a large body of its own.

    The others are the levels of inclusions, of filled pores and of the middles of thin cracks.
    """
    real, denser = [], None
    for mask in reversed(above):
        bulk = mask if denser is None else (mask - _with_skin(denser, blur)).eroded(1)
        real.append(large_bodies(bulk).any())
        if real[-1]:
            denser = mask
    return real[::-1]


def _with_skin(dense: BitMask, blur: float) -> BitMask:
    return dense.dilated(_skin_depth(blur))


def _skin_depth(blur: float) -> float:
    return max(2.0, 2.2 * blur)


def rim_width(step: float, unit: float, blur: float) -> float:
    """Return how many voxels from a step of grey its blur stays above twice the noise ``unit``."""
    tail = min(2 * unit / step, 0.2)
    return max(2.0, 0.4 - blur * float(special.ndtri(tail)))


def solid_voxels(above: list[BitMask], blur: float) -> BitMask:
    """Return the voxels of any material, given those at or above each one, lightest first.

    The blurred surface of a dense material passes through the level of a light one. That skin is
    no material: left in, it would close narrow cracks and bores.
    """
    solid = above[-1]
    for lighter in reversed(above[:-1]):
        bulk = lighter - _with_skin(solid, blur)
        solid |= bulk.dilated(_skin_depth(blur) + 1.5) & lighter
    return solid


def dense_zone(dense: BitMask, part: BitMask, voids: BitMask) -> BitMask:
    """Return where a denser material lies, with its own pores and cracks but no inclusions."""
    zone = large_bodies(dense)
    if not zone.any():
        return zone
    zone = (zone | (voids & zone.dilated(3))).dilated(2.5).eroded(2.5)
    holes = Components(part - zone)
    is_defect = (holes.extents.max(axis=1) <= LARGEST_INCLUSION) | (
        holes.overlap(voids) > holes.sizes / 2
    )
    return (zone | holes.mask(is_defect & (holes.contact(zone) > 0))) & part
