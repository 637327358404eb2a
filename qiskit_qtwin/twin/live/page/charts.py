"""The page's three charts: an output, the readings and the control chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..monitor import Monitor
from ..rows import Row
from .displays import Display, Displays
from .scene import Scene, Spot
from .state import Json
from .trends import OutputTrend, Point, time_axis

_ROWS_CHARTED = 300
_SUBJECTS_KEPT = 16


@dataclass(frozen=True, kw_only=True)
class _Subject:
    """What the first chart follows: a picked output, or the size of whichever is largest."""

    title: str
    unit: str
    trend: OutputTrend
    is_picked: bool = False
    spot: Spot | None = None


class Charts:
    """Gives a monitor's latest readings as lines in time.

    Args:
        monitor: Its history is drawn.
        displays: Those of its twin.
        scene: Places the marker of a picked output, if there is a mesh.
    """

    def __init__(self, monitor: Monitor, displays: Displays, scene: Scene | None) -> None:
        self._monitor = monitor
        self._displays = displays
        self._scene = scene
        self._subject = lru_cache(_SUBJECTS_KEPT)(self._new_subject)

    def latest(
        self, quantity: str | None, output: str | None, channel: int | None, most_channels: int
    ) -> Json:
        """Return the times of the latest readings, and the lines of each chart.

        Args:
            quantity: The one whose largest value is drawn, unless an output is picked.
            output: The name of the picked output, or None.
            channel: The index of the picked channel, or None.
            most_channels: How many to draw if none is picked.

        Raises:
            ValueError: If there is no such quantity.
        """
        axis = time_axis(self._monitor.history(_ROWS_CHARTED))
        return {
            "times": axis.times,
            "is_date": axis.is_date,
            "labels": [row["time"] or f"line {row['line']}" for row in axis.rows],
            "is_doubtful": [row["status"] == "unusual" for row in axis.rows],
            "output": _output_line(axis.rows, self._subject(quantity, output)),
            "channels": self._channel_lines(axis.rows, channel, most_channels),
            "control": [row.get("chart") for row in axis.rows],
        }

    def _trend(self, displays: Sequence[Display]) -> OutputTrend:
        return OutputTrend(self._monitor.twin, self._monitor.coverage, displays)

    def _new_subject(self, quantity: str | None, output: str | None) -> _Subject:
        # An old alarm may name an output that this model lacks.
        return (output and self._picked(output)) or self._largest(self._displays.get(quantity))

    def _picked(self, output: str) -> _Subject | None:
        for display in self._displays:
            if found := np.flatnonzero(display.names == output).tolist():
                index = found[0]
                return _Subject(
                    title=output,
                    unit=display.units[index],
                    trend=self._trend([display.restricted_to([index])]),
                    is_picked=True,
                    spot=self._scene.spot_of(index) if self._scene and display.is_on_mesh else None,
                )
        return None

    def _largest(self, display: Display) -> _Subject:
        """Follow what would raise an alarm on a display's quantity; with no limits, the display."""
        watched = [
            each.restricted_to(np.isfinite(each.limits))
            for each in self._displays.with_siblings(display)
            if np.isfinite(each.limits).any()
        ] or [display]
        unit = watched[0].units[0]
        component = watched[0].title.partition(", ")[2] if len(watched) == 1 else ""
        return _Subject(
            title=f"Largest {display.quantity}{component and ', '}{component}",
            unit=unit,
            trend=self._trend([each.restricted_to(each.units == unit) for each in watched]),
        )

    def _channel_lines(self, rows: Sequence[Row], channel: int | None, most: int) -> Json:
        twin = self._monitor.twin
        names = twin.channel_labels()
        units = [twin.units_.get(name, "") for name in names]
        if channel is not None and 0 <= channel < len(names):
            shown = [channel]
            title = names[channel]
        else:
            shown = [index for index, unit in enumerate(units) if unit == units[0]][: max(most, 1)]
            some = f", {len(shown)} of {len(names)}" if len(shown) < len(names) else ""
            title = f"Readings{some}"
        lines = [
            {"index": at, "name": names[at], "values": [row["readings"][at] for row in rows]}
            for at in shown
        ]
        return {"title": title, "unit": units[shown[0]], "lines": lines}


def _output_line(rows: Sequence[Row], subject: _Subject) -> Json:
    found = subject.trend.points(rows)
    points = [point or Point() for point in found]
    values = np.array([point.value if subject.is_picked else abs(point.value) for point in points])
    half_widths = np.array([point.half_width for point in points])
    return {
        "title": subject.title,
        "unit": subject.unit,
        "spot": subject.spot,
        "is_partial": None in found,
        "names": [point.name for point in points],
        "values": values,
        "lower": values - half_widths,
        "upper": values + half_widths,
        "limits": [point.limit for point in points],
    }
