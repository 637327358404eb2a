"""Passes of Pauli operators over one tile of statevectors.

A tile is a list of rows, each a vector of real parts followed by one of imaginary parts. The low
``inner`` bits of a lane's number are the low bits of the amplitude's index, and the high bits pick
the sample. So a tile holds one large state or many small ones, and no lane idles.

The masks (x, z) stand for the generator (Gψ)[p] = w·(−1)^(z·p)·ψ[p ⊕ x], where w = 1 if x·z is odd
and −i otherwise. G² = −1, so a rotation is exp(φG) = cos φ + G sin φ, and iG is a Pauli string.

``signs`` points to the Hadamard matrix, whose row z holds (−1)^(z·lane). ``scratch`` is free space.
"""

from typing import Any

from .simd import bit_count, helper, load, permute, splat, store

Pointer = Any
Lanes = Any

LARGEST_GROUP = 6
"""Diagonal rotations that one table of phases serves; a larger table crowds the L1 cache."""
_BINS = 2 << LARGEST_GROUP
SCRATCH_VECTORS = 3 << LARGEST_GROUP


@helper
def _odd(bits: int) -> int:
    return bit_count(bits) & 1


@helper
def _store_signed(scratch: Pointer, slot: int, value: Lanes) -> None:
    """Store ±value, so that a parity picks the sign with one load."""
    store(scratch, slot, value)
    store(scratch, slot + 1, value * splat(scratch, -1))


@helper
def _row(state: Pointer, row: int) -> tuple[Lanes, Lanes]:
    return load(state, 2 * row), load(state, 2 * row + 1)


@helper
def _flipped(value: tuple[Lanes, Lanes], x_low: int) -> tuple[Lanes, Lanes]:
    return (permute(value[0], 0, x_low), permute(value[1], 0, x_low)) if x_low else value


@helper
def _mix(
    state: Pointer, row: int, own: Any, partner: Any, cosine: Lanes, sine: Lanes, real: int
) -> None:
    """Store cosine·own + sine·w·partner."""
    if real:
        store(state, 2 * row, cosine * own[0] + sine * partner[0])
        store(state, 2 * row + 1, cosine * own[1] + sine * partner[1])
    else:
        store(state, 2 * row, cosine * own[0] + sine * partner[1])
        store(state, 2 * row + 1, cosine * own[1] - sine * partner[0])


@helper
def _overlap(bra: Any, ket: Any, real: int) -> Lanes:
    """Re(conj(bra)·w·ket)."""
    return bra[0] * ket[0] + bra[1] * ket[1] if real else bra[0] * ket[1] - bra[1] * ket[0]


@helper
def rotate(
    state: Pointer,
    rows: int,
    inner: int,
    x: int,
    z: int,
    cosine: Lanes,
    sine: Lanes,
    signs: Pointer,
    scratch: Pointer,
) -> None:
    """Apply exp(φG)."""
    low = (1 << inner) - 1
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, _odd(x & z)
    _store_signed(scratch, 0, sine * load(signs, z & low))
    if x_high == 0:
        for row in range(rows):
            own = _row(state, row)
            _mix(
                state, row, own, _flipped(own, x_low), cosine, load(scratch, _odd(row & z_high)), real
            )
        return
    above, opposite = -(x_high & -x_high), _odd(x_high & z_high)
    for pair in range(rows >> 1):
        first = pair + (pair & above)
        second, parity = first ^ x_high, _odd(first & z_high)
        a, b = _row(state, first), _row(state, second)
        sine_a, sine_b = load(scratch, parity), load(scratch, parity ^ opposite)
        _mix(state, first, a, _flipped(b, x_low), cosine, sine_a, real)
        _mix(state, second, b, _flipped(a, x_low), cosine, sine_b, real)


@helper
def rotate_back(
    state: Pointer,
    adjoint: Pointer,
    rows: int,
    inner: int,
    x: int,
    z: int,
    cosine: Lanes,
    sine: Lanes,
    signs: Pointer,
    scratch: Pointer,
) -> Lanes:
    """Undo exp(φG) on both states, and return Re⟨adjoint|G|state⟩ lane by lane."""
    low = (1 << inner) - 1
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, _odd(x & z)
    lane_signs = load(signs, z & low)
    _store_signed(scratch, 0, sine * lane_signs * splat(state, -1))
    _store_signed(scratch, 2, lane_signs)
    slope = other_slope = splat(state, 0)
    if x_high == 0:
        for row in range(rows):
            parity = _odd(row & z_high)
            ket, bra, signed_sine = _row(state, row), _row(adjoint, row), load(scratch, parity)
            partner = _flipped(ket, x_low)
            slope = slope + load(scratch, 2 + parity) * _overlap(bra, partner, real)
            _mix(state, row, ket, partner, cosine, signed_sine, real)
            _mix(adjoint, row, bra, _flipped(bra, x_low), cosine, signed_sine, real)
        return slope
    above, opposite = -(x_high & -x_high), _odd(x_high & z_high)
    for pair in range(rows >> 1):
        first = pair + (pair & above)
        second, parity = first ^ x_high, _odd(first & z_high)
        ket_a, ket_b = _row(state, first), _row(state, second)
        bra_a, bra_b = _row(adjoint, first), _row(adjoint, second)
        sine_a, sine_b = load(scratch, parity), load(scratch, parity ^ opposite)
        sign = load(scratch, 2 + parity)
        for_a, for_b = _flipped(ket_b, x_low), _flipped(ket_a, x_low)
        slope = slope + sign * _overlap(bra_a, for_a, real)
        other_slope = other_slope + sign * _overlap(bra_b, for_b, real)
        _mix(state, first, ket_a, for_a, cosine, sine_a, real)
        _mix(state, second, ket_b, for_b, cosine, sine_b, real)
        _mix(adjoint, first, bra_a, _flipped(bra_b, x_low), cosine, sine_a, real)
        _mix(adjoint, second, bra_b, _flipped(bra_a, x_low), cosine, sine_b, real)
    return slope - other_slope if opposite else slope + other_slope


