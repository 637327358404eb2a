"""Passes that serve a whole group of Z strings, rotations or observables, through one table.

Entry e of the table belongs to the rows whose parity under member j is bit j of e. From row r to
r + 1 the entry changes by ``steps[t]``, where t counts the trailing ones of r. The table lives at
the start of ``scratch``, and after it come the bins, which total a quantity by entry.
"""

from ....linalg.jit import helper
from ..vectors.simd import Lanes, Pointer, bit_count, load, splat, store
from .pauli_passes import mix, odd, overlap, row_of

# A larger table crowds the L1 cache.
_LARGEST_GROUP = 6
_BINS = 2 << _LARGEST_GROUP
SCRATCH_VECTORS = 3 << _LARGEST_GROUP
MAX_STEPS = 64
"""The length of ``steps``: one entry for each bit of a row's number."""


@helper
def group_size(run: int, rows: int) -> int:
    """Split a run of Z strings evenly, into tables smaller than the state."""
    largest = min(max(bit_count(rows - 1) - 1, 1), _LARGEST_GROUP)
    groups = (run + largest - 1) // largest
    return (run + groups - 1) // groups


@helper
def extend_steps(steps: Pointer, member: int, z_high: int, rows: int) -> None:
    """Take one more member into ``steps``."""
    for ones in range(bit_count(rows - 1) + 1):
        bit = odd(z_high & ((2 << ones) - 1)) << member
        steps[ones] = steps[ones] & ((1 << member) - 1) | bit


@helper
def _next(entry: int, row: int, steps: Pointer) -> int:
    return entry ^ steps[bit_count(row & ~(row + 1))]


@helper
def extend_phases(scratch: Pointer, member: int, cosine: Lanes, sine: Lanes) -> None:
    """Take one more rotation into a table of phases."""
    if member == 0:
        store(scratch, 0, splat(scratch, 1))
        store(scratch, 1, splat(scratch, 0))
    for entry in range(1 << member):
        phase = row_of(scratch, entry)
        mix(scratch, entry, phase, phase, cosine, sine, 0)
        mix(scratch, entry + (1 << member), phase, phase, cosine, sine * splat(scratch, -1), 0)


@helper
def apply_phases(state: Pointer, rows: int, scratch: Pointer, steps: Pointer) -> None:
    """Multiply every row by its phase."""
    entry = 0
    for row in range(rows):
        own, phase = row_of(state, row), row_of(scratch, entry)
        store(state, 2 * row, phase[0] * own[0] - phase[1] * own[1])
        store(state, 2 * row + 1, phase[0] * own[1] + phase[1] * own[0])
        entry = _next(entry, row, steps)


@helper
def _clear_bins(scratch: Pointer, members: int) -> None:
    for entry in range(1 << members):
        store(scratch, _BINS + entry, splat(scratch, 0))


@helper
def undo_phases(
    state: Pointer, adjoint: Pointer, rows: int, members: int, scratch: Pointer, steps: Pointer
) -> None:
    """Undo the phases on both states, and put the gradients in the bins."""
    _clear_bins(scratch, members)
    entry = 0
    for row in range(rows):
        ket, bra, phase = row_of(state, row), row_of(adjoint, row), row_of(scratch, entry)
        store(scratch, _BINS + entry, load(scratch, _BINS + entry) + overlap(bra, ket, 0))
        mix(state, row, ket, ket, phase[0], phase[1], 0)
        mix(adjoint, row, bra, bra, phase[0], phase[1], 0)
        entry = _next(entry, row, steps)


@helper
def bin_probabilities(
    state: Pointer, rows: int, members: int, scratch: Pointer, steps: Pointer
) -> None:
    """Put the probabilities in the bins."""
    _clear_bins(scratch, members)
    entry = 0
    for row in range(rows):
        own = row_of(state, row)
        store(scratch, _BINS + entry, load(scratch, _BINS + entry) + overlap(own, own, 1))
        entry = _next(entry, row, steps)


@helper
def take_signed_total(scratch: Pointer, member: int) -> Lanes:
    """The bins' sum under the last member's signs, lane signs aside; this removes the member."""
    size = 1 << member
    total = splat(scratch, 0)
    for entry in range(_BINS, _BINS + size):
        plus, minus = load(scratch, entry), load(scratch, entry + size)
        total = total + (plus - minus)
        store(scratch, entry, plus + minus)
    return total


@helper
def extend_sums(scratch: Pointer, member: int, factor: Lanes) -> None:
    """Take one more term into a table of a diagonal observable's values."""
    if member == 0:
        store(scratch, 0, splat(scratch, 0))
    for entry in range(1 << member):
        value = load(scratch, entry)
        store(scratch, entry, value + factor)
        store(scratch, entry + (1 << member), value - factor)


@helper
def add_sums(state: Pointer, adjoint: Pointer, rows: int, scratch: Pointer, steps: Pointer) -> None:
    """Add the tabulated observable, applied to ``state``, to ``adjoint``."""
    entry = 0
    for row in range(rows):
        bra, ket = row_of(adjoint, row), row_of(state, row)
        mix(adjoint, row, bra, ket, splat(state, 1), load(scratch, entry), 1)
        entry = _next(entry, row, steps)
