"""Checks of the data given to an estimator, with one-line errors that name the cause."""

import warnings
from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from ..io.cases.annotated import in_units
from .wild_values import WildValueWarning, find_wild_values

MAX_CHANNELS = 2048
_NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}


def _check_finite(values: np.ndarray, what: str, names: Any = None) -> None:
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


def training_data(estimator: Any, sensors: Any, fields: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both as float64. This records the channels on ``estimator``."""
    names = getattr(fields, "columns", None)
    checks = {**_NUMBERS, "ensure_min_samples": 2}, {**_NUMBERS, "ensure_2d": False}
    sensors, fields = validate_data(estimator, sensors, fields, validate_separately=checks)
    check_same_rows(sensors, fields)
    if sensors.shape[1] > MAX_CHANNELS:
        raise ValueError(
            f"Got {sensors.shape[1]:,} sensor channels; the limit is {MAX_CHANNELS:,}."
        )
    _check_finite(sensors, "sensors", getattr(estimator, "feature_names_in_", None))
    _check_finite(fields, "fields", names)
    return sensors, fields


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


def readings(estimator: Any, sensors: Any, *, allow_nan: bool = False) -> np.ndarray:
    """Float64 rows of a fitted estimator's channels. Named columns match by name and unit."""
    names: Any = getattr(estimator, "feature_names_in_", None)
    if isinstance(sensors, pd.DataFrame):
        sensors = in_units(sensors, getattr(estimator, "units_", {}))
    # scikit-learn's checks take longer than a whole prediction, so clean input skips them.
    named = type(sensors) is pd.DataFrame and np.array_equal(sensors.columns, names)
    values = sensors.to_numpy() if named else sensors
    if not (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and values.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and len(values)
    ):
        check_is_fitted(estimator)
        if names is not None and any(isinstance(c, str) for c in getattr(sensors, "columns", ())):
            if missing := [name for name in names if name not in sensors.columns]:
                raise ValueError(
                    f"The readings lack the channels {', '.join(missing)}; "
                    f"their columns are {', '.join(map(str, sensors.columns[:20]))}."
                )
            sensors = sensors[list(names)]
        values = validate_data(estimator, sensors, reset=False, **_NUMBERS)
    if not np.isfinite(values).all():
        _check_finite(np.where(allow_nan & np.isnan(values), 0, values), "readings", names)
    return values


def output_indices(outputs: ArrayLike, count: int) -> np.ndarray:
    """Return the outputs that a user picks from ``count``, as an array of indices."""
    indices = np.atleast_1d(outputs)
    if indices.ndim > 1 or indices.dtype.kind not in "iu" or not (abs(indices + 0.5) < count).all():
        raise ValueError(f"Expected outputs as indices below {count:,}, got {outputs}.")
    return indices
