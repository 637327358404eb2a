"""What any one line below the header is: a row, a torn row, a note, a header again, or blank."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from ..cells import NUMBER_LIKE, is_comment, is_missing, is_word, parse_number, split_line
from .header import split_names, trimmed
from .later_headers import has_only_new_names, has_our_names, under_names, under_units, units_in
from .layout import TextLayout
from .loggers import LABVIEW_TIME

SUMMARY = re.compile(
    r"(grand )?(totals?|sum|summe|mean|average|avg|mittelwert|median|min(imum)?|max(imum)?"
    r"|std?\.? ?dev\.?|std|standard deviation):?",
    re.IGNORECASE,
)
_LONGEST_QUOTE = 50
_STARTS_AS_NUMBER = re.compile(r'\s*"?[-+]?\.?\d')


@dataclass(frozen=True)
class Line:
    """One line, read.

    Attributes:
        kind: A "torn" row keeps its place, with no values. A "note" is no row.
        remark: What the user should be told of it, as the end of a sentence that names the line.
        values: Of a row, one for each measurement.
        labels: Of a row, one for each label.
        faults: Of a row, the cells that are no numbers, by the index of their measurement.
        layout: Of a header that differs from the last, how the lines below are laid out.
    """

    kind: Literal["blank", "row", "torn", "note", "header"]
    remark: str = ""
    values: list[float] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    layout: TextLayout | None = None


def quoted(text: str) -> str:
    """Return a user's text for a message: cut short, and with control characters escaped."""
    text = text.strip()
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")


class LineReader:
    """Reads lines one by one, in their order.

    Args:
        layout: How they are laid out.
        header_lines: The lines above the first row; a logger that restarts writes them again.
    """

    def __init__(self, layout: TextLayout, header_lines: list[str]) -> None:
        self.layout = layout
        self._header_lines = {line.strip() for line in header_lines}
        self._last_names_line = -1

    def read(self, text: str, number: int) -> Line:
        """Return what the line of this number is, and follow it if it changes the layout."""
        line = self._read(text, number)
        self.layout = line.layout or self.layout
        return line

    def _read(self, text: str, number: int) -> Line:
        layout = self.layout
        cells = split_line(text, layout.separator)
        if not any(cells) and not (layout.width == 1 and text.strip() == '""'):
            # Spreadsheets save a blank row so, but pandas a row of missing values too.
            return Line("blank", " has only empty cells, so it is no row" * (len(cells) > 1))
        if "\0" in text:
            return Line("torn", ": it holds NUL bytes, as after a power cut")
        row = _Row(text, cells, layout)
        if header := self._as_header(row, number):
            return header
        if row.is_note():
            return Line("note", f": {quoted(text)} is no row of numbers")
        if row.is_torn:
            return Line("torn", row.how_it_is_torn())
        if not row.numbers and any(row.at(layout.events)):
            return Line("note", ": it marks an event, and has no readings")
        ignored = [cell for cell in row.at(layout.unused) + row.extra if cell]
        return Line(
            "row",
            f": {quoted(ignored[0])} stands in no column, and was ignored" if ignored else "",
            values=[math.nan if value is None else value for value in row.values],
            labels=row.at([column.position for column in layout.labels]),
            faults=row.unread,
        )

    def _as_header(self, row: "_Row", number: int) -> Line | None:
        """Return a line that repeats or changes the names or the units, or else None."""
        layout = self.layout
        names = trimmed(layout.header.names or [])
        was_above = row.text.strip() in self._header_lines
        may_be_row = row.numbers and not row.has_word_for_time and not is_comment(row.text)
        if may_be_row and not was_above:
            return None
        cells = trimmed(split_names(row.text, layout.separator, layout.width))
        without_index = names[1:] if names[:1] == [""] else names
        if names and cells in (names, without_index):
            self._last_names_line = number
            return Line("header", " repeats the header")
        is_names = names and has_our_names(cells, layout)
        if is_names and (changed := under_names(cells, layout)).measured:
            self._last_names_line = number
            return Line("header", " is a new header; columns follow their names", layout=changed)
        if units := units_in(cells, layout, below_names=number == self._last_names_line + 1):
            changed = under_units(units, layout)
            if changed is layout:
                return Line("header")
            return Line("header", " states new units", layout=changed)
        first = row.cells[0]
        is_setting = names[:1] == [LABVIEW_TIME] and (row.has_word_for_time or first[:1] == "*")
        if was_above or is_setting or first == "TOA5":
            return Line("header")
        is_remark = is_comment(row.text) and not any(map(is_comment, self._header_lines))
        is_names = not is_remark and has_only_new_names(cells, layout)
        if is_names and (changed := under_names(cells, layout)).measured:
            self._last_names_line = number
            remark = " is a header with none of the first one's names, so its rows have no values"
            return Line("header", remark, layout=changed)
        return None


class _Row:
    """The cells of a line, seen as a row of the table."""

    def __init__(self, text: str, cells: list[str], layout: TextLayout) -> None:
        self.text = text
        self.cells = cells
        self._layout = layout
        self._padded = cells + [""] * (layout.width - len(cells))
        self._measured = self.at(layout.positions)
        self.values = [parse_number(cell, layout.decimal) for cell in self._measured]
        self.unread = {i: self._measured[i] for i, value in enumerate(self.values) if value is None}
        self.numbers = sum(value is not None and not math.isnan(value) for value in self.values)
        self.extra = trimmed(cells)[layout.width :]
        self.is_torn = len(cells) < layout.fewest_cells or any(
            map(NUMBER_LIKE.fullmatch, self.extra)
        )
        self._time = "" if layout.numbered is None else self._padded[layout.numbered]
        self.has_word_for_time = self._time[:1].isalpha() and not is_missing(self._time)

    def at(self, positions: list[int]) -> list[str]:
        return [self._padded[position] for position in positions]

    def is_note(self) -> bool:
        first = next(filter(None, self.cells), "")
        if is_comment(self.text) or self.has_word_for_time or SUMMARY.fullmatch(first):
            return True
        words = sum(is_word(cell) and not cell[0].isdigit() for cell in self.unread.values())
        starts_with_word = not _STARTS_AS_NUMBER.match(self.text)
        if self.is_torn:
            return words >= max(self.numbers, 1) or (not self.numbers and starts_with_word)
        if self._time:  # A row, if it has any number or one word for every failed measurement.
            is_one_word = len(self._measured) > 1 and len(set(self._measured)) == 1
            return words > 0 and not self.numbers and not is_one_word
        is_one_phrase = " " in first and starts_with_word and sum(map(bool, self.cells)) == 1
        return words > self.numbers or is_one_phrase

    def how_it_is_torn(self) -> str:
        if self.extra:
            return ": more cells than the other rows have"
        absent = next(c for c in self._layout.measured if c.position >= len(self.cells))
        name = absent.name or absent.position + 1
        return f", column {name!r}: the value is missing, as the line is cut short"
