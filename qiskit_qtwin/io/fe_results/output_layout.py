"""Which of a twin's outputs belongs to which quantity, node and component."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict

import numpy as np

from .nodal_scalars import NodalScalar, von_mises_terms
from .quantity import TENSOR_AXES, VECTOR_AXES, component_names

VON_MISES = "von_mises"
_UNNAMED = "field"
_USUAL_AXES = {
    "displacement": VECTOR_AXES,
    "rotation": VECTOR_AXES,
    "stress": TENSOR_AXES,
    "strain": TENSOR_AXES,
}


class StatedQuantity(TypedDict):
    """What the files say of a quantity, in the form that a model file keeps.

    Attributes:
        name: Such as ``stress``.
        components: The name of each, such as ``SXY``.
        axes: The direction of each, such as ``xy``. Empty unless the directions are known and
            every other component is zero, since a magnitude needs that.
    """

    name: str
    components: list[str]
    axes: list[str]


def _usual_quantities(lower_case: bool) -> list[StatedQuantity]:
    """Return the quantities that outputs are recognised as by their names alone."""
    return [
        StatedQuantity(
            name=kind,
            components=[c.lower() if lower_case else c for c in component_names(kind, axes)],
            axes=list(axes),
        )
        for kind, axes in _USUAL_AXES.items()
    ]


@dataclass(frozen=True, eq=False)
class NodalQuantity:
    """The outputs that hold one quantity, with the same components at each node.

    Attributes:
        components: The name of each, such as ``UX``.
        node_ids: The id of each node, shape (nodes,).
        columns: The index of each among the outputs, shape (nodes, components).
        unit: That of every component, if the files state it.
        axes: The direction of each component; empty if a magnitude cannot be made of them.
    """

    components: tuple[str, ...]
    node_ids: np.ndarray
    columns: np.ndarray
    unit: str | None
    axes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class OutputLayout:
    """The meaning of a twin's outputs.

    Attributes:
        groups: The indices of the outputs of each quantity; every output is in one group. Outputs
            of no known quantity are grouped by their unit, or else as ``field``.
        quantities: The groups that have the same components at each of their nodes.
        stated: What the files said of the quantities.
    """

    groups: dict[str, np.ndarray]
    quantities: dict[str, NodalQuantity]
    stated: tuple[StatedQuantity, ...] = ()

    @classmethod
    def of(
        cls,
        outputs: Sequence[str] | int,
        units: Mapping[str, str] | None = None,
        stated: Iterable[StatedQuantity] = (),
    ) -> Self:
        """Sort outputs by quantity.

        Args:
            outputs: Their names, such as ``UX_17``; or their number, if they have no names.
            units: By output name, where they are stated.
            stated: The quantities of the files that they are from. By default the usual names of
                displacements, rotations, stresses and strains are recognised.

        Returns:
            Their layout.
        """
        stated = tuple(stated)
        if isinstance(outputs, int):
            return cls({_UNNAMED: np.arange(outputs)}, {}, stated)
        units = units or {}
        known = stated or _usual_quantities(lower_case=outputs[0].islower())
        owners = {name: quantity["name"] for quantity in known for name in quantity["components"]}
        groups = defaultdict(list)
        # The index of each output, by its component and then its node.
        indices: dict[str, dict[int, int]] = defaultdict(dict)
        for index, name in enumerate(outputs):
            component, _, node = name.rpartition("_")
            if component in owners and node.isdecimal():
                groups[owners[component]].append(index)
                indices[component][int(node)] = index
            else:
                groups[units.get(name, _UNNAMED)].append(index)
        found = {q["name"]: _nodal_quantity(q, indices, outputs, units) for q in known}
        return cls(
            {name: np.array(members) for name, members in groups.items()},
            {name: quantity for name, quantity in found.items() if quantity},
            stated,
        )

    def to_json(self) -> list[StatedQuantity]:
        """Return what ``of`` needs besides the outputs' names and units, for a model file."""
        return list(self.stated)

    @cached_property
    def scalars(self) -> dict[str, NodalScalar]:
        """By name: each component, the size of the ``displacement``, and ``von_mises`` stress."""
        scalars = {
            name: NodalScalar(name, quantity.node_ids, quantity.columns[:, [index]], quantity.unit)
            for quantity in self.quantities.values()
            for index, name in enumerate(quantity.components)
        }
        if (moved := self.quantities.get("displacement")) and moved.axes:
            scalars["displacement"] = _magnitude("USUM", moved, np.eye(len(moved.axes)))
        if (stress := self.quantities.get("stress")) and stress.axes:
            scalars[VON_MISES] = _magnitude("MISES", stress, von_mises_terms(stress.axes))
        return scalars

    @property
    def derived_labels(self) -> list[str]:
        """The names of the columns that ``with_derived`` adds, such as ``MISES_17``."""
        return self.scalars[VON_MISES].labels if VON_MISES in self.scalars else []

    def with_derived(self, field: np.ndarray) -> np.ndarray:
        """Return the outputs, followed by the von Mises stress of each node if they give it.

        Args:
            field: Shape (rows, outputs).

        Returns:
            Shape (rows, outputs + derived labels).
        """
        if VON_MISES not in self.scalars:
            return field
        return np.hstack([field, self.scalars[VON_MISES].values(field)])

    def with_derived_half_widths(self, half_width: np.ndarray) -> np.ndarray:
        """Return the half-widths of the columns of ``with_derived``.

        Args:
            half_width: Those of the outputs, shape (rows, outputs).

        Returns:
            Shape (rows, outputs + derived labels).
        """
        if VON_MISES not in self.scalars:
            return half_width
        return np.hstack([half_width, self.scalars[VON_MISES].half_widths(half_width)])


def _magnitude(symbol: str, quantity: NodalQuantity, terms: np.ndarray) -> NodalScalar:
    return NodalScalar(symbol, quantity.node_ids, quantity.columns, quantity.unit, terms)


def _nodal_quantity(
    stated: StatedQuantity,
    indices: Mapping[str, Mapping[int, int]],
    outputs: Sequence[str],
    units: Mapping[str, str],
) -> NodalQuantity | None:
    """Return a quantity's outputs, unless it has none or they differ in their nodes or units."""
    components = [name for name in stated["components"] if name in indices]
    if not components:
        return None
    nodes = indices[components[0]].keys()
    if any(indices[name].keys() != nodes for name in components):
        return None
    columns = [[indices[name][node] for node in nodes] for name in components]
    own_units = {units.get(outputs[index]) for row in columns for index in row} if units else {None}
    if len(own_units) > 1:
        return None
    return NodalQuantity(
        components=tuple(components),
        node_ids=np.array(list(nodes)),
        columns=np.array(columns).T.copy(),
        unit=own_units.pop(),
        axes=tuple(stated["axes"]) if components == stated["components"] else (),
    )
