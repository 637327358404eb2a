"""Estimating the sensors' drifts from readings under loads that nobody knows.

A drift that some load would give too cannot be told from that load. So the estimate is generalised
least squares in which the loads' scatter does not average out, however many readings there are:
the directions that no load reaches are learned, and a prior keeps the others near zero.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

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
# A direction is a load's if the readings vary in it by this many times their errors' variance.
_LOAD_VARIANCE = 2.0
# A component is flat if its least spread is under this share of its largest, each relative to the
# whole density's. Moving loads gave under 0.02, and sums of unit loads over 0.1.
_FLAT = 0.05
# The errors allow for the widest prior whose log evidence is within this of the best.
_PLAUSIBLE = 0.5
# Channels whose spreads differ by more than this factor may well be in different units.
_MOST_SPREAD_RATIO = 20


class Drifts(NamedTuple):
    """Standardised drifts for each column of a design, shape (terms, channels) each.

    Attributes:
        estimates: Their posterior means.
        errors: Their standard errors; infinite for a channel that was mostly dead.
        covariance: That of the error in a reading's whole drift, on average over the readings;
            shape (channels, channels).
    """

    estimates: np.ndarray
    errors: np.ndarray
    covariance: np.ndarray


def _is_curved(mixture: Mixture, errors: np.ndarray) -> bool:
    """Return whether the readings keep to a curved surface, as those of moving loads do.

    Only then do the components say which readings are impossible. If the loads fill their space, as
    sums of unit loads do, the components only say which were common, and a site's may be others.

    Args:
        mixture: The density of healthy readings.
        errors: The variance that the sensors add to each component, shape (components, channels).
    """
    whole = mixture.as_one_gaussian().covariances[0]
    variances, axes = eigh(whole, np.diag(mixture.weights @ errors))
    of_loads = variances > 1 + _LOAD_VARIANCE
    if len(mixture.weights) == 1 or not of_loads.any():
        return False
    axes = axes[:, of_loads] / np.sqrt(variances[of_loads])
    exact = mixture.widened(-errors[:, :, None] * np.eye(len(whole)))
    relative = np.linalg.eigvalsh(axes.T @ exact.covariances @ axes)
    is_flat = relative[:, 0] < _FLAT**2 * relative[:, -1]
    return bool(mixture.weights @ is_flat > 1 / 2)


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


def _priors(matrix: np.ndarray, right: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Return the likeliest prior variances for one term's normal equations, and the widest.

    The sensors drift by like amounts either in their own units or in standard deviations. Readings
    that say nothing of a drift are likeliest with none, and yet do not rule out a large one.
    """
    evidences = []
    variances = []
    for shape in (np.ones(len(gain)), (gain / gain.max()).clip(min=1 / _MOST_SPREAD_RATIO)):
        strengths, axes = np.linalg.eigh(matrix * np.outer(shape, shape))
        shrinkage = 1 + np.outer(_PRIOR_SIZES**2, strengths.clip(min=0))
        fit = np.outer(_PRIOR_SIZES, axes.T @ (shape * right)) ** 2 / shrinkage
        evidences.append((fit - np.log(shrinkage)).sum(axis=1) / 2)
        variances.append(np.outer(_PRIOR_SIZES, shape) ** 2)
    evidence = np.concatenate(evidences)
    priors = np.concatenate(variances)
    is_plausible = evidence >= evidence.max() - _PLAUSIBLE
    return np.array([priors[evidence.argmax()], priors[is_plausible].max(axis=0)])


def estimate_drifts(
    healthy: HealthyReadings,
    readings: np.ndarray,
    design: np.ndarray,
    gain: np.ndarray,
    *,
    typical_loads: bool,
    has_baseline: bool,
) -> Drifts:
    """Return the drifts such that ``readings - design @ drifts`` looks healthy.

    Args:
        healthy: What healthy readings look like.
        readings: Standardised, NaN where dead, shape (rows, channels).
        design: Shape (rows, terms): a column of ones, and standardised temperatures.
        gain: Each channel's 1/σ. A channel where it is 0 is left out, and gets no drift.
        typical_loads: Whether the loads are a fair sample of the training cases', whatever the
            temperature. Their scatter then does average out.
        has_baseline: Whether measured offsets have been taken out of the readings.
    """
    if len(readings) > _MOST_READINGS:
        chosen = np.random.default_rng(0).choice(len(readings), _MOST_READINGS, replace=False)
        readings, design = readings[chosen], design[chosen]
    used = (gain > 0) & (np.isfinite(readings).mean(axis=0) >= _LEAST_ALIVE)
    shape = (design.shape[1], len(gain))
    found = Drifts(
        estimates=np.zeros(shape),
        errors=np.where(gain > 0, np.inf, np.zeros(shape)),
        covariance=np.zeros((len(gain), len(gain))),
    )
    if not used.any():
        return found
    mixture = healthy.mixture.of_channels(used)
    noise = healthy.noise_variances[used]
    if not (typical_loads or _is_curved(mixture, noise + healthy.gain_variances[:, used])):
        mixture = mixture.as_one_gaussian()
    readings = readings[:, used]
    terms = design.shape[1]
    channels = int(used.sum())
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
            priors.append(_priors(matrix[block, block], right[block] - others, gain[used]))
        likeliest, widest = np.hstack(priors)
        covariance = np.linalg.inv(matrix + np.diag(1 / likeliest))
        drifts = (covariance @ right).reshape(terms, channels)
        if step == _FIRST_STEPS - 1:
            if len(mixture.weights) == 1:
                break
            blur = np.sum([covariance[block, block] for block in blocks], axis=0)
        else:
            blur = _COOLING * blur

    if has_baseline:
        widest[blocks[0]] = likeliest[blocks[0]]
    # Drifts as large as the widest prior allows are shrunk by the likeliest, which is an error too.
    shrinkage = covariance / likeliest
    covariance = covariance + shrinkage * (widest - likeliest) @ shrinkage.T
    by_term = covariance.reshape(terms, channels, terms, channels)
    moments = design.T @ design / len(design)
    found.covariance[np.ix_(used, used)] = np.einsum("st,sitj->ij", moments, by_term)
    found.estimates[:, used] = drifts
    found.errors[:, used] = np.sqrt(np.diag(covariance)).reshape(terms, channels)
    return found
