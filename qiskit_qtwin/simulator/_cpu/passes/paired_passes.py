"""Two rotations in one pass over a tile, each as 1 + G·tan φ.

Against two passes of cos φ + G sin φ that halves both the memory traffic and the arithmetic. The
factors cos φ that are left out are made up for by a later rotation; see ``defer_cosines``.
A pair is ((x, z, tangent), (x, z, tangent)), with independent high parts of x and the same w.
"""

import numpy as np

from ....linalg.jit import helper, inlined
from ..planning.pauli_program import X, Z
from ..vectors.simd import Lanes, Pointer, all_above, load, permute, splat, store
from .pauli_passes import Row, odd, overlap, row_of, store_signed

_Member = tuple[int, int, Lanes]
"""A rotation of a pair: its masks x and z, and its tangent."""
_Masks = tuple[int, int, int, int]
"""The low and the high part of x, the high part of z, and where the rotation's signs are kept."""
_Skips = tuple[int, int]
"""Masks that step the loop over the row bits which the two rotations flip."""

# The state grows by the inverse of the cosines left out; this keeps it far from overflow.
_SMALLEST_FACTOR = 1e-6


@helper
def _can_pair(x1: int, z1: int, x2: int, z2: int, inner: int) -> bool:
    """Whether two rotations mix four distinct rows in the same way."""
    high1, high2 = x1 >> inner, x2 >> inner
    return high1 != 0 and high2 != 0 and high1 != high2 and odd(x1 & z1) == odd(x2 & z2)


@helper
def _prepare(
    pair: tuple[_Member, _Member], inner: int, direction: int, signs: Pointer, scratch: Pointer
) -> _Skips:
    """Store ±tangent and ±1 for each rotation, and find the row bits that the loop skips."""
    for which in range(2):
        _, z, tangent = pair[which]
        lane_signs = load(signs, z & ((1 << inner) - 1))
        store_signed(scratch, 4 * which, tangent * lane_signs * splat(scratch, direction))
        store_signed(scratch, 4 * which + 2, lane_signs)
    high1, high2 = pair[0][0] >> inner, pair[1][0] >> inner
    pivot1 = high1 & -high1
    rest = high2 ^ high1 if high2 & pivot1 else high2
    pivot2 = rest & -rest
    return -min(pivot1, pivot2), -max(pivot1, pivot2)


@inlined
def _corner(quad: int, skips: _Skips) -> int:
    """Return the first of the four rows that make up group number ``quad``."""
    row = quad + (quad & skips[0])
    return row + (row & skips[1])


@inlined
def _moved(value: Row, x_low: int, flips: bool) -> Row:
    return (permute(value[0], 0, x_low), permute(value[1], 0, x_low)) if flips else value


@inlined
def _shear(own: Row, partner: Row, tangent: Lanes, real: int) -> Row:
    """Return own + tangent·w·partner."""
    if real:
        return own[0] + tangent * partner[0], own[1] + tangent * partner[1]
    return own[0] + tangent * partner[1], own[1] - tangent * partner[0]


@inlined
def _rotate_rows(
    a: Row, b: Row, row: int, masks: _Masks, table: Pointer, real: int, flips: bool
) -> tuple[Row, Row]:
    """One rotation on row ``row``, which holds ``a``, and on its partner ``b``."""
    x_low, x_high, z_high, slot = masks
    parity = slot + odd(row & z_high)
    return (
        _shear(a, _moved(b, x_low, flips), load(table, parity), real),
        _shear(b, _moved(a, x_low, flips), load(table, parity ^ odd(x_high & z_high)), real),
    )


@inlined
def _add_gradient(
    total: Lanes,
    bras: tuple[Row, Row],
    kets: tuple[Row, Row],
    row: int,
    masks: _Masks,
    table: Pointer,
    real: int,
    flips: bool,
) -> Lanes:
    """Add to ``total`` what two partner rows contribute to Re⟨adjoint|G|state⟩."""
    x_low, x_high, z_high, slot = masks
    parity = slot + 2 + odd(row & z_high)
    total = total + load(table, parity) * overlap(bras[0], _moved(kets[1], x_low, flips), real)
    sign = load(table, parity ^ odd(x_high & z_high))
    return total + sign * overlap(bras[1], _moved(kets[0], x_low, flips), real)


@inlined
def _read(state: Pointer, row: int, step1: int, step2: int) -> tuple[Row, Row, Row, Row]:
    across = row ^ step2
    return (
        row_of(state, row),
        row_of(state, row ^ step1),
        row_of(state, across),
        row_of(state, across ^ step1),
    )


@inlined
def _write(state: Pointer, row: int, step: int, values: tuple[Row, Row]) -> None:
    store(state, 2 * row, values[0][0])
    store(state, 2 * row + 1, values[0][1])
    store(state, 2 * (row ^ step), values[1][0])
    store(state, 2 * (row ^ step) + 1, values[1][1])


