"""Reading one cell: numbers as people and loggers write them, and the marks for no value."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

MISSING = frozenset(
    {"", "nan", "-nan", "+nan", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "null", "none"}
    | {"-", "--", "---", "–", "—"}
)
# What instruments and spreadsheets write in place of a number. It is reported, but is no heading.
_ERROR_WORD = re.compile(
    r"err(or)?|[-+]?(ovf|ol|over(flow|load|range)?)|under(range)?|open|fault|fail(ed)?|invalid"
    r"|#(div/0|value|ref|num|null|name|wert)[!?]|#{3,}|\*{3,}",
    re.IGNORECASE,
)
# Loose on purpose: what passes here but is no plain number is reported, not taken for text.
NUMBER_LIKE = re.compile(
    r"[-+−(]?(\d[\d.,'’ \xa0\u202f]*|[.,]\d+)([eEdD][-+−]?\d+)?[-)]?|[-+]?(?i:inf(inity)?)"
)
PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_PLAIN = re.compile(PLAIN_NUMBER)
_OTHER_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)[dD][-+]?[0-9]+|[-+]?inf(inity)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<group>[,.'’ ])\d{3}((?P=group)\d{3})*([.,]\d*)?")
_COMMA_DECIMAL = re.compile(r"[-+]?([0-9]*,[0-9]+|[0-9]+,)([eE][-+]?[0-9]+)?")

# SCPI instruments write ±9.9E+37 for an overload and 9.91E+37 for no number. Others write the
# largest float32 or 1E+99, and no measurement is that large.
_OVERLOAD = float(np.float32(9.9e37)) * (1 - 1e-6)
_LOWEST_INT32 = -2147483648.0


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of one line. A ``separator`` of " " is any run of blanks."""
    if separator == " ":
        line = re.sub("[ \t]+", " ", line).strip()
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # One endless cell, which is no number.
        return [line]
    return [cell.strip() for cell in cells]


def is_missing(cell: str) -> bool:
    """Return whether a cell says that there is no value."""
    return cell.casefold() in MISSING


def is_error_word(cell: str) -> bool:
    """Return whether a cell says that a measurement failed, as ``OVER`` and ``#DIV/0!`` do."""
    return bool(_ERROR_WORD.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Return whether a cell is text, and nothing that might stand in place of a number."""
    return not (NUMBER_LIKE.fullmatch(cell) or is_missing(cell) or is_error_word(cell))


def is_comment(line: str) -> bool:
    """Return whether a line starts with ``#`` or ``%``, and not with an error such as ``#N/A``."""
    text = line.lstrip()
    # HOBOware's first column is called #.
    if not text.startswith(("#", "%")) or text[1:2] in (",", ";"):
        return False
    first_cell = re.split(r"[,;\t| ]", text, maxsplit=1)[0]
    return not first_cell.strip("#") or is_word(first_cell)


def _tidy(cell: str) -> str:
    if cell.isascii():
        return cell
    # Superscripts stay as they are: 10³ is not 103.
    folded = (c if c in "⁰¹²³⁴⁵⁶⁷⁸⁹" else unicodedata.normalize("NFKC", c) for c in cell)
    return "".join(folded).replace("−", "-").replace("–", "-").strip()


def could_be_thousands(cell: str) -> bool:
    """Return whether a cell's one mark could part thousands as well as decimals, as in 1,234."""
    return bool(_EITHER.fullmatch(_tidy(cell)))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that leaves no doubt about it, or None."""
    for cell in map(_tidy, cells):
        if could_be_thousands(cell) or cell.endswith(".") or parse_number(cell, None) is None:
            continue
        if marks := re.findall("[.,]", cell):
            repeated = marks.count(marks[-1]) > 1  # Then it parts thousands, as in 1,234,567.
            return {".": ",", ",": "."}[marks[-1]] if repeated else marks[-1]
    return None


def parse_number(cell: str, decimal: str | None) -> float | None:
    """Return a cell's number; NaN if it is missing, and None if it is anything else.

    Args:
        cell: Its text, without quotes or padding.
        decimal: The file's decimal mark, if known. It matters only for cells like 1,234 and 1.234.
    """
    cell = _tidy(cell)
    if _PLAIN.fullmatch(cell):
        return None if decimal == "," and _EITHER.fullmatch(cell) else float(cell)
    if is_missing(cell):
        return math.nan
    if _EITHER.fullmatch(cell):
        return None if decimal is None else float(cell.replace(",", "." * (decimal == ",")))
    if _COMMA_DECIMAL.fullmatch(cell):
        return float(cell.replace(",", "."))
    if _OTHER_NUMBER.fullmatch(cell.casefold()):
        return float(cell.casefold().replace("d", "e"))
    grouped = _GROUPED.fullmatch(cell)
    if grouped and not (grouped[3] or "").startswith(grouped["group"]):
        return float(cell.replace(grouped["group"], "").replace(",", "."))
    return None


def clear_fault_codes(values: np.ndarray, codes: Iterable[float]) -> dict[int, tuple[int, float]]:
    """Replace fault codes and infinities by NaN, in place.

    Args:
        values: Shape (rows, columns).
        codes: Those of this logger, besides the ones that count everywhere.

    Returns:
        For each column that had any, the row and the value of its first.
    """
    if not values.size:
        return {}
    lowest = np.fmin.reduce(values, axis=None)
    highest = np.fmax.reduce(values, axis=None)
    # A binary file may hold a code in single precision.
    every = {_LOWEST_INT32, *codes, *(float(np.float32(c)) for c in codes if abs(c) < _OVERLOAD)}
    possible = [code for code in every if lowest <= code <= highest]
    if not possible and not max(-lowest, highest) >= _OVERLOAD:
        return {}
    faulty = np.abs(values) >= _OVERLOAD
    for code in possible:
        faulty |= values == code
    first = {}
    for column in np.flatnonzero(faulty.any(axis=0)).tolist():
        row = int(faulty[:, column].argmax())
        first[column] = (row, float(values[row, column]))
    values[faulty] = np.nan
    return first
