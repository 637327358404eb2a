"""Exact outcome probabilities of a small noisy circuit, for a batch of bindings at once.

A density matrix is held as its 4ⁿ real Pauli coefficients, and a noisy gate as its Pauli transfer
matrix. All the gates that follow each other on one pair of qubits are multiplied together first,
so the state is touched once for each such block.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

Channel = tuple[tuple[int, ...], np.ndarray]
"""One or two qubits, and a transfer matrix of shape (bindings or 1, 4ᵏ, 4ᵏ).

The Paulis are in the order I, X, Y, Z, and the first qubit is the least significant, as in Qiskit.
"""

_GROUND_STATE = np.array([[1.0], [0], [0], [1]])
_OUTCOME_CHANCES = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
_IDENTITY = np.eye(4)[None]


def _kron(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    product = high[:, :, None, :, None] * low[:, None, :, None, :]
    return product.reshape(len(product), high.shape[1] * low.shape[1], -1)


def _swapped(matrix: np.ndarray) -> np.ndarray:
    return matrix.reshape(-1, 4, 4, 4, 4).transpose(0, 2, 1, 4, 3).reshape(-1, 16, 16)


def _fused(channels: Iterable[Channel]) -> tuple[list[Channel], dict[int, np.ndarray]]:
    """The blocks on two qubits, and what is left on each qubit after its last block."""
    blocks: list[Channel] = []
    latest: dict[int, int] = {}
    pending: dict[int, np.ndarray] = {}
    for qubits, matrix in channels:
        if len(qubits) == 1:
            pending[qubits[0]] = matrix @ pending.get(qubits[0], _IDENTITY)
            continue
        low, high = qubits
        matrix = matrix @ _kron(pending.pop(high, _IDENTITY), pending.pop(low, _IDENTITY))
        if low in latest and latest[low] == latest.get(high):
            order, earlier = blocks[latest[low]]
            blocks[latest[low]] = order, (matrix if order == qubits else _swapped(matrix)) @ earlier
        else:
            latest[low] = latest[high] = len(blocks)
            blocks.append((qubits, matrix))
    return blocks, pending


def outcome_probabilities(
    channels: Iterable[Channel], confusions: Mapping[int, np.ndarray], bindings: int
) -> np.ndarray:
    """Return the chance of each outcome of measuring some qubits, which all start in ``|0⟩``.

    Args:
        channels: The noisy gates, in order.
        confusions: For each measured qubit, the chance of reading the row's bit when the column's
            is true, shape (2, 2).
        bindings: The size of the batch.

    Returns:
        Shape (bindings, 2ᵐ), with the first of the m measured qubits the least significant.
    """
    blocks, pending = _fused(channels)
    first = {qubit: index for index, (on, _) in reversed(list(enumerate(blocks))) for qubit in on}
    last = {qubit: index for index, (on, _) in enumerate(blocks) for qubit in on}

    def readout(qubit: int) -> np.ndarray:
        # The trace of a qubit that nobody measures is its coefficient of I.
        rows = confusions[qubit] @ _OUTCOME_CHANCES if qubit in confusions else _IDENTITY[0, :1]
        return rows @ pending.get(qubit, _IDENTITY)

    # A qubit joins the state at its first block and shrinks to its outcomes at its last.
    state = _State(bindings)
    for index, (qubits, matrix) in enumerate(blocks):
        before = [_GROUND_STATE[None] if first[q] == index else _IDENTITY for q in qubits[::-1]]
        after = [readout(q) if last[q] == index else _IDENTITY for q in qubits[::-1]]
        if any(first[qubit] == index or last[qubit] == index for qubit in qubits):
            matrix = _kron(after[0], after[1]) @ matrix @ _kron(before[0], before[1])
        state.apply(matrix, qubits[::-1], [part.shape[1] for part in after])
    for qubit in confusions.keys() - first.keys():
        state.apply(readout(qubit) @ _GROUND_STATE, [qubit], [2])
    return state.flattened(list(confusions)[::-1]).clip(min=0)


class _State:
    """A batch of tensors with an axis for each qubit so far, in whatever order was cheapest."""

    def __init__(self, bindings: int) -> None:
        # Single precision is far finer than any number of shots can resolve.
        self._values = np.ones(bindings, np.float32)
        self._qubits: list[int] = []

    def _moved_to_front(self, qubits: Sequence[int]) -> np.ndarray:
        axes = [1 + self._qubits.index(qubit) for qubit in qubits if qubit in self._qubits]
        return np.moveaxis(self._values, axes, range(1, 1 + len(axes)))

    def apply(self, matrix: np.ndarray, qubits: Sequence[int], sizes: Sequence[int]) -> None:
        """Multiply the axes of ``qubits``, most significant first, which then have ``sizes``."""
        values = self._moved_to_front(qubits)
        others = [qubit for qubit in self._qubits if qubit not in qubits]
        other_sizes = values.shape[values.ndim - len(others) :]
        product = matrix.astype(np.float32) @ values.reshape(len(values), matrix.shape[2], -1)
        self._values = product.reshape(len(values), *sizes, *other_sizes)
        self._qubits = [*qubits, *others]

    def flattened(self, qubits: Sequence[int]) -> np.ndarray:
        """The values as float64 rows, with the first of ``qubits`` the most significant."""
        return self._moved_to_front(qubits).reshape(len(self._values), -1).astype(np.float64)
