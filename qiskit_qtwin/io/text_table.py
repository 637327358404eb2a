"""Delimited text, as people and loggers save it."""

import io
import math
import re
import unicodedata
import warnings
from itertools import islice

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from .table import Table, name_key
from .text_layout import MISSING, SAMPLE_LINES, TextLayout, find_layout

_TIME = re.compile(
    r"(time|timestamp|time_stamp|date|datetime|date_time|zeit|datum|record|elapsed_time)"
    r"(_?[\[(].*|_\d.*|_(s|ms|sec|min|h|utc))?"
)
_IDENTIFIER = re.compile(r"#|no\.?|(load_?)?(id|index|case|sample|step|row|scan)(_?(id|no))?")
# These may name a measurement too, so they count as labels only while they keep rising.
_MAYBE_TIME = re.compile(r"|t|n|t_?[\[(]m?s.")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average):?", re.IGNORECASE)
_GROUPED = r"[-+]?\d{1,3}(?:(?:,\d{3})+\.\d+|(?:[' ]\d{3})+(?:\.\d+)?)"
_STARTS_AS_NUMBER = r"[-+(]?[\d.,' ]*\d[-)]?(?:[eEdD][-+]?\d+)?\s*[^\d]*"


def _parse(text: str, layout: TextLayout, source: str) -> pd.DataFrame:
    """The cells below the header, indexed by line, with one spare column to catch long rows."""
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(text.split("\n", layout.first)[-1].encode()),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                names=range(layout.width + 1),
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        detail = re.sub(r"line (\d+)", lambda m: f"line {int(m[1]) + layout.first}", str(error))
        raise ValueError(f"{source} is no regular table: {detail.split('error: ')[-1]}") from error
    if not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(f"{source}, line {layout.first + 1}: more cells than the other rows have.")
    frame.index += layout.first + 1
    if (line := frame.pop(layout.width).first_valid_index()) is not None:
        raise ValueError(f"{source}, line {line}: more cells than the other rows have.")
    # A row of "NaN" is a missing case; only a row with nothing written in it is no case at all.
    blank = frame.index[frame.isna().all(axis=1)]
    if len(blank):
        lines = text.split("\n")
        frame = frame.drop([line for line in blank if not re.search(r"\w", lines[line - 1])])
    if any(isinstance(cell, str) and _SUMMARY.fullmatch(cell.strip()) for cell in frame.iloc[-1]):
        frame = frame.iloc[:-1]
    return frame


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


def _is_label(name: str, values: pd.Series) -> bool:
    """Whether a column of numbers only says when, or which case, a row is."""
    key = name_key(name)
    if _MAYBE_TIME.fullmatch(key):
        return values.is_monotonic_increasing and values.is_unique and (len(values) > 1 or not key)
    return is_label_name(name)


def is_label_name(name: str) -> bool:
    """Whether a column's name says that it holds a time or a record number."""
    return bool(_TIME.fullmatch(key := name_key(name)) or _IDENTIFIER.fullmatch(key))


def parse_cell(cell: str, layout: TextLayout) -> float:
    """One cell's number; NaN if it has none, or has the logger's mark for an invalid value."""
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and value != layout.invalid else math.nan


def decode(data: bytes, source: str) -> str:
    """The text of a file, with plain line ends.

    Raises:
        ValueError: If it is binary.
    """
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text[:4096]:
        raise ValueError(f"{source} is not a text table, nor a type that is read by its ending.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_text_table(text: str, source: str) -> Table:
    """The table in CSV, TSV or blank-separated text.

    Raises:
        ValueError: If it holds no numbers, or has ragged rows or ambiguous commas.
    """
    head = [line.group() for line in islice(re.finditer(r".*\n?", text), SAMPLE_LINES)]
    layout = find_layout([line.rstrip("\n") for line in head], source)
    frame = _parse(text, layout, source)

    measured: dict[int, np.ndarray] = {}
    labels, faults = {}, {}
    for position, column in frame.items():
        name = layout.names[position] if layout.names else None
        values, bad = column, column.iloc[:0]
        if column.dtype.kind not in "fi":
            values, bad = _numbers(column, layout.decimal)
        if not name and values.isna().all() and bad.empty:
            continue
        is_text = (
            len(bad) and values.isna().all() and not bad.str.fullmatch(_STARTS_AS_NUMBER).all()
        )
        if is_text or (name is not None and _is_label(name, values)):
            labels[name or f"column {position + 1}"] = column.to_numpy()
            continue
        if len(bad):
            faults[len(measured)] = (
                f"{source}, line {bad.index[0]}, column {name or position + 1!r}: "
                f"{bad.iloc[0]!r} is not a plain number."
            )
        measured[position] = values.to_numpy(dtype=np.float64)
    if not measured:
        raise ValueError(f"{source} holds no columns of measurements, only {', '.join(labels)}.")
    names = layout.names and [layout.names[p] or f"column {p + 1}" for p in measured]
    array = np.array(list(measured.values())).T
    array[array == layout.invalid] = np.nan
    units = {
        name: layout.unit(p)
        for p, name in zip(measured, names or (), strict=False)
        if layout.unit(p)
    }
    return Table(source, array, names, frame.index.to_numpy(), pd.DataFrame(labels), faults, units)
