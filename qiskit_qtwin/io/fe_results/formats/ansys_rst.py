"""Ansys ``.rst`` files, whose records are read by ansys-mapdl-reader.

Ansys stores nodal results in each node's own axes, and element results in each element's. The
library turns only some of them to the global axes, so we take them as stored and turn them here.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from ....extras import need
from ...errors import DamagedFile, UnreadableFile
from ..mesh import CellBlock, Mesh, as_linear, vtk_blocks
from ..quantity import TENSOR_AXES, VECTOR_AXES, Quantity
from ..step import Loader, Step, mean_at_nodes, positions

if TYPE_CHECKING:
    from ansys.mapdl.reader.rst import Result

# Length and stress, by the library's name for the system that /UNITS declared.
_UNITS: dict[str, tuple[str | None, str | None]] = {
    "SI": ("m", "Pa"),
    "MKS": ("m", "Pa"),
    "CSG": ("cm", "dyn/cm^2"),
    "MPA": ("mm", "MPa"),
    "uMKS": ("µm", "MPa"),
    "U.S. Customary units (feet)": ("ft", "lbf/ft^2"),
    "U.S. Customary units (inches)": ("in", "psi"),
}
# The third node of any other line element only orients its section.
_QUADRATIC_LINES = (189, 209, 289, 290)
# Surface effect, contact, target and mesh-only elements, which have no stresses of their own.
_OVERLAYS = (*range(151, 157), *range(169, 179), 200, 251, 252)
_VTK_QUADRATIC_EDGE = 21
_VTK_POINTS_AND_LINES = (0, 1, 3, _VTK_QUADRATIC_EDGE)
_FIRST_NODE = 10  # In the library's record of an element.
# In words of four bytes: the standard header, and where the result header has the file's length.
_HEADER_LENGTH = 100
_END_POINTER = 127
_TENSOR_INDICES = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2]])
_VECTORS = {"displacement": "U", "rotation": "ROT"}


def _axes(angles: np.ndarray) -> np.ndarray:
    """Matrices from local to global axes, for Ansys's THXY, THYZ and THZX in degrees."""
    return Rotation.from_euler("ZXY", angles, degrees=True).as_matrix()


