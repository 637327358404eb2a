"""What a monitor asks of a source of readings, be it a log or a broker."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

Bookmark = dict[str, int | float | str | bool]
"""How far a feed has been handled, as plain data. It is empty at the start."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Arrival:
    """The next readings of a feed.

    Attributes:
        readings: Shape (rows, channels), in the twin's units and less the baseline. A line that
            is no reading is a row of NaN.
        lines: The line of each in its log, or the number of its message.
        times: The time of each as it was written, or "".
        received: When each was written or delivered, in Unix seconds, shape (rows,).
        bookmark: The place after them.
        is_live: Whether they were seen to arrive, and did not wait in a backlog.
        is_last: Whether nothing more was waiting.
        notes: A sentence on each line that is not simply a reading.
        gap: A sentence on readings before these that may be lost, or "".
    """

    readings: np.ndarray
    lines: list[int]
    times: list[str]
    received: np.ndarray
    bookmark: Bookmark
    is_live: bool
    is_last: bool
    notes: list[str] = field(default_factory=list)
    gap: str = ""


class Feed(Protocol):
    """A source of readings that is read in order, and after a restart from a saved bookmark."""

    @property
    def problem(self) -> str:
        """A sentence on why no readings can come, or ""."""

    @property
    def is_starting(self) -> bool:
        """Whether it is too early to tell that no readings are waiting."""

    def read(self, bookmark: Bookmark, most: int) -> Arrival | None:
        """Return up to ``most`` readings after ``bookmark``; None if there are none yet."""

    def read_unfinished(self, bookmark: Bookmark, most: int) -> Arrival | None:
        """Return what ``read`` holds back because more of it may come, such as half a line."""

    def take_notes(self) -> list[str]:
        """Return the sentences that no arrival has carried yet."""

    def has_more(self) -> bool:
        """Return whether readings were still on their way when ``read`` gave None."""

    def wait(self, seconds: float) -> None:
        """Wait for readings, for this long at most."""

    def close(self) -> None:
        """Release what it holds."""
