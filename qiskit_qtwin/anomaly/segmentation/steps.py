"""Segmenting a scan, step by step."""

import math
from itertools import pairwise

import numpy as np
from scipy import special

from ..model.grey import GreyScale
from .bitmask import BitMask
from .components import Components
from .crop import GreyLevels, Material
from .doubts import doubts_about_air, free_air, other_densities, separate_bodies
from .lost_slices import WithLostSlices, find_lost_slices
from .materials import Phases, dense_zone, find_phases, solid_voxels
from .openings import Air, classify_air
from .part import Part
from .shading import CELL, add_cell_sums, fit_shading
from .slabs import Scan, as_grey, read_slabs
from .survey import Survey, survey_scan

# As a share of the contrast with air. In a scan without noise, less than this is not a defect.
_LOWEST_UNIT = 0.01
# At a contrast under this many times the noise, ever larger specks cross the threshold by chance.
_CLEAR_CONTRAST = 14
_SMALLEST_VOID = 8
_NARROWEST_RIM = 2.0
_WIDEST_HALO = 3
_HALO = 2.0  # In noise units.
_WIDEST_HIDDEN = 32
_SMALLEST_UNINSPECTED = 64  # Less is the tip of a sharp edge, and counts as rim.
_FEWEST_NOISE_SAMPLES = 30


def _read_region(region: Scan, shape: tuple[int, ...]) -> BitMask:
    if tuple(region.shape) != shape:
        raise ValueError(f"The scan has shape {shape}, and its region {tuple(region.shape)}.")
    mask = BitMask.empty(shape)
    for box, voxels in read_slabs(region):
        mask.set_slices(box[0], voxels != 0)
    return mask


def _find_air(phases: Phases, levels: GreyLevels, noise: float) -> tuple[Air, BitMask]:
    """Return the air, and the material that NaN hides, as a lost slice does."""
    solid = solid_voxels(phases.above, levels)
    hidden = phases.not_finite
    if hidden.any():
        hidden &= solid.bridged(_WIDEST_HIDDEN)
    contrast = levels.materials[0] - levels.dark
    smallest = _SMALLEST_VOID * max(_CLEAR_CONTRAST * noise / (contrast or 1), 1) ** 5
    air = classify_air(solid | hidden, phases.padding, smallest)
    hidden |= phases.not_finite - air.outside
    return Air(air.outside, air.voids - hidden, air.doubtful - hidden), hidden


def _rim_width(step: float, level: float, levels: GreyLevels, noise: float) -> float:
    """Return how far a step of grey is blurred into a material, to twice its noise."""
    unit = max(noise, _LOWEST_UNIT * (level - levels.dark))
    tail = min(2 * unit / step, 0.2)
    return max(_NARROWEST_RIM, 0.4 - levels.blur * float(special.ndtri(tail)))


