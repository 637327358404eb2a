"""The angles of a layout that give a chosen orthogonal matrix."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .layout import Layout
from .spd import real_array


def angles_from_matrix(matrix: ArrayLike, layout: str = "pyramid") -> tuple[Layout, np.ndarray]:
    """The layout and angles whose matrix is ``matrix``. Determinant −1 sets ``Layout.reflect``.

    Args:
        matrix: Shape (outputs, inputs), with orthonormal rows or columns.
        layout: ``"pyramid"``, or for a square matrix ``"brick"``, which is half as deep.

    Raises:
        ValueError: If the matrix is not orthogonal, or the layout cannot reach every such matrix.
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
    if (error := np.abs(work.T @ work - np.eye(work.shape[1])).max()) > 1e-4:
        raise ValueError(f"The matrix is not orthogonal: its Gram matrix is off by {error:.2g}.")
    if not found.num_gates:
        return replace(found, reflect=bool(work[0, 0] < 0)), np.empty(0)

    from .decomposition_kernel import absorb_signs, clear_as_brick, clear_as_pyramid  # Loads numba.

    lowers, angles = np.empty(found.num_gates, np.int32), np.empty(found.num_gates)
    (clear_as_pyramid if found.name == "pyramid" else clear_as_brick)(work, lowers, angles)
    reflect = False
    if inputs == outputs:
        from_input = len(angles) if found.name == "pyramid" else (inputs // 2) ** 2
        reflect = absorb_signs(lowers, angles, np.sign(np.diag(work)), from_input)
    elif outputs > inputs:
        lowers, angles = lowers[::-1], -angles[::-1]
    # Both orders agree on each pair's own gates, and differ only among gates that commute.
    ordered = np.empty(len(angles))
    ordered[np.argsort(found.pairs[:, 0], kind="stable")] = angles[
        np.argsort(lowers, kind="stable")
    ]
    found = replace(found, reflect=True) if reflect else found
    return found, (ordered + math.pi) % (2 * math.pi) - math.pi
