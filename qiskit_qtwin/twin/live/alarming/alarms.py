"""An alarm: an episode with a start, an end, a worst value and a place."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

import orjson

from ..rows import Row

AlarmKind = Literal["threshold", "changed", "silent", "gap"]


@dataclass(frozen=True)
class Moment:
    """A point in a log.

    Attributes:
        timestamp: In Unix seconds: the log's date and time, or else the time of arrival.
        text: The time as the log writes it, or "". A date that it writes as one number, such as a
            Unix time, is spelled out.
        line: The line of the log, or the number of the message; None if there is none.
    """

    timestamp: float
    text: str = ""
    line: int | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        """Return the moment of a reading."""
        text = row["time"]
        if row["elapsed"] is None and text.replace(".", "", 1).isdecimal():
            clock = datetime.fromtimestamp(row["timestamp"] + row["utc_offset"], UTC)
            text = f"{clock:%Y-%m-%d %H:%M:%S}"
        return cls(row["timestamp"], text, row["line"])

    def __str__(self) -> str:
        when = self.text or f"{datetime.fromtimestamp(self.timestamp):%Y-%m-%d %H:%M:%S}"
        return when if self.line is None else f"{when} (line {self.line})"


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """An episode that an operator should know of.

    Attributes:
        id: Its number, from 1.
        kind: ``threshold``; ``changed``, if the readings no longer fit the model; ``silent``, if
            none come; or ``gap``, if some may be lost.
        start: Its first reading. For a silence, the last one before it.
        end: The first reading after it; None while it lasts.
        rule: The threshold as the user wrote it, or "".
        level: For a threshold, ``exceeded``; or ``possible`` if only an interval passed it.
        worst: The value that was farthest past the threshold, with its sign. For a change, the
            highest control chart statistic, as a share of its limit.
        lower: The lower end of the interval of ``worst``.
        upper: The upper end.
        limit: The threshold there.
        unit: That of these four, if the model states it.
        worst_time: The reading of ``worst``.
        place: The name of its output. For a change, the channel that has moved most.
        output: Its index among the outputs, unless it is derived from several.
        node: The index of its node among the mesh's points, if there is a mesh.
        severity: Ranks the readings of the episode; see ``Peaks.severity``.
        detail: A sentence on what else is known.
        acknowledged: When it was acknowledged, in Unix seconds; or None.
    """

    id: int
    kind: AlarmKind
    start: Moment
    end: Moment | None = None
    rule: str = ""
    level: str = ""
    worst: float | None = None
    lower: float | None = None
    upper: float | None = None
    limit: float | None = None
    unit: str = ""
    worst_time: Moment | None = None
    place: str = ""
    output: int | None = None
    node: int | None = None
    severity: float = 0.0
    detail: str = ""
    acknowledged: float | None = None

    @classmethod
    def from_json(cls, text: str | bytes, acknowledged: float | None) -> Self:
        """Rebuild an alarm from what ``orjson.dumps`` made of it."""
        fields = orjson.loads(text) | {"acknowledged": acknowledged}
        for name in ("start", "end", "worst_time"):
            fields[name] = fields[name] and Moment(**fields[name])
        return cls(**fields)

    def describe(self) -> str:
        """Return what happened, where and when, in a sentence or two."""
        unit = f" {self.unit}" if self.unit else ""
        if self.kind == "threshold":
            value = f"{self.worst:.4g}{unit}"
            if self.level == "possible":
                value += f" ({self.lower:.4g} to {self.upper:.4g})"
            verb = "is past" if self.level == "exceeded" else "may be past"
            what = (
                f"{self.place} reached {value} at {self.worst_time}, which {verb} the threshold "
                f"of {self.limit:.4g}{unit}."
            )
        elif self.kind == "changed":
            what = (
                f"From {self.start} the readings no longer fit the model: the structure or a "
                f"sensor has changed. It shows most in {self.place}."
            )
        elif self.kind == "silent":
            what = f"No usable reading is newer than {self.start}."
        else:
            what = f"Readings before {self.start} may be lost."
        return f"{what} {self.detail}".strip()
