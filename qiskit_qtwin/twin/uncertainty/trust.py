"""How far a prediction can be trusted: its interval, dead channels, and unusual readings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..model.reduction import whitening
from ..model.surrogate import Surrogate
from .bayesian_spread import posterior_spread
from .imputers import StandIns
from .intervals import conformal_rank, conformal_widths, difficulty_by_neighbours

# A reading is unusual past this quantile of the calibration cases, times this margin.
_USUAL, _MARGIN = 0.995, 1.25
# The farthest calibration case counts as at most this many times as far as the next.
_LONE_EXCESS = 1.5
_MOST_SUSPECTS = 8
_PATTERNS_KEPT = 32


@dataclass(frozen=True, eq=False)
class Assessment:
    """Predictions, a row for each reading, and what is known of their quality.

    Attributes:
        field: The prediction.
        half_width: That of its interval.
        dead: For each channel, whether it was missing and had to be estimated from the others.
        unusual: Whether the reading is unlike the training data; its interval is then no promise.
        suspect: The one channel that would explain an unusual reading, or −1.
    """

    field: np.ndarray
    half_width: np.ndarray
    dead: np.ndarray
    unusual: np.ndarray
    suspect: np.ndarray


def _patterns(dead: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Each distinct row of ``dead``, and the rows that have it."""
    rows: dict[bytes, list[int]] = {}
    for index, pattern in enumerate(dead):
        rows.setdefault(pattern.tobytes(), []).append(index)
    return ((dead[own[0]], np.array(own)) for own in rows.values())


@dataclass(eq=False)
class Trust:
    """A twin's calibration cases, and all that follows from them.

    Attributes:
        readings: The standardised readings of those cases.
        truths: Their fields, as coefficients of the decoder.
        members: For each, the member of the networks that did not train on it.
        beyond: Each output's standard deviation outside the decoder's span.
        log_std: The widths of the Bayesian posterior, or empty if neighbours give the spread.
        caps_lone_case: Whether one odd case is kept from raising the limits of usual readings.
            Twins of file format 1 were calibrated without that.
    """

    surrogate: Surrogate
    stand_ins: StandIns
    readings: np.ndarray
    truths: np.ndarray
    members: np.ndarray
    beyond: np.ndarray
    log_std: np.ndarray
    caps_lone_case: bool = True
    _known: dict[tuple[bytes, float], Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def filled(self, readings: np.ndarray, dead: np.ndarray) -> np.ndarray:
        """The readings with their ``dead`` entries estimated from the others."""
        surrogate, filled = self.surrogate, readings.copy()
        scale = np.divide(
            1, surrogate.gain, out=np.zeros_like(surrogate.gain), where=surrogate.gain > 0
        )
        for pattern, rows in _patterns(dead):
            if pattern.any():
                estimate = self.stand_ins.fill(
                    surrogate.standardise(np.where(pattern, 0, readings[rows])), pattern
                )
                filled[np.ix_(rows, pattern)] = (surrogate.mean + scale * estimate)[:, pattern]
        return filled

    def _calibrated(self, dead: np.ndarray, coverage: float) -> Any:
        """Calibrates with the same channels dead, so that the intervals still cover."""
        if (key := (dead.tobytes(), coverage)) not in self._known:
            conformal_rank(len(self.readings), coverage)  # Fail before neighbours are sought.
            filled, decoder = (
                self.stand_ins.fill(self.readings, dead, self.members),
                self.surrogate.decoder,
            )
            errors = self.surrogate.latent(filled, self.members) - self.truths
            if len(self.log_std):
                difficulty: Any = partial(posterior_spread, self.surrogate.network, self.log_std)
                own = difficulty(filled)
            else:
                sizes = (
                    np.einsum("ij,ij->i", errors @ (decoder @ decoder.T), errors).clip(min=0) ** 0.5
                )
                mixing = np.zeros((len(dead), max((~dead).sum(), 1)))
                mixing[~dead] = whitening(filled[:, ~dead]) if not dead.all() else 0
                difficulty, own = difficulty_by_neighbours(filled, sizes, mixing)
            if len(self._known) >= _PATTERNS_KEPT:
                self._known.clear()
            self._known[key] = (
                difficulty,
                conformal_widths(errors, decoder, self.beyond, own, coverage),
            )
        return self._known[key]

    def half_widths(self, filled: np.ndarray, dead: np.ndarray, coverage: float) -> np.ndarray:
        """For each reading and output."""
        widths, sizes = np.empty((len(filled), len(self.beyond))), np.empty((len(filled), 1))
        for pattern, rows in _patterns(dead):
            difficulty, widths[rows] = self._calibrated(pattern, coverage)
            sizes[rows, 0] = difficulty(self.surrogate.standardise(filled[rows]))
        widths *= sizes
        widths += 1e-12 * np.abs(self.surrogate.offset)  # A constant output is rounded.
        return widths

    def _measures(self, standardised: np.ndarray, members: np.ndarray | None = None) -> np.ndarray:
        """Each channel's surprise, and the Mahalanobis distance from the training data."""
        distance = (
            np.einsum("ij,ij->i", standardised @ self.stand_ins.precision, standardised).clip(min=0)
            ** 0.5
        )
        return np.c_[self.stand_ins.surprises(standardised, members), distance]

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
        standardised = self.surrogate.standardise(filled)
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
