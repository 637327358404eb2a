"""Opening, worsening and ending alarms as the readings come."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...uncertainty.assessment import Assessment
from ..rows import BAD_ROW, Row, level_of
from .alarms import Alarm, AlarmKind, Moment
from .thresholds import Limit, Peaks

# The chart's statistic wanders by about a third of its limit, so it must fall well below that.
_CHART_RECOVERED = 0.6


def spans(
    starts: np.ndarray, ends: np.ndarray, *, is_open: bool
) -> Iterator[tuple[int, int | None]]:
    """Give the first row of each episode, and the first after it, which is None while it lasts.

    Args:
        starts: Whether each row starts an episode, unless one is open.
        ends: Whether each row ends an open one. No row does both.
        is_open: Whether one is open before the first row.
    """
    deciding = np.flatnonzero(starts | ends)
    states = np.r_[is_open, starts[deciding]]
    turns = [0] * is_open + deciding[states[1:] != states[:-1]].tolist()
    if len(turns) % 2:
        turns.append(None)
    return zip(turns[::2], turns[1::2], strict=True)


def _at_peak(limit: Limit, peaks: Peaks, rows: Sequence[Row], alarm: Alarm, row: int) -> Alarm:
    index = int(peaks.index[row])
    detail = ""
    if rows[row]["status"] == "unusual":
        suspect = rows[row]["suspect"]
        detail = "That reading is unlike the training data"
        detail += f"; {suspect} may be faulty." if suspect else "."
    return replace(
        alarm,
        level=level_of(alarm.severity),
        worst=float(peaks.value[row]),
        lower=float(peaks.lower[row]),
        upper=float(peaks.upper[row]),
        limit=float(limit.sizes[index]),
        unit=limit.units[index],
        place=limit.names[index],
        output=None if limit.outputs is None else int(limit.outputs[index]),
        node=int(limit.nodes[index]) if limit.nodes[index] >= 0 else None,
        detail=detail,
    )


class Episodes:
    """The alarms that are open, and the changes that have not been saved yet.

    Args:
        open_alarms: Those that an earlier run left open.
        last_id: The highest id so far.
        hysteresis: The share of a threshold by which values must fall below it to end its alarm.
    """

    def __init__(self, open_alarms: Iterable[Alarm], last_id: int, hysteresis: float) -> None:
        self._open = {(alarm.kind, alarm.rule): alarm for alarm in open_alarms}
        self._last_id = last_id
        self._hysteresis = hysteresis
        self._changed: dict[int, Alarm] = {}

    def take_changes(self) -> list[Alarm]:
        """Return the alarms that have begun, worsened or ended since the last call."""
        changes = sorted(self._changed.values(), key=lambda alarm: alarm.id)
        self._changed = {}
        return changes

    def begin(self, kind: AlarmKind, start: Moment, detail: str = "") -> None:
        """Open an alarm that has no value, unless one of its kind is open."""
        if (kind, "") not in self._open:
            self._keep(replace(self._new(kind, "", start), detail=detail))

    def end(self, kind: AlarmKind, end: Moment) -> None:
        """End the alarm of this kind, if one is open."""
        if alarm := self._open.get((kind, "")):
            self._keep(replace(alarm, end=end))

    def end_other_thresholds(self, limits: Sequence[Limit], now: Moment) -> None:
        """End the alarms of thresholds that are no longer set; they stay listed."""
        labels = {limit.label for limit in limits}
        for (kind, rule), alarm in list(self._open.items()):
            if kind == "threshold" and rule not in labels:
                detail = f"{alarm.detail} It was ended by a restart without this threshold."
                self._keep(replace(alarm, end=now, detail=detail.strip()))

    def follow_limit(self, limit: Limit, peaks: Peaks, rows: Sequence[Row]) -> None:
        """Take in how near the next readings come to a threshold."""
        self._follow(
            ("threshold", limit.label),
            rows,
            severity=peaks.severity,
            starts=peaks.reach > 1,
            ends=peaks.reach <= 1 - self._hysteresis,
            at_worst=partial(_at_peak, limit, peaks, rows),
        )

    def follow_chart(
        self, assessed: Assessment, channels: Sequence[str], rows: Sequence[Row]
    ) -> None:
        """Take in the control chart of the next readings."""

        def at_worst(alarm: Alarm, row: int) -> Alarm:
            place = channels[assessed.changed_channel[row]]
            return replace(alarm, worst=alarm.severity, limit=1.0, place=place)

        self._follow(
            ("changed", ""),
            rows,
            severity=assessed.change_statistic,
            starts=assessed.changed,
            ends=~assessed.changed & (assessed.change_statistic <= _CHART_RECOVERED),
            at_worst=at_worst,
        )

    def _follow(
        self,
        key: tuple[AlarmKind, str],
        rows: Sequence[Row],
        *,
        severity: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        at_worst: Callable[[Alarm, int], Alarm],
    ) -> None:
        # A bad row shows neither that all is well nor that it is not.
        is_usable = np.array([row["status"] != BAD_ROW for row in rows])
        severity = np.where(is_usable, severity, -np.inf)
        for first, after in spans(starts & is_usable, ends & is_usable, is_open=key in self._open):
            before = self._open.get(key)
            alarm = before or self._new(key[0], key[1], Moment.of(rows[first]))
            if after != first:
                worst = first + int(severity[first:after].argmax())
                if before is None or severity[worst] > alarm.severity:
                    when = Moment.of(rows[worst])
                    alarm = replace(alarm, severity=float(severity[worst]), worst_time=when)
                    alarm = at_worst(alarm, worst)
            if after is not None:
                alarm = replace(alarm, end=Moment.of(rows[after]))
            if alarm is not before:
                self._keep(alarm)

    def _new(self, kind: AlarmKind, rule: str, start: Moment) -> Alarm:
        self._last_id += 1
        return Alarm(id=self._last_id, kind=kind, rule=rule, start=start)

    def _keep(self, alarm: Alarm) -> None:
        self._changed[alarm.id] = alarm
        if alarm.end is None:
            self._open[alarm.kind, alarm.rule] = alarm
        else:
            self._open.pop((alarm.kind, alarm.rule), None)
