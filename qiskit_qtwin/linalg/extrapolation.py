"""Zero-noise extrapolation that pools what a whole batch says about the decay."""

from typing import NamedTuple

import numpy as np

# The outputs of one circuit decay at rates that differ by about this share.
_RATE_SPREAD = 0.2
# The rows of one output depart from its common decay by about this share of what they lose.
_ROW_SPREAD = 0.1
# How many values' worth of evidence that guess counts for.
_ROW_SPREAD_WEIGHT = 8
# The standard deviation of the prior on the ratio between the two measurements.
_RATIO_SPREAD = 0.3


class Estimate(NamedTuple):
    """Measured means and the variances of their shot noise, both of shape (rows, outputs)."""

    mean: np.ndarray
    variance: np.ndarray


def extrapolate_to_zero_noise(
    plain: Estimate, amplified: Estimate, noise_factor: float, expected_ratio: float = 1.0
) -> np.ndarray:
    """Return the values that noise would have left alone.

    A value y is measured as u = λy, and under amplified noise as v = λᵏy, where k is the noise
    factor. Solving each pair for y would multiply the shot noise several times. So the ratio
    r = v/u is fitted for each output over all rows, shrunk towards that of all outputs, and gives
    λ = r^(1/(k − 1)). A row's own residual v − ru then corrects it, as far as the residuals stand
    out of the shot noise: this is the best linear unbiased predictor.

    Args:
        plain: Values that noise pulls towards zero, such as those of Pauli strings.
        amplified: The same values with the noise amplified.
        noise_factor: The amplification k, above 1.
        expected_ratio: A guess at r, which counts only where the values are lost in shot noise.

    Returns:
        The estimates of y, shape (rows, outputs).
    """
    u, v = plain.mean, amplified.mean
    ratio = _decay_ratios(plain, amplified, expected_ratio)
    damping = ratio ** (1 / (noise_factor - 1))
    residual = v - ratio * u
    noise = amplified.variance + ratio**2 * plain.variance

    guess = np.mean(np.square(_ROW_SPREAD * np.log(ratio) * ratio * u))
    excess = max(np.sum(residual**2 - noise), 0)
    departure = (excess + _ROW_SPREAD_WEIGHT * guess) / (residual.size + _ROW_SPREAD_WEIGHT)
    sensitivity = -1 / ((noise_factor - 1) * ratio * damping)  # ∂y/∂v
    covariance = sensitivity * departure + ratio * plain.variance / damping
    return u / damping + covariance / (departure + noise) * residual


def _decay_ratios(plain: Estimate, amplified: Estimate, expected: float) -> np.ndarray:
    """Return each output's ratio of amplified to plain values, shape (outputs,)."""
    power = np.mean(plain.mean**2, axis=0)
    signal = (power - plain.variance.mean(axis=0)).clip(min=0)
    # Noise in the regressor would bias the slope towards zero, and so overcorrect.
    regressor = plain.mean * signal / (signal + plain.variance)
    weighted = regressor / (amplified.variance + expected**2 * plain.variance)
    precision = np.sum(weighted * regressor, axis=0)
    moment = np.sum(weighted * amplified.mean, axis=0)

    common_precision = precision.sum() + _RATIO_SPREAD**-2
    common = (moment.sum() + expected * _RATIO_SPREAD**-2) / common_precision
    # A ratio that cannot be told from zero would give a gain without bound.
    lowest = min(common_precision**-0.5, expected)
    common = np.clip(common, lowest, 1)
    spread = _RATE_SPREAD * common * np.log(common)
    own = (spread**2 * moment + common) / (spread**2 * precision + 1)
    return own.clip(lowest, 1)
