"""One step of a result file, which is what every format's reader gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .mesh import Mesh
from .quantity import VECTOR_AXES, Quantity, kind_of

Loader = Callable[[], Quantity]
"""Reads a quantity when it is asked for, since a file may hold dozens."""


@dataclass(frozen=True, eq=False)
class Step:
    """The results of one load case, time or mode.

    Attributes:
        quantities: By their names in the file, each with a row for each node.
        node_ids: The id of each node, or None if the file has none.
        mesh: Its points are those same nodes.
        time: The step's time, frequency or parameter.
        defaults: The quantities to use if none is asked for; if empty, the displacement.
        notes: A sentence on each part of the file that was set aside.
        case_id: What the file calls the load case, if it says.
    """

    quantities: Mapping[str, Loader]
    node_ids: np.ndarray | None = None
    mesh: Mesh | None = None
    time: float | None = None
    defaults: Sequence[str] = ()
    notes: Sequence[str] = ()
    case_id: str = ""

    def find(self, wanted: str) -> list[str]:
        """Return the quantities with that name, or else those that it is another name for."""
        if wanted in self.quantities:
            return [wanted]
        kind = kind_of(wanted)
        keys = {name: name.casefold() for name in self.quantities}
        return (
            [name for name, key in keys.items() if key == wanted.casefold()]
            or [name for name in keys if kind and kind_of(name) == kind]
            or [name for name, key in keys.items() if kind == "displacement" and key[:4] == "disp"]
        )


def _from_columns(kind: str, load: Callable[[], np.ndarray], columns: slice) -> Quantity:
    return Quantity.along_axes(kind, np.asarray(load(), float)[:, columns], VECTOR_AXES)


def array_loaders(
    name: str, width: int, load: Callable[[], np.ndarray], labels: Sequence[str] = ()
) -> dict[str, Loader]:
    """Return the quantities in a named array of ``width`` components.

    There are two in a displacement of six components, which is how beams and shells are stored.
    """
    if width == 6 and kind_of(name) == "displacement":
        return {
            name: partial(_from_columns, "displacement", load, slice(3)),
            "rotation": partial(_from_columns, "rotation", load, slice(3, 6)),
        }
    return {name: lambda: Quantity.from_array(name, load(), labels)}


def positions(node_ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the index in ``node_ids`` of each wanted id, in an array of the same shape.

    Raises:
        ValueError: If one is not there.
    """
    order = np.argsort(node_ids, kind="stable")
    found = order[np.searchsorted(node_ids, wanted, sorter=order).clip(max=len(order) - 1)]
    if (unknown := node_ids[found] != wanted).any():
        raise ValueError(f"node {wanted[unknown][0]} is used, but not defined")
    return found


def mean_at_nodes(count: int, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average the rows of ``values`` that belong to each of ``count`` nodes.

    Args:
        count: The number of nodes.
        nodes: The index of each row's node.
        values: Shape (rows, components). NaN counts as no value.

    Returns:
        Shape (count, components), with NaN where a node has no value.
    """
    means = np.full((count, values.shape[1]), np.nan)
    for mean, column in zip(means.T, values.T, strict=True):
        known = ~np.isnan(column)
        counts = np.bincount(nodes[known], minlength=count)
        np.divide(np.bincount(nodes[known], column[known], count), counts, mean, where=counts > 0)
    return means