def vectors_to_global(vectors: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Turn vectors, shape (nodes, 3), out of axes with the given Euler angles."""
    return np.einsum("nij,nj->ni", _axes(angles), vectors) if angles.any() else vectors


def _tensors_to_global(tensors: np.ndarray, angles: np.ndarray, shear_factor: float) -> np.ndarray:
    if not angles.any():
        return tensors
    factors = np.repeat([1, shear_factor], 3)
    axes = _axes(angles)
    turned = axes @ (tensors / factors)[:, _TENSOR_INDICES] @ axes.swapaxes(1, 2)
    return turned[:, [0, 1, 2, 0, 1, 0], [0, 1, 2, 1, 2, 2]] * factors


class _Part:
    """One file of a solution; a distributed one has several. ``result`` is the library's."""

    def __init__(self, result: "Result") -> None:
        self.result = result
        self.node_ids = np.asarray(result.mesh.nnum)

    def cell_blocks(self) -> Iterator[CellBlock]:
        """The cells, by node id."""
        grid = self.result.quadgrid
        mesh = self.result.mesh
        types = np.asarray(grid.celltypes)
        nodes = np.asarray(grid.cell_connectivity)
        offsets = need("pyvista", "ansys").convert_array(grid.GetCells().GetOffsetsArray())
        linear = (types == _VTK_QUADRATIC_EDGE) & ~np.isin(mesh.etype, _QUADRATIC_LINES)
        # The library puts the first node in the place of a midside node that was left out.
        for cell in np.searchsorted(offsets, np.flatnonzero(nodes == 0), side="right") - 1:
            linear[cell] |= 0 in mesh.elem[cell][_FIRST_NODE:]
        nodes = self.node_ids[nodes]
        yield from vtk_blocks(np.where(linear, 0, types), offsets, nodes)
        for kind, cells in vtk_blocks(np.where(linear, types, 0), offsets, nodes):
            yield as_linear(kind, cells)

    def nodal(self, index: int, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Node ids, and those degrees of freedom as stored; zero for one that the model lacks."""
        ids, stored = self.result.nodal_solution(index, in_nodal_coord_sys=True)
        columns = dict(zip(self.result.result_dof(index), stored.T, strict=False))
        return ids, np.column_stack([columns.get(name, np.zeros(len(ids))) for name in names])

    def vectors(self, index: int, symbol: str) -> tuple[np.ndarray, np.ndarray]:
        """Node ids, and their displacements or rotations in global axes."""
        ids, vectors = self.nodal(index, [symbol + axis for axis in "XYZ"])
        angles = self.result.mesh.node_angles[positions(self.node_ids, ids)]
        return ids, vectors_to_global(vectors, angles)

    @cached_property
    def continua(self) -> np.ndarray:
        """The ids of the solids and shells. A beam's or a link's stresses form no tensor."""
        mesh = self.result.mesh
        is_thin = np.isin(self.result.quadgrid.celltypes, _VTK_POINTS_AND_LINES)
        return mesh.enum[~is_thin & ~np.isin(mesh.etype, _OVERLAYS)]

    def _records(self, index: int, record: str, count: int) -> list[np.ndarray | None]:
        if not self.result.available_results[record]:
            return [None] * count
        return list(self.result.element_solution_data(index, record, sort=False)[1])

    def _are_fixed(self, index: int, corners: Sequence[np.ndarray]) -> list[bool]:
        """Whether no corner of each element moves."""
        if not corners or not self.result.available_results["NSL"]:
            return [False] * len(corners)
        ids, displacements = self.nodal(index, ["UX", "UY", "UZ"])
        still = set(ids[~displacements.any(axis=1)].tolist())
        return [still.issuperset(nodes.tolist()) for nodes in corners]

    def tensors(self, index: int, record: str) -> tuple[np.ndarray, np.ndarray]:
        """The id of each element's each corner, and its stress or strain in global axes.

        Of a shell, the face that its record starts with is taken.
        """
        elements, records, corners = self.result.element_solution_data(index, record, sort=False)
        continua = np.flatnonzero(np.isin(elements, self.continua)).tolist()
        kept = [element for element in continua if records[element] is not None]
        if not kept:
            return np.empty(0, int), np.empty((0, 6))
        # A strain is followed by its equivalent, and a stress of old releases by five invariants.
        width = 7 if record != "ENS" else 11 if any(len(records[e]) % 6 for e in kept) else 6
        # Ansys writes no record that would be all zeros.
        absent = [element for element in continua if records[element] is None]
        for element in compress(absent, self._are_fixed(index, [corners[e] for e in absent])):
            records[element] = np.zeros(len(corners[element]) * width)
            kept.append(element)
        eulers = self._records(index, "EUL", len(elements))
        plastic = self._records(index, "EPL", len(elements)) if record == "EEL" else None
        counts = [len(corners[element]) for element in kept]
        tensors = np.empty((sum(counts), width))
        angles = np.zeros((sum(counts), 3))
        for element, count, stop in zip(kept, counts, accumulate(counts), strict=True):
            rows = slice(stop - count, stop)
            tensors[rows] = records[element][: count * width].reshape(count, width)
            if plastic and (extra := plastic[element]) is not None:
                tensors[rows] += extra[: count * width].reshape(count, width)
            if (euler := eulers[element]) is not None:  # For each corner, or for the centroid.
                stated = count if len(euler) >= 3 * count else 1
                angles[rows] = euler[: 3 * stated].reshape(stated, 3)
        ids = np.concatenate([corners[element] for element in kept])
        # A wedge or a triangle is stored as a brick or a quad that repeats a node.
        owners = np.repeat(np.arange(len(kept)), counts)
        once = np.unique(owners * (int(ids.max()) + 1) + ids, return_index=True)[1]
        shear_factor = 1 if record == "ENS" else 2
        return ids[once], _tensors_to_global(tensors[once, :6], angles[once], shear_factor)


class _Solution:
    """The parts of a solution, joined by node id."""

    def __init__(self, path: Path) -> None:
        reader = need("ansys.mapdl.reader", "ansys")
        distributed = need("ansys.mapdl.reader.dis_result", "ansys")
        plain = need("ansys.mapdl.reader.rst", "ansys").Result
        self._path = path
        opened = reader.read_binary(path)
        results = [opened]
        solved = None
        if isinstance(opened, distributed.DistributedResult):
            files = sorted(distributed.find_dis_files(path).items())
            for _, file in files:
                _check_whole(Path(file))
            results = [plain(file) for _, file in files]
        elif type(opened) is not plain:
            # A cyclic model: take its base sector, without the copy that Ansys adds.
            results = [plain(path)]
            solved = opened.nodal_solution(0)[0]
        self._parts = [_Part(result) for result in results]
        self.first = results[0]
        self._length, self._stress = _UNITS.get(
            reader.common.read_standard_header(path)["units"], (None, None)
        )
        all_ids = np.concatenate([part.node_ids for part in self._parts])
        self._all_ids, rows = np.unique(all_ids, return_index=True)
        points = np.concatenate([result.mesh.nodes for result in results])[rows]
        blocks = [
            (kind, positions(self._all_ids, cells))
            for part in self._parts
            for kind, cells in part.cell_blocks()
        ]
        self._kept = np.isin(self._all_ids, self._all_ids if solved is None else solved)
        self.node_ids = self._all_ids[self._kept]
        self.mesh = Mesh.from_blocks(points, blocks, self._length).restricted_to(self._kept)

    def _joined(self, pieces: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        ids, values = map(np.concatenate, zip(*pieces, strict=True))
        return mean_at_nodes(len(self._all_ids), positions(self._all_ids, ids), values)[self._kept]

    def _vector(self, index: int, kind: str, axes: Sequence[str]) -> Quantity:
        values = self._joined([part.vectors(index, _VECTORS[kind]) for part in self._parts])
        values = values[:, [VECTOR_AXES.index(axis) for axis in axes]]
        return Quantity.along_axes(kind, values, axes, self._length if kind != "rotation" else None)

    def _scalar(self, index: int, name: str) -> Quantity:
        return Quantity(self._joined([part.nodal(index, [name]) for part in self._parts]), (name,))

    def _tensor(self, index: int, kind: str, record: str) -> Quantity:
        values = self._joined([part.tensors(index, record) for part in self._parts])
        if np.isnan(values).all():
            raise UnreadableFile(
                f"{self._path} has no {kind} of solids or shells in set {index + 1}; "
                "those of beams and links are not supported."
            )
        unit = self._stress if kind == "stress" else None
        return Quantity.along_axes(kind, values, TENSOR_AXES, unit, engineering_shear=True)

    def quantities(self, index: int) -> dict[str, Loader]:
        """What the set with that index holds."""
        names = self.first.result_dof(index)
        loaders: dict[str, Loader] = {}
        for kind, symbol in _VECTORS.items():
            if axes := [axis for axis in VECTOR_AXES if symbol + axis.upper() in names]:
                loaders[kind] = partial(self._vector, index, kind, axes)
        for name in names:
            if name[:-1] not in _VECTORS.values():
                loaders[name] = partial(self._scalar, index, name)
        for kind, record in (("stress", "ENS"), ("strain", "EEL")):
            if self.first.available_results[record]:
                loaders[kind] = partial(self._tensor, index, kind, record)
        return loaders


def _check_whole(path: Path) -> None:
    """Refuse a file that ends before its header says, since the library would read on."""
    words = np.fromfile(path, "<u4", _END_POINTER + 2).tolist()
    if len(words) < _END_POINTER + 2:
        raise DamagedFile.at(path, "it is shorter than the header of an Ansys file")
    if words[0] == _HEADER_LENGTH:  # Otherwise it is foreign, or has another byte order.
        size = 4 * (words[-2] + (words[-1] << 32))
        if path.stat().st_size < size:
            raise DamagedFile.at(path, f"it has {path.stat().st_size:,} bytes of {size:,}")


def read_steps(path: Path) -> Iterator[Step]:
    """Yield each result set. Stress and strain are averaged over the elements at each corner."""
    _check_whole(path)
    solution = _Solution(path)
    for index, time in enumerate(solution.first.time_values[: solution.first.nsets]):
        quantities = solution.quantities(index)
        defaults = [] if "displacement" in quantities else list(quantities)[:1]
        yield Step(quantities, solution.node_ids, solution.mesh, float(time), defaults)
