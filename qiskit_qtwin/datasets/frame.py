"""A linear 3D frame of square hollow steel sections, on PyNiteFEA."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csc_matrix
from scipy.sparse.linalg import splu

if TYPE_CHECKING:
    from Pynite import FEModel3D

# Structural steel, in Pa and kg/m³.
YOUNG = 210e9
POISSON = 0.3
_DENSITY = 7850


@dataclass(frozen=True, eq=False)
class Frame:
    """Beams between nodes, in metres and newtons. A node has 3 displacements and 3 rotations.

    Attributes:
        nodes: Coordinates, shape (nodes, 3).
        elements: The two nodes of each beam.
        sections: Outer width and wall thickness of each beam.
        fixed: The nodes that neither move nor turn.
    """

    nodes: np.ndarray
    elements: np.ndarray
    sections: np.ndarray
    fixed: np.ndarray

    def to_pynite(self) -> "FEModel3D":
        """Return the unloaded ``FEModel3D``; nodes and members are named by their index."""
        from Pynite import FEModel3D  # Slow to import, and needed only to generate data.

        model = FEModel3D()
        model.add_material("steel", YOUNG, YOUNG / (2 + 2 * POISSON), POISSON, _DENSITY)
        for index, point in enumerate(self.nodes):
            model.add_node(str(index), *point)
        for index, ((start, end), (width, wall)) in enumerate(
            zip(self.elements, self.sections, strict=True)
        ):
            hole = width - 2 * wall
            bending = (width**4 - hole**4) / 12
            torsion = wall * (width - wall) ** 3
            model.add_section(str(index), width**2 - hole**2, bending, bending, torsion)
            model.add_member(str(index), str(start), str(end), "steel", str(index))
        for node in self.fixed:
            model.def_support(str(node), *[True] * 6)
        return model

    @cached_property
    def stiffness(self) -> csc_matrix:
        """The sparse stiffness matrix, supports included."""
        model = self.to_pynite()
        # An analysis of no load case splits the members and numbers the freedoms.
        model.analyze_linear(check_stability=False, combo_tags=[])
        return model.Ke(check_stability=False).tocsc()

    @cached_property
    def spans(self) -> np.ndarray:
        """The vector along each beam."""
        return self.nodes[self.elements[:, 1]] - self.nodes[self.elements[:, 0]]

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """Return the displacements and rotations under nodal loads.

        Args:
            loads: Forces and moments, shape (cases, nodes, 6).

        Returns:
            The same shape, in metres and radians.
        """
        free = np.ones((len(self.nodes), 6), dtype=bool)
        free[self.fixed] = False
        flat = free.ravel()
        response = np.zeros(loads.shape)
        response[:, free] = splu(self.stiffness[flat][:, flat]).solve(loads[:, free].T).T
        return response

    def line_load(self, elements: np.ndarray, force: np.ndarray) -> np.ndarray:
        """Nodal loads, shape (nodes, 6), equal to a uniform ``force`` per metre on ``elements``."""
        spans = self.spans[elements]
        lengths = np.linalg.norm(spans, axis=1, keepdims=True)
        half = lengths * force / 2
        moment = lengths * np.cross(spans, force) / 12
        loads = np.zeros((len(self.nodes), 6))
        np.add.at(loads, self.elements[elements, 0], np.hstack([half, moment]))
        np.add.at(loads, self.elements[elements, 1], np.hstack([half, -moment]))
        return loads
