"""A CSV that grows in step with a log, so that a restart loses and repeats no row."""

import csv
import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ..outputs import atomic_path
from .files import as_text, number_cells
from .log_follower import Position


class ResultsFile:
    """Its length and the place in the log are saved together in ``PATH.state`` after each batch.

    Opening it again cuts off what came later.

    Attributes:
        position: Where in the log the rows that it held when opened end.

    Raises:
        ValueError: If ``path`` holds something else, or another process is writing to it.
    """

    def __init__(self, path: Path, log: Path, columns: list[str]) -> None:
        self._path, self._state = path, path.with_name(f"{path.name}.state")
        self._log, self._columns, self.position = str(log.resolve()), columns, Position()
        self._lock = FileLock(f"{self._state}.lock")
        try:
            self._lock.acquire(timeout=0)
        except Timeout as error:
            raise ValueError(f"Another process is writing to {path}.") from error
        size = path.stat().st_size if path.exists() else 0
        self._save(self._resume(size), self.position)

    def _resume(self, size: int) -> int:
        if not self._state.exists():
            if size:
                raise ValueError(
                    f"{self._path} exists and is not from a watch; choose another name."
                )
            return 0
        state = json.loads(self._state.read_text())
        if size and (state["columns"], state["log"]) != (self._columns, self._log):
            raise ValueError(
                f"{self._path} has other columns, or is of another log; choose another name."
            )
        if state["log"] == self._log:
            self.position = Position(**state["position"])
        if size > state["size"]:
            os.truncate(self._path, state["size"])
        return min(size, state["size"])

    def _save(self, size: int, position: Position) -> None:
        state = {"log": self._log, "position": asdict(position), "size": size}
        with atomic_path(self._state) as draft:
            draft.write_text(json.dumps(state | {"columns": self._columns}))

    def append(self, rows: Iterable[list[object]], values: np.ndarray, position: Position) -> None:
        """Add each row of cells and then of ``values``; they bring the log up to ``position``."""
        with self._path.open("a", encoding="utf-8", newline="") as file:
            if not file.tell():
                csv.writer(file).writerow(map(as_text, self._columns))
            writer = csv.writer(file, lineterminator="")
            for row, numbers in zip(rows, values.astype(np.float32), strict=True):
                writer.writerow([f"{c:.7g}" if isinstance(c, float) else as_text(c) for c in row])
                file.write(f",{number_cells(numbers)}\r\n" if len(numbers) else "\r\n")
            file.flush()
            os.fsync(file.fileno())
            self._save(file.tell(), position)
