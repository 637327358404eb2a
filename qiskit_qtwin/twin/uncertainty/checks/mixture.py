"""A Gaussian mixture of healthy readings, which estimates any channel from any others."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from .mixture_kernel import conditionals

LEAST_VARIANCE = 1e-6
"""Added to each standardised channel's variance, so that collinear channels stay invertible."""

FARTHEST = 1e12
"""Standardised readings are cut off here, so that their squares stay finite."""

# Expectation-maximisation gains little after this many steps, or this change in log density.
_MOST_STEPS = 30
_TOLERANCE = 0.01
# A covariance from few cases is too thin. It grows by the first number times channels / cases, and
# in every direction by the second times its mean variance / cases. Both were set on the bridge.
_INFLATION = 2.0
_SPHERICAL_SHARE = 0.03


class Conditionals(NamedTuple):
    """What the other live channels of a reading say of each channel, in standardised units.

    Attributes:
        estimates: The channel's conditional mean, shape (rows, channels).
        spreads: Its conditional standard deviation, of the same shape.
        log_without: The log density of the other live channels, of the same shape.
        log_density: That of all live channels, shape (rows,).
        distances: Their Mahalanobis distance from the likeliest component, shape (rows,).
        likeliest: That component, shape (rows,).
    """

    estimates: np.ndarray
    spreads: np.ndarray
    log_without: np.ndarray
    log_density: np.ndarray
    distances: np.ndarray
    likeliest: np.ndarray


@dataclass(frozen=True, eq=False)
class Mixture:
    """A density of standardised readings.

    Attributes:
        weights: Shape (components,); they sum to 1.
        means: Shape (components, channels).
        covariances: Shape (components, channels, channels).
    """

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def fit(cls, readings: np.ndarray, components: int, variances: np.ndarray, seed: int) -> Self:
        """Fit to complete rows, as if independent errors of those ``variances`` were added."""
        variances = variances + LEAST_VARIANCE
        if components == 1:
            covariance = np.atleast_2d(np.cov(readings.T, bias=True)) + np.diag(variances)
            return cls(np.ones(1), readings.mean(axis=0)[None], covariance[None])
        fitted = GaussianMixture(
            components,
            reg_covar=variances.min(),
            max_iter=_MOST_STEPS,
            tol=_TOLERANCE,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.fit(readings)
        identity = np.eye(len(variances))
        own = fitted.covariances_ - variances.min() * identity
        cases = (fitted.weights_ * len(readings)).clip(min=1)[:, None, None]
        mean_variance = np.einsum("kii->k", own)[:, None, None] / len(variances)
        doubt = _INFLATION * len(variances) * own + _SPHERICAL_SHARE * mean_variance * identity
        return cls(fitted.weights_, fitted.means_, own + doubt / cases + np.diag(variances))

    @classmethod
    def average(cls, mixtures: Sequence[Self]) -> Self:
        """Return the mixture whose density is the mean of theirs."""
        return cls(
            weights=np.concatenate([mixture.weights for mixture in mixtures]) / len(mixtures),
            means=np.concatenate([mixture.means for mixture in mixtures]),
            covariances=np.concatenate([mixture.covariances for mixture in mixtures]),
        )

    def as_one_gaussian(self) -> Self:
        """Return the Gaussian with the same mean and covariance."""
        mean = self.weights @ self.means
        apart = self.means - mean
        covariance = (
            np.tensordot(self.weights, self.covariances, 1) + apart.T * self.weights @ apart
        )
        return replace(self, weights=np.ones(1), means=mean[None], covariances=covariance[None])

    def widened(self, covariance: np.ndarray) -> Self:
        """Return the density of the readings plus errors of that covariance."""
        return replace(self, covariances=self.covariances + covariance)

    def of_channels(self, chosen: np.ndarray) -> Self:
        """Return the density of the channels that a mask picks."""
        covariances = self.covariances[:, chosen][:, :, chosen]
        return replace(self, means=self.means[:, chosen], covariances=covariances)

    @cached_property
    def precisions(self) -> np.ndarray:
        """The inverse of each covariance."""
        inverses = np.linalg.inv(self.covariances)
        return np.ascontiguousarray(inverses + inverses.transpose(0, 2, 1)) / 2

    @cached_property
    def _log_scales(self) -> np.ndarray:
        return np.log(self.weights) - np.linalg.slogdet(self.covariances)[1] / 2

    def conditionals(self, readings: np.ndarray) -> Conditionals:
        """Return what the channels say of each other, for rows with NaN where one is dead."""
        bounded = np.ascontiguousarray(readings.clip(-FARTHEST, FARTHEST))
        return Conditionals._make(
            conditionals(
                bounded, np.array(self.means, order="C"), self.precisions, self._log_scales
            )
        )
