"""A batch run through the CPU kernels, and its exact gradients."""

import numpy as np

from ._cpu.simd import VECTOR_BYTES
from ._cpu.statevector_kernel import sweep, sweep_in_parallel
from ._cpu.threads import default_threads, run_shares
from .loading import LoadedStates
from .readouts import Executable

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
        executable: The program and its readout.
        inputs: C-contiguous float32 or float64, a row for each sample. It sets the precision.
        weights: C-contiguous, of the same dtype. The kernel trusts both shapes.
        threads: The most threads to use; by default ``OMP_NUM_THREADS``, or all cores.
        differentiable: Whether ``gradients`` is likely to follow.

    Attributes:
        outputs: The readout, a row for each sample.

    Raises:
        TooWideError: If the state is too large to simulate.
    """

    def __init__(
        self,
        executable: Executable,
        inputs: np.ndarray,
        weights: np.ndarray,
        *,
        threads: int | None = None,
        differentiable: bool = False,
    ) -> None:
        program = executable.packed
        batch, dtype = len(inputs), inputs.dtype
        lanes, amplitudes = VECTOR_BYTES // dtype.itemsize, 1 << program.num_qubits
        state_bytes = 2 * amplitudes * dtype.itemsize
        per_tile = min(_TILE_BYTES // state_bytes, 1 << (batch - 1).bit_length(), lanes)
        per_tile = max(per_tile, lanes // amplitudes, 1)
        tiles = -(-batch // per_tile)
        elements = 2 * amplitudes * per_tile * tiles
        threads = max(default_threads() if threads is None else threads, 1)
        if threads > 1:
            worthwhile = elements // (2 * lanes) * len(program.scales) // _WORK_PER_THREAD
            threads = max(min(threads, tiles, worthwhile, _WORKING_BYTES // (2 * state_bytes)), 1)
        keep = differentiable and elements * dtype.itemsize <= _KEPT_BYTES
        inner = (lanes // per_tile).bit_length() - 1

        loads = executable.program.loads
        self._loaded = LoadedStates(loads, inputs, weights) if loads else None
        unused = np.empty((0, 0), dtype)
        starts = self._loaded.amplitudes.view(dtype) if self._loaded else unused
        states = np.empty(elements if keep else 0, dtype)
        self._shares = threads
        self._given = program, inputs, weights, starts, states, inner
        self.outputs = np.empty((batch, program.num_outputs), dtype)
        arguments = (*self._given, self.outputs, unused, unused, unused, False, False)
        run_shares(sweep, sweep_in_parallel, arguments, threads)

    def gradients(
        self, cotangents: np.ndarray, *, per_sample: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients of ``(cotangents * outputs).sum()`` by the inputs and the weights.

        With ``per_sample``, the second has a row for each sample, not their sum.
        """
        _, inputs, weights, starts, _, _ = self._given
        dtype = inputs.dtype
        cotangents = np.ascontiguousarray(cotangents, dtype)
        by_input = np.zeros(inputs.shape, dtype)
        by_weight = np.zeros((len(inputs) if per_sample else self._shares, len(weights)), dtype)
        by_start = np.empty((len(inputs), starts.shape[1]), dtype) if self._loaded else starts
        arguments = (*self._given, cotangents, by_input, by_weight, by_start, True, per_sample)
        run_shares(sweep, sweep_in_parallel, arguments, self._shares)
        if not per_sample:
            by_weight = by_weight[0] if len(by_weight) == 1 else by_weight.sum(axis=0)
        if self._loaded:
            through_inputs, through_weights = self._loaded.pull_back(by_start)
            by_input += through_inputs
            by_weight += through_weights if per_sample else through_weights.sum(axis=0)
        return by_input, by_weight

    def jacobians(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivatives of each output, shape (rows, outputs, inputs or weights)."""
        _, inputs, weights, _, _, _ = self._given
        by_input = np.empty((*self.outputs.shape, inputs.shape[1]), inputs.dtype)
        by_weight = np.empty((*self.outputs.shape, len(weights)), inputs.dtype)
        for output in range(self.outputs.shape[1]):
            cotangents = np.zeros_like(self.outputs)
            cotangents[:, output] = 1
            by_input[:, output], by_weight[:, output] = self.gradients(cotangents, per_sample=True)
        return by_input, by_weight
