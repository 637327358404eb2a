"""Prediction intervals for each reading and output, also where channels are dead."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..model.surrogate import Surrogate
from .bayesian_spread import PosteriorSpread
from .calibration import Calibration
from .checks.sensor_check import SensorCheck
from .conformal import conformal_quantiles, conformal_rank
from .difficulty import Difficulty

Outputs: TypeAlias = np.ndarray | slice
"""The indices of some outputs, or a slice of them."""

ROUNDING = 1e-12
"""The share of an output's mean by which even a constant one may be off."""

# Each pair of dead channels is calibrated on its own if there are no more pairs than this. Random
# gaps would otherwise ask for a calibration with nearly every reading.
_MOST_PAIRS = 64
# A log's slow error is the RMS of its mean errors over this many stretches of time.
_STRETCHES = 8
# A log shows its drift only once or twice, so a quantile understates it. With this many slow errors
# more, outputs that wander at random are covered 94% of the time for as long again as the log
# lasted, in simulation. A steady drift needs half as many.
_SLOW_ERRORS_AHEAD = 3.0
_SENSITIVITY_CASES = 32
_SCORES_AT_ONCE = 1 << 20
_MOST_QUANTILES_KEPT = 1 << 24

_Loss: TypeAlias = tuple[int, ...] | int
"""The channels that are dead, or only their number."""


