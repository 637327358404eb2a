"""Blocks of transfer matrices, packed for the CPU kernels and shared among threads."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._cpu.tape import Op, Tape
from .._cpu.threads import call_together
from .._cpu.transfer_kernel import PAIR, Chain, propagate, pull_back
from .channels import FIXED, Block

# The coefficients of all the states that one thread keeps for a gradient; past it, it recomputes.
_KEPT_COEFFICIENTS = 1 << 22
# Multiply-adds below which waking a thread costs more than it saves.
_WORK_PER_THREAD = 4_000_000
# Rounding leaves such entries where zeros belong, and their products would be slow denormals.
_NEGLIGIBLE = 1e-15


class TransferStage:
    """Some blocks, packed for the kernels.

    Args:
        blocks: In order.
        tape: Computes their angles.
        start: The qubits of the first state with their sizes, the least significant first.
        end: The qubits of the last state, in the same order. Others must have size 1 by then.

    Attributes:
        work: The multiply-adds for one state.
        size: The coefficients of the last state.
        has_angles: Whether each block has an angle.
        has_weights: Whether each block depends on a weight.
    """

    def __init__(
        self, blocks: Sequence[Block], tape: Tape, start: dict[int, int], end: list[int]
    ) -> None:
        width = len({*start, *end, *(qubit for block in blocks for qubit in block.qubits)})
        axes = np.ones((len(blocks) + 1, width, 2), np.int64)
        offsets = np.zeros((len(blocks), 4, 4), np.int64)
        layout = _layout(start, 1)
        self.work = 0
        capacity = max(math.prod(start.values()), PAIR)
        for index, block in enumerate(blocks):
            low, high = (layout.pop(qubit, (1, 0)) for qubit in block.qubits)
            # An index past an axis's size meets only zeros in the matrix, so any place will do.
            by_high, by_low = (np.arange(4) % size * stride for size, stride in (high, low))
            offsets[index] = np.add.outer(by_high, by_low)
            axes[index, : len(layout)] = np.reshape(list(layout.values()), (-1, 2))
            others = {qubit: size for qubit, (size, _) in layout.items()}
            written = zip(block.qubits, zip(block.sizes_after, (1, 4), strict=True), strict=True)
            layout = dict(written) | _layout(others, PAIR)
            size = PAIR * math.prod(others.values())
            capacity = max(capacity, size)
            self.work += PAIR * size
        axes[-1, : len(end)] = [layout.get(qubit, (1, 0)) for qubit in end]
        self.size = math.prod(axes[-1, :, 0].tolist())

        factors = [factor for block in blocks for factor in block.factors]
        terms = np.zeros((len(factors), 3, PAIR, PAIR))
        for own, factor in zip(terms, factors, strict=True):
            own[: len(factor.terms)] = factor.terms.swapaxes(1, 2)
        terms[np.abs(terms) < _NEGLIGIBLE] = 0
        self.has_angles = np.array([block.factors[0].node != FIXED for block in blocks], bool)
        by_input = depends_on(tape, Op.INPUT)
        by_weight = depends_on(tape, Op.WEIGHT)
        self.has_weights = np.array([block_depends(block, by_weight) for block in blocks], bool)
        chain = Chain(
            terms=terms,
            nodes=np.array([factor.node for factor in factors], np.int64),
            bounds=np.cumsum([0, *(len(block.factors) for block in blocks)]),
            by_row=np.array([block_depends(block, by_input) for block in blocks], bool),
            offsets=offsets.reshape(-1, PAIR),
            axes=axes,
            capacity=capacity,
        )
        # By the bytes of a number, for double and single precision.
        self._chains = {8: chain, 4: chain._replace(terms=terms.astype(np.float32))}
        fits = len(blocks) * capacity <= _KEPT_COEFFICIENTS
        self._spacing = len(blocks) if fits else math.isqrt(len(blocks))

    def _shares(self, rows: int, threads: int) -> list[slice]:
        count = max(min(threads, rows * self.work // _WORK_PER_THREAD), 1)
        return row_slices(rows, -(-rows // count))

    def run(self, values: np.ndarray, starts: np.ndarray, threads: int) -> np.ndarray:
        """Return the last states, for a row of nodes' values and a first state each."""
        chain = self._chains[starts.itemsize]
        ends = np.empty((len(starts), self.size), starts.dtype)
        shares = self._shares(len(starts), threads)
        call_together([partial(propagate, chain, values[s], starts[s], ends[s]) for s in shares])
        return ends

    def node_gradients(
        self,
        values: np.ndarray,
        starts: np.ndarray,
        cotangents: np.ndarray,
        wanted: np.ndarray,
        threads: int,
    ) -> np.ndarray:
        """Return the gradients by the nodes of the ``wanted`` blocks, a row for each state."""
        chain = self._chains[starts.itemsize]
        by_node = np.zeros_like(values)
        calls: list[Callable[[], None]] = [
            partial(
                pull_back,
                chain,
                values[s],
                starts[s],
                cotangents[s],
                wanted,
                self._spacing,
                by_node[s],
            )
            for s in self._shares(len(starts), threads)
        ]
        if wanted.any():
            call_together(calls)
        return by_node


def _layout(sizes: dict[int, int], stride: int) -> dict[int, tuple[int, int]]:
    """Return the size and stride of each axis of a contiguous array, the fastest first."""
    layout = {}
    for qubit, size in sizes.items():
        layout[qubit] = size, stride
        stride *= size
    return layout


def row_slices(rows: int, each: int) -> list[slice]:
    """Return slices of ``each`` rows, or fewer for the last, that cover ``rows``."""
    return [slice(first, first + each) for first in range(0, rows, max(each, 1))]


def block_depends(block: Block, marked: np.ndarray) -> bool:
    """Return whether one of a block's angles is a marked node."""
    return any(factor.node != FIXED and marked[factor.node] for factor in block.factors)


def depends_on(tape: Tape, leaf: Op) -> np.ndarray:
    """Return whether each node depends on a leaf of the given kind."""
    marked = tape.nodes[:, 0] == leaf
    for node, (op, left, right) in enumerate(tape.nodes.tolist()):
        if op > Op.WEIGHT:
            marked[node] = marked[left] or (op <= Op.POWER and marked[right])
    return marked
