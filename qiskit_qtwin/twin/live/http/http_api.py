"""The answers of the HTTP API that other programs use."""

import numpy as np

from ..monitor import Monitor
from ..page.state import Json

MOST_VALUES = 2_000_000
_ROWS_LISTED = 300
_ALARMS_LISTED = 1000


def model(monitor: Monitor) -> Json:
    """Return the names, units, thresholds and mesh of a monitor's twin."""
    twin = monitor.twin
    mesh = twin.mesh_
    return {
        "channels": twin.channel_labels(),
        "inputs": twin.input_labels(),
        "outputs": twin.output_labels(),
        "units": {str(name): unit for name, unit in twin.units_.items()},
        "threshold": _plain_threshold(monitor),
        "thresholds": [limit.label for limit in monitor.limits],
        "coverage": monitor.coverage,
        "points": None if mesh is None else mesh.points.tolist(),
        "edges": [] if mesh is None else mesh.edges().tolist(),
    }


def _plain_threshold(monitor: Monitor) -> float | None:
    """Return the threshold, if one number holds for every output."""
    if len(monitor.limits) != 1 or (limit := monitor.limits[0]).outputs is None:
        return None
    is_on_all = len(limit.outputs) == len(monitor.twin.output_labels())
    return float(limit.sizes[0]) if is_on_all and np.ptp(limit.sizes) == 0 else None


def latest(monitor: Monitor) -> Json:
    """Return the state, the last usable reading's field and age, and the latest rows."""
    snapshot = monitor.snapshot()
    return {
        "state": snapshot.state,
        "age": snapshot.age,
        "count": snapshot.count,
        "field": None if snapshot.field is None else np.ascontiguousarray(snapshot.field),
        "rows": monitor.history(_ROWS_LISTED),
    }


def alarms(monitor: Monitor) -> Json:
    """Return the open alarms, then the unacknowledged ones, then the rest."""
    return {"alarms": monitor.alarms(_ALARMS_LISTED), "unacknowledged": monitor.unacknowledged()}


def acknowledge(monitor: Monitor, body: object) -> Json:
    """Acknowledge the alarms of ``{"alarms": [id, ...]}``, and return them.

    Raises:
        ValueError: If the body has another form, or an id is unknown.
    """
    ids = body.get("alarms") if isinstance(body, dict) else None
    if not isinstance(ids, list) or any(type(each) is not int for each in ids):
        raise ValueError('Expected {"alarms": [...]}, with the ids of some alarms.')
    try:
        return {"alarms": [monitor.acknowledge(each) for each in dict.fromkeys(ids)]}
    except KeyError as error:
        raise ValueError(error.args[0]) from error


def predict(monitor: Monitor, body: object) -> Json:
    """Return the fields, half-widths and summaries of ``{"readings": [...]}``.

    Raises:
        ValueError: If the body has another form, names an unknown channel, or asks for too much.
    """
    given = body.get("readings") if isinstance(body, dict) else None
    outputs = len(monitor.twin.output_labels())
    if not isinstance(given, list) or not 0 < len(given) * outputs <= max(MOST_VALUES, outputs):
        raise ValueError(
            f'Expected {{"readings": [...]}}, for 1 to {MOST_VALUES:,} output values in all.'
        )
    inputs = monitor.twin.input_labels()
    named = [name for row in given if isinstance(row, dict) for name in row]
    if unknown := [name for name in dict.fromkeys(named) if name not in inputs]:
        raise ValueError(f"There is no channel {unknown[0]!r}.")
    rows = [[row.get(name) for name in inputs] if isinstance(row, dict) else row for row in given]
    readings = np.array(rows, float)
    if readings.shape[1:] != (len(inputs),):
        raise ValueError(f"Expected {len(inputs)} values in each reading.")
    assessed, summaries = monitor.predict(readings)
    return {
        "field": np.ascontiguousarray(assessed.field),
        "half_width": np.ascontiguousarray(assessed.half_width),
        "summary": summaries,
    }