def _noise_unit(survey: Survey, sound: BitMask, shading: np.ndarray) -> float:
    """Return the spread of the sampled cubes on their quieter side, which pores do not widen."""
    inside = sound.eroded(1).at(survey.centres)
    if inside.sum() < _FEWEST_NOISE_SAMPLES:
        return survey.noise
    residuals = survey.means[inside] - shading[*(survey.centres[inside] // CELL).T]
    low, middle, high = np.quantile(residuals, special.ndtr([-1, 0, 1]))
    return float(min(middle - low, high - middle))


def _has_halo(survey: Survey, material: Material, layer: BitMask) -> bool:
    """Tell whether a layer is brighter than sound material, as edge enhancement makes it."""
    inside = (layer & material.zone).at(survey.centres)
    if inside.sum() < _FEWEST_NOISE_SAMPLES:
        return False
    residuals = survey.means[inside] - material.shading[*(survey.centres[inside] // CELL).T]
    return bool(np.median(residuals) > _HALO * material.unit)


def _fit_materials(
    scan: Scan, survey: Survey, levels: GreyLevels, zones: list[BitMask], sound: BitMask
) -> list[Material]:
    """Read the scan once, for the level and the noise of each zone's ``sound`` voxels."""
    sums = [np.zeros([-(-size // CELL) for size in scan.shape], np.float32) for _ in zones]
    for box, voxels in read_slabs(scan):
        grey = as_grey(voxels, survey.offset)
        cells = slice(box[0].start // CELL, -(-box[0].stop // CELL))
        for zone, total in zip(zones, sums, strict=True):
            add_cell_sums(grey, zone[box] & sound[box], total[cells])
    del voxels
    materials = []
    for zone, level in zip(zones, levels.materials, strict=True):
        counts = (zone & sound).cell_counts()
        total = sums.pop(0)
        shading = fit_shading(total, counts) if counts.any() else total + np.float32(level)
        lowest = _LOWEST_UNIT * (level - levels.dark or np.ptp(survey.means) or 1)
        unit = max(_noise_unit(survey, zone & sound, shading), float(lowest))
        materials.append(Material(zone=zone, shading=shading, unit=unit))
    return materials


def _too_thin(body: BitMask, whole: BitMask, inspected: BitMask, rim: float) -> BitMask:
    """Return the material that is further from any inspected voxel than a rim explains."""
    # A wall with only stray inspected voxels is not inspected. A corner's rim is √3 times as deep.
    thin = Components(body - (whole.eroded(rim + 0.3) & inspected).dilated(rim).dilated(rim + 2.5))
    off_the_faces = thin.sizes - thin.overlap(BitMask.faces(whole.shape, round(rim)))
    return thin.mask(off_the_faces >= _SMALLEST_UNINSPECTED)


def segment_part(scan: Scan, region: Scan | None = None) -> Part:
    """Find the part in a scan of any size, which is read four or five times, in slabs.

    Args:
        scan: The voxels. Those that are NaN, infinite or padding count as not reconstructed.
        region: Of the same shape, and non-zero where the part is to be inspected.

    Raises:
        ValueError: If the scan is constant or all NaN, or the region has another shape or
            holds none of the part.
    """
    shape = tuple(scan.shape)
    chosen = None if region is None else _read_region(region, shape)
    survey = survey_scan(scan)
    if (lost := find_lost_slices(scan, survey.constant_slices)).any():
        scan = WithLostSlices(scan, lost)
        survey = survey_scan(scan)
    phases, levels = find_phases(scan, survey, chosen)
    (outside, voids, doubtful), hidden = _find_air(phases, levels, survey.noise)
    whole = ~outside
    denser = phases.above[1:]
    air_share = (outside - phases.padding).count() / math.prod(shape)
    bodies = Components(whole, diagonal=True)
    air = free_air(bodies, phases.padding, chosen)
    doubts = list(doubts_about_air(scan, survey, levels, air, phases.streaks))
    del phases, outside, air  # Each mask of a large scan takes much memory.
    body = whole if chosen is None else whole & chosen
    if not body.any():
        raise ValueError("The region holds none of the part. Is it the mask of another scan?")

    lightest = levels.materials[0]
    rim = _NARROWEST_RIM
    if levels.shows_air:
        rim = _rim_width(lightest - levels.dark, lightest, levels, survey.noise)
    inspected = (whole - doubtful - hidden).eroded(rim)
    zones = [whole - hidden]
    for lighter, level in pairwise(levels.materials):
        zone = dense_zone(denser.pop(0), zones[-1], voids)
        width = _rim_width(level - lighter, lighter, levels, survey.noise) + 0.5
        inspected -= zone.dilated(width) - zone.eroded(width)
        zones[-1:] = zones[-1] - zone, zone
    doubts += separate_bodies(bodies, body, zones)
    del bodies

    # Air just beyond a face of the scan darkens the voxels on that face.
    shows_surface = levels.shows_air and (~whole).any()
    face_rim = round(rim) if shows_surface and min(shape) > 4 * rim else 0

    def off_the_faces(mask: BitMask) -> BitMask:
        return mask - BitMask.faces(shape, face_rim) if face_rim else mask

    for widening in range(_WIDEST_HALO + 1):
        sound = off_the_faces(inspected) - voids.dilated(rim)
        materials = _fit_materials(scan, survey, levels, zones, sound)
        if not shows_surface or widening == _WIDEST_HALO:
            break
        deeper = whole.eroded(rim + 1)
        if not any(_has_halo(survey, material, sound - deeper) for material in materials):
            break
        inspected &= deeper
        rim += 1

    thin = _too_thin(body - doubtful - voids, whole, inspected, rim)
    if not (inspected & body).any():  # The region holds only the rim.
        thin = body - doubtful - voids
    uninspected = (thin | (hidden & body)).cell_counts()
    inspected = off_the_faces(inspected)
    spread = max(survey.voxel_noise, materials[0].unit)
    return Part(
        levels=levels,
        grey=GreyScale(
            level=survey.offset + lightest,
            spread=spread,
            air=(levels.dark - lightest) / spread if levels.shows_air else -np.inf,
        ),
        materials=materials,
        body=body,
        inspected=inspected if chosen is None else inspected & body,
        voids=voids & body,
        doubtful=doubtful & body,
        whole=whole,
        rim=rim,
        uninspected=uninspected,
        excluded_share=1 - body.count() / whole.count(),
        air_share=air_share,
        doubts=[*doubts, *other_densities(zones, body, voids | doubtful, rim)],
    )
