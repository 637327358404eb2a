"""The shapes of pockets: bodies of air that a ball rolled in from outside does not reach."""

from collections.abc import Callable

import numpy as np

from .bitmask import BitMask, in_slabs
from .components import Components

# The voxel faces of a surface that slants at random add up to this many times its area.
_STAIRCASE = 1.4
_FURTHEST_LOOK = 8  # How far the masks of mouths and walls below depend on their neighbours.
_FACE_STEPS = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


def _mouths(pockets: BitMask, reached: BitMask, solid: BitMask) -> BitMask:
    return pockets & reached.dilated(1)


def _beyond_mouths(pockets: BitMask, reached: BitMask, solid: BitMask) -> BitMask:
    return _mouths(pockets, reached, solid).dilated(1) & reached


def _walls(pockets: BitMask, reached: BitMask, solid: BitMask) -> BitMask:
    return pockets.dilated(1) & solid


def _sharp_mouths(pockets: BitMask, reached: BitMask, solid: BitMask) -> BitMask:
    near_free_air = (reached - solid.bridged(5)).dilated(2.5)
    return _mouths(pockets, reached, solid) & near_free_air & solid.bridged(3)


def _count_patches(pockets: Components, mask: BitMask, patch_voxels: BitMask) -> np.ndarray:
    """Return how many separate patches of some voxels lie in each pocket, or next to it."""
    patches = Components(patch_voxels, diagonal=True)
    steps = np.vstack([np.zeros(3, int), _FACE_STEPS])
    around = (patches.seeds[patches.sizes > 2, None] + steps).clip(0, np.subtract(mask.shape, 1))
    first = mask.at(around.reshape(-1, 3)).reshape(-1, len(steps)).argmax(axis=1)
    labels = pockets.label_at(around[np.arange(len(first)), first])
    return np.bincount(labels, minlength=len(pockets))


def is_corner_pore(air: Components) -> np.ndarray:
    """Tell whether air in a corner of the scan is an eighth of a ball, which fills 52% of its box.

    A chamfer fills 17%, and a step all of it.
    """
    filled = air.sizes / air.extents.prod(axis=1, dtype=float)
    is_even = air.extents.max(axis=1) < 2 * air.extents.min(axis=1)
    return (filled > 0.38) & (filled < 0.85) & is_even


def filled_share(volume: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return how much a body fills of the cylinder with its three spreads; a ring fills little."""
    return volume / (4 * np.pi * np.sqrt(12) * spreads.prod(axis=0))


class Pockets:
    """Measures of each pocket, in voxels.

    Args:
        mask: The pockets' voxels.
        reached: The air that the ball reaches.
        solid: The material.

    Attributes:
        volume: Its number of voxels.
        has_mouth: Whether it opens to the reached air.
        is_cut: Whether a face of the scan cuts it.
        openness: The area of its mouths and cuts over that of its walls. That is 0.3 to 0.6 for a
            pit, 0.8 or more for a concave edge, and near 0 for a crack.
        entrances: The number of its mouths and cuts.
        walls: The number of its separate walls.
        width: That of a sheet with its volume and its walls.
        diameter: That of such a tube.
        is_deep: Whether it goes further than the ball's own miss at a rough surface.
        has_sharp_mouth: Whether it is narrow right up to free air, as no wedge is.
        is_skin: Whether it is a shallow layer on a face of the scan.
        is_round, is_flat, is_compact: A ball; a sheet; a ball or a disc.
        is_necked: Whether its entrances are much narrower than it is.
        is_tube: Whether they are about as wide as it is, and it is long.
        is_drilled: Whether it is a straight tube of even section.
        is_crooked: Whether it goes through, but bends or bulges to one side as no bore does.
    """

    def __init__(self, mask: BitMask, reached: BitMask, solid: BitMask) -> None:
        self.components = pockets = Components(mask)
        self.volume = pockets.sizes
        mouth = pockets.contact(reached)
        cut = pockets.face_areas.sum(axis=(1, 2))
        wall = np.maximum(pockets.contact(solid), 1)
        self.has_mouth = mouth > 0
        self.is_cut = cut > 0
        self.openness = (mouth + cut) / wall
        self.width = 2 * self.volume / (wall / np.sqrt(_STAIRCASE))
        self.diameter = 4 * self.volume / (wall / _STAIRCASE)

        def chosen(voxels: Callable[[BitMask, BitMask, BitMask], BitMask]) -> BitMask:
            return in_slabs(voxels, mask, reached, solid, reach=_FURTHEST_LOOK)

        # In a thin wall a hole's two mouths touch each other, but the air beyond them does not.
        self.entrances = np.maximum(
            _count_patches(pockets, mask, (BitMask.faces(mask.shape) & mask) | chosen(_mouths)),
            _count_patches(pockets, mask, chosen(_beyond_mouths)),
        )
        self.walls = _count_patches(pockets, mask, chosen(_walls))
        self.is_deep = pockets.overlap(reached.dilated(2.5)) < self.volume
        sharp_mouth = pockets.overlap(chosen(_sharp_mouths))
        self.has_sharp_mouth = sharp_mouth > 0.6 * pockets.overlap(chosen(_mouths))
        depth = np.where(pockets.face_areas.any(axis=2), pockets.extents, np.inf).min(axis=1)
        self.is_skin = (depth <= 4) & (pockets.extents.max(axis=1) > 3 * depth)

        least, middle, most = spreads = pockets.principal_spreads().T
        filled = filled_share(self.volume, spreads)
        self.is_round = most < 1.5 * least
        self.is_flat = middle > 2 * least
        self.is_compact = (most < 1.6 * middle) & (filled > 0.6)
        entrance = (mouth / _STAIRCASE + cut) / np.maximum(self.entrances, 1)
        self.is_necked = entrance < 0.5 * np.pi * (3 * self.volume / (4 * np.pi)) ** (2 / 3)
        # A tube that meets the surface at a slant has a mouth several times its section.
        sections = entrance / (np.pi / 4 * self.diameter**2)
        is_sheet = self.is_flat & (filled > 0.5)
        self.is_tube = (sections > 0.45) & (sections < 5) & ~self.is_compact & ~is_sheet
        self.is_drilled = self.is_tube & ~self.is_flat & (filled > 0.85)
        is_lopsided = (middle > 1.2 * least) & (most > 1.6 * middle) & (filled < 0.8)
        self.is_crooked = is_lopsided & (self.entrances == 2) & (self.openness < 0.15)