def rows_by_pattern(dead: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each distinct row of a boolean table, with the indices of the rows that equal it."""
    rows: dict[bytes, list[int]] = {}
    for index, pattern in enumerate(dead):
        rows.setdefault(pattern.tobytes(), []).append(index)
    return ((dead[own[0]], np.array(own)) for own in rows.values())


@dataclass(eq=False)
class Intervals:
    """Conformal intervals that widen with the difficulty of a reading.

    Output j of a reading of difficulty d has the half-width
    ``quantile[j] * sqrt((d * usual_error[j])**2 + imputation_error[j]**2)``.

    The last term is zero unless channels are dead. The quantile comes from the calibration cases,
    with the same channels dead, and is worked out when it is first needed. After a log, the
    half-width also allows for as much drift again as the log showed.

    Attributes:
        surrogate: The twin's map from readings to fields.
        check: Imputes dead channels.
        calibration: The cases that the twin did not learn from.
        posterior_std: The standard deviation of each weight of the network; empty if neighbours'
            errors give the spread.
    """

    surrogate: Surrogate
    check: SensorCheck
    calibration: Calibration
    posterior_std: np.ndarray

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def cases(self) -> int:
        """How many cases calibrate the intervals."""
        return self.calibration.cases

    def half_widths(
        self, filled: np.ndarray, dead: np.ndarray, coverage: float, outputs: Outputs
    ) -> np.ndarray:
        """Return the half-width of each prediction interval.

        Args:
            filled: Readings with their dead channels imputed, shape (readings, channels).
            dead: Which entries those were, of the same shape.
            coverage: The share of cases that each output's interval should hold.
            outputs: The outputs that are wanted.

        Returns:
            Shape (readings, outputs), in the outputs' units.

        Raises:
            ValueError: If there are too few calibration cases for that coverage.
        """
        quantiles = self._quantiles((), coverage)[outputs]
        standardised = self.surrogate.standardise(filled)
        difficulty = self._difficulty(standardised)
        widths = np.outer(difficulty, quantiles * self._usual_error[outputs])
        if len(gapped := np.flatnonzero(dead.any(axis=1))):
            _, imputed_std = self.check.impute_rows(standardised[gapped], dead[gapped])
            for loss, among in self._rows_by_loss(dead[gapped]).items():
                scales = self._scales(difficulty[gapped[among]], imputed_std[among], outputs)
                scales *= self._quantiles(loss, coverage)[outputs]
                widths[gapped[among]] = scales
        widths += self._allowance[outputs]
        return widths

    def _rows_by_loss(self, dead: np.ndarray) -> dict[_Loss, list[int]]:
        most_named = 2 if math.comb(dead.shape[1], 2) <= _MOST_PAIRS else 1
        rows: dict[_Loss, list[int]] = {}
        for pattern, own in rows_by_pattern(dead):
            channels = tuple(np.flatnonzero(pattern).tolist())
            loss = channels if len(channels) <= most_named else len(channels)
            rows.setdefault(loss, []).extend(own.tolist())
        return rows

    def _scales(
        self, difficulty: np.ndarray, imputed_std: np.ndarray | None, outputs: Outputs
    ) -> np.ndarray:
        """Return the error to expect of each row and output, up to the quantile."""
        if imputed_std is None:
            return np.outer(difficulty, self._usual_error[outputs])
        variances = np.c_[difficulty, imputed_std] ** 2 @ self._variance_terms[:, outputs]
        return np.sqrt(variances, out=variances)

    @cached_property
    def _errors(self) -> np.ndarray:
        """Those of the calibration rows, as coefficients of the decoder."""
        return self.surrogate.latent(self.calibration.readings) - self.calibration.truths

    def _mean_squares(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each output's mean square over some rows of coefficients."""
        fields = np.linalg.qr(coefficients, mode="r") @ self.surrogate.decoder
        return np.einsum("ij,ij->j", fields, fields) / len(coefficients)

    @cached_property
    def _usual_error(self) -> np.ndarray:
        """Each output's RMS error."""
        return np.sqrt(self._mean_squares(self._errors) + self.calibration.truncation_error**2)

    @cached_property
    def _allowance(self) -> np.ndarray:
        """What each output's half-width gains for rounding and, after a log, for further drift."""
        allowance = ROUNDING * np.abs(self.surrogate.offset.reshape(-1))
        if self.calibration.is_log:
            stretches = np.array_split(self._errors, _STRETCHES)
            slow_errors = np.array([stretch.mean(axis=0) for stretch in stretches])
            allowance += _SLOW_ERRORS_AHEAD * np.sqrt(self._mean_squares(slow_errors))
        return allowance

    @cached_property
    def _difficulty(self) -> Difficulty:
        # Each output counts by its own usual error, so that pascals do not drown metres.
        weighted = self.surrogate.decoder / np.where(self._usual_error, self._usual_error, 1)
        metric = np.transpose(np.linalg.qr(weighted.T, mode="r"))
        sizes = np.linalg.norm(self._errors @ metric, axis=1)
        spread = None
        if len(self.posterior_std):
            of_modes = metric[len(self.surrogate.mean) :]
            spread = PosteriorSpread(self.surrogate.network, self.posterior_std, of_modes)
        return Difficulty(self.calibration, sizes, spread)

    @cached_property
    def _variance_terms(self) -> np.ndarray:
        """Each output's squared error for a difficulty of 1, then for each channel off by 1."""
        readings = self.calibration.readings
        readings = readings[:: math.ceil(len(readings) / _SENSITIVITY_CASES)]
        intact = self.surrogate.latent(readings)
        terms = [self._usual_error**2]
        for lost in np.eye(readings.shape[1], dtype=bool):
            filled, _ = self.check.impute_rows(readings, np.tile(lost, (len(readings), 1)))
            step = np.square(filled - readings)[:, lost].mean()
            terms.append(self._mean_squares(self.surrogate.latent(filled) - intact) / (step or 1))
        return np.array(terms)

    @cached_property
    def _known(self) -> dict[tuple[_Loss, float], np.ndarray]:
        return {}

    def _quantiles(self, loss: _Loss, coverage: float) -> np.ndarray:
        quantiles = self._known.get((loss, coverage))
        if quantiles is None:
            conformal_rank(self.cases, coverage)  # Fail before neighbours are sought.
            quantiles = self._calibrate(loss, coverage)
            if len(self._known) * len(quantiles) > _MOST_QUANTILES_KEPT:
                self._known.clear()
            self._known[loss, coverage] = quantiles
        return quantiles

    def _calibrate(self, loss: _Loss, coverage: float) -> np.ndarray:
        calibration = self.calibration
        errors = self._errors
        difficulty = self._difficulty.own
        imputed_std = None
        if loss:
            first_draw = calibration.readings[: self.cases]  # There may be many losses to wait for.
            filled, imputed_std = self.check.impute_rows(first_draw, self._masks(loss))
            errors = self.surrogate.latent(filled) - calibration.truths[: self.cases]
            difficulty = self._difficulty.of_altered_cases(filled)
        # A log is mostly quiet. Its few loaded rows matter most, and must be covered as well.
        weights = difficulty if calibration.is_log else None
        unit_normal = np.random.default_rng(0).standard_normal(len(errors))
        step = max(_SCORES_AT_ONCE // len(errors), 1)
        quantiles = []
        for start in range(0, len(self._usual_error), step):
            part = slice(start, start + step)
            decoder = np.vstack(
                [self.surrogate.decoder[:, part], calibration.truncation_error[part]]
            )
            scores = np.abs(decoder.T @ np.c_[errors, unit_normal].T)
            scales = self._scales(difficulty, imputed_std, part).T
            np.divide(scores, scales, out=scores, where=scales > 0)
            quantiles.append(conformal_quantiles(scores, self.cases, coverage, weights))
        return np.concatenate(quantiles)

    def _masks(self, loss: _Loss) -> np.ndarray:
        """Return the dead channels of each calibration case: those named, or so many at random."""
        rows = self.cases
        channels = len(self.surrogate.mean)
        if isinstance(loss, tuple):
            return np.tile(np.isin(np.arange(channels), loss), (rows, 1))
        masks = np.tile(np.arange(channels) < loss, (rows, 1))
        return np.random.default_rng(0).permuted(masks, axis=1)
