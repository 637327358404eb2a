"""The state of a structure at one moment, as a control room should see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .rows import Row


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """What a monitor knows now.

    Attributes:
        run: Differs after each restart, which may have changed the model or the thresholds.
        version: Rises with each new row, alarm and acknowledgement.
        now: The Unix time of the snapshot.
        count: The rows so far, over all restarts.
        last: The row of the last usable reading, if there has been one.
        readings: That reading, shape (channels,).
        field: Its prediction, shape (outputs,).
        half_width: That of its intervals.
        health: For each channel, ``ok``, ``dead`` or ``suspect`` in that reading.
        status: That of the very last row, which may be a bad one; or "".
        age: The seconds since the last usable reading was taken.
        silence: The age at which the feed counts as silent.
        is_behind: Whether a backlog is still being read, so that newer readings are unseen.
        has_open_alarm: Whether a threshold's alarm, or that of a change, is open.
        has_unacknowledged: Whether any alarm awaits an acknowledgement.
        problem: A sentence on why no readings come or are current, or "".
        notes: The latest sentences on odd lines.
    """

    run: str
    version: int
    now: float
    count: int
    last: Row | None
    readings: np.ndarray | None
    field: np.ndarray | None
    half_width: np.ndarray | None
    health: list[str]
    status: str
    age: float | None
    silence: float
    is_behind: bool
    has_open_alarm: bool
    has_unacknowledged: bool
    problem: str
    notes: list[str]

    @property
    def is_stale(self) -> bool:
        """Whether the last reading may not show the structure as it is now."""
        if self.age is None:
            return False
        return self.age > self.silence or self.is_behind or bool(self.problem)

    @property
    def state(self) -> str:
        """The first of these that holds; only the last means that all is well.

        ``alarm``, ``waiting``, ``stale``, the status of a row that is not ``ok``,
        ``unacknowledged``, ``normal``.
        """
        if self.has_open_alarm:
            return "alarm"
        if self.last is None:
            return "waiting"
        if self.is_stale:
            return "stale"
        if self.status != "ok":
            return self.status
        return "unacknowledged" if self.has_unacknowledged else "normal"


def channel_health(
    channels: Sequence[str], readings: Sequence[float | None], row: Row | None
) -> list[str]:
    """Return ``ok``, ``dead`` or ``suspect`` for each channel; ``dead`` before any reading."""
    if row is None:
        return ["dead"] * len(channels)
    is_dead = np.isnan(np.array(readings[: len(channels)], float))
    return [
        "dead" if dead else "suspect" if name == row["suspect"] else "ok"
        for name, dead in zip(channels, is_dead, strict=True)
    ]
