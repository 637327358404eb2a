"""Reading a logger's file as it grows, through rotations, from a position that can be saved."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .picking import listing
from .rotated_logs import Position, RotatedLogs, Rotation, head_of, tail_of
from .table import Table
from .text.parser import Block, TableParser

_BYTES_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Revision:
    """The rows that were already given, as they were read then, and as they are read now."""

    before: list[Table]
    now: list[Table]


@dataclass(frozen=True)
class News:
    """New lines of a log.

    Attributes:
        block: What they hold.
        position: The position after them.
        is_early: Whether the log is still so short that more lines may change its layout.
        is_last: Whether no more lines were waiting.
        starts_file: Whether they are the first of their file.
        revision: If the log has grown since it was that short, and its layout has changed.
        gap: A sentence on lines before these that may not have been read, or "".
    """

    block: Block
    position: Position
    is_early: bool
    is_last: bool
    starts_file: bool
    revision: Revision | None = None
    gap: str = ""


def _next_lines(block: Block, after: int, most: int) -> tuple[Block, int] | None:
    """Return up to ``most`` rows and skipped lines past line ``after``, and the last one's line."""
    assert block.table.lines is not None
    lines = np.union1d(block.table.lines, np.array(block.skipped, int))
    lines = lines[lines > after]
    last = int(lines[:most][-1]) if len(lines) else after
    if len(lines) <= most:
        last = max(last, max(block.remarks, default=0))
    if last == after:
        return None
    table = block.table.take_rows(slice(*np.searchsorted(block.table.lines, [after + 1, last + 1])))
    remarks = {line: text for line, text in block.remarks.items() if after < line <= last}
    skipped = [line for line in block.skipped if after < line <= last]
    return Block(replace(table, notes=list(remarks.values())), remarks, skipped), last


def _last_line(block: Block) -> int:
    assert block.table.lines is not None
    return max([0, *block.table.lines[-1:].tolist(), *block.skipped[-1:]])


def _lines_up_to(block: Block, last: int) -> Table | None:
    assert block.table.lines is not None
    count = int(np.searchsorted(block.table.lines, last, side="right"))
    return block.table.take_rows(slice(count)) if count else None


class _Cursor:
    """One pass of the parser through a file.

    A header further up may have changed the columns, so a restart too reads from the top.
    """

    def __init__(self, parser: TableParser) -> None:
        self.parser = parser
        self.read = Position()
        self._blocks: deque[Block] = deque()
        self._is_at_end = False
        self._previewed: tuple[int, bool] | None = None

    def is_valid_for(self, file: BinaryIO, position: Position) -> bool:
        return self.read.is_in(file) and self.read.line <= position.line

    def advance(
        self, file: BinaryIO, position: Position, most: int, to_the_end: bool
    ) -> News | None:
        self.read = replace(self.read, line=position.line)
        while True:
            while self._blocks:
                if found := _next_lines(self._blocks[0], position.line, most):
                    block, last = found
                    # A restart may not have read as far as before, yet.
                    read = self.read if self.read.offset >= position.offset else position
                    has_more = len(self._blocks) > 1 or _last_line(self._blocks[0]) > last
                    return News(
                        block,
                        replace(read, inode=os.fstat(file.fileno()).st_ino, line=last),
                        is_early=not self.parser.has_layout,
                        is_last=self._is_at_end and not has_more,
                        starts_file=not position.offset,
                    )
                self._blocks.popleft()
            file.seek(self.read.offset)
            if data := file.read(_BYTES_AT_ONCE):
                self._blocks.extend(self.parser.feed(data))
                self._is_at_end = len(data) < _BYTES_AT_ONCE
                offset = self.read.offset + len(data)
                self.read = replace(
                    self.read,
                    offset=offset,
                    head=head_of(file, offset),
                    tail=tail_of(file, offset),
                    modified=os.fstat(file.fileno()).st_mtime,
                    is_early=not self.parser.has_layout,
                )
            elif self._previewed != (self.read.offset, to_the_end):
                self._blocks.extend(self.parser.preview(to_the_end=to_the_end))
                self._previewed = (self.read.offset, to_the_end)
            else:
                return None

    def forget_preview(self) -> None:
        self._blocks.clear()


