"""From the sizes and units that a file states to a geometry in millimetres."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .geometry import Geometry

# The formats name lengths from short lists of their own, in which "pixel" and "point" are no size.
_NAMES_OF_MILLIMETRES = {
    1e-9: "pm picometer",
    1e-7: "å angstrom",
    1e-6: "nm nanometer",
    1e-3: "um μm micron micrometer",
    0.0254: "thou",
    1.0: "mm millimeter",
    10.0: "cm centimeter",
    25.4: "in inch inche",
    100.0: "dm decimeter",
    304.8: "ft foot feet",
    1e3: "m meter",
}
_MILLIMETRES = {
    name: length for length, names in _NAMES_OF_MILLIMETRES.items() for name in names.split()
}


def millimetres(unit: object) -> float:
    """Return the length of a unit in millimetres, or NaN if it is no known length."""
    # ImageJ escapes what is not ASCII; NFKC makes one letter of the two signs for micro.
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), str(unit))
    name = unicodedata.normalize("NFKC", name).strip(" \"'").lower().replace("metre", "meter")
    return _MILLIMETRES.get(name.removesuffix("s") if len(name) > 4 else name, np.nan)


def sized(sizes: ArrayLike, units: Sequence[object]) -> Geometry:
    """Return the geometry of a file that states only a size and a unit for each of z, y and x."""
    spacing = np.asarray(sizes, float) * [millimetres(unit) for unit in units]
    if not (np.isfinite(spacing) & (spacing > 0)).all():
        return Geometry()
    return Geometry(tuple(spacing.tolist()))


def placed(
    steps: ArrayLike, origin: ArrayLike, units: Sequence[str] | None, *, oriented: bool = True
) -> Geometry:
    """Return the geometry of a file that states a vector for each axis.

    Args:
        steps: The vector from a voxel to the next along each array axis, as rows. Rows and
            components are in the files' order x, y, z, in DICOM's space.
        origin: The position of voxel 0, likewise.
        units: That of each component. None, if the file names no unit, means millimetres, as it
            does to ITK and 3D Slicer; but steps of exactly 1 are then the writer's default.
        oriented: Whether the directions are the file's own.

    Returns:
        A geometry with no voxel size if a unit is unknown, and no axes if the steps span no volume.
    """
    vectors = np.array(steps, float)
    position = np.nan_to_num(np.array(origin, float))
    if not np.isfinite(vectors).all() or np.linalg.matrix_rank(vectors) < 3:
        return Geometry()
    if units is None:
        is_default = np.allclose(np.linalg.norm(vectors, axis=1), 1, rtol=0, atol=1e-6)
        scale = np.full(3, np.nan if is_default else 1.0)
    else:
        scale = np.array([millimetres(unit) for unit in units])
    has_size = bool(np.isfinite(scale).all())
    if has_size:
        vectors *= scale
        position *= scale
    lengths = np.linalg.norm(vectors, axis=1)
    axes = (vectors / lengths[:, None])[::-1, ::-1] + 0.0
    return Geometry(
        spacing=tuple(lengths[::-1].tolist()) if has_size else None,
        origin=tuple((position[::-1] + 0.0).tolist()),
        axes=tuple(map(tuple, axes.tolist())),
        oriented=oriented,
    )
