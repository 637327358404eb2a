"""Putting a reading together from sensors that each send their own message."""

from dataclasses import dataclass, field

from ..feed import Bookmark
from ..times import TimeReader
from .inbox import Message
from .payloads import Part

# The channels of one reading lie within this share of the interval between readings.
_SPREAD = 0.8
# Messages that come faster than this many seconds apart may be a backlog, and show no interval.
_SHORTEST_INTERVAL = 0.2
_SHORTEST_WAIT = 2.0
_FIRST_WAIT = 30.0


@dataclass(slots=True)
class Reading:
    """A row for the twin.

    Attributes:
        part: Its values; none for a message that is no reading.
        number: That of its last message.
        message: That message.
        bookmark: The place after it.
        notes: Sentences on it, and on the messages before it that were skipped.
        gap: A sentence on messages before it that may be lost, or "".
    """

    part: Part
    number: int
    message: Message
    bookmark: Bookmark
    notes: list[str] = field(default_factory=list)
    gap: str = ""


class Assembler:
    """Holds some channels until the rest come; those that do not come are dead.

    Args:
        count: That of the twin's inputs.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._times = TimeReader()
        self._held: Reading | None = None
        self._held_since = 0.0
        self._held_moment = 0.0
        self._last_moments: dict[int, float] = {}
        self._interval: float | None = None
        self._last_channels: set[int] = set()
        self._whole_topic = ""

    def add(self, reading: Reading) -> list[Reading]:
        """Take in the only part of a message, and return the readings that are now finished."""
        part = reading.part
        if len(part.values) == self._count:
            self._whole_topic = reading.message.topic
        if reading.message.topic == self._whole_topic:
            return [*self.release(), reading]
        is_later = self._is_of_a_later_reading(reading)
        held = self._held
        is_repeat = held and not held.part.values.keys().isdisjoint(part.values)
        finished = self.release() if is_later or is_repeat else []
        if self._held:
            self._held.part.join(part)
            reading.part = self._held.part
            reading.notes[:0] = self._held.notes
            reading.gap = reading.gap or self._held.gap
        else:
            self._held_since = reading.message.received
            self._held_moment = self._last_moments[min(part.values)]
        self._held = reading
        return finished + (self.release() if len(reading.part.values) == self._count else [])

    def release(self) -> list[Reading]:
        """Return the reading that is held, as it is."""
        held = self._held
        self._held = None
        if held:
            self._last_channels = set(held.part.values)
        return [held] if held else []

    def overdue(self, now: float) -> list[Reading]:
        """Return the reading that is held, if no more of it is to be expected."""
        if self._held is None:
            return []
        wait = _SHORTEST_WAIT
        if not self._last_channels <= self._held.part.values.keys():
            wait = max(wait, _SPREAD * self._interval if self._interval else _FIRST_WAIT)
        return self.release() if now - self._held_since > wait else []

    def _is_of_a_later_reading(self, reading: Reading) -> bool:
        """Without this, one lost message would pair each sensor with the others' last values."""
        received = reading.message.received
        written = self._times.read(reading.part.time, received)
        own = written.elapsed if written.timestamp is None else written.timestamp
        moment = received if own is None else own
        channel = min(reading.part.values)
        interval = moment - self._last_moments.get(channel, moment)
        self._last_moments[channel] = moment
        if interval <= (_SHORTEST_INTERVAL if own is None else 0):
            return False
        # After an outage or a lost message, a channel's own interval is too long.
        usual = min(interval, self._interval or interval)
        self._interval = interval
        return abs(moment - self._held_moment) > _SPREAD * usual
