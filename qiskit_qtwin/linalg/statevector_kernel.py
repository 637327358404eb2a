"""The compiled sweep of a Pauli program over a batch: forward, and back by the adjoint method."""

from typing import Any

import numpy as np
from numba import njit, prange

from . import pauli_passes as passes
from .pauli_passes import Lanes, Pointer
from .pauli_program import END, LEVEL, NODE, OUTPUT, START, PauliProgram, X, Z
from .simd import (
    VECTOR_BYTES,
    address,
    aligned_empty,
    bit_count,
    helper,
    kernel,
    lane,
    load,
    permute,
    splat,
    store,
)
from .tape import Tape, evaluate, pull_back
from .trig import cos_sin

# A tile's surroundings: (inner, slot, cosines, sines, signs, scratch, steps). ``slot`` is the
# place of the tile's first sample among those whose cosines and sines are at hand.
Tile = Any


@helper
def _cos_sin_of(tile: Tile, rotation: int) -> tuple[Lanes, Lanes]:
    inner, slot, cosines, sines = tile[:4]
    return (
        permute(load(cosines, rotation), inner, slot),
        permute(load(sines, rotation), inner, slot),
    )


@helper
def _add_by_sample(tile: Tile, value: Lanes, factor: float, totals: Pointer, lanes: int) -> None:
    inner, slot = tile[:2]
    for bit in range(inner):
        value = value + permute(value, 0, 1 << bit)
    for sample in range(lanes >> inner):
        totals[slot + sample] += factor * lane(value, sample << inner)


@helper
def _rows(level: int, inner: int) -> int:
    return 1 << max(level - inner, 0)


@helper
def _group_size(rotations: np.ndarray, index: int, rows: int) -> int:
    """Split a run of diagonal rotations evenly, into tables smaller than the state."""
    run = rotations[index, END] - rotations[index, START]
    largest = min(max(bit_count(rows - 1) - 1, 1), passes.LARGEST_GROUP)
    groups = (run + largest - 1) // largest
    return (run + groups - 1) // groups


@helper
def _tabulate(rotations: np.ndarray, start: int, stop: int, rows: int, tile: Tile) -> None:
    inner, _, _, _, signs, scratch, steps = tile
    for index in range(start, stop):
        cosine, sine = _cos_sin_of(tile, index)
        z = rotations[index, Z]
        sine = sine * load(signs, z & ((1 << inner) - 1))
        passes.extend_phases(scratch, index - start, z >> inner, cosine, sine, steps, rows)


@helper
def _forward(rotations: np.ndarray, state: Pointer, tile: Tile) -> None:
    inner, _, _, _, signs, scratch, steps = tile
    index = 0
    while index < len(rotations):
        x, z, rows = rotations[index, X], rotations[index, Z], _rows(rotations[index, LEVEL], inner)
        if x:
            cosine, sine = _cos_sin_of(tile, index)
            passes.rotate(state, rows, inner, x, z, cosine, sine, signs, scratch)
            index += 1
        else:
            stop = min(index + _group_size(rotations, index, rows), rotations[index, END])
            _tabulate(rotations, index, stop, rows, tile)
            passes.apply_phases(state, rows, scratch, steps)
            index = stop


@helper
def _backward(
    rotations: np.ndarray,
    scales: np.ndarray,
    state: Pointer,
    adjoint: Pointer,
    tile: Tile,
    slopes: np.ndarray,
) -> None:
    inner, _, _, _, signs, scratch, steps = tile
    lanes = slopes.shape[1]
    stop = len(rotations)
    while stop > 0:
        last = stop - 1
        x, z, rows = rotations[last, X], rotations[last, Z], _rows(rotations[last, LEVEL], inner)
        if x:
            start = last
            cosine, sine = _cos_sin_of(tile, last)
            slope = passes.rotate_back(state, adjoint, rows, inner, x, z, cosine, sine, signs, scratch)
        else:
            start = max(stop - _group_size(rotations, last, rows), rotations[last, START])
            _tabulate(rotations, start, stop, rows, tile)
            passes.undo_phases(state, adjoint, rows, stop - start, scratch, steps)
        for index in range(last, start - 1, -1):
            if not x:
                lane_signs = load(signs, rotations[index, Z] & ((1 << inner) - 1))
                slope = passes.take_phase_slope(scratch, index - start) * lane_signs
            totals = address(slopes, rotations[index, NODE] * lanes)
            _add_by_sample(tile, slope, scales[index], totals, lanes)
        stop = start


@helper
def _clear(state: Pointer, rows: int) -> None:
    for index in range(2 * rows):
        store(state, index, splat(state, 0))


