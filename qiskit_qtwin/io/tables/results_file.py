"""A CSV that grows in step with a log, so that a restart loses and repeats no row.

Before each batch is appended, its writer saves an ``Append`` with the checksum of all that comes
before it. So after a kill every byte of the CSV can be proved ours before any is changed. That
differs from ``output_folder``, whose files are replaced whole and can be checksummed whole.
"""

import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..outputs import sole_writer
from .writing import number_lines, text_cell

_BYTES_AT_ONCE = 1 << 20
# The same model gives answers this close on any processor.
_SAME_MODEL = 1e-4


def files_beside(path: Path) -> tuple[Path, Path]:
    """Return the state file and the lock of a results file."""
    path = path.resolve()
    return path.with_name(f"{path.name}.state"), path.with_name(f"{path.name}.state.lock")


def unless_watched(path: Path) -> AbstractContextManager[None]:
    """Return a guard against replacing a file that a running ``watch`` appends to."""
    _, lock = files_beside(path)
    return sole_writer(path, lock) if lock.exists() else nullcontext()


@dataclass(frozen=True)
class Meaning:
    """What the rows of a results file mean; rows that mean something else are never appended.

    Attributes:
        log: The path of the log, or the address of the broker.
        columns: The header.
        units: A hash of the outputs' names and units.
        probe: Empty if all their units are stated. Otherwise only the same model is sure to keep
            them, and these are its answers to fixed readings.
    """

    log: str
    columns: list[str]
    units: str
    probe: list[float]

    def difference(self, other: "Meaning") -> str | None:
        """Return how the rows of ``other`` differ, for a message; None if they do not."""
        if (self.log, self.columns) != (other.log, other.columns):
            return "has other columns, or is of another log"
        if self.units != other.units or len(self.probe) != len(other.probe):
            return "is from a model with other outputs or units"
        tolerance = _SAME_MODEL * np.abs(self.probe).max(initial=0)
        if not np.allclose(self.probe, other.probe, rtol=0, atol=tolerance, equal_nan=True):
            return "is from another model, and with no units stated its rows may be in others"
        return None


@dataclass(frozen=True)
class Append:
    """Lines for a results file, and the file that they belong at the end of.

    Attributes:
        meaning: That of its rows.
        size: Its length before them.
        checksum: Its CRC-32 before them.
        data: The lines.
        is_final: False if they come of an unfinished line, and the next run is to cut them off.
    """

    meaning: Meaning
    size: int
    checksum: int
    data: bytes
    is_final: bool


def check_unused(path: Path) -> None:
    """Refuse a results file that holds rows of which there is no record.

    Raises:
        ValueError: If it is not empty.
    """
    if path.exists() and path.stat().st_size:
        raise _refusal(path, "exists and is not from a watch of this version")


def _refusal(path: Path, reason: str) -> ValueError:
    return ValueError(f"{path} {reason}; move it away, or choose another name.")


class ResultsFile:
    """Appends results, and after a kill completes the last append.

    Args:
        path: The CSV. If it was moved away or emptied, a new one begins.
        meaning: That of the rows to come.
        last: The last append that was saved, if any.

    Raises:
        ValueError: If the file holds anything else.
    """

    def __init__(self, path: Path, meaning: Meaning, last: Append | None) -> None:
        self._path = path
        self._meaning = meaning
        self._size = 0
        self._checksum = 0
        if last is None:
            check_unused(path)
        elif path.exists():
            self._resume(last)

    def prepare(
        self, rows: Sequence[Mapping[str, object]], values: np.ndarray, *, is_final: bool = True
    ) -> Append:
        """Return a line for each row, to be saved and then passed to ``write``.

        Args:
            rows: By column name.
            values: The last columns, shape (rows, columns); written in single precision.
            is_final: See ``Append``. If False, nothing more may be appended.

        Raises:
            ValueError: If something else has written to the file.
        """
        columns = self._meaning.columns
        leading = columns[: len(columns) - values.shape[1]]
        cells = [_cells([row.get(name, "") for row in rows]) for name in leading]
        lines = [",".join(line).encode() for line in zip(*cells, strict=True)]
        if values.shape[1]:
            numbers = number_lines(values.astype(np.float32))
            lines = list(map(b",".join, zip(lines, numbers, strict=True)))
        with self._path.open("ab") as file:
            size = file.tell()
        if not size:  # New, or moved away to be archived.
            self._size = self._checksum = 0
            lines.insert(0, ",".join(map(text_cell, columns)).encode())
        if size != self._size:
            raise _refusal(self._path, "was changed by another program")
        return Append(self._meaning, size, self._checksum, b"\r\n".join([*lines, b""]), is_final)

    def write(self, append: Append, start: int = 0) -> None:
        """Put the bytes of an append on the disk, from this one on."""
        with self._path.open("ab") as file:
            file.write(append.data[start:])
            file.flush()
            os.fsync(file.fileno())
        self._size = append.size + len(append.data)
        self._checksum = zlib.crc32(append.data, append.checksum)

    def _resume(self, last: Append) -> None:
        difference = self._meaning.difference(last.meaning)
        if not self._path.stat().st_size and (last.size or difference):
            return
        tail = self._bytes_after(last)
        if tail is None or not last.data.startswith(tail):
            state, _ = files_beside(self._path)
            raise _refusal(self._path, f"is not the file that {state.name} describes")
        if difference:
            raise _refusal(self._path, difference)
        if last.is_final:
            self.write(last, start=len(tail))
        else:
            os.truncate(self._path, last.size)
            self._size = last.size
            self._checksum = last.checksum

    def _bytes_after(self, last: Append) -> bytes | None:
        """Return what follows the bytes before an append, or None if those differ."""
        checksum = 0
        with self._path.open("rb") as file:
            while data := file.read(min(_BYTES_AT_ONCE, last.size - file.tell())):
                checksum = zlib.crc32(data, checksum)
            is_ours = (file.tell(), checksum) == (last.size, last.checksum)
            return file.read(len(last.data) + 1) if is_ours else None


def _cells(column: list[object]) -> list[str]:
    """Return a column as text; most hold a few words over and over, each of which is made once."""
    texts = {value: text_cell(str(value)) for value in set(column) if not isinstance(value, float)}
    return [f"{value:.7g}" if isinstance(value, float) else texts[value] for value in column]
