"""Following a live log: each reading becomes one row of results, whatever happens in between."""

import csv
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ..io.atomic import atomic_path
from ..io.columns import is_label_name
from ..io.log_follower import Lines, Position, read_new
from ..io.table import Table
from ..io.tables import as_text
from ..io.text_table import parse_cell
from .regressor import QMLPRegressor
from .trust import Assessment

COLUMNS = [
    "line",
    "time",
    "status",
    "dead",
    "suspect",
    "peak_output",
    "peak",
    "lower",
    "upper",
    "alarm",
]
_VALUES_AT_ONCE = 1 << 21
NORMAL = ("ok", "", "", "")


@dataclass(frozen=True, eq=False)
class Batch:
    """New readings, the twin's view of them, and a summary of each under ``COLUMNS``."""

    readings: np.ndarray
    assessment: Assessment
    rows: list[dict[str, Any]]


def summarise(
    twin: QMLPRegressor, assessed: Assessment, threshold: float | None
) -> list[dict[str, Any]]:
    """For each reading: its status, its largest output with its interval, and the alarm.

    The alarm is "exceeded" if an output's size passes the threshold, or "possible" if only its
    interval does.
    """
    field, width = (part.reshape(len(part), -1) for part in (assessed.field, assessed.half_width))
    channels, outputs, sizes = twin.channel_labels(), twin.output_labels(), np.abs(field)
    rows = []
    for index, (peak, reach) in enumerate(
        zip(sizes.argmax(axis=1), (sizes + width).max(axis=1), strict=True)
    ):
        value, half, dead = (
            field[index, peak].item(),
            width[index, peak].item(),
            assessed.dead[index],
        )
        status = "unusual" if assessed.unusual[index] else "degraded" if dead.any() else "ok"
        alarm = (
            ""
            if threshold is None or reach <= threshold
            else "exceeded"
            if abs(value) > threshold
            else "possible"
        )
        suspect = assessed.suspect[index]
        row = {
            "status": status,
            "dead": "; ".join(channels[c] for c in dead.nonzero()[0]),
            "suspect": channels[suspect] if suspect >= 0 else "",
            "peak_output": outputs[peak],
            "peak": value,
            "lower": value - half,
            "upper": value + half,
            "alarm": alarm,
        }
        rows.append({"status": "bad row"} if dead.all() else row)
    return rows


def condition(row: dict[str, Any]) -> tuple[str, ...]:
    """The status, dead channels, suspect and alarm of a result; a change in them is news."""
    return tuple(row.get(column, "") for column in ("status", "dead", "suspect", "alarm"))


