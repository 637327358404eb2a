"""Where the numbers of a text table are: its separator, decimal mark, header and first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median_low
from typing import AnyStr

MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---"})
# Loose on purpose: what passes here but is no plain number is reported, not taken for text.
NUMBER_LIKE = re.compile(r"[-+−(]?(\d[\d.,' \xa0\u202f]*|[.,]\d+)([eEdD][-+−]?\d+)?[-)]?|[-+]?inf")
_DECIMAL_COMMA = re.compile(r"[-+−]?(\d*|\d{1,3}([.'\s]\d{3})+),\d+([eE][-+−]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
# The layout is read off this many lines, or off eight or more if they are very long.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 400, 600_000
_CATMAN_INVALID = -1e6


@dataclass(frozen=True)
class TextLayout:
    """``first`` counts the lines above the data. A ``separator`` of " " is any run of blanks."""

    width: int
    names: list[str] | None
    units: Sequence[str] = ()
    separator: str = ","
    decimal: str = "."
    first: int = 0
    invalid: float | None = None

    def unit(self, column: int) -> str:
        """From the row of units, or else from brackets at the end of the name."""
        bracketed = self.names and re.search(r"[\[(]([^\[\]()]+)[\])]$", self.names[column])
        unit = self.units[column] if column < len(self.units) else bracketed[1] if bracketed else ""
        return unit.strip("[]()-")


class NoNumbers(ValueError):
    """A file has no rows of numbers, or none yet."""


def sample_lines(lines: Iterable[AnyStr]) -> list[AnyStr]:
    """The first lines, as many as ``find_layout`` needs."""
    sample, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        sample.append(line)
        if (size := size + min(len(line), _SAMPLE_CHARACTERS // 8)) >= _SAMPLE_CHARACTERS:
            break
    return sample


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    line = " ".join(line.split()) if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # One endless cell, which is no number.
        return [line]
    return [cell.strip() for cell in cells]


def _numbers(row: list[str]) -> set[int]:
    return {column for column, cell in enumerate(row) if NUMBER_LIKE.fullmatch(cell)}


def _separator(lines: list[str]) -> str:
    """The one that splits the last lines and leaves the most digits in numbers."""
    last = [line[:5000] for line in lines if any(map(str.isdigit, line))][-10:]

    def score(separator: str) -> tuple[int, bool]:
        rows = [split_line(line, separator) for line in last]
        numbers = [cell for row in rows for cell in row if NUMBER_LIKE.fullmatch(cell)]
        if separator in ", ":  # Either may also stand inside a number, so be strict.
            numbers = [n for n in numbers if " " not in n and n.count(",") + n.count(".") < 2]
        splits = bool(rows) and median_low(map(len, rows)) > 1
        return splits * sum(map(str.isdigit, "".join(numbers))), splits

    return max([s for s in "\t;|" if score(s)[0]] or ", ", key=score)


def _decimal(cells: list[str], separator: str, source: str) -> str:
    commas = [cell for cell in cells if "," in cell and _DECIMAL_COMMA.fullmatch(cell)]
    if commas and separator != ";" and all(map(_THOUSANDS.fullmatch, commas)):
        raise ValueError(
            f"{source}: the comma in {commas[0]!r} could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separators."
        )
    return "," if commas else "."


def _is_numbered_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row of numbers names its columns, as 0, 1, 2, … or node numbers do."""
    cells = [cell for cell in row if cell]
    if len(cells) < 2 or not below or not all(map(str.isdecimal, cells)):
        return False
    whole = any(all(cell.lstrip("-").isdecimal() for cell in other if cell) for other in below)
    return not whole and list(map(int, cells)) == sorted(set(map(int, cells)))


def _header(above: list[list[str]], columns: set[int], logger: bool) -> int | None:
    """The first of the last adjoining rows that fill the columns; units may follow it."""
    header, adjoining = None, False
    for index, row in enumerate(above):
        filled = sum(column < len(row) and bool(row[column]) for column in columns)
        full = filled >= max(len(columns) - 1, min(len(columns), 2)) and row[0] != "TOA5"
        if full and not adjoining:
            header = index
            if logger:  # Its settings, further down, fill the columns too.
                break
        adjoining = full
    return header


def find_layout(lines: list[str], source: str) -> TextLayout:
    """Read the layout off ``sample_lines``.

    Raises:
        ValueError: If they hold no numbers, or a comma is ambiguous.
    """
    separator = _separator(lines)
    rows = [split_line(line, separator) for line in lines]
    filled = [row for row in rows if any(row)]
    if (
        separator == ","
        and len(filled) > 1
        and len(filled[0]) == 1
        and all(len(row) == 1 or _DECIMAL_COMMA.fullmatch(",".join(row)) for row in filled)
    ):  # One named column with decimal commas.
        separator, rows = "\t", [[",".join(row)] for row in rows]
    numbers = [_numbers(row) for row in rows]
    data = [index for index, found in enumerate(numbers) if found]
    if not data:
        raise NoNumbers(f"{source} holds no rows of numbers.")
    # Titles and notes may hold numbers too, so walk up from the midst of the data.
    lower = data[len(data) // 2 :]
    counts = Counter(column for index in lower for column in numbers[index])
    columns = {column for column, count in counts.items() if 2 * count >= len(lower)} or set(counts)
    first = lower[0]
    for index in range(first - 1, -1, -1):
        row = rows[index]
        given = {c for c in columns if c < len(row) and row[c].casefold() not in MISSING}
        if given and 2 * len(given & numbers[index]) < len(given):
            break
        if given and len(row) <= max(columns) // 2 + 1 < len(columns):
            break
        if given or (len(row) > max(columns) and all(row[c].strip("-") for c in columns)):
            first = index
    below = [row for row in rows[first + 1 :] if any(row)]
    catman = lines[0].startswith("HBM_CATMAN")
    header = _header(rows[:first], columns, catman or rows[0][:1] == ["TOA5"])
    names, units = (
        (None, []) if header is None else (rows[header], rows[header + 1] * (header + 1 < first))
    )
    if names is None and _is_numbered_header(rows[first], below):
        names, first = rows[first], first + 1
    body = [row for row in rows[first:] if any(row)]
    decimal = _decimal([cell for row in body for cell in row], separator, source)
    width = max(median_low(map(len, body)), len(names or ()))
    names = names and names + [""] * (width - len(names))
    return TextLayout(
        width, names, units, separator, decimal, first, _CATMAN_INVALID if catman else None
    )
