"""The offsets and temperature coefficients of the sensors on one site."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ...files.surrogate_arrays import Arrays
from ...model.surrogate import Surrogate
from .drift import estimate_drifts
from .healthy_readings import HealthyReadings
from .mixture import Mixture

# A drift counts as not identified if its standard error passes this share of the channel's σ.
_UNRESOLVED = 0.05
# Keeps the joint density of channels and collinear temperatures invertible.
_TEMPERATURE_RIDGE = 1e-6
# Readings, each with a draw of the drifts' errors, that give the outputs' errors to about 2%.
_ERROR_DRAWS = 1024


@dataclass(frozen=True, eq=False)
class SiteCalibration:
    """What a site's sensors add to the truth: offsets + (temperatures − reference) · coefficients.

    Attributes:
        temperatures: The names of the temperature columns, which every reading must then have.
        reference: The temperatures at which ``offsets`` hold, shape (temperatures,).
        offsets: In the sensors' units, shape (channels,).
        coefficients: In the sensors' units for each degree, shape (temperatures, channels).
        offset_errors: The standard errors of ``offsets``. They are large where a load would give
            the same readings.
        coefficient_errors: Those of ``coefficients``.
        temperature_covariance: That of the temperatures over the period, shape (temperatures,
            temperatures).
        unresolved: Whether a channel's drift is uncertain by over 5% of the standard deviation of
            its training readings, shape (channels,).
        output_errors: The standard error that the drifts' own errors give each output, in its
            unit; shape (outputs,). The intervals allow for it.
    """

    temperatures: tuple[str, ...]
    reference: np.ndarray
    offsets: np.ndarray
    coefficients: np.ndarray
    offset_errors: np.ndarray
    coefficient_errors: np.ndarray
    temperature_covariance: np.ndarray
    unresolved: np.ndarray
    output_errors: np.ndarray

    def drifts(self, temperatures: np.ndarray) -> np.ndarray:
        """Return what the sensors add to the truth.

        Args:
            temperatures: Shape (readings, temperatures).

        Returns:
            Shape (readings, channels), in the sensors' units.
        """
        return self.offsets + (temperatures - self.reference) @ self.coefficients


def site_to_parts(site: SiteCalibration) -> tuple[list[str], Arrays]:
    """Return the temperatures' names for a model file's header, and the arrays."""
    arrays = {field.name: getattr(site, field.name) for field in fields(site)}
    return list(arrays.pop("temperatures")), arrays


def fit_site(
    healthy: HealthyReadings,
    standardised: np.ndarray,
    temperatures: np.ndarray,
    *,
    names: Sequence[str],
    reference: np.ndarray,
    known_offsets: np.ndarray,
    surrogate: Surrogate,
    typical_loads: bool,
) -> SiteCalibration:
    """Return the calibration under which a site's readings look healthy.

    Args:
        healthy: What healthy readings look like.
        standardised: The readings less ``known_offsets``, standardised, with NaN where dead.
        temperatures: Shape (readings, temperatures); all are known, and each varies.
        names: Their names.
        reference: The temperatures at which to state the offsets.
        known_offsets: What the unloaded structure read, in the sensors' units.
        surrogate: The twin's map from readings to fields.
        typical_loads: See ``estimate_drifts``.
    """
    gain = surrogate.gain
    spread = temperatures.std(axis=0)
    apart = temperatures - reference
    design = np.column_stack([np.ones(len(standardised)), apart / spread])
    found = estimate_drifts(
        healthy,
        standardised,
        design,
        gain,
        typical_loads=typical_loads,
        has_baseline=bool(known_offsets.any()),
    )
    sample = np.linspace(0, len(design) - 1, _ERROR_DRAWS).astype(int)
    corrected = healthy.score(standardised[sample] - design[sample] @ found.estimates).filled
    deviations = np.divide(1, gain, out=np.zeros_like(gain), where=gain > 0)
    per_degree = deviations / spread[:, None]
    return SiteCalibration(
        temperatures=tuple(names),
        reference=reference,
        offsets=known_offsets + found.estimates[0] * deviations,
        coefficients=found.estimates[1:] * per_degree,
        offset_errors=found.errors[0] * deviations,
        coefficient_errors=found.errors[1:] * per_degree,
        temperature_covariance=apart.T @ apart / len(apart),
        unresolved=found.errors.max(axis=0) > _UNRESOLVED,
        output_errors=_output_errors(surrogate, corrected, found.covariance),
    )


def _output_errors(
    surrogate: Surrogate, readings: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """Return each output's RMS change if standardised readings get errors of that covariance."""
    variances, axes = np.linalg.eigh(covariance)
    draws = np.random.default_rng(0).standard_normal(readings.shape)
    errors = draws * np.sqrt(variances.clip(min=0)) @ axes.T
    changes = surrogate.latent(readings + errors) - surrogate.latent(readings)
    # The triangular factor has the same sums of squares, in far fewer rows.
    outputs = np.linalg.qr(changes, mode="r") @ surrogate.decoder
    return np.sqrt(np.einsum("ij,ij->j", outputs, outputs) / len(readings))


def with_temperatures(mixture: Mixture, site: SiteCalibration, gain: np.ndarray) -> Mixture:
    """Return the joint density of the channels and the temperatures, to estimate a missing one.

    Its rows are standardised readings less their offsets, then temperatures less the reference.
    """
    components, channels = mixture.means.shape
    count = len(site.temperatures)
    effects = np.hstack([site.coefficients * gain, np.eye(count)])
    own = site.temperature_covariance
    own = own + _TEMPERATURE_RIDGE * np.diag(np.diag(own))
    covariances = np.tile(effects.T @ own @ effects, (components, 1, 1))
    covariances[:, :channels, :channels] += mixture.covariances
    means = np.hstack([mixture.means, np.zeros((components, count))])
    return Mixture(weights=mixture.weights, means=means, covariances=covariances)
