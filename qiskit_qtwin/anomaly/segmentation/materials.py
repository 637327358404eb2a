"""Thresholding a scan into its phases, and telling a second material from a defect."""

from typing import NamedTuple

import numpy as np

from .air_check import may_be_streaks, unexplained_streaks
from .bitmask import BitMask
from .components import Components
from .crop import GreyLevels
from .slabs import Scan, as_grey, read_slabs, smoothed
from .survey import Survey, measure_blur

LARGEST_INCLUSION = 32
"""In voxels. A longer body of another density is a material of the part."""
# A step this many times the noise of a 3³ mean needs no smoothing before it is thresholded.
_CLEAR_STEP = 40
_SMALLEST_PADDING = 8
_STRAY_SHARE = 0.01  # Of a region that was drawn on one material, this much may lie in another.


class Phases(NamedTuple):
    """A thresholded scan.

    Attributes:
        above: For some phases, darkest first, the voxels nearer to it or to a brighter one.
        padding: The voxels that hold the padding value or are not finite.
        not_finite: The voxels that are not finite.
        streaks: What is far darker than the phase that is taken for air, if anything is.
    """

    above: list[BitMask]
    padding: BitMask
    not_finite: BitMask
    streaks: BitMask | None = None


def _threshold(scan: Scan, survey: Survey, levels: np.ndarray) -> Phases:
    """Read a scan once, and cut it halfway between each two of the ``levels``."""
    thresholds = ((levels[1:] + levels[:-1]) / 2).astype(np.float32)
    is_noisy = np.diff(levels) < _CLEAR_STEP * survey.noise
    above = [BitMask.empty(scan.shape) for _ in thresholds]
    padding = BitMask.empty(scan.shape)
    not_finite = BitMask.empty(scan.shape)
    for (slices, _, _), voxels in read_slabs(scan, margin=1):
        start = max(slices.start - 1, 0)
        grey = as_grey(voxels, survey.offset)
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


def _large_bodies(mask: BitMask) -> BitMask:
    """Return the components of a mask that are too large to be pores or inclusions."""
    bodies = Components(mask, diagonal=True)
    longest = min(LARGEST_INCLUSION, max(mask.shape) // 2)
    return bodies.mask(bodies.extents.max(axis=1) > longest)


def _skin_depth(blur: float) -> float:
    """Return how deep a dense material's blurred surface passes through a lighter one's level."""
    return max(2.0, 2.2 * blur)


def _real_phases(above: list[BitMask], blur: float) -> list[bool]:
    """Return whether each phase above the darkest forms a large body of its own.

    The others are the levels of inclusions, of filled pores and of the middles of thin cracks.
    """
    real = []
    denser = None
    for mask in reversed(above):
        bulk = mask if denser is None else (mask - denser.dilated(_skin_depth(blur))).eroded(1)
        real.append(_large_bodies(bulk).any())
        if real[-1]:
            denser = mask
    return real[::-1]


def _lies_in_darkest_phase(region: BitMask | None, denser: BitMask) -> bool:
    return region is not None and (region & denser).count() <= _STRAY_SHARE * region.count()


def find_phases(scan: Scan, survey: Survey, region: BitMask | None) -> tuple[Phases, GreyLevels]:
    """Threshold a scan into air and materials. ``Phases.above`` has a mask for each material."""
    phases = _threshold(scan, survey, survey.levels)
    blur = measure_blur(survey, survey.levels.tolist())
    levels = survey.levels[[True, *_real_phases(phases.above, blur)]].tolist()
    if len(levels) < len(survey.levels):
        del phases
        phases = _threshold(scan, survey, np.array(levels))
        blur = measure_blur(survey, levels)
    streaks = None
    if len(levels) > 2 and may_be_streaks(
        ~phases.above[0] - phases.padding, phases.above[0] - phases.above[1]
    ):
        streaks = unexplained_streaks(scan, survey, levels[1], phases.above[1])
        if streaks is not None:
            levels = levels[1:]
            phases = phases._replace(above=phases.above[1:])
    elif len(levels) > 1 and survey.has_darker and not survey.has_pore:
        streaks = unexplained_streaks(scan, survey, levels[0], phases.above[0])
    shows_air = len(levels) > 1 and (streaks is not None or not survey.has_darker)
    shows_air = shows_air and not _lies_in_darkest_phase(region, phases.above[0])
    phases = phases._replace(streaks=streaks)
    if not shows_air:
        phases = phases._replace(above=[~phases.padding, *phases.above])
    grey = GreyLevels(
        offset=survey.offset,
        dark=levels[0] if shows_air else survey.darkest,
        materials=tuple(levels[1:] if shows_air else levels),
        shows_air=shows_air,
        padding=survey.padding,
        blur=blur,
    )
    return phases, grey


def solid_voxels(above: list[BitMask], levels: GreyLevels) -> BitMask:
    """Return the voxels of any material, given those at or above each one, lightest first.

    The skin of a dense material is no light one: left in, it would close narrow cracks and bores.
    """
    if not levels.shows_air:
        return above[0]
    skin = _skin_depth(levels.blur)
    solid = above[-1]
    for lighter in reversed(above[:-1]):
        solid |= (lighter - solid.dilated(skin)).dilated(skin + 1.5) & lighter
    return solid


def dense_zone(dense: BitMask, part: BitMask, voids: BitMask) -> BitMask:
    """Return where a denser material lies, with its own pores and cracks but no inclusions."""
    zone = _large_bodies(dense)
    zone = (zone | (voids & zone.dilated(3))).dilated(2.5).eroded(2.5)
    holes = Components(part - zone)
    is_small = holes.extents.max(axis=1) <= LARGEST_INCLUSION
    is_defect = is_small | (holes.overlap(voids) > holes.sizes / 2)
    return (zone | holes.mask(is_defect & (holes.contact(zone) > 0))) & part
