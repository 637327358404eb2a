"""What is wrong with a file: one vocabulary for the errors of every library that reads one."""

import gzip
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from ..extras import MissingExtra

_LONGEST_REASON = 200
_NOT_THE_CONTENTS = (MissingExtra, MemoryError, FileNotFoundError, PermissionError)
_SIGNS_OF_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, struct.error)
_WORDS_OF_DAMAGE = re.compile(r"truncat|corrupt|damaged|checksum|premature|end of file", re.I)
_WORDS_OF_NO_SUPPORT = re.compile(
    r"unsupported|not (yet )?(supported|implemented|available)|requires the", re.I
)


class UnreadableFile(ValueError):
    """A file cannot be read, and the message names it and says why."""


class DamagedFile(UnreadableFile):
    """A file is cut short, or its contents fail a check."""

    @classmethod
    def at(cls, path: str | PathLike[str], reason: str) -> "DamagedFile":
        """Return the error for ``path``, given a clause such as "it has 3 slices of 5"."""
        return cls(f"{path} is truncated or damaged: {reason.rstrip('.')}.")


class UnsupportedFile(UnreadableFile):
    """A file may well be valid, but uses a format or feature that is not read."""

    @classmethod
    def at(cls, path: str | PathLike[str], reason: str) -> "UnsupportedFile":
        """Return the error for ``path``, given a clause such as "its voxels are complex"."""
        return cls(f"{path} is unsupported: {reason.rstrip('.')}.")


@contextmanager
def reading(
    path: str | PathLike[str],
    kind: str,
    *,
    damaged: tuple[type[Exception], ...] = (),
    unsupported: tuple[type[Exception], ...] = (),
) -> Iterator[None]:
    """Turn a library's errors into ones that name the file and say what is wrong with it.

    A missing file, permission or extra, a lack of memory, and a ``ValueError`` that already names
    ``path`` pass unchanged.

    Args:
        path: The file that the block reads.
        kind: Its format as users know it, such as ``"NRRD"``.
        damaged: The library's errors that always mean damage.
        unsupported: Those that always mean a feature that it lacks.

    Raises:
        DamagedFile: If the error shows damage.
        UnsupportedFile: If it shows a feature that the library lacks.
        UnreadableFile: If it shows neither.
    """
    try:
        yield
    except (UnreadableFile, *_NOT_THE_CONTENTS):
        raise
    except Exception as error:
        if type(error) is ValueError and str(path) in str(error):
            raise
        # The file's own name must not decide: it may be "corrupt.tif".
        words = str(error).replace(str(path), "")
        reason = _reason(error)
        lacks_feature = isinstance(error, (*unsupported, NotImplementedError, ImportError))
        is_damage = isinstance(error, (*damaged, *_SIGNS_OF_DAMAGE))
        if lacks_feature or (not is_damage and _WORDS_OF_NO_SUPPORT.search(words)):
            raise UnsupportedFile.at(path, reason) from error
        if is_damage or _WORDS_OF_DAMAGE.search(words):
            raise DamagedFile.at(path, reason) from error
        raise UnreadableFile(
            f"{path} cannot be read as {kind} ({reason}). It is damaged, or of an unsupported kind."
        ) from error


def _reason(error: Exception) -> str:
    """Return the error's message on one line, keeping its end, where libraries put the cause."""
    message = " ".join(str(error).split())
    if len(message) > _LONGEST_REASON:
        return "…" + message[-_LONGEST_REASON:]
    if isinstance(error, LookupError) or not message:
        return f"{type(error).__name__} {message}".strip()
    return message
