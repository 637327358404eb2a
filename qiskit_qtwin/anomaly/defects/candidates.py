"""The voxels of a tile that lie in a defect, or in the blur around one."""

import math

import numpy as np

from ...linalg.jit import kernel
from ..blocks import Box
from ..segmentation.bitmask import BitMask
from ..segmentation.crop import WHOLE, Crop
from ..segmentation.slabs import as_grey, smoothed

LISTED = 0.25
"""Findings are listed from this probability on, even if they are not flagged."""
# The flags of a voxel.
CORE = 1  # Within the defect's outline.
VOID = 2  # Air that is a defect.
DOUBTFUL = 4  # Air that may be designed.
BESIDE_HOLLOW = 8  # A neighbour is in a hollow.
BEFORE_HOLLOW = 16  # The next voxel along x is.
SHELL = 5.0
"""To save memory, the voxels deeper than this inside a void are left out: they are its hollow."""

VOXEL = np.dtype(
    [
        ("position", np.int32, 3),
        ("residual", np.float32),  # The grey value minus that of sound material.
        ("contrast", np.float32),  # Sound material minus air.
        ("signal", np.float32),  # The smoothed residual, in units of the noise.
        ("probability", np.float32),
        ("uncertainty", np.float32),
        ("flags", np.int32),
    ]
)

# Next to a voxel that the network marks, one with this much signal may be in the defect too.
_CLEAR_SIGNAL = 2.5
_OUTLINE_REACH = 4  # Scores hold this far beyond a tile's own box.


def skirt_width(blur: float) -> float:
    """Return how far beyond its outline a defect's blur still darkens the voxels."""
    return min(max(2.0, 2.4 * blur), 4.0)


@kernel
def _over_half_peak(signal: np.ndarray, voxels: np.ndarray, reach: int) -> np.ndarray:
    """Return whether each voxel has at least half of the strongest signal within ``reach``."""
    depth, height, width = signal.shape
    over = np.empty(len(voxels), np.bool_)
    for index in range(len(voxels)):
        z, y, x = voxels[index, 0], voxels[index, 1], voxels[index, 2]
        limit = 2 * abs(signal[z, y, x])
        exceeded = False
        for near_z in range(max(z - reach, 0), min(z + reach + 1, depth)):
            for near_y in range(max(y - reach, 0), min(y + reach + 1, height)):
                for near_x in range(max(x - reach, 0), min(x + reach + 1, width)):
                    exceeded |= abs(signal[near_z, near_y, near_x]) > limit
            if exceeded:
                break
        over[index] = limit > 0 and not exceeded
    return over


def _flat(positions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return ``np.ravel_multi_index`` of rows of z, y, x, without its slow checks."""
    z, y, x = positions.T
    return (z.astype(np.intp) * shape[1] + y) * shape[2] + x


def find_candidates(
    crop: Crop,
    voxels: np.ndarray,
    residual: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray],
    inner: Box,
    listed: float,
    outlined: float,
) -> np.ndarray:
    """Return the voxels of the defects that are seen in a tile's own box, and of their skirts.

    The network says where a defect is. Its outline is drawn on the grey values, at half its peak.

    Args:
        crop: The segmentation of the tile with its margin.
        voxels: The grey values there.
        residual: Those, minus the level of sound material.
        scores: The probability and the uncertainty of each voxel there.
        inner: The tile's own box within the crop. Only marks within it count.
        listed: The probability from which a voxel marks a defect.
        outlined: The lower one that will do near such a voxel, so that a crack stays whole.

    Returns:
        Records of type ``VOXEL``, with positions in the crop. They may lie outside ``inner``.
    """
    probability, uncertainty = scores
    mask = np.zeros(residual.shape, bool)
    mask[inner] = True
    own = BitMask.of(mask)
    marked = BitMask.of(probability >= listed) & crop.inspected
    if outlined < listed and marked.any():
        marked = marked.dilated(_OUTLINE_REACH) & BitMask.of(probability >= outlined)
    marked = marked & own & crop.inspected
    air = crop.voids | crop.doubtful
    if not (marked.any() or (air & own).any()):
        return np.empty(0, VOXEL)

    # The inner layer of the rim is too uneven to search, but good enough to measure on.
    measurable = (crop.inspected.dilated(1) & crop.body) | air
    signal = smoothed(crop.in_noise_units(residual, measurable[WHOLE]))
    hollow = air.eroded(SHELL) - BitMask.faces(mask.shape)
    near = (((marked.dilated(1) & measurable) | (air & own)) - hollow).positions()
    is_air = air.at(near)
    near_flat = _flat(near, mask.shape)
    near_signal = np.abs(signal.take(near_flat))
    # Air that is over half empty is within an outline, whatever lies next to it.
    level = as_grey(voxels.take(near_flat), crop.levels.offset) - crop.levels.dark
    is_core = is_air & (level < -residual.take(near_flat))
    unsure = ~is_core & (is_air | marked.at(near) | (near_signal >= _CLEAR_SIGNAL))
    reach = min(round(2 * math.hypot(crop.levels.blur, 0.7)), 4)
    is_core[unsure] = _over_half_peak(signal, near[unsure], reach)
    core = BitMask.of_positions(near[is_core], mask.shape)

    positions = (core.dilated(skirt_width(crop.levels.blur)) & (measurable - hollow)).positions()
    flat = _flat(positions, mask.shape)
    found = np.empty(len(positions), VOXEL)
    found["position"] = positions
    found["residual"] = residual.take(flat)
    grey = as_grey(voxels.take(flat), crop.levels.offset)
    found["contrast"] = grey - found["residual"] - crop.levels.dark
    found["signal"] = signal.take(flat)
    is_own = mask.take(flat)
    found["probability"] = probability.take(flat) * is_own
    found["uncertainty"] = uncertainty.take(flat) * is_own
    found["flags"] = (
        CORE * core.at(positions)
        + VOID * crop.voids.at(positions)
        + DOUBTFUL * crop.doubtful.at(positions)
    )
    if hollow.any():
        following = np.minimum(positions + np.array([0, 0, 1]), np.subtract(mask.shape, 1))
        found["flags"] += BESIDE_HOLLOW * hollow.dilated(1.8).at(positions)
        found["flags"] += BEFORE_HOLLOW * hollow.at(following)
    return found
