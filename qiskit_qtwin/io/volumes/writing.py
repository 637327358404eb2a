"""Writing a volume that viewers overlay on its scan."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .geometry import Geometry
from .storage.raw_file import RawFile


def create_nrrd(
    path: Path, shape: tuple[int, ...], geometry: Geometry, dtype: DTypeLike = np.uint8
) -> RawFile:
    """Create an uncompressed NRRD file of zeros, to be filled in a box at a time.

    If ``path`` already has this very header its voxels are kept, so that a run can resume.

    Args:
        path: The file to write.
        shape: Its sides, in the order z, y, x.
        geometry: That of the scan. Without a voxel size, the file states none.
        dtype: Any integer type, ``float32`` or ``float64``.

    Returns:
        The voxels: ``file.write(box, values)`` sets a box of three slices, ``file(box)`` reads one.

    Raises:
        ValueError: If NRRD has no such type.
    """
    stored = np.dtype(dtype).newbyteorder("<")
    fields = {
        "type": _type_name(stored),
        "dimension": "3",
        "sizes": " ".join(map(str, shape[::-1])),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "raw",
        **_space_fields(geometry),
    }
    lines = "".join(f"{name}: {value}\n" for name, value in fields.items())
    header = f"NRRD0004\n{lines}\n".encode()
    path.touch()
    with path.open("r+b") as file:
        if file.read(len(header)) != header:
            file.seek(0)
            file.truncate()
            file.write(header)
        file.truncate(len(header) + math.prod(shape) * stored.itemsize)
    return RawFile(path, tuple(shape), stored, len(header))


def _type_name(dtype: np.dtype) -> str:
    if dtype.kind in "iu":
        return dtype.name
    if dtype.name not in ("float32", "float64"):
        raise ValueError(f"Expected an integer type, float32 or float64 for NRRD, got {dtype}.")
    return "float" if dtype.name == "float32" else "double"


def _space_fields(geometry: Geometry) -> dict[str, str]:
    if geometry == Geometry():
        return {}
    unit = "pixel" if geometry.spacing is None else "mm"
    return {
        "space": "left-posterior-superior",
        "space directions": " ".join(map(_vector, geometry.steps[::-1])),
        "space units": " ".join([f'"{unit}"'] * 3),
        "space origin": _vector(geometry.origin),
    }


def _vector(zyx: ArrayLike) -> str:
    # Adding zero turns -0.0 into 0.0, so that equal geometries give equal headers.
    return f"({','.join(f'{value + 0:.15g}' for value in np.asarray(zyx, float)[::-1])})"
