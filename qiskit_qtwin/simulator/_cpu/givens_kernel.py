"""The compiled sweep of Givens rotations over a batch: forward, and back by the adjoint method.

A tile holds one row for each amplitude and one lane for each sample, so a gate is two rows.
Gate g turns the rows ``coupled[kinds[g]]``: one pair at Hamming weight 1, and many above.
"""

from typing import Any

import numpy as np
from numba import prange

from ...linalg.jit import helper, kernel, parallel_kernel
from .vectors.simd import (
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

Pointer = Any


@helper
def _fill(tile: np.ndarray, lanes: int, rows: np.ndarray, start: int) -> None:
    count, width = min(lanes, len(rows) - start), rows.shape[1]
    tile[width * lanes * (count == lanes) :] = 0
    transpose(address(rows, start * width), width, address(tile, 0), lanes, count, width)


@helper
def _drain(tile: np.ndarray, lanes: int, rows: np.ndarray, start: int) -> None:
    count, width = min(lanes, len(rows) - start), rows.shape[1]
    transpose(address(tile, 0), lanes, address(rows, start * width), width, width, count)


@helper
def _negate(tile: Pointer, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        store(tile, rows[index], load(tile, rows[index]) * splat(tile, -1))


@helper
def _forward(state: Pointer, kinds: np.ndarray, coupled: np.ndarray, turns: np.ndarray) -> None:
    count = coupled.shape[1]
    for gate in range(len(kinds)):
        cosine, sine = splat(state, turns[0, gate]), splat(state, turns[1, gate])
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
    turns: np.ndarray,
    slopes: Pointer,
) -> None:
    count = coupled.shape[1]
    for gate in range(len(kinds) - 1, -1, -1):
        cosine, sine = splat(state, turns[0, gate]), splat(state, turns[1, gate])
        rows, slope = address(coupled, 2 * count * kinds[gate]), splat(state, 0)
        for pair in range(count):
            first, second = rows[2 * pair], rows[2 * pair + 1]
            a, b = load(state, first), load(state, second)
            p, q = load(adjoint, first), load(adjoint, second)
            slope = slope + (q * a - p * b)
            store(state, first, cosine * a + sine * b)
            store(state, second, cosine * b - sine * a)
            store(adjoint, first, cosine * p + sine * q)
            store(adjoint, second, cosine * q - sine * p)
        slopes[gate] += total(slope)


@kernel
def cosines_and_sines(angles: np.ndarray) -> np.ndarray:
    """Shape (2, gates)."""
    turns = np.empty((2, len(angles)), angles.dtype)
    cos_sin(angles, turns[0], turns[1])
    return turns


@kernel
def sweep(
    kinds: np.ndarray,
    coupled: np.ndarray,
    negated: np.ndarray,
    turns: np.ndarray,
    states: np.ndarray,
    width: tuple[int, ...],
    given: np.ndarray,
    results: np.ndarray,
    slopes: np.ndarray,
    backward: bool,
    share: int,
    shares: int,
) -> None:
    """Run one of ``shares`` equal parts of the batch, on as many lanes as ``width`` has entries.

    Forward, this maps the rows ``given`` to ``results``, and keeps the final tiles in ``states``
    unless that has none. Backward, it maps cotangents to input gradients, and adds the angles'
    gradients to row ``share`` of ``slopes``.
    """
    lanes, size = len(width), states.shape[1]
    # Offset, or loads from one tile would wait on stores to the other (4 KiB aliasing).
    adjoint_at = size + 272
    memory = aligned_empty(adjoint_at + backward * size, given)
    tile, other = memory[:size], memory[adjoint_at:]
    state, adjoint = with_lanes(address(tile, 0), width), with_lanes(address(other, 0), width)
    tiles = (len(given) + lanes - 1) // lanes
    for index in range(tiles * share // shares, tiles * (share + 1) // shares):
        kept = with_lanes(address(states, index * size), width)
        if backward:
            copy_vectors(kept, state, size // lanes)
            _fill(other, lanes, given, index * lanes)
            _backward(state, adjoint, kinds, coupled, turns, address(slopes, share * len(kinds)))
            _negate(adjoint, negated)
        else:
            _fill(tile, lanes, given, index * lanes)
            _negate(state, negated)
            _forward(state, kinds, coupled, turns)
            copy_vectors(state, kept, size // lanes if len(states) else 0)
        _drain(other if backward else tile, lanes, results, index * lanes)


@parallel_kernel
def sweep_in_parallel(
    kinds: np.ndarray,
    coupled: np.ndarray,
    negated: np.ndarray,
    turns: np.ndarray,
    states: np.ndarray,
    width: tuple[int, ...],
    given: np.ndarray,
    results: np.ndarray,
    slopes: np.ndarray,
    backward: bool,
    shares: int,
) -> None:
    """Run every share of ``sweep``, each on its own thread."""
    for share in prange(shares):
        sweep(
            kinds, coupled, negated, turns, states, width, given, results, slopes,
            backward, np.int64(share), shares,
        )  # fmt: skip
