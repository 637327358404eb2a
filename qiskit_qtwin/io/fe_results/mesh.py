"""A structure's nodes and cells, and a time series on them for ParaView."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from ...extras import need
from ..outputs import atomic_path

# Paths over the corner nodes that trace every edge of a kind of cell.
_OUTLINES = {
    "line": [0, 1],
    "triangle": [0, 1, 2, 0],
    "quad": [0, 1, 2, 3, 0],
    "tetra": [0, 1, 2, 0, 3, 1, 2, 3],
    "pyramid": [0, 1, 2, 3, 0, 4, 1, 2, 4, 3],
    "wedge": [0, 1, 2, 0, 3, 4, 1, 2, 5, 4, 3, 5],
    "hexahedron": [0, 1, 2, 3, 0, 4, 5, 1, 2, 6, 5, 4, 7, 6, 7, 3],
}


@dataclass(frozen=True, eq=False)
class Mesh:
    """Node coordinates, shape (nodes, 3); and for each meshio cell type, its nodes' indices.

    A twin's outputs are the same components of each node in turn.
    """

    points: np.ndarray
    cells: dict[str, np.ndarray] = field(default_factory=dict)

    def edges(self) -> np.ndarray:
        """Each pair of nodes that a cell's edge joins, once."""
        pairs = [
            cells[:, list(pairwise(_OUTLINES.get(kind.rstrip("0123456789"), [0, 0])))].reshape(
                -1, 2
            )
            for kind, cells in self.cells.items()
        ]
        return np.unique(np.sort(np.concatenate([np.empty((0, 2), int), *pairs])), axis=0)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For a model file."""
        return {"points": self.points} | {f"cells.{kind}": c for kind, c in self.cells.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of ``to_arrays``."""
        return cls(
            arrays["points"], {name[6:]: a for name, a in arrays.items() if name != "points"}
        )


def write_series(
    path: Path, mesh: Mesh, fields: np.ndarray, times: Sequence[float] | np.ndarray
) -> None:
    """Write a ``.pvd``, and beside it a folder with a ``.vtu`` for each row of ``fields``."""
    meshio = need("meshio", "fe")
    cells = mesh.cells or {"vertex": np.arange(len(mesh.points))[:, None]}
    # A new folder each time: the old series stays whole until its index is replaced.
    folder = Path(tempfile.mkdtemp(prefix="steps-", dir=path.parent))
    try:
        entries = []
        for step, (time, row) in enumerate(zip(times, fields, strict=True)):
            values = row.reshape(len(mesh.points), -1)
            values = np.pad(values, [(0, 0), (0, int(values.shape[1] == 2))])
            meshio.write(folder / f"{step}.vtu", meshio.Mesh(mesh.points, cells, {"field": values}))
            entries.append(
                f'<DataSet timestep="{float(time)!r}" file="{folder.name}/{step}.vtu"/>\n'
            )
        folder.chmod(path.parent.stat().st_mode)
        with atomic_path(path) as draft:
            draft.write_text(
                f'<VTKFile type="Collection"><Collection>\n{"".join(entries)}'
                "</Collection></VTKFile>\n"
            )
    except BaseException:
        shutil.rmtree(folder)
        raise