class Monitor:
    """Turns the new lines of a log into results.

    With an ``output``, its length and the place in the log are saved together in ``OUTPUT.state``
    after each batch. A restart cuts off what came later, so no reading is lost or repeated.

    Args:
        twin: The model.
        log: A text table that a logger appends to. It need not exist yet.
        output: The CSV to append to, or None.
        threshold: The size of an output that raises an alarm.
        coverage: That of the intervals.
        baseline: What the sensors read on the unloaded structure; it is subtracted.
        outputs: Names or patterns of outputs to add as columns.

    Raises:
        ValueError: If ``output`` holds something else, or another monitor is writing to it.
    """

    def __init__(
        self,
        twin: QMLPRegressor,
        log: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        *,
        threshold: float | None = None,
        coverage: float = 0.95,
        baseline: np.ndarray | float = 0.0,
        outputs: Sequence[str] = (),
    ) -> None:
        self.twin, self.threshold, self.coverage, self.baseline = (
            twin,
            threshold,
            coverage,
            baseline,
        )
        self._log, self._position = Path(log), Position()
        names = twin.output_labels()
        self._most_rows = max(_VALUES_AT_ONCE // len(names), 1)
        picked = Table("The model", np.arange(len(names))[None], names).matching(outputs)
        self._kept = picked.values[0] if outputs else picked.values[0, :0]
        self._output = None if output is None else Path(output)
        if self._output:
            self._resume(self._output, [*COLUMNS, *(names[index] for index in self._kept)])

    def _resume(self, output: Path, columns: list[str]) -> None:
        self._state, self._columns = output.with_name(f"{output.name}.state"), columns
        self._lock = FileLock(f"{self._state}.lock")
        try:
            self._lock.acquire(timeout=0)
        except Timeout as error:
            raise ValueError(f"Another process is writing to {output}.") from error
        size = output.stat().st_size if output.exists() else 0
        if not self._state.exists():
            if size:
                raise ValueError(f"{output} exists and is not from a watch; choose another name.")
            return self._save(0)
        state = json.loads(self._state.read_text())
        if size and (state["columns"], state["log"]) != (columns, str(self._log.resolve())):
            raise ValueError(
                f"{output} has other columns, or is of another log; choose another name."
            )
        if state["log"] == str(self._log.resolve()):
            self._position = Position(**state["position"])
        if size > state["size"]:
            os.truncate(output, state["size"])
        self._save(min(size, state["size"]))

    def _save(self, size: int) -> None:
        state = {"log": str(self._log.resolve()), "position": asdict(self._position), "size": size}
        with atomic_path(self._state) as draft:
            draft.write_text(json.dumps(state | {"columns": self._columns}))

    def _readings(self, lines: Lines) -> tuple[np.ndarray, list[str]]:
        """A cell that is no number, and every cell of a row of the wrong length, is NaN."""
        layout, names = lines.layout, lines.layout.names
        labels = [c for c, name in enumerate(names or ()) if is_label_name(name)]
        columns = [
            c for c in range(layout.width) if c not in labels and (names is None or names[c])
        ]
        table = Table(str(self._log), np.array([columns]), names and [names[c] for c in columns])
        picked = table.channels(
            getattr(self.twin, "feature_names_in_", None), self.twin.n_features_in_
        ).values[0]
        values, times = np.full((len(lines.rows), len(picked)), np.nan), []
        for index, (_, cells) in enumerate(lines.rows):
            whole = max(columns) < len(cells) and not any(cells[layout.width :])
            times.append(cells[labels[0]] if whole and labels else "")
            if whole:
                values[index] = [parse_cell(cells[column], layout) for column in picked]
        return values - self.baseline, times

    def poll(self) -> Batch | None:
        """Handle the next batch of new lines, if there is one."""
        while (lines := read_new(self._log, self._position, self._most_rows)) and not lines.rows:
            self._position = lines.position
        if lines is None:
            return None
        readings, times = self._readings(lines)
        assessed = self.twin.assess(readings, self.coverage)
        rows = summarise(self.twin, assessed, self.threshold)
        for row, (line, _), time in zip(rows, lines.rows, times, strict=True):
            row.update(line=line, time=time)
        if self._output:
            size = self._append(
                self._output, rows, assessed.field.reshape(len(rows), -1)[:, self._kept]
            )
        self._position = lines.position
        if self._output:
            self._save(size)
        return Batch(readings, assessed, rows)

    def _append(self, output: Path, rows: list[dict[str, Any]], values: np.ndarray) -> int:
        with output.open("a", encoding="utf-8", newline="") as file:
            if not file.tell():
                csv.writer(file).writerow(map(as_text, self._columns))
            writer, template = (
                csv.writer(file, lineterminator=""),
                ",%.7g" * values.shape[1] + "\r\n",
            )
            for row, numbers in zip(rows, values.tolist(), strict=True):
                cells = (row.get(column, "") for column in COLUMNS)
                writer.writerow(
                    f"{cell:.7g}" if isinstance(cell, float) else as_text(cell) for cell in cells
                )
                file.write(template % tuple(numbers))
            file.flush()
            os.fsync(file.fileno())
            return file.tell()
