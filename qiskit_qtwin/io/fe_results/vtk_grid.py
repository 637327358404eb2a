"""A mesh as VTK holds it."""

from typing import TYPE_CHECKING

import numpy as np

from ...extras import need
from .cell_kinds import corner_count, vtk_number
from .mesh import Mesh, as_linear

if TYPE_CHECKING:
    from pyvista import UnstructuredGrid


def vtk_grid(mesh: Mesh) -> "UnstructuredGrid":
    """Return a mesh as a grid. Without cells it gets one for each node, which ParaView draws."""
    sized_cells = []
    types = []
    for kind, cells in mesh.cells.items():
        if not vtk_number(kind) and corner_count(kind):
            kind, cells = as_linear(kind, cells)
        if number := vtk_number(kind):
            sized_cells.append(np.insert(cells, 0, cells.shape[1], axis=1).ravel())
            types.append(np.full(len(cells), number, np.uint8))
    if not types:
        return vtk_grid(Mesh(mesh.points, {"vertex": np.arange(len(mesh.points))[:, None]}))
    return need("pyvista", "fe").UnstructuredGrid(
        np.concatenate(sized_cells, dtype=np.int64),
        np.concatenate(types),
        mesh.points.astype(float),
    )
