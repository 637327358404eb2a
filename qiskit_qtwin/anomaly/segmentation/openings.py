"""Which of a scan's air is meant to be there.

A ball is rolled through the air from outside the part. What it cannot reach is a pocket, and a
pocket's shape tells a crack or a void from a fillet or a bore. Lengths are in voxels.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .bitmask import BitMask, in_slabs
from .components import Components
from .pockets import Pockets, filled_share, is_corner_pore

_SMALL_BALL = 2.9  # It enters no gap up to 4 voxels wide, and every gap from 6.
# Larger balls are built up from these, which is quicker: their radii are 5, 8 and 12.
_BALL_STEPS = (5.0, 3.0, 4.0)
_LARGE_BALL = 8.0
_VENTED = 0.15  # The openness up to which a cavity is more closed than open.
_NARROW = 3  # Air with material this near on both sides is in a gap, and no crumb.
_NARROWEST_BORE = 4.0
_NARROWEST_BLIND_BORE = 4.5
_NARROWEST_SLOT = 4.6
_SMALLEST_PIT = 40
_OPENNESS_OF_AN_EDGE = 0.65
_PORES_OF_A_POROUS_BLOCK = 100
_FILLED_BY_A_SLOT = 0.75  # Two bores that cross are flat too, but fill less.
_SLOT_WIDTHS = (12, 24, 48)  # In turn, since a wide search merges narrow gaps that lie close.
_SMALLEST_SLOT = 200
_VAST = 0.3  # A cavity of this share of the material's volume is more likely designed than not.


class Air(NamedTuple):
    """The air of a scan, in three masks that do not overlap.

    Attributes:
        outside: Around the part, and in its bores, slots and lattice cells.
        voids: Pores, cracks and voids, whether enclosed, open or cut by the scan's edge.
        doubtful: Openings that may be either.
    """

    outside: BitMask
    voids: BitMask
    doubtful: BitMask


class _Is(IntEnum):
    OUTSIDE = 0
    VOID = 1
    DOUBTFUL = 2


def _first_match(rules: list[tuple[np.ndarray, _Is]], otherwise: _Is) -> np.ndarray:
    return np.select([rule for rule, _ in rules], [verdict for _, verdict in rules], otherwise)


def _with_crumbs(swept: BitMask, air: BitMask, solid: BitMask) -> BitMask:
    """Return the air that a ball sweeps, with the crumbs that it leaves in the voxels' steps."""
    return swept | ((swept.dilated(1) & air) - solid.bridged(_NARROW))


def _reach_a_face(bodies: Components) -> np.ndarray:
    return bodies.face_areas.any(axis=(1, 2))


def _centres_outside(air: BitMask, padding: BitMask) -> BitMask:
    """Return where the small ball can be, but for voids that are closed, vented or cut."""
    centres = air.eroded(_SMALL_BALL)
    bodies = Components(centres, diagonal=True)
    cut = bodies.face_areas.sum(axis=(1, 2))
    # Around a convex part, the air shows more of itself to the scan's faces than to the part.
    surrounds = (cut >= 0.9 * bodies.contact(~centres)) & ~is_corner_pore(bodies)
    return bodies.mask(bodies.spans_scan | surrounds | ((cut > 0) & (bodies.overlap(padding) > 0)))


