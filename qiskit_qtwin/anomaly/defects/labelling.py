"""Which voxels make one defect: touching pores are split, and a crack's fragments are joined."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...linalg.jit import kernel
from ..segmentation.components import find_root
from .candidates import BEFORE_HOLLOW, BESIDE_HOLLOW, CORE, DOUBTFUL, SHELL, VOID
from .moments import group_maximum, principal_spreads
from .sparse import FORWARD, NEIGHBOURS, VoxelIndex, index_of_some, row_of, steps_within

# A pore is its own if its middle lies this much deeper inside the outline than its neck does.
_NECK_VOXELS = 0.6
# The signal's logarithm counts as depth, so that a dip of 25% parts two small pores.
_DEPTH_PER_LOG_SIGNAL = 2.2
_SIGNAL_FLOOR = 3.0
_FLAT = 2.0  # The ratio of the middle axis to the shortest from which a piece is of a crack.
_SLENDER = 3.5  # That of the longest axis to the shortest from which it is of a wormhole.
_WIDEST_NECK = 0.55  # As a share of the smaller piece's girth; that is 0.8 across an even tube.
_OBLONG = 1.7  # A piece this much longer than wide may be of a tube, and needs half that neck.
_THIN = 2.5  # The greatest depth inside a crack that may come in fragments, in voxels.
_FAINT = 4.5  # A peak of fewer noise units may be noise on the flank of a stronger defect.


class Labelling(NamedTuple):
    """The defects among some voxels.

    Attributes:
        labels: For each voxel, its defect from 0 on.
        is_core: Whether it is within that defect's outline, and not in its skirt.
        depth: Its distance to the nearest voxel that is no core, up to ``SHELL``.
        spans: How many voxels it stands for: itself, and the hollow that follows it along x.
        clusters: For each defect, a number that it shares with all that it touches.
    """

    labels: np.ndarray
    is_core: np.ndarray
    depth: np.ndarray
    spans: np.ndarray
    clusters: np.ndarray


@kernel
def _chamfer_depth(
    index: VoxelIndex, flags: np.ndarray, shifts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    depth = np.where(flags & CORE != 0, np.float32(SHELL), np.float32(0))
    for direction in (1, -1):
        for visit in range(len(depth)):
            row = visit if direction == 1 else len(depth) - 1 - visit
            if depth[row] > 1 and not flags[row] & BESIDE_HOLLOW:
                for step in range(len(shifts)):
                    other = row_of(index, index.keys[row] - direction * shifts[step])
                    depth[row] = min(
                        depth[row], lengths[step] + (depth[other] if other >= 0 else 0)
                    )
    return depth


@kernel
def _flood(
    index: VoxelIndex, order: np.ndarray, height: np.ndarray, bright: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Return each core voxel's summit, going down from the highest; low summits are merged."""
    summit = np.full(len(height), -1, np.int32)
    met = np.empty(len(shifts), np.int64)
    for row in order:
        count = 0
        highest = -1
        for shift in shifts:
            other = row_of(index, index.keys[row] + shift)
            if other >= 0 and summit[other] >= 0 and bright[other] == bright[row]:
                met[count] = other
                count += 1
                if highest < 0 or height[other] > height[highest]:
                    highest = other
        summit[row] = row if highest < 0 else find_root(summit, highest)
        for other in met[:count]:
            if summit[other] == summit[row]:
                continue
            high, low = find_root(summit, row), find_root(summit, other)
            if height[low] > height[high]:
                high, low = low, high
            if height[low] - height[row] < _NECK_VOXELS:
                summit[low] = high
    for row in order:
        summit[row] = find_root(summit, row)
    return summit


