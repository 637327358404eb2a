"""A chain of 16 × 16 transfer matrices applied to Pauli coefficients, and its gradients.

A state is a row vector with an axis for each qubit. A block reads its two axes wherever they are,
and writes them last, so no pass is spent on reordering. Nothing here checks bounds.
"""

from typing import NamedTuple

import numpy as np

from ...linalg.jit import helper, kernel
from .vectors.simd import Pointer, address, aligned_empty, load, splat, store, total, with_lanes

PAIR = 16
"""The coefficients of two qubits, which make one vector."""
_SQUARE = PAIR * PAIR
_LANES = (0,) * PAIR
_ROW_STARTS = np.arange(PAIR) * PAIR
_COLUMN_STARTS = np.arange(PAIR)


class Chain(NamedTuple):
    """Blocks in order. A block's matrix is the product of its factors, from left to right."""

    terms: np.ndarray
    """Shape (factors, 3, 16, 16): each factor is a + b·cos θ + c·sin θ."""
    nodes: np.ndarray
    """The node of each factor's θ; negative if it has none."""
    bounds: np.ndarray
    """Where each block's factors start, and where the last one's end."""
    by_row: np.ndarray
    """Whether each block's matrix differs from row to row."""
    offsets: np.ndarray
    """Shape (blocks, 16): where each coefficient of the block's qubits lies in the state."""
    axes: np.ndarray
    """Shape (blocks + 1, qubits, 2): the size and stride of each other axis, the fastest first.
    The last row lists the axes of the result."""
    capacity: int
    """The size of the largest state."""


@helper
def _product(
    left: Pointer, rows: np.ndarray, columns: np.ndarray, right: Pointer, target: Pointer
) -> None:
    """Write target[r] = Σₖ left[rows[r] + columns[k]] · right[k], for vectors of 16."""
    right, target = with_lanes(right, _LANES), with_lanes(target, _LANES)
    zero = splat(right, 0)
    whole = len(rows) & -4  # Four rows at a time share each load from ``right``.
    for r in range(0, whole, 4):
        a = b = c = d = zero
        for k in range(len(columns)):
            vector, column = load(right, k), columns[k]
            a = a + splat(right, left[rows[r] + column]) * vector
            b = b + splat(right, left[rows[r + 1] + column]) * vector
            c = c + splat(right, left[rows[r + 2] + column]) * vector
            d = d + splat(right, left[rows[r + 3] + column]) * vector
        store(target, r, a)
        store(target, r + 1, b)
        store(target, r + 2, c)
        store(target, r + 3, d)
    for r in range(whole, len(rows)):
        a = zero
        for k in range(len(columns)):
            a = a + splat(right, left[rows[r] + columns[k]]) * load(right, k)
        store(target, r, a)


@helper
def _places(axes: np.ndarray, buffer: np.ndarray) -> np.ndarray:
    """Return where each combination of the axes' indices lies, in a part of ``buffer``."""
    buffer[0] = 0
    count = 1
    for axis in range(len(axes)):
        size, stride = axes[axis, 0], axes[axis, 1]
        for index in range(1, size):
            target = buffer[index * count : (index + 1) * count]
            for place in range(count):
                target[place] = buffer[place] + index * stride
        count *= size
    return buffer[:count]


@helper
def _combine(terms: np.ndarray, factor: int, a: float, b: float, c: float, target: Pointer) -> None:
    """Write the weighted sum of a factor's three terms."""
    source = with_lanes(address(terms, 3 * _SQUARE * factor), _LANES)
    for row in range(PAIR):
        value = splat(source, a) * load(source, row) + splat(source, b) * load(source, PAIR + row)
        value = value + splat(source, c) * load(source, 2 * PAIR + row)
        store(with_lanes(target, _LANES), row, value)


@helper
def _block_matrix(
    chain: Chain, block: int, values: np.ndarray, matrix: Pointer, work: np.ndarray, keep: bool
) -> None:
    """Write a block's matrix. With ``keep``, leave in ``work`` what ``_add_gradients`` needs.

    That is two squares for each factor: the factor, and its derivative times all later factors.
    """
    first, last = chain.bounds[block], chain.bounds[block + 1] - 1
    spare = address(work, 0)
    later = address(work, _SQUARE)
    for factor in range(last, first - 1, -1):
        angle = values[chain.nodes[factor]] if chain.nodes[factor] >= 0 else 0.0
        cos, sin = np.cos(angle), np.sin(angle)
        own = address(work, 2 * _SQUARE * (factor - first + 1))
        derivative = address(work, 2 * _SQUARE * (factor - first + 1) + _SQUARE)
        _combine(chain.terms, factor, 1.0, cos, sin, own)
        if keep:
            _combine(chain.terms, factor, 0.0, -sin, cos, derivative if factor == last else spare)
        if factor == last:
            _combine(chain.terms, factor, 1.0, cos, sin, matrix)
            continue
        for index in range(_SQUARE):
            later[index] = matrix[index]
        _product(own, _ROW_STARTS, _COLUMN_STARTS, later, matrix)
        if keep:
            _product(spare, _ROW_STARTS, _COLUMN_STARTS, later, derivative)


@helper
def _add_gradients(
    chain: Chain,
    block: int,
    values: np.ndarray,
    by_matrix: Pointer,
    work: np.ndarray,
    node_grads: Pointer,
) -> None:
    """Add the gradients by a block's angles, from that by its matrix, which this uses up."""
    spare = address(work, len(work) - _SQUARE)
    _block_matrix(chain, block, values, spare, work, True)
    first = chain.bounds[block]
    for factor in range(first, chain.bounds[block + 1]):
        start = 2 * _SQUARE * (factor - first + 1)
        derivative = with_lanes(address(work, start + _SQUARE), _LANES)
        sums = splat(derivative, 0)
        for row in range(PAIR):
            sums = sums + load(with_lanes(by_matrix, _LANES), row) * load(derivative, row)
        node_grads[chain.nodes[factor]] += total(sums)
        _product(address(work, start), _COLUMN_STARTS, _ROW_STARTS, by_matrix, spare)
        by_matrix, spare = spare, by_matrix


