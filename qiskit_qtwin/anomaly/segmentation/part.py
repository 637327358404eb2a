"""The part in a scan: where it is, what it is made of, and how much of it can be inspected."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..blocks import Box
from ..grey import GreyScale
from .bitmask import BitMask
from .components import Components
from .crop import Crop, GreyLevels, Material
from .materials import dense_zone, real_phases, rim_width, solid_voxels, threshold_phases
from .openings import Air, classify_air
from .shading import CELL, add_cell_sums, fit_shading
from .slabs import Scan, as_grey, slabs_of
from .survey import Survey, measure_blur, survey_scan

_LOWEST_UNIT = 0.01
"""As a share of the contrast with air: in a scan without noise, less than this is not a defect."""
_SMALLEST_UNINSPECTED = 64
_SMALLEST_VOID = 8
_WIDEST_HIDDEN = 32
# At less than this many times the noise, larger specks cross the threshold by chance.
_CLEAR_CONTRAST = 14


@dataclass(frozen=True, eq=False)
class Part:
    """A segmented scan. Every mask but ``surface`` lies within the user's region.

    Attributes:
        levels: What its grey values mean.
        grey: The level and the noise of its lightest material.
        materials: Lightest first.
        body: The material and its defects.
        inspected: The body less the blurred rim of its surfaces and interfaces.
        voids: The air that is a defect.
        doubtful: The openings that may be defects, or may be designed.
        surface: The outside air that touches the part.
        rim: The rim's width at that surface, in voxels.
        uninspected: In each cell of 4³, the voxels that are all rim, or are hidden by NaN.
        excluded_share: The share of the part that is outside the user's region.
    """

    levels: GreyLevels
    grey: GreyScale
    materials: list[Material]
    body: BitMask
    inspected: BitMask
    voids: BitMask
    doubtful: BitMask
    surface: BitMask
    rim: float
    uninspected: np.ndarray
    excluded_share: float

    @property
    def shape(self) -> tuple[int, ...]:
        """The scan's shape."""
        return self.body.shape

    @property
    def grey_window(self) -> tuple[float, float]:
        """Grey values to draw as black and as white, so that pores and inclusions both show."""
        offset, dark, bright = self.levels[:3]
        margin = max(0.3 * (bright - dark), 8 * self.materials[-1].unit)
        return offset + dark, offset + bright + margin

    def crop(self, box: Box) -> Crop:
        """Return what is needed to score a box of three slices."""
        bounds = [side.indices(size)[:2] for side, size in zip(box, self.shape, strict=True)]
        first, last = np.array(bounds).T
        low = np.maximum(first // CELL - 1, 0)
        cells = tuple(map(slice, low, last // CELL + 2))
        return Crop(
            levels=self.levels,
            materials=[
                Material(zone.cropped(box), shading[cells].copy(), unit)
                for zone, shading, unit in self.materials
            ],
            first=first - low * CELL,
            body=self.body.cropped(box),
            inspected=self.inspected.cropped(box),
            voids=self.voids.cropped(box),
            doubtful=self.doubtful.cropped(box),
        )

    def deviation(self, voxels: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """Return what the network sees of a box of the scan.

        Args:
            voxels: The scan's voxels in the box.
            box: Three slices.

        Returns:
            The grey value less that of sound material, in units of that material's noise and 0
            where nothing is inspected; and whether each voxel is inspected.
        """
        crop, inspected = self.crop(box), self.inspected[box]
        return crop.in_noise_units(crop.residual(crop.filled(voxels)), inspected), inspected


def _read_region(region: Scan) -> BitMask:
    mask = BitMask.empty(region.shape)
    for box in slabs_of(region.shape):
        mask.set_slices(box[0], np.asarray(region[box]) != 0)
    return mask


def _shows_air(survey: Survey, above: list[BitMask], region: BitMask | None) -> bool:
    """Tell whether the darkest phase is air, and not a material with denser things in it."""
    if not above or survey.has_darker:
        return False
    return region is None or (region & above[0]).count() > 0.01 * region.count()


def _smallest_void(contrast: float, noise: float) -> float:
    """Return how many voxels of air are too many for noise to have crossed the threshold in."""
    return _SMALLEST_VOID * max(_CLEAR_CONTRAST * noise / (contrast or 1), 1) ** 5


def _noise_unit(survey: Survey, sound: BitMask, shading: np.ndarray) -> float:
    """Return the spread of the sampled cubes on their quieter side, which pores do not widen."""
    inside = sound.at(survey.centres)
    if inside.sum() < 30:
        return survey.noise
    residuals = survey.means[inside] - shading[*(survey.centres[inside] // CELL).T]
    low, middle, high = np.quantile(residuals, [0.1587, 0.5, 0.8413])
    return float(min(middle - low, high - middle))


def _fit_materials(
    scan: Scan,
    survey: Survey,
    zones: list[BitMask],
    sound: BitMask,
    levels: list[float],
    dark: float,
) -> list[Material]:
    """Read the scan once, for the level and the noise of each zone's ``sound`` voxels."""
    sounds = [zone & sound for zone in zones]
    sums = [np.zeros([-(-size // CELL) for size in scan.shape], np.float32) for _ in zones]
    for box in slabs_of(scan.shape):
        grey = as_grey(scan[box], survey.offset)
        for own, total in zip(sounds, sums, strict=True):
            add_cell_sums(grey, own[box], total[box[0].start // CELL : -(-box[0].stop // CELL)])
    materials = []
    for zone, own, total, level in zip(zones, sounds, sums, levels, strict=True):
        shading = fit_shading(total, own.cell_counts()) if own.any() else total + np.float32(level)
        lowest = _LOWEST_UNIT * (level - dark or np.ptp(survey.means) or 1)
        unit = max(_noise_unit(survey, own.eroded(1), shading), lowest)
        materials.append(Material(zone=zone, shading=shading, unit=unit))
    return materials


def segment_part(scan: Scan, region: Scan | None = None) -> Part:
    """Find the part in a scan of any size, which is read three times, a few slices at a time.

    Args:
        scan: The voxels. Those that are NaN, infinite or padding count as not reconstructed.
        region: Of the same shape, and non-zero where the part is to be inspected.

    Raises:
        ValueError: If the scan is constant or all NaN, or the region has another shape or
            holds none of the part.
    """
    shape = tuple(scan.shape)
    if region is not None and tuple(region.shape) != shape:
        raise ValueError(f"The scan has shape {shape}, and its region {tuple(region.shape)}.")
    chosen = None if region is None else _read_region(region)
    survey = survey_scan(scan)
    above, padding, not_finite = threshold_phases(scan, survey, survey.levels)
    blur = measure_blur(survey, survey.levels.tolist())
    levels = survey.levels[[True, *real_phases(above, blur)]].tolist()
    if len(levels) < len(survey.levels):
        above, padding, not_finite = threshold_phases(scan, survey, np.array(levels))
        blur = measure_blur(survey, levels)
    if _shows_air(survey, above, chosen):
        air_level = dark = levels.pop(0)
    else:
        air_level, dark = np.nan, survey.darkest
        above.insert(0, ~padding)
    solid = solid_voxels(above, blur) if air_level == dark else above[0]

    # Material is taken to go on under a thin patch of NaN, such as a lost slice.
    hidden = not_finite
    if not_finite.any():
        hidden = not_finite & solid.bridged(_WIDEST_HIDDEN)
    air = classify_air(solid | hidden, padding, _smallest_void(levels[0] - dark, survey.noise))
    hidden |= not_finite - air.outside
    air = Air(air.outside, air.voids - hidden, air.doubtful - hidden)
    whole = ~air.outside
    surface = whole.dilated(1) - whole
    del solid, padding, not_finite

    def rim(step: float, level: float) -> float:
        return rim_width(step, max(survey.noise, _LOWEST_UNIT * (level - dark)), blur)

    surface_rim = rim(levels[0] - air_level, levels[0]) if air_level == dark else 2.0
    inspected = (whole - air.doubtful - hidden).eroded(surface_rim)
    # At a square corner, the rim is √3 times as deep as on a flat face.
    too_thin = whole - whole.eroded(surface_rim + 0.3).dilated(2 * surface_rim + 2.3)
    if surface.any() and air_level == dark:
        # Air just beyond a face of the scan darkens the voxels on that face.
        inspected -= BitMask.faces(shape, round(surface_rim))
    zones, zone_levels = [whole - hidden], levels[:1]
    for dense, (lighter, level) in zip(above[1:], pairwise(levels), strict=True):
        zone = dense_zone(dense, zones[-1], air.voids)
        if zone.any():
            width = rim(level - lighter, lighter) + 0.5
            inspected -= zone.dilated(width) - zone.eroded(width)
            zones[-1] -= zone
            zones.append(zone)
            zone_levels.append(level)
    del above
    materials = _fit_materials(
        scan, survey, zones, inspected - air.voids.dilated(surface_rim), zone_levels, dark
    )

    body = whole if chosen is None else whole & chosen
    if not body.any():
        raise ValueError("The region holds none of the part. Is it the mask of another scan?")
    thin = Components((too_thin & body) - air.doubtful - air.voids)
    uninspected = thin.mask(thin.sizes >= _SMALLEST_UNINSPECTED) | (hidden & body)
    spread = max(survey.voxel_noise, materials[0].unit)
    return Part(
        levels=GreyLevels(
            offset=survey.offset,
            dark=dark,
            bright=zone_levels[-1],
            shows_air=air_level == dark,
            padding=survey.padding,
            blur=blur,
        ),
        grey=GreyScale(
            level=survey.offset + levels[0],
            spread=spread,
            air=(dark - levels[0]) / spread if air_level == dark else -np.inf,
        ),
        materials=materials,
        body=body,
        inspected=inspected & body,
        voids=air.voids & body,
        doubtful=air.doubtful & body,
        surface=surface,
        rim=surface_rim,
        uninspected=uninspected.cell_counts(),
        excluded_share=1 - body.count() / whole.count(),
    )
