"""XDMF series, and the other formats that meshio reads."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ....extras import need
from ...errors import UnreadableFile
from ..mesh import Mesh
from ..step import Step
from .point_data import step_of_arrays

if TYPE_CHECKING:
    from meshio import CellBlock

# How meshio names the steps of a field in a MED file.
_MED_STEP = re.compile(r"(.*)\[(\d+)\] - (\S+)")


def mesh_of(points: np.ndarray, blocks: Iterable["CellBlock"]) -> Mesh:
    """Return the mesh of meshio's points and cells."""
    return Mesh.from_blocks(points, [(block.type, np.asarray(block.data)) for block in blocks])


def read_steps(path: Path) -> Iterator[Step]:
    """Yield the steps of a file in a format that has no reader of its own here."""
    meshio = need("meshio", "fe")
    formats = meshio.extension_to_filetypes.get(path.suffix.lower())
    if not formats:
        raise UnreadableFile(
            f"{path} is of an unsupported kind; export its results as .vtu files or as text."
        )
    # By the format's own module, since meshio.read prints its errors and exits the process.
    read = getattr(meshio, formats[-1].partition("-")[0]).read(str(path))
    mesh = mesh_of(read.points, read.cells)
    steps: dict[tuple[int, float], dict[str, np.ndarray]] = {}
    for name, values in read.point_data.items():
        if found := _MED_STEP.fullmatch(name):
            steps.setdefault((int(found[2]), float(found[3])), {})[found[1]] = values
    if not steps:
        yield step_of_arrays(mesh, read.point_data)
    for (_, time), arrays in sorted(steps.items()):
        yield step_of_arrays(mesh, arrays, time)


def files_of_xdmf(path: Path) -> list[Path]:
    """Return the files that hold the arrays of an XDMF file."""
    items = ElementTree.parse(path).iter("DataItem")
    texts = (item.text or "" for item in items if item.get("Format") in ("HDF", "Binary"))
    return [path.parent / name for name in {text.strip().split(":/")[0] for text in texts}]


def read_xdmf(path: Path) -> Iterator[Step]:
    """Yield each step of an XDMF file. FEniCS writes a series for each field; they are joined."""
    grids = ElementTree.parse(path).iterfind("Domain/Grid")
    if not any(grid.get("CollectionType") == "Temporal" for grid in grids):
        yield from read_steps(path)
        return
    with need("meshio", "fe").xdmf.TimeSeriesReader(path) as reader:
        points, cells = reader.read_points_cells()
        mesh = mesh_of(points, cells)
        # The reader knows one series, so it is pointed at each in turn.
        series = [list(grid) for grid in reader.domain if grid.get("CollectionType") == "Temporal"]
        steps: dict[tuple[float, int], dict[str, np.ndarray]] = {}
        for reader.collection in series:
            repeats: dict[float, int] = {}
            for index in range(len(reader.collection)):
                time, arrays, _ = reader.read_data(index)
                repeats[time] = repeats.get(time, 0) + 1
                steps.setdefault((time, repeats[time]), {}).update(arrays)
    for (time, _), arrays in steps.items():
        yield step_of_arrays(mesh, arrays, time)
