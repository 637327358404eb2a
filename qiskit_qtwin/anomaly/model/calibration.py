"""From a block's highest logit to a probability, and to a verdict."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

# The standard deviations of Platt scaling's Gaussian prior. A trained network's slope is near 1,
# but its intercept moves by the log odds of defects in a part against those in training crops.
_SLOPE_PRIOR = 0.5
_INTERCEPT_PRIOR = 3.0
_LEAST_SLOPE = 0.05  # A higher logit must never mean a lower probability.
# The highest of many voxels' logits follows Gumbel's law. It is fitted at these two quantiles,
# which defects in up to a fifth of the blocks do not reach.
_MIDDLE = 0.5
_UPPER = 0.8
_BEYOND_THE_TAIL = 5e-4  # A block that is this unlikely under the law holds a defect.
_FEWEST_ABOVE = 2  # Blocks above a level, for it to be read off the data.
_LEAST_SCALE = 1e-6  # Of Gumbel's law, for blocks that all score the same.
_CLEARANCE = 1e-4  # So that the block which sets the level is not itself flagged.


class Calibration(NamedTuple):
    """The map from the network's logits to probabilities: sigmoid(slope · logit + intercept).

    Attributes:
        slope: Positive, so that the map keeps the order of findings.
        intercept: The log odds at logit 0.
        threshold: The probability from which a block or a finding is flagged.
    """

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def probability(self, logits: np.ndarray) -> np.ndarray:
        """Return the probability of each logit."""
        return special.expit(self.slope * logits + self.intercept)

    def raw_probability(self, probability: np.ndarray) -> np.ndarray:
        """Return the network's own probability, given the calibrated one."""
        return special.expit((special.logit(probability) - self.intercept) / self.slope)


def fit_platt(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Calibration:
    """Fit logistic regression, drawn towards the network's own probabilities where blocks are few.

    scikit-learn's has no prior on the intercept, and draws the slope to 0 and not to 1.
    """

    def objective(line: np.ndarray) -> float:
        slope, intercept = line
        odds = slope * logits + intercept
        prior = ((slope - 1) ** 2 / _SLOPE_PRIOR**2 + intercept**2 / _INTERCEPT_PRIOR**2) / 2
        return weights @ (np.logaddexp(0, odds) - labels * odds) + prior

    best = optimize.minimize(objective, [1.0, 0.0], bounds=[(_LEAST_SLOPE, None), (None, None)])
    slope, intercept = best.x.tolist()
    return Calibration(slope=slope, intercept=intercept)


def alarm_level(logits: np.ndarray, rate: float, *, all_good: bool) -> float:
    """Return the logit that a share ``rate`` of good blocks passes.

    Unless ``all_good``, blocks far beyond the Gumbel tail of the others are taken for defects.
    """
    middle, upper = np.quantile(logits, [_MIDDLE, _UPPER])
    standard_middle, standard_upper = stats.gumbel_r.ppf([_MIDDLE, _UPPER])
    scale = max((upper - middle) / (standard_upper - standard_middle), _LEAST_SCALE)
    tail = stats.gumbel_r(loc=upper - scale * standard_upper, scale=scale)
    good = logits if all_good else logits[logits <= tail.isf(_BEYOND_THE_TAIL)]
    # An order statistic where there are blocks enough, and else the fitted tail beyond them.
    resolved = max(rate, _FEWEST_ABOVE / len(good))
    level = np.quantile(good, max(1 - resolved, 0), method="higher")
    return float(level + scale * math.log(resolved / rate)) + _CLEARANCE
