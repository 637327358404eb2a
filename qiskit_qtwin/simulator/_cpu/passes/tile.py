"""A Pauli program on one tile: the rotations, the observables, and the way back through both."""

from typing import NamedTuple

import numpy as np

from ....linalg.jit import helper
from ..planning.pauli_program import END, LEVEL, NODE, OUTPUT, START, PauliProgram, X, Z
from ..vectors.simd import Lanes, Pointer, lane, load, permute, splat
from . import diagonal_passes as diagonal
from . import pauli_passes as passes
from .paired_passes import rotate_pair


class Tile(NamedTuple):
    """A tile's memory and surroundings. Angles are at hand for one vector's worth of samples."""

    state: Pointer
    adjoint: Pointer
    lanes: int
    inner: int
    slot: int
    """The place of the tile's first sample among those at hand."""
    cosines: Pointer
    sines: Pointer
    gains: Pointer
    opens_pair: Pointer
    signs: Pointer
    scratch: Pointer
    steps: Pointer


@helper
def rows_for(num_qubits: int, inner: int) -> int:
    """The rows that the amplitudes of so many qubits take."""
    return 1 << max(num_qubits - inner, 0)


@helper
def fill_signs(signs: Pointer, lanes: int) -> None:
    """Write the Hadamard matrix that the passes take their lanes' signs from."""
    for row in range(lanes):
        for j in range(lanes):
            signs[row * lanes + j] = 1 - 2 * passes.odd(row & j)


@helper
def _spread(tile: Tile, by_sample: Pointer, index: int) -> Lanes:
    """Return each sample's value number ``index`` in all the lanes that belong to that sample."""
    return permute(load(by_sample, index), tile.inner, tile.slot)


@helper
def _lane_signs(tile: Tile, z: int) -> Lanes:
    return load(tile.signs, z & ((1 << tile.inner) - 1))


@helper
def _add_by_sample(tile: Tile, value: Lanes, factor: float, totals: Pointer, row: int) -> None:
    """Sum each sample's lanes of ``value``, and add ``factor`` times that to a row of totals."""
    for bit in range(tile.inner):
        value = value + permute(value, 0, 1 << bit)
    for sample in range(tile.lanes >> tile.inner):
        totals[row * tile.lanes + tile.slot + sample] += factor * lane(value, sample << tile.inner)


@helper
def _tabulate(rotations: np.ndarray, start: int, stop: int, rows: int, tile: Tile) -> None:
    """Write the table of phases of the diagonal rotations from ``start`` to ``stop``."""
    for index in range(start, stop):
        z = rotations[index, Z]
        sine = _spread(tile, tile.sines, index) * _lane_signs(tile, z)
        diagonal.extend_phases(
            tile.scratch, index - start, _spread(tile, tile.cosines, index), sine
        )
        diagonal.extend_steps(tile.steps, index - start, z >> tile.inner, rows)


@helper
def _member(rotations: np.ndarray, index: int, tile: Tile) -> tuple[int, int, Lanes]:
    return rotations[index, X], rotations[index, Z], _spread(tile, tile.sines, index)


@helper
def run_forward(rotations: np.ndarray, tile: Tile) -> None:
    """Apply the rotations to the state."""
    state, inner, signs, scratch = tile.state, tile.inner, tile.signs, tile.scratch
    index = 0
    while index < len(rotations):
        x, z, sine = first = _member(rotations, index, tile)
        count = 1 + tile.opens_pair[index]
        rows = rows_for(rotations[index + count - 1, LEVEL], inner)
        if count == 2:
            pair = first, _member(rotations, index + 1, tile)
            rotate_pair(state, state, rows, inner, pair, False, signs, scratch)
        elif x:
            cosine = _spread(tile, tile.cosines, index)
            passes.rotate(state, rows, inner, x, z, cosine, sine, signs, scratch)
        else:
            count = diagonal.group_size(rotations[index, END] - index, rows)
            _tabulate(rotations, index, index + count, rows, tile)
            diagonal.apply_phases(state, rows, scratch, tile.steps)
        index += count


