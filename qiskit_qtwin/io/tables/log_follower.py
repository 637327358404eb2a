"""Reading a logger's file as it grows, through rotations, from a position that can be saved."""

import glob
import hashlib
import os
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .table import Table
from .text.parser import Block, TableParser

_BYTES_AT_ONCE = 1 << 17
_MARK_BYTES = 1024


@dataclass(frozen=True)
class Position:
    """How far a log has been handled.

    Attributes:
        inode: That of its file.
        offset: How many of the file's bytes had been read.
        mark: A hash of the first and last of them, which finds a copy of the file too.
        line: The number of the last line handled.
        is_early: Whether those bytes were too few to fix the layout.
    """

    inode: int = 0
    offset: int = 0
    mark: str = ""
    line: int = 0
    is_early: bool = False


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
        revision: If the log has grown since it was that short, and its layout has changed.
    """

    block: Block
    position: Position
    is_early: bool
    revision: Revision | None = None


def _mark(file: BinaryIO, offset: int) -> str:
    file.seek(0)
    start = file.read(min(offset, _MARK_BYTES))
    file.seek(offset - len(start))
    return hashlib.sha256(start + file.read(len(start))).hexdigest()


def _continues(path: Path, position: Position) -> bool:
    with path.open("rb") as file:
        return _mark(file, position.offset) == position.mark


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
        self._previewed: tuple[int, bool] | None = None

    def is_valid_for(self, file: BinaryIO, position: Position) -> bool:
        same_bytes = not self.read.offset or _mark(file, self.read.offset) == self.read.mark
        return same_bytes and self.read.line <= position.line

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
                    after = replace(read, inode=os.fstat(file.fileno()).st_ino, line=last)
                    return News(block, after, is_early=not self.parser.has_layout)
                self._blocks.popleft()
            file.seek(self.read.offset)
            if data := file.read(_BYTES_AT_ONCE):
                self._blocks.extend(self.parser.feed(data))
                offset = self.read.offset + len(data)
                is_early = not self.parser.has_layout
                self.read = replace(
                    self.read, offset=offset, mark=_mark(file, offset), is_early=is_early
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

    After a rotation, by renaming or by copying and truncating, the old files are finished first.

    Args:
        path: The log, which need not exist yet.
        fault_codes: Numbers that mean a missing value, besides those of the logger.
    """

    def __init__(self, path: Path, fault_codes: Sequence[float] = ()) -> None:
        self._path = path
        self._fault_codes = fault_codes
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
        path = self._path
        try:
            is_same = path.exists() and path.stat().st_ino == position.inode
            if not position.offset or (is_same and _continues(path, position)):
                return self._read(path, position, most, to_the_end)
            former = self._rotated()
            ours = [index for index, file in enumerate(former) if _continues(file, position)]
            if not ours:  # It was replaced by a longer copy of itself, or the old one is gone.
                start = position if _continues(path, position) else Position()
                return self._read(path, start, most, to_the_end)
            is_replaced = path.exists() and path.stat().st_size > 0
            if news := self._read(former[ours[-1]], position, most, is_replaced or to_the_end):
                return news
            for later in filter(self._is_named_as_rotated, former[ours[-1] + 1 :]):
                if news := self._read(later, Position(), most, True):
                    return news
            return self._read(path, Position(), most, to_the_end)
        except FileNotFoundError:
            return None

    def postpone(self) -> None:
        """Give nothing more until the log grows; for early news that made no sense yet."""
        for cursor in self._cursors.values():
            if not cursor.parser.has_layout:
                cursor.forget_preview()

    def _read(self, path: Path, position: Position, most: int, to_the_end: bool) -> News | None:
        with path.open("rb") as file:
            if position.offset and _mark(file, position.offset) != position.mark:
                return None  # It was rotated just now.
            cursor = self._cursors.get(path)
            if cursor is None or not cursor.is_valid_for(file, position):
                cursor = self._cursors[path] = _Cursor(TableParser(str(path), self._fault_codes))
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
            parser = TableParser(str(path), self._fault_codes)
            blocks = parser.feed(file.read(offset)) + parser.preview(to_the_end=False)
            parts = filter(None, (_lines_up_to(block, before.line) for block in blocks))
            readings.append(list(parts))
            contents.append([(t.names, t.values.shape, t.values.tobytes()) for t in readings[-1]])
        is_same = contents[0] == contents[1] or not blocks
        return None if is_same else Revision(before=readings[0], now=readings[1])

    def _rotated(self) -> list[Path]:
        """Return the files that the log may have been rotated to, the oldest first."""
        alike = self._path.parent.glob(f"{glob.escape(self._path.stem)}*")
        found = (file for file in alike if file != self._path and file.is_file())
        return sorted(found, key=lambda file: file.stat().st_mtime_ns)

    def _is_named_as_rotated(self, file: Path) -> bool:
        """A number after the name, or a date in it; ``log_2.csv`` may be another logger's."""
        name, stem, ending = map(re.escape, (self._path.name, self._path.stem, self._path.suffix))
        pattern = rf"{name}[-_.][\d_.T-]+|{stem}[-_.]\d{{4}}[\d_.T-]*{ending}"
        return bool(re.fullmatch(pattern, file.name))
