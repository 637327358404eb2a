"""Expectation values of a Pauli program over a batch, and their exact gradients."""

import numpy as np

from ._cpu.pauli_program import PauliProgram
from ._cpu.simd import VECTOR_BYTES
from ._cpu.statevector_kernel import sweep, sweep_in_parallel
from ._cpu.threads import run_shares

# Two tiles, the state and its adjoint, fit in the L1 cache.
_TILE_BYTES = 16 << 10
# Final states up to this size are kept for the backward pass; larger ones are computed again.
_KEPT_BYTES = 64 << 20
# All threads together hold no more than this in working states.
_WORKING_BYTES = 8 << 30
# Row updates below which waking a thread costs more than it saves.
_WORK_PER_THREAD = 10_000


class Simulation:
    """One batch run through a program.

    Args:
        program: The circuit and its observables.
        inputs: C-contiguous float32 or float64, a row for each sample. It sets the precision.
        weights: C-contiguous, of the same dtype. The kernel trusts both shapes.
        threads: The most threads to use.
        differentiable: Whether ``gradients`` is likely to follow.

    Attributes:
        outputs: The expectation values, a row for each sample.
    """

    def __init__(
        self,
        program: PauliProgram,
        inputs: np.ndarray,
        weights: np.ndarray,
        *,
        threads: int = 1,
        differentiable: bool = False,
    ) -> None:
        batch, dtype = len(inputs), inputs.dtype
        lanes, amplitudes = VECTOR_BYTES // dtype.itemsize, 1 << program.num_qubits
        state_bytes = 2 * amplitudes * dtype.itemsize
        per_tile = min(_TILE_BYTES // state_bytes, 1 << (batch - 1).bit_length(), lanes)
        per_tile = max(per_tile, lanes // amplitudes, 1)
        tiles = -(-batch // per_tile)
        elements = 2 * amplitudes * per_tile * tiles
        if threads > 1:
            worthwhile = elements // (2 * lanes) * len(program.scales) // _WORK_PER_THREAD
            threads = max(min(threads, tiles, worthwhile, _WORKING_BYTES // (2 * state_bytes)), 1)
        keep = differentiable and elements * dtype.itemsize <= _KEPT_BYTES
        inner = (lanes // per_tile).bit_length() - 1

        self._shares = threads
        self._given = program, inputs, weights, np.empty(elements if keep else 0, dtype), inner
        self.outputs = outputs = np.empty((batch, program.num_outputs), dtype)
        arguments = (*self._given, outputs, outputs, outputs, False, False)
        run_shares(sweep, sweep_in_parallel, arguments, threads)

    def gradients(
        self, cotangents: np.ndarray, *, per_sample: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gradients of ``(cotangents * outputs).sum()`` by the inputs and by the weights.

        With ``per_sample``, the second has a row for each sample, not their sum.
        """
        _, inputs, weights, _, _ = self._given
        cotangents = np.ascontiguousarray(cotangents, inputs.dtype)
        by_input = np.zeros(inputs.shape, inputs.dtype)
        rows = len(inputs) if per_sample else self._shares
        by_weight = np.zeros((rows, len(weights)), inputs.dtype)
        arguments = (*self._given, cotangents, by_input, by_weight, True, per_sample)
        run_shares(sweep, sweep_in_parallel, arguments, self._shares)
        if per_sample:
            return by_input, by_weight
        return by_input, by_weight[0] if rows == 1 else by_weight.sum(axis=0)
