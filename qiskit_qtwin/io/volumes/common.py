"""What the openers share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .raw_file import RawFile
from .volume import Geometry, Volume

MILLIMETRES = {
    "nm": 1e-6,
    "um": 1e-3,
    "µm": 1e-3,
    "μm": 1e-3,
    "\\u00b5m": 1e-3,
    "micron": 1e-3,
    "microns": 1e-3,
    "micrometer": 1e-3,
    "mm": 1,
    "millimeter": 1,
    "cm": 10,
    "m": 1e3,
    "meter": 1e3,
}


class Slices(NamedTuple):
    """A scan that can only be read from its first slice to its last."""

    shape: tuple[int, ...]
    planes: Iterable[np.ndarray]
    geometry: Geometry


def spacing_in_mm(sizes: Iterable[Any], unit: object) -> tuple[float, ...] | None:
    """The sizes in millimetres, or None if the unit is unknown."""
    scale = MILLIMETRES.get(str(unit).lower())
    return tuple(float(size) * scale for size in sizes) if scale else None


def raw_volume(
    path: Path, shape: tuple[int, ...], dtype: Any, offset: int, geometry: Geometry
) -> Volume:
    """Uncompressed voxels, read where they are."""
    file = RawFile(path, shape, np.dtype(dtype), offset)
    return Volume(str(path), shape, file.dtype.newbyteorder("="), file, geometry)
