"""One quantity on the part of a mesh where it has results."""

from functools import cached_property
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from ..mesh import Mesh
from ..quantity import Quantity
from .locating import Locator
from .scattered import NEIGHBOURS, is_among

# A weight under this share of the largest is rounding, and needs no result.
_NEGLIGIBLE = 1e-6


class NodalField:
    """A quantity, and the search for places among the nodes that have it.

    Attributes:
        quantity: Its values on every node of the results.
        nodes: The index in the results of each node of ``locator.mesh``.
        locator: Finds the cells around a place.
    """

    def __init__(self, quantity: Quantity, mesh: Mesh) -> None:
        solved = ~np.isnan(quantity.values).all(axis=(0, 2))
        self.quantity = quantity
        self.nodes = np.flatnonzero(solved)
        self.locator = Locator(mesh if solved.all() else mesh.restricted_to(solved))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.locator.mesh.points, balanced_tree=False)

    def neighbours(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes around a place, nearest first, and their offsets from it."""
        count = min(NEIGHBOURS, len(self.nodes))
        near = np.atleast_1d(self._tree.query(place, count)[1])
        return near, self.locator.mesh.points[near] - place

    def is_among_loose_nodes(self, place: np.ndarray, nearer_than: float = np.inf) -> bool:
        """Return whether the nearest node is in no cell, and the place lies among such nodes."""
        if self.locator.in_a_cell.all():
            return False
        near, offsets = self.neighbours(place)
        is_loose = not self.locator.in_a_cell[near[0]]
        return bool(is_loose and np.linalg.norm(offsets[0]) < nearer_than and is_among(offsets))


def weighted_sum(
    quantity: Quantity, nodes: np.ndarray, weights: np.ndarray, axes: tuple[str, ...]
) -> tuple[np.ndarray, list[str]]:
    """Return a weighted sum of a quantity's components in each case, and the axes that it lacks.

    Args:
        quantity: With values of shape (cases, nodes, components).
        nodes: The indices of some of its nodes.
        weights: Shape (those nodes, axes).
        axes: The direction of each column of ``weights``.

    Returns:
        Shape (cases,); and the axes that have weight, but which the quantity has no values along.
    """
    needed = np.abs(weights).max(axis=0) > _NEGLIGIBLE * np.abs(weights).max()
    stored = quantity.axes or ()
    absent = [axis for axis in compress(axes, needed) if axis not in stored]
    own_weights = weights[:, [axes.index(axis) for axis in stored]]
    values = np.where(own_weights != 0, quantity.values[:, nodes], 0)
    return np.einsum("cna,na->c", values, own_weights), absent