@helper
def _copy(source: Pointer, target: Pointer, rows: int) -> None:
    for index in range(2 * rows):
        store(target, index, load(source, index))


@kernel
def sweep(
    program: PauliProgram,
    inputs: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    inner: int,
    outputs: np.ndarray,
    input_grads: np.ndarray,
    weight_grads: np.ndarray,
    backward: bool,
    per_sample: bool,
    share: int,
    shares: int,
) -> None:
    """Run one of ``shares`` equal parts of the batch.

    Forward, this fills ``outputs``, and ``states`` unless that is empty. Backward, ``outputs``
    holds the cotangents, the final states are read from ``states`` or else computed again, and the
    weight gradients go to row ``share`` or, ``per_sample``, to each sample's row.
    """
    rotations, scales, terms = program.rotations, program.scales, program.terms
    tape = Tape(program.nodes, program.constants)
    lanes = VECTOR_BYTES // inputs.itemsize
    per_tile, rows = lanes >> inner, _rows(program.num_qubits, inner)
    tile_size, num_angles = 2 * rows * lanes, len(rotations) * lanes

    signs_at = 2 * num_angles
    scratch_at = signs_at + lanes * lanes
    state_at = scratch_at + passes.SCRATCH_VECTORS * lanes
    # Set apart by an odd count, or loads from one state wait on stores to the other (4 KiB aliasing).
    adjoint_at = state_at + tile_size + 17 * lanes
    memory = aligned_empty(adjoint_at + backward * tile_size, inputs)
    signs, scratch = address(memory, signs_at), address(memory, scratch_at)
    state, adjoint = address(memory, state_at), address(memory, adjoint_at)
    for entry in range(lanes * lanes):
        signs[entry] = 1 - 2 * (bit_count(entry // lanes & entry) & 1)
    steps = np.empty(64, np.int64)
    angles = np.empty(num_angles)
    values = np.empty((len(tape.nodes), lanes))
    totals = np.empty((len(values) if backward else outputs.shape[1], lanes))

    tiles = (len(inputs) + per_tile - 1) // per_tile
    end = min(tiles * (share + 1) // shares * per_tile, len(inputs))
    for start in range(tiles * share // shares * per_tile, end, lanes):
        count = min(lanes, end - start)
        evaluate(tape, inputs, weights, start, count, values)
        for index in range(len(rotations)):
            node, scale = rotations[index, NODE], scales[index]
            for j in range(lanes):
                angles[index * lanes + j] = scale * values[node, j] if j < count else 0.0
        cos_sin(angles, memory[:num_angles], memory[num_angles:signs_at])
        totals.fill(0)

        for slot in range(0, count, per_tile):
            cosines, sines = address(memory, 0), address(memory, num_angles)
            tile = (inner, slot, cosines, sines, signs, scratch, address(steps, 0))
            kept = address(states, (start + slot) // per_tile * tile_size)
            if backward and len(states):
                _copy(kept, state, rows)
            else:
                _clear(state, rows)
                for sample in range(per_tile):
                    state[sample << inner] = 1
                _forward(rotations, state, tile)
            if backward:
                _clear(adjoint, rows)
            elif len(states):
                _copy(state, kept, rows)

            for term in range(len(terms)):
                x, z, output = terms[term, X], terms[term, Z], terms[term, OUTPUT]
                coefficient = program.coefficients[term]
                if backward:
                    for j in range(per_tile):
                        sample = min(start + slot + j, end - 1)
                        scratch[j] = 2 * coefficient * outputs[sample, output]
                    factor = permute(load(scratch, 0), inner, 0)
                    passes.add_term(state, adjoint, rows, inner, x, z, factor, signs, scratch)
                else:
                    mean = passes.expectation(state, rows, inner, x, z, signs, scratch)
                    _add_by_sample(tile, mean, coefficient, address(totals, output * lanes), lanes)
            if backward:
                _backward(rotations, scales, state, adjoint, tile, totals)

        if backward:
            row = -1 if per_sample else share
            pull_back(tape, values, totals, start, count, input_grads, weight_grads, row)
        else:
            for j in range(count):
                for output in range(len(totals)):
                    outputs[start + j, output] = totals[output, j]


@njit(cache=True, nogil=True, parallel=True)
def sweep_in_parallel(
    program: PauliProgram,
    inputs: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    inner: int,
    outputs: np.ndarray,
    input_grads: np.ndarray,
    weight_grads: np.ndarray,
    backward: bool,
    per_sample: bool,
    shares: int,
) -> None:
    """Run every share of ``sweep``, each on its own thread."""
    for share in prange(shares):
        sweep(
            program, inputs, weights, states, inner, outputs, input_grads, weight_grads,
            backward, per_sample, np.int64(share), shares,
        )  # fmt: skip
