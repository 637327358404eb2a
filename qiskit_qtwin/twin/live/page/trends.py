"""Following outputs through the history, and laying its rows out in time."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...regressor import QMLPRegressor
from ..rows import Row
from .displays import Display

# The history keeps readings and no fields, so a chart predicts again. One request does so for at
# most this many output values, newest first, and leaves the rest to the next.
_VALUES_IN_A_REQUEST = 4_000_000


class Point(NamedTuple):
    """The output that is nearest its limit in one reading, or else the largest."""

    name: str = ""
    value: float = np.nan
    half_width: float = np.nan
    limit: float = np.inf


class OutputTrend:
    """Follows some outputs through the history, and predicts each reading once.

    Args:
        twin: The model.
        coverage: That of the intervals.
        displays: The outputs to choose from. Either all have limits, or none has.
    """

    def __init__(self, twin: QMLPRegressor, coverage: float, displays: Sequence[Display]) -> None:
        self._twin = twin
        self._coverage = coverage
        self._outputs = np.unique(np.concatenate([d.scalar.columns.ravel() for d in displays]))
        self._scalars = [
            replace(each.scalar, columns=np.searchsorted(self._outputs, each.scalar.columns))
            for each in displays
        ]
        self._names = np.concatenate([display.names for display in displays])
        self._limits = np.concatenate([display.limits for display in displays])
        self._lock = threading.Lock()
        self._points: dict[int, Point] = {}

    def points(self, rows: Sequence[Row]) -> list[Point | None]:
        """Return a point for each row; None where a further call is needed."""
        most_rows = max(_VALUES_IN_A_REQUEST // len(self._outputs), 1)
        with self._lock:
            self._predict([row for row in rows if row["number"] not in self._points][-most_rows:])
            kept = self._points.keys() & {row["number"] for row in rows}
            self._points = {number: self._points[number] for number in kept}
            return [self._points.get(row["number"]) for row in rows]

    def _predict(self, rows: Sequence[Row]) -> None:
        self._points |= {row["number"]: Point() for row in rows if "peak" not in row}
        if not (usable := [row for row in rows if "peak" in row]):
            return
        readings = np.array([row["readings"] for row in usable], float)
        is_some = len(self._outputs) < len(self._twin.output_labels())
        outputs = self._outputs if is_some else None  # Picking them all would copy the decoder.
        assessed = self._twin.assess(readings, self._coverage, outputs=outputs)
        field = assessed.field.reshape(len(usable), -1)
        half_width = assessed.half_width.reshape(field.shape)
        values = np.hstack([scalar.values(field) for scalar in self._scalars])
        widths = np.hstack([scalar.half_widths(half_width) for scalar in self._scalars])
        scales = np.where(np.isfinite(self._limits) & (self._limits > 0), self._limits, 1)
        for at, index in enumerate((np.abs(values) / scales).argmax(axis=1)):
            self._points[usable[at]["number"]] = Point(
                self._names[index], values[at, index], widths[at, index], self._limits[index]
            )


class TimeAxis(NamedTuple):
    """Rows in the order of their times.

    Attributes:
        rows: Those to draw.
        times: The place of each along the axis.
        is_date: Whether these are seconds from 1970 on the log's own clock, or plain numbers.
    """

    rows: list[Row]
    times: list[float]
    is_date: bool


def time_axis(rows: Sequence[Row]) -> TimeAxis:
    """Lay rows out by the log's own times, or by their numbers if it has none."""
    timed = [row for row in rows if row["time"]]
    if not timed:
        return TimeAxis(list(rows), [row["number"] for row in rows], is_date=False)
    last = timed[-1]
    is_elapsed = last["elapsed"] is not None
    placed: list[tuple[float, Row]] = []
    for row in rows:
        if not row["time"]:
            time = placed[-1][0] if placed else None  # A torn line is a gap after the one before.
        else:
            time = row["elapsed"] if is_elapsed else row["timestamp"] + last["utc_offset"]
        if time is not None:
            placed.append((time, row))
    # Rows later than the newest are from before the logger's clock was set back.
    newest = placed[-1][0]
    kept = sorted((entry for entry in placed if entry[0] <= newest), key=lambda entry: entry[0])
    is_date = not is_elapsed or ":" in last["time"]
    return TimeAxis([row for _, row in kept], [time for time, _ in kept], is_date)
