"""Keeping cells that cannot be measurements from raising alarms."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...io.tables import Table
from ..files.channel_reader import ChannelReader
from ..regressor import QMLPRegressor

# What loggers write for no value: rows of nines, Campbell's codes, and the ends of 16 bits.
_CODE_SIZES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 6999, 7999]
_CODE_SIZES += [32767, 32768, 65535]
# Distances from the training mean, in standard deviations. A code that is nearer than the first
# may be a measurement. No sensor has a range of the second, even if it is read in the wrong unit.
_FAR = 10.0
_IMPOSSIBLE = 1e9
# In degrees of any scale: then 320 K is not far, and 999 is.
_SPREAD_OF_TEMPERATURES = 50.0

LARGEST_NUMBER = 1e100
"""Above every logger's code for an overload, the largest of which is 1E+99."""


def without_codes(values: np.ndarray) -> np.ndarray:
    """Return a copy of ``values`` with NaN for each number that loggers use as a fault code."""
    return np.where(np.isin(np.abs(values), _CODE_SIZES), np.nan, values)


def without_garbled_rows(values: np.ndarray) -> np.ndarray:
    """Return a copy of ``values`` with NaN for each row that has a number above any code."""
    is_garbled = (np.isfinite(values) & (np.abs(values) > LARGEST_NUMBER)).any(axis=1)
    return np.where(is_garbled[:, None], np.nan, values)


def screened(
    twin: QMLPRegressor, readings: np.ndarray, read_without_codes: Callable[[], np.ndarray]
) -> np.ndarray:
    """Return the readings with NaN for a far fault code, and for all of a row that is impossible.

    Args:
        twin: The model.
        readings: Shape (rows, channels), in its units and less the baseline.
        read_without_codes: Gives the same, from cells that went through ``without_codes``. A code
            cannot be told once it has been converted.
    """
    channels, temperatures = np.hsplit(readings, [twin.n_features_in_])
    with np.errstate(over="ignore", invalid="ignore"):
        standardised = twin.surrogate_.standardise(
            channels - (twin.site_.offsets if twin.site_ else 0)
        )
    distances = np.abs(np.hstack([standardised, temperatures / _SPREAD_OF_TEMPERATURES]))
    if not (distances > _FAR).any():
        return readings
    is_code = (distances > _FAR) & np.isnan(read_without_codes())
    readings = np.where(is_code, np.nan, readings)
    readings[((distances > _IMPOSSIBLE) & ~is_code).any(axis=1)] = np.nan
    return readings


def read_screened(twin: QMLPRegressor, reader: ChannelReader, table: Table) -> np.ndarray:
    """Return the readings of a table, as ``screened`` leaves them.

    Raises:
        ValueError: If a channel is absent, or in a unit that cannot be converted.
    """
    return screened(
        twin,
        reader.read(table),
        lambda: reader.read(replace(table, values=without_codes(table.values))),
    )
