"""Noisy gates as Pauli transfer matrices, multiplied together into blocks on two qubits.

A density matrix is held as its 4ⁿ real Pauli coefficients, in the order I, X, Y, Z on each qubit.
A noisy gate is then a real matrix, and a noisy rotation is a + b·cos θ + c·sin θ for three such.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

FIXED = -1
"""The node of a gate that has no angle."""

# A qubit has one coefficient before its first gate, and one or two after its last. These square
# matrices make those changes of size, padded with zeros.
_PREPARE = np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])
_MEASURE = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
_IDENTITY = np.eye(4)


class Channel(NamedTuple):
    """A noisy gate.

    Attributes:
        qubits: One or two; the first is the least significant, as in Qiskit.
        terms: Its transfer matrix, shape (1, 4ᵏ, 4ᵏ), or a rotation's a, b and c.
        node: The node of the tape that gives θ.
    """

    qubits: tuple[int, ...]
    terms: np.ndarray
    node: int = FIXED


@dataclass
class Block:
    """All the gates that follow each other on one pair of qubits.

    Attributes:
        qubits: The less and the more significant one.
        factors: Channels on both, in order. Each has one angle, unless the block has none.
        sizes_before: How many of its four coefficients each qubit has when the block starts.
        sizes_after: The same when it ends: 2 if the qubit is now an outcome, 1 if it is traced out.
    """

    qubits: tuple[int, int]
    factors: list[Channel] = field(default_factory=list)
    sizes_before: list[int] = field(default_factory=lambda: [4, 4])
    sizes_after: list[int] = field(default_factory=lambda: [4, 4])

    @property
    def growth(self) -> float:
        """The factor by which the block changes the size of the state."""
        return math.prod(self.sizes_after) / math.prod(self.sizes_before)

    def append(self, channel: Channel) -> None:
        """Add a gate on one or both of the qubits."""
        terms = channel.terms
        if channel.qubits == self.qubits[:1]:
            terms = np.kron(_IDENTITY, terms)
        elif channel.qubits == self.qubits[1:]:
            terms = np.kron(terms, _IDENTITY)
        elif channel.qubits != self.qubits:
            terms = terms.reshape(-1, 4, 4, 4, 4).transpose(0, 2, 1, 4, 3).reshape(-1, 16, 16)
        node = channel.node
        if self.factors and FIXED in (node, self.factors[-1].node):
            earlier = self.factors.pop()
            terms = terms @ earlier.terms
            node = max(node, earlier.node)
        self.factors.append(Channel(self.qubits, terms, node))

    def transposed(self) -> "Block":
        """Return the block that carries an observable back through this one."""
        factors = [one._replace(terms=one.terms.swapaxes(1, 2)) for one in self.factors[::-1]]
        return Block(self.qubits, factors, self.sizes_after, self.sizes_before)


def fuse_channels(channels: Sequence[Channel], confusions: Mapping[int, np.ndarray]) -> list[Block]:
    """Return the blocks that lead from ``|0…0⟩`` to the probabilities of the measured outcomes.

    Args:
        channels: The noisy gates, in order. Those that no measurement can feel are left out.
        confusions: For each measured qubit, the probability of reading the row's bit when the
            column's is true, shape (2, 2).
    """
    felt = set(confusions)
    kept = []
    for channel in reversed(channels):
        if not felt.isdisjoint(channel.qubits):
            felt.update(channel.qubits)
            kept.append(channel)

    blocks: list[Block] = []
    latest: dict[int, Block] = {}
    waiting = {qubit: [Channel((qubit,), _PREPARE[None])] for qubit in sorted(felt)}

    def block_on(low: int, high: int) -> Block:
        if low not in latest or latest[low] is not latest.get(high):
            sizes = [4 if qubit in latest else 1 for qubit in (low, high)]
            blocks.append(Block((low, high), sizes_before=sizes))
            latest[low] = latest[high] = blocks[-1]
        for channel in waiting.pop(low, []) + waiting.pop(high, []):
            latest[low].append(channel)
        return latest[low]

    for channel in reversed(kept):
        if len(channel.qubits) == 1:
            waiting.setdefault(channel.qubits[0], []).append(channel)
        else:
            block_on(*channel.qubits).append(channel)
    for qubit in sorted(felt - latest.keys()):
        block_on(qubit, -1 - qubit)  # It meets no other qubit, so it gets a made-up partner.
    for qubit, block in latest.items():
        for channel in waiting.get(qubit, []):
            block.append(channel)
        # The trace over a qubit is its coefficient of I.
        rows = confusions[qubit] @ _MEASURE if qubit in confusions else _IDENTITY[:1]
        block.append(Channel((qubit,), np.pad(rows, ((0, 4 - len(rows)), (0, 0)))[None]))
        block.sizes_after[block.qubits.index(qubit)] = len(rows)
    return min(blocks, _narrowest_first(blocks), key=_summed_sizes)


def _narrowest_first(blocks: list[Block]) -> list[Block]:
    """Reorder greedily, so that qubits join the state late and leave it early."""
    queues: dict[int, deque[Block]] = {}
    for block in blocks:
        for qubit in block.qubits:
            queues.setdefault(qubit, deque()).append(block)
    ordered = []
    for _ in blocks:
        fronts = (queue[0] for queue in queues.values() if queue)
        ready = (one for one in fronts if all(queues[qubit][0] is one for qubit in one.qubits))
        ordered.append(min(ready, key=lambda block: block.growth))
        for qubit in ordered[-1].qubits:
            queues[qubit].popleft()
    return ordered


def _summed_sizes(blocks: list[Block]) -> float:
    return float(np.cumprod([block.growth for block in blocks]).sum())
