"""The one parser of delimited text, for whole files and for logs that grow."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cells import clear_fault_codes, could_be_thousands
from ..columns import Column, name_key
from ..table import Table, table_of
from .header import NoRows
from .layout import AmbiguousComma, TextLayout, find_layout
from .lines import LineSplitter
from .odd_lines import Line, LineReader, quoted
from .plain_rows import PlainRows, line_ends, read_plain_rows

# The layout is read off this many lines, or off four or more if they are very long.
_SAMPLE_LINES = 400
_SAMPLE_BYTES = 200_000
_FEWEST_SAMPLE_LINES = 4
_LINES_OF_A_LONG_HEADER = 60


@dataclass(frozen=True, eq=False)
class Block:
    """What some consecutive lines hold.

    Attributes:
        table: Their rows. Its notes are the remarks.
        remarks: By line number, a sentence on each line that is not simply a row.
        skipped: The numbers of the lines that are no rows, headers or blanks.
    """

    table: Table
    remarks: dict[int, str]
    skipped: list[int]


def _sample_end(lines: bytes) -> int | None:
    """Return the length of the lines that the layout is read off, or None if they are too few."""
    end = size = 0
    for count in range(1, _SAMPLE_LINES + 1):
        start = end
        if not (end := lines.find(b"\n", start) + 1):
            return None
        size += min(end - start, _SAMPLE_BYTES // _FEWEST_SAMPLE_LINES)
        # A logger's header has many lines, and each is as wide as the table.
        in_header = count < _LINES_OF_A_LONG_HEADER and lines.startswith(
            (b"HBM", b"LabVIEW", b'"TOA5')
        )
        if size >= _SAMPLE_BYTES and not in_header:
            break
    return end


def _with_decimal_points(text: pa.Array) -> pa.Array:
    """Return labels with 29,75 as 29.75, so that times compare and are written alike."""
    data = text.buffers()[2]
    codes = np.frombuffer(data or b"", np.uint8)
    are_clock_times = np.count_nonzero(codes == ord(":")) >= 2 * len(text)
    if are_clock_times or not (codes == ord(",")).any():
        return text
    return pc.replace_substring_regex(text, r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2")


class TableParser:
    """Reads a text table from bytes that come in pieces of any size.

    The layout is read off the first lines. After that each line is read on its own, so the result
    does not depend on how the bytes were cut, and no line can cost another.

    Args:
        source: The file's name, for messages.
        fault_codes: Numbers that mean a missing value, besides those of the logger.
        separator: If it is known.
        text_columns: The names of columns that are labels, whatever they hold.
        largest_number: A row with a finite number above this is damaged, and has no values.
    """

    def __init__(
        self,
        source: str,
        fault_codes: Sequence[float] = (),
        separator: str | None = None,
        text_columns: Sequence[str] = (),
        largest_number: float = np.inf,
    ) -> None:
        self._source = source
        self._fault_codes = tuple(fault_codes)
        self._largest_number = largest_number
        self._separator = separator
        self._text_columns = [name_key(name) for name in text_columns]
        self._splitter = LineSplitter(source)
        self._head = b""
        self._first_layout: TextLayout | None = None
        self._measured: list[Column] = []
        self._reader: LineReader | None = None
        self._lines_read = 0
        self._columns_with_codes: frozenset[str] = frozenset()

    @property
    def has_layout(self) -> bool:
        """Whether enough lines have come to fix the layout; until then ``feed`` gives nothing."""
        return self._reader is not None

    def feed(self, data: bytes) -> list[Block]:
        """Return what the lines that ``data`` completes hold.

        Raises:
            ValueError: If the file is no table, or is ambiguous.
        """
        lines = self._splitter.feed(data)
        if self._reader is None:
            self._head += lines
            if _sample_end(self._head) is None:
                return []
            lines = self._read_header(growing=False)
        return list(self._read(lines))

    def finish(self) -> list[Block]:
        """Return what is left at the end of the file, a last line without an end included.

        Raises:
            ValueError: If the file is no table, or is ambiguous.
        """
        lines = self._splitter.finish()
        if self._reader is None:
            self._head += lines
            lines = self._read_header(growing=False)
        return list(self._read(lines))

    def preview(self, *, to_the_end: bool) -> list[Block]:
        """Return what ``feed`` has held back, without changing the parser.

        Args:
            to_the_end: Whether to read as ``finish`` does. Otherwise only whole lines are read,
                and nothing is while a doubt about the layout may yet be settled.
        """
        parser = self._copy()
        try:
            if to_the_end:
                return parser.finish()
            return [] if self.has_layout else list(parser._read(parser._read_header(growing=True)))
        except NoRows:
            return []
        except AmbiguousComma:
            if to_the_end:
                raise
            return []

    def _copy(self) -> Self:
        parser = copy.copy(self)
        parser._splitter = copy.copy(self._splitter)
        parser._reader = copy.copy(self._reader)
        return parser

    def _read_header(self, *, growing: bool) -> bytes:
        """Fix the layout, and return the lines below the header."""
        sample = self._head[: _sample_end(self._head)].decode().split("\n")[:-1]
        layout = find_layout(
            sample,
            self._source,
            separator=self._separator,
            text_columns=self._text_columns,
            growing=growing,
        )
        self._first_layout = layout
        self._measured = layout.measured
        self._reader = LineReader(layout, sample[: layout.header.length])
        self._lines_read = layout.header.length
        lines = self._head.split(b"\n", layout.header.length)[-1]
        self._head = b""
        return lines

    def _read(self, lines: bytes) -> Iterator[Block]:
        """Give a block for each run of lines under one header."""
        while lines:
            assert self._reader is not None
            layout = self._reader.layout
            plain = read_plain_rows(lines, layout)
            count = len(plain.odd)
            odd: dict[int, Line] = {}
            ends = line_ends(lines) if plain.odd.any() else np.empty(0, int)
            for index in np.flatnonzero(plain.odd).tolist():
                start = ends[index - 1] + 1 if index else 0
                text = lines[start : ends[index]].decode()
                odd[index] = self._reader.read(text, self._lines_read + index + 1)
                if odd[index].layout:
                    count = index + 1
                    break
            yield self._block(layout, plain, odd, count)
            self._lines_read += count
            lines = lines[ends[count - 1] + 1 :] if count < len(plain.odd) else b""

    def _block(
        self, layout: TextLayout, plain: PlainRows, odd: dict[int, Line], count: int
    ) -> Block:
        """Merge the first ``count`` plain rows with the odd lines among them."""
        assert self._first_layout is not None
        first_line = self._lines_read + 1
        values = plain.values[:count]
        labels = [text[:count] for text in plain.labels]
        is_row = np.ones(count, bool)
        is_torn = np.zeros(count, bool)
        remarks = self._remarks_on_header()
        faults: dict[int, str] = {}
        for index, line in odd.items():
            place = f"{self._source}, line {first_line + index}"
            is_row[index] = line.kind in ("row", "torn")
            is_torn[index] = line.kind == "torn"
            values[index] = line.values or np.nan
            if line.remark:
                ending = ", so it was skipped." if line.kind == "note" else "."
                remarks[first_line + index] = f"{place}{line.remark}{ending}"
            for measurement, cell in line.faults.items():
                column = layout.measured[measurement]
                name = column.name or column.position + 1
                fault = f"{place}, column {name!r}: {quoted(cell)} is not a plain number."
                fault += " Its mark could part decimals or thousands." * could_be_thousands(cell)
                faults.setdefault(measurement, fault)
                remarks.setdefault(first_line + index, fault)
        if odd:
            for which, text in enumerate(labels):
                cells = [line.labels[which] if line.labels else "" for line in odd.values()]
                mask = pa.array(plain.odd[:count])
                labels[which] = pc.replace_with_mask(text, mask, pa.array(cells, text.type))
        if self._largest_number < np.inf:
            is_garbled = (np.isfinite(values) & (np.abs(values) > self._largest_number)).any(axis=1)
            values[is_garbled] = np.nan
            is_torn |= is_garbled
            for line_number in (first_line + np.flatnonzero(is_garbled)).tolist():
                remarks[line_number] = (
                    f"{self._source}, line {line_number} has a number that no sensor can give."
                )
        if not is_row.all():
            values = values[is_row]
            labels = [text.filter(is_row) for text in labels]
        if layout.decimal != "." and layout.separator != ",":
            labels = [_with_decimal_points(text) for text in labels]
        lines = first_line + np.flatnonzero(is_row)
        self._clear_fault_codes(values, lines, layout, remarks)

        table = table_of(self._source, values, layout.measured, layout.labels, labels)
        torn = {row: remarks[lines[row]] for row in np.flatnonzero(is_torn[is_row]).tolist()}
        codes = layout.fault_codes + self._fault_codes
        table = replace(table, lines=lines, faults=faults, torn=torn, fault_codes=codes)
        empty = [index for index, line in odd.items() if line.kind == "blank" and line.remark]
        table = replace(table, empty_lines=[first_line + index for index in empty])
        if layout.header.names is None:
            table = replace(table, names=None)
        if layout is not self._first_layout:
            table = table.in_columns(self._measured, self._first_layout.labels)
            # A unit that the first header lacks holds from where it is first stated.
            self._measured = [replace(c, unit=table.units.get(c.title, "")) for c in self._measured]
        remarks = dict(sorted(remarks.items()))
        skipped = [first_line + index for index, line in odd.items() if line.kind == "note"]
        return Block(replace(table, notes=list(remarks.values())), remarks, skipped)

    def _remarks_on_header(self) -> dict[int, str]:
        assert self._first_layout is not None
        header = self._first_layout.header
        doubts = header.doubts if self._lines_read == header.length else {}
        return {
            line: f"{self._source}, line {line} is no row: {why}." for line, why in doubts.items()
        }

    def _clear_fault_codes(
        self, values: np.ndarray, lines: np.ndarray, layout: TextLayout, remarks: dict[int, str]
    ) -> None:
        found = clear_fault_codes(values, layout.fault_codes + self._fault_codes)
        for index, (row, code) in found.items():
            title = layout.measured[index].title
            if title not in self._columns_with_codes:
                self._columns_with_codes |= {title}
                remark = (
                    f"{self._source}, line {lines[row]}, column {title!r}: {code:.12g} is a fault "
                    "code; it and any later ones are read as missing."
                )
                remarks[int(lines[row])] = f"{remarks.get(int(lines[row]), '')} {remark}".strip()
