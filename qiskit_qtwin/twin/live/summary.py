"""One line on each reading: its status, its largest output, and the alarm."""

from itertools import compress
from typing import Any

import numpy as np

from ..regressor import QMLPRegressor
from ..uncertainty.trust import Assessment

NORMAL = ("ok", "", "", "")


def _alarm(peak: float, reach: float, threshold: float | None) -> str:
    if threshold is None or reach <= threshold:
        return ""
    return "exceeded" if abs(peak) > threshold else "possible"


def summarise(
    twin: QMLPRegressor, assessed: Assessment, threshold: float | None
) -> list[dict[str, Any]]:
    """For each reading: its status, its largest output with its interval, and the alarm.

    The alarm is "exceeded" if an output's size passes the threshold, or "possible" if only its
    interval does.
    """
    field, width = (part.reshape(len(part), -1) for part in (assessed.field, assessed.half_width))
    channels, outputs, sizes = twin.channel_labels(), twin.output_labels(), np.abs(field)
    peaks = np.arange(len(field)), sizes.argmax(axis=1)
    sizes += width
    columns = [peaks[1], field[peaks], width[peaks], sizes.max(axis=1)]
    columns += [assessed.dead, assessed.unusual, assessed.suspect]
    return [
        {"status": "bad row"}
        if all(dead)
        else {
            "status": "unusual" if unusual else "degraded" if any(dead) else "ok",
            "dead": "; ".join(compress(channels, dead)),
            "suspect": channels[suspect] if suspect >= 0 else "",
            "peak_output": outputs[output],
            "peak": peak,
            "lower": peak - half,
            "upper": peak + half,
            "alarm": _alarm(peak, reach, threshold),
        }
        for output, peak, half, reach, dead, unusual, suspect in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def condition(row: dict[str, Any]) -> tuple[str, ...]:
    """The status, dead channels, suspect and alarm of a result; a change in them is news."""
    return tuple(row.get(column, "") for column in ("status", "dead", "suspect", "alarm"))