@helper
def expectation(
    state: Pointer, rows: int, inner: int, x: int, z: int, signs: Pointer, scratch: Pointer
) -> Lanes:
    """⟨ψ|iG|ψ⟩ lane by lane."""
    low = (1 << inner) - 1
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, _odd(x & z)
    _store_signed(scratch, 0, load(signs, z & low))
    total = splat(state, 0)
    # Summing in blocks keeps single precision accurate on large states.
    for block in range(0, rows, 256):
        part = splat(state, 0)
        for row in range(block, min(block + 256, rows)):
            partner = _flipped(_row(state, row ^ x_high), x_low)
            overlap = _overlap(partner, _row(state, row), 1 - real)
            part = part + load(scratch, _odd(row & z_high)) * overlap
        total = total + part
    return total


@helper
def add_term(
    state: Pointer,
    adjoint: Pointer,
    rows: int,
    inner: int,
    x: int,
    z: int,
    factor: Lanes,
    signs: Pointer,
    scratch: Pointer,
) -> None:
    """Add factor·iG|ψ⟩ to ``adjoint``."""
    low = (1 << inner) - 1
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, _odd(x & z)
    _store_signed(scratch, 0, factor * load(signs, z & low))
    for row in range(rows):
        partner = _flipped(_row(state, row ^ x_high), x_low)
        signed = load(scratch, _odd(row & z_high) ^ real)
        _mix(adjoint, row, _row(adjoint, row), partner, splat(state, 1), signed, 1 - real)


@helper
def extend_phases(
    scratch: Pointer, member: int, z_high: int, cosine: Lanes, sine: Lanes, steps: Pointer, rows: int
) -> None:
    """Take one more diagonal rotation into a group's table of phases.

    Entry e of the table is the phase of the rows whose parity under member j is bit j of e. From
    row r to r + 1 the entry changes by ``steps[t]``, where t counts the trailing ones of r.
    """
    if member == 0:
        store(scratch, 0, splat(scratch, 1))
        store(scratch, 1, splat(scratch, 0))
    size = 1 << member
    for entry in range(size):
        re, im = _row(scratch, entry)
        store(scratch, 2 * entry, cosine * re + sine * im)
        store(scratch, 2 * entry + 1, cosine * im - sine * re)
        store(scratch, 2 * (size + entry), cosine * re - sine * im)
        store(scratch, 2 * (size + entry) + 1, cosine * im + sine * re)
    for ones in range(bit_count(rows - 1) + 1):
        steps[ones] = (steps[ones] & (size - 1)) | _odd(z_high & ((2 << ones) - 1)) << member


@helper
def apply_phases(state: Pointer, rows: int, scratch: Pointer, steps: Pointer) -> None:
    """Multiply every row by its phase from the table."""
    entry = 0
    for row in range(rows):
        own, phase = _row(state, row), _row(scratch, entry)
        store(state, 2 * row, phase[0] * own[0] - phase[1] * own[1])
        store(state, 2 * row + 1, phase[0] * own[1] + phase[1] * own[0])
        entry ^= steps[bit_count(row & ~(row + 1))]


@helper
def undo_phases(
    state: Pointer, adjoint: Pointer, rows: int, members: int, scratch: Pointer, steps: Pointer
) -> None:
    """Undo the table on both states, and total the slopes by entry for ``take_phase_slope``."""
    for entry in range(1 << members):
        store(scratch, _BINS + entry, splat(state, 0))
    entry = 0
    for row in range(rows):
        ket, bra, phase = _row(state, row), _row(adjoint, row), _row(scratch, entry)
        store(scratch, _BINS + entry, load(scratch, _BINS + entry) + _overlap(bra, ket, 0))
        _mix(state, row, ket, ket, phase[0], phase[1], 0)
        _mix(adjoint, row, bra, bra, phase[0], phase[1], 0)
        entry ^= steps[bit_count(row & ~(row + 1))]


@helper
def take_phase_slope(scratch: Pointer, member: int) -> Lanes:
    """The slope of the group's last member, less its lane signs; this removes the member."""
    size = 1 << member
    slope = splat(scratch, 0)
    for entry in range(_BINS, _BINS + size):
        even, odd = load(scratch, entry), load(scratch, entry + size)
        slope = slope + (even - odd)
        store(scratch, entry, even + odd)
    return slope
