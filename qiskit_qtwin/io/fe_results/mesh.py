"""A structure's nodes and cells."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from .cell_kinds import OUTLINES, corner_count, kind_of_vtk_cell, shape_of

CellBlock = tuple[str, np.ndarray]
"""A kind of cell, and the indices of the nodes of some such cells, shape (cells, nodes)."""


def as_linear(kind: str, cells: np.ndarray) -> CellBlock:
    """Return cells with their corners alone."""
    return shape_of(kind), cells[:, : corner_count(kind)]


def vtk_blocks(types: np.ndarray, offsets: np.ndarray, nodes: np.ndarray) -> list[CellBlock]:
    """Sort cells in VTK's layout by kind, leaving out the empty ones.

    Args:
        types: The VTK type of each cell.
        offsets: Where each cell starts in ``nodes``, and where the last one ends.
        nodes: The node indices of all cells, end to end.
    """
    sizes = np.diff(offsets)
    blocks = []
    for number in np.unique(types).tolist():
        for size in np.unique(sizes[types == number]).tolist():
            if kind := kind_of_vtk_cell(number, size):
                starts = offsets[:-1][(types == number) & (sizes == size)]
                blocks.append((kind, nodes[starts[:, None] + np.arange(size)]))
    return blocks


@dataclass(frozen=True, eq=False)
class Mesh:
    """Nodes, and the cells that join them.

    A twin's outputs are the same components of each node in turn.

    Attributes:
        points: The coordinates, shape (nodes, 3).
        cells: For each kind of cell, such as ``tetra10``, the indices of their nodes in VTK's
            order, shape (cells, nodes).
        unit: That of the coordinates, if the file states it.
    """

    points: np.ndarray
    cells: dict[str, np.ndarray] = field(default_factory=dict)
    unit: str | None = None

    @classmethod
    def from_blocks(
        cls, points: np.ndarray, blocks: Iterable[CellBlock] = (), unit: str | None = None
    ) -> Self:
        """Build a mesh from points of up to three dimensions, and blocks that may share a kind.

        Args:
            points: Shape (nodes, dimensions); absent coordinates are zero.
            blocks: Each a kind of cell and the indices of their nodes, shape (cells, nodes).
            unit: That of the coordinates.

        Returns:
            The mesh.

        Raises:
            ValueError: If a point is not finite, or a cell has a node that is not among them.
        """
        if not np.isfinite(points).all():
            raise ValueError("a node's coordinates are not finite")
        by_kind = defaultdict(list)
        for kind, cells in blocks:
            if cells.size:
                if cells.min() < 0 or cells.max() >= len(points):
                    raise ValueError("a cell has a node that the file does not define")
                by_kind[kind].append(cells)
        padded = np.zeros((len(points), 3))
        padded[:, : points.shape[1]] = points
        joined = {kind: np.concatenate(parts, dtype=np.int64) for kind, parts in by_kind.items()}
        return cls(padded, joined, unit)

    def restricted_to(self, kept: np.ndarray) -> Self:
        """Return the mesh of the nodes that a mask keeps.

        A cell that loses only nodes between its corners becomes linear; one that loses a corner
        is left out.

        Args:
            kept: Shape (nodes,).

        Returns:
            A mesh whose nodes are numbered anew, in their old order.
        """
        new_index = np.cumsum(kept) - 1
        blocks = []
        for kind, cells in self.cells.items():
            whole = kept[cells].all(axis=1)
            shape, corners = as_linear(kind, cells[~whole])
            blocks.append((kind, new_index[cells[whole]]))
            blocks.append((shape, new_index[corners[kept[corners].all(axis=1)]]))
        return self.from_blocks(self.points[kept], blocks, self.unit)

    def edges(self) -> np.ndarray:
        """Return each pair of corners that a cell's edge joins, once; shape (edges, 2)."""
        pairs = [np.empty((0, 2), int)]
        for kind, cells in self.cells.items():
            around = [*range(cells.shape[1]), 0] if shape_of(kind) == "polygon" else None
            if outline := OUTLINES.get(shape_of(kind), around):
                pairs.append(cells[:, list(pairwise(outline))].reshape(-1, 2))
        return np.unique(np.sort(np.concatenate(pairs)), axis=0)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the points and cells as named arrays, for a model file."""
        return {"points": self.points} | {f"cells.{kind}": c for kind, c in self.cells.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """Rebuild a mesh from what ``to_arrays`` gave."""
        cells = {name.removeprefix("cells."): a for name, a in arrays.items() if name != "points"}
        return cls(arrays["points"], cells)
