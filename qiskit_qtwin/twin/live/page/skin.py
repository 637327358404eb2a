"""The part of a mesh that can be seen: the outer faces of its solids, its shells and its beams."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ....io.fe_results import Mesh
from ....io.fe_results.cell_kinds import corner_count, shape_of

# The corners around each face, in VTK's node order.
_SHELL_FACES: dict[str, Sequence[tuple[int, ...]]] = {
    "triangle": [(0, 1, 2)],
    "quad": [(0, 1, 2, 3)],
    "pixel": [(0, 1, 3, 2)],
}
_SOLID_FACES: dict[str, Sequence[tuple[int, ...]]] = {
    "tetra": [(0, 1, 3), (1, 2, 3), (2, 0, 3), (0, 2, 1)],
    "pyramid": [(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    "wedge": [(0, 1, 2), (3, 5, 4), (0, 3, 4, 1), (1, 4, 5, 2), (2, 5, 3, 0)],
    "hexahedron": [
        *[(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4)],
        *[(1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
    ],
    "voxel": [(0, 2, 3, 1), (4, 5, 7, 6), (0, 1, 5, 4), (1, 3, 7, 5), (3, 2, 6, 7), (2, 0, 4, 6)],
}
# The two corners of each edge of a quadratic cell, in the order of the nodes in their middles.
_HALVED_EDGES = {
    kind: edges.split()
    for kinds, edges in {
        "triangle6 triangle7": "01 12 20",
        "quad8 quad9": "01 12 23 30",
        "tetra10": "01 12 20 03 13 23",
        "pyramid13 pyramid19": "01 12 23 30 04 14 24 34",
        "wedge15 wedge18": "01 12 20 34 45 53 03 14 25",
        "hexahedron20 hexahedron24 hexahedron27": "01 12 23 30 45 56 67 74 04 15 26 37",
    }.items()
    for kind in kinds.split()
}
# With more edges than this, a picture of the cells is a grey blur.
_MOST_EDGES = 20_000
# Software rendering, as on a remote desktop, draws about this many triangles at 30 frames a second.
_MOST_COARSE_TRIANGLES = 12_000


@dataclass(frozen=True, eq=False)
class Skin:
    """What is drawn of a mesh. A vertex is a place in ``nodes``.

    Attributes:
        nodes: The indices in the mesh of the nodes that can be seen, shape (vertices,).
        triangles: The vertices of the surface, shape (triangles, 3).
        coarse_triangles: Fewer of them, to draw during a gesture; empty for a small surface.
        edges: The outlines of the faces, shape (edges, 2); empty for a fine mesh.
        beams: The vertices of line cells, shape (beams, 2).
        dots: The vertices that no face or beam shows, as in a mesh with no cells, shape (dots,).
    """

    nodes: np.ndarray
    triangles: np.ndarray
    coarse_triangles: np.ndarray
    edges: np.ndarray
    beams: np.ndarray
    dots: np.ndarray

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        """Return the skin of a mesh."""
        faces = [*_outer_faces(mesh), *_shell_faces(mesh)]
        triangles = _stacked([face.triangles() for face in faces], 3)
        beams = _stacked(list(_beams(mesh)), 2)
        edges = _stacked([face.edges() for face in faces], 2)
        # Two faces share most edges.
        edges = np.unique(np.sort(edges), axis=0) if len(edges) <= 2 * _MOST_EDGES else edges[:0]
        is_loose = np.ones(len(mesh.points), bool)
        for kind, cells in mesh.cells.items():
            if shape_of(kind) in (*_SOLID_FACES, *_SHELL_FACES, "polygon", "line"):
                is_loose[cells] = False
        dots = np.flatnonzero(is_loose)
        nodes = np.unique(np.concatenate([triangles.ravel(), beams.ravel(), dots]))
        vertex_of = np.zeros(len(mesh.points), np.uint32)
        vertex_of[nodes] = np.arange(len(nodes))
        return cls(
            nodes=nodes,
            triangles=vertex_of[triangles],
            coarse_triangles=_coarsened(mesh.points[nodes], vertex_of[triangles]),
            edges=vertex_of[edges],
            beams=vertex_of[beams],
            dots=vertex_of[dots],
        )


@dataclass(frozen=True, eq=False)
class _Faces:
    """Faces of one kind: the nodes around each, where every second may be an edge's middle."""

    loops: np.ndarray
    is_quadratic: bool

    def corners(self) -> np.ndarray:
        return self.loops[:, ::2] if self.is_quadratic else self.loops

    def edges(self) -> np.ndarray:
        return np.stack([self.loops, np.roll(self.loops, -1, axis=1)], axis=-1).reshape(-1, 2)

    def triangles(self) -> np.ndarray:
        size = self.loops.shape[1]
        inner = range(1, size, 2) if self.is_quadratic else range(size)
        pattern = [(inner[0], first, second) for first, second in pairwise(inner[1:])]
        if self.is_quadratic:
            pattern += [(corner - 1, corner, corner + 1) for corner in range(0, size, 2)]
        return self.loops[:, pattern].reshape(-1, 3)


