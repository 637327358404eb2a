"""One row of results for each reading: its status, the output that matters most, and the alarm."""

from collections.abc import Sequence
from itertools import compress
from typing import TypedDict

import numpy as np

from ..uncertainty.assessment import Assessment
from .alarming.thresholds import Limit, Peaks

BAD_ROW = "bad row"
COLUMNS = [
    "line",
    "time",
    "status",
    "dead",
    "suspect",
    "peak_output",
    "peak",
    "lower",
    "upper",
    "alarm",
]


class Row(TypedDict, total=False):
    """The results of one reading. A bad row has no prediction, and none of its keys.

    Attributes:
        line: Its line in the log, or the number of its message.
        time: Its time as the log writes it.
        status: ``ok``, ``degraded``, ``unusual`` or ``bad row``.
        dead: The channels that are missing.
        suspect: The channel that would explain an unusual reading.
        peak_output: The output that raises the alarm, or else the nearest to a threshold.
        peak: Its value, in the model's units.
        lower: The lower end of its interval.
        upper: The upper end.
        alarm: ``exceeded``; ``possible`` if only an interval passes a threshold; or "".
        changed: Whether the readings up to it no longer fit the model.
        chart: The control chart's statistic, as a share of its limit.
        number: Its place among all the rows so far, from 1.
        timestamp: Its date and time in Unix seconds; if the log has none, ``received``.
        utc_offset: The seconds that the log's clock is ahead of UTC.
        elapsed: Its time, if that is a plain number or has no date.
        received: When it was written or delivered, in Unix seconds.
        readings: Only in the history: the value of each channel, or None.
        scores: Only in the history: each channel's residual, in standard deviations.
    """

    line: int
    time: str
    status: str
    dead: str
    suspect: str
    peak_output: str
    peak: float
    lower: float
    upper: float
    alarm: str
    changed: bool
    chart: float
    number: int
    timestamp: float
    utc_offset: int
    elapsed: float | None
    received: float
    readings: list[float | None]
    scores: list[float | None]


def level_of(severity: float) -> str:
    """Return the word for a ``Peaks.severity``."""
    return "exceeded" if severity > 1 else "possible" if severity > 0 else ""


def summarise(
    channels: Sequence[str], assessed: Assessment, limits: Sequence[Limit], peaks: Sequence[Peaks]
) -> list[Row]:
    """Return the results of each reading, but for its place and time in the log.

    Args:
        channels: The names of the twin's channels.
        assessed: The twin's view of the readings.
        limits: At least one.
        peaks: Those of each limit.
    """
    ranks = [np.where(each.reach > 1, 1 + each.severity, each.share) for each in peaks]
    worst = np.argmax(ranks, axis=0)

    def of_the_worst(arrays: list[np.ndarray]) -> np.ndarray:
        return np.take_along_axis(np.array(arrays), worst[None], axis=0)[0]

    indices = of_the_worst([each.index for each in peaks]).tolist()
    values = of_the_worst([each.value for each in peaks]).tolist()
    lower = of_the_worst([each.lower for each in peaks]).tolist()
    upper = of_the_worst([each.upper for each in peaks]).tolist()
    severities = of_the_worst([each.severity for each in peaks])
    levels = list(map(level_of, severities.tolist()))
    is_bad = (assessed.dead.all(axis=1) | ~np.isfinite(severities)).tolist()
    dead = assessed.dead.tolist()
    unusual = assessed.unusual.tolist()
    suspects = assessed.suspect.tolist()
    changed = assessed.changed.tolist()
    chart = assessed.change_statistic.tolist()
    return [
        Row(status=BAD_ROW)
        if is_bad[row]
        else Row(
            status="unusual" if unusual[row] else "degraded" if any(dead[row]) else "ok",
            dead="; ".join(compress(channels, dead[row])),
            suspect=channels[suspects[row]] if suspects[row] >= 0 else "",
            peak_output=limits[limit].names[indices[row]],
            peak=values[row],
            lower=lower[row],
            upper=upper[row],
            alarm=levels[row],
            changed=changed[row],
            chart=chart[row],
        )
        for row, limit in enumerate(worst.tolist())
    ]
