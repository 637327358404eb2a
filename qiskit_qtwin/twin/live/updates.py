"""What a monitor has to tell after each step, and the lines that a terminal shows of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..uncertainty.assessment import Assessment
from .alarming.alarms import Alarm
from .rows import Row


@dataclass(frozen=True, eq=False, kw_only=True)
class Update:
    """What has happened since the last update.

    Attributes:
        rows: The results of each new reading.
        alarms: Those that have begun, worsened or ended.
        notes: A sentence on each line that is not simply a row, and on the feed's troubles.
    """

    rows: list[Row]
    alarms: list[Alarm]
    notes: list[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch(Update):
    """An update with new readings.

    Attributes:
        readings: Shape (rows, channels), in the twin's units and less the baseline.
        assessment: The twin's view of them.
    """

    readings: np.ndarray
    assessment: Assessment


def alarm_line(alarm: Alarm) -> str:
    """Return an alarm on one line, with its id and how it stands."""
    standing = "open" if alarm.end is None else f"ended at {alarm.end}"
    if alarm.acknowledged:
        standing += ", acknowledged"
    return f"Alarm {alarm.id} ({alarm.kind}, {standing}): {alarm.describe()}"


class Narrator:
    """Tells each change of status, and each alarm when it begins, changes its level or ends."""

    def __init__(self) -> None:
        self._condition = "ok"
        self._open_levels: dict[int, str] = {}

    def reminders(self, alarms: Sequence[Alarm], unacknowledged: int) -> Iterator[str]:
        """Give the lines on what earlier runs left open or unacknowledged."""
        still_open = [alarm for alarm in alarms if alarm.end is None]
        yield from self.lines(Update(rows=[], alarms=still_open, notes=[]))
        if unacknowledged:
            yield f"Unacknowledged alarms: {unacknowledged:,}. `qtwin twin alarms` lists them."

    def lines(self, update: Update) -> Iterator[str]:
        """Give the lines on the next update."""
        for row in update.rows:
            condition = row["status"]
            if dead := row.get("dead"):
                condition += f", dead {dead}"
            if suspect := row.get("suspect"):
                condition += f", suspect {suspect}"
            if level := row.get("alarm"):
                condition += f", alarm: {level}"
            if condition != self._condition:
                yield f"line {row['line']}: {condition}"
            self._condition = condition
        for alarm in update.alarms:
            if self._open_levels.pop(alarm.id, None) != alarm.level or alarm.end:
                yield alarm_line(alarm)
            if alarm.end is None:
                self._open_levels[alarm.id] = alarm.level
