"""The live web page, and a small HTTP API."""

import json
import threading
from collections import deque
from importlib import resources
from typing import Any

import numpy as np
import orjson

from ...extras import need
from ...io.tables.cells import clear_fault_codes
from .monitor import Batch, Monitor
from .summary import NORMAL, condition, summarise

MAX_REQUEST_BYTES = 1 << 20
MAX_VALUES = 2_000_000
_HISTORY = 300
_MOST_EDGES = 30_000
LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")


class Recent:
    """The latest results, for the page. One thread adds to them while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows: deque[dict[str, Any]] = deque(maxlen=_HISTORY)
        self._events: deque[dict[str, Any]] = deque(maxlen=20)
        self._count = 0
        self._field: np.ndarray | None = None
        self._condition: tuple[str, ...] = NORMAL

    def add(self, batch: Batch) -> None:
        """Take in a batch."""
        with self._lock:
            for index, row in enumerate(batch.rows):
                if (now := condition(row)) != self._condition:
                    self._events.appendleft(row)
                    self._condition = now
                if len(batch.rows) - index <= _HISTORY:
                    self._rows.append(row | {"readings": batch.readings[index].tolist()})
            self._count += len(batch.rows)
            self._field = batch.assessment.field[-1].flatten()

    def snapshot(self) -> dict[str, Any]:
        """All that the page shows."""
        with self._lock:
            return {
                "count": self._count,
                "field": self._field,
                "rows": list(self._rows),
                "events": list(self._events),
            }


def _describe(monitor: Monitor) -> dict[str, Any]:
    twin, mesh = monitor.twin, monitor.twin.mesh_
    edges = np.empty((0, 2), int) if mesh is None else mesh.edges()
    return {
        "channels": twin.channel_labels(),
        "outputs": twin.output_labels(),
        "units": {str(name): unit for name, unit in twin.units_.items()},
        "threshold": monitor.threshold,
        "coverage": monitor.coverage,
        "points": None if mesh is None else mesh.points.tolist(),
        "edges": edges[:: len(edges) // _MOST_EDGES + 1].tolist(),
    }


def _predict(monitor: Monitor, body: Any) -> dict[str, Any]:
    twin, given = monitor.twin, body.get("readings") if isinstance(body, dict) else None
    outputs = len(twin.output_labels())
    if not isinstance(given, list) or not 0 < len(given) * outputs <= max(MAX_VALUES, outputs):
        raise ValueError(
            f'Expected {{"readings": [...]}}, for 1 to {MAX_VALUES:,} output values in all.'
        )
    channels = twin.channel_labels()
    if unknown := [
        name for row in given if isinstance(row, dict) for name in row if name not in channels
    ]:
        raise ValueError(f"There is no channel {unknown[0]!r}.")
    readings = np.array(
        [[row.get(c) for c in channels] if isinstance(row, dict) else row for row in given], float
    )
    if readings.shape[1:] != (len(channels),):
        raise ValueError(f"Expected {len(channels)} values in each reading.")
    clear_fault_codes(readings, monitor.fault_codes)
    assessed = twin.assess(readings - monitor.baseline, monitor.coverage)
    return {
        "field": np.ascontiguousarray(assessed.field),
        "half_width": np.ascontiguousarray(assessed.half_width),
        "summary": summarise(twin, assessed, monitor.threshold),
    }


def create_app(monitor: Monitor, recent: Recent, host: str = "127.0.0.1") -> Any:
    """The ASGI application, for a server that listens on ``host``."""
    need("plotly", "web")
    need("starlette", "web")
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.responses import FileResponse, Response
    from starlette.routing import Mount, Route
    from starlette.staticfiles import StaticFiles

    def answer(content: dict[str, Any], status: int = 200) -> Any:
        body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)  # NaN becomes null.
        return Response(body, status, media_type="application/json")

    async def predict(request: Any) -> Any:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return answer({"error": "A request may have at most 1 MiB."}, 413)
        try:
            return answer(await run_in_threadpool(_predict, monitor, json.loads(body)))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            return answer({"error": str(error)}, 400)

    model, plotly = (
        _describe(monitor),
        str(resources.files("plotly") / "package_data/plotly.min.js"),
    )
    routes = [
        Route("/api/model", lambda _: answer(model)),
        Route("/api/latest", lambda _: answer(recent.snapshot())),
        Route("/api/predict", predict, methods=["POST"]),
        Route("/plotly.min.js", lambda _: FileResponse(plotly)),
        Mount("/", StaticFiles(packages=[("qiskit_qtwin.twin.live", "web")], html=True)),
    ]
    # Otherwise any web site could read a loopback server, by pointing its own name at it.
    hosts = LOOPBACK if host in LOOPBACK else ["*"]
    return Starlette(
        routes=routes, middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)]
    )