def _judge_narrow(pockets: Pockets, vast: float) -> np.ndarray:
    """Judge the pockets of the small ball that have a way out: cracks, pinholes and cut voids."""
    has_mouth = pockets.has_mouth
    is_tube = pockets.is_tube
    spans = pockets.components.spans_scan
    through = pockets.entrances >= 2
    is_vast = pockets.volume > vast
    is_bore = (is_tube | (pockets.is_compact & ~pockets.is_flat & ~pockets.is_necked)) & (
        pockets.diameter >= _NARROWEST_BORE
    )
    is_wide = ~pockets.is_necked & (pockets.width >= _NARROWEST_SLOT)
    is_sliver = (pockets.openness >= 0.9) & ~is_corner_pore(pockets.components)
    is_breach = pockets.has_sharp_mouth & (pockets.openness > 0.25)
    is_breach &= ~pockets.is_cut | (pockets.volume > _SMALLEST_PIT)
    is_long = pockets.components.extents.max(axis=1) > np.maximum(2.5 * pockets.diameter, 10)
    rules = [
        (is_vast & (spans | (pockets.entrances >= 8)), _Is.OUTSIDE),  # A fine lattice or a foam.
        (is_vast, _Is.DOUBTFUL),  # A bottle.
        (~has_mouth & is_sliver, _Is.OUTSIDE),  # Between the part and a face of the scan.
        (pockets.is_skin & (has_mouth | ~pockets.is_compact), _Is.OUTSIDE),  # Air just past a face.
        (is_breach & through & is_long, _Is.VOID),  # A crack through a thin wall.
        (is_bore & pockets.is_crooked, _Is.DOUBTFUL),  # A wormhole, or a void on a bore.
        (is_bore & through & (has_mouth | spans), _Is.OUTSIDE),
        (is_breach & (through | (pockets.walls > 1)), _Is.DOUBTFUL),  # A pinhole; a broken strut.
        (
            has_mouth & ((pockets.openness >= 0.5) | ~pockets.is_deep),
            _Is.OUTSIDE,
        ),  # A concave edge.
        (is_tube & through & (has_mouth | spans | is_bore), _Is.DOUBTFUL),
        (is_tube & (pockets.diameter >= _NARROWEST_BLIND_BORE), _Is.DOUBTFUL),
        (spans & is_wide, _Is.OUTSIDE),  # A gap between two bodies.
        (has_mouth & is_wide & pockets.is_flat, _Is.DOUBTFUL),  # A slot.
        (pockets.has_sharp_mouth, _Is.VOID),
        (has_mouth & (pockets.openness > 0.2) & ~pockets.is_necked, _Is.DOUBTFUL),  # A notch.
    ]
    return _first_match(rules, otherwise=_Is.VOID)


def _judge_wide(pockets: Pockets, vast: float) -> np.ndarray:
    """Judge what only the large ball leaves: pits, wide cracks and voids with a wide vent."""
    is_blind = (pockets.entrances == 1) & (pockets.is_deep | pockets.is_compact)
    is_vented = pockets.is_necked & ((pockets.openness < _VENTED) | pockets.is_round)
    rules = [
        (pockets.is_crooked, _Is.DOUBTFUL),
        (~is_blind | pockets.is_drilled | pockets.components.spans_scan, _Is.OUTSIDE),
        (is_vented & (pockets.is_tube | pockets.is_flat | (pockets.volume > vast)), _Is.DOUBTFUL),
        (is_vented, _Is.VOID),
        (pockets.is_compact & ~pockets.is_cut, _Is.DOUBTFUL),  # A pit.
        ((pockets.openness < 0.2) & (pockets.width < _LARGE_BALL), _Is.DOUBTFUL),
    ]
    return _first_match(rules, otherwise=_Is.OUTSIDE)


def _with_verdicts(air: Air, pockets: Components, verdicts: np.ndarray) -> Air:
    voids, doubtful = (pockets.mask(verdicts == verdict) for verdict in (_Is.VOID, _Is.DOUBTFUL))
    return Air(air.outside - voids - doubtful, air.voids | voids, air.doubtful | doubtful)


def _find_narrow(solid: BitMask, padding: BitMask, smallest: float) -> Air:
    """Classify the air that the small ball does not reach."""
    air = Air(~solid, BitMask.empty(solid.shape), BitMask.empty(solid.shape))
    vast = _VAST * solid.count()
    reached = _centres_outside(air.outside, padding).dilated(_SMALL_BALL)
    reached = in_slabs(_with_crumbs, reached, air.outside, solid, reach=_NARROW)
    left = Components(air.outside - reached)
    has_mouth = left.contact(reached) > 0
    is_closed = ~has_mouth & ~_reach_a_face(left)
    is_large = left.sizes >= smallest
    air = air._replace(outside=air.outside - left.mask(~is_large & ~has_mouth))
    rules = [(~is_large | ~is_closed, _Is.OUTSIDE), (left.sizes > vast, _Is.DOUBTFUL)]
    air = _with_verdicts(air, left, _first_match(rules, otherwise=_Is.VOID))
    closed = left.sizes[is_large & is_closed]
    if len(closed) >= _PORES_OF_A_POROUS_BLOCK and air.outside.count() < closed.sum():
        cut = Components(air.outside)
        if not cut.spans_scan.any():  # The scan lies within porous material, and has no outside.
            return _with_verdicts(air, cut, np.full(len(cut), _Is.VOID))
    if (to_judge := is_large & ~is_closed).any():
        pockets = Pockets(left.mask(to_judge), reached, solid)
        air = _with_verdicts(air, pockets.components, _judge_narrow(pockets, vast))
    return air


