"""Checks of the data given to an estimator, with one-line errors that name the cause."""

import warnings
from collections.abc import Sequence, Sized

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from ..io.cases.annotated import in_units
from .wild_values import WildValueWarning, find_wild_values

# Whitening and the fault check take the cube of this, which is still only seconds.
MAX_CHANNELS = 2048
_NAMES_SHOWN = 20
_NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}


def _check_finite(values: np.ndarray, what: str, names: Sequence[str] | None) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), finite[0].size)
        kind = "NaN" if np.isnan(values[row].flat[column]) else "infinity"
        label = column if names is None else repr(names[column])
        raise ValueError(f"The {what} hold {kind} in row {row} (from 0), column {label}.")


def check_same_rows(sensors: Sized, fields: Sized) -> None:
    """Refuse tables of different lengths."""
    if len(sensors) != len(fields):
        raise ValueError(
            f"The sensors have {len(sensors):,} rows and the fields {len(fields):,}; "
            "each case needs one row in both."
        )


def unmasked(values: ArrayLike) -> ArrayLike:
    """Return NaN for what a masked array hides, as NetCDF readers give gaps; else the values."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    return values


def _check_no_times(table: ArrayLike, what: str) -> None:
    if isinstance(table, pd.DataFrame):
        times = table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
        if len(times):
            raise ValueError(
                f"The {what} hold times in column {times[0]!r}; drop it, or make it the index."
            )


def training_data(
    estimator: BaseEstimator, sensors: ArrayLike, fields: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return both tables as finite float64 arrays, and record the channels on ``estimator``."""
    names = getattr(fields, "columns", None)
    checks = {**_NUMBERS, "ensure_min_samples": 2}, {**_NUMBERS, "ensure_2d": False}
    _check_no_times(sensors, "sensors")
    _check_no_times(fields, "fields")
    inputs, outputs = validate_data(
        estimator, unmasked(sensors), unmasked(fields), validate_separately=checks
    )
    check_same_rows(inputs, outputs)
    if inputs.shape[1] > MAX_CHANNELS:
        raise ValueError(f"Got {inputs.shape[1]:,} sensor channels; the limit is {MAX_CHANNELS:,}.")
    _check_finite(inputs, "sensors", getattr(estimator, "feature_names_in_", None))
    _check_finite(outputs, "fields", names)
    return inputs, outputs


def rows_without_wild_values(sensors: ArrayLike, fields: ArrayLike) -> np.ndarray | slice:
    """Return the rows of checked training data that hold no wild value, and warn of each such."""
    readings = np.asarray(sensors, float)
    wild = find_wild_values(readings, np.asarray(fields, float))
    for value in wild:
        table = sensors if value.in_sensors else fields
        name = table.columns[value.column] if isinstance(table, pd.DataFrame) else value.column
        place = f"The {'sensors' if value.in_sensors else 'fields'}, row {value.row} (from 0)"
        warnings.warn(value.describe(place, name), WildValueWarning, stacklevel=3)
    return np.delete(np.arange(len(readings)), [v.row for v in wild]) if wild else slice(None)


def readings(
    estimator: BaseEstimator, sensors: ArrayLike, *, allow_nan: bool = False
) -> np.ndarray:
    """Return float64 rows of a fitted estimator's channels, matched by name and unit if named."""
    names = getattr(estimator, "feature_names_in_", None)
    values = sensors
    if isinstance(sensors, pd.DataFrame):
        table = in_units(sensors, getattr(estimator, "units_", {}))
        is_in_order = names is not None and np.array_equal(table.columns, names)
        values = table.to_numpy() if is_in_order else table
        sensors = table
    # scikit-learn's checks take longer than a whole prediction, so clean input skips them.
    if not (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and values.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and len(values)
    ):
        check_is_fitted(estimator)
        if names is not None and isinstance(sensors, pd.DataFrame):
            sensors = _named_columns(sensors, names)
        _check_no_times(sensors, "readings")
        values = np.asarray(validate_data(estimator, unmasked(sensors), reset=False, **_NUMBERS))
    if not np.isfinite(values).all():
        _check_finite(np.where(allow_nan & np.isnan(values), 0, values), "readings", names)
    return values


def _named_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return those columns in that order, or the whole table if its columns have no names."""
    if not any(isinstance(column, str) for column in table.columns):
        return table
    if missing := [name for name in names if name not in table.columns]:
        raise ValueError(
            f"The readings lack the channels {', '.join(missing)}; "
            f"their columns are {', '.join(map(str, table.columns[:_NAMES_SHOWN]))}."
        )
    return table[list(names)]


def output_indices(outputs: ArrayLike, count: int) -> np.ndarray:
    """Return the outputs that a user picks from ``count``, as an array of indices."""
    indices = np.atleast_1d(outputs)
    if indices.ndim > 1 or indices.dtype.kind not in "iu" or not (abs(indices + 0.5) < count).all():
        raise ValueError(f"Expected outputs as indices below {count:,}, got {outputs!r}.")
    return indices
