"""All that a twin knows of its sensors alone: it fills in dead channels, and finds faults."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..model.surrogate import Surrogate
from ..surrogate_arrays import (
    Arrays,
    surrogate_from_arrays,
    surrogate_to_arrays,
    under_prefix,
    with_prefix,
)
from .assessment import Assessment
from .control_chart import ChartState, advance
from .imputers import StandIns

# A reading is unusual past this quantile of the calibration cases, times this margin.
_USUAL, _MARGIN = 0.995, 1.25
# The farthest calibration case counts as at most this many times as far as the next.
_LONE_EXCESS = 1.5
_MOST_SUSPECTS = 8


def _patterns(dead: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Each distinct row of ``dead``, and the rows that have it."""
    rows: dict[bytes, list[int]] = {}
    for index, pattern in enumerate(dead):
        rows.setdefault(pattern.tobytes(), []).append(index)
    return ((dead[own[0]], np.array(own)) for own in rows.values())


@dataclass(eq=False)
class SensorCheck:
    """Fills in dead channels, and judges readings by how their channels agree."""

    mean: np.ndarray
    gain: np.ndarray
    stand_ins: StandIns
    readings: np.ndarray
    members: np.ndarray
    caps_lone_case: bool = True

    @classmethod
    def fit(
        cls,
        standardised: np.ndarray,
        *,
        mean: np.ndarray,
        gain: np.ndarray,
        networks: list[Surrogate],
        rows: np.ndarray,
        members: np.ndarray,
    ) -> Self:
        """Fit to the training readings, given as (reading − mean) · gain."""
        stand_ins = StandIns(standardised.T @ standardised / len(standardised), networks)
        return cls(mean, gain, stand_ins, standardised[rows], members)

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """Return what to add to a model file's header and to its arrays."""
        networks = self.stand_ins.networks
        arrays = {name: getattr(self, name) for name in ("mean", "gain", "readings", "members")}
        arrays["covariance"] = self.stand_ins.covariance
        for index, network in enumerate(networks):
            arrays |= with_prefix(str(index), surrogate_to_arrays(network))
        header = {
            "architectures": [asdict(network.network.architecture) for network in networks],
            "caps_lone_case": self.caps_lone_case,
        }
        return {"sensor_check": header}, with_prefix("sensor_check", arrays)

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        """Read it from the whole header and all the arrays of a model file, of any format."""
        if "sensor_check" in header:
            own, arrays, first = header["sensor_check"], under_prefix("sensor_check", arrays), 0
        else:
            own, first = {"caps_lone_case": header["format"] > 1} | header, 1
            arrays = arrays | under_prefix("0", arrays) | under_prefix("calibration", arrays)
        networks = [
            surrogate_from_arrays(plan, under_prefix(str(index), arrays))
            for index, plan in enumerate(own["architectures"][first:], first)
        ]
        return cls(
            mean=arrays["mean"],
            gain=arrays["gain"],
            stand_ins=StandIns(arrays["covariance"], networks),
            readings=arrays["readings"],
            members=arrays["members"],
            caps_lone_case=own["caps_lone_case"],
        )

    def standardise(self, readings: np.ndarray) -> np.ndarray:
        """Return (reading − mean) · gain."""
        return (readings - self.mean) * self.gain

    def impute(
        self, standardised: np.ndarray, dead: np.ndarray, members: np.ndarray | None = None
    ) -> np.ndarray:
        """Return standardised readings with the channels that ``dead`` marks estimated."""
        return self.stand_ins.fill(standardised, dead, members)

    def filled(self, readings: np.ndarray, dead: np.ndarray) -> np.ndarray:
        """The readings with their ``dead`` entries estimated from the others."""
        filled = readings.copy()
        scale = np.divide(1, self.gain, out=np.zeros_like(self.gain), where=self.gain > 0)
        for pattern, rows in _patterns(dead):
            if pattern.any():
                estimate = self.stand_ins.fill(
                    self.standardise(np.where(pattern, 0, readings[rows])), pattern
                )
                filled[np.ix_(rows, pattern)] = (self.mean + scale * estimate)[:, pattern]
        return filled

    def _measures(self, standardised: np.ndarray, members: np.ndarray | None = None) -> np.ndarray:
        """Each channel's surprise, and the Mahalanobis distance from the training data."""
        distance = (
            np.einsum("ij,ij->i", standardised @ self.stand_ins.precision, standardised).clip(min=0)
            ** 0.5
        )
        return np.c_[np.abs(self.stand_ins.residuals(standardised, members)), distance]

    @cached_property
    def _limits(self) -> np.ndarray:
        measures = self._measures(self.readings, self.members)
        if self.caps_lone_case and len(measures) > 1:
            # One odd case must not raise the limits for good.
            measures = measures.clip(max=_LONE_EXCESS * np.partition(measures, -2, axis=0)[-2])
        usual = np.quantile(measures, 0.95, axis=0) + 1e-4
        # With few cases the quantile is their maximum, which many more would pass.
        margin = _MARGIN * max(1, 300 / len(measures)) ** 0.5
        return usual * margin * np.quantile((measures / usual).max(axis=1), _USUAL).clip(min=1)

    def unusual(self, filled: np.ndarray, dead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which readings are unusual, and the suspect channel of each, or −1."""
        standardised = self.standardise(filled)
        excess = self._measures(standardised) / self._limits
        # An estimated channel does not agree with the others as closely as a measured one.
        excess[dead.any(axis=1), :-1] = 0
        unusual, suspect = (excess > 1).any(axis=1), np.full(len(filled), -1)
        rows, channels = np.flatnonzero(unusual & ~dead.any(axis=1)), filled.shape[1]
        if len(rows) and channels > 2:
            candidates = np.argsort(-excess[rows, :-1], axis=1)[:, :_MOST_SUSPECTS]
            left = np.full((len(rows), channels), np.inf)
            for channel in np.unique(candidates):
                tried = (candidates == channel).any(axis=1)
                mended = self.stand_ins.fill(
                    standardised[rows[tried]], np.arange(channels) == channel
                )
                left[tried, channel] = (self._measures(mended) / self._limits).max(axis=1)
            best, second = np.sort(left, axis=1)[:, :2].T
            suspect[rows] = np.where((best < 1) & (second > 2 * best), left.argmin(axis=1), -1)
        return unusual, suspect

    def assess(
        self,
        filled: np.ndarray,
        dead: np.ndarray,
        *,
        field: np.ndarray,
        half_width: np.ndarray,
        chart: ChartState | None,
    ) -> Assessment:
        """Return the predictions with the verdict on their readings."""
        unusual, suspect = self.unusual(filled, dead)
        usual = self.stand_ins.residuals(self.readings, self.members).std(axis=0) + 1e-4
        residuals = np.where(dead, np.nan, self.stand_ins.residuals(self.standardise(filled)))
        statistic, chart = advance(residuals / usual, chart)
        return Assessment(
            field=field,
            half_width=half_width,
            dead=dead,
            unusual=unusual,
            suspect=suspect,
            residuals=residuals / np.where(self.gain > 0, self.gain, 1),
            scores=residuals / usual,
            changed=statistic > 1,
            change_statistic=statistic,
            chart=chart,
        )
