"""Reading the plain rows of many lines at once, with Arrow.

This is only a short cut. A line with anything unusual is left to ``odd_lines``, which would also
give the same result for every line that is read here.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..cells import MISSING, PLAIN_NUMBER
from .layout import TextLayout
from .odd_lines import SUMMARY

_NEWLINE, _QUOTE, _SPACE, _TAB = b'\n" \t'
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_COMMENT_OR_SUMMARY = f"^([#%]|({SUMMARY.pattern})$)"
# Arrow's CSV reader has a cost for each column of each block.
_MOST_REGULAR_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class PlainRows:
    """An entry for each line.

    Attributes:
        values: Shape (lines, measurements).
        labels: The text of each label column.
        odd: Whether the line is no plain row, so that its entries mean nothing.
    """

    values: np.ndarray
    labels: list[pa.Array]
    odd: np.ndarray


class _Cells:
    """The cells of some lines, as places in their bytes."""

    def __init__(self, block: bytes, separator: str) -> None:
        self._block = block
        data = np.frombuffer(block, np.uint8)
        is_line_end = data == _NEWLINE
        ends_of_lines = np.flatnonzero(is_line_end)
        if separator == " ":
            in_cell = ~(is_line_end | (data == _SPACE) | (data == _TAB))
            bounds = np.flatnonzero(np.diff(in_cell, prepend=False))
        else:
            ends = np.flatnonzero(is_line_end | (data == ord(separator)))
            bounds = np.zeros(2 * len(ends), np.int64)
            bounds[1::2] = ends
            bounds[2::2] = ends[:-1] + 1
        self._bounds = bounds
        starts, ends = bounds[::2], bounds[1::2]
        after_line = np.searchsorted(ends, ends_of_lines, side="right")
        self.counts = np.diff(after_line, prepend=0)
        self._firsts = after_line - self.counts
        self.has_stray_quote = np.zeros(len(self.counts), bool)
        if b'"' in block:
            quoted = (data[starts] == _QUOTE) & (data[ends - 1] == _QUOTE) & (ends - starts > 1)
            quotes = np.searchsorted(np.flatnonzero(data == _QUOTE), ends_of_lines)
            pairs = np.searchsorted(np.flatnonzero(quoted), after_line)
            self.has_stray_quote = np.diff(quotes - 2 * pairs, prepend=0) != 0
            starts += quoted
            ends -= quoted

    def take(self, positions: list[int], *, swap_marks: bool = False) -> pa.Array:
        """Return those cells of each line in turn, trimmed; null where a line has too few."""
        block = self._block.translate(_SWAP_MARKS) if swap_marks else self._block
        if not len(self._bounds):
            return pa.nulls(len(self.counts) * len(positions), pa.large_string())
        # Every second string is a cell, and those between are separators.
        buffers = [None, pa.py_buffer(self._bounds), pa.py_buffer(block)]
        strings = pa.Array.from_buffers(pa.large_string(), len(self._bounds) - 1, buffers)
        wanted = np.array(positions)
        indices = (2 * self._firsts[:, None] + 2 * wanted).ravel()
        absent = None
        if self.counts.min() <= wanted.max():
            absent = (wanted >= self.counts[:, None]).ravel()
        cells = strings.take(pa.array(indices, mask=absent))
        padded = b" " in block or b"\t" in block or not block.isascii()
        return pc.utf8_trim_whitespace(cells) if padded else cells


def _is_between_digits(text: pa.Array) -> bool:
    """Return whether every cell starts and ends with a digit, as times and most ids do."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    if not np.diff(bounds).all():
        return False
    edges = np.frombuffer(data, np.uint8)[np.concatenate([bounds[:-1], bounds[1:] - 1])]
    return bool(edges.min() >= ord("0") and edges.max() <= ord("9"))


def _trimmed(text: pa.Array) -> pa.Array:
    return text if _is_between_digits(text) else pc.utf8_trim_whitespace(text)


