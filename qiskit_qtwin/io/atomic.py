"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, not after long work, if ``path`` cannot be written.

    Raises:
        OSError: If it is a folder, or its folder is missing or read-only.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: the folder {path.parent} is read-only.")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path of the same name to write to; it replaces ``path`` if the block succeeds."""
    check_writable(path)
    path = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".qtwin-") as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
