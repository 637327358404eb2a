"""Reading the plain rows of many lines at once, with Arrow.

This is only a short cut. A line with anything unusual is left to ``odd_lines``, which would also
give the same result for every line that is read here.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import MISSING, PLAIN_NUMBER
from .odd_lines import SUMMARY
from .text_layout import TextLayout

_NEWLINE, _QUOTE, _SPACE, _TAB = b'\n" \t'
_SWAP_MARKS = bytes.maketrans(b",.", b".,")


@dataclass(frozen=True, eq=False)
class PlainRows:
    """An entry for each line.

    Attributes:
        values: Shape (lines, measurements).
        labels: The text of each label column.
        odd: Whether the line is no plain row, so that its entries mean nothing.
        line_ends: The offset of its line end.
    """

    values: np.ndarray
    labels: list[pa.Array]
    odd: np.ndarray
    line_ends: np.ndarray


class _Cells:
    """The cells of some lines, as places in their bytes."""

    def __init__(self, block: bytes, separator: str) -> None:
        self._block = block
        data = np.frombuffer(block, np.uint8)
        is_line_end = data == _NEWLINE
        self.line_ends = np.flatnonzero(is_line_end)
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
        after_line = np.searchsorted(ends, self.line_ends, side="right")
        self.counts = np.diff(after_line, prepend=0)
        self._firsts = after_line - self.counts
        self.has_stray_quote = np.zeros(len(self.counts), bool)
        if b'"' in block:
            quoted = (data[starts] == _QUOTE) & (data[ends - 1] == _QUOTE) & (ends - starts > 1)
            quotes = np.searchsorted(np.flatnonzero(data == _QUOTE), self.line_ends)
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


def read_plain_rows(block: bytes, layout: TextLayout) -> PlainRows:
    """Read lines of UTF-8 that each end in LF."""
    cells = _Cells(block, layout.separator)
    count = len(cells.counts)
    values, unread = _numbers(cells.take(layout.positions, swap_marks=layout.decimal == ","))
    values = values.reshape(count, -1)
    odd = cells.has_stray_quote | (cells.counts < layout.fewest_cells)
    odd |= cells.counts > layout.width + 1
    if unread is not None:
        odd |= unread.reshape(count, -1).any(axis=1)
    if len(gaps := np.flatnonzero(np.isnan(values[:, 0]))):
        odd[gaps] |= np.isnan(values[gaps]).all(axis=1)
    if b"\0" in block:
        nulls = np.flatnonzero(np.frombuffer(block, np.uint8) == 0)
        odd[np.searchsorted(cells.line_ends, nulls)] = True
    if spare := layout.unused + [layout.width] * bool(cells.counts.max() > layout.width):
        filled = _as_bools(pc.greater(pc.binary_length(cells.take(spare)), 0))
        odd |= filled.reshape(count, -1).any(axis=1)

    labels = [cells.take([column.position]).fill_null("") for column in layout.labels]
    for column, text in zip(layout.labels, labels, strict=True):
        if column.position == layout.numbered:
            odd |= _as_bools(pc.utf8_is_alpha(pc.utf8_slice_codeunits(text, 0, 1)))
        if column is layout.labels[0] and column.position < layout.positions[0]:
            is_special = f"^([#%]|({SUMMARY.pattern})$)"
            odd |= _as_bools(pc.match_substring_regex(text, is_special, ignore_case=True))
    if (name := layout.measured[0].name).isdecimal():  # Such a header may be repeated.
        odd |= values[:, 0] == float(name)
    return PlainRows(values, labels, odd, cells.line_ends)
