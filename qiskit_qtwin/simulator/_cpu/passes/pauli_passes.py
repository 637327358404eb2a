"""Passes of Pauli operators over one tile of statevectors.

A tile is a list of rows, each a vector of real parts followed by one of imaginary parts. The low
``inner`` bits of a lane's number are the low bits of the amplitude's index, and the high bits pick
the sample. So a tile holds one large state or many small ones, and no lane idles.

The masks (x, z) stand for the generator (Gψ)[p] = w·(−1)^(z·p)·ψ[p ⊕ x], where w = 1 if x·z is odd
and −i otherwise. G² = −1, so a rotation is exp(φG) = cos φ + G sin φ, and iG is a Pauli string.

``signs`` points to the Hadamard matrix, whose row z holds (−1)^(z·lane). ``scratch`` is free space.
"""

from ....linalg.jit import helper
from ..vectors.simd import Lanes, Pointer, bit_count, load, permute, splat, store

Row = tuple[Lanes, Lanes]
"""The real and the imaginary parts of one row of a tile."""

# Summing this many rows at a time keeps single precision accurate on large states.
_ROWS_PER_SUM = 256


@helper
def odd(bits: int) -> int:
    """The parity of the set bits."""
    return bit_count(bits) & 1


@helper
def store_signed(scratch: Pointer, slot: int, value: Lanes) -> None:
    """Store ±value, so that a parity picks the sign with one load."""
    store(scratch, slot, value)
    store(scratch, slot + 1, value * splat(scratch, -1))


@helper
def row_of(state: Pointer, row: int) -> Row:
    """The real and imaginary parts of a row."""
    return load(state, 2 * row), load(state, 2 * row + 1)


@helper
def _flipped(value: Row, x_low: int) -> Row:
    return (permute(value[0], 0, x_low), permute(value[1], 0, x_low)) if x_low else value


@helper
def mix(
    state: Pointer, row: int, own: Row, partner: Row, cosine: Lanes, sine: Lanes, real: int
) -> None:
    """Store cosine·own + sine·w·partner."""
    if real:
        store(state, 2 * row, cosine * own[0] + sine * partner[0])
        store(state, 2 * row + 1, cosine * own[1] + sine * partner[1])
    else:
        store(state, 2 * row, cosine * own[0] + sine * partner[1])
        store(state, 2 * row + 1, cosine * own[1] - sine * partner[0])


@helper
def overlap(bra: Row, ket: Row, real: int) -> Lanes:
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
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, odd(x & z)
    store_signed(scratch, 0, sine * load(signs, z & low))
    if x_high == 0:
        for row in range(rows):
            own = row_of(state, row)
            mix(
                state,
                row,
                own,
                _flipped(own, x_low),
                cosine,
                load(scratch, odd(row & z_high)),
                real,
            )
        return
    above, opposite = -(x_high & -x_high), odd(x_high & z_high)
    for pair in range(rows >> 1):
        first = pair + (pair & above)
        second, parity = first ^ x_high, odd(first & z_high)
        a, b = row_of(state, first), row_of(state, second)
        sine_a, sine_b = load(scratch, parity), load(scratch, parity ^ opposite)
        mix(state, first, a, _flipped(b, x_low), cosine, sine_a, real)
        mix(state, second, b, _flipped(a, x_low), cosine, sine_b, real)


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
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, odd(x & z)
    lane_signs = load(signs, z & low)
    store_signed(scratch, 0, sine * lane_signs * splat(state, -1))
    store_signed(scratch, 2, lane_signs)
    gradient = other_gradient = splat(state, 0)
    if x_high == 0:
        for row in range(rows):
            parity = odd(row & z_high)
            ket, bra, signed_sine = row_of(state, row), row_of(adjoint, row), load(scratch, parity)
            partner = _flipped(ket, x_low)
            gradient = gradient + load(scratch, 2 + parity) * overlap(bra, partner, real)
            mix(state, row, ket, partner, cosine, signed_sine, real)
            mix(adjoint, row, bra, _flipped(bra, x_low), cosine, signed_sine, real)
        return gradient
    above, opposite = -(x_high & -x_high), odd(x_high & z_high)
    for pair in range(rows >> 1):
        first = pair + (pair & above)
        second, parity = first ^ x_high, odd(first & z_high)
        ket_a, ket_b = row_of(state, first), row_of(state, second)
        bra_a, bra_b = row_of(adjoint, first), row_of(adjoint, second)
        sine_a, sine_b = load(scratch, parity), load(scratch, parity ^ opposite)
        sign = load(scratch, 2 + parity)
        for_a, for_b = _flipped(ket_b, x_low), _flipped(ket_a, x_low)
        gradient = gradient + sign * overlap(bra_a, for_a, real)
        other_gradient = other_gradient + sign * overlap(bra_b, for_b, real)
        mix(state, first, ket_a, for_a, cosine, sine_a, real)
        mix(state, second, ket_b, for_b, cosine, sine_b, real)
        mix(adjoint, first, bra_a, _flipped(bra_b, x_low), cosine, sine_a, real)
        mix(adjoint, second, bra_b, _flipped(bra_a, x_low), cosine, sine_b, real)
    return gradient - other_gradient if opposite else gradient + other_gradient


@helper
def expectation(
    state: Pointer, rows: int, inner: int, x: int, z: int, signs: Pointer, scratch: Pointer
) -> Lanes:
    """⟨ψ|iG|ψ⟩ lane by lane."""
    low = (1 << inner) - 1
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, odd(x & z)
    store_signed(scratch, 0, load(signs, z & low))
    total = splat(state, 0)
    for block in range(0, rows, _ROWS_PER_SUM):
        part = splat(state, 0)
        for row in range(block, min(block + _ROWS_PER_SUM, rows)):
            partner = _flipped(row_of(state, row ^ x_high), x_low)
            product = overlap(partner, row_of(state, row), 1 - real)
            part = part + load(scratch, odd(row & z_high)) * product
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
    x_low, x_high, z_high, real = x & low, x >> inner, z >> inner, odd(x & z)
    store_signed(scratch, 0, factor * load(signs, z & low))
    for row in range(rows):
        partner = _flipped(row_of(state, row ^ x_high), x_low)
        signed = load(scratch, odd(row & z_high) ^ real)
        mix(adjoint, row, row_of(adjoint, row), partner, splat(state, 1), signed, 1 - real)
