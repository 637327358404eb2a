"""How far a prediction can be trusted: its interval."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..model.reduction import whitening
from ..model.surrogate import Surrogate
from .assessment import Assessment as Assessment
from .bayesian_spread import posterior_spread
from .intervals import conformal_rank, conformal_widths, difficulty_by_neighbours
from .sensor_check import SensorCheck

_PATTERNS_KEPT = 32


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
    """

    surrogate: Surrogate
    check: SensorCheck
    readings: np.ndarray
    truths: np.ndarray
    members: np.ndarray
    beyond: np.ndarray
    log_std: np.ndarray
    _known: dict[tuple[bytes, float], Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def _calibrated(self, dead: np.ndarray, coverage: float) -> Any:
        """Calibrates with the same channels dead, so that the intervals still cover."""
        if (key := (dead.tobytes(), coverage)) not in self._known:
            conformal_rank(len(self.readings), coverage)  # Fail before neighbours are sought.
            filled, decoder = (
                self.check.impute(self.readings, dead, self.members),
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
