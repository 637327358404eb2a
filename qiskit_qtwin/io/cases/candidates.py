"""The places in FE results where a sensor could go."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from ...extras import need
from ..fe_results import FEResults, Mesh
from ..fe_results.quantity import TENSOR_AXES
from ..fe_results.reading import read_quantities
from ..fe_results.vtk_grid import vtk_grid
from . import fe_cases
from .case_set import CaseSet, Side

_KINDS = {"displacement": "displacement", "tilt": "rotation", "strain": "strain"}
# A gauge along an axis lies on a face whose normal has less than this component along it.
_IN_THE_FACE = 0.05


def fe_candidates(
    path: str | PathLike[str], field: str | Sequence[str] | None, kinds: Sequence[str]
) -> CaseSet:
    """Return FE fields, with what a sensor at each node and along each axis would read.

    Args:
        path: The results.
        field: Their quantities that are to be predicted.
        kinds: The kinds of sensor to consider. By default those quantities are measured themselves,
            but a stress through strain gauges, if the files have strains.

    Raises:
        ValueError: If a kind is unknown, or the results lack its quantity.
    """
    if unknown := [kind for kind in kinds if kind not in _KINDS]:
        raise ValueError(f"The kind of sensor {unknown[0]!r} is none of {', '.join(_KINDS)}.")
    measured = list(dict.fromkeys(_KINDS[kind] for kind in kinds))
    results, names = read_quantities(path, field, measured or ["strain"])
    if absent := [name for name in measured if name not in results.quantities]:
        raise ValueError(
            f"{path} has no {absent[0]} at its nodes; list the places to choose from in a sensor "
            "list, and give that with --candidates."
        )
    has_gauges = "strain" in results.quantities
    by_default = ("strain" if name == "stress" and has_gauges else name for name in names)
    sides = [
        _readings(results.select([name]), str(path))
        for name in measured or dict.fromkeys(by_default)
    ]
    predicted = results.select(names)
    return CaseSet(
        sensors=Side(
            pd.concat([side.values for side in sides], axis=1),
            {name: unit for side in sides for name, unit in side.units.items()},
        ),
        fields=_side(predicted, str(path)),
        notes=predicted.notes,
        quantities=predicted.stated_quantities(),
    )


def _side(results: FEResults, source: str) -> Side:
    table = fe_cases.table_of(results, source)
    return Side(table.complete(), table.units, fe_cases.origins_of(results))


def _readings(results: FEResults, source: str) -> Side:
    """Return the columns of one quantity that a sensor can measure."""
    side = _side(results, source)
    strain = results.quantities.get("strain")
    if strain is None or strain.axes is None:
        return side
    usable = np.zeros((len(results.node_ids), len(TENSOR_AXES)), bool)
    usable[:, :3] = _axes_in_the_surface(results.mesh) if results.mesh else True
    kept = usable[:, [TENSOR_AXES.index(axis) for axis in strain.axes]].ravel()
    values = side.values.loc[:, kept]
    return replace(side, values=values, units=dict.fromkeys(values, strain.unit or "strain"))


def _axes_in_the_surface(mesh: Mesh) -> np.ndarray:
    """Return whether a gauge can be glued at each node along x, y and z; shape (nodes, 3)."""
    if not mesh.cells:
        return np.ones((len(mesh.points), 3), bool)
    skin = need("vtkmodules.vtkFiltersGeometry", "fe").vtkDataSetSurfaceFilter()
    skin.SetInputData(vtk_grid(mesh))
    skin.PassThroughPointIdsOn()
    skin.Update()
    surface = need("pyvista", "fe").wrap(skin.GetOutput()).triangulate()
    if not len(surface.faces):
        return np.ones((len(mesh.points), 3), bool)
    triangles = surface.regular_faces
    first, second, third = np.asarray(surface.points)[triangles.T]
    normals = np.cross(second - first, third - first)
    in_face = np.abs(normals) < _IN_THE_FACE * np.linalg.norm(normals, axis=1, keepdims=True)
    nodes = np.asarray(surface.point_data["vtkOriginalPointIds"])[triangles]
    usable = np.zeros((len(mesh.points), 3), bool)
    for axis in range(3):
        found = nodes[in_face[:, axis]]
        usable[found[found >= 0], axis] = True
    return usable
