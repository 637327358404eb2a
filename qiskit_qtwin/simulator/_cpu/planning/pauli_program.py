"""The arrays that describe a circuit of Pauli rotations and its readout to the kernels."""

from typing import NamedTuple

import numpy as np

from .pauli_strings import PauliString

# The columns of the tables in a ``PauliProgram``, which says what each holds.
X, Z, LEVEL, NODE, START, END = range(6)
OUTPUT = 2
OUTCOME = 0
PHASE = 2

EXPECTATIONS, PROBABILITIES, SUMMED_PROBABILITIES, STATE = range(4)
"""The readouts. ``PROBABILITIES`` has exactly one amplitude for each output."""


class Rotation(NamedTuple):
    """exp(−iθP/2), where θ is ``scale`` times a node of the tape."""

    pauli: PauliString
    node: int
    scale: float


class Term(NamedTuple):
    """One Pauli string of the observable number ``output``."""

    pauli: PauliString
    coefficient: float
    output: int


class PauliProgram(NamedTuple):
    """What the kernel runs. Masks are in a basis where qubits join in the order of first use."""

    num_qubits: int
    num_outputs: int
    readout: int
    rotations: np.ndarray
    """Rows of (X, Z, LEVEL, NODE, START, END): the masks, the qubits in use so far, the angle's
    node, and the bounds of the run of diagonal rotations that holds this one."""
    scales: np.ndarray
    terms: np.ndarray
    """Rows of (X, Z, OUTPUT), the diagonal ones last."""
    coefficients: np.ndarray
    """One for each term. For a state, the four factors exp(iφ)·iᵏ as real and imaginary parts."""
    places: np.ndarray
    """Where the final Clifford sends an amplitude: rows of (OUTCOME, Z, PHASE) for each value of
    the low ``num_qubits // 2`` bits of its index, then for each value of the high bits."""
    labels: np.ndarray
    """The output of each outcome, or nothing if that is the outcome itself."""
    nodes: np.ndarray
    """With ``constants``, the tape; numba's parallel loops take no nested tuples."""
    constants: np.ndarray
