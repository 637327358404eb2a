"""``ResidualNetwork.forward`` for a few rows, where torch's calls cost more than their arithmetic.

The last row of each matrix is its bias.
"""

import math

import numpy as np

from ...linalg.jit import helper, kernel

# Added to a reading's mean square, so that its direction and log size stay smooth through zero.
SOFTENING = 0.03
# Brings the log size to about the spread of the other inputs of the heads.
LOG_GAIN = 0.3
ACTIVATIONS = ("relu", "silu", "tanh")


@helper
def _affine(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    outputs = np.empty(matrix.shape[1])
    for column in range(len(outputs)):
        outputs[column] = matrix[-1, column]
    for row in range(len(values)):
        value = values[row]
        for column in range(len(outputs)):
            outputs[column] += value * matrix[row, column]
    return outputs


@helper
def _activate(values: np.ndarray, activation: int) -> None:
    for index, value in enumerate(values):
        if activation == 0:
            values[index] = max(value, 0.0)
        elif activation == 1:
            values[index] = value / (1 + math.exp(-value))
        else:
            values[index] = 2 / (1 + math.exp(-2 * value)) - 1


@kernel
def load_rows(
    standardised: np.ndarray, mixing: np.ndarray, origin: np.ndarray, encoder: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the circuit's inputs, shape (rows, angles), and each reading's size."""
    rows, channels = standardised.shape
    angles = np.empty((rows, encoder.shape[1]))
    sizes = np.empty(rows)
    offsets = np.empty(channels)
    for row in range(rows):
        for column in range(channels):
            offsets[column] = -origin[column]
        for channel in range(channels):
            value = standardised[row, channel]
            for column in range(channels):
                offsets[column] += value * mixing[channel, column]
        squares = 0.0
        for offset in offsets:
            squares += offset * offset
        sizes[row] = math.sqrt(squares / channels + SOFTENING)
        for column, angle in enumerate(_affine(offsets / sizes[row], encoder)):
            angles[row, column] = angle
    return angles, sizes


@kernel
def read_rows(
    strings: np.ndarray,
    sizes: np.ndarray,
    readout: np.ndarray,
    heads: tuple[np.ndarray, ...],
    polar: bool,
    activation: int,
) -> np.ndarray:
    """Return each head's outputs for the measured strings, shape (members, rows, modes).

    ``activation`` is an index into ``ACTIVATIONS``.
    """
    members, _, modes = heads[-1].shape
    outputs = np.empty((members, len(sizes), modes))
    inputs = np.empty(readout.shape[1] + 1)
    for row, size in enumerate(sizes):
        for column, feature in enumerate(_affine(strings[row], readout)):
            inputs[column] = feature if polar else feature * size
        inputs[-1] = LOG_GAIN * math.log(size) if polar else 0.0
        for member in range(members):
            values = _affine(inputs, heads[0][member])
            for depth in range(1, len(heads)):
                _activate(values, activation)
                values = _affine(values, heads[depth][member])
            for mode in range(modes):
                outputs[member, row, mode] = values[mode] * size if polar else values[mode]
    return outputs
