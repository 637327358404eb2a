"""Finding the names and units above the rows of a text table."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

from ...units import is_common_unit
from ..cells import NUMBER_LIKE, is_comment, is_word, split_line
from ..columns import label_kind

# Settings such as "Rate,100" look like rows; a header is still looked for this far below them.
_MOST_SETTINGS = 60
_MOST_BARE_NUMBERS = 3
_ROWS_TO_BE_SURE = 3
_RULE = re.compile(r"[-=_:+|\s]*")
_STAMP = re.compile(r"\d[-+\d.,:/ TZ]*( ?[AP]M)?")
_PROSE = re.compile(r"[^\W\d]{4,} [^\W\d]{3,}")


class NoRows(ValueError):
    """A file has no rows of numbers, or too few so far to show how it is laid out."""


@dataclass(frozen=True)
class Header:
    """What stands above the rows.

    Attributes:
        length: The number of lines that it takes, titles included.
        names: A name for each column, or None.
        units: The cells of the row of units, if there is one.
        doubts: By line number, why a line that might be a row was not taken as one.
        fault_codes: What this kind of logger writes for a failed measurement.
    """

    length: int
    names: list[str] | None = None
    units: list[str] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)
    fault_codes: tuple[float, ...] = ()


def trimmed(row: list[str]) -> list[str]:
    """Return a row without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def split_names(line: str, separator: str, width: int) -> list[str]:
    """Return the cells of a line of names, which may stand behind ``#`` or ``%``.

    Between blanks a name may itself hold blanks, as ``u (m)`` does, so the ways to split it are
    tried until one gives ``width`` names.
    """
    plain = split_line(line, separator)
    if is_comment(line) and not (separator != " " and plain[0] in ("#", "%")):
        line = line.lstrip().lstrip("#%").lstrip(" \t")
        others = [split_line(line, other) for other in (separator, ",", "\t", ";")]
    elif separator == " ":
        others = [split_line(line, other) for other in (",", "\t")]
    else:
        return plain
    spaced = re.split(r"\s{2,}|\t", line.strip())
    glued = re.findall(r"\S+(?: [\[(][^\[\]()]*[\])])?(?: @ \S+(?:, \S+)*)?", line)
    ways = [others[0], spaced, glued, *others[1:], split_line(line, " ")]
    ways = [split_line(line, separator), *ways]
    return next((cells for cells in ways if len(trimmed(cells)) == width), ways[0])


def _is_whole(row: list[str]) -> bool:
    return all(cell.lstrip("-").isdecimal() for cell in row if cell)


