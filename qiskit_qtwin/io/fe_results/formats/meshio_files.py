"""XDMF series, and the other formats that meshio reads."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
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
    import h5py
    from meshio import CellBlock

# How meshio names the steps of a field in a MED file.
_MED_STEP = re.compile(r"(.*)\[(\d+)\] - (\S+)")
# NumPy's letter for each of XDMF's number types.
_XDMF_KINDS = {"Float": "f", "Int": "i", "UInt": "u"}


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
    all_series = ElementTree.parse(path).findall("Domain/Grid[@CollectionType='Temporal']")
    if not all_series:
        yield from read_steps(path)
        return
    # meshio's reader sees only the last series, so it gives just the mesh.
    with need("meshio", "fe").xdmf.TimeSeriesReader(path) as reader:
        points, cells = reader.read_points_cells()
    mesh = mesh_of(points, cells)
    steps: dict[tuple[float, int], dict[str, np.ndarray]] = {}
    with ExitStack() as open_files:

        @cache
        def open_hdf5(name: str) -> "h5py.File":
            return open_files.enter_context(need("h5py", "fe").File(path.resolve().parent / name))

        for series in all_series:
            repeats: Counter[float] = Counter()
            for grid in series.iterfind("Grid"):
                time = _time_of(grid, path)
                repeats[time] += 1
                arrays = steps.setdefault((time, repeats[time]), {})
                for field in grid.iterfind("Attribute"):
                    if field.get("Center", "Node") == "Node":
                        (item,) = field.iterfind("DataItem")
                        arrays[field.attrib["Name"]] = _array_of(item, open_hdf5)
    for (time, _), arrays in steps.items():
        yield step_of_arrays(mesh, arrays, time)


def _time_of(grid: ElementTree.Element, path: Path) -> float:
    stated = grid.find("Time[@Value]")
    if stated is None:
        raise UnreadableFile(f"{path} has a step with no time.")
    return float(stated.attrib["Value"])


def _array_of(item: ElementTree.Element, open_hdf5: Callable[[str], "h5py.File"]) -> np.ndarray:
    """Return the values of an XDMF ``DataItem``. The defaults are the format's own."""
    text = (item.text or "").strip()
    if item.get("Format") == "HDF":
        file_name, _, dataset = text.rpartition(":/")
        return open_hdf5(file_name)[dataset][()]
    kind = item.get("NumberType") or item.get("DataType", "Float")
    dtype = _XDMF_KINDS[kind] + item.get("Precision", "4")
    shape = [int(size) for size in item.attrib["Dimensions"].split()]
    if item.get("Format") == "Binary":
        return np.fromfile(text, dtype).reshape(shape)
    return np.fromstring(text, dtype, sep=" ").reshape(shape)
