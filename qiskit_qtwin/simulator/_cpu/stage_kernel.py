"""The kernels for one state that is larger than the cache. Threads call them on separate parts.

The state is laid out as a tile of one sample. An empty ``adjoint`` means the forward direction.
"""

import numpy as np

from ...linalg.jit import helper, kernel
from .passes import amplitudes
from .passes.diagonal_passes import MAX_STEPS, SCRATCH_VECTORS
from .passes.paired_passes import defer_cosines
from .passes.pauli_passes import odd
from .passes.tile import Tile, fill_signs, measure, run_backward, run_forward, seed_adjoint
from .planning.pauli_program import NODE, PauliProgram
from .vectors.simd import (
    ALIASING_GAP,
    VECTOR_BYTES,
    Pointer,
    address,
    aligned_empty,
    bit_count,
    load,
    splat,
    store,
)


@helper
def _move(
    whole: Pointer, block: Pointer, chunks: np.ndarray, base: int, size: int, inner: int, out: bool
) -> None:
    """Copy a block, in chunks of ``size`` vectors, out of the whole state or back into it."""
    for chunk in range(len(chunks)):
        there = 2 * ((base ^ chunks[chunk]) >> inner)
        here = chunk * size
        if out:
            for index in range(size):
                store(block, here + index, load(whole, there + index))
        else:
            for index in range(size):
                store(whole, there + index, load(block, here + index))


@kernel
def run_stage(
    program: PauliProgram,
    z_masks: np.ndarray,
    chunks: np.ndarray,
    bases: np.ndarray,
    values: np.ndarray,
    state: np.ndarray,
    adjoint: np.ndarray,
    cotangents: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Run a stage on the blocks at ``bases``, with the tape's ``values``.

    ``totals`` has one vector's worth of columns, of which the first is used. Forward, a stage of
    terms adds to its outputs' rows. Backward, it adds to the adjoint, as ``cotangents`` weigh its
    outputs, and a stage of rotations adds each gradient to its node's row. The program's
    ``coefficients`` are overwritten, so each thread needs its own.
    """
    rotations = program.rotations
    backward = len(adjoint) > 0
    lanes = VECTOR_BYTES // state.itemsize
    inner = bit_count(lanes - 1)
    block_size = 2 << program.num_qubits
    chunk_size = block_size // lanes // len(chunks)
    num_angles = len(rotations) * lanes

    signs_at = 4 * num_angles
    weights_at = signs_at + lanes * lanes
    scratch_at = weights_at + len(cotangents) * lanes
    block_at = scratch_at + SCRATCH_VECTORS * lanes
    adjoint_at = block_at + block_size + ALIASING_GAP * lanes
    memory = aligned_empty(adjoint_at + backward * block_size, state)
    unsigned_sines = address(memory, 3 * num_angles)
    output_weights = address(memory, weights_at)
    steps = np.empty(MAX_STEPS, np.int64)
    opens_pair = np.empty(len(rotations), np.int8)
    tile = Tile(
        state=address(memory, block_at),
        adjoint=address(memory, adjoint_at),
        lanes=lanes,
        inner=inner,
        slot=np.int64(0),  # type: ignore[arg-type]  # A literal 0 would be a type of its own.
        cosines=address(memory, 0),
        sines=address(memory, num_angles),
        gains=address(memory, 2 * num_angles),
        opens_pair=address(opens_pair, 0),
        signs=address(memory, signs_at),
        scratch=address(memory, scratch_at),
        steps=address(steps, 0),
    )
    fill_signs(tile.signs, lanes)
    for output in range(len(cotangents)):
        store(output_weights, output, splat(state, cotangents[output]))
    for index in range(len(rotations)):
        angle = program.scales[index] * values[rotations[index, NODE]]
        store(tile.cosines, index, splat(state, np.cos(angle)))
        store(unsigned_sines, index, splat(state, np.sin(angle)))
    defer_cosines(rotations, inner, tile.cosines, unsigned_sines, tile.gains, opens_pair)
    scales = program.scales.copy()
    coefficients = program.coefficients.copy()

    for base in bases:
        for index in range(len(rotations)):
            sign = 1 - 2 * odd(z_masks[index] & base)
            store(tile.sines, index, load(unsigned_sines, index) * splat(state, sign))
            scales[index] = sign * program.scales[index]
        for index in range(len(coefficients)):
            program.coefficients[index] = (1 - 2 * odd(z_masks[index] & base)) * coefficients[index]
        _move(address(state, 0), tile.state, chunks, base, chunk_size, inner, True)
        if backward:
            _move(address(adjoint, 0), tile.adjoint, chunks, base, chunk_size, inner, True)
            seed_adjoint(program, tile, output_weights)
            run_backward(rotations, scales, tile, address(totals, 0))
            _move(address(adjoint, 0), tile.adjoint, chunks, base, chunk_size, inner, False)
        else:
            run_forward(rotations, tile)
            measure(program, tile, address(totals, 0))
        if len(rotations):
            _move(address(state, 0), tile.state, chunks, base, chunk_size, inner, False)
    # The tile holds bare pointers, so these must be seen to live until here.
    memory[0] = steps[0] + opens_pair.sum()


@kernel
def read_part(
    program: PauliProgram,
    state: np.ndarray,
    adjoint: np.ndarray,
    begin: int,
    end: int,
    outputs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Read a range of amplitudes to ``outputs`` or ``sums``, or set their adjoint from those."""
    lanes = VECTOR_BYTES // state.itemsize
    view = amplitudes.View(address(state, 0), address(adjoint, 0), lanes, bit_count(lanes - 1))
    if len(adjoint):
        amplitudes.seed_range(program, view, 0, begin, end, outputs)
    else:
        amplitudes.read_range(program, view, 0, begin, end, outputs, sums)
