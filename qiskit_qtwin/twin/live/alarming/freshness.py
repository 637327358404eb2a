"""How old the last reading is, and how old it may get."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_low
from typing import Self

from ..times import LogTime

# A feed is silent once it has missed this many readings, but never sooner than the first of these
# seconds. The second holds until its pace is known.
_MISSED_READINGS = 3
_SHORTEST_SILENCE = 10.0
_FIRST_SILENCE = 30.0
_INTERVALS_KEPT = 20
# One step alone may be an outage, or the setting of the logger's clock.
_LONGEST_FIRST_STEP = 3600.0
# A reading that is seen to arrive counts as new if it is dated no more seconds ago than a logger's
# clock drifts; or, with no zone stated, than the farthest zone is from UTC.
_DRIFT = 300.0
_DRIFT_OR_ZONE = 14 * 3600.0 + _DRIFT


@dataclass(frozen=True)
class Freshness:
    """What the readings so far show of a feed's pace.

    Attributes:
        as_of: When the last usable reading was taken, in Unix seconds by this machine's clock.
        timestamp: The same by the logger's clock, if it writes dates.
        received: When that reading was seen to arrive; None if it waited in a backlog.
        lag: How many seconds the logger's clock is behind this machine's.
        steps: The latest intervals between the logger's dates, in seconds.
        pauses: The latest intervals between arrivals; longer, if the logger writes in bursts.
    """

    as_of: float | None = None
    timestamp: float | None = None
    received: float | None = None
    lag: float = 0.0
    steps: list[float] = field(default_factory=list)
    pauses: list[float] = field(default_factory=list)

    @property
    def usual_silence(self) -> float:
        """The age in seconds past which the next reading is overdue."""
        intervals = [median_low(self.steps)] if self.steps else []
        if len(self.steps) == 1:
            intervals = [min(self.steps[0], _LONGEST_FIRST_STEP)]
        if len(self.pauses) > 1:
            # The longest few may be outages, which must not become the rule.
            intervals.append(sorted(self.pauses)[-max(2, len(self.pauses) // 4)])
        if not intervals:
            return _FIRST_SILENCE
        return max(_SHORTEST_SILENCE, _MISSED_READINGS * max(intervals))

    def is_backdated(self, now: float, allowed_age: float) -> bool:
        """Return whether readings are still arriving, but are too old by their own times."""
        if self.received is None or self.as_of is None:
            return False
        return self.as_of < now - allowed_age < self.received and self.as_of < self.received

    def after(self, times: list[LogTime], received: float, *, is_live: bool) -> Self:
        """Return the state after some usable readings.

        Args:
            times: What the time cell of each says.
            received: When the last was written or delivered, in Unix seconds.
            is_live: Whether they were seen to arrive.
        """
        stamps = [self.timestamp, *(time.timestamp for time in times)][-_INTERVALS_KEPT - 1 :]
        known = [stamp for stamp in stamps if stamp is not None]
        steps = [later - earlier for earlier, later in pairwise(known) if later > earlier]
        pauses = [received - self.received] if is_live and self.received else []
        last = times[-1]
        lag = self.lag
        as_of = received
        if last.timestamp is not None:
            if is_live and received - last.timestamp < (
                _DRIFT if last.has_zone else _DRIFT_OR_ZONE
            ):
                lag = max(received - last.timestamp, 0.0)
            as_of = min(received, last.timestamp + lag)
        return replace(
            self,
            as_of=as_of,
            timestamp=last.timestamp,
            received=received if is_live else None,
            lag=lag,
            steps=(self.steps + steps)[-_INTERVALS_KEPT:],
            pauses=(self.pauses + pauses)[-_INTERVALS_KEPT:],
        )
