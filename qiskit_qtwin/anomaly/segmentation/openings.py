"""Which of a scan's air is meant to be there.

A ball is rolled through the air from outside the part. What it cannot reach is a pocket, and a
pocket's shape tells a crack or a void from a fillet or a bore. Lengths are in voxels.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .bitmask import BitMask
from .components import Components

_SMALL_BALL = 2.9
"""It enters no gap up to 4 voxels wide, and every gap from 6."""
_LARGE_BALL = 8.0
_NARROWEST_BORE = 4.0
_NARROWEST_SLOT = 4.6
# The voxel faces of a surface that slants at random add up to this many times its area.
_STAIRCASE = 1.4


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


def _entrances(pockets: Components, entrance_voxels: BitMask) -> np.ndarray:
    """Return how many separate ways lead into each pocket."""
    patches = Components(entrance_voxels, diagonal=True)
    return np.bincount(pockets.label_at(patches.seeds[patches.sizes > 1]), minlength=len(pockets))


def _is_corner_pore(air: Components) -> np.ndarray:
    """An eighth of a ball fills 52% of its box; a chamfer fills 17%, and a step all of it."""
    filled = air.sizes / air.extents.prod(axis=1, dtype=float)
    return (
        (filled > 0.38) & (filled < 0.85) & (air.extents.max(axis=1) < 2 * air.extents.min(axis=1))
    )


def _reachable(air: BitMask, padding: BitMask, radius: float, known: BitMask | None) -> BitMask:
    """Return the air that a ball sweeps if it comes from outside the part."""
    centres = air.eroded(radius)
    bodies = Components(centres, diagonal=True)
    cut = bodies.face_areas.sum(axis=(1, 2))
    # Around a convex part, the air shows more of itself to the scan's faces than to the part.
    surrounds = (cut >= 0.9 * bodies.contact(~centres)) & ~_is_corner_pore(bodies)
    is_open = bodies.spans_scan | surrounds | ((cut > 0) & (bodies.overlap(padding) > 0))
    if known is not None:
        is_open |= cut > 0
    return bodies.mask(is_open).dilated(radius + 0.6) & air


class _Pockets:
    """The shapes of the air that a ball does not reach."""

    def __init__(self, air: BitMask, reached: BitMask) -> None:
        mask = air - reached
        self.components = pockets = Components(mask)
        self.volume = pockets.sizes
        self.mouth = pockets.contact(reached)
        self.cut = pockets.face_areas.sum(axis=(1, 2))
        wall = np.maximum(pockets.contact(~air), 1)
        self.openness = (self.mouth + self.cut) / wall
        self.is_deep = pockets.overlap(reached.dilated(2)) < self.volume
        self.entrances = _entrances(pockets, mask & (reached.dilated(1) | BitMask.faces(air.shape)))
        self.entrance_area = (self.mouth / _STAIRCASE + self.cut) / np.maximum(self.entrances, 1)
        # The width of a sheet, and the diameter of a tube, with this volume and this wall.
        self.width = 2 * self.volume / (wall / 1.2)
        self.diameter = 4 * self.volume / (wall / _STAIRCASE)
        spreads = pockets.principal_spreads()
        self.is_round = spreads[:, 2] < 1.5 * spreads[:, 0]
        self.is_flat = spreads[:, 1] > 2 * spreads[:, 0]
        self.is_compact = spreads[:, 2] < 1.6 * spreads[:, 1]
        section = self.entrance_area / (np.pi / 4 * self.diameter**2)
        self.is_tube = (section > 0.45) & (section < 2.5) & ~self.is_round
        # A straight tube of even section fills the cylinder that has its second moments.
        cylinder = 4 * np.pi * np.sqrt(12) * spreads.prod(axis=1)
        self.is_drilled = self.is_tube & ~self.is_flat & (self.volume > 0.9 * cylinder)
        ball_section = np.pi * (3 * self.volume / (4 * np.pi)) ** (2 / 3)
        self.is_necked = self.entrance_area < 0.5 * ball_section


_OUTSIDE, _VOID, _DOUBTFUL, _SPECK = range(4)


def _first_match(rules: list[tuple[np.ndarray, int]], otherwise: int) -> np.ndarray:
    return np.select([rule for rule, _ in rules], [verdict for _, verdict in rules], otherwise)


def _judge_narrow(pockets: _Pockets, material_voxels: int, smallest: int) -> np.ndarray:
    """Judge what the small ball leaves: cracks, pinholes, and voids that are closed or cut."""
    has_mouth = pockets.mouth > 0
    through = pockets.entrances >= 2
    spans = pockets.components.spans_scan
    is_vast = pockets.volume > 0.3 * material_voxels
    is_bore = pockets.is_tube & (pockets.diameter >= _NARROWEST_BORE)
    is_slot = has_mouth & pockets.is_flat & ~pockets.is_necked & (pockets.width >= _NARROWEST_SLOT)
    is_sliver = (pockets.openness >= 0.9) & ~_is_corner_pore(pockets.components)
    rules = [
        (is_vast & (spans | (pockets.entrances >= 8)), _OUTSIDE),  # A fine lattice or a foam.
        (is_vast, _DOUBTFUL),  # A hollow part.
        (~has_mouth & (pockets.volume < smallest), _SPECK),
        (~has_mouth & (pockets.cut == 0), _VOID),
        (~has_mouth & is_sliver, _OUTSIDE),  # Between the part and a face of the scan.
        (has_mouth & (pockets.volume < 1.5 * smallest), _OUTSIDE),  # Roughness.
        (has_mouth & (pockets.openness >= 0.45), _OUTSIDE),  # A concave edge.
        (is_bore & through & (has_mouth | spans), _OUTSIDE),
        (pockets.is_tube & through & (has_mouth | spans | is_bore), _DOUBTFUL),
        (pockets.is_drilled & (pockets.diameter >= 1.2 * _NARROWEST_BORE), _DOUBTFUL),
        (spans & (pockets.width >= _NARROWEST_SLOT) & ~pockets.is_necked, _OUTSIDE),  # A gap.
        (is_slot, _DOUBTFUL),
        (has_mouth & ~pockets.is_deep & ~pockets.is_compact, _OUTSIDE),  # A thread's root.
        (has_mouth & (pockets.openness > 0.25) & ~pockets.is_necked, _DOUBTFUL),  # A notch.
    ]
    return _first_match(rules, otherwise=_VOID)


def _judge_wide(pockets: _Pockets, material_voxels: int) -> np.ndarray:
    """Judge what only the large ball leaves: pits, wide cracks and voids with a wide vent."""
    is_blind = (pockets.entrances == 1) & (pockets.mouth > 0) & pockets.is_deep
    is_vented = pockets.is_necked & (pockets.openness < 0.15) & ~pockets.is_tube
    rules = [
        (~is_blind | pockets.components.spans_scan | pockets.is_drilled, _OUTSIDE),
        (is_vented & (pockets.volume > 0.3 * material_voxels), _DOUBTFUL),
        (is_vented | (pockets.is_round & pockets.is_necked), _VOID),
        (pockets.is_compact & (pockets.openness < 0.5) & (pockets.cut == 0), _DOUBTFUL),
        ((pockets.openness < 0.2) & (pockets.width < _LARGE_BALL), _DOUBTFUL),
    ]
    return _first_match(rules, otherwise=_OUTSIDE)


def classify_air(air: BitMask, padding: BitMask, smallest: int) -> Air:
    """Split the air of a scan into what is outside the part, what is a defect and what may be.

    Args:
        air: Every voxel that is no material.
        padding: Those of them that were not reconstructed.
        smallest: Specks of fewer voxels may be noise. They count as material, for the network.
    """
    voids, doubtful = BitMask.empty(air.shape), BitMask.empty(air.shape)
    material_voxels = int(np.prod(air.shape)) - air.count()
    for radius, judge in (
        (_SMALL_BALL, partial(_judge_narrow, smallest=smallest)),
        (_LARGE_BALL, _judge_wide),
    ):
        if not air.any():
            break
        reached = _reachable(air, padding, radius, air if judge is _judge_wide else None)
        pockets = _Pockets(air, reached)
        verdicts = judge(pockets, material_voxels)
        voids |= pockets.components.mask(verdicts == _VOID)
        doubtful |= pockets.components.mask(verdicts == _DOUBTFUL)
        air -= pockets.components.mask(verdicts != _OUTSIDE)
    return Air(outside=air, voids=voids, doubtful=doubtful)
