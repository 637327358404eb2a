"""Estimating the sensors' drifts from readings under loads that nobody knows.

A drift that some load would give too cannot be told from that load. So the estimate is generalised
least squares in which the loads' scatter does not average out, however many readings there are:
the directions that no load reaches are learned, and a prior keeps the others near zero.
"""

from typing import NamedTuple

import numpy as np

from .cross_validation import FOLDS
from .healthy_readings import HealthyReadings
from .mixture import LEAST_VARIANCE, Mixture

# Reweighting steps, of which the first use a single Gaussian.
_STEPS = 25
_FIRST_STEPS = 3
# The mixture is blurred by what is still unknown of the drifts; this share remains after a step.
_COOLING = 0.6
# The standard deviations that the prior may have, in those of a channel.
_PRIOR_SIZES = np.logspace(-4, 5, 46)
# A reading counts for less if its squared distance passes this many times the median one.
_OUTLYING = 4.0
# The loads within one component of a fold count as a single draw, however many readings they give.
_LOAD_DRAWS = 1 / FOLDS
# A channel that is alive in less than this share of the readings is not calibrated.
_LEAST_ALIVE = 0.25
# More readings add time and little else.
_MOST_READINGS = 4000


class Drifts(NamedTuple):
    """Standardised drifts for each column of a design, shape (terms, channels) each.

    Attributes:
        estimates: Their posterior means.
        errors: Their posterior standard deviations; infinite for a channel that was mostly dead.
    """

    estimates: np.ndarray
    errors: np.ndarray


def _normal_equations(
    mixture: Mixture,
    noise: np.ndarray,
    readings: np.ndarray,
    design: np.ndarray,
    drifts: np.ndarray,
    blur: np.ndarray,
    load_draws: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix and the right side for the flattened drifts, about the present ones."""
    found = mixture.widened(blur).conditionals(readings - design @ drifts)
    filled = np.where(np.isnan(readings), found.estimates + design @ drifts, readings)
    squares = found.distances**2 + LEAST_VARIANCE
    weights = np.minimum(_OUTLYING * np.median(squares) / squares, 1) ** 2
    matrix = np.zeros((drifts.size, drifts.size))
    right = np.zeros(drifts.shape)
    for component in np.unique(found.likeliest):
        rows = found.likeliest == component
        variances, axes = np.linalg.eigh(mixture.covariances[component] - np.diag(noise))
        loads = axes * variances.clip(min=0) @ axes.T
        repeats = max(rows.sum() / load_draws, 1)
        precision = np.linalg.inv(repeats * loads + np.diag(noise) + blur)
        weighted = design[rows].T * weights[rows]
        matrix += np.kron(weighted @ design[rows], precision)
        right += weighted @ (filled[rows] - mixture.means[component]) @ precision
    return matrix, right.ravel()


def _likeliest_prior(matrix: np.ndarray, right: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Return the prior variances under which one term's normal equations are likeliest.

    The sensors drift by like amounts either in their own units or in standard deviations.
    """
    candidates = []
    for shape in (np.ones(len(gain)), gain / gain.max()):
        strengths, axes = np.linalg.eigh(matrix * np.outer(shape, shape))
        shrinkage = 1 + np.outer(_PRIOR_SIZES**2, strengths.clip(min=0))
        fit = np.outer(_PRIOR_SIZES, axes.T @ (shape * right)) ** 2 / shrinkage
        evidence = (fit - np.log(shrinkage)).sum(axis=1)
        candidates.append((evidence.max(), (_PRIOR_SIZES[evidence.argmax()] * shape) ** 2))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def estimate_drifts(
    healthy: HealthyReadings,
    readings: np.ndarray,
    design: np.ndarray,
    gain: np.ndarray,
    *,
    typical_loads: bool,
) -> Drifts:
    """Return the drifts such that ``readings - design @ drifts`` looks healthy.

    Args:
        healthy: What healthy readings look like.
        readings: Standardised, NaN where dead, shape (rows, channels).
        design: Shape (rows, terms): a column of ones, and standardised temperatures.
        gain: Each channel's 1/σ. A channel where it is 0 is left out, and gets no drift.
        typical_loads: Whether the loads are a fair sample of the training cases', whatever the
            temperature. Their scatter then does average out.
    """
    if len(readings) > _MOST_READINGS:
        chosen = np.random.default_rng(0).choice(len(readings), _MOST_READINGS, replace=False)
        readings, design = readings[chosen], design[chosen]
    used = (gain > 0) & (np.isfinite(readings).mean(axis=0) >= _LEAST_ALIVE)
    shape = (design.shape[1], len(gain))
    found = Drifts(estimates=np.zeros(shape), errors=np.where(gain > 0, np.inf, np.zeros(shape)))
    if not used.any():
        return found
    mixture = healthy.mixture.of_channels(used)
    noise = healthy.noise_variances[used]
    readings = readings[:, used]
    terms, channels = design.shape[1], int(used.sum())
    blocks = [slice(term * channels, (term + 1) * channels) for term in range(terms)]
    draws = len(readings) if typical_loads else _LOAD_DRAWS

    drifts = np.zeros((terms, channels))
    drifts[0] = np.nanmedian(readings, axis=0)
    blur = np.zeros((channels, channels))
    for step in range(_STEPS):
        # The single Gaussian has no false optima, so it finds the start.
        is_start = step < _FIRST_STEPS
        density = mixture.as_one_gaussian() if is_start else mixture
        matrix, right = _normal_equations(
            density, noise, readings, design, drifts, blur, max(draws, 1) if is_start else draws
        )
        priors = []
        for block in blocks:
            others = matrix[block] @ drifts.ravel() - matrix[block, block] @ drifts.ravel()[block]
            priors.append(_likeliest_prior(matrix[block, block], right[block] - others, gain[used]))
        covariance = np.linalg.inv(matrix + np.diag(1 / np.concatenate(priors)))
        drifts = (covariance @ right).reshape(terms, channels)
        if step == _FIRST_STEPS - 1:
            if len(mixture.weights) == 1:
                break
            blur = np.sum([covariance[block, block] for block in blocks], axis=0)
        else:
            blur = _COOLING * blur

    found.estimates[:, used] = drifts
    found.errors[:, used] = np.sqrt(np.diag(covariance)).reshape(terms, channels)
    return found
