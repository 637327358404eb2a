"""A control chart on the channels' residuals: it notices a small change that lasts.

Damage moves a channel in proportion to the load, so its residuals may well average zero. The chart
therefore regresses each channel's scores on a constant and on the loads' main components, with
exponentially fading weights, and tests the coefficients with Hotelling's T².
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri

from .chart_kernel import GRAMS, INDEPENDENT_VARIANCE, TOTALS, run_chart
from .healthy_readings import Scored

ChartState = dict[str, list[float]]
"""A chart's memory of a log, as plain data that ``json`` can write."""

# The chance that T² passes the limit on a healthy reading, if scores were Gaussian. They are not
# quite, so this is a hundredth of the rate that is promised.
_FALSE_ALARMS = 1e-7
_LOAD_COMPONENTS = 3
# Random Fourier features tell whether the loads dwell. Readings count as alike within about this
# share of the distance of a usual reading from the mean.
_WAVES = 16
_LIKENESS = 0.5
# A mean that was learned from n cases is off by 1/n of the variance, for each coefficient.
_LEARNING_ERROR = 2.0
# A reading counts for less if the other channels fix a channel worse than usual, and worse than
# this share of its σ; and if unknown loads, not noise, make the residual. Set on the bridge.
_SHARP = 0.02
_SHARPNESS_POWER = 1.5
_LOAD_DISCOUNT = 0.6
# Keeps a principal component that is nearly constant from being magnified.
_LEAST_COMPONENT_VARIANCE = 0.01


@dataclass(frozen=True, eq=False)
class ControlChart:
    """The chart's constants. Its memory of a log is a ``ChartState``, which callers keep.

    Attributes:
        axes: Give the whitened principal components of a standardised reading, shape
            (components, channels).
        waves: The frequencies of the Fourier features, shape (waves, channels).
        usual_waves: The features' means over the training readings, shape (waves, 2).
        usual_spreads: Each channel's median conditional standard deviation. Readings that fix a
            channel less well than that count for less.
        allowance: The share of each channel's score variance that lasts even in a healthy log.
        site: Tells apart the states of charts that differ only in the site's calibration.
    """

    axes: np.ndarray
    waves: np.ndarray
    usual_waves: np.ndarray
    usual_spreads: np.ndarray
    allowance: np.ndarray
    site: bytes = b""

    @classmethod
    def fit(cls, held_out: Scored, *, is_log: bool) -> Self:
        """Fit to training readings that were scored without having been learned."""
        readings = held_out.filled
        count, channels = readings.shape
        variances, vectors = np.linalg.eigh(readings.T @ readings / count)
        main = slice(None, -_LOAD_COMPONENTS - 1, -1)
        axes = vectors[:, main] / np.sqrt(variances[main] + _LEAST_COMPONENT_VARIANCE)
        waves = np.random.default_rng(0).standard_normal((_WAVES, channels))
        waves /= _LIKENESS * np.sqrt(variances.sum() or 1)
        phases = readings @ waves.T
        chart = cls(
            axes=np.array(axes.T, order="C"),
            waves=waves,
            usual_waves=np.c_[np.cos(phases).mean(axis=0), np.sin(phases).mean(axis=0)],
            usual_spreads=np.median(held_out.conditionals.spreads, axis=0).clip(min=_SHARP),
            allowance=np.full(channels, _LEARNING_ERROR / count),
        )
        return chart.allowing(held_out) if is_log else chart

    def allowing(self, healthy_log: Scored) -> Self:
        """Return the chart with room for as much slow wander as that log shows."""
        _, explained, _ = self._run(healthy_log, None)
        live = np.isfinite(healthy_log.scores).sum(axis=0).clip(min=1)
        by_chance = (len(self.axes) + 1) * INDEPENDENT_VARIANCE
        wander = explained.sum(axis=0) / live - by_chance
        return replace(self, allowance=np.maximum(self.allowance, wander))

    def advance(self, scored: Scored, state: ChartState | None) -> tuple[np.ndarray, ChartState]:
        """Run the chart over a log's next readings.

        Args:
            scored: The readings.
            state: What the call before returned. None, or the state of another model's chart,
                starts afresh.

        Returns:
            Each channel's T² as a share of the limit, shape (rows, channels), and the new state.
        """
        statistics, _, state = self._run(scored, state)
        return statistics / self._limit, state

    @cached_property
    def _limit(self) -> float:
        return float(chdtri(len(self.axes) + 1, _FALSE_ALARMS / len(self.allowance)))

    @cached_property
    def _identity(self) -> list[float]:
        """A checksum of the constants, in single precision so that rounding seldom changes it."""
        arrays = (self.waves, self.usual_waves, self.usual_spreads, self.allowance)
        constants = b"".join(array.astype(np.float32).tobytes() for array in arrays)
        return [float(zlib.crc32(constants + self.site))]

    def _memory(self, state: ChartState | None) -> dict[str, np.ndarray]:
        channels = len(self.allowance)
        terms = len(self.axes) + 1
        shapes = {
            "waves": (self.usual_waves.size + 1,),
            "motion": (channels + 2,),
            "products": (channels, terms),
            "grams": (channels, GRAMS, terms, terms),
            "totals": (channels, TOTALS),
        }
        if state is None:
            return {name: np.zeros(shape) for name, shape in shapes.items()}
        try:
            if state and state["model"] == self._identity:
                return {n: np.array(state[n], float).reshape(shape) for n, shape in shapes.items()}
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError("Expected the `chart` of an earlier Assessment, or None.") from error
        return self._memory(None)

    def _run(
        self, scored: Scored, state: ChartState | None
    ) -> tuple[np.ndarray, np.ndarray, ChartState]:
        memory = self._memory(state)
        sharpness = np.minimum(self.usual_spreads / scored.conditionals.spreads, 1)
        statistics, explained = run_chart(
            filled=scored.filled,
            residuals=scored.residuals,
            scores=scored.scores,
            weights=sharpness**_SHARPNESS_POWER * (1 - _LOAD_DISCOUNT * scored.load_shares),
            load_shares=scored.load_shares,
            fixed_shares=scored.fixed_shares + self.allowance,
            axes=self.axes,
            waves=self.waves,
            usual_waves=self.usual_waves,
            recent_waves=memory["waves"],
            motion=memory["motion"],
            products=memory["products"],
            grams=memory["grams"],
            totals=memory["totals"],
        )
        plain = {name: array.ravel().tolist() for name, array in memory.items()}
        return statistics, explained, {"model": list(self._identity), **plain}
