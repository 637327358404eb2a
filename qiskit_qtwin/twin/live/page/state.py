"""What the page's banner, alarms and channels show: small, and sent at every change."""

from datetime import datetime
from pathlib import Path

from ..alarming.alarms import Alarm, Moment
from ..monitor import Monitor
from ..rows import BAD_ROW
from ..snapshot import Snapshot
from .scene import Scene

Json = dict[str, object]
_MOST_ALARMS = 200
_MOST_ACKNOWLEDGED = 50


def version_of(snapshot: Snapshot) -> str:
    """Return a text that changes whenever the page has something new to show."""
    return f"{snapshot.run}/{snapshot.version}/{snapshot.state}"


def _clock(moment: Moment) -> str:
    return f"{datetime.fromtimestamp(moment.timestamp):%Y-%m-%d %H:%M:%S}"


def _when(moment: Moment | None) -> str:
    """Return a time as the log writes it, or else that of the arrival."""
    return "" if moment is None else moment.text or _clock(moment)


def _when_in_full(moment: Moment) -> str:
    """Return the same, with the date and time beside a plain number."""
    when = _when(moment)
    return when if ":" in when else f"{when} ({_clock(moment)})"


def _alarm(alarm: Alarm, scene: Scene | None) -> Json:
    return {
        "id": alarm.id,
        "kind": alarm.kind,
        "level": alarm.level,
        "description": alarm.describe(),
        "is_open": alarm.end is None,
        "is_acknowledged": alarm.acknowledged is not None,
        "start": _when_in_full(alarm.start),
        "end": _when(alarm.end),
        "worst_time": _when(alarm.worst_time),
        "worst": alarm.worst,
        "lower": alarm.lower,
        "upper": alarm.upper,
        "limit": alarm.limit,
        "unit": alarm.unit,
        "place": alarm.place,
        "spot": scene and scene.spot_of(alarm.node),
    }


def _channels(monitor: Monitor, snapshot: Snapshot) -> list[Json]:
    names = monitor.twin.channel_labels()
    newest = monitor.history(1)
    nothing = [None] * len(names)
    readings = newest[0]["readings"] if newest else nothing
    scores = newest[0]["scores"] if newest else nothing
    return [
        {
            "name": name,
            "unit": monitor.twin.units_.get(name, ""),
            "health": snapshot.health[index],
            "reading": readings[index],
            "score": scores[index],
        }
        for index, name in enumerate(names)
    ]


def page_state(monitor: Monitor, scene: Scene | None, units: dict[str, str]) -> Json:
    """Return the state of a monitor; ``units`` are those of its outputs and derived values."""
    snapshot = monitor.snapshot()
    unacknowledged = monitor.unacknowledged()
    alarms = monitor.alarms(min(unacknowledged + _MOST_ACKNOWLEDGED, _MOST_ALARMS))
    last = snapshot.last
    reading = last and {
        "when": _when_in_full(Moment.of(last)),
        "status": last["status"],
        "peak": last["peak"],
        "peak_output": last["peak_output"],
        "unit": units.get(last["peak_output"], ""),
    }
    return {
        "run": snapshot.run,
        "version": version_of(snapshot),
        "state": snapshot.state,
        "source": monitor.source if "://" in monitor.source else Path(monitor.source).name,
        "count": snapshot.count,
        "reading": reading,
        "age": snapshot.age,
        "silence": snapshot.silence,
        "is_behind": snapshot.is_behind,
        "is_bad_row": snapshot.status == BAD_ROW,
        "has_limits": bool(monitor.limits),
        "problem": snapshot.problem,
        "notes": snapshot.notes,
        "alarms": [_alarm(alarm, scene) for alarm in alarms],
        "unacknowledged": unacknowledged,
        "channels": _channels(monitor, snapshot),
    }
