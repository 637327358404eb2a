"""Telling measured readings from simulated ones, by the noise in them.

A simulated reading is a linear function of its field, up to rounding. Noise is what remains of a
reading however many of the field's modes are used to explain it.
"""

import numpy as np
from scipy.stats import kurtosistest, norm

from ..model.reduction import centre_and_gain, rows_per_case

# Shares of a channel's standard deviation. Solvers print five or six digits, which stays under the
# first. More than the second is likelier to be a load that the outputs do not show than noise.
_ROUNDING = 3e-4
_MOST_NOISE = 0.15
# What remains is noise if the last quarter of the modes leaves at least this share of it.
_PLATEAU = 0.8
# A few outputs level off at any load that they do not show.
_FEWEST_MODES = 12
# Outputs have shown all that they can if there are this many for each mode that is used. With
# fewer, the plateau must last for half of the modes.
_OUTPUTS_PER_MODE = 2
# A remainder is too spiky for noise if its kurtosis is this many standard errors over a Gaussian's.
_SPIKY = 3.0
_FEWEST_FOR_KURTOSIS = 20
# The sample that is analysed. These keep the check under a second, whatever the data's size.
_MOST_CASES = 2000
_MOST_OUTPUTS = 400
_MOST_MODES = 128
# The degrees of freedom that are left to measure the noise with, to within about a quarter.
_SPARE_CASES = 8
# The variance of a third difference of white noise, in that of the noise: 1 + 9 + 9 + 1.
_THIRD_DIFFERENCE_VARIANCE = 20


def _standardised(table: np.ndarray) -> np.ndarray:
    mean, gain = centre_and_gain(table)
    return (table - mean) * gain


def _sample(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def is_log(sensors: np.ndarray, fields: np.ndarray) -> bool:
    """Return whether the rows follow each other in time, so that neighbours are near copies.

    Args:
        sensors: Shape (cases, channels).
        fields: Shape (cases, outputs).
    """
    inputs = _standardised(sensors)
    outputs = _standardised(fields[:, _sample(fields.shape[1], _MOST_OUTPUTS)])
    return rows_per_case(inputs, outputs) > 1


def _left_by_the_fields(readings: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return what the outputs leave of each standardised channel, and whether it is noise."""
    count = len(readings)
    # An output that is a channel's own column would explain its noise too.
    is_copy = (np.abs(readings.T @ outputs) > count * (1 - 1e-12)).any(axis=0)
    outputs = outputs[:, ~is_copy & outputs.any(axis=0)]
    modes, singular, _ = np.linalg.svd(outputs, full_matrices=False)
    rank = int(np.count_nonzero(singular > _ROUNDING**2 * singular.max(initial=0)))
    used = max(min(rank, _MOST_MODES, count - 1 - _SPARE_CASES), 0)

    def left_by(number: int) -> np.ndarray:
        return readings - modes[:, :number] @ (modes[:, :number].T @ readings)

    def shares(rest: np.ndarray, number: int) -> np.ndarray:
        return np.sqrt(np.square(rest).sum(axis=0) / (count - 1 - number))

    rest = left_by(used)
    left = shares(rest, used)
    are_ample = outputs.shape[1] >= _OUTPUTS_PER_MODE * used
    fewer = 3 * used // 4 if are_ample else used // 2
    left_by_fewer = shares(left_by(fewer), fewer)
    has_levelled = used >= _FEWEST_MODES and np.median(left) > _PLATEAU * np.median(left_by_fewer)
    is_exhausted = used == rank and are_ample
    is_noise = (
        (has_levelled or is_exhausted)
        and left.min() > _ROUNDING
        and np.median(left) < _MOST_NOISE
        and np.median(_left_by_each_other(rest, count - 1 - used)) > _PLATEAU
        and not _is_spiky(rest, modes[:, :used])
    )
    return left, bool(is_noise)


def _left_by_each_other(table: np.ndarray, freedom: int) -> np.ndarray:
    """Return the share of each column's spread that the others do not explain.

    They explain none of its noise, but do explain a load that they all feel.
    """
    channels = table.shape[1]
    if channels > freedom / 2:  # Too few cases to tell.
        return np.ones(channels)
    table = _standardised(table)
    precision = np.linalg.inv(table.T @ table / len(table) + _ROUNDING**4 * np.eye(channels))
    return np.sqrt(freedom / (freedom - channels + 1) / np.diag(precision))


def _is_spiky(rest: np.ndarray, modes: np.ndarray) -> bool:
    """Return whether a few cases hold most of a remainder, as if a load stood near the sensor."""
    if len(rest) < _FEWEST_FOR_KURTOSIS:
        return False
    # Least squares leaves less of a case that has much leverage.
    variances = 1 - np.square(modes).sum(axis=1, keepdims=True)
    studentised = rest / np.sqrt(variances.clip(min=_ROUNDING))
    return bool(np.median(kurtosistest(studentised).statistic) > _SPIKY)


def _roughness(log: np.ndarray) -> np.ndarray:
    """Return the white noise in each channel of a log, or 0 where its course is smooth."""
    third, fourth = (
        np.median(np.abs(np.diff(log, order, axis=0)), axis=0) / norm.ppf(0.75) for order in (3, 4)
    )
    # Each further difference makes noise larger, and a smooth signal smaller.
    return np.where(fourth > third, third / np.sqrt(_THIRD_DIFFERENCE_VARIANCE), 0.0)


def noise_in_readings(sensors: np.ndarray, fields: np.ndarray) -> np.ndarray | None:
    """Return the noise that training readings hold, or None if they cannot be shown to hold any.

    In doubt the answer is None, since needless noise only widens the intervals.

    Args:
        sensors: Shape (cases, channels).
        fields: Shape (cases, outputs).

    Returns:
        Each channel's standard deviation of noise, in its own unit.
    """
    rows = _sample(len(sensors), _MOST_CASES)
    readings = _standardised(sensors[rows])
    varies = readings.any(axis=0)
    if not varies.any():
        return None
    outputs = _standardised(fields[np.ix_(rows, _sample(fields.shape[1], _MOST_OUTPUTS))])
    shares, is_noise = _left_by_the_fields(readings[:, varies], outputs)
    if not is_noise:
        if len(sensors) <= _SPARE_CASES or not is_log(sensors, fields):
            return None
        # Loads may be rough too, but then the channels are rough together.
        own = _left_by_each_other(readings[:, varies], len(rows) - 1)
        shares = np.min([shares, own, _roughness(_standardised(sensors)[:, varies])], axis=0)
        if shares.max() < _ROUNDING:
            return None
    noise = np.zeros(sensors.shape[1])
    noise[varies] = shares
    return noise * sensors[rows].std(axis=0)
