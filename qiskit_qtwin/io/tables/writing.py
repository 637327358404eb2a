"""Writing tables, block by block, in the format that the file's ending names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
import orjson
import pandas as pd

from ..outputs import atomic_path, check_writable
from .cells import PLAIN_NUMBER

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".npy": ""}
_VALUES_AT_ONCE = 1 << 16
_NEEDS_CARE = re.compile(r'^\s*[-=+@]|[,\t"\r\n]')


class RowWriter(Protocol):
    """Takes the rows of an output in order."""

    def append(self, values: np.ndarray, labels: pd.DataFrame) -> None:
        """Add ``values``, shape (rows, columns); ``labels`` has the same columns each time."""


def check_table_output(path: str | PathLike[str]) -> None:
    """Fail now if ``write_table`` would refuse this path.

    Raises:
        ValueError: If its ending is unknown.
    """
    if Path(path).suffix.lower() not in _SEPARATORS:
        raise ValueError(f"Cannot write {path}: use the ending {', '.join(_SEPARATORS)}.")
    check_writable(path)


def text_cell(text: str, separator: str = ",") -> str:
    """Return text as a cell: quoted if need be, and so that no spreadsheet runs it."""
    if not _NEEDS_CARE.search(text):
        return text
    if text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(PLAIN_NUMBER, text):
        text = f"'{text}"
    if any(mark in text for mark in (separator, '"', "\r", "\n")):
        return '"' + text.replace('"', '""') + '"'
    return text


def number_lines(values: np.ndarray, separator: str = ",") -> list[bytes]:
    """Return each row as the shortest text that reads back exactly; ``nan`` if not finite."""
    lines = [
        orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        for row in np.ascontiguousarray(values)
    ]
    if not np.isfinite(values).all():
        lines = [line.replace(b"null", b"nan") for line in lines]
    if separator != ",":
        lines = [line.replace(b",", separator.encode()) for line in lines]
    return lines


class _TextWriter:
    def __init__(self, file: BinaryIO, names: Sequence[str], separator: str) -> None:
        self._file = file
        self._names = names
        self._separator = separator

    def _cells(self, texts: Sequence[str]) -> list[bytes]:
        return [text_cell(text, self._separator).encode() for text in texts]

    def append(self, values: np.ndarray, labels: pd.DataFrame) -> None:
        separator = self._separator.encode()
        if not self._file.tell():
            header = self._cells([*map(str, labels), *self._names])
            self._file.write(separator.join(header) + b"\r\n")
        texts = [column.astype("string").fillna("").tolist() for _, column in labels.items()]
        step = _VALUES_AT_ONCE // values.shape[1] + 1
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            lines = number_lines(values[rows], self._separator)
            if texts:
                leading = [self._cells(column[rows]) for column in texts]
                lines = list(map(separator.join, zip(*leading, lines, strict=True)))
            self._file.write(b"\r\n".join([*lines, b""]))


class _NumpyWriter:
    def __init__(self, file: BinaryIO, columns: int) -> None:
        self._file = file
        self._columns = columns
        self._rows = 0
        self._write_header()

    def _write_header(self) -> None:
        # NumPy pads a header so that the number of rows can grow in place.
        self._file.seek(0)
        header = {"descr": "<f8", "fortran_order": False, "shape": (self._rows, self._columns)}
        np.lib.format.write_array_header_1_0(self._file, header)
        self._file.seek(0, 2)

    def append(self, values: np.ndarray, labels: pd.DataFrame) -> None:
        self._file.write(np.ascontiguousarray(values, "<f8").data)
        self._rows += len(values)
        self._write_header()


@contextmanager
def table_writer(path: str | PathLike[str], names: Sequence[str]) -> Iterator[RowWriter]:
    """Give a writer of a ``.csv``, ``.tsv`` or ``.npy``, which appears if the block succeeds.

    Text has a header, the labels first, and exact numbers. A ``.npy`` has only the numbers.

    Raises:
        ValueError: If the ending is unknown.
    """
    check_table_output(path)
    separator = _SEPARATORS[Path(path).suffix.lower()]
    with atomic_path(path) as draft, draft.open("wb") as file:
        yield _TextWriter(file, names, separator) if separator else _NumpyWriter(file, len(names))


def write_table(
    path: str | PathLike[str],
    values: np.ndarray,
    names: Sequence[str],
    labels: pd.DataFrame | None = None,
) -> None:
    """Write ``values``, shape (rows, names), all at once; see ``table_writer``."""
    with table_writer(path, names) as writer:
        writer.append(values, pd.DataFrame() if labels is None else labels)
