"""The answer to each request of the page."""

import numpy as np

from ..monitor import Monitor
from .charts import Charts
from .displays import DISPLACEMENT, Display, Displays, NamedValue
from .scene import Scene
from .state import Json, page_state

_OUTPUTS_LISTED = 100


class PageContent:
    """What the page shows of a monitor. Its methods may be called from any thread.

    Those that take a quantity raise ``ValueError`` if the twin has none of that name.

    Attributes:
        charts: Gives the latest readings in time.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._twin = monitor.twin
        self._displays = Displays(self._twin, monitor.limits)
        self._units = {
            name: unit
            for display in self._displays
            for name, unit in zip(display.names, display.units, strict=True)
            if unit
        }
        self._scene = None
        if self._twin.mesh_ is not None and any(each.is_on_mesh for each in self._displays):
            moves = next((each for each in self._displays if each.name == DISPLACEMENT), None)
            self._scene = Scene(self._twin.mesh_, moves)
        self.charts = Charts(monitor, self._displays, self._scene)

    def _drawn(self, quantity: str | None) -> tuple[Scene, Display]:
        display = self._displays.get(quantity)
        if self._scene is None or not display.is_on_mesh:
            raise ValueError(f"{display.title} cannot be drawn on a mesh.")
        return self._scene, display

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
            for display in self._displays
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

    def _named_values(self, display: Display) -> list[NamedValue]:
        snapshot = self._monitor.snapshot()
        if snapshot.field is None or snapshot.half_width is None:
            unknown = np.full(len(self._twin.output_labels()), np.nan)
            return display.named_values(unknown, unknown)
        return display.named_values(snapshot.field, snapshot.half_width)

    def node(self, quantity: str | None, vertex: int) -> Json:
        """Return the values at a vertex of the skin: that which is drawn, then its siblings."""
        scene, display = self._drawn(quantity)
        if not 0 <= vertex < len(scene.skin.nodes):
            raise ValueError(f"There is no vertex {vertex}.")
        node = [scene.skin.nodes[vertex]]
        shown = [each.restricted_to(node) for each in self._displays.with_siblings(display)]
        return {"outputs": [self._named_values(each)[0] for each in shown]}

    def outputs(self, quantity: str | None, match: str) -> Json:
        """Return the values whose names hold some text; of many, the largest in each unit."""
        display = self._displays.get(quantity)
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
