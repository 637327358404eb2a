"""Exodus II files, which are netCDF files with agreed names; meshio reads only their first step."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....extras import need
from ...errors import UnreadableFile
from ..cell_kinds import corner_count, vtk_number
from ..mesh import CellBlock, Mesh, as_linear
from ..step import Step
from .columns import Column, column_loaders

if TYPE_CHECKING:
    from netCDF4 import Dataset

SUFFIXES = (".e", ".exo", ".ex2", ".exii")

# By the first three letters of an element type.
_SHAPES = {
    "SPH": "vertex",
    "BAR": "line",
    "BEA": "line",
    "EDG": "line",
    "TRU": "line",
    "TRI": "triangle",
    "QUA": "quad",
    "SHE": "quad",
    "TET": "tetra",
    "PYR": "pyramid",
    "WED": "wedge",
    "HEX": "hexahedron",
}
# Exodus lists the midside nodes of upright edges before those of the top face, and VTK after.
_HEXAHEDRON20 = [*range(12), *range(16, 20), *range(12, 16)]
_WEDGE15 = [*range(9), *range(12, 15), *range(9, 12)]
_VTK_ORDER = {
    "hexahedron20": _HEXAHEDRON20,
    "hexahedron27": [*_HEXAHEDRON20, 23, 24, 25, 26, 21, 22, 20],
    "wedge15": _WEDGE15,
    "wedge18": [*_WEDGE15, 15, 16, 17],
}


def _cell_block(element_type: str, cells: np.ndarray) -> CellBlock | None:
    shape = _SHAPES.get(element_type[:3].upper())
    size = cells.shape[-1]
    if shape == "quad":  # A shell is any surface, or a line in two dimensions.
        shape = {2: "line", 3: "triangle", 6: "triangle"}.get(size, shape)
    if shape is None or cells.ndim != 2:
        return None
    if size == (corner_count(shape) or 1):
        return shape, cells
    kind = f"{shape}{size}"
    if not vtk_number(kind):
        return as_linear(kind, cells)
    return kind, cells[:, _VTK_ORDER.get(kind, slice(None))]


def _mesh(file: "Dataset") -> Mesh:
    stored = file.variables
    names = [name for name in ("coordx", "coordy", "coordz") if name in stored]
    points = np.column_stack([stored[name][:] for name in names]) if names else stored["coord"][:].T
    blocks = (
        _cell_block(variable.elem_type, np.asarray(variable[:]) - 1)
        for name, variable in stored.items()
        if name.startswith("connect")
    )
    return Mesh.from_blocks(np.asarray(points), filter(None, blocks))


def _steps(file: "Dataset") -> Iterator[Step]:
    stored = file.variables
    file.set_auto_chartostring(False)
    mesh = _mesh(file)
    numbered = np.arange(1, len(mesh.points) + 1)
    node_ids = np.asarray(stored["node_num_map"][:]) if "node_num_map" in stored else numbered
    padded = np.ma.filled(stored["name_nod_var"][:], b"") if "name_nod_var" in stored else ()
    names = [name.tobytes().partition(b"\0")[0].decode().strip() for name in padded]
    times = np.ma.filled(stored["time_whole"][:], np.nan) if "time_whole" in stored else ()
    if not len(times):
        yield Step({}, node_ids, mesh)
    for step, time in enumerate(times):
        if "vals_nod_var" in stored:
            rows = stored["vals_nod_var"][step]
        else:
            rows = [stored[f"vals_nod_var{n + 1}"][step] for n in range(len(names))]
        columns = [
            Column(name, np.ma.filled(row.astype(float), np.nan))
            for name, row in zip(names, rows, strict=True)
        ]
        yield Step(column_loaders(columns), node_ids, mesh, float(time))


def read_steps(path: Path) -> Iterator[Step]:
    """Yield each time step."""
    netcdf = need("netCDF4", "fe")
    with netcdf.Dataset(path) as file:
        if file.data_model.startswith("NETCDF3"):
            _check_whole(path, file)
        yield from _steps(file)


def _check_whole(path: Path, file: "Dataset") -> None:
    """Refuse a classic file that is cut short, whose missing end netCDF would read as zeros.

    A classic file is its header and then its variables, so it must be longer than they are. From
    memory, netCDF refuses to read past the end; but it also reads ahead in a small file's header.
    """
    whole = path.stat().st_size > sum(v.size * v.dtype.itemsize for v in file.variables.values())
    with path.open("rb") as raw:
        mapped = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        in_memory = need("netCDF4", "fe").Dataset(path.name, memory=mapped)
    except OSError:
        in_memory = None
    if in_memory is not None:
        with in_memory:
            try:
                for variable in in_memory.variables.values():
                    if variable.size:
                        variable[(-1,) * variable.ndim]
            except RuntimeError:
                whole = False
    if not whole:
        raise UnreadableFile(f"{path} is truncated: its last values are missing.")
