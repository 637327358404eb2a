"""The angles of a layout that give a chosen orthogonal matrix."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import drot

from .layout import Layout
from .spd import real_array

Gates = list[tuple[int, float]]
"""The lower qubit and the angle of each gate on neighbours, in the order they act."""


def _clear_from_input(matrix: np.ndarray, row: int, lower: int, cleared: int) -> tuple[int, float]:
    """Peel off a first gate on (lower, lower + 1), so that ``matrix[row, cleared]`` is zero."""
    a, b = matrix[row, lower : lower + 2].tolist()
    angle = math.atan2(a, b) if cleared == lower else math.atan2(-b, a)
    flat, width = matrix.reshape(-1), matrix.shape[1]
    cosine, sine = math.cos(angle), math.sin(angle)
    drot(flat, flat, cosine, -sine, len(matrix), lower, width, lower + 1, width, True, True)
    return lower, angle


def _pyramid_gates(matrix: np.ndarray) -> Gates:
    rows, width = matrix.shape
    return [
        _clear_from_input(matrix, row, lower, lower + 1)
        for row in range(rows)
        for lower in range(width - 2, row - 1, -1)
    ]


def _brick_gates(matrix: np.ndarray) -> Gates:
    """Clements's scheme: clear the lower diagonals from the input and the output side in turn."""
    width, first, last = len(matrix), [], []
    for diagonal in range(width - 1):
        for step in range(diagonal + 1):
            if diagonal % 2 == 0:
                lower = diagonal - step
                first.append(_clear_from_input(matrix, width - 1 - step, lower, lower))
            else:
                lower = width - 2 - diagonal + step
                angle = math.atan2(matrix[lower + 1, step], matrix[lower, step])
                cosine, sine = math.cos(angle), math.sin(angle)
                drot(matrix[lower], matrix[lower + 1], cosine, sine, overwrite_x=1, overwrite_y=1)
                last.append((lower, angle))
    return first + last[::-1]


def _absorb_signs(lowers: np.ndarray, angles: np.ndarray, signs: np.ndarray, before: int) -> bool:
    """Remove a diagonal of ±1 that acts after ``before`` gates; say if a Z on qubit 0 is left."""
    angles[:before] *= (signs[:-1] * signs[1:])[lowers[:before]]
    for lower in range(len(signs) - 2, -1, -1):
        if signs[lower + 1] < 0:
            # Half a turn of a gate negates both its qubits; earlier gates on just one turn back.
            gate = int(np.argmax(lowers == lower))
            angles[:gate][np.abs(lowers[:gate] - lower) == 1] *= -1
            angles[gate] += math.pi
            signs[lower] *= -1
    return bool(signs[0] < 0)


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
    work = np.array(matrix.T if outputs > inputs else matrix, order="C")
    if (error := np.abs(work @ work.T - np.eye(len(work))).max()) > 1e-4:
        raise ValueError(f"The matrix is not orthogonal: its Gram matrix is off by {error:.2g}.")
    if not found.num_gates:
        return replace(found, reflect=bool(work[0, 0] < 0)), np.empty(0)

    gates = _pyramid_gates(work) if found.name == "pyramid" else _brick_gates(work)
    lowers, angles = (np.array(part) for part in zip(*gates, strict=True))
    reflect = False
    if inputs == outputs:
        from_input = len(gates) if found.name == "pyramid" else (inputs // 2) ** 2
        reflect = _absorb_signs(lowers, angles, np.sign(np.diag(work)), from_input)
    elif outputs > inputs:
        lowers, angles = lowers[::-1], -angles[::-1]
    # Both orders agree on each pair's own gates, and differ only among gates that commute.
    ordered = np.empty(len(angles))
    ordered[np.argsort(found.pairs[:, 0], kind="stable")] = angles[
        np.argsort(lowers, kind="stable")
    ]
    return replace(found, reflect=reflect), (ordered + math.pi) % (2 * math.pi) - math.pi
