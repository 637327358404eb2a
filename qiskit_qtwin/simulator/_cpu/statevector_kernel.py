"""The compiled sweep of a Pauli program over a batch: forward, and back by the adjoint method."""

import numpy as np
from numba import prange

from ...linalg.jit import helper, kernel, parallel_kernel
from .passes import amplitudes
from .passes.diagonal_passes import MAX_STEPS, SCRATCH_VECTORS
from .passes.paired_passes import defer_cosines
from .passes.tile import (
    Tile,
    fill_signs,
    measure,
    rows_for,
    run_backward,
    run_forward,
    seed_adjoint,
)
from .planning.pauli_program import EXPECTATIONS, NODE, SUMMED_PROBABILITIES, PauliProgram
from .tape import Tape, evaluate, pull_back
from .vectors.simd import (
    ALIASING_GAP,
    VECTOR_BYTES,
    Pointer,
    address,
    aligned_empty,
    copy_vectors,
    splat,
    store,
)
from .vectors.trig import cos_sin


@helper
def _clear(state: Pointer, rows: int) -> None:
    for index in range(2 * rows):
        store(state, index, splat(state, 0))


@kernel
def sweep(
    program: PauliProgram,
    inputs: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    states: np.ndarray,
    inner: int,
    outputs: np.ndarray,
    input_grads: np.ndarray,
    weight_grads: np.ndarray,
    start_grads: np.ndarray,
    backward: bool,
    per_sample: bool,
    share: int,
    shares: int,
) -> None:
    """Run one of ``shares`` equal parts of the batch.

    Forward, this fills ``outputs``, and ``states`` unless that is empty. Backward, ``outputs``
    holds the cotangents, the final states are read from ``states`` or else computed again, and the
    weight gradients go to row ``share`` or, ``per_sample``, to each sample's row.

    ``starts`` holds the loaded amplitudes of each sample, or one row for all, as real and imaginary
    parts; with no rows, the start is |0…0⟩. ``start_grads`` gets their gradients if it has rows.
    """
    rotations, scales = program.rotations, program.scales
    tape = Tape(program.nodes, program.constants)
    lanes = VECTOR_BYTES // inputs.itemsize
    per_tile = lanes >> inner
    rows = rows_for(program.num_qubits, inner)
    tile_size = 2 * rows * lanes
    num_angles = len(rotations) * lanes
    num_observables = program.num_outputs if program.readout == EXPECTATIONS else 0
    sums = np.empty(program.num_outputs if program.readout == SUMMED_PROBABILITIES else 0)

    signs_at = 3 * num_angles
    cotangents_at = signs_at + lanes * lanes
    scratch_at = cotangents_at + num_observables * lanes
    state_at = scratch_at + SCRATCH_VECTORS * lanes
    adjoint_at = state_at + tile_size + ALIASING_GAP * lanes
    memory = aligned_empty(adjoint_at + backward * tile_size, inputs)
    cosines, sines = address(memory, 0), address(memory, num_angles)
    gains = address(memory, 2 * num_angles)
    signs = address(memory, signs_at)
    cotangents = address(memory, cotangents_at)
    scratch = address(memory, scratch_at)
    state, adjoint = address(memory, state_at), address(memory, adjoint_at)
    fill_signs(signs, lanes)
    view = amplitudes.View(state, adjoint, lanes, inner)
    steps = np.empty(MAX_STEPS, np.int64)
    opens_pair = np.empty(len(rotations), np.int8)
    angles = np.empty(num_angles)
    values = np.empty((len(tape.nodes), lanes))
    totals = np.empty((len(values) if backward else num_observables, lanes))

    tiles = (len(inputs) + per_tile - 1) // per_tile
    end = min(tiles * (share + 1) // shares * per_tile, len(inputs))
    for start in range(tiles * share // shares * per_tile, end, lanes):
        count = min(lanes, end - start)
        evaluate(tape, inputs, weights, start, count, values)
        for index in range(len(rotations)):
            node, scale = rotations[index, NODE], scales[index]
            for j in range(lanes):
                angles[index * lanes + j] = scale * values[node, j] if j < count else 0.0
        cos_sin(angles, memory[:num_angles], memory[num_angles : 2 * num_angles])
        defer_cosines(rotations, inner, cosines, sines, gains, opens_pair)
        totals.fill(0)
        for output in range(num_observables * backward):
            for j in range(lanes):
                cotangents[output * lanes + j] = outputs[start + j, output] if j < count else 0

        for slot in range(0, count, per_tile):
            tile = Tile(
                state=state,
                adjoint=adjoint,
                lanes=lanes,
                inner=inner,
                slot=slot,
                cosines=cosines,
                sines=sines,
                gains=gains,
                opens_pair=address(opens_pair, 0),
                signs=signs,
                scratch=scratch,
                steps=address(steps, 0),
            )
            kept = address(states, (start + slot) // per_tile * tile_size)
            first = start + slot
            samples = min(per_tile, count - slot)
            if backward and len(states):
                copy_vectors(kept, state, 2 * rows)
            else:
                _clear(state, rows)
                amplitudes.load(view, starts, first, samples)
                run_forward(rotations, tile)
            if backward:
                _clear(adjoint, rows)
                if program.readout == EXPECTATIONS:
                    seed_adjoint(program, tile, cotangents)
                else:
                    amplitudes.seed_adjoint(program, view, outputs, first, samples)
                run_backward(rotations, scales, tile, address(totals, 0))
                amplitudes.unload_adjoint(view, start_grads, first, samples)
            else:
                if program.readout == EXPECTATIONS:
                    measure(program, tile, address(totals, 0))
                else:
                    amplitudes.read(program, view, outputs, first, samples, sums)
                copy_vectors(state, kept, 2 * rows if len(states) else 0)

        if backward:
            row = -1 if per_sample else share
            pull_back(tape, values, totals, start, count, input_grads, weight_grads, row)
        else:
            for j in range(count):
                for output in range(len(totals)):
                    outputs[start + j, output] = totals[output, j]


@parallel_kernel
def sweep_in_parallel(
    program: PauliProgram,
    inputs: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    states: np.ndarray,
    inner: int,
    outputs: np.ndarray,
    input_grads: np.ndarray,
    weight_grads: np.ndarray,
    start_grads: np.ndarray,
    backward: bool,
    per_sample: bool,
    shares: int,
) -> None:
    """Run every share of ``sweep``, each on its own thread."""
    for share in prange(shares):
        sweep(
            program, inputs, weights, starts, states, inner, outputs, input_grads, weight_grads,
            start_grads, backward, per_sample, np.int64(share), shares,
        )  # fmt: skip
