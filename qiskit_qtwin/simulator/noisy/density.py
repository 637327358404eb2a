"""A batch run through a noisy circuit on the CPU kernels, and its exact gradients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from .._cpu.tape import Op, Tape, leaf_gradients, node_values
from .channels import Block
from .transfer_stage import TransferStage, block_depends, depends_on, row_slices

# The coefficients of the states, or of the observables, that meet in one matrix product.
_COEFFICIENTS_AT_ONCE = 1 << 25


@dataclass(frozen=True)
class NoisyProgram:
    """A noisy circuit and its readout.

    Attributes:
        blocks: What ``fuse_channels`` gives.
        tape: Computes the angles from the inputs and the weights.
        measured: The qubit that each bit of an outcome reads, the least significant first.
        decoder: What each outcome adds to each output, shape (outcomes, outputs). Without it the
            outputs are the outcomes' probabilities.
    """

    blocks: list[Block]
    tape: Tape
    measured: list[int]
    decoder: np.ndarray | None = None

    @cached_property
    def whole(self) -> TransferStage:
        """All the blocks."""
        return TransferStage(self.blocks, self.tape, start={}, end=self.measured)

    @cached_property
    def halves(self) -> tuple[TransferStage, TransferStage]:
        """The blocks up to the last inputs; and the rest, backwards, which all rows share."""
        by_input = depends_on(self.tape, Op.INPUT)
        early: list[Block] = []
        late: list[Block] = []
        busy: set[int] = set()
        for block in reversed(self.blocks):
            if block_depends(block, by_input) or not busy.isdisjoint(block.qubits):
                busy.update(block.qubits)
                early.append(block)
            else:
                late.append(block.transposed())
        qubits = sorted({qubit for block in self.blocks for qubit in block.qubits})
        outcomes = dict.fromkeys(self.measured, 2)
        forwards = TransferStage(early[::-1], self.tape, start={}, end=qubits)
        backwards = TransferStage(late, self.tape, start=outcomes, end=qubits)
        return forwards, backwards


class NoisySimulation:
    """One batch run through a noisy program.

    With fewer outputs than rows, the observables are carried back through the gates that all rows
    share, and meet the states halfway.

    Args:
        program: The circuit and its readout.
        inputs: C-contiguous float32 or float64, a row for each sample.
        weights: C-contiguous, of the same dtype. The kernel trusts both shapes.
        dtype: The precision of the states; by default that of the inputs.
        threads: The most threads to use.
        input_gradients: Whether ``gradients`` must get those by the inputs right.

    Attributes:
        outputs: A row for each sample.
    """

    def __init__(
        self,
        program: NoisyProgram,
        inputs: np.ndarray,
        weights: np.ndarray,
        *,
        dtype: DTypeLike | None = None,
        threads: int = 1,
        input_gradients: bool = True,
    ) -> None:
        rows = len(inputs)
        dtype = inputs.dtype if dtype is None else dtype
        self._tape = program.tape
        self._threads = threads
        self._input_gradients = input_gradients
        self._num_inputs = inputs.shape[1]
        self._num_weights = len(weights)
        self._values = np.ascontiguousarray(node_values(program.tape, inputs, weights).T)
        self._starts = np.ones((rows, 1), dtype)
        decoder = program.decoder
        count = 1 << len(program.measured) if decoder is None else decoder.shape[1]
        self._observables = None if decoder is None else np.ascontiguousarray(decoder.T, dtype)
        self._early = program.whole
        self._late = None
        if count < rows:
            early, late = program.halves
            work = rows * early.work + count * late.work + rows * count * early.size
            if work < rows * program.whole.work and count * early.size <= _COEFFICIENTS_AT_ONCE:
                self._early = early
                self._late = late
                given = self._observables
                self._read = np.eye(count, dtype=dtype) if given is None else given
                self._shared = self._values[:1].repeat(count, axis=0)
                self._observables = late.run(self._shared, self._read, threads)
        self._chunks = row_slices(rows, _COEFFICIENTS_AT_ONCE // self._early.size)
        self.outputs = np.empty((rows, count), dtype)
        for chunk in self._chunks:
            self._last = states = self._states(chunk)
            observables = self._observables
            self.outputs[chunk] = states if observables is None else states @ observables.T

    def _states(self, chunk: slice) -> np.ndarray:
        return self._early.run(self._values[chunk], self._starts[chunk], self._threads)

    def gradients(self, cotangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients of ``(cotangents * outputs).sum()`` by the inputs and weights."""
        dtype = self.outputs.dtype
        cotangents = np.ascontiguousarray(cotangents, dtype)
        early = self._early
        late = self._late
        observables = self._observables
        wanted = early.has_angles if self._input_gradients else early.has_weights
        by_node = np.zeros_like(self._values)
        for chunk in self._chunks if wanted.any() else ():
            by_state = cotangents[chunk] if observables is None else cotangents[chunk] @ observables
            by_node[chunk] = early.node_gradients(
                self._values[chunk], self._starts[chunk], by_state, wanted, self._threads
            )
        if late is not None and late.has_weights.any():
            by_observable = cotangents[self._chunks[-1]].T @ self._last
            for chunk in self._chunks[:-1]:
                by_observable += cotangents[chunk].T @ self._states(chunk)
            shared = late.node_gradients(
                self._shared, self._read, by_observable, late.has_weights, self._threads
            )
            by_node[0] += shared.sum(axis=0)
        by_input, by_weight = leaf_gradients(
            self._tape, self._values.T.copy(), by_node.T.copy(), self._num_inputs, self._num_weights
        )
        return by_input.astype(dtype), by_weight.astype(dtype)