def _stacked(parts: list[np.ndarray], width: int) -> np.ndarray:
    return np.concatenate([np.empty((0, width), np.int64), *parts])


def _faces(kind: str, cells: np.ndarray, corners: Sequence[int]) -> _Faces:
    """Return one face of each cell."""
    if kind not in _HALVED_EDGES:
        return _Faces(cells[:, list(corners)], is_quadratic=False)
    middles = {
        frozenset(map(int, edge)): node
        for node, edge in enumerate(_HALVED_EDGES[kind], start=corner_count(kind) or 0)
    }
    loop = []
    for first, second in pairwise([*corners, corners[0]]):
        loop += [first, middles[frozenset((first, second))]]
    return _Faces(cells[:, loop], is_quadratic=True)


def _shell_faces(mesh: Mesh) -> Iterator[_Faces]:
    for kind, cells in mesh.cells.items():
        if shape_of(kind) == "polygon":
            yield _Faces(cells, is_quadratic=False)
        for corners in _SHELL_FACES.get(shape_of(kind), []):
            yield _faces(kind, cells, corners)


def _outer_faces(mesh: Mesh) -> Iterator[_Faces]:
    """Yield the faces that belong to one solid cell only."""
    by_corner_count = defaultdict(list)
    for kind, cells in mesh.cells.items():
        for corners in _SOLID_FACES.get(shape_of(kind), []):
            by_corner_count[len(corners)].append(_faces(kind, cells, corners))
    for blocks in by_corner_count.values():
        is_outer = _is_unique(np.sort(np.concatenate([block.corners() for block in blocks])))
        ends = np.cumsum([len(block.loops) for block in blocks])
        for block, kept in zip(blocks, np.split(is_outer, ends[:-1]), strict=True):
            yield _Faces(block.loops[kept], block.is_quadratic)


def _is_unique(rows: np.ndarray) -> np.ndarray:
    """Return whether each row occurs once; ``np.unique`` by rows is several times slower."""
    order = np.lexsort(rows.T)
    differs = np.diff(rows[order], axis=0).any(axis=1)
    is_unique = np.empty(len(rows), bool)
    is_unique[order] = np.r_[True, differs] & np.r_[differs, True]
    return is_unique


def _beams(mesh: Mesh) -> Iterator[np.ndarray]:
    for kind, cells in mesh.cells.items():
        if shape_of(kind) == "line":
            along = [0, *range(2, cells.shape[1]), 1]  # The two ends come first.
            yield cells[:, list(pairwise(along))].reshape(-1, 2)


def _coarsened(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Merge the vertices in each box of a grid, which grows until few triangles are left."""
    if len(triangles) <= 2 * _MOST_COARSE_TRIANGLES:
        return triangles[:0]
    first, second, third = points[triangles.T]
    area = np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2
    side = np.sqrt(2 * area / _MOST_COARSE_TRIANGLES) or 1.0
    while len(triangles) > _MOST_COARSE_TRIANGLES:
        boxes = ((points - points.min(axis=0)) / side).astype(np.int64)
        keys = np.ravel_multi_index(tuple(boxes.T), boxes.max(axis=0) + 1)
        _, leaders, box_of = np.unique(keys, return_index=True, return_inverse=True)
        merged = np.sort(leaders[box_of][triangles])
        triangles = np.unique(merged[np.diff(merged).all(axis=1)], axis=0)
        side *= 1.3
    return triangles.astype(np.uint32)
