"""The compiled sweep of Givens rotations over a batch: forward, and back by the adjoint method.

A tile holds one row for each amplitude and one lane for each sample, so a gate is two rows.
Gate g trig the rows ``coupled[kinds[g]]``: one pair at Hamming weight 1, and many above.
"""

import numpy as np
from numba import prange

from ...linalg.jit import helper, kernel, parallel_kernel
from .vectors.simd import (
    ALIASING_GAP,
    Pointer,
    address,
    aligned_empty,
    copy_vectors,
    load,
    splat,
    store,
    total,
    with_lanes,
)
from .vectors.transpose import transpose
from .vectors.trig import cos_sin

# ``ALIASING_GAP`` in floats, for vectors of up to 16 lanes.
_GAP = ALIASING_GAP * 16


@helper
def _fill(tile: np.ndarray, lanes: int, rows: np.ndarray, start: int) -> None:
    """Copy the batch's ``rows`` from ``start`` on into a tile, padded with zeros."""
    count = min(lanes, len(rows) - start)
    width = rows.shape[1]
    tile[width * lanes * (count == lanes) :] = 0
    transpose(address(rows, start * width), width, address(tile, 0), lanes, count, width)


@helper
def _drain(tile: np.ndarray, lanes: int, rows: np.ndarray, start: int) -> None:
    """Copy a tile back into the batch's ``rows`` from ``start`` on."""
    count = min(lanes, len(rows) - start)
    width = rows.shape[1]
    transpose(address(tile, 0), lanes, address(rows, start * width), width, width, count)


@helper
def _negate(tile: Pointer, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        store(tile, rows[index], load(tile, rows[index]) * splat(tile, -1))


@helper
def _forward(state: Pointer, kinds: np.ndarray, coupled: np.ndarray, trig: np.ndarray) -> None:
    count = coupled.shape[1]
    for gate in range(len(kinds)):
        cosine, sine = splat(state, trig[0, gate]), splat(state, trig[1, gate])
        rows = address(coupled, 2 * count * kinds[gate])
        for pair in range(count):
            first, second = rows[2 * pair], rows[2 * pair + 1]
            a, b = load(state, first), load(state, second)
            store(state, first, cosine * a - sine * b)
            store(state, second, sine * a + cosine * b)


@helper
def _backward(
    state: Pointer,
    adjoint: Pointer,
    kinds: np.ndarray,
    coupled: np.ndarray,
    trig: np.ndarray,
    angle_grads: Pointer,
) -> None:
    """Undo the gates on both tiles, and add each angle's gradient to ``angle_grads``."""
    count = coupled.shape[1]
    for gate in range(len(kinds) - 1, -1, -1):
        cosine, sine = splat(state, trig[0, gate]), splat(state, trig[1, gate])
        rows = address(coupled, 2 * count * kinds[gate])
        gradient = splat(state, 0)
        for pair in range(count):
            first, second = rows[2 * pair], rows[2 * pair + 1]
            a, b = load(state, first), load(state, second)
            p, q = load(adjoint, first), load(adjoint, second)
            gradient = gradient + (q * a - p * b)
            store(state, first, cosine * a + sine * b)
            store(state, second, cosine * b - sine * a)
            store(adjoint, first, cosine * p + sine * q)
            store(adjoint, second, cosine * q - sine * p)
        angle_grads[gate] += total(gradient)


@kernel
def cosines_and_sines(angles: np.ndarray) -> np.ndarray:
    """Return the cosines and the sines of the angles, with shape (2, gates)."""
    trig = np.empty((2, len(angles)), angles.dtype)
    cos_sin(angles, trig[0], trig[1])
    return trig


@kernel
def sweep(
    kinds: np.ndarray,
    coupled: np.ndarray,
    negated: np.ndarray,
    trig: np.ndarray,
    states: np.ndarray,
    width: tuple[int, ...],
    given: np.ndarray,
    results: np.ndarray,
    angle_grads: np.ndarray,
    backward: bool,
    share: int,
    shares: int,
) -> None:
    """Run one of ``shares`` equal parts of the batch, on as many lanes as ``width`` has entries.

    Forward, this maps the rows ``given`` to ``results``, and keeps the final tiles in ``states``
    unless that has none. Backward, it maps cotangents to input gradients, and adds the angles'
    gradients to row ``share`` of ``angle_grads``.
    """
    lanes = len(width)
    size = states.shape[1]
    adjoint_at = size + _GAP
    memory = aligned_empty(adjoint_at + backward * size, given)
    tile, other = memory[:size], memory[adjoint_at:]
    state, adjoint = with_lanes(address(tile, 0), width), with_lanes(address(other, 0), width)
    tiles = (len(given) + lanes - 1) // lanes
    for index in range(tiles * share // shares, tiles * (share + 1) // shares):
        kept = with_lanes(address(states, index * size), width)
        if backward:
            copy_vectors(kept, state, size // lanes)
            _fill(other, lanes, given, index * lanes)
            _backward(
                state, adjoint, kinds, coupled, trig, address(angle_grads, share * len(kinds))
            )
            _negate(adjoint, negated)
        else:
            _fill(tile, lanes, given, index * lanes)
            _negate(state, negated)
            _forward(state, kinds, coupled, trig)
            copy_vectors(state, kept, size // lanes if len(states) else 0)
        _drain(other if backward else tile, lanes, results, index * lanes)


@parallel_kernel
def sweep_in_parallel(
    kinds: np.ndarray,
    coupled: np.ndarray,
    negated: np.ndarray,
    trig: np.ndarray,
    states: np.ndarray,
    width: tuple[int, ...],
    given: np.ndarray,
    results: np.ndarray,
    angle_grads: np.ndarray,
    backward: bool,
    shares: int,
) -> None:
    """Run every share of ``sweep``, each on its own thread."""
    for share in prange(shares):
        sweep(
            kinds, coupled, negated, trig, states, width, given, results, angle_grads,
            backward, np.int64(share), shares,
        )  # fmt: skip
