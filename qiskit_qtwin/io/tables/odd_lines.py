"""What any one line below the header is: a row, a torn row, a note, a header again, or blank."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from ..units import is_common_unit
from .cells import NUMBER_LIKE, is_comment, is_missing, is_word, parse_number, split_line
from .columns import Column, NameIndex, distinct_titles, is_label_name, named_column
from .header import split_names, trimmed
from .loggers import LABVIEW_TIME, LABVIEW_UNITS
from .text_layout import TextLayout

SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|mittelwert):?", re.IGNORECASE)
_LONGEST_QUOTE = 50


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


def _under_names(names: list[str], layout: TextLayout) -> TextLayout:
    """Return the layout of the rows under a header with other names, or another order."""
    before = [*layout.measured, *layout.labels]
    index = NameIndex([column.name for column in before])
    measured, labels = [], []
    for position, name in enumerate(names):
        found = index.find(name or "index")[:1]
        if not name and not found:
            continue
        column = named_column(position, name)
        if found and not column.unit:
            column = replace(column, unit=before[found[0]].unit)
        is_label = found[0] >= len(layout.measured) if found else is_label_name(name)
        (labels if is_label else measured).append(column)
    numbered = [column.name for column in layout.labels if column.position == layout.numbered]
    return replace(
        layout,
        header=replace(layout.header, names=names),
        measured=measured,
        labels=distinct_titles(labels),
        width=len(names),
        fewest_cells=measured[-1].position + 1,
        numbered=next((column.position for column in labels if column.name in numbered), None),
    )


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
        padded = cells + [""] * (layout.width - len(cells))
        values = [parse_number(padded[position], layout.decimal) for position in layout.positions]
        numbers = sum(value is not None and not math.isnan(value) for value in values)
        key = "" if layout.numbered is None else padded[layout.numbered]
        has_key = key[:1].isalpha() and not is_missing(key)
        if header := self._as_header(text, cells, number, may_be_row=numbers > 0 and not has_key):
            return header
        leading = padded[layout.labels[0].position] if layout.labels else padded[0]
        leads = not layout.labels or layout.labels[0].position < layout.positions[0]
        note = Line("note", f": {quoted(text)} is no row of numbers")
        if is_comment(text) or has_key or SUMMARY.fullmatch(leading if leads else padded[0]):
            return note

        unread = {
            index: padded[layout.positions[index]]
            for index, value in enumerate(values)
            if value is None
        }
        words = sum(is_word(cell) and not cell[0].isdigit() for cell in unread.values())
        extra = trimmed(cells)[layout.width :]
        if len(cells) < layout.fewest_cells or any(map(NUMBER_LIKE.fullmatch, extra)):
            is_note = words >= max(numbers, 1) or (not numbers and is_word_first(text))
            return note if is_note else self._torn(len(cells))
        if not numbers and any(padded[position] for position in layout.events):
            return Line("note", ": it marks an event, and has no readings")
        filled = {padded[position] for position in layout.positions}
        is_stamped_error = len(filled) == 1 and key and len(values) > 1
        if words > numbers and not (key and numbers) and not is_stamped_error:
            return note
        ignored = [cell for cell in (*(padded[p] for p in layout.unused), *extra) if cell]
        if not numbers and not any(filled) and not key and len(cells) and words_only(cells):
            return note
        return Line(
            "row",
            f": {quoted(ignored[0])} stands in no column, and was ignored" if ignored else "",
            [math.nan if value is None else value for value in values],
            [padded[column.position] for column in layout.labels],
            unread,
        )

    def _torn(self, count: int) -> Line:
        layout = self.layout
        if count > layout.width:
            return Line("torn", ": more cells than the other rows have")
        absent = next(column for column in layout.measured if column.position >= count)
        name = absent.name or absent.position + 1
        return Line("torn", f", column {name!r}: the value is missing, as the line is cut short")

    def _as_header(
        self, text: str, cells: list[str], number: int, *, may_be_row: bool
    ) -> Line | None:
        """Return a line that repeats or changes the names or the units, or else None."""
        layout = self.layout
        names = trimmed(layout.header.names or [])
        if names and trimmed(cells) == names:
            self._last_names_line = number
            return Line("header", " repeats the header")
        if may_be_row and not is_comment(text):
            return None
        row = trimmed(split_names(text, layout.separator, layout.width))
        if names and row in (names, names[not names[0] :]):
            self._last_names_line = number
            return Line("header", " repeats the header")
        if names and self._has_our_names(row):
            self._last_names_line = number
            changed = _under_names(row, layout)
            return Line("header", " is a new header; columns follow their names", layout=changed)
        if (units := self._units_in(row, number)) is not None:
            measured = [
                named_column(column.position, column.name, unit or column.unit)
                for column, unit in zip(layout.measured, units, strict=True)
            ]
            if measured == layout.measured:
                return Line("header")
            return Line("header", " states new units", layout=replace(layout, measured=measured))
        is_setting = names[:1] == [LABVIEW_TIME] and cells[0][:1] in tuple(
            "*ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        )
        if is_setting or text.strip() in self._header_lines or cells[0] == "TOA5":
            return Line("header")
        return None

    def _has_our_names(self, row: list[str]) -> bool:
        index = NameIndex(row)
        ours = sum(bool(index.find(column.name)) for column in self.layout.measured)
        named = [cell for cell in row if cell]
        # A note may mention a channel, so it takes half of them, and names in every other cell.
        return (
            2 * ours >= len(self.layout.measured)
            and len(named) >= max(len(row) - 1, self.layout.width // 2 + 1)
            and all(map(is_word, named))
            and (
                ours > 1 or not any(" " in cell for cell in named) or len(self.layout.measured) == 1
            )
        )

    def _units_in(self, row: list[str], number: int) -> list[str] | None:
        layout = self.layout
        padded = row + [""] * layout.width
        units = [padded[position] for position in layout.positions]
        if row[:1] == [LABVIEW_UNITS]:
            return units
        stated: list[tuple[Column, str]] = [
            (column, unit) for column, unit in zip(layout.measured, units, strict=True) if unit
        ]
        if not stated or not all(is_word(unit) or unit == "-" for _, unit in stated):
            return None
        if layout.header.units and number == self._last_names_line + 1:
            return None if is_comment(row[0]) or 2 * len(stated) < len(units) else units
        known = all(unit == column.unit or is_common_unit(unit) for column, unit in stated)
        return units if known and len(stated) == len(units) else None


def is_word_first(text: str) -> bool:
    """Return whether a line starts as a note does, and not as a number or a time."""
    return not re.match(r'\s*"?[-+]?\.?\d', text)


def words_only(cells: list[str]) -> bool:
    """Return whether a row's only cell is a phrase, as a note saved by a spreadsheet is."""
    filled = [cell for cell in cells if cell]
    return len(filled) == 1 and " " in filled[0] and is_word_first(filled[0])
