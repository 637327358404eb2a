"""From a block's highest logit to a probability, and to a verdict."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats


class Calibration(NamedTuple):
    """probability = sigmoid(slope·logit + intercept); a block is flagged from ``threshold`` on."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def probability(self, logits: np.ndarray) -> np.ndarray:
        """The probability of each logit."""
        return special.expit(self.slope * logits + self.intercept)

    def raw_probability(self, probability: np.ndarray) -> np.ndarray:
        """Return the network's own probability, given the calibrated one."""
        return special.expit((special.logit(probability) - self.intercept) / self.slope)


def fit_platt(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Calibration:
    """Logistic regression, drawn towards the network's own probabilities where blocks are few."""

    def objective(line: np.ndarray) -> float:
        odds = line[0] * logits + line[1]
        prior = 2 * (line[0] - 1) ** 2 + line[1] ** 2 / 18
        return weights @ (np.logaddexp(0, odds) - labels * odds) + prior

    best = optimize.minimize(objective, [1.0, 0.0], bounds=[(0.05, None), (None, None)])
    return Calibration(*best.x.tolist())


def alarm_level(logits: np.ndarray, rate: float, *, all_good: bool) -> float:
    """The logit that a share ``rate`` of good blocks passes.

    Unless ``all_good``, blocks far beyond the Gumbel tail of the others are taken for defects.
    """
    low, high = np.percentile(logits, [50, 80])
    scale = max((high - low) / (stats.gumbel_r.ppf(0.8) - stats.gumbel_r.ppf(0.5)), 1e-6)
    tail = stats.gumbel_r(high - scale * stats.gumbel_r.ppf(0.8), scale)
    good = logits if all_good else logits[logits <= tail.isf(5e-4)]
    # An order statistic where there are blocks enough, and else the fitted tail beyond them.
    resolved = max(rate, 2 / len(good))
    return (
        float(
            np.quantile(good, max(1 - resolved, 0), method="higher")
            + scale * math.log(resolved / rate)
        )
        + 1e-4
    )
