"""Simulated scans whose defects are known. Air has density 0 and the main material 1."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

SIDE = 64
Z, Y, X = POINTS = np.indices((SIDE,) * 3, dtype=np.float32) - (SIDE - 1) / 2
# The same points in a frame that lines up with no axis of the array.
A, U, V = np.tensordot(Rotation.from_rotvec([0.4, 0.7, 0.3]).as_matrix(), POINTS, 1)
RADIUS = np.hypot(Y, X)
NOTHING = np.zeros_like(Z)


def inside(distance):
    """The share of each voxel where a signed distance is negative."""
    return (0.5 - distance).clip(0, 1)


def cylinder(first, second, radius):
    return inside(np.hypot(first, second) - radius)


def rod(radius=26):
    return inside(RADIUS - radius)


def ball(centre, diameter):
    """``centre`` is counted from the middle of the scan."""
    z, y, x = centre
    return inside(np.sqrt((Z - z) ** 2 + (Y - y) ** 2 + (X - x) ** 2) - diameter / 2)


def lattice(pitch, radius):
    a, u, v = (axis % pitch - pitch / 2 for axis in (A, U, V))
    return inside(np.minimum.reduce([np.hypot(a, u), np.hypot(a, v), np.hypot(u, v)]) - radius)


def image(density, cnr=20, seed=0):
    """Blur and noise; ``cnr`` is the main material's contrast over the noise."""
    noise = np.random.default_rng(seed).standard_normal(density.shape, np.float32)
    noise = ndimage.gaussian_filter(noise, 0.5)
    blurred = ndimage.gaussian_filter(density.astype(np.float32), 0.7)
    return 5000 + 25000 * (blurred + noise / noise.std() / cnr)


PORES = ball((-14, -10, -12), 6) + ball((0, 10, -12), 10) + ball((14, -10, 12), 4)
