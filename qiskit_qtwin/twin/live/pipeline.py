"""From the readings that arrive to rows of results and alarms."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ..regressor import QMLPRegressor
from ..uncertainty.assessment import Assessment
from ..uncertainty.checks.control_chart import ChartState
from .alarming.alarms import Moment
from .alarming.episodes import Episodes
from .alarming.thresholds import Limit, Peaks, main_quantity
from .feed import Arrival
from .recording import Progress
from .rows import BAD_ROW, Row, summarise
from .times import LogTime, TimeReader
from .updates import Batch


@dataclass(frozen=True, eq=False)
class Standing:
    """A monitor's progress, with the prediction for its last usable reading, shape (outputs,)."""

    progress: Progress
    field: np.ndarray | None = None
    half_width: np.ndarray | None = None


def _place_in_time(rows: list[Row], arrival: Arrival, times: list[LogTime], count: int) -> None:
    local_offset = time.localtime(arrival.received[-1]).tm_gmtoff
    for index, (row, written) in enumerate(zip(rows, times, strict=True)):
        received = float(arrival.received[index])
        row["line"] = arrival.lines[index]
        row["time"] = arrival.times[index]
        row["number"] = count + index + 1
        row["timestamp"] = received if written.timestamp is None else written.timestamp
        row["utc_offset"] = local_offset if written.utc_offset is None else written.utc_offset
        row["elapsed"] = written.elapsed
        row["received"] = received


@dataclass(eq=False, kw_only=True)
class Pipeline:
    """Predicts each reading, and keeps the alarms up to date. It reads and writes no file.

    Attributes:
        twin: The model.
        coverage: That of the intervals.
        limits: The thresholds.
        times: Reads the log's times.
        episodes: The open alarms.
        silence: The age in seconds at which a feed is silent; None to learn it from the feed.
    """

    twin: QMLPRegressor
    coverage: float
    limits: list[Limit]
    times: TimeReader
    episodes: Episodes
    silence: float | None

    def __post_init__(self) -> None:
        self._reported = self.limits or [main_quantity(self.twin)]

    def allowed_age(self, progress: Progress) -> float:
        """Return the age in seconds past which the last reading is too old."""
        return progress.freshness.usual_silence if self.silence is None else self.silence

    def evaluate(
        self, readings: np.ndarray, chart: ChartState | None = None
    ) -> tuple[Assessment, list[Row], list[Peaks]]:
        """Return the twin's view of some readings, their rows, and the peaks of each limit."""
        assessed = self.twin.assess(readings, self.coverage, chart=chart)
        peaks = [limit.peaks(assessed) for limit in self._reported]
        rows = summarise(self.twin.channel_labels(), assessed, self._reported, peaks)
        return assessed, rows, peaks[: len(self.limits)]

    def resume(self, progress: Progress) -> Standing:
        """Judge the last reading of an earlier run again, by today's twin and thresholds."""
        self.episodes.end_other_thresholds(self.limits, Moment(time.time()))
        if progress.last is None:
            # The first prediction loads the kernels, which must not delay the first alarm.
            self.evaluate(np.zeros((1, len(self.twin.input_labels()))))
            return Standing(progress)
        assessed, (judged,), peaks = self.evaluate(np.array([progress.readings], float))
        if judged["status"] == BAD_ROW:
            return Standing(replace(progress, last=None))
        row = progress.last | judged
        row["changed"] = progress.last["changed"]
        row["chart"] = progress.last["chart"]
        for limit, own in zip(self.limits, peaks, strict=True):
            self.episodes.follow_limit(limit, own, [row])
        status = BAD_ROW if progress.status == BAD_ROW else row["status"]
        progress = replace(progress, last=row, status=status)
        return Standing(progress, assessed.field.flatten(), assessed.half_width.flatten())

    def advance(self, before: Standing, arrival: Arrival) -> tuple[Batch, Standing]:
        """Return the results of at least one new reading, and the standing after them."""
        assessed, rows, peaks = self.evaluate(arrival.readings, before.progress.chart)
        times = self.times.read_all(arrival.times, arrival.received.tolist())
        _place_in_time(rows, arrival, times, before.progress.count)
        if arrival.gap:
            self.episodes.begin("gap", Moment.of(rows[0]), arrival.gap)
            self.episodes.end("gap", Moment.of(rows[0]))
        for limit, own in zip(self.limits, peaks, strict=True):
            self.episodes.follow_limit(limit, own, rows)
        self.episodes.follow_chart(assessed, self.twin.channel_labels(), rows)

        progress = replace(
            before.progress,
            bookmark=arrival.bookmark,
            count=rows[-1]["number"],
            status=rows[-1]["status"],
            chart=assessed.chart,
        )
        after = replace(before, progress=progress)
        if usable := [index for index, row in enumerate(rows) if row["status"] != BAD_ROW]:
            last = usable[-1]
            freshness = progress.freshness.after(
                [times[index] for index in usable], rows[last]["received"], is_live=arrival.is_live
            )
            readings = arrival.readings[last].tolist()
            progress = replace(progress, last=rows[last], readings=readings, freshness=freshness)
            after = Standing(
                progress, assessed.field[last].flatten(), assessed.half_width[last].flatten()
            )
            if time.time() - (freshness.as_of or 0) <= self.allowed_age(progress):
                self.episodes.end("silent", Moment.of(rows[usable[0]]))

        notes = [*arrival.notes, *self.times.notes]
        self.times.notes.clear()
        alarms = self.episodes.take_changes()
        batch = Batch(
            rows=rows, alarms=alarms, notes=notes, readings=arrival.readings, assessment=assessed
        )
        return batch, after
