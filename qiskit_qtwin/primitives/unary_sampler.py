"""Exact sampling of circuits that preserve Hamming weight."""

from functools import lru_cache

import numpy as np
from qiskit.circuit import QuantumCircuit

from ..linalg.subspace import basis_index, subspace_basis
from ..simulator._cpu.sampling import draw_outcomes
from .local import LocalSampler
from .weight_preserving import WeightPreserving

# Bindings run in batches of about this many amplitudes or matrix entries (64 MiB).
_NUMBERS_AT_ONCE = 1 << 23


def _probabilities(gates: WeightPreserving, basis: np.ndarray, bindings: int) -> np.ndarray:
    @lru_cache(maxsize=max(_NUMBERS_AT_ONCE // len(basis), 8))
    def states(qubits: tuple[int, ...], pattern: int) -> np.ndarray:
        # For patterns of equal weight these lists line up: the other qubits set the order.
        agree = [(basis == q).any(axis=1) == (pattern >> i & 1) for i, q in enumerate(qubits)]
        return np.flatnonzero(np.all(agree, axis=0))

    dtype = np.result_type(float, *{block.matrix.dtype for block in gates.blocks})
    amplitudes = np.zeros((len(basis), bindings), dtype)
    amplitudes[basis_index(np.array([sorted(gates.excited)], int))] = 1
    for qubits, patterns, matrix in gates.blocks:
        rows = np.array([states(qubits, pattern) for pattern in patterns])
        amplitudes[rows] = (matrix[:, :, None] * amplitudes[rows]).sum(axis=1)
    return np.square(np.abs(amplitudes.T), order="C")


class UnarySampler(LocalSampler):
    """An exact V2 sampler for circuits that preserve Hamming weight, on up to hundreds of qubits.

    A circuit starts with X on k of its n qubits, goes on with gates that preserve the number of
    ones (``RBSGate``, XX+YY, swaps, phases), and ends in measurements. The job of any other raises
    ``ValueError``.

    Args:
        default_shots: The shots of a PUB that names none.
        seed: Seeds the sampling.

    Examples:
        >>> from qiskit_qtwin.circuit import unary_state
        >>> circuit = unary_state(np.eye(100)[42])
        >>> circuit.measure_all()
        >>> bits = UnarySampler(seed=0).run([circuit], shots=10).result()[0].data.meas
        >>> bits.get_int_counts() == {2**42: 10}
        True
    """

    def _sample(
        self, circuit: QuantumCircuit, values: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        step = max(_NUMBERS_AT_ONCE // (4 * len(circuit) + 1), 1)
        gates = WeightPreserving(circuit, values[:step])
        weight = len(gates.excited)
        basis = subspace_basis(circuit.num_qubits, weight) if weight else np.empty((1, 0), int)
        outcomes = np.zeros((len(basis), (circuit.num_clbits + 7) // 8), np.uint8)
        for clbit, qubit in gates.measured.items():
            outcomes[(basis == qubit).any(axis=1), clbit // 8] |= 1 << clbit % 8

        drawn = np.empty((len(values), shots, outcomes.shape[1]), np.uint8)
        step = min(step, max(_NUMBERS_AT_ONCE // len(basis), 1))
        for start in range(0, len(values), step):
            batch = values[start : start + step]
            if len(batch) < len(values):
                gates = WeightPreserving(circuit, batch)
            totals = _probabilities(gates, basis, len(batch)).cumsum(axis=1)
            draw_outcomes(totals, outcomes, rng, drawn[start : start + step])
        return drawn
