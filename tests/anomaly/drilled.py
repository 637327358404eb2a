"""A simulated scan that is all material but for round pores at known places."""

import numpy as np
from scipy import ndimage


def drilled_block(shape, pores, spacing=(1, 1, 1)):
    """Each pore is z, y and x in voxels, and a diameter in the units of ``spacing``."""
    density = np.ones(shape, np.float32)
    for *centre, diameter in pores:
        box = tuple(slice(max(c - diameter, 0), c + diameter) for c in centre)
        offsets = np.indices(density[box].shape).T + [side.start for side in box] - centre
        density[box] *= (np.linalg.norm(offsets * spacing, axis=-1).T - diameter / 2 + 0.5).clip(
            0, 1
        )
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    return 1000 * (ndimage.gaussian_filter(density, 0.6) + noise / 30)
