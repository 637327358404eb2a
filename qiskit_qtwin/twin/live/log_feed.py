"""Readings from a text file that a logger appends to."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...io.tables import Table
from ...io.tables.columns import label_kind
from ...io.tables.log_follower import LogFollower, News, Position
from ...io.tables.picking import listing
from ..files.channel_reader import ChannelReader
from ..regressor import QMLPRegressor
from .feed import Arrival, Bookmark
from .screening import LARGEST_NUMBER, read_screened

# Settings above a header, such as "Rate,100", look like a table until the header has come.
_MOST_SETTINGS = 60
_ROWS_TO_BE_SURE = 3
# Lines that are found this soon after the log's end was last seen have only just been written.
_LIVE_SECONDS = 5.0


def _may_yet_change(table: Table) -> bool:
    """Return whether the first lines of a log may be settings, or too few to show its columns."""
    may_be_settings = table.names is None or not all(map(label_kind, table.labels))
    return len(table.values) < (_MOST_SETTINGS if may_be_settings else _ROWS_TO_BE_SURE)


def _position(bookmark: Bookmark) -> Position:
    return Position(**bookmark)  # type: ignore[arg-type]


def continues(log: str, bookmark: Bookmark) -> bool:
    """Return whether a file starts with the bytes that a log had up to this bookmark."""
    if not (bookmark.get("offset") and Path(log).is_file()):
        return False
    with Path(log).open("rb") as file:
        return _position(bookmark).is_in(file)


class LogFeed:
    """The ``Feed`` of a log, which need not exist yet."""

    is_starting = False

    def __init__(
        self, log: Path, twin: QMLPRegressor, reader: ChannelReader, fault_codes: Sequence[float]
    ) -> None:
        self._log = log
        self._twin = twin
        self._reader = reader
        self._follower = LogFollower(log, fault_codes, largest_number=LARGEST_NUMBER)
        self._end_seen = -np.inf

    @property
    def problem(self) -> str:
        """That there is no log, or ""."""
        return "" if self._log.exists() else f"Waiting for {self._log}"

    def read(self, bookmark: Bookmark, most: int) -> Arrival | None:
        """Return the next whole lines.

        Raises:
            ValueError: If the log lacks a channel, or has units that cannot be converted.
        """
        news = self._follower.read(_position(bookmark), most)
        try:
            arrival = self._arrival(news) if news else None
        except ValueError:
            if not (news and news.is_early and _may_yet_change(news.block.table)):
                raise
            self._follower.postpone()
            arrival = None
        if arrival is None or arrival.is_last:
            self._end_seen = time.monotonic()
        return arrival

    def read_unfinished(self, bookmark: Bookmark, most: int) -> Arrival | None:
        """Return the next lines as those of a finished file, whose last needs no end."""
        news = self._follower.read(_position(bookmark), most, to_the_end=True)
        return self._arrival(news) if news else None

    def take_notes(self) -> list[str]:
        """Return none, as each belongs to a line."""
        return []

    def has_more(self) -> bool:
        """Return False, as a file can be read to its end at once."""
        return False

    def wait(self, seconds: float) -> None:
        """Sleep; a file on a network share gives no notice of a change."""
        time.sleep(seconds)

    def close(self) -> None:
        """Delete the unpacked copies of rotated logs."""
        self._follower.close()

    def _arrival(self, news: News) -> Arrival:
        table = news.block.table
        skipped = news.block.skipped
        assert table.lines is not None
        readings = read_screened(self._twin, self._reader, table)
        places = np.searchsorted(table.lines, skipped)
        lines = np.insert(table.lines, places, skipped).tolist()
        is_live = time.monotonic() - self._end_seen < _LIVE_SECONDS
        # A file that appears whole, or grows while we are away, is as old as its last change.
        is_live = is_live and not news.starts_file
        received = time.time() if is_live else min(news.position.modified, time.time())
        return Arrival(
            readings=np.insert(readings, places, np.nan, axis=0),
            lines=lines,
            times=np.insert(np.array(table.times(), object), places, "").tolist(),
            received=np.full(len(lines), received),
            bookmark=asdict(news.position),
            is_live=is_live,
            is_last=news.is_last,
            notes=[*self._corrections(news), *table.notes],
            gap=news.gap,
        )

    def _readings_by_line(self, tables: list[Table]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        for table in tables:
            assert table.lines is not None
            readings = np.nan_to_num(self._reader.read(table), nan=np.inf)
            found |= dict(zip(table.lines.tolist(), map(bytes, readings.copy("C")), strict=True))
        return found

    def _corrections(self, news: News) -> list[str]:
        """Name the lines whose results are wrong, as they were read before the layout was clear."""
        if news.revision is None:
            return []
        before = self._readings_by_line(news.revision.before)
        now = self._readings_by_line(news.revision.now)
        lines = sorted({line for line, _ in before.items() ^ now.items()})
        note = (
            f"{news.block.table.source}: later lines show that line {listing(lines)} was misread, "
            "as the columns or the decimal mark were not clear yet. Do not rely on its results."
        )
        return [note] if lines else []
