"""Following a live log: each reading becomes one row of results, whatever happens in between."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...io.outputs import check_outputs
from ...io.tables import Table
from ...io.tables.columns import label_kind
from ...io.tables.log_follower import LogFollower, News, Position
from ...io.tables.picking import listing
from ...io.tables.results_file import Meaning, ResultsFile, files_beside
from ...io.units import is_stated
from ..channel_reader import ChannelReader
from ..export import rows_at_once
from ..regressor import QMLPRegressor
from ..uncertainty.trust import Assessment
from .summary import summarise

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
_PROBED_OUTPUTS = 32
# Settings above a header, such as "Rate,100", look like a table until the header has come.
_MOST_SETTINGS = 60
_ROWS_TO_BE_SURE = 3


@dataclass(frozen=True, eq=False)
class Batch:
    """New lines of a log.

    Attributes:
        readings: Shape (rows, channels), in the twin's units and less the baseline.
        assessment: The twin's view of them.
        rows: A summary of each, under ``COLUMNS``.
        notes: A sentence on each line that is not simply a row.
    """

    readings: np.ndarray
    assessment: Assessment
    rows: list[dict[str, Any]]
    notes: list[str] = field(default_factory=list)


def _meaning(twin: QMLPRegressor, log: Path, columns: list[str]) -> Meaning:
    names = twin.output_labels()
    units = [twin.units_.get(name, "") for name in names]
    probe = []
    if not all(map(is_stated, units)):
        readings = np.linspace([0.0], [1.0], 2) * np.ones(twin.n_features_in_)
        answers = twin.predict(readings).reshape(2, -1)
        probe = answers[:, :: len(names) // _PROBED_OUTPUTS + 1].ravel().tolist()
    digest = hashlib.sha256(json.dumps([names, units]).encode()).hexdigest()
    return Meaning(log=str(log.resolve()), columns=columns, units=digest, probe=probe)


def _may_yet_change(table: Table) -> bool:
    """Return whether the first lines of a log may be settings, or too few to show its columns."""
    may_be_settings = table.names is None or not all(map(label_kind, table.labels))
    return len(table.values) < (_MOST_SETTINGS if may_be_settings else _ROWS_TO_BE_SURE)


class Monitor:
    """Turns the new lines of a log into results.

    With an ``output``, the place in the log is kept in ``OUTPUT.state``, so a restart loses and
    repeats no reading. It is then the file's only writer until ``close``, or the end of a ``with``
    block.

    Args:
        twin: The model. Readings in other units are converted to its own.
        log: A text table that a logger appends to. It need not exist yet.
        output: The CSV to append to, or None.
        threshold: The size of an output that raises an alarm.
        coverage: That of the intervals.
        baseline: What the sensors read on the unloaded structure; it is subtracted. Numbers in
            the twin's units, or a table from ``read_table``, whose mean is taken.
        outputs: Names or patterns of outputs to add as columns.
        inputs: Names, patterns or numbers of the log's columns; by default the twin's names.
        fault_codes: Numbers that mean a missing value, besides the logger's own.

    Raises:
        ValueError: If ``output`` holds something else or rows in other units, or another monitor
            is writing to it.
    """

    def __init__(
        self,
        twin: QMLPRegressor,
        log: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        *,
        threshold: float | None = None,
        coverage: float = 0.95,
        baseline: Table | np.ndarray | float = 0.0,
        outputs: Sequence[str] = (),
        inputs: Sequence[str] = (),
        fault_codes: Sequence[float] = (),
    ) -> None:
        self.twin = twin
        self.threshold = threshold
        self.coverage = coverage
        self.fault_codes = fault_codes
        self._reader = ChannelReader(twin, baseline, inputs)
        self._follower = LogFollower(Path(log), fault_codes)
        self._position = Position()
        self._most_rows = rows_at_once(twin)
        self._notes: list[str] = []
        names = twin.output_labels()
        self._kept: list[int] = []
        if outputs:
            picked = Table("The model", np.empty((0, len(names))), names).matching(outputs)
            self._kept = picked.positions or []
        self._results = None
        if output is not None:
            check_outputs([output, *files_beside(Path(output))], [log])
            columns = [*COLUMNS, *(names[index] for index in self._kept)]
            self._results = ResultsFile(Path(output), _meaning(twin, Path(log), columns))
            self._position = self._results.position

    @property
    def baseline(self) -> np.ndarray | float:
        """What is subtracted from each reading, in the twin's units."""
        return self._reader.baseline

    def poll(self) -> Batch | None:
        """Handle the next batch of whole lines, and return it; None if there is none yet.

        Raises:
            ValueError: If the log lacks a channel, or has units that cannot be converted.
        """
        while news := self._follower.read(self._position, self._most_rows):
            try:
                readings = self._reader.read(news.block.table)
            except ValueError:
                if not (news.is_early and _may_yet_change(news.block.table)):
                    raise
                self._follower.postpone()
                return None
            self._notes += self._corrections(news)
            batch = self._batch(news, readings)
            if batch:
                self._write([batch], news.position)
            self._position = news.position
            if batch:
                return batch
        return None

    def finish(self) -> list[Batch]:
        """Handle what ``poll`` leaves, as a last line with no end, and close the monitor.

        The logger may be in the midst of that line, so the next run redoes its row.

        Raises:
            ValueError: If the log lacks a channel, or has units that cannot be converted.
        """
        with self:
            batches = list(iter(self.poll, None))
            last = []
            while news := self._follower.read(self._position, self._most_rows, to_the_end=True):
                self._notes += self._corrections(news)
                if batch := self._batch(news, self._reader.read(news.block.table)):
                    last.append(batch)
                self._position = news.position
            if last:
                self._write(last, None)
                note = (
                    f"The log may be unfinished at line {self._position.line}; a restart redoes it."
                )
                last[-1] = replace(last[-1], notes=[*last[-1].notes, note])
        return batches + last

    def close(self) -> None:
        """Let another monitor write to the output."""
        if self._results:
            self._results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _readings_by_line(self, tables: list[Table]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        for table in tables:
            assert table.lines is not None
            readings = np.nan_to_num(self._reader.read(table), nan=np.inf)
            found |= dict(zip(table.lines.tolist(), map(bytes, readings.copy("C")), strict=True))
        return found

    def _corrections(self, news: News) -> list[str]:
        """Name the lines whose results are wrong, as they were read before the layout was clear."""
        if news.revision is None:
            return []
        before = self._readings_by_line(news.revision.before)
        now = self._readings_by_line(news.revision.now)
        lines = sorted({line for line, _ in before.items() ^ now.items()})
        note = (
            f"{news.block.table.source}: later lines show that line {listing(lines)} was misread, "
            "as the columns or the decimal mark were not clear yet. Do not rely on its results."
        )
        return [note] if lines else []

    def _batch(self, news: News, readings: np.ndarray) -> Batch | None:
        """Return a row for each reading and each skipped line; None if there is neither."""
        table, skipped = news.block.table, news.block.skipped
        assert table.lines is not None
        self._notes += table.notes
        if not len(readings) and not skipped:
            return None
        places = np.searchsorted(table.lines, skipped)
        readings = np.insert(readings, places, np.nan, axis=0)
        lines = np.insert(table.lines, places, skipped).tolist()
        times = np.insert(np.array(table.times(), object), places, "")
        assessed = self.twin.assess(readings, self.coverage)
        rows = summarise(self.twin, assessed, self.threshold)
        for row, line, time in zip(rows, lines, times, strict=True):
            row.update(line=line, time=time)
        batch = Batch(readings, assessed, rows, self._notes)
        self._notes = []
        return batch

    def _write(self, batches: list[Batch], position: Position | None) -> None:
        if self._results:
            rows = [row for batch in batches for row in batch.rows]
            kept = [b.assessment.field.reshape(len(b.rows), -1)[:, self._kept] for b in batches]
            self._results.append(rows, np.concatenate(kept), position)
