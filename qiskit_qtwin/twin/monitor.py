"""Following a live log: each reading becomes one row of results, whatever happens in between."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..io.tables.columns import is_label_name
from ..io.tables.log_follower import Lines, Position, read_new
from ..io.tables.results_file import ResultsFile
from ..io.tables.table import Table
from ..io.tables.text_table import parse_cell
from .regressor import QMLPRegressor
from .summary import summarise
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


@dataclass(frozen=True, eq=False)
class Batch:
    """New readings, the twin's view of them, and a summary of each under ``COLUMNS``."""

    readings: np.ndarray
    assessment: Assessment
    rows: list[dict[str, Any]]


class Monitor:
    """Turns the new lines of a log into results.

    With an ``output``, the place in the log is kept in ``OUTPUT.state``, so a restart loses and
    repeats no reading.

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
        self.twin, self.threshold = twin, threshold
        self.coverage, self.baseline = coverage, baseline
        self._log, self._position = Path(log), Position()
        names = twin.output_labels()
        self._most_rows = max(_VALUES_AT_ONCE // len(names), 16)
        picked = Table("The model", np.arange(len(names))[None], names).matching(outputs)
        self._kept = picked.values[0, : None if outputs else 0]
        self._results = None
        if output is not None:
            columns = [*COLUMNS, *(names[index] for index in self._kept)]
            self._results = ResultsFile(Path(output), self._log, columns)
            self._position = self._results.position

    def _readings(self, lines: Lines) -> tuple[np.ndarray, list[str]]:
        """A cell that is no number, and every cell of a row of the wrong length, is NaN."""
        layout, names = lines.layout, lines.layout.names
        labels = [c for c, name in enumerate(names or ()) if is_label_name(name)]
        columns = [
            c for c in range(layout.width) if c not in labels and (names is None or names[c])
        ]
        table = Table(str(self._log), np.array([columns]), names and [names[c] for c in columns])
        wanted = getattr(self.twin, "feature_names_in_", None)
        picked = table.channels(wanted, self.twin.n_features_in_).values[0].tolist()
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
        if self._results:
            cells = ([row.get(column, "") for column in COLUMNS] for row in rows)
            kept = assessed.field.reshape(len(rows), -1)[:, self._kept]
            self._results.append(cells, kept, lines.position)
        self._position = lines.position
        return Batch(readings, assessed, rows)
