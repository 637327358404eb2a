"""The guard on every output: it appears whole or not at all, and it destroys nothing.

A file that the user names as an output may be replaced, unless it is also an input or another
output. A file whose name we choose is replaced only if we wrote it; see ``output_folder``.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from filelock import FileLock, Timeout

from .paths import matching_files

AnyPath = str | os.PathLike[str]


def check_writable(path: AnyPath) -> None:
    """Fail now, not after long work, if ``path`` cannot be written.

    Raises:
        OSError: If it is a folder or a device, or its folder is missing or read-only.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {path}: it is a device or a pipe, not a file.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)  # Sees through hard links and folded letter case.
    return first.resolve() == second.resolve()


def check_outputs(outputs: Iterable[AnyPath | None], inputs: Iterable[AnyPath | None] = ()) -> None:
    """Check, before any work, that a job's outputs can be written and would overwrite no input.

    Args:
        outputs: Every file that the job will write. None stands for an option that was not given.
        inputs: Everything that it reads, as the user named it: files, folders, wildcard patterns,
            or ``FILE::ARRAY``. A file that is already in such a folder counts as an input.

    Raises:
        OSError: If an output cannot be written.
        ValueError: If an output is also an input, or two outputs are one file.
    """
    written = [Path(path) for path in outputs if path is not None]
    names = [str(path).partition("::")[0] for path in inputs if path is not None]
    # A log that is yet to appear is an input too.
    read = [path for name in names for path in matching_files(name) or [Path(name)]]
    for output in written:
        check_writable(output)
        for path in read:
            in_folder = output.exists() and output.resolve().is_relative_to(path.resolve())
            if in_folder or _same_file(output, path):
                raise ValueError(f"The output {output} is also an input; choose another name.")
    for first, second in combinations(written, 2):
        if _same_file(first, second):
            raise ValueError(f"Two outputs would go to {second}; give each its own name.")


def file_checksum(path: Path) -> str:
    """Return the SHA-256 by which a file is later known to be as we wrote it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def flush_to_disk(path: Path) -> None:
    """Wait until a file's bytes would survive a power cut."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def atomic_path(path: AnyPath) -> Iterator[Path]:
    """Give a path of the same name to write to; it replaces ``path`` if the block succeeds.

    A file that is replaced keeps its permissions, so that a private one stays private.
    """
    check_writable(path)
    path = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".qtwin-") as folder:
        draft = Path(folder, path.name)
        yield draft
        flush_to_disk(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def sole_writer(output: Path, lock: Path) -> Iterator[None]:
    """Keep other processes from writing ``output`` during the block, by holding the file ``lock``.

    Raises:
        ValueError: If another one is writing it now.
    """
    held = FileLock(lock, thread_local=False)
    try:
        held.acquire(timeout=0)
    except Timeout as error:
        raise ValueError(f"Another process is writing to {output}.") from error
    try:
        yield
    finally:
        held.release()
