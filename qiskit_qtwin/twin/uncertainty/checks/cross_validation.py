"""Choosing and fitting the mixture by cross-validation, which also gives honest residuals."""

from typing import NamedTuple

import numpy as np

from ...sensors.sensor_errors import SensorErrors
from .mixture import Conditionals, Mixture

FOLDS = 4
# More components gained nothing on the bridge, and each costs time for every reading.
_COMPONENTS = (2, 4, 8, 16)
_MOST_COVARIANCE_ENTRIES = 4096
_CASES_PER_DIMENSION = 4
# The gain in mean log density for which twice the components are worth having.
_WORTHWHILE_GAIN = 0.05
# Variances to try adding to a single Gaussian, whose covariance overfits if cases are few.
_RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


class CrossValidated(NamedTuple):
    """Mixtures that each left out one fold of the rows.

    Attributes:
        mixtures: One for each fold.
        conditionals: Those of every row, by the mixture that left it out. ``likeliest`` counts
            through the components of all folds.
    """

    mixtures: list[Mixture]
    conditionals: Conditionals

    @property
    def log_density(self) -> float:
        """The mean over the rows."""
        return float(self.conditionals.log_density.mean())


def gain_variances(mixture: Mixture, errors: SensorErrors, origin: np.ndarray) -> np.ndarray:
    """Return the variance that gain errors add, shape (components, channels)."""
    own = np.einsum("kii->ki", mixture.covariances)
    return errors.gain**2 * (np.square(mixture.means - origin) + own)


def _validated(mixtures: list[Mixture], readings: np.ndarray, folds: np.ndarray) -> CrossValidated:
    parts = []
    for fold, mixture in enumerate(mixtures):
        part = mixture.conditionals(readings[folds == fold])
        parts.append(part._replace(likeliest=part.likeliest + fold * len(mixture.weights)))
    order = np.argsort(np.argsort(folds, kind="stable"))
    columns = (np.concatenate(column)[order] for column in zip(*parts, strict=True))
    return CrossValidated(mixtures, Conditionals._make(columns))


def cross_validate(
    exact: np.ndarray,
    measured: np.ndarray,
    errors: SensorErrors,
    origin: np.ndarray,
    *,
    nonlinear: bool,
    is_log: bool,
    seed: int,
) -> CrossValidated:
    """Return the mixtures with as many components as held-out readings bear out.

    Args:
        exact: Standardised training readings, shape (cases, channels).
        measured: The same with a draw of the errors.
        errors: Those that ``exact`` lacks, standardised.
        origin: The all-zero reading, standardised.
        nonlinear: Whether more than one component may be used.
        is_log: Whether neighbouring rows are near copies. Folds are then stretches of time.
        seed: Seeds the folds and the fits.
    """
    count, channels = exact.shape
    fold_count = min(FOLDS, count)
    folds = np.arange(count) * fold_count // count
    if not is_log:
        folds = np.random.default_rng(seed).permutation(folds)

    def fitted(components: int) -> CrossValidated:
        mixtures = []
        for fold in range(fold_count):
            mixture = Mixture.fit(
                exact[folds != fold], components, errors.noise**2 + errors.offset**2, seed + fold
            )
            added = gain_variances(mixture, errors, origin)
            mixtures.append(mixture.widened(added[:, :, None] * np.eye(channels)))
        return _validated(mixtures, measured, folds)

    best = plain = fitted(1)
    for ridge in _RIDGES if count < _CASES_PER_DIMENSION**2 * channels else ():
        if ridge > np.median(errors.noise) ** 2:
            widened = [mixture.widened(ridge * np.eye(channels)) for mixture in plain.mixtures]
            best = max(best, _validated(widened, measured, folds), key=lambda c: c.log_density)
    for components in _COMPONENTS if nonlinear else ():
        if (
            components * channels** 2 > _MOST_COVARIANCE_ENTRIES
            or count < _CASES_PER_DIMENSION * components * (channels + 1)
        ):
            break
        candidate = fitted(components)
        if candidate.log_density < best.log_density + _WORTHWHILE_GAIN:
            break
        best = candidate
    return best
