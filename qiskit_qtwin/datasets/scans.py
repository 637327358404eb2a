"""Simulated CT scans of printed metal parts, with a mask of their defects."""

import numpy as np
from scipy import ndimage

from .shapes import FAINT_REACH, faint_defect, smooth_noise, wavy_body

MAX_SIDE = 256
# As shares of the material's contrast with air.
_GRAIN = 0.012
_DEFECT_CONTRAST = (0.15, 0.4)
_HARDENING = (0.1, 0.25)
_RING_GAIN = 0.03
_NOISE = (0.035, 0.05)
_BLUR = 0.8  # In voxels.


def _scan(side: int, defects: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shape = (side,) * 3
    grid = np.indices(shape, np.float32) * (2 / (side - 1)) - 1
    solid = wavy_body(grid, rng)
    depth = ndimage.distance_transform_edt(np.pad(solid, 1, "edge"))[1:-1, 1:-1, 1:-1]
    density = solid * (1 + _GRAIN * smooth_noise(shape, 2.5, rng))
    mask = np.zeros(shape, bool)
    sites = np.argwhere(depth > 4)
    for site in rng.choice(sites, rng.poisson(defects * len(sites) / 16**3)):
        voxels = np.argwhere(faint_defect(rng)) + site - FAINT_REACH
        inside = tuple(voxels[((voxels >= 0) & (voxels < side)).all(axis=1)].T)
        inside = tuple(axis[depth[inside] > 2] for axis in inside)
        density[inside] *= 1 - rng.uniform(*_DEFECT_CONTRAST)
        mask[inside] = True

    # Beam hardening darkens the core; faulty detector pixels draw rings about the z axis.
    density *= 1 - rng.uniform(*_HARDENING) * (1 - np.exp(-depth / 12))
    radius = np.hypot(grid[1] - rng.normal(0, 0.15), grid[2] - rng.normal(0, 0.15)) * side / 2
    rings = _RING_GAIN * rng.standard_normal(2 * side) * (rng.random(2 * side) < 0.25)
    image = ndimage.gaussian_filter(density + np.interp(radius, range(2 * side), rings), _BLUR)
    image += rng.uniform(*_NOISE) * smooth_noise(shape, 0.5, rng)
    grey = rng.uniform(8000, 12_000) + rng.uniform(25_000, 35_000) * image
    return grey.clip(0, 65_535).astype(np.uint16), mask


def make_scans(
    count: int = 8, *, side: int = 96, defects: float = 0.2, seed: int | None = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate CT scans of different printed parts, with a mask of the defects in each.

    A scan has curved surfaces and channels, blur, noise, beam hardening and rings. Its defects are
    faint gas pores, lack of fusion and cracks.

    Args:
        count: How many scans.
        side: Voxels along each axis, from 32 to 256.
        defects: The mean number of defects in 16³ voxels of material; 0 gives good parts.
        seed: Seeds everything. Scan i is the same whatever the count.

    Returns:
        The 16-bit scans and their boolean masks, both of shape (count, side, side, side).

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> volumes, masks = make_scans(2, side=32)
        >>> volumes.shape, volumes.dtype.name, masks.dtype.name
        ((2, 32, 32, 32), 'uint16', 'bool')
    """
    if count < 1 or not 32 <= side <= MAX_SIDE or not 0 <= defects <= 10:
        raise ValueError(
            f"Expected count >= 1, a side from 32 to {MAX_SIDE} and defects from 0 to 10; "
            f"got {count}, {side} and {defects}."
        )
    pairs = [_scan(side, defects, rng) for rng in np.random.default_rng(seed).spawn(count)]
    volumes, masks = zip(*pairs, strict=True)
    return np.stack(volumes), np.stack(masks)
