"""A defect's volume from its grey values.

Blur moves grey about but keeps its sum. So the grey missing from a pore and its skirt, over the
contrast of one voxel, is the pore's volume in voxels, however small the pore is.
"""

from functools import cache

import numpy as np
from scipy import stats

_SMOOTHING_VARIANCE = 0.5  # Of the (1, 2, 1)/4 filter under which outlines are drawn.
_SOFTNESS = 0.4
_RESOLVED = 21.0  # In units of σ³; the outline of a point holds 7.
_FILLED = 0.85  # A plateau under this share of the air's contrast is not empty.
_FAINT = 0.6  # So is a smaller pore, if its deficit would empty less than this share of it.


def soft_outline(share_of_peak: np.ndarray) -> np.ndarray:
    """Return how much of a voxel counts as within half the peak; whole voxels count in jumps."""
    return np.clip(0.5 + (share_of_peak - 0.5) / _SOFTNESS, 0, 1)


@cache
def _blurred_balls() -> tuple[np.ndarray, np.ndarray]:
    """Return volumes of balls, and those within their soft outlines after a blur of σ = 1."""
    radii = np.geomspace(0.8, 12, 24)[:, None]
    distances = np.linspace(0.01, 16, 800)
    inner, outer = radii - distances, radii + distances
    profiles = stats.norm.cdf(inner) - stats.norm.sf(outer)
    profiles -= (stats.norm.pdf(inner) - stats.norm.pdf(outer)) / distances
    shells = 4 * np.pi * distances**2 * soft_outline(profiles / profiles[:, :1])
    return 4 / 3 * np.pi * radii[:, 0] ** 3, np.trapezoid(shells, distances)


def _deblurred(soft_voxels: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the volume of the ball whose soft outline holds this many voxels.

    The second result says whether the outline is clearly wider than that of a point.
    """
    volumes, outlines = _blurred_balls()
    soft_voxels = np.maximum(soft_voxels, 1)
    seen = soft_voxels / (blur**2 + _SMOOTHING_VARIANCE) ** 1.5
    return soft_voxels * np.interp(seen, outlines, volumes / outlines), seen > _RESOLVED


def defect_volumes(measured: np.recarray, blur: float, shows_air: bool) -> np.ndarray:
    """Return each defect's volume in voxels.

    An inclusion or a filled pore has a contrast of its own. That is read off its middle if it is
    wide enough; if not, its volume comes from its outline, corrected for the blur.

    Args:
        measured: The table of ``measure_defects``, for the whole scan.
        blur: The point spread's standard deviation, in voxels.
        shows_air: If not, the darkest pores are taken to be empty.
    """
    deficit, plateau, contrast = measured.deficit, measured.plateau, measured.contrast
    dark = ~measured.bright
    has_plateau = plateau > 0
    by_outline, is_resolved = _deblurred(measured.soft_voxels, blur)
    by_own_contrast = np.where(has_plateau, deficit / np.where(has_plateau, plateau, 1), by_outline)
    if not shows_air:
        if (dark & has_plateau).any():
            contrast = np.full(len(dark), np.quantile(plateau[dark & has_plateau], 0.9))
        elif (known := dark & is_resolved).any():
            contrast = np.maximum(contrast, np.median(deficit[known] / by_outline[known]))
    if_empty = deficit / np.maximum(contrast, 1e-30)

    # A thin crack looks the same whether it is faint or narrow, and is taken to be empty.
    is_thick = is_resolved & (measured.least_spread > 0.6 * measured.most_spread)
    is_filled = np.where(
        has_plateau, plateau < _FILLED * contrast, is_thick & (if_empty < _FAINT * by_outline)
    )
    volumes = np.where(dark & ~is_filled, if_empty, by_own_contrast)
    # Noise can cancel the deficit of a very faint finding.
    return np.where(volumes > 0, volumes, by_outline)
