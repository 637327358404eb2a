"""The quantities that the page can show, each as named values with units and limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np

from ....io.fe_results.nodal_scalars import NodalScalar
from ....io.fe_results.output_layout import VON_MISES
from ....io.units import UnitError, conversion
from ...regressor import QMLPRegressor
from ..alarming.thresholds import Limit

DISPLACEMENT = "displacement"
_ALL = "*"
_DERIVED_TITLES = {DISPLACEMENT: "Displacement, size", VON_MISES: "Stress, von Mises"}
_DERIVED_FROM = {DISPLACEMENT: DISPLACEMENT, VON_MISES: "stress"}


class NamedValue(TypedDict):
    """One output in one reading, in the model's unit. A limit of infinity is none."""

    name: str
    value: float
    lower: float
    upper: float
    unit: str
    limit: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Display:
    """One entry of the page's menu, such as a component of the stress.

    Attributes:
        name: Its key in requests.
        title: Its words in the menu.
        quantity: What it is a component or the size of, such as ``stress``.
        scalar: How its values follow from the twin's outputs.
        names: The name of each value.
        units: The unit of each, or "".
        limits: The lowest threshold on each, or infinity.
        is_on_mesh: Whether it has one value for each point of the mesh, in their order.
    """

    name: str
    title: str
    quantity: str
    scalar: NodalScalar
    names: np.ndarray
    units: np.ndarray
    limits: np.ndarray
    is_on_mesh: bool

    def restricted_to(self, kept: np.ndarray | list[int]) -> Self:
        """Return the display of the values that these indices, or this mask, keep."""
        scalar = replace(
            self.scalar, node_ids=self.scalar.node_ids[kept], columns=self.scalar.columns[kept]
        )
        return replace(
            self,
            scalar=scalar,
            names=self.names[kept],
            units=self.units[kept],
            limits=self.limits[kept],
            is_on_mesh=False,
        )

    def named_values(self, field: np.ndarray, half_width: np.ndarray) -> list[NamedValue]:
        """Return its values for one reading's outputs and half-widths, shape (outputs,)."""
        values = self.scalar.values(field)
        widths = self.scalar.half_widths(half_width)
        lower = np.maximum(values - widths, 0 if self.scalar.is_magnitude else -np.inf)
        return [
            NamedValue(
                name=self.names[index],
                value=values[index],
                lower=lower[index],
                upper=values[index] + widths[index],
                unit=self.units[index],
                limit=self.limits[index],
            )
            for index in range(len(values))
        ]


class Displays:
    """A twin's displays, in the order of the menu.

    Args:
        twin: The model.
        limits: The thresholds on it.
    """

    def __init__(self, twin: QMLPRegressor, limits: Sequence[Limit]) -> None:
        displays = sorted(
            _displays_of(twin, limits), key=lambda each: (not each.is_on_mesh, each.name != _ALL)
        )
        self._by_name = {each.name: each for each in displays}

    def __iter__(self) -> Iterator[Display]:
        return iter(self._by_name.values())

    def get(self, name: str | None) -> Display:
        """Return the display of a name, or the first for None.

        Raises:
            ValueError: If there is none of this name.
        """
        if name is not None and name not in self._by_name:
            raise ValueError(f"There is no quantity {name!r}.")
        return next(iter(self)) if name is None else self._by_name[name]

    def with_siblings(self, display: Display) -> list[Display]:
        """Return a display, then the other components of its quantity, and its size."""
        kind = (display.quantity, display.is_on_mesh)
        siblings = [each for each in self if (each.quantity, each.is_on_mesh) == kind]
        return sorted(siblings, key=lambda each: each is not display)


def _displays_of(twin: QMLPRegressor, limits: Sequence[Limit]) -> list[Display]:
    labels = np.array(twin.output_labels(), object)
    units = np.array([twin.units_.get(name, "") for name in labels], object)
    output_limits = np.full(len(labels), np.inf)
    for limit in limits:
        if limit.outputs is not None:
            output_limits[limit.outputs] = np.minimum(output_limits[limit.outputs], limit.sizes)
    points = 0 if twin.mesh_ is None else len(twin.mesh_.points)

    def display(name: str, title: str, quantity: str, scalar: NodalScalar) -> Display:
        columns = scalar.columns[:, 0]
        own_limits = [limit.sizes for limit in limits if limit.scalar == name]
        derived_limits = np.min([np.full(len(columns), np.inf), *own_limits], axis=0)
        return Display(
            name=name,
            title=title,
            quantity=quantity,
            scalar=scalar,
            names=np.array(scalar.labels, object) if scalar.is_magnitude else labels[columns],
            units=units[columns],
            limits=derived_limits if scalar.is_magnitude else output_limits[columns],
            is_on_mesh=len(columns) == points,
        )

    displays = [
        display(name, title, quantity, scalar)
        for name, title, quantity, scalar in _nodal_scalars(twin, labels, units)
    ]
    indices = np.arange(len(labels))
    everything = display(_ALL, "All outputs", "output", NodalScalar("", indices, indices[:, None]))
    return [*displays, replace(everything, is_on_mesh=False)]


def _nodal_scalars(
    twin: QMLPRegressor, labels: np.ndarray, units: np.ndarray
) -> Iterator[tuple[str, str, str, NodalScalar]]:
    """Yield the name, title, quantity and scalar of each field; a size precedes its components."""
    scalars = twin.layout_.scalars
    for quantity, nodal in twin.layout_.quantities.items():
        for name, source in _DERIVED_FROM.items():
            if source == quantity and name in scalars:
                yield name, _DERIVED_TITLES[name], quantity, scalars[name]
        for name in nodal.components:
            yield name, f"{quantity[0].upper()}{quantity[1:]}, {name}", quantity, scalars[name]
    if scalars or twin.mesh_ is None or len(labels) % len(twin.mesh_.points):
        return
    # Outputs with no known names are the same components of each node in turn.
    nodes = np.arange(len(twin.mesh_.points))
    columns = np.arange(len(labels)).reshape(len(nodes), -1)
    is_vector = columns.shape[1] in (2, 3) and len(set(units)) == 1 and _may_be_length(units[0])
    quantity = DISPLACEMENT if is_vector else "output"
    if is_vector:
        size = NodalScalar("USUM", nodes, columns, units[0], np.eye(columns.shape[1]))
        yield DISPLACEMENT, _DERIVED_TITLES[DISPLACEMENT], quantity, size
    for index in range(columns.shape[1]):
        title = f"{quantity.capitalize()}, component {index + 1}"
        yield str(index), title, quantity, NodalScalar("", nodes, columns[:, [index]])


def _may_be_length(unit: str) -> bool:
    try:
        conversion(unit, "m")
    except UnitError:
        return False
    return True
