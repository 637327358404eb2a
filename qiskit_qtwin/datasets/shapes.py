"""The random shapes that simulated scans are made of: textures, bodies and defects."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

FAINT_REACH = 10
"""How far a ``faint_defect`` can reach from its centre, in voxels."""


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    """Return a number whose logarithm is uniform between those of the bounds."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(
    shape: tuple[int, ...], scale: float | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return Gaussian noise of unit variance, blurred over ``scale`` voxels."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), scale, mode="wrap")
    return field / field.std()


def filled(distance: np.ndarray) -> np.ndarray:
    """Return the share of each voxel where a signed distance, in voxels, is negative."""
    return (0.5 - distance).clip(0, 1)


def turned(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return points, shape (3, ...), in a frame that is turned at random."""
    return np.tensordot(Rotation.random(rng=rng).as_matrix().astype(np.float32), points, 1)


def wavy_body(grid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a rounded, wavy body with winding cooling channels; ``grid`` spans −1 to 1."""
    z, y, x = grid
    local = np.einsum("ij,j...->i...", Rotation.random(rng=rng).as_matrix(), grid)
    radii = rng.uniform(0.85, 1.3, (3, 1, 1, 1))
    power = rng.uniform(2, 5)
    waves = 0.05 * np.sin(rng.uniform(3, 7) * z + rng.uniform(3, 7) * x + rng.uniform(0, 6))
    solid = (np.abs(local / radii) ** power).sum(axis=0) ** (1 / power) < 1 + waves
    for _ in range(rng.integers(1, 4)):
        along, u, v = rng.permutation([z, y, x])
        turn = rng.uniform(1, 4) * along + rng.uniform(0, 6)
        centre = rng.uniform(-0.5, 0.5, 2)
        off_axis = np.hypot(u - centre[0] - 0.2 * np.sin(turn), v - centre[1] - 0.2 * np.cos(turn))
        solid &= off_axis > rng.uniform(0.07, 0.14)
    return solid


def ellipsoid_distance(radii: np.ndarray, half_side: int, rng: np.random.Generator) -> np.ndarray:
    """Return a cube of distances from its middle, which are 1 on an ellipsoid turned at random."""
    centre = half_side + rng.uniform(-0.5, 0.5, (3, 1, 1, 1))
    offsets = np.indices((2 * half_side + 1,) * 3, np.float32) - centre.astype(np.float32)
    # Printed parts crack between their layers, so some defects lie square to the grid.
    turn = Rotation.random(rng=rng) if rng.random() < 0.9 else Rotation.identity()
    local = np.tensordot((turn.as_matrix() / radii[:, None]).astype(np.float32), offsets, 1)
    distance = np.sqrt(np.square(local).sum(axis=0))
    return distance / max(distance.min(), 1)  # However thin, it holds a voxel.


def plain_defect(offsets: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return the share of each voxel that a pore, inclusion or crack fills, and its contrast.

    ``offsets``, shape (3, z, y, x), are from its centre. A contrast of −1 is empty.
    """
    kind = rng.choice(["pore", "inclusion", "crack"], p=[0.55, 0.15, 0.3])
    if kind != "crack":
        radius = log_uniform(1.4, 8, rng)
        contrast = -1.0 if kind == "pore" else log_uniform(0.6, 3, rng)
        return filled(np.linalg.norm(offsets, axis=0) - radius), contrast
    across, u, v = turned(offsets, rng)
    sheet = filled(abs(across + rng.normal(0, 0.01) * u**2) - rng.uniform(0.5, 1.2))
    return sheet * filled(np.hypot(u, v * rng.uniform(1, 2)) - rng.uniform(6, 24)), -1.0


def faint_defect(rng: np.random.Generator) -> np.ndarray:
    """Return the mask of a gas pore, a ragged lack of fusion between layers, or a thin bent crack.

    The pretrained detector is tested on these, so they share no recipe with what it learned from.
    """
    side = 2 * FAINT_REACH + 1
    offsets = np.indices((side,) * 3) - FAINT_REACH + rng.uniform(-0.5, 0.5, (3, 1, 1, 1))
    kind = ("pore", "lack of fusion", "crack")[rng.integers(3)]
    if kind == "pore":
        radii = rng.uniform(1.5, 3) * rng.uniform(0.9, 1.1, 3)
    elif kind == "lack of fusion":
        radii = rng.uniform([1, 3, 3], [1.7, 6, 6])
    else:
        radii = rng.uniform([0.6, 3, 5], [0.9, 5, 8])
    tilt = {"pore": 0.0, "lack of fusion": 0.15, "crack": 3.0}[kind]  # In radians.
    raggedness = {"pore": 0.0, "lack of fusion": 0.25, "crack": 0.1}[kind]
    turn = Rotation.from_rotvec(rng.normal(0, tilt, 3))
    local = np.einsum("ij,j...->i...", turn.as_matrix(), offsets)
    local[0] += (kind == "crack") * rng.normal(0, 0.03) * local[2] ** 2
    distance = np.linalg.norm(local / radii[:, None, None, None], axis=0)
    return distance < 1 + raggedness * smooth_noise(distance.shape, 1.5, rng)
