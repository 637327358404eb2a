"""A batch run through the CPU kernels, and its exact gradients."""

import numpy as np

from ._cpu.statevector_kernel import sweep, sweep_in_parallel
from ._cpu.threads import default_threads, run_shares
from ._cpu.vectors.simd import VECTOR_BYTES
from .loading import LoadedStates
from .readouts import Executable
from .wide_states import WideRun

# Two tiles, the state and its adjoint, fit in the L1 cache.
_TILE_BYTES = 16 << 10
# Final states up to this size are kept for the backward pass; larger ones are computed again.
_KEPT_BYTES = 64 << 20
# States of this size and more have left the L2 cache far behind, and are run in stages.
_WIDE_BYTES = 4 << 20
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
        dtype = inputs.dtype
        threads = max(default_threads() if threads is None else threads, 1)
        loads = executable.program.loads
        self._loaded = LoadedStates(loads, inputs, weights) if loads else None
        starts = self._loaded.amplitudes.view(dtype) if self._loaded else np.empty((0, 0), dtype)
        self._inputs = inputs
        self._weights = weights
        self._starts = starts
        is_wide = 2 * dtype.itemsize << program.num_qubits >= _WIDE_BYTES
        kind = WideRun if is_wide else _TiledRun
        self._run = kind(executable, inputs, weights, starts, threads)
        self.outputs = np.empty((len(inputs), program.num_outputs), dtype)
        self._run.forward(self.outputs, differentiable)

    def gradients(
        self, cotangents: np.ndarray, *, per_sample: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients of ``(cotangents * outputs).sum()`` by the inputs and the weights.

        With ``per_sample``, the second has a row for each sample, not their sum.
        """
        inputs = self._inputs
        by_input = np.zeros(inputs.shape, inputs.dtype)
        by_start = self._starts
        if self._loaded:
            by_start = np.empty((len(inputs), by_start.shape[1]), inputs.dtype)
        cotangents = np.ascontiguousarray(cotangents, inputs.dtype)
        by_weight = self._run.backward(cotangents, by_input, by_start, per_sample)
        if not per_sample:
            by_weight = by_weight[0] if len(by_weight) == 1 else by_weight.sum(axis=0)
        if self._loaded:
            through_inputs, through_weights = self._loaded.pull_back(by_start)
            by_input += through_inputs
            by_weight += through_weights if per_sample else through_weights.sum(axis=0)
        return by_input, by_weight

    def jacobians(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivatives of each output, shape (rows, outputs, inputs or weights)."""
        inputs = self._inputs
        by_input = np.empty((*self.outputs.shape, inputs.shape[1]), inputs.dtype)
        by_weight = np.empty((*self.outputs.shape, len(self._weights)), inputs.dtype)
        for output in range(self.outputs.shape[1]):
            cotangents = np.zeros_like(self.outputs)
            cotangents[:, output] = 1
            by_input[:, output], by_weight[:, output] = self.gradients(cotangents, per_sample=True)
        return by_input, by_weight


class _TiledRun:
    """A batch of states that fit in the cache. Vector lanes and threads share out the samples."""

    def __init__(
        self,
        executable: Executable,
        inputs: np.ndarray,
        weights: np.ndarray,
        starts: np.ndarray,
        threads: int,
    ) -> None:
        program = executable.packed
        batch = len(inputs)
        lanes = VECTOR_BYTES // inputs.itemsize
        amplitudes = 1 << program.num_qubits
        state_bytes = 2 * amplitudes * inputs.itemsize
        per_tile = min(_TILE_BYTES // state_bytes, 1 << (batch - 1).bit_length(), lanes)
        per_tile = max(per_tile, lanes // amplitudes, 1)
        tiles = -(-batch // per_tile)
        self._elements = 2 * amplitudes * per_tile * tiles
        if threads > 1:
            row_updates = self._elements // (2 * lanes) * len(program.scales)
            threads = max(min(threads, tiles, row_updates // _WORK_PER_THREAD), 1)
        self._shares = threads
        self._inner = (lanes // per_tile).bit_length() - 1
        self._program = program
        self._inputs = inputs
        self._weights = weights
        self._starts = starts

    def _sweep(
        self,
        outputs: np.ndarray,
        by_input: np.ndarray,
        by_weight: np.ndarray,
        by_start: np.ndarray,
        *,
        backward: bool,
        per_sample: bool,
    ) -> None:
        arguments = (
            self._program, self._inputs, self._weights, self._starts, self._states, self._inner,
            outputs, by_input, by_weight, by_start, backward, per_sample,
        )  # fmt: skip
        run_shares(sweep, sweep_in_parallel, arguments, self._shares)

    def forward(self, outputs: np.ndarray, differentiable: bool) -> None:
        """Fill ``outputs``. If ``differentiable``, keep the final states unless they are large."""
        keep = differentiable and self._elements * outputs.itemsize <= _KEPT_BYTES
        self._states = np.empty(self._elements if keep else 0, outputs.dtype)
        unused = outputs  # Stands for the three gradients, which have its type.
        self._sweep(outputs, unused, unused, unused, backward=False, per_sample=False)

    def backward(
        self, cotangents: np.ndarray, by_input: np.ndarray, by_start: np.ndarray, per_sample: bool
    ) -> np.ndarray:
        """Fill ``by_input`` and ``by_start``, and return rows that sum to the weights' gradient."""
        rows = len(cotangents) if per_sample else self._shares
        by_weight = np.zeros((rows, len(self._weights)), cotangents.dtype)
        self._sweep(cotangents, by_input, by_weight, by_start, backward=True, per_sample=per_sample)
        return by_weight
