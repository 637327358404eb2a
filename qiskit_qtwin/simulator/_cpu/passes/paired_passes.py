"""Two rotations in one pass over a tile, each as 1 + G·tan φ.

Against two passes of cos φ + G sin φ that halves both the memory traffic and the arithmetic. The
factors cos φ that are left out are made up for by a later rotation; see ``defer_cosines``.
A pair is ((x, z, tangent), (x, z, tangent)), with independent high parts of x and the same w.
"""

from typing import Any

import numpy as np

from ....linalg.jit import helper, inlined
from ..planning.pauli_program import X, Z
from ..vectors.simd import all_above, load, permute, splat, store
from .pauli_passes import Lanes, Pointer, odd, overlap, row_of, store_signed

# The state grows by the inverse of the cosines left out; this keeps it far from overflow.
_SMALLEST_FACTOR = 1e-6


@helper
def _can_pair(x1: int, z1: int, x2: int, z2: int, inner: int) -> bool:
    """Whether two rotations mix four distinct rows in the same way."""
    high1, high2 = x1 >> inner, x2 >> inner
    return high1 != 0 and high2 != 0 and high1 != high2 and odd(x1 & z1) == odd(x2 & z2)


@helper
def _prepare(pair: Any, inner: int, direction: int, signs: Pointer, scratch: Pointer) -> Any:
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
def _corner(quad: int, skips: Any) -> int:
    row = quad + (quad & skips[0])
    return row + (row & skips[1])


@inlined
def _moved(value: Any, x_low: int, flips: bool) -> Any:
    return (permute(value[0], 0, x_low), permute(value[1], 0, x_low)) if flips else value


@inlined
def _shear(own: Any, partner: Any, tangent: Lanes, real: int) -> Any:
    if real:
        return own[0] + tangent * partner[0], own[1] + tangent * partner[1]
    return own[0] + tangent * partner[1], own[1] - tangent * partner[0]


@inlined
def _turn(a: Any, b: Any, row: int, masks: Any, table: Pointer, real: int, flips: bool) -> Any:
    """One rotation on row ``row``, which holds ``a``, and on its partner ``b``."""
    x_low, x_high, z_high, slot = masks
    parity = slot + odd(row & z_high)
    return (
        _shear(a, _moved(b, x_low, flips), load(table, parity), real),
        _shear(b, _moved(a, x_low, flips), load(table, parity ^ odd(x_high & z_high)), real),
    )


@inlined
def _slope(
    total: Lanes, bras: Any, kets: Any, row: int, masks: Any, table: Pointer, real: int, flips: bool
) -> Lanes:
    x_low, x_high, z_high, slot = masks
    parity = slot + 2 + odd(row & z_high)
    total = total + load(table, parity) * overlap(bras[0], _moved(kets[1], x_low, flips), real)
    sign = load(table, parity ^ odd(x_high & z_high))
    return total + sign * overlap(bras[1], _moved(kets[0], x_low, flips), real)


@inlined
def _read(state: Pointer, row: int, step1: int, step2: int) -> Any:
    across = row ^ step2
    return (
        row_of(state, row),
        row_of(state, row ^ step1),
        row_of(state, across),
        row_of(state, across ^ step1),
    )


@inlined
def _write(state: Pointer, row: int, step: int, values: Any) -> None:
    store(state, 2 * row, values[0][0])
    store(state, 2 * row + 1, values[0][1])
    store(state, 2 * (row ^ step), values[1][0])
    store(state, 2 * (row ^ step) + 1, values[1][1])


@inlined
def _loop(
    state: Pointer, adjoint: Pointer, job: Any, backward: bool, real: int, flips: bool
) -> tuple[Lanes, Lanes]:
    rows, skips, one, two, table = job
    step1, step2 = one[1], two[1]
    slope1 = slope2 = splat(state, 0)
    for quad in range(rows >> 2):
        row = _corner(quad, skips)
        a, b, c, d = _read(state, row, step1, step2)
        if backward:
            p, q, r, s = _read(adjoint, row, step1, step2)
            slope1 = _slope(slope1, (p, q), (a, b), row, one, table, real, flips)
            slope1 = _slope(slope1, (r, s), (c, d), row ^ step2, one, table, real, flips)
            p, q = _turn(p, q, row, one, table, real, flips)
            r, s = _turn(r, s, row ^ step2, one, table, real, flips)
        a, b = _turn(a, b, row, one, table, real, flips)
        c, d = _turn(c, d, row ^ step2, one, table, real, flips)
        if backward:
            slope2 = _slope(slope2, (p, r), (a, c), row, two, table, real, flips)
            slope2 = _slope(slope2, (q, s), (b, d), row ^ step1, two, table, real, flips)
            near = _turn(p, r, row, two, table, real, flips)
            far = _turn(q, s, row ^ step1, two, table, real, flips)
        own_near = _turn(a, c, row, two, table, real, flips)
        own_far = _turn(b, d, row ^ step1, two, table, real, flips)
        _write(state, row, step2, own_near)
        _write(state, row ^ step1, step2, own_far)
        if backward:
            _write(adjoint, row, step2, near)
            _write(adjoint, row ^ step1, step2, far)
    return slope1, slope2


@inlined
def rotate_pair(
    state: Pointer,
    adjoint: Pointer,
    rows: int,
    inner: int,
    pair: Any,
    backward: bool,
    signs: Pointer,
    scratch: Pointer,
) -> tuple[Lanes, Lanes]:
    """Apply the pair in order; or, ``backward``, undo it on both states and return its slopes."""
    low = (1 << inner) - 1
    (x1, z1, _), (x2, z2, _) = pair
    skips = _prepare(pair, inner, -1 if backward else 1, signs, scratch)
    one, two = (x1 & low, x1 >> inner, z1 >> inner, 0), (x2 & low, x2 >> inner, z2 >> inner, 4)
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
    ``gains`` gets what each slope must be multiplied by: run back, the same coefficients leave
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
