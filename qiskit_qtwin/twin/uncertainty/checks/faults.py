"""The check of single readings: which are unusual, and which channel is to blame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp

from .healthy_readings import HealthyReadings, Scored
from .mixture import Mixture

# A reading is unusual past this quantile of the held-out cases, times this margin.
_USUAL_QUANTILE = 0.995
_MARGIN = 1.25
# With fewer cases than this the quantile is their maximum, which many more would pass.
_ENOUGH_CASES = 300
# The farthest held-out case counts as at most this many times as far as the next.
_LONE_EXCESS = 1.5
# Two live channels that disagree cannot say which is wrong.
_FEWEST_TO_BLAME = 3
# A channel is blamed if its fault has this posterior probability.
_CERTAINTY = 0.9
# The size of one channel's fault is taken as log-uniform over this range of standard deviations.
_FAULT_SIZES = (0.03, 1000.0)
# The rival explanation: all channels have drifted, by about one of these standard deviations.
_DRIFT_SIZES = (0.05, 0.25, 1.25)
# Of a drift that is the same for all sensors, this share of the variance differs among them.
_UNCOMMON_SHARE = 0.1


def usual_limits(measures: np.ndarray, *, caps_lone_case: bool = True) -> np.ndarray:
    """Return a limit for each column, such that a healthy row seldom passes any of them.

    Args:
        measures: Of held-out cases, shape (cases, measures); none is negative.
        caps_lone_case: Whether one odd case is kept from raising the limits.
    """
    if caps_lone_case and len(measures) > 1:
        measures = measures.clip(max=_LONE_EXCESS * np.partition(measures, -2, axis=0)[-2])
    usual = np.quantile(measures, 0.95, axis=0) + 1e-4
    margin = _MARGIN * max(1, _ENOUGH_CASES / len(measures)) ** 0.5
    worst = (measures / usual).max(axis=1)
    return usual * margin * np.quantile(worst, _USUAL_QUANTILE).clip(min=1)


def _measures(scored: Scored) -> np.ndarray:
    return np.column_stack([np.nan_to_num(np.abs(scored.scores)), scored.conditionals.distances])


@dataclass(frozen=True, eq=False)
class FaultCheck:
    """Judges each reading on its own, whichever of its channels are dead.

    Attributes:
        healthy: What the readings are compared with.
        limits: On each channel's score, and last on the distance from the mixture.
        gain: Each channel's 1/σ, which says how one drift of all sensors looks when standardised.
    """

    healthy: HealthyReadings
    limits: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, healthy: HealthyReadings, held_out: Scored, gain: np.ndarray) -> Self:
        """Set the limits by readings that were scored without having been learned."""
        return cls(healthy=healthy, limits=usual_limits(_measures(held_out)), gain=gain)

    def judge(self, readings: np.ndarray, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Return which standardised readings are unusual, and the suspect channel of each, or −1.

        A channel is the suspect if the reading is usual without it, and if its fault is far
        likelier than both another channel's and a drift of all channels.
        """
        unusual = self._is_unusual(scored)
        suspect = np.full(len(readings), -1)
        live = np.isfinite(readings).sum(axis=1)
        rows = np.flatnonzero(unusual & (live >= _FEWEST_TO_BLAME))
        if not len(rows):
            return unusual, suspect

        smallest, largest = _FAULT_SIZES
        sizes = np.abs(scored.residuals[rows]).clip(min=smallest)
        prior = 1 / (2 * sizes * np.log(largest / smallest) * live[rows, None])
        evidence = np.nan_to_num(scored.conditionals.log_without[rows] + np.log(prior), nan=-np.inf)
        channels = evidence.argmax(axis=1)
        mended = readings[rows]
        mended[np.arange(len(rows)), channels] = np.nan
        is_mended = ~self._is_unusual(self.healthy.score(mended))

        rows, channels, evidence = rows[is_mended], channels[is_mended], evidence[is_mended]
        drift = self._drifted.conditionals(readings[rows]).log_density
        total = logsumexp(np.column_stack([evidence, drift]), axis=1)
        is_certain = evidence.max(axis=1) - total > np.log(_CERTAINTY)
        suspect[rows[is_certain]] = channels[is_certain]
        return unusual, suspect

    def _is_unusual(self, scored: Scored) -> np.ndarray:
        return (_measures(scored) - self.limits).max(axis=1) > 0

    @cached_property
    def _drifted(self) -> Mixture:
        """The density of readings whose channels have all drifted, each its own way or alike."""
        alike = self.gain / (self.gain.max() or 1)
        shapes = (
            np.eye(len(alike)),
            np.outer(alike, alike) + _UNCOMMON_SHARE * np.diag(alike**2),
        )
        coarse = self.healthy.first_fold
        return Mixture.average(
            [coarse.widened(size**2 * shape) for size in _DRIFT_SIZES for shape in shapes]
        )
