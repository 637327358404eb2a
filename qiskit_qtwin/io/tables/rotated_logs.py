"""Finding where a log was rotated to: under any name, in a subfolder, or compressed."""

import bz2
import gzip
import hashlib
import lzma
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_UNPACKERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_MARK_BYTES = 1024
# As in archive/2027/01/log.csv.
_DEEPEST = 3
_MOST_ENTRIES = 100_000
# gzip keeps a file's time to the second, and FAT to two.
_ROUNDING_OF_TIMES = 2.0
# Closing any handle to a SQLite file drops this process's locks on it.
_NEVER_OPENED = (".state", ".lock", "-wal", "-shm")


@dataclass(frozen=True)
class Position:
    """How far a log has been handled.

    Attributes:
        inode: That of its file.
        offset: How many of the file's bytes had been read.
        head: A hash of the first of them, which finds a copy of the file.
        tail: A hash of the last of them.
        modified: When the file had last been written then, in Unix seconds.
        line: The number of the last line handled.
        is_early: Whether those bytes were too few to fix the layout.
    """

    inode: int = 0
    offset: int = 0
    head: str = ""
    tail: str = ""
    modified: float = 0.0
    line: int = 0
    is_early: bool = False

    def is_in(self, file: IO[bytes]) -> bool:
        """Return whether a file starts with the bytes that had been read."""
        if not self.offset:
            return True
        return head_of(file, self.offset) == self.head and tail_of(file, self.offset) == self.tail


def head_of(file: IO[bytes], offset: int) -> str:
    """Return the ``Position.head`` of a file that has been read this far."""
    file.seek(0)
    return hashlib.sha256(file.read(min(offset, _MARK_BYTES))).hexdigest()


def tail_of(file: IO[bytes], offset: int) -> str:
    """Return the ``Position.tail`` of a file that has been read this far."""
    file.seek(max(offset - _MARK_BYTES, 0))
    return hashlib.sha256(file.read(min(offset, _MARK_BYTES))).hexdigest()


@dataclass(frozen=True)
class Rotation:
    """What became of a log.

    Attributes:
        former: The file that holds what had been read; None if it was not found.
        later: The files that the log was rotated to after that, the oldest first.
        doubtful: Files of that time with the log's header, but no name that shows them to be its.
    """

    former: Path | None
    later: list[Path]
    doubtful: list[Path]


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() in _UNPACKERS


def _open(path: Path) -> IO[bytes]:
    return _UNPACKERS.get(path.suffix.lower(), open)(path, "rb")  # type: ignore[operator]


def _plain_name(path: Path) -> str:
    return path.stem if _is_packed(path) else path.name


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _first_line(path: Path) -> bytes | None:
    with suppress(*_UNREADABLE), _open(path) as file:
        return file.readline(_MARK_BYTES)
    return None


def _holds(path: Path, position: Position) -> bool:
    with suppress(*_UNREADABLE), _open(path) as file:
        return position.is_in(file)
    return False


def _files_below(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Give the files in a folder and its subfolders, the nearest first."""
    folders = [(folder, 0)]
    seen = 0
    for current, depth in folders:
        with suppress(OSError), os.scandir(current) as entries:
            for entry in entries:
                if (seen := seen + 1) > _MOST_ENTRIES:
                    return
                with suppress(OSError):
                    if entry.is_file():
                        yield Path(entry.path), entry.stat()
                    elif entry.is_dir() and depth < _DEEPEST and not entry.name.startswith("."):
                        folders.append((Path(entry.path), depth + 1))


class RotatedLogs:
    """Finds and opens the files that one log has been rotated to."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._unpacked: tuple[tuple[Path, int, int], Path] | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def find(self, position: Position) -> Rotation:
        """Return where the log that had been read up to ``position`` has gone."""
        # The log may be a link to today's file, which is then no rotation of it.
        current = self._log.stat() if self._log.exists() else None
        recent = {
            path: status
            for path, status in _files_below(self._log.parent)
            if status.st_mtime >= position.modified - _ROUNDING_OF_TIMES
            and path != self._log
            and not (current and current.st_ino and os.path.samestat(status, current))
            and not path.name.endswith(_NEVER_OPENED)
        }
        # A file and its packed copy stand side by side while that is being written.
        files = [p for p in recent if not (_is_packed(p) and p.with_suffix("") in recent)]
        # Older files are packed first, and packing may give them a new time.
        files.sort(key=lambda path: (not _is_packed(path), recent[path].st_mtime_ns))
        copies = [path for path in files if _holds(path, position)]
        renamed = [path for path in copies if recent[path].st_ino == position.inode]
        if not renamed and _holds(self._log, position):  # A longer copy has replaced it.
            return Rotation(self._log, [], [])
        if not copies:
            newer = [path for path in files if recent[path].st_mtime > position.modified]
            beside = [path for path in newer if path.parent == self._log.parent]
            return Rotation(None, list(filter(self._is_named_as_rotated, beside)), [])
        former = (renamed or copies)[-1]
        after = [path for path in files[files.index(former) :] if path not in copies]
        later = [path for path in after if self._is_rotated_like(path, former)]
        # Beside a log that is rotated by the usual names, other files are other loggers'.
        is_usual = former.parent == self._log.parent and self._is_named_as_rotated(former)
        near = [] if is_usual else [path for path in after if path.parent == former.parent]
        header = _first_line(former)
        doubtful = [path for path in near if path not in later and _first_line(path) == header]
        return Rotation(former, later, doubtful)

    def readable(self, path: Path) -> Path:
        """Return the file itself, or an unpacked copy that lasts until the next is made.

        Raises:
            EOFError: If a packed file is cut short or damaged.
        """
        if not _is_packed(path):
            return path
        status = path.stat()
        key = (path, status.st_size, status.st_mtime_ns)
        if self._unpacked is None or self._unpacked[0] != key:
            self.close()
            self._folder = tempfile.TemporaryDirectory(prefix="qtwin-")
            copy = Path(self._folder.name, path.stem)
            try:
                with _open(path) as packed, copy.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            except (gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
                raise EOFError(str(error)) from error
            shutil.copystat(path, copy)
            self._unpacked = (key, copy)
        return self._unpacked[1]

    def close(self) -> None:
        """Delete the unpacked copy."""
        if self._folder:
            self._folder.cleanup()
        self._folder = self._unpacked = None

    def _is_named_as_rotated(self, file: Path) -> bool:
        """A number after the name, or a date in it; ``log_2.csv`` may be another logger's."""
        name, stem, ending = map(re.escape, (self._log.name, self._log.stem, self._log.suffix))
        pattern = rf"{name}[-_.][\d_.T-]+|{stem}[-_.]\d{{4}}[\d_.T-]*{ending}"
        return bool(re.fullmatch(pattern, _plain_name(file)))

    def _is_rotated_like(self, file: Path, former: Path) -> bool:
        """Return whether a file's name and folder are the usual ones, or those of ``former``."""
        folder = _without_numbers(str(file.parent))
        is_in_its_folder = folder == _without_numbers(str(former.parent))
        if self._is_named_as_rotated(file):
            return is_in_its_folder or file.parent == self._log.parent
        if self._is_named_as_rotated(former) or not is_in_its_folder:
            return False
        return _without_numbers(_plain_name(file)) == _without_numbers(_plain_name(former))