@helper
def run_backward(
    rotations: np.ndarray, scales: np.ndarray, tile: Tile, node_grads: Pointer
) -> None:
    """Undo the rotations on both states, and add each angle's gradient to its node's row."""
    state, adjoint = tile.state, tile.adjoint
    inner = tile.inner
    signs, scratch = tile.signs, tile.scratch
    last = len(rotations) - 1
    while last >= 0:
        x, z, sine = latest = _member(rotations, last, tile)
        count = 1
        rows = rows_for(rotations[last, LEVEL], inner)
        gradient = following = splat(state, 0)
        if last and tile.opens_pair[last - 1]:
            count = 2
            pair = (latest, _member(rotations, last - 1, tile))
            gradient, following = rotate_pair(
                state, adjoint, rows, inner, pair, True, signs, scratch
            )
        elif x:
            cosine = _spread(tile, tile.cosines, last)
            gradient = passes.rotate_back(
                state, adjoint, rows, inner, x, z, cosine, sine, signs, scratch
            )
        else:
            count = diagonal.group_size(last + 1 - rotations[last, START], rows)
            _tabulate(rotations, last + 1 - count, last + 1, rows, tile)
            diagonal.undo_phases(state, adjoint, rows, count, scratch, tile.steps)
        for member in range(count - 1, -1, -1):
            if not x:
                gradient = diagonal.take_signed_total(scratch, member)
                gradient = gradient * _lane_signs(tile, rotations[last, Z])
            gradient = gradient * _spread(tile, tile.gains, last)
            _add_by_sample(tile, gradient, scales[last], node_grads, rotations[last, NODE])
            gradient = following
            last -= 1


@helper
def measure(program: PauliProgram, tile: Tile, totals: Pointer) -> None:
    """Add each observable's expectation value to its row of ``totals``."""
    terms, inner, scratch = program.terms, tile.inner, tile.scratch
    rows = rows_for(program.num_qubits, inner)
    start = 0
    while start < len(terms):
        x = terms[start, X]
        count = 1
        if not x:
            count = diagonal.group_size(len(terms) - start, rows)
            for member in range(count):
                diagonal.extend_steps(tile.steps, member, terms[start + member, Z] >> inner, rows)
            diagonal.bin_probabilities(tile.state, rows, count, scratch, tile.steps)
        for term in range(start + count - 1, start - 1, -1):
            z = terms[term, Z]
            if x:
                mean = passes.expectation(tile.state, rows, inner, x, z, tile.signs, scratch)
            else:
                mean = diagonal.take_signed_total(scratch, term - start) * _lane_signs(tile, z)
            _add_by_sample(tile, mean, program.coefficients[term], totals, terms[term, OUTPUT])
        start += count


@helper
def seed_adjoint(program: PauliProgram, tile: Tile, cotangents: Pointer) -> None:
    """Add 2·Σ cotangent·observable, applied to the state, to the adjoint."""
    terms, state, inner, scratch = program.terms, tile.state, tile.inner, tile.scratch
    rows = rows_for(program.num_qubits, inner)
    start = 0
    while start < len(terms):
        x = terms[start, X]
        count = 1 if x else diagonal.group_size(len(terms) - start, rows)
        for member in range(count):
            z, output = terms[start + member, Z], terms[start + member, OUTPUT]
            factor = splat(state, 2 * program.coefficients[start + member])
            factor = factor * _spread(tile, cotangents, output)
            if x:
                passes.add_term(state, tile.adjoint, rows, inner, x, z, factor, tile.signs, scratch)
            else:
                diagonal.extend_sums(scratch, member, factor * _lane_signs(tile, z))
                diagonal.extend_steps(tile.steps, member, z >> inner, rows)
        if not x:
            diagonal.add_sums(state, tile.adjoint, rows, scratch, tile.steps)
        start += count
