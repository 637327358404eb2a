"""The intervals of twins that were saved in file format 1, exactly as that release gave them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.spatial import KDTree

from ...nn import bayesian
from ..model.reduction import whitening
from ..model.surrogate import Surrogate
from ..uncertainty.checks.sensor_check import SensorCheck
from ..uncertainty.conformal import conformal_rank
from ..uncertainty.intervals import ROUNDING, Outputs, rows_by_pattern

FORMAT_1_ARRAYS = ("readings", "truths", "members", "beyond", "log_std")
"""The attributes that a model file holds."""

_NEIGHBOURS = 16
_USUAL_DISTANCE_QUANTILE = 0.9
_EASIEST = 0.05
_POSTERIOR_DRAWS = 16
_OUTPUTS_AT_ONCE = 2048
_PATTERNS_KEPT = 32
_TINY = 1e-300

_Difficulty = Callable[[np.ndarray], np.ndarray]


@dataclass(eq=False)
class Format1Intervals:
    """Conformal intervals from the validation cases of the network's members.

    Attributes:
        surrogate: The twin's map from readings to fields.
        check: Imputes dead channels.
        readings: The standardised readings of those cases.
        truths: Their fields, as coefficients of the decoder.
        members: For each, the member of the networks that did not train on it.
        beyond: Each output's truncation error.
        log_std: The widths of the Bayesian posterior, or empty if neighbours give the spread.
    """

    surrogate: Surrogate
    check: SensorCheck
    readings: np.ndarray
    truths: np.ndarray
    members: np.ndarray
    beyond: np.ndarray
    log_std: np.ndarray
    _known: dict[tuple[bytes, float], tuple[_Difficulty, np.ndarray]] = field(
        default_factory=dict, init=False, repr=False
    )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known": {}}

    @property
    def cases(self) -> int:
        """How many cases calibrate the intervals."""
        return len(self.readings)

    def half_widths(
        self, filled: np.ndarray, dead: np.ndarray, coverage: float, outputs: Outputs
    ) -> np.ndarray:
        """Return the half-width of each prediction interval; see ``Intervals.half_widths``."""
        offset = self.surrogate.offset.reshape(-1)[outputs]
        widths = np.empty((len(filled), len(offset)))
        sizes = np.empty((len(filled), 1))
        for pattern, rows in rows_by_pattern(dead):
            difficulty, quantiles = self._calibrated(pattern, coverage)
            widths[rows] = quantiles[outputs]
            sizes[rows, 0] = difficulty(self.surrogate.standardise(filled[rows]))
        widths *= sizes
        widths += ROUNDING * np.abs(offset)
        return widths

    def _calibrated(self, dead: np.ndarray, coverage: float) -> tuple[_Difficulty, np.ndarray]:
        """Calibrate with the same channels dead, so that the intervals still cover."""
        key = dead.tobytes(), coverage
        if known := self._known.get(key):
            return known
        rank = conformal_rank(self.cases, coverage)
        filled = self.check.impute(self.readings, dead, self.members)
        errors = self.surrogate.latent(filled, self.members) - self.truths
        difficulty: _Difficulty
        if len(self.log_std):
            difficulty = self._posterior_spread
            own = difficulty(filled)
        else:
            difficulty, own = self._by_neighbours(filled, errors, dead)
        if len(self._known) >= _PATTERNS_KEPT:
            self._known.clear()
        known = self._known[key] = difficulty, self._quantiles(errors, own, rank)
        return known

    def _by_neighbours(
        self, filled: np.ndarray, errors: np.ndarray, dead: np.ndarray
    ) -> tuple[_Difficulty, np.ndarray]:
        """Return the nearest cases' mean error, raised where they are far, and each case's own."""
        gram = self.surrogate.decoder @ self.surrogate.decoder.T
        sizes = np.einsum("ij,ij->i", errors @ gram, errors).clip(min=0) ** 0.5
        mixing = np.zeros((len(dead), max((~dead).sum(), 1)))
        mixing[~dead] = whitening(filled[:, ~dead]) if not dead.all() else 0
        tree = KDTree(filled @ mixing)
        count = min(_NEIGHBOURS, len(filled) - 1)
        own_distances, own_nearest = tree.query(tree.data, range(2, count + 2))
        usual = np.quantile(own_distances[:, 0], _USUAL_DISTANCE_QUANTILE) or 1

        def combine(distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
            local = sizes[nearest].mean(axis=1) + _EASIEST * sizes.mean() + _TINY
            return local * np.hypot(1, distances[:, 0] / usual)

        def difficulty(readings: np.ndarray) -> np.ndarray:
            distances, nearest = tree.query(readings @ mixing, range(1, count + 1))
            return combine(distances, nearest)

        return difficulty, combine(own_distances, own_nearest)

    def _posterior_spread(self, standardised: np.ndarray) -> np.ndarray:
        network = self.surrogate.network
        posterior = bayesian(copy.deepcopy(network).requires_grad_())
        posterior.get_parameter("log_std").data = torch.tensor(self.log_std)
        encoded = torch.from_numpy(network.encode(standardised))
        draws = posterior.predict(encoded, samples=_POSTERIOR_DRAWS, seed=0)
        return draws.samples.mean(1).var(0).sum(-1).sqrt().numpy() + _TINY

    def _quantiles(self, errors: np.ndarray, difficulty: np.ndarray, rank: int) -> np.ndarray:
        rng = np.random.default_rng(0)
        quantiles = []
        for start in range(0, len(self.beyond), _OUTPUTS_AT_ONCE):
            part = slice(start, start + _OUTPUTS_AT_ONCE)
            residuals = errors @ self.surrogate.decoder[:, part]
            residuals += self.beyond[part] * rng.standard_normal(residuals.shape)
            scores = np.abs(residuals) / difficulty[:, None]
            quantiles.append(np.partition(scores, rank - 1, axis=0)[rank - 1])
        return np.concatenate(quantiles)
