"""Scans of a rod with a grid of equal pores, made apart from the package's own simulations."""

import numpy as np
from scipy import ndimage


def _filled(distance):
    return (0.5 - distance).clip(0, 1)


def rod_scan(diameter, cnr, seed, *, side=96, pitch=15, contrast=-1.0, blur=0.7, grain=0.5):
    """Return the scan, with air at 0 and material at 1, and the pores' centres.

    ``cnr`` is 1 over the noise of a voxel, and ``grain`` is the width of the noise's correlation.
    """
    rng = np.random.default_rng(seed)
    middle = (side - 1) / 2
    radius = 0.43 * side
    y, x = np.indices((side, side)) - middle
    density = np.tile(_filled(np.hypot(y, x) - radius).astype(np.float32), (side, 1, 1))
    grid = np.mgrid[8 : side - 8 : pitch, 8 : side - 8 : pitch, 8 : side - 8 : pitch]
    centres = grid.reshape(3, -1).T + rng.uniform(-1, 1, (grid[0].size, 3))
    inside = np.hypot(*(centres[:, 1:] - middle).T) < radius - 5 - diameter / 2
    centres = centres[inside & (diameter > 0)]
    for centre in centres:
        box = tuple(slice(int(at) - 6, int(at) + 7) for at in centre)
        distance = np.linalg.norm(np.mgrid[box] - centre[:, None, None, None], axis=0)
        density[box] *= 1 + contrast * _filled(distance - diameter / 2)
    noise = ndimage.gaussian_filter(rng.standard_normal(density.shape, np.float32), grain)
    return ndimage.gaussian_filter(density, blur) + noise / noise.std() / cnr, centres


def found_share(inspection, centres):
    """Return the share of the centres that have a flagged finding within two voxels."""
    flagged = inspection.defects.query("flagged")[["z", "y", "x"]].to_numpy()
    distances = np.linalg.norm(centres[:, None] - flagged, axis=2)
    return np.mean((distances < 2).any(axis=1))
