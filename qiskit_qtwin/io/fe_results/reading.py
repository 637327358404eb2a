"""Nodal results of FE programs: a multi-set Ansys ``.rst``, or a file for each case."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...extras import MissingExtra, need
from ..paths import find_files, natural_order
from ..tables.table import name_key
from ..tables.text_table import decode, parse_text_table
from .mesh import Mesh

_TEXT = (".txt", ".lis", ".out", ".csv", ".xls")
_NUMBER = re.compile(r"[-+]?\d*\.\d+(?:E[-+]\d\d(?:\d(?![.\d]))?)?")
_LISTED_ROW = re.compile(rf"\s*(\d+)((?:\s*{_NUMBER.pattern})+)\s*")
_UNLABELLED = {
    "U": ["UX", "UY", "UZ"],
    "ROT": ["ROTX", "ROTY", "ROTZ"],
    "S": ["SX", "SY", "SZ", "SXY", "SYZ", "SXZ"],
}
_DISPLACEMENT = re.compile(r"u|disp\w*|deformation")


class _Case(NamedTuple):
    """A row for each node, indexed by id."""

    values: pd.DataFrame
    mesh: Mesh | None = None


@dataclass(frozen=True, eq=False)
class FEResults:
    """Values at the nodes, shape (cases, nodes, components); and the files' mesh, if any."""

    node_ids: np.ndarray
    components: list[str]
    values: np.ndarray
    mesh: Mesh | None
    rotations: np.ndarray | None = None

    def on_mesh_of(self, other: "FEResults") -> "FEResults":
        """These values on another result's mesh.

        Raises:
            ValueError: If it has no mesh, or other nodes.
        """
        if other.mesh is None or set(self.node_ids) != set(other.node_ids):
            raise ValueError(
                "The file given for its mesh has no coordinates, or has other node ids."
            )
        order = pd.Index(self.node_ids).get_indexer(other.node_ids)
        rotations = None if self.rotations is None else self.rotations[:, order]
        return FEResults(
            other.node_ids, self.components, self.values[:, order], other.mesh, rotations
        )

    def table(self) -> pd.DataFrame:
        """A row for each case, with columns such as ``UX_17``."""
        names = [f"{component}_{node}" for node in self.node_ids for component in self.components]
        return pd.DataFrame(self.values.reshape(len(self.values), -1), columns=names)


def _listing(text: str, path: Path) -> _Case:
    """A PRNSOL listing. Page headers repeat, and a minus sign may take the place of a space."""
    nodes, numbers, counts = [], [], set()
    for row in filter(None, map(_LISTED_ROW.fullmatch, text.splitlines())):
        nodes.append(int(row[1]))
        numbers += (cells := _NUMBER.findall(row[2]))
        counts.add(len(cells))
    if len(counts) != 1:
        raise ValueError(f"{path} is a listing that is empty, cut short or has blank cells.")
    if len(set(nodes)) != len(nodes):
        raise ValueError(f"{path} lists a node twice; save one result in each file.")
    header, item = (
        re.search(r"(?:^|[\r\n])\s*NODE\s+([A-Z][^\r\n]*)", text),
        re.search(r"PRINT (\w+)", text),
    )
    names = header[1].split() if header else _UNLABELLED.get(item[1] if item else "", [])
    if not 0 < len(names) <= counts.pop():
        raise ValueError(
            f"{path} has no column headers, and its columns cannot be told from its title."
        )
    rows = np.array(numbers, float).reshape(len(nodes), -1)
    values = pd.DataFrame(rows[:, : len(names)], nodes, names)
    return _Case(values.drop(columns=["USUM", "RSUM"], errors="ignore"))


def _text(path: Path) -> _Case:
    if "NODAL SOLUTION" in (text := decode(path.read_bytes(), str(path))):
        return _listing(text, path)
    table = parse_text_table(text, str(path)).complete()
    keys = {name_key(str(name)): name for name in table}
    if (
        node := next((keys[k] for k in ("node_number", "node", "node_id") if k in keys), None)
    ) is None:
        raise ValueError(f"{path} has no column 'Node Number', so it is no nodal result.")
    # A node that two bodies share is listed once for each.
    table = table.groupby(table.pop(node).astype(int), sort=False).mean()
    places = [
        name for key, name in sorted(keys.items()) if re.fullmatch(r"[xyz](_location.*)?", key)
    ]
    if len(places) == table.shape[1]:
        raise ValueError(f"{path} lists nodes, but has no column of results.")
    return _Case(
        table.drop(columns=places), Mesh(table[places].to_numpy()) if len(places) == 3 else None
    )


