"""Whether a scan's darkest phase is air, or a light material with defects of its own.

Grey values cannot tell, since their zero is arbitrary. Shapes can: a defect ends within its
material, whereas a streak, a ring or a halo goes on to the dense part or to the scan's faces.
"""

import math

import numpy as np
from scipy import ndimage, stats

from ..blocks import Box
from .bitmask import BitMask
from .components import Components
from .slabs import Scan, as_grey, read_slabs, smoothed
from .survey import Survey, cube_means

BESIDE_PART = 4
"""In voxels. Air this near to the part holds the blur and the halo of its surface."""
# Shares of the darkest spot's depth. A patch is outlined at the first, and must reach the second.
_OUTLINE_DEPTH = 0.4
_CORE_DEPTH = 0.7
_ABOVE_NOISE = 4.5  # In noise units; one voxel in 300,000 gets there by chance.
_SMALLEST_PATCH = 8
_WIDEST_STREAK = 16
_MOST_STREAKED = 0.25  # Of the air.
_MOST_ON_FACES = 0.3  # Of a streak's area. The air around a part lies along the scan's faces.
_CANDIDATES = 24  # The places that stand out most, each of which is looked at closely.
_PEAK_REACH = 2  # How far from such a place its peak is sought.
_BACKGROUND_CUBES = 7  # The side of the square of cubes that one is compared with.
_SPOT_REACH = 20  # A spot must end within this many voxels of its peak.
_FEWEST_VOXELS_AROUND = 1000
# The highest of n normal values is near √(2 ln n). A spot must top that by this many noise units.
_SPOT_MARGIN = 1.0
_WIDER_NOISE = 0.55  # That of a 5³ mean over that of a 3³ one; 0.46 if the noise is white.
_FAINT_TRAIL = 2.5  # In noise units of a 5³ mean: enough to follow a faint streak.

_CUBE = np.dtype([("centre", np.int64, 3), ("around", float), ("contrast", float)])


def may_be_streaks(darkest: BitMask, next_phase: BitMask) -> bool:
    """Tell whether the darkest phase is only thin sheets across the next, which may be the air."""
    if not 0 < darkest.count() < _MOST_STREAKED * next_phase.count():
        return False
    sheets = Components(darkest)
    largest = sheets.sizes.argmax()
    least, middle, _ = sheets.principal_spreads()[largest]
    crosses = sheets.face_areas.sum() < _MOST_ON_FACES * sheets.contact(next_phase).sum()
    return bool(crosses and middle > 2 * least and not darkest.eroded(_WIDEST_STREAK / 2).any())


def unexplained_streaks(scan: Scan, survey: Survey, level: float, dense: BitMask) -> BitMask | None:
    """Return what is far darker than a phase that may be air, if all of it may be an artefact.

    Args:
        scan: The voxels.
        survey: Their survey, which found something that dark.
        level: The phase's grey level, relative to the survey's offset.
        dense: The voxels of the brighter phases.

    Returns:
        The streaks; or None if one ends within the phase, which then is a material.
    """
    depth = level - survey.darkest
    outline = BitMask.empty(dense.shape)
    cores = BitMask.empty(dense.shape)
    for (slices, _, _), voxels in read_slabs(scan, margin=1):
        grey = as_grey(voxels, survey.offset)
        np.copyto(grey, np.float32(level), where=grey == np.float32(survey.padding))
        first = max(slices.start - 1, 0)
        darkness = level - smoothed(grey)[slices.start - first : slices.stop - first]
        outline.set_slices(
            slices, darkness > max(_OUTLINE_DEPTH * depth, _ABOVE_NOISE * survey.noise)
        )
        cores.set_slices(slices, darkness > _CORE_DEPTH * depth)
    specks = Components(outline, diagonal=True)
    streaks = specks.mask(specks.sizes >= _SMALLEST_PATCH) | cores
    grown = streaks.dilated(BESIDE_PART)
    patches = Components(grown)
    faces_reached = np.count_nonzero(patches.face_areas, axis=(1, 2))
    ends_within = (patches.overlap(dense) == 0) & (faces_reached <= 1)
    ends_within |= patches.contact(~dense - grown) == 0  # No pore of the part is darker than air.
    if not streaks.any() or (ends_within & (patches.overlap(cores) > 0)).any():
        return None
    return streaks


