"""The control chart's recursion, one reading at a time, so that batches cannot change it."""

import math

import numpy as np

from ....linalg.jit import inlined, kernel

WEIGHT = 0.02
"""The newest reading's share of each moving average, which so remembers about 100 readings."""

INDEPENDENT_VARIANCE = WEIGHT / (2 - WEIGHT)
"""The variance of such an average of independent values of variance 1."""

_KEEP = 1 - WEIGHT

# The columns of a channel's totals, each a moving average: of 1, of the squared weight, of the
# squared score, and of the squared weight times the load's and the fixed share. Last comes its T².
TOTALS = 6
_AGE, _MASS, _SQUARES, _LOAD_SHARE, _FIXED_SHARE, _LATEST = range(TOTALS)
# A channel's moving averages of the regressors' outer products: as they are, with the average's
# own weights squared, and times the load's share.
GRAMS = 3
_PLAIN, _INDEPENDENT, _OF_LOADS = range(GRAMS)

# A score is cut off at this number plus the recent scores' root mean square, which counts up to the
# factor times the spread of their lasting part. So a spike cannot trip the chart, and a shift can.
_CLIP = 3.5
_CLIP_PER_LASTING = 10.0
# The constants below were set on simulated logs of the bridge, other than the benchmark's.
# Residuals stay alike for longer than the readings show, since one load may rest while another
# moves. Independent readings look alike by chance, up to the second factor times their mean.
_DWELL_GAIN = 3.0
_DWELL_BY_CHANCE = 1.3
# The share of a score's variance by which the mixture may be off where the loads dwell; and more
# under one unchanging load, which may be of a kind that the training cases missed.
_LOCAL_BIAS = 0.1
_SINGLE_LOAD_BIAS = 1.5
# The load counts as unchanging if readings move by less than about this share of σ a step.
_STILL_STEP = 0.1
# Sensors may be quieter than the model assumes, down to this share of its variance.
_LEAST_NOISE = 0.25
# Keeps a few readings under an uncommon load from deciding alone.
_RIDGE = 0.015


@inlined
def _quadratic_form(matrix: np.ndarray, vector: np.ndarray, solved: np.ndarray) -> float:
    """Return vᵀM⁻¹v by Cholesky's method, which overwrites the lower triangle of M."""
    total = 0.0
    for i in range(len(vector)):
        value = vector[i]
        for j in range(i + 1):
            entry = matrix[i, j]
            for k in range(j):
                entry -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = entry / matrix[j, j]
                value -= matrix[i, j] * solved[j]
            else:
                matrix[i, i] = math.sqrt(entry)
        solved[i] = value / matrix[i, i]
        total += solved[i] * solved[i]
    return total


@inlined
def _likeness(
    reading: np.ndarray, waves: np.ndarray, usual: np.ndarray, recent: np.ndarray
) -> float:
    """Add a reading to ``recent``, and return how alike the recent loads are, from 0 to 1.

    That is the squared distance between their mean Fourier features and the training data's. The
    last entry of ``recent`` is the moving average of 1, which is less than 1 early in a log.
    """
    recent[-1] += WEIGHT * (1 - recent[-1])
    age = recent[-1]
    distance = 0.0
    for wave in range(len(waves)):
        phase = 0.0
        for channel in range(len(reading)):
            phase += waves[wave, channel] * reading[channel]
        cosine, sine = 2 * wave, 2 * wave + 1
        recent[cosine] += WEIGHT * (math.cos(phase) - usual[wave, 0] - recent[cosine])
        recent[sine] += WEIGHT * (math.sin(phase) - usual[wave, 1] - recent[sine])
        distance += recent[cosine] ** 2 + recent[sine] ** 2
    by_chance = _DWELL_BY_CHANCE * INDEPENDENT_VARIANCE * (2 - age) / age
    return min(max(distance / (len(waves) * age**2) - by_chance, 0.0), 1.0)


@inlined
def _stillness(reading: np.ndarray, motion: np.ndarray) -> float:
    """Add a reading to ``motion``, and return how still the recent readings are, from 0 to 1.

    ``motion`` holds the reading before, and then the moving averages of stillness and of 1.
    """
    step = 0.0
    for channel in range(len(reading)):
        step += (reading[channel] - motion[channel]) ** 2 / len(reading)
        motion[channel] = reading[channel]
    still = math.exp(-step / (2 * _STILL_STEP**2)) if motion[-1] else 1.0
    motion[-2] += WEIGHT * (still - motion[-2])
    motion[-1] += WEIGHT * (1 - motion[-1])
    return motion[-2] / motion[-1]


@inlined
def _remember(
    score: float,
    regressors: np.ndarray,
    load_share: float,
    products: np.ndarray,
    grams: np.ndarray,
) -> None:
    """Add a reading to one channel's moving averages; only lower triangles are kept."""
    for i in range(len(regressors)):
        products[i] = _KEEP * products[i] + WEIGHT * score * regressors[i]
        for j in range(i + 1):
            outer = WEIGHT * regressors[i] * regressors[j]
            grams[_PLAIN, i, j] = _KEEP * grams[_PLAIN, i, j] + outer
            grams[_INDEPENDENT, i, j] = _KEEP**2 * grams[_INDEPENDENT, i, j] + WEIGHT * outer
            grams[_OF_LOADS, i, j] = _KEEP * grams[_OF_LOADS, i, j] + load_share * outer


