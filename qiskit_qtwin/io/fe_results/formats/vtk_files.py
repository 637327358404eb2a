"""VTK files and ParaView series, read by VTK itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ....extras import need
from ...errors import UnreadableFile
from ..mesh import Mesh, vtk_blocks
from ..step import Step
from .point_data import step_of_arrays

if TYPE_CHECKING:
    from pyvista import UnstructuredGrid

SUFFIXES = (".vtu", ".vtk", ".vtp", ".vts", ".vtr", ".pvtu", ".vtm")


def _read_grid(path: Path) -> "UnstructuredGrid":
    pyvista = need("pyvista", "fe")
    # VTK prints its errors, and goes on with whatever it has read.
    with (
        pyvista.vtk_verbosity("off"),
        pyvista.VtkErrorCatcher(send_to_logging=False) as caught,
    ):
        try:
            data = pyvista.get_reader(path, force_ext=path.suffix.lower()).read()
        except (OSError, RuntimeError):
            data = None
    if data is None or caught.events:
        raise UnreadableFile(f"{path} is truncated or damaged; VTK cannot read all of it.")
    if isinstance(data, pyvista.MultiBlock):
        return data.combine()
    return data if isinstance(data, pyvista.UnstructuredGrid) else data.cast_to_unstructured_grid()


def _step(path: Path, grid: "UnstructuredGrid", time: float | None) -> Step:
    if not grid.n_points:
        raise UnreadableFile(f"{path} is truncated, or holds no nodes.")
    blocks = []
    if grid.n_cells:
        offsets = need("pyvista", "fe").convert_array(grid.GetCells().GetOffsetsArray())
        blocks = vtk_blocks(grid.celltypes, offsets, grid.cell_connectivity)
    labels = {}
    for name in grid.point_data:
        array = grid.GetPointData().GetAbstractArray(name)
        labels[name] = [
            array.GetComponentName(c) or "" for c in range(array.GetNumberOfComponents())
        ]
    if time is None and "TimeValue" in grid.field_data:
        time = float(grid.field_data["TimeValue"][0])
    arrays = {name: np.array(grid.point_data[name]) for name in grid.point_data}
    return step_of_arrays(Mesh.from_blocks(grid.points, blocks), arrays, time, labels)


def read_steps(path: Path) -> Iterator[Step]:
    """Yield the one step of a file."""
    yield _step(path, _read_grid(path), None)


def _series_files(path: Path) -> dict[float, list[Path]]:
    """The files of each time in a ``.pvd``: one, or one for each part of the mesh."""
    files: dict[float, list[Path]] = {}
    for entry in ElementTree.parse(path).iter("DataSet"):
        file = path.parent / entry.attrib["file"].replace("\\", "/")
        files.setdefault(float(entry.get("timestep", 0)), []).append(file)
    return files


def files_of_index(path: Path) -> list[Path]:
    """Return every file that a ``.pvd``, ``.pvtu`` or ``.vtm`` lists, and those that they list."""
    names = (entry.get("file") or entry.get("Source") for entry in ElementTree.parse(path).iter())
    files = [path.parent / name.replace("\\", "/") for name in names if name]
    nested = [file for file in files if file.suffix == ".pvtu" != path.suffix]
    return files + [part for file in nested for part in files_of_index(file)]


def read_series(path: Path) -> Iterator[Step]:
    """Yield each step of a ``.pvd``, in the order of their times."""
    for time, files in sorted(_series_files(path).items()):
        if absent := [file for file in files if not file.is_file()]:
            raise UnreadableFile(f"{path} lists {absent[0]}, which does not exist.")
        grids = [_read_grid(file) for file in files]
        if all(np.array_equal(grid.points, grids[0].points) for grid in grids[1:]):
            names = [name for grid in grids for name in grid.point_data]
            if len(set(names)) < len(names):  # Steps that were all given one time.
                yield from (_step(path, grid, time) for grid in grids)
                continue
            for grid in grids[1:]:
                grids[0].point_data.update(grid.point_data)
            yield _step(files[0], grids[0], time)
        else:
            yield _step(path, need("pyvista", "fe").MultiBlock(grids).combine(), time)
