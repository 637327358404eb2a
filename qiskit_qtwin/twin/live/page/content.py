"""The answer to each request of the page."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..monitor import Monitor
from ..rows import Row
from .displays import DISPLACEMENT, Display, displays_of
from .scene import Scene, Spot
from .state import Json, page_state
from .trends import OutputTrend, Point, time_axis

_ROWS_CHARTED = 300
_OUTPUTS_LISTED = 100
_TRENDS_KEPT = 16


class PageContent:
    """What the page shows of a monitor. Its methods may be called from any thread.

    Those that take a quantity or an output raise ``ValueError`` if the twin has no such thing.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._twin = monitor.twin
        self._displays = displays_of(self._twin, monitor.limits)
        self._units = {
            name: unit
            for display in self._displays.values()
            for name, unit in zip(display.names, display.units, strict=True)
            if unit
        }
        self._scene = None
        if self._twin.mesh_ is not None and any(d.is_on_mesh for d in self._displays.values()):
            self._scene = Scene(self._twin.mesh_, self._displays.get(DISPLACEMENT))
        self._trend = lru_cache(_TRENDS_KEPT)(self._new_trend)

    def _display(self, quantity: str | None) -> Display:
        if quantity is None:
            return next(iter(self._displays.values()))
        if quantity not in self._displays:
            raise ValueError(f"There is no quantity {quantity!r}.")
        return self._displays[quantity]

    def _drawn(self, quantity: str | None) -> tuple[Scene, Display]:
        display = self._display(quantity)
        if self._scene is None or not display.is_on_mesh:
            raise ValueError(f"{display.title} cannot be drawn on a mesh.")
        return self._scene, display

    def _siblings(self, display: Display) -> list[Display]:
        """Return the other components of a display's quantity, and its size."""
        return [
            other
            for other in self._displays.values()
            if other.quantity == display.quantity
            and other.is_on_mesh == display.is_on_mesh
            and other is not display
        ]

    def state(self) -> Json:
        """Return the last reading, its age, the alarms and the channels."""
        return page_state(self._monitor, self._scene, self._units)

    def setup(self) -> Json:
        """Return what stays the same while the server runs."""
        quantities = [
            {
                "name": display.name,
                "title": display.title,
                "unit": display.units[0],
                "is_magnitude": display.scalar.is_magnitude,
                "is_on_mesh": display.is_on_mesh,
            }
            for display in self._displays.values()
        ]
        return {
            "coverage": f"{100 * self._monitor.coverage:g}%",
            "quantities": quantities,
            "size": self._scene and self._scene.size,
            "sensors": self._scene.sites_of(self._twin.sensors_) if self._scene else [],
        }

    def mesh(self) -> bytes:
        """Return the skin of the mesh; see ``Scene.mesh_bytes``."""
        return self._drawn(None)[0].mesh_bytes()

    def field(self, quantity: str | None) -> bytes:
        """Return the last usable reading's field on the skin; see ``Scene.field_bytes``."""
        scene, display = self._drawn(quantity)
        snapshot = self._monitor.snapshot()
        is_doubtful = snapshot.last is not None and snapshot.last["status"] == "unusual"
        return scene.field_bytes(display, snapshot.field, is_doubtful)

    def _named_values(self, display: Display) -> list[object]:
        snapshot = self._monitor.snapshot()
        if snapshot.field is None or snapshot.half_width is None:
            unknown = np.full(len(self._twin.output_labels()), np.nan)
            return [*display.named_values(unknown, unknown)]
        return [*display.named_values(snapshot.field, snapshot.half_width)]

    def node(self, quantity: str | None, vertex: int) -> Json:
        """Return the values at a vertex of the skin: that which is drawn, then its siblings."""
        scene, display = self._drawn(quantity)
        if not 0 <= vertex < len(scene.skin.nodes):
            raise ValueError(f"There is no vertex {vertex}.")
        node = [scene.skin.nodes[vertex]]
        shown = [each.restricted_to(node) for each in [display, *self._siblings(display)]]
        return {"outputs": [self._named_values(each)[0] for each in shown]}

    def outputs(self, quantity: str | None, match: str) -> Json:
        """Return the values whose names hold some text; of many, the largest in each unit."""
        display = self._display(quantity)
        if match := match.strip().casefold():
            display = display.restricted_to(
                np.array([match in n.casefold() for n in display.names])
            )
        total = len(display.names)
        if total > _OUTPUTS_LISTED:
            field = self._monitor.snapshot().field
            sizes = np.zeros(total) if field is None else np.abs(display.scalar.values(field))
            is_past_limit = sizes > display.limits
            for unit in set(display.units):
                own = display.units == unit
                sizes[own] /= sizes[own].max() or 1
            order = np.argsort(-(sizes + is_past_limit), kind="stable")
            display = display.restricted_to(order[:_OUTPUTS_LISTED])
        return {"outputs": self._named_values(display), "total": total}

    def _new_trend(
        self, quantity: str | None, output: str | None
    ) -> tuple[OutputTrend, str, str, Spot | None]:
        """Return the trend of an output or of a quantity's largest, its title, unit and spot."""
        coverage = self._monitor.coverage
        # An old alarm may name an output that this model lacks; the largest is then shown.
        for display in self._displays.values() if output else ():
            if found := np.flatnonzero(display.names == output).tolist():
                one = display.restricted_to(found[:1])
                spot = self._scene.spot_of(found[0]) if self._scene and display.is_on_mesh else None
                return OutputTrend(self._twin, coverage, [one]), one.names[0], one.units[0], spot
        display = self._display(quantity)
        # Where there are limits, the chart follows what would raise an alarm.
        limited = [
            each.restricted_to(np.isfinite(each.limits))
            for each in [display, *self._siblings(display)]
            if np.isfinite(each.limits).any()
        ]
        unit = (limited or [display])[0].units[0]
        followed = [each.restricted_to(each.units == unit) for each in limited or [display]]
        title = f"Largest {display.quantity}" if limited else f"Largest of: {display.title}"
        return OutputTrend(self._twin, coverage, followed), title, unit, None

    def _output_lines(self, rows: Sequence[Row], quantity: str | None, output: str | None) -> Json:
        trend, title, unit, spot = self._trend(quantity, output)
        found = trend.points(rows)
        points = [point or Point() for point in found]
        values = np.array([point.value for point in points])
        widths = np.array([point.half_width for point in points])
        values = values if title == output else np.abs(values)
        return {
            "title": title,
            "unit": unit,
            "spot": spot,
            "is_partial": None in found,
            "names": [point.name for point in points],
            "values": values,
            "lower": values - widths,
            "upper": values + widths,
            "limits": [point.limit for point in points],
        }

    def _channel_lines(self, rows: Sequence[Row], channel: int | None, most: int) -> Json:
        names = self._twin.channel_labels()
        units = [self._twin.units_.get(name, "") for name in names]
        if channel is not None and 0 <= channel < len(names):
            shown = [channel]
            title = names[channel]
        else:
            shown = [index for index, unit in enumerate(units) if unit == units[0]][: max(most, 1)]
            some = f", {len(shown)} of {len(names)} channels" if len(shown) < len(names) else ""
            title = f"Readings{some}"
        lines = [
            {"index": at, "name": names[at], "values": [row["readings"][at] for row in rows]}
            for at in shown
        ]
        return {"title": title, "unit": units[shown[0]], "lines": lines}

    def history(
        self, quantity: str | None, output: str | None, channel: int | None, most_channels: int
    ) -> Json:
        """Return the charts of the latest readings.

        Args:
            quantity: The one whose largest value is drawn, unless an output is picked.
            output: The name of the picked output, or None.
            channel: The index of the picked channel, or None.
            most_channels: How many to draw if none is picked.
        """
        rows, times, is_date = time_axis(self._monitor.history(_ROWS_CHARTED))
        return {
            "times": times,
            "is_date": is_date,
            "labels": [row["time"] or f"line {row['line']}" for row in rows],
            "is_doubtful": [row["status"] == "unusual" for row in rows],
            "output": self._output_lines(rows, quantity, output),
            "channels": self._channel_lines(rows, channel, most_channels),
            "control": [row.get("chart") for row in rows],
        }
