"""The angles of a layout that give a chosen orthogonal matrix, and back."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .layout import Layout
from .spd import real_array

# How far the Gram matrix may be from the identity; a single-precision matrix must pass.
_ORTHOGONALITY_TOLERANCE = 1e-4


def angles_from_matrix(matrix: ArrayLike, layout: str = "pyramid") -> tuple[Layout, np.ndarray]:
    """Return the reconfigurable beam splitter (RBS) gates and angles of an orthogonal matrix.

    Args:
        matrix: Shape (outputs, inputs), with orthonormal rows or columns.
        layout: ``"pyramid"``, or for a square matrix ``"brick"``, which is half as deep.

    Returns:
        The layout, with ``reflect`` set if the determinant is −1; and its angles, in radians.

    Raises:
        ValueError: If the matrix is not orthogonal, or the layout cannot reach every such matrix.

    Examples:
        >>> layout, angles = angles_from_matrix([[0, -1], [1, 0]])
        >>> layout.pairs.tolist(), np.degrees(angles).round().tolist()
        ([[0, 1]], [90.0])
    """
    matrix = real_array(matrix, "matrix")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"Expected a matrix, got shape {matrix.shape}.")
    outputs, inputs = matrix.shape
    found = Layout.of(layout, inputs, outputs)
    if found.name != "pyramid" and (found.name != "brick" or inputs != outputs):
        raise ValueError(
            f"Cannot find the angles of a {inputs}-to-{outputs} {found.name} layout. "
            "Use a pyramid, or a square brick."
        )
    work = np.array(matrix if outputs > inputs else matrix.T, order="C")
    if (error := np.abs(work.T @ work - np.eye(work.shape[1])).max()) > _ORTHOGONALITY_TOLERANCE:
        raise ValueError(f"The matrix is not orthogonal: its Gram matrix is off by {error:.2g}.")
    if not found.num_gates:
        return replace(found, reflect=bool(work[0, 0] < 0)), np.empty(0)

    if found.name == "brick":
        stack, reflects = brick_angles(matrix[None])
        return replace(found, reflect=bool(reflects[0])), stack[0]

    from .decomposition_kernel import absorb_signs, clear_as_pyramid  # Loads numba.

    lowers = np.empty(found.num_gates, np.int32)
    angles = np.empty(found.num_gates)
    clear_as_pyramid(work, lowers, angles)
    if inputs == outputs and absorb_signs(lowers, angles, np.sign(np.diag(work)), len(angles)):
        found = replace(found, reflect=True)
    elif outputs > inputs:
        lowers = lowers[::-1]
        angles = -angles[::-1]
    return found, _in_layout_order(found, lowers, angles)


def brick_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the angles of the brick that gives each of a stack of orthogonal matrices.

    Args:
        matrices: Shape (count, n, n), with n at least 2. They are trusted to be orthogonal.

    Returns:
        The angles, shape (count, gates); and whether each needs a Z on qubit 0 first.
    """
    from .decomposition_kernel import clear_as_bricks  # Loads numba.

    brick = Layout.of("brick", matrices.shape[-1])
    angles = np.empty((len(matrices), brick.num_gates))
    reflects = np.empty(len(matrices), bool)
    lowers = clear_as_bricks(np.array(matrices.mT, np.float64, order="C"), angles, reflects)
    return _in_layout_order(brick, lowers, angles), reflects


def layout_matrices(layout: Layout, angles: np.ndarray) -> np.ndarray:
    """Return a small layout's matrix for each of many sets of angles.

    Args:
        layout: The gates.
        angles: Shape (count, gates).

    Returns:
        Shape (count, qubits, qubits).
    """
    matrices = np.tile(np.eye(layout.num_qubits), (len(angles), 1, 1))
    matrices[:, 0, 0] = -1 if layout.reflect else 1
    for pair, cosine, sine in zip(layout.pairs, np.cos(angles.T), np.sin(angles.T), strict=True):
        rotations = np.moveaxis(np.array([[cosine, -sine], [sine, cosine]]), -1, 0)
        matrices[:, pair] = rotations @ matrices[:, pair]
    return matrices


def _in_layout_order(layout: Layout, lowers: np.ndarray, angles: np.ndarray) -> np.ndarray:
    # Both orders agree on each pair's own gates, and differ only among gates that commute.
    ordered = np.empty_like(angles)
    by_pair = np.argsort(layout.pairs[:, 0], kind="stable")
    ordered[..., by_pair] = angles[..., np.argsort(lowers, kind="stable")]
    return (ordered + math.pi) % (2 * math.pi) - math.pi
