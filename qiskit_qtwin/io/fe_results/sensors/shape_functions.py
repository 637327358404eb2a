"""The shape functions of a kind of cell, which VTK supplies, and the point of a cell at a place."""

import numpy as np
from scipy.optimize import nnls

from ..cell_kinds import shape_of
from ..mesh import Mesh
from ..vtk_grid import vtk_grid

# Central differences are exact for quadratic cells, so the step only has to keep rounding small.
_STEP = 1e-4
_MOST_ITERATIONS = 20
_CONVERGED = 1e-9
_UNIT_CUBE = np.indices((2, 2, 2), float).reshape(3, -1).T


def nearest_in_hull(offsets: np.ndarray) -> np.ndarray:
    """Return the weights of the point nearest to the origin in the convex hull of some points.

    This is least-distance programming: non-negative least squares with a row of ones appended gives
    those weights, up to a factor.

    Args:
        offsets: The points, shape (points, 3).

    Returns:
        Shape (points,); they sum to 1.
    """
    scaled = offsets.T / (np.abs(offsets).max() or 1)
    weights, _ = nnls(np.vstack([scaled, np.ones(len(offsets))]), [0, 0, 0, 1])
    return weights / weights.sum()


class ShapeFunctions:
    """The interpolation within one kind of cell, in its parametric coordinates.

    Attributes:
        dimension: 1 for a beam, 2 for a shell or a plane element, and 3 for a solid.
        centre: The parametric coordinates of its middle, shape (3,).
    """

    def __init__(self, kind: str, node_count: int) -> None:
        self._node_count = node_count
        self._grid = vtk_grid(Mesh(np.zeros((node_count, 3)), {kind: np.arange(node_count)[None]}))
        self._cell = self._grid.GetCell(0)
        self.dimension: int = self._cell.GetCellDimension()
        # VTK's pyramid is a cube whose top is collapsed.
        nodes = np.reshape(self._cell.GetParametricCoords(), (-1, 3))
        self._domain = _UNIT_CUBE if shape_of(kind) == "pyramid" else nodes
        self.centre: np.ndarray = self._domain.mean(axis=0)

    def values(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the weight of each node at parametric coordinates; shape (nodes,)."""
        weights = [0.0] * self._node_count
        self._cell.InterpolateFunctions(coordinates.tolist(), weights)
        return np.array(weights)

    def derivatives(self, coordinates: np.ndarray) -> np.ndarray:
        """Return those weights' parametric derivatives; shape (dimension, nodes)."""
        steps = _STEP * np.eye(3)[: self.dimension]
        changes = [self.values(coordinates + s) - self.values(coordinates - s) for s in steps]
        return np.array(changes) / (2 * _STEP)

    def nearest(self, points: np.ndarray, place: np.ndarray) -> np.ndarray:
        """Return the parametric coordinates of a cell's nearest point to a place, by Gauss–Newton.

        Args:
            points: The cell's nodes, shape (nodes, 3).
            place: Shape (3,).

        Returns:
            Shape (3,).
        """
        offsets = points - place
        coordinates = self.centre
        for _ in range(_MOST_ITERATIONS):
            jacobian = self.derivatives(coordinates) @ offsets
            towards = (self._domain - coordinates)[:, : self.dimension]
            linearised = self.values(coordinates) @ offsets + towards @ jacobian
            step = nearest_in_hull(linearised) @ self._domain - coordinates
            coordinates = coordinates + step
            if np.abs(step).max() < _CONVERGED:
                break
        return coordinates
