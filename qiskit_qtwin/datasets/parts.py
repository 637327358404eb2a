"""Simulated scans of many kinds of part, on many kinds of scanner: the pretrained model's data."""

import numpy as np
from scipy import ndimage

from .shapes import filled, log_uniform, plain_defect, smooth_noise, turned, wavy_body

_SHAPES = ("block", "body", "rod", "tube", "box", "lattice", "two materials", "insert")
_SHAPE_SHARES = (0.2, 0.2, 0.2, 0.06, 0.12, 0.06, 0.08, 0.08)
# The ranges below are wide guesses at what scanners give; none is fitted to a real scan.


def _density(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sound part, with 0 for air and 1 for its main material."""
    side = points.shape[1]
    shape = rng.choice(_SHAPES, p=_SHAPE_SHARES)
    if shape == "block":
        return np.ones(points.shape[1:], np.float32)
    if shape == "body":
        return ndimage.uniform_filter(wavy_body(points * (2 / side), rng).astype(np.float32), 2)
    along, u, v = turned(points, rng) if rng.random() < 0.5 else points
    if shape == "box":
        half = rng.uniform(0.25, 0.6, 3) * side
        return filled(abs(along) - half[0]) * filled(abs(u) - half[1]) * filled(abs(v) - half[2])
    if shape == "lattice":
        pitch = rng.uniform(20, 32)
        a, b, c = (axis % pitch - pitch / 2 for axis in (along, u, v))
        to_strut = np.minimum.reduce([np.hypot(a, b), np.hypot(a, c), np.hypot(b, c)])
        return filled(to_strut - rng.uniform(3.5, 7))
    radius = rng.uniform(0.35, 0.6) * side
    rod = filled(np.hypot(u, v) - radius)
    if shape == "tube":
        return rod - filled(np.hypot(u, v) - radius + rng.uniform(4, 16))
    if shape == "two materials":
        return rod * (1 - rng.uniform(0.35, 0.7) * filled(u - rng.normal(0, 4)))
    if shape == "insert":
        return rod + rng.uniform(0.7, 5) * filled(np.hypot(u - 4, v) - rng.uniform(7, 12))
    return rod


def _rings(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What faulty detector pixels draw about the axis of rotation, with peaks of about 1."""
    side = points.shape[1]
    axis = rng.choice([0, 0, 1, 2])
    u, v = (plane.take([0], axis) for plane in np.delete(points, axis, 0))
    centre = rng.normal(0, side * rng.choice([0.02, 0.2, 0.8]), 2)
    radius = np.hypot(u - centre[0], v - centre[1]) / rng.choice([1, 1, 1.5, 2])
    count = int(radius.max()) + 2
    faulty = rng.random(count) < rng.uniform(0.04, 0.4)
    gains = faulty * rng.choice([-1, 1], count) * rng.uniform(0.3, 1, count)
    # A pixel's gain drifts from one detector row to the next.
    drift = 1 + rng.uniform(0, 0.3) * np.sin(points[axis] / rng.uniform(4, 20) + radius)
    return np.interp(radius, np.arange(count), gains).astype(np.float32) * drift


def _noise(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance on average, from white to smooth, and stronger in some places."""
    shape = points.shape[1:]
    widths = rng.choice([0.2, 0.5, 0.5, 0.7, 1.0, 1.4]) * rng.uniform(0.8, 1.2, 3)
    noise = smooth_noise(shape, widths, rng)
    if rng.random() < 0.25:  # The ramp filter of a reconstruction takes out low frequencies.
        noise -= rng.uniform(0.3, 0.9) * ndimage.uniform_filter(noise, (1, 5, 5))
    if rng.random() < 0.25:  # The grain of the material.
        noise += rng.uniform(0.1, 0.4) * smooth_noise(shape, rng.uniform(1.2, 3), rng)
    swell = np.cos(np.linalg.norm(points[1:], axis=0) / rng.uniform(10, 30))
    return noise / noise.std() * (1 + rng.uniform(0, 0.2) * swell)


def simulate_part(
    side: int, defects: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate a scan whose part, blur, noise, beam hardening and rings are all drawn at random.

    Args:
        side: Voxels along each axis.
        defects: How many pores, inclusions and cracks to put at random places in the material.
        rng: The source of every choice.

    Returns:
        The float32 scan, with air near 0 and material near 1, and the mask of its defects.
    """
    points = np.indices((side,) * 3, np.float32) - (side - 1) / 2
    density = _density(points, rng)
    solid = density > 0.25
    sites = np.flatnonzero(solid)
    mask = np.zeros(density.shape, bool)
    for site in rng.choice(sites, defects):
        centre = points.reshape(3, -1)[:, site] + rng.uniform(-0.5, 0.5, 3).astype(np.float32)
        share, contrast = plain_defect(points - centre[:, None, None, None], rng)
        density *= 1 + contrast * share * ~mask
        mask |= solid & (share > 0.4)

    if rng.random() < 0.6:  # Beam hardening darkens the core.
        buried = ndimage.uniform_filter(solid.astype(np.float32), rng.integers(15, 45))
        bowl = 1 - np.square(points[1:]).sum(axis=0) / side**2
        density *= 1 - rng.uniform(0, 0.3) * (buried if rng.random() < 0.6 else bowl)
    image = ndimage.gaussian_filter(density, rng.uniform(0.4, 1.3))
    if rng.random() < 0.2:  # Refraction, or a sharpening filter, leaves fringes along surfaces.
        image += rng.uniform(0.1, 0.6) * (image - ndimage.uniform_filter(image, rng.choice([5, 9])))
    noise_level = 1 / log_uniform(3.5, 60, rng)
    if rng.random() < 0.55:
        image += min(rng.uniform(0.02, 0.08), 3 * noise_level) * _rings(points, rng)
    image += noise_level * _noise(points, rng)
    return image, mask