def _standing_out(scan: Scan, survey: Survey, air: BitMask) -> np.ndarray:
    """Return the 3³ cubes of air that differ most from those around them, as ``_CUBE`` records."""
    window = (1, _BACKGROUND_CUBES, _BACKGROUND_CUBES)
    found = [np.empty(0, _CUBE)]
    for box, voxels in read_slabs(scan):
        means = cube_means(as_grey(voxels, survey.offset), survey.padding)
        in_air = air[box][1::3, 1::3, 1::3][tuple(map(slice, means.shape))] & np.isfinite(means)
        if not in_air.any():
            continue
        sums = ndimage.uniform_filter(np.where(in_air, means, 0), window)[in_air]
        around = sums / ndimage.uniform_filter(in_air.astype(np.float32), window)[in_air]
        contrast = means[in_air] - around
        best = np.argpartition(-abs(contrast), min(_CANDIDATES, len(contrast) - 1))[:_CANDIDATES]
        places = np.column_stack(np.unravel_index(np.flatnonzero(in_air)[best], means.shape))
        found.append(np.empty(len(best), _CUBE))
        found[-1]["centre"] = 3 * places + (box[0].start + 1, 1, 1)
        found[-1]["around"] = around[best]
        found[-1]["contrast"] = contrast[best]
    cubes = np.concatenate(found)
    return cubes[np.argsort(-abs(cubes["contrast"]), kind="stable")[:_CANDIDATES]]


def _box_around(centre: np.ndarray, reach: int) -> tuple[Box, np.ndarray]:
    """Return a cube around a voxel, and its first corner."""
    start = np.maximum(centre - reach, 0)
    return tuple(map(slice, start, centre + reach + 1)), start


def _least_spot(shape: tuple[int, ...]) -> float:
    return math.sqrt(2 * math.log(math.prod(shape))) + _SPOT_MARGIN


def _peak_near(scan: Scan, survey: Survey, cube: np.void) -> np.ndarray | None:
    """Return the voxel near a cube that stands out most, unless noise explains it."""
    box, start = _box_around(cube["centre"], _PEAK_REACH + 2)
    contrast = as_grey(np.asarray(scan[box]), survey.offset + cube["around"])
    contrast = np.nan_to_num(contrast * np.sign(cube["contrast"]), posinf=0, neginf=0)
    fine = ndimage.uniform_filter(contrast, 3, mode="constant")
    coarse = ndimage.uniform_filter(contrast, 5, mode="constant") / _WIDER_NOISE
    if max(fine.max(), coarse.max()) <= _least_spot(scan.shape) * survey.noise:
        return None
    return start + np.unravel_index(fine.argmax(), fine.shape)


def _is_spot(scan: Scan, offset: float, air: BitMask, centre: np.ndarray, floor: float) -> bool:
    """Tell whether the air at ``centre`` departs from its level by more than noise, and ends."""
    box, start = _box_around(centre, _SPOT_REACH)
    in_air = air[box]
    grey = as_grey(np.asarray(scan[box]), offset)
    middle = tuple(centre - start)
    if not in_air[middle] or np.count_nonzero(in_air) < _FEWEST_VOXELS_AROUND:
        return False
    grey = np.where(in_air, grey - np.median(grey[in_air]), 0)

    def in_noise_units(width: int) -> np.ndarray:
        means = ndimage.uniform_filter(grey, width, mode="constant")
        return means / max(stats.median_abs_deviation(means[in_air], scale="normal"), floor)

    fine = in_noise_units(3)
    sign = np.sign(fine[middle])
    fine *= sign
    coarse = sign * in_noise_units(5)
    labels, _ = ndimage.label((fine > fine[middle] / 2) | (coarse > _FAINT_TRAIL))
    spot = labels == labels[middle]
    if max(fine[spot].max(), coarse[spot].max()) < _least_spot(air.shape):
        return False
    ends_in_box = np.abs(np.argwhere(spot) - middle).max() < _SPOT_REACH
    return bool(ends_in_box and in_air[ndimage.maximum_filter(spot, 3)].all())


def find_spot(scan: Scan, survey: Survey, air: BitMask, floor: float) -> np.ndarray | None:
    """Return z, y, x of a spot in the air that looks like a faint defect, or None.

    Args:
        scan: The voxels.
        survey: Their survey.
        air: Where to look.
        floor: The least noise to assume, in grey values.
    """
    if not air.any():
        return None
    for cube in _standing_out(scan, survey, air):
        peak = _peak_near(scan, survey, cube)
        if peak is not None and _is_spot(scan, survey.offset, air, peak, floor):
            return peak
    return None
