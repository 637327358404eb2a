"""All that a twin knows of its sensors alone: it fills in dead channels, and finds faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...files.surrogate_arrays import Arrays, under_prefix, with_prefix
from ...model.surrogate import Surrogate
from ...sensors.sensor_errors import SensorErrors
from ...version1.checks import Format1Check
from ..assessment import Assessment
from .control_chart import ChartState
from .learned_checks import LearnedChecks
from .mixture import Mixture
from .site import SiteCalibration, fit_site, site_to_parts, with_temperatures

# A file of format 1 does not say how noisy its sensors are; the chart allows this share of σ.
_FORMAT_1_NOISE = 0.02
# The chart's allowance is set by at most this many of a site's latest readings.
_MOST_SITE_READINGS = 100_000
_KEY = "sensor_check"


@dataclass(frozen=True, eq=False)
class SensorCheck:
    """Fills in dead channels, and judges readings by how their channels agree.

    Attributes:
        mean: A standardised reading is (reading − mean) · gain.
        gain: Each channel's 1/σ, or 0 for one that never varied, which is ignored.
        source: What was learned, or the check of a file of format 1.
        site: The drifts to take out of each reading, if they have been learned.
        site_allowance: The control chart's allowance for the wander that the site showed.
    """

    mean: np.ndarray
    gain: np.ndarray
    source: LearnedChecks | Format1Check
    site: SiteCalibration | None = None
    site_allowance: np.ndarray = field(default_factory=lambda: np.empty(0))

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
        learned = LearnedChecks.fit(
            readings, errors.scaled(gain), mean, gain, nonlinear=nonlinear, seed=seed
        )
        return cls(mean=mean, gain=gain, source=learned)

    @cached_property
    def _trained(self) -> LearnedChecks:
        if isinstance(self.source, LearnedChecks):
            return self.source
        errors = replace(SensorErrors.none(len(self.gain)), noise=_FORMAT_1_NOISE * (self.gain > 0))
        return LearnedChecks.fit(
            self.source.readings, errors, self.mean, self.gain, nonlinear=True, seed=0
        )

    @cached_property
    def _learned(self) -> LearnedChecks:
        if self.site is None:
            return self._trained
        return self._trained.on_site(self.site_allowance, self.site.offsets.tobytes())

    def calibrated(
        self,
        sensors: np.ndarray,
        temperatures: np.ndarray,
        *,
        names: Sequence[str],
        reference: np.ndarray,
        known_offsets: np.ndarray,
        surrogate: Surrogate,
        typical_loads: bool,
    ) -> Self:
        """Return the check for the site that gave this healthy log; see ``fit_site``."""
        trained = self._trained.on_site(self._trained.chart.allowance)
        healthy = trained.faults.healthy
        dead = np.isnan(sensors)
        site = fit_site(
            healthy,
            self._standardised(sensors - known_offsets, dead),
            temperatures,
            names=names,
            reference=reference,
            known_offsets=known_offsets,
            surrogate=surrogate,
            typical_loads=typical_loads,
        )
        log = self._standardised(sensors - site.drifts(temperatures), dead)[-_MOST_SITE_READINGS:]
        allowance = trained.chart.allowing(healthy.score(log)).allowance
        return replace(self, site=site, site_allowance=allowance)

    @cached_property
    def _with_temperatures(self) -> Mixture:
        assert self.site is not None
        return with_temperatures(self._learned.faults.healthy.mixture, self.site, self.gain)

    def corrected(self, sensors: np.ndarray, temperatures: np.ndarray) -> np.ndarray:
        """Return readings less the site's drifts. A missing temperature is estimated first."""
        if self.site is None:
            return sensors
        if len(rows := np.flatnonzero(np.isnan(temperatures).any(axis=1))):
            channels = (sensors[rows] - self.site.offsets - self.mean) * self.gain
            joint = np.hstack([channels, temperatures[rows] - self.site.reference])
            estimates = self._with_temperatures.conditionals(joint).estimates
            joint = np.where(np.isnan(joint), estimates, joint)
            temperatures = temperatures.copy()
            temperatures[rows] = self.site.reference + joint[:, len(self.gain) :]
        return sensors - self.site.drifts(temperatures)

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """Return what to add to a model file's header and to its arrays."""
        header: dict[str, Any] = {}
        arrays = {"mean": self.mean, "gain": self.gain}
        if isinstance(self.source, Format1Check):
            header["format_1"], own = self.source.to_parts()
            arrays |= with_prefix("format_1", own)
        else:
            arrays |= self.source.to_arrays()
        if self.site is not None:
            header["temperatures"], own = site_to_parts(self.site)
            arrays |= with_prefix("site", own) | {"site_allowance": self.site_allowance}
        return {_KEY: header}, with_prefix(_KEY, arrays)

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        """Read it from the whole header and all the arrays of a model file, of any format."""
        source: LearnedChecks | Format1Check
        if _KEY not in header:
            source = Format1Check.from_parts(header, arrays)
            return cls(mean=arrays["0.mean"], gain=arrays["0.gain"], source=source)
        header, arrays = header[_KEY], under_prefix(_KEY, arrays)
        if "format_1" in header:
            source = Format1Check.from_parts(header["format_1"], under_prefix("format_1", arrays))
        else:
            source = LearnedChecks.from_arrays(arrays, arrays["gain"])
        check = cls(mean=arrays["mean"], gain=arrays["gain"], source=source)
        if "temperatures" not in header:
            return check
        site = SiteCalibration(tuple(header["temperatures"]), **under_prefix("site", arrays))
        return replace(check, site=site, site_allowance=arrays["site_allowance"])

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
        # A large change takes several channels' statistics to their ceiling; scores rank those.
        past_limit = np.where(statistics > 1, np.nan_to_num(np.abs(scored.scores)), -1)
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
            changed_channel=np.where(statistic > 1, past_limit.argmax(axis=1), -1),
            chart=chart,
        )
