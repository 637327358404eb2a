"""A user's readings with their temperatures: checked, and corrected or learned from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...io.cases.annotated import in_units, stated_units
from ..uncertainty.checks.sensor_check import SensorCheck
from ..validation import readings, unmasked
from .unloaded import unloaded_means

if TYPE_CHECKING:
    from ..regressor import QMLPRegressor

_FEWEST_READINGS = 30
# The drifts come from one dense linear system; these keep it within seconds and 2 GB.
_MOST_TEMPERATURES = 32
_MOST_UNKNOWNS = 8192


def _has_names(table: object) -> bool:
    return isinstance(table, pd.DataFrame) and any(isinstance(c, str) for c in table.columns)


def _split(
    twin: "QMLPRegressor", X: ArrayLike, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the checked channels, and the temperatures: by name, or else the last columns."""
    if not names:
        sensors = readings(twin, X, allow_nan=True)
        return sensors, sensors[:, :0]
    if isinstance(X, pd.DataFrame) and _has_names(X):
        if absent := [name for name in names if name not in X.columns]:
            raise ValueError(
                f"The readings lack the temperature {absent[0]!r}; their columns are "
                f"{', '.join(map(str, X.columns[:20]))}."
            )
        temperatures = in_units(X, twin.units_)[list(names)].to_numpy(float, na_value=np.nan)
        channels = X.drop(columns=list(names))
        if not hasattr(twin, "feature_names_in_"):
            channels = channels.to_numpy(float)
    else:
        values = np.asarray(unmasked(X), dtype=float)
        if values.shape[1:] != (twin.n_features_in_ + len(names),):
            raise ValueError(
                f"Expected rows of {twin.n_features_in_} channels and then {', '.join(names)}; "
                f"got shape {values.shape}."
            )
        channels, temperatures = np.hsplit(values, [twin.n_features_in_])
    if (infinite := np.isinf(temperatures)).any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(
            f"The readings hold infinity in row {row} (from 0), column {names[column]!r}."
        )
    return readings(twin, channels, allow_nan=True), temperatures


def corrected_readings(twin: "QMLPRegressor", X: ArrayLike) -> np.ndarray:
    """Return float64 rows of the twin's channels, less the drifts of its site, if it has one.

    Raises:
        ValueError: If a channel or a temperature is absent, or a value infinite.
    """
    if not hasattr(twin, "trust_") or (site := twin.site_) is None:
        return readings(twin, X, allow_nan=True)
    sensors, temperatures = _split(twin, X, site.temperatures)
    return twin.trust_.check.corrected(sensors, temperatures)


def _check_names(twin: "QMLPRegressor", names: list[str]) -> None:
    if taken := [n for n in names if n in twin.channel_labels() or names.count(n) > 1]:
        raise ValueError(f"The temperature {taken[0]!r} is named twice, or is a channel already.")
    unknowns = (len(names) + 1) * twin.n_features_in_
    if len(names) > _MOST_TEMPERATURES or unknowns > _MOST_UNKNOWNS:
        raise ValueError(
            f"Got {len(names)} temperatures and {unknowns:,} drifts to learn; the limits are "
            f"{_MOST_TEMPERATURES} and {_MOST_UNKNOWNS:,}."
        )


def _check_period(sensors: np.ndarray, temperatures: np.ndarray, names: list[str]) -> None:
    if len(sensors) < _FEWEST_READINGS:
        raise ValueError(
            f"A calibration needs {_FEWEST_READINGS} readings{' with temperatures' * bool(names)}, "
            f"and got {len(sensors)}."
        )
    if (is_constant := np.ptp(temperatures, axis=0) == 0).any():
        raise ValueError(
            f"{names[is_constant.argmax()]!r} never changes in these readings, so its "
            "coefficients cannot be learned."
        )


def _unloaded(
    twin: "QMLPRegressor", baseline: ArrayLike, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the baseline's mean of each channel, and of each temperature or else NaN."""
    if isinstance(baseline, pd.DataFrame) and _has_names(baseline):
        has_temperatures = set(names) <= set(baseline.columns)
    else:
        baseline = np.atleast_2d(np.asarray(baseline, dtype=float))
        has_temperatures = baseline.shape[1] != twin.n_features_in_
    sensors, temperatures = _split(twin, baseline, names * has_temperatures)
    means = unloaded_means(sensors)
    if np.isnan(means).any():
        absent = twin.channel_labels()[np.isnan(means).argmax()]
        raise ValueError(f"The baseline has no value of {absent!r}.")
    return means, unloaded_means(temperatures) if has_temperatures else np.full(len(names), np.nan)


def calibrated_check(
    twin: "QMLPRegressor",
    X: ArrayLike,
    temperatures: str | Sequence[str],
    baseline: ArrayLike | None,
    *,
    typical_loads: bool,
) -> tuple[SensorCheck, dict[str, str]]:
    """Return the twin's check calibrated for a site, and the units of its temperatures.

    The arguments and the errors are those of ``QMLPRegressor.calibrate``.
    """
    names = [temperatures] if isinstance(temperatures, str) else list(temperatures)
    _check_names(twin, names)
    units = {name: unit for name, unit in stated_units(X).items() if name in names} | twin.units_
    sensors, measured = _split(twin, X, names)
    usable = np.isfinite(measured).all(axis=1) & np.isfinite(sensors).any(axis=1)
    sensors, measured = sensors[usable], measured[usable]
    _check_period(sensors, measured, names)
    offsets = np.zeros(twin.n_features_in_)
    reference = measured.mean(axis=0)
    if baseline is not None:
        if isinstance(baseline, pd.DataFrame):
            baseline = in_units(baseline, units)
        offsets, when_unloaded = _unloaded(twin, baseline, names)
        reference = np.where(np.isnan(when_unloaded), reference, when_unloaded)
    check = twin.trust_.check.calibrated(
        sensors,
        measured,
        names=names,
        reference=reference,
        known_offsets=offsets,
        surrogate=twin.surrogate_,
        typical_loads=typical_loads,
    )
    return check, {name: units[name] for name in names if name in units}
