"""The fault check and the control chart, fitted together to a twin's training readings."""

from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from ...files.surrogate_arrays import Arrays, under_prefix, with_prefix
from ...sensors.sensor_errors import SensorErrors
from .control_chart import ControlChart
from .faults import FaultCheck
from .healthy_readings import HealthyReadings
from .mixture import Mixture

# More training readings than the larger of these add time and little else.
_MOST_CASES = 6000
_MOST_CASES_PER_CHANNEL = 16
# A long log is thinned to stretches of this many readings, which outlast the chart's memory.
_STRETCH = 250
# Rows are a log if their lag-one autocorrelation passes this.
_LOG_LIKENESS = 0.5


def _thinned(readings: np.ndarray, stretch: int) -> np.ndarray:
    most = max(_MOST_CASES, _MOST_CASES_PER_CHANNEL * readings.shape[1])
    if len(readings) <= most:
        return readings
    stretches = np.arange(len(readings)) // stretch
    return readings[np.isin(stretches, np.linspace(0, stretches[-1], most // stretch).round())]


def _arrays_of(part: Mixture | HealthyReadings | ControlChart) -> Arrays:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


class LearnedChecks(NamedTuple):
    """The check of single readings, and that of a log."""

    faults: FaultCheck
    chart: ControlChart

    @classmethod
    def fit(
        cls,
        readings: np.ndarray,
        errors: SensorErrors,
        mean: np.ndarray,
        gain: np.ndarray,
        *,
        nonlinear: bool,
        seed: int,
    ) -> "LearnedChecks":
        """Fit to readings that lack ``errors``; both are standardised by ``mean`` and ``gain``."""
        likeness = np.vdot(readings[1:], readings[:-1])
        is_log = bool(likeness > _LOG_LIKENESS * np.vdot(readings, readings))
        healthy, held_out = HealthyReadings.fit(
            _thinned(readings, _STRETCH if is_log else 1),
            errors,
            origin=-mean * gain,
            nonlinear=nonlinear,
            is_log=is_log,
            seed=seed,
        )
        return cls(
            faults=FaultCheck.fit(healthy, held_out, gain),
            chart=ControlChart.fit(held_out, is_log=is_log),
        )

    def on_site(self, allowance: np.ndarray, site: bytes = b"") -> "LearnedChecks":
        """Return the checks for sensors whose offsets are taken out, with the chart's allowance."""
        return LearnedChecks(
            faults=replace(self.faults, healthy=self.faults.healthy.with_known_offsets()),
            chart=replace(self.chart, allowance=allowance, site=site),
        )

    def to_arrays(self) -> Arrays:
        """Return all that was learned, by name."""
        healthy = self.faults.healthy
        return (
            {"limits": self.faults.limits}
            | with_prefix("chart", _arrays_of(self.chart))
            | with_prefix("healthy", _arrays_of(healthy))
            | with_prefix("mixture", _arrays_of(healthy.mixture))
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, gain: np.ndarray) -> "LearnedChecks":
        """Return the checks whose arrays ``to_arrays`` gave."""
        mixture = Mixture(**under_prefix("mixture", arrays))
        healthy = HealthyReadings(mixture, **under_prefix("healthy", arrays))
        return cls(
            faults=FaultCheck(healthy=healthy, limits=arrays["limits"], gain=gain),
            chart=ControlChart(**under_prefix("chart", arrays), site=b""),
        )
