"""The compiled sweeps that clear an orthogonal matrix with rotations of neighbours.

Each fills in the lower qubit and the angle of every gate, in the order that they act.
"""

import math

import numpy as np

from .jit import helper, kernel


@helper
def _rotate(first: np.ndarray, second: np.ndarray, angle: float) -> None:
    cosine, sine = math.cos(angle), math.sin(angle)
    for index in range(len(first)):
        a, b = first[index], second[index]
        first[index], second[index] = cosine * a - sine * b, sine * a + cosine * b


@kernel
def clear_as_pyramid(columns: np.ndarray, lowers: np.ndarray, angles: np.ndarray) -> None:
    """Clear a matrix row by row. ``columns`` is its transpose, so that they are contiguous."""
    width, rows = columns.shape
    gate = 0
    for row in range(rows):
        for lower in range(width - 2, row - 1, -1):
            angle = math.atan2(-columns[lower + 1, row], columns[lower, row])
            _rotate(columns[lower, row:], columns[lower + 1, row:], angle)
            lowers[gate], angles[gate] = lower, angle
            gate += 1


@kernel
def clear_as_brick(columns: np.ndarray, lowers: np.ndarray, angles: np.ndarray) -> None:
    """Clements's scheme: clear the lower diagonals from the input and the output side in turn."""
    width = len(columns)
    first, last = 0, len(angles) - 1
    for diagonal in range(width - 1):
        for step in range(diagonal + 1):
            if diagonal % 2 == 0:
                lower, row = diagonal - step, width - 1 - step
                angle = math.atan2(columns[lower, row], columns[lower + 1, row])
                _rotate(columns[lower, : row + 1], columns[lower + 1, : row + 1], angle)
                lowers[first], angles[first] = lower, angle
                first += 1
            else:
                lower = width - 2 - diagonal + step
                angle = math.atan2(columns[step, lower + 1], columns[step, lower])
                _rotate(columns[step:, lower], columns[step:, lower + 1], -angle)
                lowers[last], angles[last] = lower, angle
                last -= 1


@kernel
def absorb_signs(lowers: np.ndarray, angles: np.ndarray, signs: np.ndarray, before: int) -> bool:
    """Remove a diagonal of ±1 that acts after ``before`` gates; say if a Z on qubit 0 is left."""
    for gate in range(before):
        angles[gate] *= signs[lowers[gate]] * signs[lowers[gate] + 1]
    for lower in range(len(signs) - 2, -1, -1):
        if signs[lower + 1] < 0:
            # Half a turn of a gate negates both its qubits; earlier gates on just one turn back.
            gate = 0
            while lowers[gate] != lower:
                if abs(lowers[gate] - lower) == 1:
                    angles[gate] = -angles[gate]
                gate += 1
            angles[gate] += math.pi
            signs[lower] = -signs[lower]
    return signs[0] < 0


@kernel
def clear_as_bricks(transposes: np.ndarray, angles: np.ndarray, reflects: np.ndarray) -> np.ndarray:
    """Clear a stack as bricks, signs included; return the lower qubits, which all share."""
    lowers = np.zeros(angles.shape[1], np.int32)
    for index, columns in enumerate(transposes):
        clear_as_brick(columns, lowers, angles[index])
        signs = np.sign(np.diag(columns))
        reflects[index] = absorb_signs(lowers, angles[index], signs, (len(columns) // 2) ** 2)
    return lowers
