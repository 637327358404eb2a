"""How a text table is laid out: its separator, decimal mark, and what each column holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low

import numpy as np

from ..cells import (
    NUMBER_LIKE,
    could_be_thousands,
    decimal_mark,
    is_comment,
    is_error_word,
    is_missing,
    is_word,
    parse_number,
    split_line,
)
from ..columns import (
    Column,
    counts_rows,
    distinct_titles,
    is_event_name,
    is_label_name,
    label_kind,
    may_count_rows,
    name_key,
    named_column,
)
from .header import Header, HeaderFinder, NoRows, trimmed
from .lines import not_text
from .loggers import HOBO_FAULTS, LABVIEW_TIME, logger_header, stated_separator

_NUMBER_WITH_UNIT = re.compile(r"[-+(]?[\d.,' ]*\d[-)]?(?:[eEdD][-+]?\d+)?\s*[^\d]*")
_DATE = re.compile(r"\d{1,4}([./-])\d{1,2}\1\d{1,4}.*")
_DECIMAL_COMMA = re.compile(r"[-+−]?(\d*|\d{1,3}([.'\s]\d{3})+),\d+([eE][-+−]?\d+)?")
_ROWS_TO_BE_SURE = 3
_NAMES_TO_SEEK = 20
# The separator shows in the start of a line, however long that is.
_CHARACTERS_TO_SPLIT = 2000


class AmbiguousComma(ValueError):
    """No number in the first rows shows whether their commas mark decimals or thousands."""


@dataclass(frozen=True)
class TextLayout:
    """All that is needed to read any one line of a table.

    Attributes:
        header: What stands above the rows.
        separator: " " stands for any run of blanks.
        decimal: The decimal mark, or None if no number shows it.
        measured: The columns of measurements.
        labels: Those of times, ids and text.
        width: The number of columns, empty and nameless ones between them included.
        fewest_cells: A row with fewer is torn. Labels at the end, such as a comment, may be absent.
        numbered: The position of a label that starts with a digit in every row, or None.
        fault_codes: Those of this kind of logger.
    """

    header: Header
    separator: str
    decimal: str | None
    measured: list[Column]
    labels: list[Column]
    width: int
    fewest_cells: int
    numbered: int | None
    fault_codes: tuple[float, ...]

    @cached_property
    def positions(self) -> list[int]:
        """Where the measurements are."""
        return [column.position for column in self.measured]

    @cached_property
    def unused(self) -> list[int]:
        """Where the columns with neither a name nor values are."""
        used = {*self.positions, *(column.position for column in self.labels)}
        return sorted(set(range(self.width)) - used)

    @cached_property
    def events(self) -> list[int]:
        """Where a logger marks its events."""
        return [column.position for column in self.labels if is_event_name(column.name)]


def _separator(lines: list[str]) -> str:
    """Return the one that splits the last lines and leaves the most digits in numbers."""
    starts = [line[:_CHARACTERS_TO_SPLIT] for line in lines if not is_comment(line)]
    last = [line for line in starts if re.search(r"\d", line)][-10:]

    def score(separator: str) -> tuple[int, bool]:
        rows = [split_line(line, separator) for line in last]
        numbers = [cell for row in rows for cell in row if NUMBER_LIKE.fullmatch(cell)]
        if separator in ", ":  # Either may also stand inside a number, so be strict.
            numbers = [cell for cell in numbers if parse_number(cell, ".") is not None]
            numbers = [cell for cell in numbers if " " not in cell]
        splits = 2 * sum(len(row) > 1 for row in rows) >= max(len(rows), 1)
        return splits * sum(map(str.isdigit, "".join(numbers))), splits

    separator = max([s for s in "\t;|" if score(s)[0]] or ", ", key=score)
    filled = [line.strip() for line in starts if line.strip()]

    def is_even(separator: str) -> bool:
        lengths = {len(split_line(line, separator)) for line in filled[-10:]}
        return len(lengths) == 1 and lengths != {1}

    if separator == " " and is_even(",") and not is_even(" "):
        return ","
    if separator == "," and len(filled) > 1 and "," not in filled[0] and is_word(filled[0]):
        named = len(filled[0].split()) < 3 or filled[0].endswith(("]", ")"))
        if named and all("," not in line or _DECIMAL_COMMA.fullmatch(line) for line in filled):
            return "\t"  # One named column with decimal commas.
    return separator


def _decimal(
    rows: list[list[str]], positions: list[int], separator: str, source: str
) -> str | None:
    cells = [row[position] for row in rows for position in positions if position < len(row)]
    with_comma = [cell for cell in cells if "," in cell]
    doubtful = next(filter(could_be_thousands, with_comma), None)
    if doubtful is None:
        mark = decimal_mark(cell for cell in cells if "." in cell or "," in cell)
        # With both marks about, a later 1,234 must not be taken for a thousand.
        return (
            None if mark == "." and (separator == ";" or decimal_mark(with_comma) == ",") else mark
        )
    # A program that writes semicolons does so since commas mark decimals.
    if separator == ";" or any(decimal_mark([cell]) == "," for cell in with_comma):
        return ","
    if mark := decimal_mark(cell for cell in cells if "." in cell or "," in cell):
        return mark
    raise AmbiguousComma(
        f"{source}: the comma in {doubtful!r} could mark decimals or thousands. "
        "Save the file with decimal points and no thousands separators."
    )


def is_text_column(cells: Sequence[str]) -> bool:
    """Return whether cells are text, and not measurements of which some or all are unreadable."""
    written = []
    for cell in cells:
        if is_missing(cell):
            continue
        if parse_number(cell, ".") is not None:
            return False
        written.append(cell)
    return any(
        _DATE.fullmatch(cell) or not (_NUMBER_WITH_UNIT.fullmatch(cell) or is_error_word(cell))
        for cell in written
    )


def _counts_rows(column: Column, cells: Sequence[str]) -> bool:
    if not (column.name and may_count_rows(column.name)):
        return False
    numbers = [parse_number(cell.replace(",", "."), ".") for cell in cells]
    return counts_rows(column, np.array(numbers, float))


def _sort_columns(
    header: Header, rows: list[list[str]], width: int, text_columns: Sequence[str]
) -> tuple[list[Column], list[Column]]:
    """Return the measurements and the labels."""
    names = (header.names or []) + [""] * width
    units = header.units + [""] * width
    padded = [row + [""] * (width - len(row)) for row in rows]
    measured: list[Column] = []
    labels: list[Column] = []
    for position, cells in zip(range(width), zip(*padded, strict=False), strict=False):
        name = names[position]
        if not name and not any(cells):
            continue
        column = named_column(position, name, units[position])
        is_index = header.names is not None and not (name or measured or labels)  # Of pandas.
        is_label = (
            is_index
            or is_label_name(name)
            or (bool(text_columns) and name_key(name) in text_columns)
            or is_text_column(cells)
            or _counts_rows(column, cells)
        )
        (labels if is_label else measured).append(column)
    return measured, distinct_titles(labels)


def _numbered(labels: list[Column], rows: list[list[str]]) -> int | None:
    for column in labels:
        if label_kind(column.name) in ("time", "counter"):
            cells = [row[column.position] for row in rows if column.position < len(row)]
            lettered = sum(cell[:1].isalpha() for cell in cells)
            if 2 * lettered < len(cells) or column.name == LABVIEW_TIME:
                return column.position
    return None


def _typical_rows(lines: list[str], header: Header, separator: str) -> list[list[str]]:
    """Return the rows among the lines below a header, without most notes and torn lines."""
    is_labview = (header.names or [])[:1] == [LABVIEW_TIME]
    rows = [split_line(line, separator) for line in lines[header.length :] if not is_comment(line)]
    rows = [
        row
        for row in rows
        if any(map(NUMBER_LIKE.fullmatch, row)) and not (is_labview and row[0][:1].isalpha())
    ]
    if not rows:
        return []
    lengths = sorted(map(len, rows))
    usual = lengths[len(lengths) // 2]
    if header.names and len(header.names) in lengths:
        usual = min(usual, len(header.names))
    longest = max(usual, len(header.names or ()))
    return [row for row in rows if len(row) >= usual and len(trimmed(row)) <= longest] or rows


def _first_section(lines: list[str], header: Header, separator: str) -> list[str]:
    """Return the lines above a later header with more or fewer columns, or else all of them."""
    names = set(filter(is_word, header.names or ()))
    some = sorted(names)[:_NAMES_TO_SEEK]
    width = 0
    has_rows = False
    for index, line in enumerate(lines):
        if any(name in line for name in some) and not is_comment(line):
            cells = trimmed(split_line(line, separator))
            if 2 * len(names & set(cells)) >= len(names) and all(map(is_word, filter(None, cells))):
                if has_rows and len(cells) != width:
                    return lines[:index]
                width = len(cells)
                continue
        if width and not has_rows:
            cells = split_line(line, separator)
            has_rows = len(cells) >= width and 2 * sum(map(is_word, cells)) < len(cells)
    return lines


def find_layout(
    lines: list[str],
    source: str,
    *,
    separator: str | None = None,
    text_columns: Sequence[str] = (),
    growing: bool = False,
) -> TextLayout:
    """Read the layout off the first lines of a file.

    Args:
        lines: Without their ends.
        source: The file's name, for messages.
        separator: If it is known.
        text_columns: The ``name_key`` of each column that is a label, whatever it holds.
        growing: Whether more lines may come, which would settle a doubt.

    Raises:
        NoRows: If they hold no numbers.
        ValueError: If they are binary, hold no measurements, or are ambiguous.
    """
    if any("\0" in line for line in lines[:1]):
        raise not_text(source)
    separator = separator or stated_separator(lines) or _separator(lines)
    header = logger_header(lines, separator, source)
    if header is None:
        header = HeaderFinder(lines, separator, source, growing=growing).find()
        if len(section := _first_section(lines, header, separator)) < len(lines):
            lines = section
            header = HeaderFinder(lines, separator, source, growing=False).find()
    if any("\0" in line for line in lines[: header.length]):
        raise not_text(source)
    rows = _typical_rows(lines, header, separator)
    if not rows:
        raise NoRows(f"{source} holds no rows of numbers.")
    width = max(len(trimmed(header.names or [])), *(len(trimmed(row)) for row in rows))
    measured, labels = _sort_columns(header, rows, width, text_columns)
    if not measured:
        only = ", ".join(column.title for column in labels)
        raise NoRows(f"{source} holds no columns of measurements, only {only}.")
    positions = [column.position for column in measured]
    usual_cells = median_low(map(len, rows))
    if growing and usual_cells <= positions[-1] and len(rows) < _ROWS_TO_BE_SURE:
        raise NoRows(f"{source} has rows that are shorter than its header.")
    is_hobo = any("LGR S/N" in name or is_event_name(name) for name in (header.names or [])[:50])
    return TextLayout(
        header=header,
        separator=separator,
        decimal=_decimal(rows, positions, separator, source),
        measured=measured,
        labels=labels,
        width=width,
        fewest_cells=min(positions[-1] + 1, usual_cells),
        numbered=_numbered(labels, rows),
        fault_codes=HOBO_FAULTS if is_hobo else header.fault_codes,
    )
