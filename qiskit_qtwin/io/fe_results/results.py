"""The results of many load cases on one set of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .mesh import Mesh
from .output_layout import StatedQuantity
from .quantity import TENSOR_AXES, VECTOR_AXES, Quantity

# VTK's order, for a stress whose file only numbers its components.
_AXES_BY_COUNT = {6: TENSOR_AXES, 9: tuple(a + b for a in VECTOR_AXES for b in VECTOR_AXES)}
_IN_PLANE = {"displacement": {"x", "y"}, "stress": {"xx", "yy", "xy"}}


@dataclass(frozen=True, eq=False)
class FEResults:
    """Quantities at the nodes of a structure, for each load case.

    Attributes:
        node_ids: The id of each node, or its place from 0 if the files have no ids.
        quantities: By name. Displacement, rotation, stress and strain have those names, whatever
            the files call them. Their values have the shape (cases, nodes, components).
        mesh: Its points are those nodes. None if the files have no coordinates.
        times: The time, frequency or parameter of each case, or NaN.
        files: The file that each case is from.
        notes: A sentence on any files or nodes that were left out.
        case_ids: What the files call each case, if they name them all.
    """

    node_ids: np.ndarray
    quantities: dict[str, Quantity]
    mesh: Mesh | None
    times: np.ndarray
    files: tuple[str, ...]
    notes: tuple[str, ...] = ()
    case_ids: tuple[str, ...] = ()

    @property
    def components(self) -> list[str]:
        """The names of every quantity's components, in turn."""
        return [name for quantity in self.quantities.values() for name in quantity.components]

    @cached_property
    def values(self) -> np.ndarray:
        """Every quantity side by side, shape (cases, nodes, components)."""
        first, *others = (quantity.values for quantity in self.quantities.values())
        return np.concatenate([first, *others], axis=2) if others else first

    @cached_property
    def column_names(self) -> list[str]:
        """A name such as ``UX_17`` for each component of each node in turn."""
        components = self.components
        return [f"{name}_{node}" for node in self.node_ids.tolist() for name in components]

    def column_units(self) -> dict[str, str]:
        """Return the unit of each column that has one, by its name."""
        units = [q.unit for q in self.quantities.values() for _ in q.components]
        pairs = zip(self.column_names, units * len(self.node_ids), strict=True)
        return {name: unit for name, unit in pairs if unit}

    def stated_quantities(self) -> tuple[StatedQuantity, ...]:
        """Return what an ``OutputLayout`` needs to know of the quantities."""
        return tuple(
            StatedQuantity(name=name, components=list(q.components), axes=self._whole_axes(name))
            for name, q in self.quantities.items()
        )

    def _whole_axes(self, name: str) -> list[str]:
        """Return the axes of a displacement or stress, unless some that matter are not listed."""
        quantity = self.quantities[name]
        if name not in _IN_PLANE:
            return []
        if quantity.axes is None:
            count = len(quantity.components)
            return list(_AXES_BY_COUNT.get(count, ())) if name == "stress" else []
        has_all = quantity.axes in (VECTOR_AXES, TENSOR_AXES)
        is_plane = self.mesh is not None and not np.ptp(self.mesh.points[:, 2])
        is_whole = has_all or (is_plane and _IN_PLANE[name] <= set(quantity.axes))
        return list(quantity.axes) if is_whole else []

    def table(self) -> pd.DataFrame:
        """Return a row for each case, with columns such as ``UX_17``.

        Returns:
            Shape (cases, nodes × components), with every component of each node in turn.
        """
        return pd.DataFrame(self.values.reshape(len(self.values), -1), columns=self.column_names)

    def _at(self, nodes: np.ndarray, mesh: Mesh | None) -> Self:
        quantities = {n: replace(q, values=q.values[:, nodes]) for n, q in self.quantities.items()}
        return replace(self, node_ids=self.node_ids[nodes], quantities=quantities, mesh=mesh)

    def select(self, names: Sequence[str]) -> Self:
        """Return these quantities alone, without the nodes where one has no result in any case.

        Args:
            names: Keys of ``quantities``.

        Returns:
            The results, with a note that counts any such nodes.

        Raises:
            ValueError: If no node is left.
        """
        selected = replace(self, quantities={name: self.quantities[name] for name in names})
        solved = np.ones(len(self.node_ids), bool)
        for quantity in selected.quantities.values():
            solved &= ~np.isnan(quantity.values).all(axis=(0, 2))
        if solved.all():
            return selected
        what = " and ".join(names)
        if not solved.any():
            raise ValueError(f"No node of {self.files[0]} has a result for {what}.")
        note = (
            f"Left out {(~solved).sum():,} of {len(solved):,} nodes, such as "
            f"{self.node_ids[~solved][0]}, which have no {what} in any case."
        )
        mesh = self.mesh and self.mesh.restricted_to(solved)
        return replace(selected._at(solved, mesh), notes=(*self.notes, note))

    def on_mesh(self, node_ids: np.ndarray, mesh: Mesh) -> Self:
        """Return these results on another mesh, less its nodes that they do not list.

        Args:
            node_ids: The id of each of the mesh's points.
            mesh: The mesh.

        Returns:
            The results, in the order of the mesh's points.

        Raises:
            ValueError: If it lacks one of these nodes.
        """
        if len(absent := np.setdiff1d(self.node_ids, node_ids)):
            raise ValueError(
                f"The file given for its mesh has other node ids: it lacks node {absent[0]} of "
                f"{self.files[0]}."
            )
        rows = pd.Index(self.node_ids).get_indexer(node_ids)
        return self._at(rows[rows >= 0], mesh.restricted_to(rows >= 0))
