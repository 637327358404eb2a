"""All that a twin knows of its sensors alone: it fills in dead channels, and finds faults."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..sensor_errors import SensorErrors
from ..surrogate_arrays import Arrays, under_prefix, with_prefix
from .assessment import Assessment
from .control_chart import ChartState, ControlChart
from .faults import FaultCheck
from .format_1 import Format1Check
from .healthy_readings import HealthyReadings
from .mixture import Mixture

# More training readings than this add time and little else.
_MOST_CASES = 6000
_MOST_VALUES = 2_000_000
# A log is thinned to stretches of at least this many readings, which outlast the chart's memory.
_STRETCH = 250
# Rows are a log if their lag-one autocorrelation passes this.
_LOG_LIKENESS = 0.5
# A file of format 1 does not say how noisy its sensors are; the chart allows this share of σ.
_FORMAT_1_NOISE = 0.02
_KEY = "sensor_check"


class _Learned(NamedTuple):
    """What is learned from the training readings."""

    faults: FaultCheck
    chart: ControlChart


def _learn(
    readings: np.ndarray,
    errors: SensorErrors,
    mean: np.ndarray,
    gain: np.ndarray,
    *,
    nonlinear: bool,
    seed: int,
) -> _Learned:
    """Fit to standardised readings that lack the standardised ``errors``."""
    is_log = np.vdot(readings[1:], readings[:-1]) > _LOG_LIKENESS * np.vdot(readings, readings)
    most = max(_MOST_CASES, 4 * readings.shape[1])
    if len(readings) > most:
        stretches = np.arange(len(readings)) // (_STRETCH if is_log else 1)
        chosen = np.linspace(0, stretches[-1], most // (_STRETCH if is_log else 1)).round()
        readings = readings[np.isin(stretches, chosen)]
    healthy, held_out = HealthyReadings.fit(
        readings, errors, -mean * gain, nonlinear=nonlinear, is_log=bool(is_log), seed=seed
    )
    return _Learned(
        faults=FaultCheck.fit(healthy, held_out, gain),
        chart=ControlChart.fit(held_out, is_log=bool(is_log)),
    )


def _arrays_of(part: Mixture | HealthyReadings | ControlChart) -> Arrays:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True, eq=False)
class SensorCheck:
    """Fills in dead channels, and judges readings by how their channels agree.

    Attributes:
        mean: A standardised reading is (reading − mean) · gain.
        gain: Each channel's 1/σ, or 0 for one that never varied, which is ignored.
        source: What was learned, or the check of a file of format 1.
    """

    mean: np.ndarray
    gain: np.ndarray
    source: _Learned | Format1Check

    @classmethod
    def fit(
        cls,
        sensors: np.ndarray,
        *,
        mean: np.ndarray,
        gain: np.ndarray,
        errors: SensorErrors,
        nonlinear: bool,
        seed: int,
    ) -> Self:
        """Learn what healthy readings look like.

        Args:
            sensors: The training readings in their own order, shape (cases, channels).
            mean: The twin's centre of each channel.
            gain: Its 1/σ of each channel.
            errors: Those that real readings will have and ``sensors`` lacks.
            nonlinear: Whether the density may be a mixture, and not only one Gaussian.
            seed: Seeds the fit.
        """
        readings = (sensors - mean) * gain
        learned = _learn(readings, errors.scaled(gain), mean, gain, nonlinear=nonlinear, seed=seed)
        return cls(mean=mean, gain=gain, source=learned)

    @cached_property
    def _learned(self) -> _Learned:
        if isinstance(self.source, _Learned):
            return self.source
        errors = replace(SensorErrors.none(len(self.gain)), noise=_FORMAT_1_NOISE * (self.gain > 0))
        return _learn(self.source.readings, errors, self.mean, self.gain, nonlinear=True, seed=0)

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """Return what to add to a model file's header and to its arrays."""
        header: dict[str, Any] = {}
        arrays = {"mean": self.mean, "gain": self.gain}
        if isinstance(self.source, Format1Check):
            header["format_1"], own = self.source.to_parts()
            arrays |= with_prefix("format_1", own)
        else:
            faults, chart = self.source
            arrays |= {"limits": faults.limits} | with_prefix("chart", _arrays_of(chart))
            arrays |= with_prefix("healthy", _arrays_of(faults.healthy))
            arrays |= with_prefix("mixture", _arrays_of(faults.healthy.mixture))
        return {_KEY: header}, with_prefix(_KEY, arrays)

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        """Read it from the whole header and all the arrays of a model file, of any format."""
        source: _Learned | Format1Check
        if _KEY not in header:
            source = Format1Check.from_parts(header, arrays)
            return cls(mean=arrays["0.mean"], gain=arrays["0.gain"], source=source)
        header, arrays = header[_KEY], under_prefix(_KEY, arrays)
        if "format_1" in header:
            source = Format1Check.from_parts(header["format_1"], under_prefix("format_1", arrays))
        else:
            mixture = Mixture(**under_prefix("mixture", arrays))
            healthy = HealthyReadings(mixture, **under_prefix("healthy", arrays))
            source = _Learned(
                faults=FaultCheck(healthy=healthy, limits=arrays["limits"], gain=arrays["gain"]),
                chart=ControlChart(**under_prefix("chart", arrays)),
            )
        return cls(mean=arrays["mean"], gain=arrays["gain"], source=source)

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Each channel's σ, or 0 for one that is ignored."""
        return np.divide(1, self.gain, out=np.zeros_like(self.gain), where=self.gain > 0)

    def _standardised(self, readings: np.ndarray, dead: np.ndarray) -> np.ndarray:
        return np.where(dead, np.nan, (readings - self.mean) * self.gain)

    def impute(
        self, standardised: np.ndarray, dead: np.ndarray, members: np.ndarray | None = None
    ) -> np.ndarray:
        """Return standardised readings with the same channels estimated in every row.

        Args:
            standardised: Shape (rows, channels).
            dead: Marks the channels, shape (channels,).
            members: For format 1, the member of its networks to use for each row.
        """
        if isinstance(self.source, Format1Check):
            return self.source.impute(standardised, dead, members)
        return self.impute_rows(standardised, np.broadcast_to(dead, standardised.shape))[0]

    def impute_rows(
        self, standardised: np.ndarray, dead: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return standardised readings with their ``dead`` entries estimated by the mixture.

        Returns:
            The readings, and the standard deviation of each estimate, which is 0 for a live
            channel. Both have the arguments' shape, (rows, channels).
        """
        filled = standardised.copy()
        spreads = np.zeros_like(filled)
        if len(rows := np.flatnonzero(dead.any(axis=1))):
            healthy = self._learned.faults.healthy
            found = healthy.mixture.conditionals(np.where(dead[rows], np.nan, filled[rows]))
            filled[rows] = np.where(dead[rows], found.estimates, filled[rows])
            spreads[rows] = dead[rows] * found.spreads * healthy.score_scales
        return filled, spreads

    def filled(self, readings: np.ndarray, dead: np.ndarray) -> np.ndarray:
        """Return readings in the sensors' units, with their ``dead`` entries estimated."""
        standardised = self._standardised(readings, dead)
        if isinstance(self.source, Format1Check):
            estimates = self.source.filled(standardised)
        else:
            estimates, _ = self.impute_rows(standardised, dead)
        return np.where(dead, self.mean + self._deviations * estimates, readings)

    def assess(
        self,
        filled: np.ndarray,
        dead: np.ndarray,
        *,
        field: np.ndarray,
        half_width: np.ndarray,
        chart: ChartState | None,
    ) -> Assessment:
        """Return predictions together with the verdict on their readings.

        Args:
            filled: The readings in the sensors' units, shape (rows, channels).
            dead: Which of them were estimated, of the same shape.
            field: The predictions.
            half_width: Half the widths of their intervals.
            chart: The control chart's state before these readings, or None to start a log.
        """
        faults, control_chart = self._learned
        standardised = self._standardised(filled, dead)
        scored = faults.healthy.score(standardised)
        if isinstance(self.source, Format1Check):
            unusual, suspect = self.source.judge((filled - self.mean) * self.gain, dead)
        else:
            unusual, suspect = faults.judge(standardised, scored)
        statistics, chart = control_chart.advance(scored, chart)
        statistic = statistics.max(axis=1)
        return Assessment(
            field=field,
            half_width=half_width,
            dead=dead,
            unusual=unusual,
            suspect=suspect,
            residuals=scored.residuals * self._deviations,
            scores=scored.scores,
            changed=statistic > 1,
            change_statistic=statistic,
            changed_channel=np.where(statistic > 1, statistics.argmax(axis=1), -1),
            chart=chart,
        )
