"""Telling a table's measurements from its labels, and reading numbers as people type them."""

import re
import unicodedata
from itertools import compress

import numpy as np
import pandas as pd

from .table import Table, name_key
from .text_layout import MISSING, TextLayout

_TIME = re.compile(
    r"(time|timestamp|time_stamp|date|datetime|date_time|zeit|datum|record|elapsed_time)"
    r"(_?[\[(].*|_\d.*|_(s|ms|sec|min|h|utc))?"
)
_IDENTIFIER = re.compile(r"#|no\.?|(load_?)?(id|index|case|sample|step|row|scan)(_?(id|no))?")
# These may name a measurement too, so they count as labels only while they keep rising.
_MAYBE_TIME = re.compile(r"|t|n|t_?[\[(]m?s.")
_GROUPED = r"[-+]?\d{1,3}(?:(?:,\d{3})+\.\d+|(?:[' ]\d{3})+(?:\.\d+)?)"
_STARTS_AS_NUMBER = r"[-+(]?[\d.,' ]*\d[-)]?(?:[eEdD][-+]?\d+)?\s*[^\d]*"


def is_label_name(name: str) -> bool:
    """Whether a column's name says that it holds a time or a record number."""
    return bool(_TIME.fullmatch(key := name_key(name)) or _IDENTIFIER.fullmatch(key))


def _counts_rows(name: str, values: np.ndarray) -> bool:
    if not _MAYBE_TIME.fullmatch(key := name_key(name)):
        return False
    return bool((np.diff(values) > 0).all()) and (len(values) > 1 or not key)


def _tidy(cell: object, decimal: str) -> str:
    if not isinstance(cell, str):
        return str(cell).replace(".", decimal)
    return unicodedata.normalize("NFKC", cell).replace("−", "-").strip()


def _numbers(column: pd.Series, decimal: str) -> tuple[pd.Series, pd.Series]:
    """The values of a column that did not parse as it stood, and its cells that are no numbers."""
    cells = column.dropna().map(lambda cell: _tidy(cell, decimal)).astype(str)
    cells = cells[~cells.str.casefold().isin(MISSING)]
    swapped = cells.str.translate(str.maketrans(",.", ".,")) if decimal == "," else cells
    swapped = swapped.mask(
        swapped.str.fullmatch(_GROUPED), swapped.str.replace("[,' ]", "", regex=True)
    )
    values = pd.to_numeric(swapped, errors="coerce")
    return values.reindex(column.index), cells[values.isna()]


def table_of(frame: pd.DataFrame, layout: TextLayout, source: str) -> Table:
    """Sort cells into measurements and labels. Their index is named "line" or "row".

    A table may have 100,000 columns, so only those that are not plain numbers are visited.

    Raises:
        ValueError: If no column holds measurements.
    """
    names = layout.names or [""] * layout.width
    titles = [name or f"column {position + 1}" for position, name in enumerate(names)]
    is_label = np.array([is_label_name(name) for name in names])
    plain = np.array([dtype.kind in "fiu" for dtype in frame.dtypes])
    numeric = frame if plain.all() else frame.iloc[:, plain]
    values = numeric.to_numpy(np.float64, copy=True, na_value=np.nan)
    if not plain.all():
        values = np.insert(values, np.cumsum(plain)[~plain], np.nan, axis=1)

    faults = {}
    for position in np.flatnonzero(~plain & ~is_label).tolist():
        values[:, position], bad = _numbers(frame.iloc[:, position], layout.decimal)
        if len(bad):
            no_number = np.isnan(values[:, position]).all()
            is_label[position] = no_number and not bad.str.fullmatch(_STARTS_AS_NUMBER).all()
            faults[position] = (
                f"{source}, {frame.index.name} {bad.index[0]}, column "
                f"{names[position] or position + 1!r}: {bad.iloc[0]!r} is not a plain number."
            )
    blank = np.array([not name for name in names])
    blank[list(faults)] = False
    blank[blank] = np.isnan(values[:, blank]).all(axis=0)
    if layout.names:
        is_label |= ~blank & list(map(_counts_rows, names, values.T))

    labels = {titles[p]: frame.iloc[:, p].array for p in np.flatnonzero(is_label)}
    if not (measured := ~is_label & ~blank).any():
        raise ValueError(f"{source} holds no columns of measurements, only {', '.join(labels)}.")
    values = values if measured.all() else values[:, measured]
    if layout.invalid is not None:
        values[values == layout.invalid] = np.nan
    kept = np.flatnonzero(measured).tolist()
    return Table(
        source,
        values,
        layout.names and list(compress(titles, measured)),
        frame.index.to_numpy() if frame.index.name == "line" else None,
        pd.DataFrame(labels),
        {column: faults[position] for column, position in enumerate(kept) if position in faults},
        {titles[p]: unit for p in kept if layout.names and (unit := layout.unit(p))},
    )