def _find_wide(air: Air, solid: BitMask, smallest: float) -> Air:
    """Classify what the large ball does not reach of the air that is left."""
    first, second, _ = _BALL_STEPS
    vast = _VAST * solid.count()
    centres = Components(air.outside.eroded(first).eroded(second), diagonal=True)
    reached = centres.mask(_reach_a_face(centres)).dilated(second).dilated(first)
    reached = in_slabs(_with_crumbs, reached, air.outside, solid, reach=_NARROW)
    left = Components(air.outside - reached)
    mouth = left.contact(reached)
    wall = left.contact(solid)
    cut = left.face_areas.sum(axis=(1, 2))
    is_sheltered = (mouth > 0) & (mouth < _OPENNESS_OF_AN_EDGE * wall) & ~left.spans_scan
    is_sheltered |= left.spans_scan & (mouth + cut < _VENTED * wall) & (left.sizes < vast)
    to_judge = is_sheltered & (left.sizes >= max(_SMALLEST_PIT, smallest))
    if not to_judge.any():
        return air
    pockets = Pockets(left.mask(to_judge), reached, solid)
    return _with_verdicts(air, pockets.components, _judge_wide(pockets, vast))


def _find_chambers(air: Air, solid: BitMask) -> Air:
    """Classify the chambers that hold a ball which cannot leave, whatever their vent leads to."""
    centres = air.outside
    for radius, step in zip(np.cumsum(_BALL_STEPS), _BALL_STEPS, strict=True):
        centres = centres.eroded(step)
        bodies = Components(centres, diagonal=True)
        if _reach_a_face(bodies).all():
            continue
        beyond = Components(air.outside - bodies.mask(~_reach_a_face(bodies)).dilated(radius + 1))
        rest = beyond.mask(_reach_a_face(beyond))
        chambers = Components(air.outside - rest)
        if (is_vented := chambers.contact(rest) < _VENTED * chambers.contact(solid)).any():
            pockets = Pockets(chambers.mask(is_vented), rest, solid)
            rules = [
                (~pockets.is_necked | pockets.is_tube | (pockets.entrances > 2), _Is.OUTSIDE),
                ((pockets.entrances > 1) | (pockets.volume > _VAST * solid.count()), _Is.DOUBTFUL),
            ]
            air = _with_verdicts(air, pockets.components, _first_match(rules, otherwise=_Is.VOID))
            centres &= air.outside
    return air


def _find_slots(air: Air, solid: BitMask, widest: int) -> Air:
    """Mark the flat gaps between two walls, which may be gaping cracks or a break in the part.

    Unlike a ball, this needs no room around the part.
    """
    between = air.outside & solid.bridged(widest)
    gaps = Components(between)
    entrances = gaps.contact(air.outside - between) + gaps.face_areas.sum(axis=(1, 2))
    least, middle, _ = spreads = gaps.principal_spreads().T
    is_slot = (middle > 2 * least) & (filled_share(gaps.sizes, spreads) > _FILLED_BY_A_SLOT)
    is_slot &= (entrances < 0.5 * gaps.contact(solid)) & (gaps.sizes >= _SMALLEST_SLOT)
    return _with_verdicts(air, gaps, np.where(is_slot, _Is.DOUBTFUL, _Is.OUTSIDE))


def _find_cut_by_padding(air: Air, solid: BitMask, padding: BitMask) -> Air:
    """Mark the cavities that the edge of the reconstruction cuts open."""
    if not padding.any():
        return air
    cavities = Components(air.outside - padding)
    cut = cavities.contact(padding)
    is_sheltered = cut + cavities.face_areas.sum(
        axis=(1, 2)
    ) < _OPENNESS_OF_AN_EDGE * cavities.contact(solid)
    is_cavity = (cut > 0) & is_sheltered & (cavities.sizes >= _SMALLEST_PIT) & ~cavities.spans_scan
    return _with_verdicts(air, cavities, np.where(is_cavity, _Is.DOUBTFUL, _Is.OUTSIDE))


def classify_air(solid: BitMask, padding: BitMask, smallest: float) -> Air:
    """Split the air of a scan into what is outside the part, what is a defect and what may be.

    Args:
        solid: The material.
        padding: The voxels that were not reconstructed.
        smallest: Pockets of fewer voxels may be noise. Closed ones count as material, in which
            the network may yet find them.
    """
    if not (~solid).any():
        none = BitMask.empty(solid.shape)
        return Air(outside=none, voids=none, doubtful=none)
    air = _find_wide(_find_narrow(solid, padding, smallest), solid, smallest)
    air = _find_chambers(air, solid)
    for widest in _SLOT_WIDTHS:
        air = _find_slots(air, solid, widest)
    return _find_cut_by_padding(air, solid, padding)
