"""Reading a logger's file as it grows, through rotations, from a position that can be saved."""

import glob
import hashlib
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from .text_layout import NoNumbers, TextLayout, find_layout, sample_lines, split_line
from .text_table import decode

_BYTES_AT_ONCE = 1 << 17
_MARK_BYTES = 1024


@dataclass(frozen=True)
class Position:
    """How far a file has been read. ``mark`` hashes the bytes before, so it finds a copy too."""

    inode: int = 0
    offset: int = 0
    mark: str = ""
    line: int = 0


@dataclass(frozen=True)
class Lines:
    """New rows as (line number, cells), the layout of their file, and the position after them."""

    rows: list[tuple[int, list[str]]]
    layout: TextLayout
    position: Position


def _mark(file: BinaryIO, offset: int) -> str:
    file.seek(start := max(offset - _MARK_BYTES, 0))
    return hashlib.sha256(file.read(offset - start)).hexdigest()


def _continues(path: Path, position: Position) -> bool:
    with path.open("rb") as file:
        return _mark(file, position.offset) == position.mark


@lru_cache(maxsize=4)
def _layout(head: bytes, source: str) -> TextLayout:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ValueError(f"{source} is UTF-16; a live log must be UTF-8 or a one-byte encoding.")
    return find_layout(_texts(head, source), source)


def _texts(data: bytes, source: str) -> list[str]:
    return decode(data.replace(b"\0", b"?").replace(b"\r", b""), source).split("\n")


def _read(path: Path, most: int, position: Position, finished: bool) -> Lines | None:
    """The next whole lines. Only in a ``finished`` file does a last line count without its end."""
    with path.open("rb") as file:
        inode, head = os.fstat(file.fileno()).st_ino, b"".join(sample_lines(file))
        if position.offset and _mark(file, position.offset) != position.mark:
            return None  # It was rotated just now.
        file.seek(position.offset)
        data = file.read(_BYTES_AT_ONCE) + file.readline(_BYTES_AT_ONCE << 4)
        if not finished and len(data) < _BYTES_AT_ONCE << 4:
            data, head = (part[: part.rfind(b"\n") + 1] for part in (data, head))
        if len(parts := data.split(b"\n", most)) > most:
            data = data.removesuffix(parts[-1])
        end = position.offset + len(data)
        after = Position(inode, end, _mark(file, end), position.line + data.count(b"\n"))
    if not data:
        return None
    try:
        layout = _layout(head, str(path))
    except NoNumbers:
        return None
    split = (split_line(text, layout.separator) for text in _texts(data, str(path)))
    numbered = enumerate(split, start=position.line + 1)
    rows = [(line, cells) for line, cells in numbered if line > layout.first and any(cells)]
    return Lines(rows, layout, after)


def _rotated(path: Path) -> list[Path]:
    """The files that the log may have been rotated to, the oldest first."""
    found = (p for p in path.parent.glob(f"{glob.escape(path.stem)}*") if p != path and p.is_file())
    return sorted(found, key=lambda file: file.stat().st_mtime_ns)


def read_new(path: Path, position: Position, most: int) -> Lines | None:
    """Up to ``most`` rows after ``position``, or None if there are none yet.

    After a rotation, by renaming or by copying and truncating, the old files are finished first.
    """
    try:
        if not position.offset:
            return _read(path, most, position, False)
        if path.exists() and path.stat().st_ino == position.inode and _continues(path, position):
            return _read(path, most, position, False)
        former = _rotated(path)
        ours = [index for index, file in enumerate(former) if _continues(file, position)]
        if not ours:  # The file was replaced by a longer copy of itself, or the old one is gone.
            return _read(path, most, position if _continues(path, position) else Position(), False)
        replaced = path.exists() and path.stat().st_size > 0
        if lines := _read(former[ours[-1]], most, position, replaced):
            return lines
        for later in former[ours[-1] + 1 :]:
            if _is_named_as_rotated(later, path) and (
                lines := _read(later, most, Position(), True)
            ):
                return lines
        return _read(path, most, Position(), False)
    except FileNotFoundError:
        return None


def _is_named_as_rotated(file: Path, path: Path) -> bool:
    """A number after the name, or a date in it; ``log_2.csv`` may be another logger's."""
    name, stem, ending = map(re.escape, (path.name, path.stem, path.suffix))
    return bool(
        re.fullmatch(rf"{name}[-_.][\d_.T-]+|{stem}[-_.]\d{{4}}[\d_.T-]*{ending}", file.name)
    )
