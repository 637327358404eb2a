"""A defect's volume from its grey values.

Blur moves grey about but keeps its sum. So the grey missing from a pore and its skirt, over the
contrast of one voxel, is the pore's volume in voxels, however small the pore is.
"""

from functools import cache

import numpy as np
from scipy import stats

_SMOOTHING_VARIANCE = 0.5  # Of the (1, 2, 1)/4 filter under which outlines are drawn.
_RESOLVED = 30.0  # In units of σ³, in which a point looks as large as 15.7.
_FILLED = 0.85  # A plateau under this share of the air's contrast is not empty.
_ELLIPSOID = 4 / 3 * np.pi * 5**1.5  # Its volume over the product of its three spreads.
_FAINT = 0.6  # So is a smaller pore, if its deficit would empty less than this share of it.


@cache
def _blurred_balls() -> tuple[np.ndarray, np.ndarray]:
    """Return volumes of balls, and their ``blurred_voxels`` after a blur of σ = 1."""
    radii = np.geomspace(0.8, 12, 24)[:, None]
    distances = np.linspace(0.01, 16, 800)
    inner, outer = radii - distances, radii + distances
    profiles = stats.norm.cdf(inner) - stats.norm.sf(outer)
    profiles -= (stats.norm.pdf(inner) - stats.norm.pdf(outer)) / distances
    second, fourth = (
        np.trapezoid(4 * np.pi * distances**2 * profiles**power, distances) for power in (2, 4)
    )
    return 4 / 3 * np.pi * radii[:, 0] ** 3, second**2 / fourth


def _deblurred(measured: np.recarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the volumes of the balls that would look as large as the defects do.

    The second result says whether each looks clearly larger than a point, given the noise.
    """
    volumes, blurred = _blurred_balls()
    voxels = np.maximum(measured.blurred_voxels, 1)
    seen = voxels / (blur**2 + _SMOOTHING_VARIANCE) ** 1.5
    is_resolved = seen > _RESOLVED * (1 + 2 / np.maximum(measured.peak, 1))
    return voxels * np.interp(seen, blurred, volumes / blurred), is_resolved


def defect_volumes(measured: np.recarray, blur: float, shows_air: bool) -> np.ndarray:
    """Return each defect's volume in voxels.

    An inclusion or a filled pore has a contrast of its own. That is read off its middle if it is
    wide enough; if not, its volume comes from how large it looks, corrected for the blur.

    Args:
        measured: The table of ``measure_defects``, for the whole scan.
        blur: The point spread's standard deviation, in voxels.
        shows_air: If not, the darkest pores are taken to be empty.
    """
    deficit = measured.deficit
    plateau = measured.plateau
    contrast = measured.contrast
    dark = ~measured.bright
    has_plateau = plateau > 0
    by_shape, is_resolved = _deblurred(measured, blur)
    by_own_contrast = np.where(has_plateau, deficit / np.where(has_plateau, plateau, 1), by_shape)
    if not shows_air:
        if (dark & has_plateau).any():
            contrast = np.full(len(dark), np.quantile(plateau[dark & has_plateau], 0.9))
        elif (known := dark & is_resolved).any():
            contrast = np.maximum(contrast, np.median(deficit[known] / by_shape[known]))
    if_empty = deficit / np.maximum(contrast, 1e-30)

    # A thin crack looks the same whether it is faint or narrow, and is taken to be empty.
    is_thick = is_resolved & (measured.least_spread > 0.6 * measured.most_spread)
    # A crack that curves round spreads as evenly as a ball, but fills little of that ball.
    spreads = measured.least_spread * measured.middle_spread * measured.most_spread
    is_thick &= measured.core_voxels > 0.5 * _ELLIPSOID * spreads
    is_filled = np.where(
        has_plateau, plateau < _FILLED * contrast, is_thick & (if_empty < _FAINT * by_shape)
    )
    volumes = np.where(dark & ~is_filled, if_empty, by_own_contrast)
    # Noise can cancel the deficit of a very faint finding.
    return np.where(volumes > 0, volumes, by_shape)