def _is_rising_and_whole(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    return all(float(a) < float(b) for a, b in pairwise(cells))


class HeaderFinder:
    """Tells rows of numbers from the titles, names and units above them.

    Args:
        lines: The first lines of a file.
        separator: What parts their cells.
        source: The file's name, for messages.
        growing: Whether more lines may come, which would settle a doubt.

    Raises:
        NoRows: If no line holds numbers.
    """

    def __init__(self, lines: list[str], separator: str, source: str, *, growing: bool) -> None:
        self._lines = lines
        self._separator = separator
        self._source = source
        self._growing = growing
        self._rows = [[] if is_comment(line) else split_line(line, separator) for line in lines]
        self._numbers = [
            {column for column, cell in enumerate(row) if NUMBER_LIKE.fullmatch(cell)}
            for row in self._rows
        ]
        numeric = [index for index, found in enumerate(self._numbers) if found]
        if not numeric:
            raise NoRows(f"{source} holds no rows of numbers.")
        usual = self._usual_length(numeric)
        alike = [index for index in numeric if len(self._rows[index]) == usual]
        later = alike[len(alike) // 2 :]
        counts = Counter(column for index in later for column in self._numbers[index])
        self._columns = {c for c, count in counts.items() if 2 * count >= len(later)} or set(counts)
        self._width = median_low(len(trimmed(self._rows[index])) for index in later)
        self._reach = max(self._columns) + 1
        self._data = [index for index in numeric if self._is_data(index)] or later

    def find(self) -> Header:
        """Return the header.

        Raises:
            ValueError: If there are fewer names than columns, and no telling which has none.
        """
        first = self._data[0]
        header = self._header_above(first)
        if (later := self._first_row_below_settings(header)) is not None:
            settings = {i + 1: "it stands above the header" for i in self._data if i < later}
            self._data = [index for index in self._data if index >= later]
            if found := self._header_above(later):
                return Header(found.length, found.names, found.units, settings)
        if header is None or not any(map(label_kind, (header.names or [])[:1])):
            header = self._numbers_as_names(first, titled=header is not None) or header
        return header or self._commented_header(first) or self._no_header(first)

    def _usual_length(self, numeric: list[int]) -> int:
        """Return the number of cells in a row.

        Settings hold numbers too, and rows may be torn. So later lines count twice, and a line
        under as many words counts most.
        """
        votes = Counter(len(self._rows[index]) for index in numeric + numeric[len(numeric) // 2 :])
        for index in numeric:
            above = self._rows[index - 1] if index else []
            if len(above) == len(self._rows[index]) > 1 and not self._numbers[index - 1]:
                votes[len(above)] += 2
        return max(votes, key=lambda length: (votes[length], length))

    def _is_data(self, index: int) -> bool:
        row = self._rows[index]
        others = self._columns - self._numbers[index]
        words = sum(is_word(row[column]) for column in others if column < len(row))
        return len(row) >= self._reach and len(self._numbers[index]) >= max(words, 1)

    def _names_on(self, index: int) -> list[str]:
        return split_names(self._lines[index], self._separator, self._width)

    def _is_heading(self, index: int) -> bool:
        """Return whether a line has words above the columns of numbers."""
        if not any(self._rows[index]) or _RULE.fullmatch("".join(self._rows[index])):
            return False
        row = self._names_on(index)
        if self._separator == " " and abs(len(row) - self._width) > 1:
            return False
        row = [""] * (len(row) == self._width - 1) + row
        cells = [row[column] for column in self._columns if column < len(row) and row[column]]
        count = len(self._columns)
        # pandas gives its index no name, and a sheet may have empty columns before that.
        left = min(self._columns)
        is_first = not any(self._rows[self._data[0]][:left])
        filled = len(cells) + (is_first and not any(row[: left + 1]))
        return filled >= max(count - 1, min(count, 2)) and 2 * sum(map(is_word, cells)) > len(cells)

    def _is_units(self, row: list[str]) -> bool:
        cells = [row[c] for c in self._columns if c < len(row) and row[c].strip("-")]
        known = sum(cell[0] + cell[-1] in ("[]", "()") or is_common_unit(cell) for cell in cells)
        return 2 * known >= max(len(cells), 1)

    def _is_title(self, upper: list[str], lower: list[str]) -> bool:
        """Return whether, of two adjoining headings, the lower one has the names."""
        upper_names = [cell for cell in upper if cell]
        lower_names = [cell for cell in lower if cell]
        if self._is_units(lower) or len(set(lower_names)) < len(lower_names):
            return False
        if any(map(label_kind, lower_names[:2])):
            return True
        if len(upper_names) != len(lower_names):
            return abs(len(lower_names) - self._width) < abs(len(upper_names) - self._width)
        repeats = len(set(upper_names)) < len(upper_names)
        return repeats or (self._width <= 3 and not any(map(label_kind, upper_names)))

    def _first_stamped(self, first: int) -> int:
        """Return the first row, if some above ``first`` have a time but words for readings."""
        while first > 1 and self._is_stamped(self._rows[first - 1]):
            first -= 1
        return first

    def _is_stamped(self, row: list[str]) -> bool:
        if len(row) < self._reach or not _STAMP.fullmatch(row[0]) or self._is_units(row):
            return False
        return any(label_kind(above[0]) for above in self._rows[: self._data[0]] if above)

    def _header_above(self, first: int) -> Header | None:
        first = self._first_stamped(first)
        headings = [index for index in range(first) if self._is_heading(index)]
        if not headings:
            return None
        start = len(headings) - 1
        while start and (
            headings[start - 1] == headings[start] - 1
            or self._is_units(self._names_on(headings[start]))
        ):
            start -= 1
        group = headings[start:]
        while len(group) > 1 and self._is_title(self._names_on(group[0]), self._names_on(group[1])):
            group.pop(0)
        names = self._names_on(group[0])
        if self._separator == " " and len(names) > self._width and self._data[1:]:
            return None  # A sentence.
        below = [i for i in range(group[0] + 1, first) if any(self._rows[i])]
        candidates = [i for i in below if self._may_be_units(i, len(trimmed(names)))]
        known = [i for i in candidates if self._is_units(self._names_on(i))]
        unit_lines = known[:1] or [i for i in candidates[:1] if i == below[0]]
        rules = [i for i in below[:2] if _RULE.fullmatch("".join(self._rows[i]))]
        units = self._names_on(unit_lines[0]) if unit_lines else []
        shift = self._row_name_columns(names, group[0])
        is_doubtful = units and not any(map(is_common_unit, units)) and not known
        return Header(
            max(group + unit_lines + rules) + 1,
            shift + names,
            units and shift + units,
            {unit_lines[0] + 1: "it was taken for the columns' units"} if is_doubtful else {},
        )

    def _may_be_units(self, index: int, count: int) -> bool:
        row = self._names_on(index)
        words = [cell for cell in row if is_word(cell)]
        numbers = [row[c] for c in self._numbers[index] if c < len(row) and row[c] != "1"]
        is_note = len(words) == 1 and _PROSE.search(words[0])
        reaches = len(row) >= min(count, self._reach)
        if _RULE.fullmatch("".join(row)) or numbers or is_note or not reaches:
            return False
        return self._is_heading(index) or (bool(words) and self._is_units(row))

    def _row_name_columns(self, names: list[str], index: int) -> list[str]:
        """Return one empty name if, as in R, the header has none for a column of row names."""
        if len(names) >= self._reach:
            return []
        if self._growing and len(self._data) < _ROWS_TO_BE_SURE:
            raise NoRows(f"{self._source} has rows that are longer than its header.")
        firsts = [self._rows[row][0] for row in self._data]
        counts = all(map(str.isdecimal, firsts)) and all(
            int(b) == int(a) + 1 for a, b in pairwise(firsts)
        )
        quoted = self._lines[self._data[0]].lstrip().startswith('"')
        if len(names) == self._width - 1 and (counts or quoted or 0 not in self._columns):
            return [""]
        raise self._too_few_names(index, len(names))

    def _too_few_names(self, index: int, count: int) -> ValueError:
        hint = " If numbers hold commas, save the file with another separator."
        return ValueError(
            f"{self._source}, line {index + 1}: the header has {count} names, but the rows have "
            f"{self._width} cells.{hint if self._separator == ',' else ''}"
        )

    def _first_row_below_settings(self, header: Header | None) -> int | None:
        """Return the first row under a later header, if the numbers above that are settings."""
        names = set(header.names or ()) - {""} if header else set()
        data = set(self._data)
        for index in range(self._data[0] + 1, min(self._data[0] + _MOST_SETTINGS, self._data[-1])):
            if index in data or not self._is_heading(index):
                continue
            row = self._names_on(index)
            if names & set(row) or self._is_units(row):
                return None
            above = [other for other in self._data if other < index]
            below = self._data[len(above)]
            if not all(self._rows[other][0][:1].isalpha() for other in above):
                return below if not names and len(above) <= _MOST_BARE_NUMBERS else None
            set_apart = not any(self._rows[index - 1]) or not self._rows[below][0][:1].isalpha()
            return below if set_apart or not names else None
        return None

    def _numbers_as_names(self, first: int, *, titled: bool) -> Header | None:
        """Return the first row as a header, if it is like 0, 1, 2, or ``Time`` and node numbers."""
        row = self._rows[first]
        below = [self._rows[index] for index in self._data[1:]]
        doubts = {}
        if not label_kind(row[0]) or 2 * sum(other[0] == row[0] for other in below) > len(below):
            # Above other whole numbers, only pandas' own 0, 1, 2 is sure enough to be no row.
            counts_columns = len(row) > 2 and row == [str(column) for column in range(len(row))]
            stands_out = _is_rising_and_whole(row) and not any(map(_is_whole, below))
            if titled or not (counts_columns or stands_out):
                return None
            doubts[first + 1] = "its rising whole numbers were taken for the columns' names"
        if not below and self._growing:
            raise NoRows(f"{self._source} has only a line that may be its header.")
        return Header(first + 1, row, doubts=doubts) if below else None

    def _commented_header(self, first: int) -> Header | None:
        """Return names, and perhaps units, from the last comments above the rows."""
        comments = [i for i in range(first) if is_comment(self._lines[i])]
        rows = [self._names_on(i) for i in comments if self._lines[i].strip("#%-= \t")][-2:]
        longest = len(self._rows[first])
        fits = [len(trimmed(row)) >= self._width and len(row) <= longest + 1 for row in rows]
        if not rows or not fits[-1] or any(cell.endswith((":", "=")) for cell in rows[-1]):
            return None
        if self._separator == " " and len(rows[-1]) != self._width:
            return None
        if not any(map(is_word, rows[-1])):
            return None
        if len(rows) == 2 and fits[0] and self._is_units(rows[1]):
            return Header(comments[-1] + 1, rows[0], rows[1])
        return Header(comments[-1] + 1, rows[-1])

    def _no_header(self, first: int) -> Header:
        # Torn and missing rows may stand above the first whole one.
        titles = [
            index
            for index in range(first)
            if is_comment(self._lines[index]) or any(map(is_word, self._rows[index]))
        ]
        if titles and titles[-1] == first - 1 and self._separator == ",":
            count = len(self._rows[first - 1])
            if self._width <= 2 * count < 2 * self._width and "." not in self._lines[first]:
                raise self._too_few_names(first - 1, count)
        length = titles[-1] + 1 if titles else 0
        plain = [index for index in range(length) if any(self._rows[index])]
        return Header(length, doubts={index + 1: "it was taken for a title" for index in plain})
