"""Simulated CT scans of printed metal parts, with a mask of their defects."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

MAX_SIDE = 256


def smooth_noise(
    shape: tuple[int, ...], scale: float | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return Gaussian noise of unit variance, blurred over ``scale`` voxels."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), scale, mode="wrap")
    return field / field.std()


def wavy_body(grid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a rounded, wavy body with winding cooling channels; ``grid`` spans −1 to 1."""
    z, y, x = grid
    turned = np.einsum("ij,j...->i...", Rotation.random(rng=rng).as_matrix(), grid)
    radii, power = rng.uniform(0.85, 1.3, (3, 1, 1, 1)), rng.uniform(2, 5)
    waves = 0.05 * np.sin(rng.uniform(3, 7) * z + rng.uniform(3, 7) * x + rng.uniform(0, 6))
    solid = (np.abs(turned / radii) ** power).sum(axis=0) ** (1 / power) < 1 + waves
    for _ in range(rng.integers(1, 4)):
        along, u, v = rng.permutation([z, y, x])
        turn, centre = rng.uniform(1, 4) * along + rng.uniform(0, 6), rng.uniform(-0.5, 0.5, 2)
        off_axis = np.hypot(u - centre[0] - 0.2 * np.sin(turn), v - centre[1] - 0.2 * np.cos(turn))
        solid &= off_axis > rng.uniform(0.07, 0.14)
    return solid


def _defect(rng: np.random.Generator) -> np.ndarray:
    """A gas pore, a flat and ragged lack of fusion between layers, or a thin bent crack."""
    offsets = np.indices((21, 21, 21)) - 10 + rng.uniform(-0.5, 0.5, (3, 1, 1, 1))
    kind = rng.integers(3)
    if kind == 0:
        radii, tilt, ragged = rng.uniform(1.5, 3) * rng.uniform(0.9, 1.1, 3), 0.0, 0.0
    elif kind == 1:
        radii, tilt, ragged = rng.uniform([1, 3, 3], [1.7, 6, 6]), 0.15, 0.25
    else:
        radii, tilt, ragged = rng.uniform([0.6, 3, 5], [0.9, 5, 8]), 3.0, 0.1
    local = np.einsum(
        "ij,j...->i...", Rotation.from_rotvec(rng.normal(0, tilt, 3)).as_matrix(), offsets
    )
    local[0] += (kind == 2) * rng.normal(0, 0.03) * local[2] ** 2
    distance = np.linalg.norm(local / radii[:, None, None, None], axis=0)
    return distance < 1 + ragged * smooth_noise(distance.shape, 1.5, rng)


def _scan(side: int, defects: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shape = (side,) * 3
    grid = np.indices(shape, np.float32) * (2 / (side - 1)) - 1
    solid = wavy_body(grid, rng)
    depth = ndimage.distance_transform_edt(np.pad(solid, 1, "edge"))[1:-1, 1:-1, 1:-1]
    density, mask = solid * (1 + 0.012 * smooth_noise(shape, 2.5, rng)), np.zeros(shape, bool)
    sites = np.argwhere(depth > 4)
    for site in rng.choice(sites, rng.poisson(defects * len(sites) / 16**3)):
        voxels = np.argwhere(_defect(rng)) + site - 10
        inside = tuple(voxels[((voxels >= 0) & (voxels < side)).all(axis=1)].T)
        inside = tuple(axis[depth[inside] > 2] for axis in inside)
        density[inside] *= 1 - rng.uniform(0.15, 0.4)
        mask[inside] = True

    # Beam hardening darkens the core; faulty detector pixels draw rings about the z axis.
    density *= 1 - rng.uniform(0.1, 0.25) * (1 - np.exp(-depth / 12))
    radius = np.hypot(grid[1] - rng.normal(0, 0.15), grid[2] - rng.normal(0, 0.15)) * side / 2
    rings = 0.03 * rng.standard_normal(2 * side) * (rng.random(2 * side) < 0.25)
    image = ndimage.gaussian_filter(density + np.interp(radius, range(2 * side), rings), 0.8)
    image += rng.uniform(0.035, 0.05) * smooth_noise(shape, 0.5, rng)
    grey = rng.uniform(8000, 12_000) + rng.uniform(25_000, 35_000) * image
    return grey.clip(0, 65_535).astype(np.uint16), mask


def make_scans(
    count: int = 8, *, side: int = 96, defects: float = 0.2, seed: int | None = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Simulated 16-bit scans of different parts, and their masks, both (count, side, side, side).

    A scan has curved surfaces and channels, blur, noise, beam hardening and rings. Its defects are
    faint gas pores, lack of fusion and cracks.

    Args:
        count: How many scans.
        side: Voxels along each axis, from 32 to 256.
        defects: The mean number of defects in 16³ voxels of material; 0 gives good parts.
        seed: Seeds everything. Scan i is the same whatever the count.

    Raises:
        ValueError: If an argument is out of range.
    """
    if count < 1 or not 32 <= side <= MAX_SIDE or not 0 <= defects <= 10:
        raise ValueError(
            f"Expected count >= 1, a side from 32 to {MAX_SIDE} and defects from 0 to 10; "
            f"got {count}, {side} and {defects}."
        )
    pairs = [_scan(side, defects, rng) for rng in np.random.default_rng(seed).spawn(count)]
    volumes, masks = zip(*pairs, strict=True)
    return np.stack(volumes), np.stack(masks)
