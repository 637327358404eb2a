"""A folder of results that are replaced together, and only where they are our own.

The hidden subfolder ``.qtwin`` holds a lock, the checksum of each file that we wrote, and the
drafts of a run. Listing the drafts in ``ready.json`` commits a run: if it is killed after that, the
next one finishes the moves before it does anything else.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .outputs import AnyPath, atomic_path, check_outputs, file_checksum, flush_to_disk, sole_writer

_RECORDS = ".qtwin"
_DRAFTS = "drafts"
_READY = "ready.json"
_WRITTEN = "written.json"


def _read_checksums(path: Path) -> dict[str, str]:
    listed = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {name: checksum for name, checksum in listed.items() if Path(name).name == name}


def _write_checksums(path: Path, checksums: dict[str, str]) -> None:
    with atomic_path(path) as draft:
        draft.write_text(json.dumps(checksums), encoding="utf-8")


def _check_replaceable(folder: Path, names: Iterable[str]) -> None:
    """Refuse unless each of these files is absent, or is as we last wrote it."""
    written = _read_checksums(folder / _RECORDS / _WRITTEN)
    for name in names:
        path = folder / name
        if os.path.lexists(path) and not (
            path.is_file() and file_checksum(path) == written.get(name)
        ):
            raise FileExistsError(
                f"{path} was not written by qtwin, or has been changed since. "
                "Move it away, or choose another folder."
            )


def _finish_committed_run(folder: Path) -> None:
    records = folder / _RECORDS
    if not (records / _READY).exists():
        return
    drafts = records / _DRAFTS
    ready = _read_checksums(records / _READY)
    waiting = [name for name in ready if (drafts / name).exists()]
    _check_replaceable(folder, waiting)
    # The old results go first, so that the folder never holds files of two runs.
    for name in waiting:
        (folder / name).unlink(missing_ok=True)
    for name in waiting:
        (drafts / name).replace(folder / name)
    if drafts.exists():
        shutil.rmtree(drafts)
    _write_checksums(records / _WRITTEN, _read_checksums(records / _WRITTEN) | ready)
    (records / _READY).unlink()


@contextmanager
def output_folder(
    folder: AnyPath, names: Sequence[str], inputs: Iterable[AnyPath | None] = ()
) -> Iterator[Path]:
    """Give a folder to work in; if the block succeeds, its results replace those in ``folder``.

    If the block fails or is killed, the old results stay, and the next run is given the same
    working folder, from which it may resume. Other files in ``folder`` are never touched.
    A step of the block may ask for the working folder in turn, and is given it as it is.

    Args:
        folder: Where the results belong. It is made if need be.
        names: The results, which the block must write. Its other files are deleted at the end.
        inputs: What the job reads; see ``check_outputs``.

    Yields:
        The working folder.

    Raises:
        FileExistsError: If a result would replace a file that we did not write.
        ValueError: If it would replace an input, or another process is writing to the folder.
    """
    folder = Path(folder)
    if folder.parts[-2:] == (_RECORDS, _DRAFTS):
        yield folder
        return
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"Cannot write results to {folder}: it is a file.")
    records = folder / _RECORDS
    new_folder = not folder.exists()
    first_run = not records.exists()
    records.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder, records / "lock"):
        try:
            _finish_committed_run(folder)
            check_outputs([folder / name for name in names], inputs)
            _check_replaceable(folder, names)
            (drafts := records / _DRAFTS).mkdir(exist_ok=True)
            yield drafts
        except (ValueError, FileExistsError):  # The input is at fault; there is nothing to resume.
            if first_run:
                shutil.rmtree(records, ignore_errors=True)
            if new_folder:
                with suppress(OSError):
                    folder.rmdir()
            raise
        for name in names:
            flush_to_disk(drafts / name)
        _write_checksums(records / _READY, {name: file_checksum(drafts / name) for name in names})
        _finish_committed_run(folder)