class LogFollower:
    """Gives the new lines of a log, read by the same parser as a whole file.

    After a rotation, by renaming, packing, or copying and truncating, the old files are finished
    first. If they cannot be, the next news says so.

    Args:
        path: The log, which need not exist yet.
        fault_codes: Numbers that mean a missing value, besides those of the logger.
        largest_number: A row with a number above this is damaged.
    """

    def __init__(
        self, path: Path, fault_codes: Sequence[float] = (), largest_number: float = math.inf
    ) -> None:
        self._path = path
        self._parser: Callable[[str], TableParser] = partial(
            TableParser, fault_codes=fault_codes, largest_number=largest_number
        )
        self._rotated = RotatedLogs(path)
        self._search: tuple[object, Rotation] | None = None
        self._cursors: dict[Path, _Cursor] = {}

    def read(self, position: Position, most: int, *, to_the_end: bool = False) -> News | None:
        """Return up to ``most`` lines after ``position``, or None if there are none yet.

        Args:
            position: That of the last news that was handled.
            most: The most rows and skipped lines.
            to_the_end: Whether a last line counts without its end, as in a finished file.

        Raises:
            ValueError: If the log is no table, or is ambiguous.
        """
        try:
            if self._is_still_the_log(position):
                return self._read(self._path, position, most, to_the_end)
            return self._read_on(position, most) or self._read_rotated(position, most, to_the_end)
        except FileNotFoundError:
            self._search = None
            return None

    def close(self) -> None:
        """Delete the unpacked copy of a rotated log."""
        self._rotated.close()

    def postpone(self) -> None:
        """Give nothing more until the log grows; for early news that made no sense yet."""
        for cursor in self._cursors.values():
            if not cursor.parser.has_layout:
                cursor.forget_preview()

    def _is_still_the_log(self, position: Position) -> bool:
        if not position.offset:
            return True
        if not self._path.exists():
            return False
        with self._path.open("rb") as file:
            return os.fstat(file.fileno()).st_ino == position.inode and position.is_in(file)

    def _read_on(self, position: Position, most: int) -> News | None:
        """Go on in the rotated file that was found; a search would unpack it at every batch."""
        former = self._search and self._search[1].former
        if not former or former not in self._cursors:
            return None
        with suppress(FileNotFoundError, EOFError):
            return self._read(former, position, most, to_the_end=False)
        return None

    def _rotation(self, position: Position) -> Rotation:
        """Return what became of the log; while nothing changes, without searching again."""
        status = self._path.stat() if self._path.exists() else None
        key = (position.inode, position.head, status and (status.st_ino, status.st_mtime_ns))
        if self._search is None or self._search[0] != key:
            self._search = (key, self._rotated.find(position))
        return self._search[1]

    def _read_rotated(self, position: Position, most: int, to_the_end: bool) -> News | None:
        rotation = self._rotation(position)
        if rotation.former == self._path:
            return self._read(self._path, position, most, to_the_end)
        is_replaced = self._path.exists() and self._path.stat().st_size > 0
        gaps = []
        if rotation.former is None:
            gaps.append(
                f"{self._path} was emptied or replaced, and its old lines are not in or below its "
                f"folder. Any after line {position.line} were not read."
            )
        if rotation.doubtful:
            gaps.append(
                f"{listing(rotation.doubtful)} may hold lines of {self._path}, but is not named "
                "like its other rotations, and was not read."
            )
        for path in filter(None, [rotation.former, *rotation.later]):
            is_former = path == rotation.former
            is_finished = not is_former or is_replaced or to_the_end or bool(rotation.later)
            try:
                news = self._read(path, position if is_former else Position(), most, is_finished)
            except EOFError:
                gaps.append(f"{path} is cut short or damaged, and was not read.")
                continue
            if news:
                return replace(news, gap="" if is_former else " ".join(gaps))
            if self._search is None:  # It has moved again.
                return None
        news = self._read(self._path, Position(), most, to_the_end)
        return news and replace(news, gap=" ".join(gaps))

    def _read(self, path: Path, position: Position, most: int, to_the_end: bool) -> News | None:
        with self._rotated.readable(path).open("rb") as file:
            if not position.is_in(file):  # It was rotated just now.
                self._search = None
                return None
            cursor = self._cursors.get(path)
            if cursor is None or not cursor.is_valid_for(file, position):
                cursor = self._cursors[path] = _Cursor(self._parser(str(path)))
            news = cursor.advance(file, position, most, to_the_end)
            if news and position.is_early and news.position.offset > position.offset:
                news = replace(news, revision=self._revision(file, path, position, news.position))
        if news:
            self._cursors = {path: cursor}
        return news

    def _revision(
        self, file: BinaryIO, path: Path, before: Position, now: Position
    ) -> Revision | None:
        """Read the lines up to ``before`` again, with the bytes that had come then and now."""
        contents = []
        readings = []
        for offset in (before.offset, now.offset):
            file.seek(0)
            parser = self._parser(str(path))
            blocks = parser.feed(file.read(offset)) + parser.preview(to_the_end=False)
            parts = filter(None, (_lines_up_to(block, before.line) for block in blocks))
            readings.append(list(parts))
            contents.append([(t.names, t.values.shape, t.values.tobytes()) for t in readings[-1]])
        is_same = contents[0] == contents[1] or not blocks
        return None if is_same else Revision(before=readings[0], now=readings[1])