@inlined
def _test(
    dwell: float,
    bias: float,
    products: np.ndarray,
    grams: np.ndarray,
    totals: np.ndarray,
    matrix: np.ndarray,
    solved: np.ndarray,
) -> tuple[float, float]:
    """Return one channel's T², and the mean square of its scores that the regressors explain."""
    terms = len(products)
    ridge = _RIDGE * totals[_MASS]
    for i in range(terms):
        for j in range(i + 1):
            matrix[i, j] = grams[_PLAIN, i, j]
        matrix[i, i] += ridge
    explained = _quadratic_form(matrix, products, solved)

    # The scatter about the fit. Before the log began it is taken to have been as modelled.
    noise = max(totals[_SQUARES] - explained + 1 - totals[_AGE], _LEAST_NOISE)
    always = bias + totals[_FIXED_SHARE] / totals[_MASS]
    # Quiet sensors do not lessen the loads' part of the scatter.
    of_loads = dwell + max(1 - noise, 0.0) * INDEPENDENT_VARIANCE
    lasting = always + dwell * totals[_LOAD_SHARE] / totals[_MASS]
    for i in range(terms):
        for j in range(i + 1):
            matrix[i, j] = (
                noise * grams[_INDEPENDENT, i, j]
                + always * grams[_PLAIN, i, j]
                + of_loads * grams[_OF_LOADS, i, j]
            )
        matrix[i, i] += ridge * (INDEPENDENT_VARIANCE + lasting)
    return _quadratic_form(matrix, products, solved), explained


@kernel
def run_chart(
    filled: np.ndarray,
    residuals: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    load_shares: np.ndarray,
    fixed_shares: np.ndarray,
    axes: np.ndarray,
    waves: np.ndarray,
    usual_waves: np.ndarray,
    recent_waves: np.ndarray,
    motion: np.ndarray,
    products: np.ndarray,
    grams: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Advance the state, which is the last five arguments, in place.

    The first six have shape (rows, channels), and the next three are a ``ControlChart``'s.
    ``products`` holds each channel's moving average of its score times the regressors.

    Returns:
        Hotelling's T² for each row and channel, and the mean square of the scores that the
        regressors explain. A dead channel's T² fades as its readings would have.
    """
    rows, channels = filled.shape
    terms = len(axes) + 1
    statistics = np.zeros((rows, channels))
    explained = np.zeros((rows, channels))
    loads = np.empty(terms)
    regressors = np.empty(terms)
    solved = np.empty(terms)
    matrix = np.empty((terms, terms))
    for row in range(rows):
        if np.isnan(scores[row]).all():
            for channel in range(channels):
                statistics[row, channel] = totals[channel, _LATEST]
            continue
        likeness = _likeness(filled[row], waves, usual_waves, recent_waves)
        dwell = min(_DWELL_GAIN * likeness, 1.0)
        bias = _LOCAL_BIAS * dwell + _SINGLE_LOAD_BIAS * _stillness(filled[row], motion) ** 2
        for axis in range(len(axes)):
            loads[axis] = 0.0
            for channel in range(channels):
                loads[axis] += axes[axis, channel] * filled[row, channel]
        for channel in range(channels):
            own = totals[channel]
            if math.isnan(scores[row, channel]):
                own[_LATEST] *= _KEEP
                statistics[row, channel] = own[_LATEST]
                continue
            # The channel's own residual is taken out, or it would correlate with itself.
            length = 1.0
            for axis in range(len(axes)):
                regressors[axis] = loads[axis] - axes[axis, channel] * residuals[row, channel]
                length += regressors[axis] ** 2
            regressors[terms - 1] = 1.0
            weight = weights[row, channel]
            # Far readings count no more than those at twice the usual squared length.
            scale = weight / math.sqrt(max(length / (2 * terms), 1.0))
            for term in range(terms):
                regressors[term] *= scale

            mass = WEIGHT * weight * weight
            own[_AGE] = _KEEP * own[_AGE] + WEIGHT
            own[_MASS] = _KEEP * own[_MASS] + mass
            own[_LOAD_SHARE] = _KEEP * own[_LOAD_SHARE] + mass * load_shares[row, channel]
            own[_FIXED_SHARE] = _KEEP * own[_FIXED_SHARE] + mass * fixed_shares[row, channel]
            lasting = (dwell * own[_LOAD_SHARE] + own[_FIXED_SHARE]) / own[_MASS]
            room = _CLIP_PER_LASTING * math.sqrt(lasting + bias)
            clip = _CLIP + min(room, math.sqrt(own[_SQUARES]))
            score = min(max(scores[row, channel], -clip), clip)
            own[_SQUARES] = _KEEP * own[_SQUARES] + WEIGHT * score * score
            _remember(
                score, regressors, load_shares[row, channel], products[channel], grams[channel]
            )
            own[_LATEST], explained[row, channel] = _test(
                dwell, bias, products[channel], grams[channel], own, matrix, solved
            )
            statistics[row, channel] = own[_LATEST]
    return statistics, explained
