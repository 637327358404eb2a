"""Taking a feed's readings in order, a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .feed import Arrival, Bookmark, Feed


@dataclass(eq=False)
class Intake:
    """Keeps the place in a feed, and gives only arrivals that have rows.

    Attributes:
        feed: The log or the broker.
        bookmark: The place after what has been given.
        most_rows: The size of a batch.
    """

    feed: Feed
    bookmark: Bookmark
    most_rows: int
    _rowless: Arrival | None = field(default=None, init=False)

    def next_whole(self) -> Arrival | None:
        """Return the next readings that are complete; None if there are none yet."""
        return self._next(self.feed.read)

    def next_unfinished(self) -> Arrival | None:
        """Return the next that were held back, such as half a line; None if there are none."""
        return self._next(self.feed.read_unfinished)

    def _next(self, read: Callable[[Bookmark, int], Arrival | None]) -> Arrival | None:
        """Return the next arrival that has rows, with the notes of those before it."""
        while arrival := read(self.bookmark, self.most_rows):
            if self._rowless:
                notes = [*self._rowless.notes, *arrival.notes]
                arrival = replace(arrival, notes=notes, gap=self._rowless.gap or arrival.gap)
            self.bookmark = arrival.bookmark
            self._rowless = None if arrival.lines else arrival
            if arrival.lines:
                return arrival
        return None
