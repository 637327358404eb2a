"""A CSV that grows in step with a log, so that a restart loses and repeats no row.

Before each batch is appended, it is saved in ``PATH.state`` with the checksum of all that comes
before it. So after a kill every byte of the CSV can be proved ours before any is cut off.
"""

import json
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..outputs import atomic_path, sole_writer
from .log_follower import Position
from .writing import number_lines, text_cell

_STATE_FORMAT = 2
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
        log: The path of the log.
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
class _Progress:
    """The length and CRC-32 of the results, and the place in the log that they reach."""

    size: int = 0
    checksum: int = 0
    position: Position = Position()  # noqa: RUF009 (It is frozen.)

    def after(self, data: bytes, position: Position) -> "_Progress":
        return _Progress(self.size + len(data), zlib.crc32(data, self.checksum), position)


class ResultsFile:
    """Appends results, and knows after a restart where in the log they end.

    Raises:
        ValueError: If ``path`` or its state holds anything else, or another process writes to it.
    """

    def __init__(self, path: Path, meaning: Meaning) -> None:
        self._path = path
        self._meaning = meaning
        self._state, lock = files_beside(path)
        with ExitStack() as stack:
            stack.enter_context(sole_writer(path, lock))
            self._progress = self._resume()
            self._lock = stack.pop_all()

    @property
    def position(self) -> Position:
        """Where in the log the rows so far end."""
        return self._progress.position

    def close(self) -> None:
        """Let other processes write to the file."""
        self._lock.close()

    def append(
        self, rows: Iterable[Mapping[str, object]], values: np.ndarray, position: Position | None
    ) -> None:
        """Add a line for each row, with its cells under their columns and then its ``values``.

        Args:
            rows: By column name.
            values: Shape (rows, last columns); written in single precision.
            position: That in the log after them. None if they come of an unfinished line, and are
                to be redone by the next run; nothing more may be appended then.

        Raises:
            ValueError: If something else has written to the file.
        """
        columns = self._meaning.columns
        leading = columns[: len(columns) - values.shape[1]]
        lines = [",".join(_cell(row.get(name, "")) for name in leading).encode() for row in rows]
        if values.shape[1]:
            numbers = number_lines(values.astype(np.float32))
            lines = list(map(b",".join, zip(lines, numbers, strict=True)))
        with self._path.open("ab") as file:
            if not file.tell():  # New, or moved away to be archived.
                self._progress = _Progress(position=self.position)
                lines.insert(0, ",".join(map(text_cell, columns)).encode())
            if file.tell() != self._progress.size:
                raise self._refusal("was changed by another program")
            data = b"\r\n".join([*lines, b""])
            self._save(data, position)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self._progress = self._progress.after(data, position or self.position)

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(f"{self._path} {reason}; move it away, or choose another name.")

    def _save(self, batch: bytes, position: Position | None) -> None:
        state = {
            "format": _STATE_FORMAT,
            "log": self._meaning.log,
            "meaning": asdict(self._meaning),
            "size": self._progress.size,
            "checksum": self._progress.checksum,
            "position": asdict(self.position),
            "position_after": position and asdict(position),
        }
        with atomic_path(self._state) as draft:
            draft.write_bytes(json.dumps(state).encode() + b"\n" + batch)

    def _resume(self) -> _Progress:
        size = self._path.stat().st_size if self._path.exists() else None
        saved = self._load() if self._state.exists() else None
        if saved is None:
            if size:
                raise self._refusal("exists and is not from a watch of this version")
            return _Progress()
        meaning, before, position_after, batch = saved
        if size is None or (size == 0 and before.size):  # Moved away or emptied; go on from there.
            same_log = meaning.log == self._meaning.log
            return (
                _Progress(position=position_after or before.position) if same_log else _Progress()
            )
        tail = self._bytes_after(before, len(batch) + 1)
        if tail is None or not batch.startswith(tail):
            raise self._refusal(f"is not the file that {self._state.name} describes")
        if difference := self._meaning.difference(meaning):
            if size:
                raise self._refusal(difference)
            return _Progress()
        if tail == batch and position_after:
            return before.after(batch, position_after)
        os.truncate(self._path, before.size)
        return before

    def _load(self) -> tuple[Meaning, _Progress, Position | None, bytes] | None:
        """Return what the state file holds; None if it is ours but proves nothing."""
        try:
            with self._state.open("rb") as file:
                state = json.loads(file.readline())
                if {"log", "position"} <= set(state) and state.get("format") != _STATE_FORMAT:
                    return None
                before = _Progress(state["size"], state["checksum"], Position(**state["position"]))
                after = state["position_after"] and Position(**state["position_after"])
                return Meaning(**state["meaning"]), before, after, file.read()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(
                f"{self._state} is not the state of a watch; move it away, or choose another name."
            ) from error

    def _bytes_after(self, progress: _Progress, most: int) -> bytes | None:
        """Return what follows the bytes that ``progress`` describes, or None if they differ."""
        checksum = 0
        with self._path.open("rb") as file:
            while data := file.read(min(_BYTES_AT_ONCE, progress.size - file.tell())):
                checksum = zlib.crc32(data, checksum)
            is_ours = (file.tell(), checksum) == (progress.size, progress.checksum)
            return file.read(most) if is_ours else None


def _cell(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else text_cell(str(value))
