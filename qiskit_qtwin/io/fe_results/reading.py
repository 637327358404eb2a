"""Reading the steps of one or many result files into one ``FEResults``."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import UnreadableFile, reading
from ..units import UnitError, convert
from .formats.detection import read_steps, result_files
from .mesh import Mesh
from .output_layout import VON_MISES
from .quantity import Quantity, kind_of
from .results import FEResults
from .step import Step

_KIND = "FE results"


def _node_ids(step: Step, path: Path) -> np.ndarray:
    if step.node_ids is None:
        return np.arange(len(step.mesh.points) if step.mesh else 0)
    if (repeated := pd.Index(step.node_ids).duplicated()).any():
        raise UnreadableFile(f"{path} has two nodes with the id {step.node_ids[repeated][0]}.")
    return step.node_ids


def _rows_by_place(first: np.ndarray, points: np.ndarray) -> np.ndarray | slice:
    """For nodes without ids: the same points in another order are matched, others kept in order."""
    if not np.array_equal(first, points):
        ours = np.lexsort(first.T)
        theirs = np.lexsort(points.T)
        if np.array_equal(first[ours], points[theirs]):
            if not np.diff(first[ours], axis=0).any(axis=1).all():
                raise ValueError("its nodes have no ids, are in another order, and some coincide")
            return theirs[np.argsort(ours)]
    return slice(None)


class _Stack:
    """Collects steps, and brings each to the nodes, components and units of the first."""

    def __init__(self, path: Path, first: Step, fields: Sequence[str], optional: Sequence[str]):
        self._path = path
        self._has_ids = first.node_ids is not None
        self._mesh = first.mesh
        self._node_ids = _node_ids(first, path)
        self._by_default = not fields and bool(first.defaults)
        self._defaults = self._default_keys(first)
        self._wanted: dict[str, str] = {}
        # Von Mises stress is derived from the components, unless a file has it by that name.
        fields = ["stress" if f == VON_MISES and not first.find(f) else f for f in fields]
        for field in dict.fromkeys(fields or first.defaults or ["displacement"]):
            name = self._name_in(first, field, str(path))
            key = kind_of(field) or kind_of(name) or name
            self._wanted[name if key in self._wanted else key] = field
        self.names = list(self._wanted)
        for kind in optional:
            if kind not in self._wanted and len(first.find(kind)) == 1:
                self._wanted[kind] = kind
        self._steps: dict[str, list[Quantity]] = {name: [] for name in self._wanted}
        self._times: list[float] = []
        self._files: list[str] = []
        self._case_ids: list[str] = []

    @staticmethod
    def _default_keys(step: Step) -> set[str]:
        return {kind_of(name) or name.casefold() for name in step.defaults}

    @staticmethod
    def _name_in(step: Step, field: str, where: str) -> str:
        names = step.find(field)
        if len(names) == 1:
            return names[0]
        if not step.quantities:
            raise UnreadableFile(
                f"{where} has no field {field!r}, nor any other result at its nodes. If it is an "
                "input deck, solve it and give its results, such as the .frd that `ccx` writes."
            )
        fault = f"several fields that could be {field!r}" if names else f"no field {field!r}"
        raise UnreadableFile(
            f"{where} has {fault}. Name the field to use; it has: "
            f"{', '.join(names or step.quantities)}."
        )

    def _rows(self, step: Step, path: Path, where: str) -> np.ndarray | slice:
        node_ids = _node_ids(step, path)
        if (step.node_ids is not None) != self._has_ids:
            raise UnreadableFile(f"Of {where} and {self._path}, only one has node ids.")
        rows: np.ndarray | slice = slice(None)
        if not np.array_equal(node_ids, self._node_ids):
            if len(odd := np.setxor1d(node_ids, self._node_ids)):
                raise UnreadableFile(
                    f"{where} and {self._path} have different nodes, such as {odd[0]}."
                )
            rows = pd.Index(node_ids).get_indexer(self._node_ids)
        elif not self._has_ids and self._mesh and step.mesh and step.mesh is not self._mesh:
            rows = _rows_by_place(self._mesh.points, step.mesh.points)
        return rows

    def add(self, step: Step, path: Path, number: int) -> None:
        """Add the step with that number, from 1, in its file."""
        where = f"{path}, step {number}," if number > 1 else str(path)
        rows = self._rows(step, path, where)
        if self._by_default and step.defaults and self._default_keys(step) != self._defaults:
            raise UnreadableFile(
                f"{where} has other columns than {self._path}: {', '.join(step.defaults)}."
            )
        for name, field in list(self._wanted.items()):
            try:
                quantity = step.quantities[self._name_in(step, field, where)]()
            except UnreadableFile:
                if name in self.names or name != "strain":
                    raise
                # Beams have none, and steps may leave it out. Gauges then use the displacements.
                del self._wanted[name], self._steps[name]
                continue
            first = (self._steps[name] or [quantity])[0]
            if [c.casefold() for c in quantity.components] != [
                c.casefold() for c in first.components
            ]:
                raise UnreadableFile(
                    f"{where} has other columns than {', '.join(first.components)}."
                )
            if quantity.global_axes != first.global_axes:
                raise UnreadableFile(f"{where} lists its {name} in other axes than {self._path}.")
            try:
                values = convert(
                    quantity.values[rows], quantity.unit, first.unit, f"the {name} of {path}"
                )
            except UnitError as error:
                raise UnreadableFile(str(error)) from error
            self._steps[name].append(replace(first, values=values))
        self._times.append(np.nan if step.time is None else step.time)
        self._files.append(str(path))
        self._case_ids.append(step.case_id)

    def results(self, notes: Sequence[str]) -> FEResults:
        """All the steps so far."""
        quantities = {
            name: replace(steps[0], values=np.array([step.values for step in steps], float))
            for name, steps in self._steps.items()
        }
        return FEResults(
            node_ids=self._node_ids,
            quantities=quantities,
            mesh=self._mesh,
            times=np.array(self._times),
            files=tuple(self._files),
            notes=tuple(notes),
            case_ids=tuple(self._case_ids) if all(self._case_ids) else (),
        )


def read_quantities(
    path: str | PathLike[str], field: str | Sequence[str] | None, optional: Sequence[str] = ()
) -> tuple[FEResults, list[str]]:
    """Read quantities on every node, whether or not it has results.

    Args:
        path: As for ``read_fe_results``.
        field: As for ``read_fe_results``.
        optional: Further kinds of quantity to read, if the files have them.

    Returns:
        The results, and the names in them of the quantities that ``field`` asks for.
    """
    fields = [field] if isinstance(field, str) and field else list(field or ())
    files, notes = result_files(path)
    stack = None
    for file in files:
        with reading(file, _KIND):
            number = 0
            for number, step in enumerate(read_steps(file), start=1):
                stack = stack or _Stack(file, step, fields, optional)
                stack.add(step, file, number)
                notes += step.notes
            if not number:
                raise UnreadableFile(f"{file} holds no results.")
    assert stack is not None
    return stack.results(notes), stack.names


def read_mesh(path: str | PathLike[str]) -> tuple[np.ndarray, Mesh]:
    """Return the node ids and the mesh of a file, which need hold no results.

    Raises:
        ValueError: If it is unreadable, or has no coordinates.
    """
    file = result_files(path)[0][0]
    with reading(file, _KIND):
        step = next(read_steps(file))
    if step.mesh is None:
        raise ValueError(f"{file} is given for its mesh, but has no coordinates.")
    return _node_ids(step, file), step.mesh


def read_fe_results(
    path: str | PathLike[str], field: str | Sequence[str] | None = None
) -> FEResults:
    """Read every step of some FE result files, each as one case.

    Values follow node ids. Nodes that have no result in any case are left out.

    Args:
        path: A file, a wildcard pattern, or a folder, whose files of the commonest format are
            read. Files are taken in natural order, so ``10`` follows ``9``.
        field: One or more of ``"displacement"``, ``"rotation"``, ``"stress"`` and ``"strain"``, or
            of the files' own names. By default the displacement, or what a text export lists.

    Returns:
        The quantities, with their node ids, mesh and step times.

    Raises:
        ValueError: If a file is damaged or unsupported, lacks the field, or differs from the first
            in its nodes or components.
    """
    results, names = read_quantities(path, field)
    return results.select(names)
