"""What healthy readings look like, and how far new ones are from that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from ...sensors.sensor_errors import SensorErrors
from .cross_validation import FOLDS, cross_validate, gain_variances
from .mixture import FARTHEST, LEAST_VARIANCE, Conditionals, Mixture

# Scatter that the training readings show in every direction is taken for noise, up to this share
# of a channel's standard deviation. More might be a load, which can last.
_MOST_NOISE_FOUND = 0.02
_NOISE_RANGE = 4.0
# The scale of the scores is matched at this quantile, which a few odd cases do not move.
_USUAL_SHARE = 0.95


class Scored(NamedTuple):
    """Standardised readings beside their estimates. Each array has shape (rows, channels).

    Attributes:
        filled: The readings, with estimates where a channel is dead.
        residuals: The readings less their estimates from the other channels; NaN where dead.
        scores: The residuals in standard deviations.
        load_shares: The share of a residual's variance that comes from the unknown loads. It lasts
            as long as they do.
        fixed_shares: The share that comes from the sensors' offsets and gains. It lasts for good.
        conditionals: What the mixture gave.
    """

    filled: np.ndarray
    residuals: np.ndarray
    scores: np.ndarray
    load_shares: np.ndarray
    fixed_shares: np.ndarray
    conditionals: Conditionals


@dataclass(frozen=True, eq=False)
class HealthyReadings:
    """A density of standardised readings, and which of its scatter comes from the sensors.

    Attributes:
        mixture: The density: the average of one mixture for each fold of the training readings.
        noise_variances: Those of the sensors' noise, shape (channels,).
        offset_variances: Those of their offsets, shape (channels,).
        gain_variances: Those that their gains add, shape (components, channels).
        score_scales: How much larger held-out residuals were than the mixture expects, shape
            (channels,).
    """

    mixture: Mixture
    noise_variances: np.ndarray
    offset_variances: np.ndarray
    gain_variances: np.ndarray
    score_scales: np.ndarray

    @classmethod
    def fit(
        cls,
        readings: np.ndarray,
        errors: SensorErrors,
        origin: np.ndarray,
        *,
        nonlinear: bool,
        is_log: bool,
        seed: int,
    ) -> tuple[Self, Scored]:
        """Fit to standardised readings; the arguments are those of ``cross_validate``.

        Returns:
            The fit, and the readings with a draw of the errors, each scored by a mixture that did
            not learn from it.
        """
        measured = errors.at_their_bound().perturb(readings, np.random.default_rng(seed), origin)
        mixtures, held_out = cross_validate(
            readings, measured, errors, origin, nonlinear=nonlinear, is_log=is_log, seed=seed
        )
        mixture = Mixture.average(mixtures)
        if len(mixtures[0].weights) == 1:
            mixture = mixture.as_one_gaussian()
            held_out = held_out._replace(likeliest=np.zeros_like(held_out.likeliest))
        gains = gain_variances(mixture, errors, origin)
        added = errors.noise**2 + errors.offset**2 + gains
        sizes = np.abs(measured - held_out.estimates) / held_out.spreads
        scales = np.quantile(sizes, _USUAL_SHARE, axis=0) / ndtri((1 + _USUAL_SHARE) / 2)
        healthy = cls(
            mixture=mixture,
            noise_variances=errors.noise**2
            + _noise_floor(mixture, added, np.abs(readings).max(axis=0) > 0),
            offset_variances=errors.offset**2,
            gain_variances=gains,
            score_scales=scales.clip(min=1),
        )
        return healthy, healthy._scored(measured, held_out)

    @property
    def first_fold(self) -> Mixture:
        """The mixture of one fold: nearly the same density, at a share of the cost."""
        own = slice(max(len(self.mixture.weights) // FOLDS, 1))
        weights = self.mixture.weights[own]
        return Mixture(
            weights=weights / weights.sum(),
            means=self.mixture.means[own],
            covariances=self.mixture.covariances[own],
        )

    def with_known_offsets(self) -> Self:
        """Return it for sensors whose offsets have been measured and taken out."""
        return replace(
            self,
            noise_variances=self.noise_variances + self.offset_variances,
            offset_variances=np.zeros_like(self.offset_variances),
        )

    def score(self, readings: np.ndarray) -> Scored:
        """Compare each channel of standardised readings, NaN where dead, with the others."""
        return self._scored(readings, self.mixture.conditionals(readings))

    def _in_residuals(self, variances: np.ndarray) -> np.ndarray:
        """Return what independent errors add to each component's residual variances."""
        precisions = self.mixture.precisions
        own = np.einsum("kii->ki", precisions)
        return (
            np.einsum("kij,kj->ki", precisions**2, np.broadcast_to(variances, own.shape)) / own**2
        )

    @cached_property
    def _noise_in_residuals(self) -> np.ndarray:
        return self._in_residuals(self.noise_variances)

    @cached_property
    def _fixed_shares(self) -> np.ndarray:
        fixed = self._in_residuals(self.offset_variances + self.gain_variances)
        return fixed * np.einsum("kii->ki", self.mixture.precisions)

    def _scored(self, readings: np.ndarray, conditionals: Conditionals) -> Scored:
        residuals = readings.clip(-FARTHEST, FARTHEST) - conditionals.estimates
        spreads = conditionals.spreads * self.score_scales
        fixed = self._fixed_shares[conditionals.likeliest]
        noise = self._noise_in_residuals[conditionals.likeliest] / spreads**2
        return Scored(
            filled=np.ascontiguousarray(conditionals.estimates + np.nan_to_num(residuals)),
            residuals=np.ascontiguousarray(residuals),
            scores=np.ascontiguousarray(residuals / spreads),
            load_shares=(1 - noise - fixed).clip(min=0),
            fixed_shares=fixed,
            conditionals=conditionals,
        )


def _noise_floor(mixture: Mixture, added: np.ndarray, varies: np.ndarray) -> float:
    """Return the variance that the training readings have even in their thinnest directions."""
    if not varies.any():
        return LEAST_VARIANCE
    own = mixture.widened(-added[:, :, None] * np.eye(len(varies))).of_channels(varies)
    variances = np.linalg.eigvalsh(own.covariances)
    thinnest = variances[:, 0]
    if len(variances) == 1:
        # Noise fills every direction that no load reaches, and the thinnest understates it.
        thinnest = variances[variances <= _NOISE_RANGE * np.abs(thinnest)].mean()
    return float(np.clip(np.median(thinnest), LEAST_VARIANCE, _MOST_NOISE_FOUND**2))