@helper
def _workspace(chain: Chain, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return room for the blocks' matrices, for their factors, and for places."""
    longest = 0
    for block in range(len(chain.by_row)):
        longest = max(longest, chain.bounds[block + 1] - chain.bounds[block])
    return (
        aligned_empty(len(chain.by_row) * _SQUARE, chain.terms),
        aligned_empty((2 * longest + 3) * _SQUARE, chain.terms),
        np.empty(max(chain.capacity // PAIR, ends.shape[1]), np.int64),
    )


@helper
def _update_matrices(
    chain: Chain, values: np.ndarray, row: int, matrices: np.ndarray, work: np.ndarray
) -> None:
    for block in range(len(chain.by_row)):
        if chain.by_row[block] or row == 0:
            matrix = address(matrices, block * _SQUARE)
            _block_matrix(chain, block, values[row], matrix, work, False)


@helper
def _apply(
    chain: Chain,
    block: int,
    matrices: np.ndarray,
    source: Pointer,
    target: Pointer,
    places: np.ndarray,
) -> None:
    rows = _places(chain.axes[block], places)
    _product(source, rows, chain.offsets[block], address(matrices, block * _SQUARE), target)


@kernel
def propagate(chain: Chain, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Fill each row of ``ends`` from that of ``starts`` and that of the nodes' ``values``."""
    matrices, work, places = _workspace(chain, ends)
    states = aligned_empty(2 * chain.capacity, chain.terms)
    for row in range(len(ends)):
        _update_matrices(chain, values, row, matrices, work)
        state = address(starts, row * starts.shape[1])
        for block in range(len(chain.by_row)):
            target = address(states, block % 2 * chain.capacity)
            _apply(chain, block, matrices, state, target, places)
            state = target
        for index, place in enumerate(_places(chain.axes[-1], places)):
            ends[row, index] = state[place]


@kernel
def pull_back(
    chain: Chain,
    values: np.ndarray,
    starts: np.ndarray,
    cotangents: np.ndarray,
    wanted: np.ndarray,
    spacing: int,
    node_grads: np.ndarray,
) -> None:
    """Add the gradients of ``(cotangents * ends).sum()`` by the nodes of the ``wanted`` blocks.

    ``node_grads`` has the shape of ``values``; its first row gets the sum for all shared blocks.
    Noise cannot be undone stably, so the states are computed again, ``spacing`` blocks at a time.
    """
    matrices, work, places = _workspace(chain, cotangents)
    blocks = len(wanted)
    capacity = chain.capacity
    segments = -(-blocks // spacing)
    earliest = wanted.argmax()
    in_order = np.arange(0, capacity, PAIR)
    # The start of each segment, the other states of one segment, and two for the adjoint.
    states = aligned_empty((segments + spacing + 2) * capacity, chain.terms)
    adjoint = address(states, (segments + spacing) * capacity)
    gathered = address(states, (segments + spacing + 1) * capacity)
    by_matrices = np.zeros((blocks + 1) * _SQUARE, chain.terms.dtype)
    square = address(by_matrices, blocks * _SQUARE)

    def before(block: int) -> Pointer:
        slot = segments + block % spacing if block % spacing else block // spacing
        return address(states, slot * capacity)

    for row in range(len(cotangents)):
        _update_matrices(chain, values, row, matrices, work)
        for index in range(starts.shape[1]):
            states[index] = starts[row, index]
        for block in range(blocks - 1):
            _apply(chain, block, matrices, before(block), before(block + 1), places)
        _clear(adjoint, _size(chain, blocks - 1))
        for index, place in enumerate(_places(chain.axes[-1], places)):
            adjoint[place] = cotangents[row, index]
        for block in range(blocks - 1, earliest - 1, -1):
            if block % spacing == spacing - 1 and block < blocks - 1:
                for earlier in range(block + 1 - spacing, block):
                    _apply(chain, earlier, matrices, before(earlier), before(earlier + 1), places)
            rows, offsets = _places(chain.axes[block], places), chain.offsets[block]
            if wanted[block]:
                _product(before(block), offsets, rows, adjoint, square)
                if chain.by_row[block]:
                    _add_gradients(chain, block, values[row], square, work, node_grads[row])
                else:
                    by_matrix = address(by_matrices, block * _SQUARE)
                    for index in range(_SQUARE):
                        by_matrix[index] += square[index]
            if block > earliest:
                for index in range(_SQUARE):
                    square[index] = matrices[block * _SQUARE + index % PAIR * PAIR + index // PAIR]
                _product(adjoint, in_order[: len(rows)], _COLUMN_STARTS, square, gathered)
                _clear(adjoint, _size(chain, block - 1))
                for r in range(len(rows)):
                    for k in range(PAIR):
                        adjoint[rows[r] + offsets[k]] += gathered[r * PAIR + k]
    for block in range(blocks):
        if wanted[block] and not chain.by_row[block]:
            by_matrix = address(by_matrices, block * _SQUARE)
            _add_gradients(chain, block, values[0], by_matrix, work, node_grads[0])


@helper
def _size(chain: Chain, block: int) -> int:
    """Return the size of the state after a block."""
    size = PAIR
    for axis in range(chain.axes.shape[1]):
        size *= chain.axes[block, axis, 0]
    return size


@helper
def _clear(state: Pointer, size: int) -> None:
    for index in range(size):
        state[index] = 0