@inlined
def _loop(
    state: Pointer,
    adjoint: Pointer,
    job: tuple[int, _Skips, _Masks, _Masks, Pointer],
    backward: bool,
    real: int,
    flips: bool,
) -> tuple[Lanes, Lanes]:
    """Apply both rotations to each group of four rows; return their gradients if ``backward``."""
    rows, skips, one, two, table = job
    step1, step2 = one[1], two[1]
    gradient1 = gradient2 = splat(state, 0)
    for quad in range(rows >> 2):
        row = _corner(quad, skips)
        a, b, c, d = _read(state, row, step1, step2)
        if backward:
            p, q, r, s = _read(adjoint, row, step1, step2)
            gradient1 = _add_gradient(gradient1, (p, q), (a, b), row, one, table, real, flips)
            gradient1 = _add_gradient(
                gradient1, (r, s), (c, d), row ^ step2, one, table, real, flips
            )
            p, q = _rotate_rows(p, q, row, one, table, real, flips)
            r, s = _rotate_rows(r, s, row ^ step2, one, table, real, flips)
        a, b = _rotate_rows(a, b, row, one, table, real, flips)
        c, d = _rotate_rows(c, d, row ^ step2, one, table, real, flips)
        if backward:
            gradient2 = _add_gradient(gradient2, (p, r), (a, c), row, two, table, real, flips)
            gradient2 = _add_gradient(
                gradient2, (q, s), (b, d), row ^ step1, two, table, real, flips
            )
            near = _rotate_rows(p, r, row, two, table, real, flips)
            far = _rotate_rows(q, s, row ^ step1, two, table, real, flips)
        own_near = _rotate_rows(a, c, row, two, table, real, flips)
        own_far = _rotate_rows(b, d, row ^ step1, two, table, real, flips)
        _write(state, row, step2, own_near)
        _write(state, row ^ step1, step2, own_far)
        if backward:
            _write(adjoint, row, step2, near)
            _write(adjoint, row ^ step1, step2, far)
    return gradient1, gradient2


@inlined
def rotate_pair(
    state: Pointer,
    adjoint: Pointer,
    rows: int,
    inner: int,
    pair: tuple[_Member, _Member],
    backward: bool,
    signs: Pointer,
    scratch: Pointer,
) -> tuple[Lanes, Lanes]:
    """Apply the pair in order; or, ``backward``, undo it on both states and return gradients."""
    low = (1 << inner) - 1
    (x1, z1, _), (x2, z2, _) = pair
    skips = _prepare(pair, inner, -1 if backward else 1, signs, scratch)
    one = (x1 & low, x1 >> inner, z1 >> inner, 0)
    two = (x2 & low, x2 >> inner, z2 >> inner, 4)
    job = (rows, skips, one, two, scratch)
    # Constants, so that each case is compiled to a loop without branches.
    if not odd(x1 & z1):
        return _loop(state, adjoint, job, backward, 0, True)
    if (x1 | x2) & low:
        return _loop(state, adjoint, job, backward, 1, True)
    return _loop(state, adjoint, job, backward, 1, False)


@helper
def defer_cosines(
    rotations: np.ndarray,
    inner: int,
    cosines: Pointer,
    sines: Pointer,
    gains: Pointer,
    opens_pair: np.ndarray,
) -> None:
    """Choose the pairs for the samples at hand, and put their tangents in ``sines``.

    Each rotation that stays single, as the last one does, takes on the cosines left out so far.
    ``gains`` gets the factor that each gradient needs: run back, the same coefficients leave
    both states too small by the cosines still owed at that point.
    """
    one = owed = splat(cosines, 1)
    last = len(rotations) - 1
    while last >= 0 and not rotations[last, X]:
        last -= 1
    opens_pair[:] = 0
    index = 0
    while index < len(rotations):
        x, z, cosine = rotations[index, X], rotations[index, Z], load(cosines, index)
        if index + 1 < last and _can_pair(
            x, z, rotations[index + 1, X], rotations[index + 1, Z], inner
        ):
            second = load(cosines, index + 1)
            after = owed * cosine * second
            if all_above(after * after, _SMALLEST_FACTOR**2):
                store(sines, index, load(sines, index) / cosine)
                store(sines, index + 1, load(sines, index + 1) / second)
                store(gains, index, second * second / (after * after))
                store(gains, index + 1, one / (after * after))
                opens_pair[index], owed = 1, after
                index += 2
                continue
        if x:
            store(cosines, index, owed * cosine)
            store(sines, index, owed * load(sines, index))
            owed = one
        store(gains, index, one / (owed * owed))
        index += 1