def _as_bools(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def _null_where(flags: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(flags, pa.scalar(None, cells.type), cells) if flags.true_count else cells


def _numbers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the cells' values, and which cells are neither plain numbers nor missing."""
    cells = _null_where(pc.equal(pc.binary_length(cells), 0), cells)
    unread = None
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        other = pc.invert(pc.match_substring_regex(cells, f"^{PLAIN_NUMBER}$"))
        unread = _as_bools(other).copy()
        words = pc.ascii_lower(cells.filter(unread))
        unread[unread] = ~_as_bools(pc.is_in(words, pa.array(MISSING, cells.type)))
        numbers = _null_where(other, cells).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False, writable=True), unread


def _read_regular(block: bytes, layout: TextLayout) -> PlainRows | None:
    """Read lines that all have the same cells with Arrow's CSV reader; None if they do not."""
    width = block.count(layout.separator.encode(), 0, block.index(b"\n")) + 1
    if layout.separator == " " or not layout.width <= width <= _MOST_REGULAR_COLUMNS:
        return None
    names = [str(position) for position in range(width)]
    types = dict.fromkeys(names, pa.large_string())
    types |= {names[position]: pa.float64() for position in layout.positions}
    try:
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=types,
                null_values=["", "NA"],
                decimal_point=layout.decimal or ".",
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # A stray quote swallows a line end.
    if b'"' in block and len(table) != np.count_nonzero(np.frombuffer(block, np.uint8) == _NEWLINE):
        return None
    values = np.empty((len(table), len(layout.positions)), order="F")
    for index, position in enumerate(layout.positions):
        values[:, index] = table[position].to_numpy()
    odd = np.zeros(len(table), bool)
    for position in [*layout.unused, *range(layout.width, width)]:
        odd |= pc.binary_length(table[position]).to_numpy() > 0
    labels = [_trimmed(table[column.position].chunk(0)) for column in layout.labels]
    return PlainRows(values, labels, odd)


def _read_ragged(block: bytes, layout: TextLayout) -> PlainRows:
    """Read lines of any lengths, at a cost that does not depend on the number of columns."""
    cells = _Cells(block, layout.separator)
    count = len(cells.counts)
    values, unread = _numbers(cells.take(layout.positions, swap_marks=layout.decimal == ","))
    odd = cells.has_stray_quote | (cells.counts < layout.fewest_cells)
    odd |= cells.counts > layout.width + 1
    if unread is not None:
        odd |= unread.reshape(count, -1).any(axis=1)
    if spare := layout.unused + [layout.width] * bool(cells.counts.max() > layout.width):
        filled = _as_bools(pc.greater(pc.binary_length(cells.take(spare)), 0))
        odd |= filled.reshape(count, -1).any(axis=1)
    labels = [cells.take([column.position]).fill_null("") for column in layout.labels]
    return PlainRows(values.reshape(count, -1), labels, odd)


def line_ends(block: bytes) -> np.ndarray:
    """Return the offset of each LF."""
    return np.flatnonzero(np.frombuffer(block, np.uint8) == _NEWLINE)


def read_plain_rows(block: bytes, layout: TextLayout) -> PlainRows:
    """Read lines of UTF-8 that each end in LF."""
    rows = _read_regular(block, layout) or _read_ragged(block, layout)
    values = rows.values
    odd = rows.odd
    if len(gaps := np.flatnonzero(np.isnan(values[:, 0]))):
        odd[gaps] |= np.isnan(values[gaps]).all(axis=1)
    if b"\0" in block:
        nulls = np.flatnonzero(np.frombuffer(block, np.uint8) == 0)
        odd[np.searchsorted(line_ends(block), nulls)] = True
    for column, text in zip(layout.labels, rows.labels, strict=True):
        leads = column is layout.labels[0] and column.position < layout.positions[0]
        if not (leads or column.position == layout.numbered) or _is_between_digits(text):
            continue
        special = r"^(\pL|[#%])" if column.position == layout.numbered else _COMMENT_OR_SUMMARY
        odd |= _as_bools(pc.match_substring_regex(text, special, ignore_case=True))
    if (name := layout.measured[0].name).isdecimal():  # Such a header may be repeated.
        odd |= values[:, 0] == float(name)
    return rows