@kernel
def _nearest_cores(cores: VoxelIndex, keys: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return the row in ``cores`` at the first of the shifts from each key to hit one, or −1."""
    nearest = np.full(len(keys), -1, np.int32)
    for place in range(len(keys)):
        for shift in shifts:
            row = row_of(cores, keys[place] + shift)
            if row >= 0:
                nearest[place] = row
                break
    return nearest


@kernel
def _contacts(index: VoxelIndex, labels: np.ndarray) -> np.ndarray:
    """Return the two rows and the axis of each voxel face between two pieces."""
    found = []
    for row in range(len(labels)):
        for axis in range(3):
            other = row_of(index, index.keys[row] + index.strides[axis])
            if other >= 0 and labels[other] != labels[row] and min(labels[other], labels[row]) >= 0:
                found.append((row, other, axis))
    contacts = np.empty((len(found), 3), np.int64)
    for number, contact in enumerate(found):
        contacts[number] = contact
    return contacts


def _necks(
    index: VoxelIndex, pieces: np.ndarray, count: int, strength: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each two pieces that touch, and the integral of ``strength`` over their neck."""
    below, above, axes = _contacts(index, pieces).T
    sides = np.sort([pieces[below], pieces[above]], axis=0).astype(np.int64)
    pairs, pair_of = np.unique(sides[0] * count + sides[1], return_inverse=True)
    at_face = np.minimum(strength[below], strength[above])
    projections = np.bincount(3 * pair_of + axes, at_face, 3 * len(pairs)).reshape(-1, 3)
    return pairs // count, pairs % count, np.linalg.norm(projections, axis=1)


def _connected(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def _split_at_necks(
    voxels: np.ndarray, index: VoxelIndex, is_core: np.ndarray, depth: np.ndarray, skirt: float
) -> np.ndarray:
    """Return each voxel's piece, from a watershed; −1 for a skirt whose core is not listed."""
    rows = np.flatnonzero(is_core)
    cores = index_of_some(index, rows)
    signal = np.abs(voxels["signal"][rows])
    height = depth[rows] + _DEPTH_PER_LOG_SIGNAL * np.log(signal + _SIGNAL_FLOOR)
    order = np.argsort(-height, kind="stable")
    summits = _flood(cores, order, height, is_bright(voxels)[rows], NEIGHBOURS @ index.strides)
    numbers = np.cumsum(summits == np.arange(len(summits)), dtype=np.int32) - 1
    of_cores = np.append(numbers[summits], np.int32(-1))
    nearest = _nearest_cores(cores, index.keys[~is_core], steps_within(skirt) @ index.strides)
    labels = np.empty(len(voxels), np.int32)
    labels[rows] = of_cores[:-1]
    labels[~is_core] = of_cores[nearest]
    return labels


def is_bright(voxels: np.ndarray) -> np.ndarray:
    """Return whether each voxel is denser than the material around it."""
    return (voxels["signal"] > 0) & (voxels["flags"] & (VOID | DOUBTFUL) == 0)


def label_defects(voxels: np.ndarray, index: VoxelIndex, skirt: float) -> Labelling:
    """Group ``VOXEL`` records into defects.

    Args:
        voxels: In scan order.
        index: Their index.
        skirt: How far from a core its skirt reaches, in voxels.
    """
    is_core = voxels["flags"] & CORE != 0
    lengths = np.linalg.norm(FORWARD, axis=1).astype(np.float32)
    depth = _chamfer_depth(index, voxels["flags"].copy(), FORWARD @ index.strides, lengths)
    pieces = _split_at_necks(voxels, index, is_core, depth, skirt)
    count = int(pieces.max()) + 1

    strength = np.abs(voxels["signal"]) * is_core
    first, second, neck = _necks(index, pieces, count, strength)

    spans = np.ones(len(voxels), np.int32)
    before = np.flatnonzero(voxels["flags"][:-1] & BEFORE_HOLLOW)
    gaps = index.keys[before + 1] - index.keys[before]
    spans[before] = np.where(gaps < index.strides[1], gaps, 1)
    cores = voxels[is_core]
    labels = pieces[is_core]
    spreads = principal_spreads(cores["position"], spans[is_core], labels, count, np.eye(3))[1]
    least, middle, most = spreads.T
    slender = ((middle > _FLAT * least) | (most > _SLENDER * least)) & (most > 1.5)
    thin = group_maximum(depth[is_core], labels, count) <= _THIN
    bright = np.bincount(labels, is_bright(cores)) > 0
    peak = group_maximum(strength[is_core], labels, count)
    is_air = np.bincount(labels, cores["flags"] & (VOID | DOUBTFUL)) > 0

    alike = bright[first] == bright[second]
    either_slender = slender[first] | slender[second]
    # The same integral across the middle of an ellipsoid, whose half axes are √5 spreads long.
    girth = (
        5 * np.pi * least * middle * np.bincount(labels, strength[is_core]) / np.bincount(labels)
    )
    oblong = most > _OBLONG * least
    widest = np.where(oblong[first] | oblong[second], _WIDEST_NECK / 2, _WIDEST_NECK)
    no_neck = neck > widest * np.minimum(girth[first], girth[second])
    no_neck |= (neck > 0) & either_slender
    fragments = either_slender & thin[first] & thin[second]
    weaker = np.where(peak[first] < peak[second], first, second)
    is_noise = (peak[weaker] < _FAINT) & ~is_air[weaker]
    # It joins only its strongest neighbour, or it would tie two pores together.
    stronger = np.maximum(peak[first], peak[second])
    is_noise &= (stronger == group_maximum(stronger, weaker, count)[weaker]) | (stronger < _FAINT)
    joined = (alike & (no_neck | fragments)) | is_noise
    defects = _connected(count, first[joined], second[joined])

    # Noise of the other sign is part of a defect's skirt, and not of its outline.
    strongest = group_maximum(peak, defects, defects.max() + 1)
    defect_is_bright = np.bincount(defects, bright & (peak == strongest[defects])) > 0
    is_core &= (bright == defect_is_bright[defects])[pieces]
    return Labelling(
        labels=np.where(pieces >= 0, defects[pieces], -1),
        is_core=is_core,
        depth=depth,
        spans=spans,
        clusters=_connected(len(strongest), defects[first], defects[second]),
    )