def _meshio(path: Path, wanted: str | None) -> _Case:
    meshio = need("meshio", "fe")
    # By its format's own reader, since meshio.read prints its errors and exits the process.
    read = meshio._helpers.reader_map[meshio.extension_to_filetypes[path.suffix.lower()][-1]](
        str(path)
    )
    data = read.point_data
    names = [
        name
        for name in data
        if name == wanted or (not wanted and _DISPLACEMENT.fullmatch(name.lower()))
    ]
    if len(names) != 1:
        raise ValueError(f"Name the field of {path} to use; it has: {', '.join(data) or 'none'}.")
    ids = next(
        (data[k].ravel() for k in data if re.search(r"(global_?)?node_?(id|num)", k.lower())), None
    )
    values = data[names[0]].reshape(len(read.points), -1)
    width = values.shape[1]
    components = (
        _UNLABELLED["U"][:width]
        if not wanted and width <= 3
        else [f"{names[0]}{i}" for i in range(width)]
    )
    points = np.pad(read.points, [(0, 0), (0, 3 - read.points.shape[1])]).astype(float)
    return _Case(pd.DataFrame(values, ids, components), Mesh(points, read.cells_dict))


def _result_sets(path: Path) -> Iterator[_Case]:
    result = need("ansys.mapdl.reader", "ansys").read_binary(path)
    kinds: Any = need("meshio", "fe")._vtk_common.vtk_to_meshio_type
    grid = result.grid
    mesh = Mesh(
        np.array(grid.points),
        {kinds[kind]: cells for kind, cells in grid.cells_dict.items() if kind},
    )
    for index in range(result.nsets):
        ids, values = result.nodal_solution(index)
        table = pd.DataFrame(values, ids, result.result_dof(index))
        yield _Case(table.reindex(grid.point_data["ansys_node_num"]), mesh)


def _cases(path: Path, wanted: str | None) -> list[_Case]:
    try:
        if path.suffix.lower() == ".rst":
            return list(_result_sets(path))
        return [_text(path) if path.suffix.lower() in _TEXT else _meshio(path, wanted)]
    except (MissingExtra, MemoryError):
        raise
    except Exception as error:  # Every library has its own, and few say which file.
        if isinstance(error, ValueError) and str(path) in str(error):
            raise
        raise ValueError(f"{path} is truncated or is no FE result ({error!r}).") from error


def is_fe_results(path: str | PathLike[str]) -> bool:
    """Whether a path is of a kind that holds nodal results, and not a table of cases."""
    return Path(path).is_dir() or Path(path).suffix.lower() in (
        ".rst",
        ".vtu",
        ".vtk",
        ".lis",
        ".xdmf",
        ".e",
        ".med",
    )


def read_fe_results(path: str | PathLike[str], field: str | None = None) -> FEResults:
    """Read a file, a pattern, or a folder's files of its commonest ending, in natural order.

    Nodes are matched by id, or by their order in a mesh file that has no ids.

    Args:
        path: Ansys ``.rst``, PRNSOL listings, Mechanical text exports, or meshio formats.
        field: The point data of mesh files to use; by default the displacement.

    Raises:
        ValueError: If a file is unreadable, or its nodes or components differ from the first's.
    """
    paths = find_files(path)
    if paths[0].is_dir():
        files = [file for file in paths[0].iterdir() if file.is_file() and file.name[0] != "."]
        if not files:
            raise ValueError(f"{path} holds no result files.")
        ending = Counter(file.suffix.lower() for file in files).most_common(1)[0][0]
        paths = sorted((file for file in files if file.suffix.lower() == ending), key=natural_order)
    cases = ((file, case) for file in paths for case in _cases(file, field))
    (first, mesh), tables = (start := next(cases))[1], []
    for file, (values, _) in chain([start], cases):
        if values.index.has_duplicates or list(values) != list(first):
            raise ValueError(
                f"{file} repeats a node, or has other columns than {', '.join(first)}."
            )
        if len(odd := values.index.symmetric_difference(first.index)):
            raise ValueError(f"{file} and {paths[0]} have different nodes, such as {odd[0]}.")
        tables.append(values.loc[first.index].to_numpy(float))
    stacked, turns = np.array(tables), first.columns.str.startswith("ROT")
    turns &= turns.sum() == 3 and not turns.all()
    rotations = stacked[..., turns] if turns.any() else None
    return FEResults(
        first.index.to_numpy(), list(first.columns[~turns]), stacked[..., ~turns], mesh, rotations
    )
