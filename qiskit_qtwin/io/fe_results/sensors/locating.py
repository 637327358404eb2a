"""Finding the cells that a sensor is in or on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..cell_kinds import corner_count, vtk_number
from ..mesh import Mesh, as_linear
from .shape_functions import ShapeFunctions

# How far from a cell a sensor may be, by the cell's dimension: the larger of a share of the model's
# size and a share of the cell's. A beam's flange lies half its depth from its axis, and a shell's
# face half its thickness from its middle; a solid only has the gaps that facets leave on a curve.
_REACH_OF_MODEL = {1: 0.06, 2: 0.01, 3: 0.005}
_REACH_OF_CELL = {1: 0.0, 2: 0.25, 3: 0.1}
# A place this near to a cell, as a share of its size, is in it: files round their coordinates.
_TOUCHING = 1e-3
# A curved cell may bulge past its nodes by this share of its size.
_BULGE = 0.05
# Near a joint, the member that suits a sensor may be this many times as far as the nearest one.
_DETOUR = 3.0
# Derivatives are taken this far inside, since a collapsed corner has none.
_INSIDE = 1e-6


@dataclass(frozen=True, eq=False)
class Site:
    """The point of one cell that is nearest to a sensor.

    Attributes:
        nodes: The indices of the cell's nodes in the mesh.
        points: Their coordinates, shape (nodes, 3).
        shape: The cell's shape functions.
        coordinates: The point's parametric coordinates.
        place: The sensor's own coordinates.
    """

    nodes: np.ndarray
    points: np.ndarray
    shape: ShapeFunctions
    coordinates: np.ndarray
    place: np.ndarray

    @cached_property
    def weights(self) -> np.ndarray:
        """The share of each node in a value at the point, shape (nodes,)."""
        return self.shape.values(self.coordinates)

    @cached_property
    def offset(self) -> np.ndarray:
        """From the point to the sensor, shape (3,)."""
        return self.weights @ (self.place - self.points)

    @property
    def distance(self) -> float:
        """The length of ``offset``."""
        return float(np.linalg.norm(self.offset))

    @property
    def size(self) -> float:
        """The diagonal of the cell's bounding box."""
        return float(np.linalg.norm(np.ptp(self.points, axis=0)))

    @property
    def tolerance(self) -> float:
        """The distance within which a place counts as being in the cell."""
        return _TOUCHING * self.size

    @cached_property
    def gradients(self) -> np.ndarray:
        """The share of each node in a value's gradient within the cell, shape (3, nodes)."""
        inside = self.coordinates + _INSIDE * (self.shape.centre - self.coordinates)
        derivatives = self.shape.derivatives(inside)
        return np.linalg.pinv(derivatives @ (self.points - self.place)) @ derivatives

    @cached_property
    def projector(self) -> np.ndarray:
        """Projects a direction on a beam's axis or a shell's plane, shape (3, 3)."""
        return self.gradients @ (self.points - self.place)


def fullest(sites: list[Site]) -> list[Site]:
    """Return the sites of the highest dimension; meshers also list the faces of solids."""
    dimension = max((site.shape.dimension for site in sites), default=0)
    return [site for site in sites if site.shape.dimension == dimension]


class Locator:
    """Finds places among the cells of a mesh.

    Attributes:
        mesh: That mesh.
        size: The diagonal of its bounding box.
        in_a_cell: For each node, whether a cell with shape functions has it.
        in_a_solid: The same for solid cells.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.size = float(np.linalg.norm(np.ptp(mesh.points, axis=0)))
        self.in_a_cell = np.zeros(len(mesh.points), bool)
        self.in_a_solid = np.zeros(len(mesh.points), bool)
        self._blocks = []
        for kind, cells in mesh.cells.items():
            if not corner_count(kind):
                continue
            if not vtk_number(kind):
                kind, cells = as_linear(kind, cells)
            block = _Block(mesh.points, cells, ShapeFunctions(kind, cells.shape[1]), self.size)
            self._blocks.append(block)
            self.in_a_cell[cells] = True
            self.in_a_solid[cells] |= block.shape.dimension == 3

    def sites(self, place: np.ndarray, suits: Callable[[Site], bool] | None = None) -> list[Site]:
        """Return the nearest cell to a place, and those that are as near, as at a shared node.

        Args:
            place: Shape (3,).
            suits: Which cells may be taken; by default all.

        Returns:
            An empty list if no such cell is within reach.
        """
        candidates = [(*found, block) for block in self._blocks for found in block.near(place)]
        candidates.sort(key=lambda candidate: candidate[0])
        sites = []
        limit = np.inf
        for least_distance, index, block in candidates:
            if least_distance > limit:
                break
            nodes = block.cells[index]
            points = self.mesh.points[nodes]
            site = Site(nodes, points, block.shape, block.shape.nearest(points, place), place)
            if site.distance > block.reach[index]:
                continue
            is_taken = suits is None or suits(site)
            limit = min(limit, site.distance * (1 if is_taken else _DETOUR) + site.tolerance)
            if is_taken:
                sites.append(site)
        return [site for site in sites if site.distance <= limit]


class _Block:
    """The bounding boxes of the cells of one kind."""

    def __init__(
        self, points: np.ndarray, cells: np.ndarray, shape: ShapeFunctions, model_size: float
    ) -> None:
        self.cells = cells
        self.shape = shape
        lowest = points[cells[:, 0]]
        highest = lowest.copy()
        for nodes in cells.T[1:]:
            np.minimum(lowest, points[nodes], out=lowest)
            np.maximum(highest, points[nodes], out=highest)
        sizes = np.linalg.norm(highest - lowest, axis=1)
        self.reach = np.maximum(
            _REACH_OF_MODEL[shape.dimension] * model_size, _REACH_OF_CELL[shape.dimension] * sizes
        )
        self._centres = (lowest + highest) / 2
        self._half_sides = (highest - lowest) / 2 + _BULGE * sizes[:, None]
        self._radius = (np.linalg.norm(self._half_sides, axis=1) + self.reach).max()
        self._tree = KDTree(self._centres, balanced_tree=False)

    def near(self, place: np.ndarray) -> list[tuple[float, int]]:
        """Return the distance to each box that is within reach, and the index of its cell."""
        indices = np.array(self._tree.query_ball_point(place, self._radius), int)
        outside = np.abs(self._centres[indices] - place) - self._half_sides[indices]
        distances = np.linalg.norm(outside.clip(min=0), axis=1)
        within = distances <= self.reach[indices]
        return list(zip(distances[within].tolist(), indices[within].tolist(), strict=True))
