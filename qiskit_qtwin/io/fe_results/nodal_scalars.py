"""One number for each node, worked out from a twin's outputs, with an interval that holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np


@dataclass(frozen=True, eq=False)
class NodalScalar:
    """A component, or the Euclidean norm of some linear terms in the components, at each node.

    Attributes:
        symbol: Starts the name of its columns in a table, such as ``UX`` or ``MISES``.
        node_ids: The id of each node, shape (nodes,).
        columns: The outputs that it is made of, shape (nodes, components).
        unit: That of its values, if the files state it.
        terms: The matrix T, shape (terms, components), of a magnitude ``norm(T @ components)``;
            None for a plain component.
    """

    symbol: str
    node_ids: np.ndarray
    columns: np.ndarray
    unit: str | None = None
    terms: np.ndarray | None = None

    @property
    def is_magnitude(self) -> bool:
        """Whether it is never negative."""
        return self.terms is not None

    @property
    def labels(self) -> list[str]:
        """A name such as ``MISES_17`` for each node."""
        return [f"{self.symbol}_{node}" for node in self.node_ids.tolist()]

    def values(self, field: np.ndarray) -> np.ndarray:
        """Return its value at each node.

        Args:
            field: A twin's outputs, shape (..., outputs).

        Returns:
            Shape (..., nodes).
        """
        return self._combine(field, self.terms)

    def half_widths(self, half_width: np.ndarray) -> np.ndarray:
        """Return the half-width of its interval at each node.

        By the triangle inequality, errors e move a magnitude by at most ``norm(T @ e)``, and that
        is at most ``norm(abs(T) @ h)`` if they lie within the half-widths h. So the interval holds
        whenever those of the components do. For Gaussian errors of any correlation it also keeps
        their coverage, if that is 80% or more.

        Args:
            half_width: Those of a twin's outputs, shape (..., outputs).

        Returns:
            Shape (..., nodes).
        """
        return self._combine(half_width, None if self.terms is None else np.abs(self.terms))

    def bounds(self, field: np.ndarray, half_width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper end of its interval at each node.

        Args:
            field: A twin's outputs, shape (..., outputs).
            half_width: The half-widths of their intervals, of the same shape.

        Returns:
            Two arrays of shape (..., nodes). A magnitude's lower end is never negative.
        """
        values = self.values(field)
        widths = self.half_widths(half_width)
        lower = values - widths
        return (lower.clip(min=0) if self.is_magnitude else lower), values + widths

    def _combine(self, outputs: np.ndarray, terms: np.ndarray | None) -> np.ndarray:
        components = np.take(outputs, self.columns, axis=-1)
        if terms is None:
            return components[..., 0]
        combined = components @ terms.T
        return np.sqrt(np.einsum("...i,...i->...", combined, combined))


def von_mises_terms(axes: Sequence[str]) -> np.ndarray:
    """Return the matrix T for which ``norm(T @ stress)`` is the von Mises stress.

    Its square is half the sum of the squared differences of the normal stresses, plus three times
    the sum of the squared shear stresses.

    Args:
        axes: The direction of each component, such as ``xx`` or ``xy``. An absent one is zero.

    Returns:
        Shape (6, components).
    """

    def picker(direction: str) -> np.ndarray:
        return np.array([axis == direction for axis in axes], float)

    normal = [(picker(a) - picker(b)) / sqrt(2) for a, b in combinations(("xx", "yy", "zz"), 2)]
    shear = [sqrt(3) * picker(direction) for direction in ("xy", "yz", "xz")]
    return np.array(normal + shear)
