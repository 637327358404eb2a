"""What only a part's drawing could tell from a gross defect. Each doubt asks for a review."""

from collections.abc import Iterator

import numpy as np

from .air_check import BESIDE_PART, find_spot
from .bitmask import BitMask
from .components import Components
from .crop import GreyLevels
from .materials import LARGEST_INCLUSION
from .slabs import Scan
from .survey import Survey

_SMALLEST_BODY = 64  # In voxels. Less material on its own is a speck in the air.
_LOWEST_AIR_NOISE = 0.002  # As a share of the part's contrast, for a scan without noise.
_LARGE_BODY = 0.05  # Of the part. The scan's faces cut smaller pieces off a lattice.
_SKIN = 2  # In voxels: what blur leaves of a lighter material around a denser one.
_THICKEST_LAYER = 48  # In voxels: the widest gap in the other material that is bridged.
_BETWEEN = 0.7  # The share of a layer that has other material on both sides.
_FLAT = 2  # A layer's width over its thickness.


def _place(voxel: np.ndarray) -> str:
    """Return a voxel's position in words."""
    z, y, x = voxel
    return f"voxel z {z}, y {y}, x {x}"


def free_air(bodies: Components, padding: BitMask, region: BitMask | None) -> BitMask:
    """Return the air, with its specks, that lies in the region and clear of the part's halo."""
    air = ~(bodies.mask(bodies.sizes >= _SMALLEST_BODY) | padding).dilated(BESIDE_PART)
    return air if region is None else air & region


def doubts_about_air(
    scan: Scan, survey: Survey, levels: GreyLevels, air: BitMask, streaks: BitMask | None
) -> Iterator[str]:
    """Yield a doubt if what was taken for air may be a light material with defects."""
    if not levels.shows_air:
        if len(levels.materials) > 1 and not survey.has_darker and streaks is None:
            yield "The region lies in the scan's darkest phase, which may be air. Is it inverted?"
        return
    advice = "If it is a light material, inspect it with a region; if not, leave it out of one."
    if streaks is not None and (streaks := streaks & air).any():
        first = streaks.positions(every=streaks.count())[0]
        yield f"What was taken for air has a dark streak or crack from {_place(first)}. {advice}"
        return
    floor = _LOWEST_AIR_NOISE * (levels.materials[0] - levels.dark)
    if (spot := find_spot(scan, survey, air, floor)) is not None:
        yield f"What was taken for air has a spot like a defect at {_place(spot)}. {advice}"


def _sentences(what: str, bodies: Components, chosen: np.ndarray) -> Iterator[str]:
    if chosen.any():
        largest = bodies.seeds[np.argmax(bodies.sizes * chosen)]
        yield f"{what}: {np.count_nonzero(chosen):,}, the largest from {_place(largest)}."


def separate_bodies(bodies: Components, body: BitMask, zones: list[BitMask]) -> Iterator[str]:
    """Yield a doubt if the part is in several pieces. A holder of another material is no piece.

    Args:
        bodies: The components of all that is not air.
        body: What of that lies in the region to inspect.
        zones: Where each material lies.
    """
    if len(bodies) < 2:
        return
    sizes = bodies.overlap(body)
    is_large = sizes >= min(_LARGE_BODY * sizes.sum(), sizes.max())
    material = np.argmax([bodies.overlap(zone) for zone in zones], axis=0)
    has_twin = np.bincount(material[is_large], minlength=len(zones))[material] > 1
    yield from _sentences(
        "Separate bodies of one material may be a broken part", bodies, is_large & has_twin
    )
    is_loose = ~is_large & (sizes >= _SMALLEST_BODY) & ~bodies.face_areas.any(axis=(1, 2))
    yield from _sentences(
        "Loose bodies may be fragments, or inclusions in a light material that was taken for air",
        bodies,
        is_loose,
    )


def other_densities(zones: list[BitMask], body: BitMask, air: BitMask, rim: float) -> Iterator[str]:
    """Yield a doubt for bodies of one material that another encloses, or has on both sides.

    An insert looks like a huge inclusion, and a ply like a layer of unfused powder.

    Args:
        zones: Where each material lies.
        body: The part, within the region to inspect.
        air: Its voids and doubtful openings.
        rim: The width of its blurred surface, in voxels.
    """
    if len(zones) < 2:
        return
    inner = body.eroded(rim + _SKIN) - BitMask.faces(body.shape)
    for zone in zones:
        bodies = Components((zone - air).eroded(_SKIN) & body, diagonal=True)
        is_large = bodies.extents.max(axis=1) > LARGEST_INCLUSION / 2
        is_enclosed = is_large & (bodies.overlap(inner) == bodies.sizes)
        is_enclosed &= bodies.sizes < body.count() / 2  # More is the part, under a coating.
        yield from _sentences(
            "Enclosed bodies of another density may be inserts or defects", bodies, is_enclosed
        )
        least, middle, _ = bodies.principal_spreads().T
        is_layer = is_large & ~is_enclosed & (middle > _FLAT * least)
        if is_layer.any():
            between = bodies.overlap((body - zone).bridged(_THICKEST_LAYER))
            yield from _sentences(
                "Layers of another density may be plies or defects",
                bodies,
                is_layer & (between > _BETWEEN * bodies.sizes),
            )
