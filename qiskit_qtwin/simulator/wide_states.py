"""States larger than the cache: one row at a time, in stages, with all threads on each state."""

from functools import partial
from itertools import pairwise

import numpy as np

from ._cpu.planning.pauli_program import EXPECTATIONS, STATE, SUMMED_PROBABILITIES
from ._cpu.planning.stages import Stage
from ._cpu.stage_kernel import read_part, run_stage
from ._cpu.tape import Tape, leaf_gradients, node_values
from ._cpu.threads import call_together
from ._cpu.vectors.simd import VECTOR_BYTES
from .readouts import Executable

# A block and its adjoint fit in the L2 cache of most processors.
_BLOCK_BYTES = 256 << 10
# Memory is read in runs of this length, which the prefetcher can follow.
_CHUNK_BYTES = 1 << 10
# Each thread sums probabilities in a table of its own; together they hold at most this many.
_SUMS_AT_ONCE = 1 << 24
# Entries between two threads' tables, which keep them out of each other's cache lines.
_PADDING = 16


class WideRun:
    """A batch of large states. The arguments are those of ``Simulation``.

    ``starts`` has a row of loaded amplitudes, as real and imaginary parts, for each sample or one
    for all; or none, for |0…0⟩.
    """

    def __init__(
        self,
        executable: Executable,
        inputs: np.ndarray,
        weights: np.ndarray,
        starts: np.ndarray,
        threads: int,
    ) -> None:
        self._program = program = executable.packed
        self._inputs = inputs
        self._weights = weights
        self._starts = starts if len(starts) else np.array([[1, 0]], inputs.dtype)
        self._threads = threads
        self._tape = Tape(program.nodes, program.constants)
        self._lanes = VECTOR_BYTES // inputs.itemsize
        self._empty = np.empty(0, inputs.dtype)
        self._last_state: np.ndarray | None = None
        stages = executable.stages(
            chunk_bits=(_CHUNK_BYTES // inputs.itemsize // 2).bit_length() - 1,
            block_bits=(_BLOCK_BYTES // inputs.itemsize // 2).bit_length() - 1,
        )
        self._rotation_stages = [stage for stage in stages if len(stage.program.rotations)]
        self._term_stages = [stage for stage in stages if len(stage.program.terms)]

    def forward(self, outputs: np.ndarray, differentiable: bool) -> None:
        """Fill ``outputs``. If ``differentiable``, keep the last row's state for ``backward``."""
        program = self._program
        for row, output in enumerate(outputs):
            values = self._values(row)
            state = self._final_state(row, values)
            if program.readout == EXPECTATIONS:
                output[:] = self._run(self._term_stages, values, state, self._empty, self._empty)
            else:
                if program.readout == STATE and len(state) < len(output):
                    output.fill(0)
                self._read(state, self._empty, output)
            if differentiable and row == len(outputs) - 1:
                self._last_state = state
            del state

    def backward(
        self, cotangents: np.ndarray, by_input: np.ndarray, by_start: np.ndarray, per_sample: bool
    ) -> np.ndarray:
        """Fill ``by_input`` and ``by_start``, and return each sample's gradient by the weights."""
        by_weight = np.empty((len(cotangents), len(self._weights)), cotangents.dtype)
        for row in reversed(range(len(cotangents))):
            values = self._values(row)
            state = self._final_state(row, values) if self._last_state is None else self._last_state
            self._last_state = None  # The way back undoes it.
            adjoint = self._zero_state()
            if self._program.readout != EXPECTATIONS:
                self._read(state, adjoint, cotangents[row])
            self._run(self._term_stages, values, state, adjoint, cotangents[row])
            by_node = self._run(self._rotation_stages[::-1], values, state, adjoint, self._empty)
            by_input[row], by_weight[row] = leaf_gradients(
                self._tape,
                values.reshape(-1, 1),
                by_node.reshape(-1, 1),
                by_input.shape[1],
                by_weight.shape[1],
            )
            if len(by_start):
                by_start[row] = self._loaded_part(adjoint).reshape(-1)
            del state, adjoint
        return by_weight

    def _values(self, row: int) -> np.ndarray:
        return node_values(self._tape, self._inputs[row : row + 1], self._weights).ravel()

    def _zero_state(self) -> np.ndarray:
        size = 2 << self._program.num_qubits
        memory = np.zeros(size + 16, self._inputs.dtype)
        skip = -memory.ctypes.data % 64 // memory.itemsize  # To the start of a cache line.
        return memory[skip : skip + size]

    def _loaded_part(self, state: np.ndarray) -> np.ndarray:
        """A view of the amplitudes that the start fills, in order, with their two parts last."""
        count = self._starts.shape[1] // 2
        rows = state.reshape(-1, 2, self._lanes).swapaxes(1, 2)
        return rows[: max(count // self._lanes, 1), :count]

    def _final_state(self, row: int, values: np.ndarray) -> np.ndarray:
        state = self._zero_state()
        start = self._loaded_part(state)
        start[...] = self._starts[min(row, len(self._starts) - 1)].reshape(start.shape)
        self._run(self._rotation_stages, values, state, self._empty, self._empty)
        return state

    def _run(
        self,
        stages: list[Stage],
        values: np.ndarray,
        state: np.ndarray,
        adjoint: np.ndarray,
        cotangents: np.ndarray,
    ) -> np.ndarray:
        """Run stages in turn. Return the gradients by node, or, forward, the expectation values."""
        measuring = stages is self._term_stages and not len(adjoint)
        size = self._program.num_outputs if measuring else len(values)
        totals = np.zeros((self._threads, size, self._lanes))

        def run_share(stage: Stage, share: int, bases: np.ndarray) -> None:
            program = stage.program._replace(coefficients=stage.program.coefficients.copy())
            run_stage(
                program, stage.z_masks, stage.chunks, bases, values, state, adjoint, cotangents,
                totals[share],
            )  # fmt: skip

        for stage in stages:
            parts = np.array_split(stage.bases, min(self._threads, len(stage.bases)))
            call_together(
                [partial(run_share, stage, share, bases) for share, bases in enumerate(parts)]
            )
        return totals[..., 0].sum(axis=0)

    def _read(self, state: np.ndarray, adjoint: np.ndarray, output: np.ndarray) -> None:
        """Read probabilities or the state to ``output``, or set ``adjoint`` from its values."""
        program = self._program
        summing = program.readout == SUMMED_PROBABILITIES and not len(adjoint)
        shares = min(self._threads, _SUMS_AT_ONCE // len(output) or 1) if summing else self._threads
        sums = np.zeros((shares, len(output) + _PADDING if summing else 0))
        edges = [(share << program.num_qubits) // shares for share in range(shares + 1)]
        call_together(
            [
                partial(read_part, program, state, adjoint, begin, end, output, own)
                for (begin, end), own in zip(pairwise(edges), sums, strict=True)
            ]
        )
        if summing:
            output[:] = sums[:, : len(output)].sum(axis=0)
