"""The part in a scan: where it is, what it is made of, and how much of it can be inspected."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..blocks import Box
from ..model.grey import GreyScale
from .bitmask import BitMask, in_slabs
from .crop import Crop, GreyLevels, Material
from .shading import CELL


@dataclass(frozen=True, eq=False)
class Part:
    """A segmented scan. Every mask but ``whole`` lies within the user's region.

    Attributes:
        levels: What its grey values mean.
        grey: The level and the noise of its lightest material.
        materials: Lightest first.
        body: The material and its defects.
        inspected: The body less the blurred rim of its surfaces and interfaces.
        voids: The air that is a defect.
        doubtful: The openings that may be defects, or may be designed.
        whole: The body, and the rest of the part outside the region.
        rim: The rim's width at the part's surface, in voxels.
        uninspected: In each cell of 4³, the voxels that are all rim, or are hidden by NaN.
        excluded_share: The share of the part that is outside the user's region.
        air_share: The share of the scan that is air outside the part.
        doubts: A sentence for each thing that may be a gross defect, or may be designed.
    """

    levels: GreyLevels
    grey: GreyScale
    materials: list[Material]
    body: BitMask
    inspected: BitMask
    voids: BitMask
    doubtful: BitMask
    whole: BitMask
    rim: float
    uninspected: np.ndarray
    excluded_share: float
    air_share: float
    doubts: list[str]

    @property
    def shape(self) -> tuple[int, ...]:
        """The scan's shape."""
        return self.body.shape

    @cached_property
    def surface(self) -> BitMask:
        """The outside air that touches the part. It takes no memory while tiles are scored."""
        return in_slabs(lambda slab: slab.dilated(1) - slab, self.whole, reach=1)

    @property
    def grey_window(self) -> tuple[float, float]:
        """Grey values to draw as black and as white, so that pores and inclusions both show."""
        offset = self.levels.offset
        dark = self.levels.dark
        bright = self.levels.materials[-1]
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
                Material(zone=zone.cropped(box), shading=shading[cells].copy(), unit=unit)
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
        crop = self.crop(box)
        inspected = self.inspected[box]
        return crop.in_noise_units(crop.residual(crop.filled(voxels)), inspected), inspected
