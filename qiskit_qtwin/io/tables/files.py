"""Reading a table in the format that the file's ending names, whole or block by block."""

import gzip
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import IO

from ..errors import reading
from .binary import numpy_blocks, parquet_blocks, tdms_blocks
from .cells import clear_fault_codes
from .joining import stack_rows
from .table import Table
from .text.header import NoRows
from .text.parser import TableParser
from .workbook import is_workbook, sheet_as_csv

MAX_VALUES = 1 << 29
# Small enough for the processor's cache, which the parser's several passes then stay in.
_BYTES_AT_ONCE = 1 << 20
_VALUES_AT_ONCE = 1 << 18
_FEWEST_ROWS_AT_ONCE = 16


def _text_blocks(file: IO[bytes] | gzip.GzipFile, parser: TableParser) -> Iterator[Table]:
    size = _BYTES_AT_ONCE
    while data := file.read(size):
        for block in parser.feed(data):
            yield block.table
            # Each block has a cost for every column, which a wide table must spread over rows.
            size = max(size, block.table.values.shape[1] * 24 * _FEWEST_ROWS_AT_ONCE)
    yield from (block.table for block in parser.finish())


def _packed_text_blocks(path: Path, parser: TableParser) -> Iterator[Table]:
    with reading(path, path.suffix), ExitStack() as stack:
        if path.suffix.lower() == ".gz":
            yield from _text_blocks(stack.enter_context(gzip.open(path)), parser)
            return
        archive = stack.enter_context(zipfile.ZipFile(path))
        files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
        if len(files) != 1:
            raise ValueError(f"{path} should hold one table, and has {len(files)} files.")
        yield from _text_blocks(stack.enter_context(archive.open(files[0])), parser)


def _without_fault_codes(blocks: Iterator[Table], codes: Sequence[float]) -> Iterator[Table]:
    start = 0
    reported: set[int] = set()
    for table in blocks:
        found = clear_fault_codes(table.values, codes)
        notes = [
            f"{table.source}, row {start + row + 1}, column "
            f"{table.names[column] if table.names else column + 1!r}: {code:.12g} is a fault "
            "code; it and any later ones are read as missing."
            for column, (row, code) in found.items()
            if column not in reported
        ]
        reported |= set(found)
        start += len(table.values)
        yield replace(table, notes=table.notes + notes, fault_codes=tuple(codes))


def _blocks(
    name: str, codes: Sequence[float], most_values: int, text_columns: Sequence[str] = ()
) -> Iterator[Table]:
    path = Path(name)
    part = None
    if not path.exists() and "::" in name:
        file_name, _, part = name.rpartition("::")
        path = Path(file_name)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    ending = path.suffix.lower()
    if is_workbook(path):
        text, notes = sheet_as_csv(path, part)
        for table in _text_blocks(
            io.BytesIO(text), TableParser(name, codes, separator=",", text_columns=text_columns)
        ):
            yield replace(table, notes=notes + table.notes)
            notes = []
    elif ending == ".tdms":
        yield from _without_fault_codes(tdms_blocks(path, most_values, part), codes)
    elif part is not None:
        raise ValueError(f"{path} has no sheets or groups, so ::{part} names nothing.")
    elif ending in (".npy", ".npz"):
        yield from _without_fault_codes(numpy_blocks(path, most_values), codes)
    elif ending == ".parquet":
        yield from _without_fault_codes(parquet_blocks(path, most_values, text_columns), codes)
    elif ending in (".zip", ".gz"):
        yield from _packed_text_blocks(path, TableParser(name, codes, text_columns=text_columns))
    else:
        with path.open("rb") as file:
            yield from _text_blocks(file, TableParser(name, codes, text_columns=text_columns))


def _checked(blocks: Iterator[Table], name: str, most_values: float) -> Iterator[Table]:
    count = 0
    for table in blocks:
        if (count := count + table.values.size) > most_values:
            raise ValueError(f"{name} has over {most_values:,} values, too many to read whole.")
        yield table
    if not count:
        raise NoRows(f"{name} holds no rows of numbers.")


def read_blocks(path: str | PathLike[str], *, fault_codes: Sequence[float] = ()) -> Iterator[Table]:
    """Give the rows of ``read_table`` in blocks, so that memory does not grow with the file.

    All blocks have the same columns, and a unit stays once it is stated. One may have no rows.
    """
    return _checked(_blocks(str(path), fault_codes, _VALUES_AT_ONCE), str(path), float("inf"))


def read_table(
    path: str | PathLike[str],
    *,
    fault_codes: Sequence[float] = (),
    text_columns: Sequence[str] = (),
) -> Table:
    r"""Read a table whose rows are cases or readings.

    Args:
        path: Delimited text, also from TOA5, catman, LabVIEW and HOBO loggers; such text in a
            ``.zip`` or ``.gz``; a workbook; ``.parquet``; ``.tdms``; or ``.npy``, or ``.npz`` with
            one array. ``FILE::NAME`` picks a workbook's sheet or a TDMS group.
        fault_codes: Numbers that mean a missing value, besides the loggers' own.
        text_columns: The names of columns that are labels, whatever they hold.

    Returns:
        Its ``values``, shape (rows, columns), with their ``names`` and ``units``; the ``labels``,
        such as times and ids; and ``notes`` on every line or sheet that was set aside.

    Raises:
        ValueError: If the file is no table of numbers, is ambiguous, or has over 2²⁹ values.

    Examples:
        >>> _ = Path("tilts.csv").write_text("time;S1 [mrad];S2 [mrad]\n0;1,5;2,5\n1;1,6;2,4\n")
        >>> table = read_table("tilts.csv")
        >>> table.values.tolist(), list(table.labels)
        ([[1.5, 2.5], [1.6, 2.4]], ['time'])
    """
    blocks = _blocks(str(path), fault_codes, MAX_VALUES // 8, text_columns)
    return stack_rows(_checked(blocks, str(path), MAX_VALUES))
