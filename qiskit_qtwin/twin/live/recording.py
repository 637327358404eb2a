"""Saving a monitor's work, so that a kill at any point loses and repeats nothing.

Each batch is one SQLite transaction: the place in the feed, the alarms, the history, and the lines
for the results file. The lines are appended after it; if that is cut short, the next run ends it.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...io.outputs import sole_writer
from ...io.tables import Table
from ...io.tables.results_file import Append, Meaning, ResultsFile, check_unused
from ...io.units import is_stated
from ..regressor import QMLPRegressor
from ..uncertainty.checks.control_chart import ChartState
from .alarming.alarm_log import AlarmLog
from .alarming.freshness import Freshness
from .database import Database
from .feed import Bookmark
from .file_names import locks_of, state_of
from .history import History
from .log_feed import continues
from .rows import COLUMNS, Row
from .updates import Batch

_PROBED_OUTPUTS = 32
_LONGEST_OLD_STATE = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Progress:
    """All that a monitor carries from one batch to the next, and across a restart.

    Attributes:
        source: The log or the broker.
        inputs: The name and the unit of each of the twin's inputs.
        bookmark: The place in the feed.
        count: The rows so far.
        status: That of the last of them.
        last: The last usable one.
        readings: Its readings, with None for a dead channel.
        chart: The memory of the control chart.
        freshness: The pace of the feed.
    """

    source: str
    inputs: list[list[str]]
    bookmark: Bookmark = field(default_factory=dict)
    count: int = 0
    status: str = ""
    last: Row | None = None
    readings: list[float | None] = field(default_factory=list)
    chart: ChartState | None = None
    freshness: Freshness = field(default_factory=Freshness)


def _is_of_version_0_2(state: Path) -> bool:
    with suppress(OSError, ValueError, TypeError), state.open("rb") as file:
        return {"log", "position"} <= set(json.loads(file.readline(_LONGEST_OLD_STATE)))
    return False


def _meaning(twin: QMLPRegressor, source: str, columns: list[str]) -> Meaning:
    names = twin.output_labels()
    units = [twin.units_.get(name, "") for name in names]
    probe = []
    if not all(map(is_stated, units)):
        readings = np.linspace([0.0], [1.0], 2) * np.ones(len(twin.input_labels()))
        answers = twin.predict(readings).reshape(2, -1)
        probe = answers[:, :: len(names) // _PROBED_OUTPUTS + 1].ravel().tolist()
    digest = hashlib.sha256(json.dumps([names, units]).encode()).hexdigest()
    return Meaning(log=source, columns=columns, units=digest, probe=probe)


class Recording:
    """A monitor's database and results file, of which it is the only writer until ``close``.

    Args:
        twin: The model.
        source: The log's full path, or the broker's address.
        output: The CSV to append to, or None.
        state: The database. By default it is ``OUTPUT.state``, or with no output in memory.
        outputs: Names or patterns of outputs to add as columns.

    Raises:
        ValueError: If a file holds something else, or another monitor is writing to it.
    """

    def __init__(
        self,
        twin: QMLPRegressor,
        source: str,
        output: Path | None,
        state: Path | None,
        outputs: Sequence[str],
    ) -> None:
        self._twin = twin
        self._source = source
        names = [*twin.output_labels(), *twin.layout_.derived_labels]
        self._kept: list[int] = []
        if outputs:
            picked = Table("The model", np.empty((0, len(names))), names).matching(outputs)
            self._kept = picked.positions or []
        self._keeps_derived = max(self._kept, default=0) >= len(twin.output_labels())
        self.state = state_of(output, state)
        with ExitStack() as stack:
            for lock, guarded in locks_of(output, state).items():
                stack.enter_context(sole_writer(guarded, lock))
            if self.state and (not self.state.exists() or _is_of_version_0_2(self.state)):
                if output:
                    check_unused(output)
                self.state.unlink(missing_ok=True)
            self.database = stack.enter_context(closing(Database(self.state)))
            self.alarms = AlarmLog(self.database)
            self.history = History(self.database)
            saved = self.database.recall("progress")
            # A log that was moved with its state, or is reached by another name, is the same log.
            self._is_same_source = bool(saved) and (
                saved["source"] == source or continues(source, saved["bookmark"])
            )
            meaning = _meaning(twin, source, [*COLUMNS, *(names[index] for index in self._kept)])
            self._results = output and ResultsFile(output, meaning, self._last_append())
            self._held = stack.pop_all()

    def resume(self) -> Progress:
        """Return where the last run ended, as far as that holds for this feed and this twin."""
        inputs = [[name, self._twin.units_.get(name, "")] for name in self._twin.input_labels()]
        saved = self.database.recall("progress")
        if saved is None:
            return Progress(source=self._source, inputs=inputs)
        freshness = Freshness(**saved["freshness"])
        progress = Progress(**saved | {"source": self._source, "freshness": freshness})
        if not self._is_same_source:
            self.history.clear()
            return Progress(source=self._source, inputs=inputs, count=progress.count)
        if progress.inputs != inputs:
            self.history.clear()
            return replace(progress, inputs=inputs, last=None, readings=[], chart=None)
        return progress

    def save(self, batch: Batch, progress: Progress) -> None:
        """Save a batch, and the progress after it.

        Raises:
            ValueError: If something else has written to the results file.
        """
        append = self._prepare([batch], is_final=True)
        with self.database.transaction():
            self.database.remember("progress", progress)
            self.alarms.save(batch.alarms)
            self.history.add(batch.rows, batch.readings, batch.assessment.scores)
            self._remember(append)
        self._write(append)

    def save_unfinished(self, batches: Sequence[Batch]) -> None:
        """Append rows that the next run is to cut off and redo; nothing else is kept of them."""
        append = self._prepare(batches, is_final=False)
        self._remember(append)
        self._write(append)

    def close(self) -> None:
        """Let another monitor write to the files."""
        self._held.close()

    def _prepare(self, batches: Sequence[Batch], *, is_final: bool) -> Append | None:
        if not self._results:
            return None
        fields = [batch.assessment.field.reshape(len(batch.rows), -1) for batch in batches]
        if self._keeps_derived:
            fields = list(map(self._twin.layout_.with_derived, fields))
        values = np.concatenate([each[:, self._kept] for each in fields])
        rows = [row for batch in batches for row in batch.rows]
        return self._results.prepare(rows, values, is_final=is_final)

    def _remember(self, append: Append | None) -> None:
        if append:
            with self.database.transaction():
                self.database.remember("append", vars(append) | {"data": None})
                self.database.remember("appended bytes", append.data)

    def _write(self, append: Append | None) -> None:
        if self._results and append:
            self._results.write(append)

    def _last_append(self) -> Append | None:
        saved = self.database.recall("append")
        if saved is None:
            return None
        data = self.database.recall("appended bytes")
        meaning = Meaning(**saved["meaning"])
        if self._is_same_source:
            meaning = replace(meaning, log=self._source)
        return Append(**saved | {"meaning": meaning, "data": data})
