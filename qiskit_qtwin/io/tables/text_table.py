"""Delimited text, as people and loggers save it."""

import io
import math
import re
import warnings

import pandas as pd
from bs4 import UnicodeDammit

from .columns import table_of
from .table import Table
from .text_layout import TextLayout, find_layout, sample_lines

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average):?", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n|$)")


def _cells(file: io.BytesIO, layout: TextLayout, source: str) -> pd.DataFrame:
    """The cells from the position of ``file`` on, indexed by line."""
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                file,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                names=range(layout.width + 1),  # The spare column catches long rows.
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=layout.width < 100,  # Its chunks of a wide table are a few rows each.
            )
    except pd.errors.ParserError as error:
        detail = re.sub(r"line (\d+)", lambda m: f"line {int(m[1]) + layout.first}", str(error))
        raise ValueError(f"{source} is no regular table: {detail.split('error: ')[-1]}") from error
    if not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(f"{source}, line {layout.first + 1}: more cells than the other rows have.")
    frame.index = (frame.index + layout.first + 1).rename("line")
    if (line := frame.pop(layout.width).first_valid_index()) is not None:
        raise ValueError(f"{source}, line {line}: more cells than the other rows have.")
    # A row of "NaN" is a missing case; only a row with nothing written in it is no case at all.
    if (gaps := frame[0].isna()).any():
        lines, blank = file.getvalue().splitlines(), frame[gaps].isna().all(axis=1)
        written = {n: re.search(rb"\w", lines[n - 1]) for n in blank.index[blank]}
        frame = frame.drop([line for line, found in written.items() if not found])
    if any(isinstance(cell, str) and _SUMMARY.fullmatch(cell.strip()) for cell in frame.iloc[-1]):
        frame = frame.iloc[:-1]
    return frame


def parse_cell(cell: str, layout: TextLayout) -> float:
    """One cell's number; NaN if it has none, or has the logger's mark for an invalid value."""
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and value != layout.invalid else math.nan


def decode(data: bytes, source: str) -> str:
    """The text of a file.

    Raises:
        ValueError: If it is binary.
    """
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text[:4096]:
        raise ValueError(f"{source} is not a text table, nor a type that is read by its ending.")
    return text


def parse_text_table(text: str, source: str) -> Table:
    """The table in CSV, TSV or blank-separated text.

    Raises:
        ValueError: If it holds no numbers, or has ragged rows or ambiguous commas.
    """
    head = sample_lines(line.group() for line in _LINE.finditer(text))
    layout = find_layout([line.rstrip("\r\n") for line in head], source)
    file = io.BytesIO(text.encode())
    del text  # It may take gigabytes.
    file.seek(len("".join(head[: layout.first]).encode()))
    return table_of(_cells(file, layout, source), layout, source)
