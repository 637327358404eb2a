"""A box of a segmented scan: all that is needed to score it, here or on another machine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .bitmask import BitMask
from .shading import subtract_shading
from .slabs import as_grey

WHOLE = (slice(None),) * 3


class Material(NamedTuple):
    """One material of a part.

    Attributes:
        zone: Where it lies, with its defects.
        shading: Its sound grey level in each cell of 4³ voxels.
        unit: The standard deviation of the mean of 3³ sound voxels.
    """

    zone: BitMask
    shading: np.ndarray
    unit: float


class GreyLevels(NamedTuple):
    """What a scan's grey values mean. All but ``offset`` are relative to ``offset``.

    Attributes:
        offset: A grey value of the scan.
        dark: The level of air, or the darkest spot of a scan that shows no air.
        materials: The level of each material, lightest first.
        shows_air: Whether ``dark`` is air.
        padding: The value of voxels that were not reconstructed, or NaN.
        blur: The standard deviation of the point spread, in voxels.
    """

    offset: float
    dark: float
    materials: tuple[float, ...]
    shows_air: bool
    padding: float
    blur: float


@dataclass(frozen=True, eq=False)
class Crop:
    """The masks of a ``Part`` within a box, and the cells of its shading around the box.

    ``first`` is the position of the box's first voxel, counted from the corner of those cells.
    """

    levels: GreyLevels
    materials: list[Material]
    first: np.ndarray
    body: BitMask
    inspected: BitMask
    voids: BitMask
    doubtful: BitMask

    def filled(self, voxels: np.ndarray) -> np.ndarray:
        """Return the box's voxels with the dark level in place of NaN and padding."""
        voxels = np.asarray(voxels)
        dark = self.levels.offset + self.levels.dark
        if voxels.dtype.kind == "f" and not (finite := np.isfinite(voxels)).all():
            voxels = np.where(finite, voxels, dark)
        if not np.isnan(self.levels.padding):
            padded = as_grey(voxels, self.levels.offset) == np.float32(self.levels.padding)
            voxels = np.where(padded, np.float32(dark), voxels)
        return voxels

    def residual(self, filled: np.ndarray) -> np.ndarray:
        """Return the grey values minus the local level of sound material, and 0 off the part."""
        grey = as_grey(filled, self.levels.offset)
        residual = np.zeros_like(grey)
        for material in self.materials:
            subtract_shading(grey, material.shading, self.first, material.zone[WHOLE], residual)
        return residual

    def in_noise_units(self, residual: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Return a residual over each voxel's noise unit ``where`` asked, and 0 elsewhere."""
        lightest, *others = self.materials
        scaled = residual * where
        scaled *= np.float32(1 / lightest.unit)
        for material in others:
            ratio = np.float32(lightest.unit / material.unit)
            np.multiply(scaled, ratio, out=scaled, where=material.zone[WHOLE])
        return scaled
