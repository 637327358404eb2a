"""Single amplitudes into and out of a tile: loaded states, probabilities and the final state.

The tile's first ``samples`` states belong to the rows of the batch from ``first`` on. An
amplitude's outcome and phase come from two rows of ``places``, one for each half of its index.
"""

from typing import NamedTuple

import numpy as np

from ....linalg.jit import helper, inlined
from ..planning.pauli_program import OUTCOME, PHASE, PROBABILITIES, STATE, PauliProgram, Z
from ..vectors.simd import Pointer
from .pauli_passes import odd


class View(NamedTuple):
    """Where a tile's amplitudes are; see ``pauli_passes`` for the layout."""

    state: Pointer
    adjoint: Pointer
    lanes: int
    inner: int


@inlined
def _offset(tile: View, sample: int, index: int) -> int:
    """Where an amplitude's real part is; its imaginary part is one vector on."""
    lane = sample << tile.inner | index & ((1 << tile.inner) - 1)
    return 2 * tile.lanes * (index >> tile.inner) + lane


@inlined
def _halves(program: PauliProgram, index: int) -> tuple[np.uint64, np.uint64]:
    """An index's two rows of ``places``. Unsigned indices spare numba its test for negatives."""
    bits = program.num_qubits >> 1
    return np.uint64(index & ((1 << bits) - 1)), np.uint64((1 << bits) + (index >> bits))


@inlined
def _outcome(program: PauliProgram, index: int) -> int:
    low, high = _halves(program, index)
    return program.places[low, OUTCOME] ^ program.places[high, OUTCOME]


@inlined
def _output(program: PauliProgram, index: int) -> np.uint64:
    outcome = _outcome(program, index)
    return np.uint64(program.labels[np.uint64(outcome)] if len(program.labels) else outcome)


@inlined
def _factor(program: PauliProgram, index: int) -> tuple[float, float]:
    """The real and imaginary parts of what the final Clifford and phase multiply it by."""
    low, high = _halves(program, index)
    places = program.places
    turns = places[low, PHASE] + places[high, PHASE] + 2 * odd(np.int64(low) & places[high, Z])
    return program.coefficients[2 * (turns & 3)], program.coefficients[2 * (turns & 3) + 1]


@helper
def load(tile: View, starts: np.ndarray, first: int, samples: int) -> None:
    """Put the starting states into a tile of zeros."""
    for sample in range(samples):
        if not len(starts):
            tile.state[sample << tile.inner] = 1
            continue
        row = min(first + sample, len(starts) - 1)
        for index in range(starts.shape[1] // 2):
            offset = _offset(tile, sample, index)
            tile.state[offset] = starts[row, 2 * index]
            tile.state[offset + tile.lanes] = starts[row, 2 * index + 1]


@helper
def unload_adjoint(tile: View, start_grads: np.ndarray, first: int, samples: int) -> None:
    """Copy out the adjoint of the loaded amplitudes, if there are any."""
    for sample in range(samples):
        for index in range(start_grads.shape[1] // 2):
            offset = _offset(tile, sample, index)
            start_grads[first + sample, 2 * index] = tile.adjoint[offset]
            start_grads[first + sample, 2 * index + 1] = tile.adjoint[offset + tile.lanes]


@helper
def read_range(
    program: PauliProgram,
    tile: View,
    sample: int,
    begin: int,
    end: int,
    outputs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write a range of a sample's amplitudes to ``outputs``, or add their squares to ``sums``."""
    state, lanes = tile.state, tile.lanes
    if program.readout == STATE:
        for index in range(begin, end):
            offset = _offset(tile, sample, index)
            real, imaginary = state[offset], state[offset + lanes]
            cosine, sine = _factor(program, index)
            place = 2 * _outcome(program, index)
            outputs[np.uint64(place)] = cosine * real - sine * imaginary
            outputs[np.uint64(place + 1)] = cosine * imaginary + sine * real
    elif program.readout == PROBABILITIES:
        for index in range(begin, end):
            offset = _offset(tile, sample, index)
            probability = state[offset] ** 2 + state[offset + lanes] ** 2
            outputs[np.uint64(_outcome(program, index))] = probability
    else:
        for index in range(begin, end):
            offset = _offset(tile, sample, index)
            sums[_output(program, index)] += state[offset] ** 2 + state[offset + lanes] ** 2


@helper
def read(
    program: PauliProgram,
    tile: View,
    outputs: np.ndarray,
    first: int,
    samples: int,
    sums: np.ndarray,
) -> None:
    """Fill the samples' rows of ``outputs``. Probabilities add up in ``sums``, in float64."""
    size = 1 << program.num_qubits
    for sample in range(samples):
        row = outputs[first + sample]
        if program.readout == STATE and 2 * size < len(row):
            row.fill(0)
        sums.fill(0)
        read_range(program, tile, sample, 0, size, row, sums)
        for output in range(len(sums)):
            row[output] = sums[output]


@helper
def seed_range(
    program: PauliProgram, tile: View, sample: int, begin: int, end: int, cotangents: np.ndarray
) -> None:
    """Set some amplitudes of one sample's adjoint from its row of ``cotangents``."""
    state, adjoint, lanes = tile.state, tile.adjoint, tile.lanes
    if program.readout == STATE:
        for index in range(begin, end):
            offset = _offset(tile, sample, index)
            place = 2 * _outcome(program, index)
            real, imaginary = cotangents[np.uint64(place)], cotangents[np.uint64(place + 1)]
            cosine, sine = _factor(program, index)
            adjoint[offset] = cosine * real + sine * imaginary
            adjoint[offset + lanes] = cosine * imaginary - sine * real
    else:
        for index in range(begin, end):
            offset = _offset(tile, sample, index)
            cotangent = cotangents[_output(program, index)]
            adjoint[offset] = (cotangent + cotangent) * state[offset]
            adjoint[offset + lanes] = (cotangent + cotangent) * state[offset + lanes]


@helper
def seed_adjoint(
    program: PauliProgram, tile: View, cotangents: np.ndarray, first: int, samples: int
) -> None:
    """Set the adjoint to the gradient of ``(cotangents * outputs).sum()`` by the final state."""
    for sample in range(samples):
        seed_range(program, tile, sample, 0, 1 << program.num_qubits, cotangents[first + sample])
