"""A folder of results that are replaced together, and only where they are our own.

The hidden subfolder ``.qtwin`` holds a lock, the checksum of each file that we wrote, and the
drafts of a run. Listing the drafts in ``ready.json`` commits a run: if it is killed after that, the
next one finishes the moves before it does anything else.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .outputs import AnyPath, atomic_path, check_outputs, flush_to_disk, sole_writer

_RECORDS, _DRAFTS, _READY, _WRITTEN = ".qtwin", "drafts", "ready.json", "written.json"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_checksums(path: Path) -> dict[str, str]:
    listed = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {name: checksum for name, checksum in listed.items() if Path(name).name == name}


def _our_files(folder: Path) -> set[str]:
    """The results of the last run that nobody has changed since."""
    return {
        name
        for name, checksum in _read_checksums(folder / _RECORDS / _WRITTEN).items()
        if (folder / name).is_file() and _checksum(folder / name) == checksum
    }


def _check_replaceable(folder: Path, names: Iterable[str], ours: set[str]) -> None:
    for name in names:
        if name not in ours and ((folder / name).exists() or (folder / name).is_symlink()):
            raise FileExistsError(
                f"{folder / name} was not written by qtwin, or has been changed since. "
                "Move it away, or choose another folder."
            )


def _finish_committed_run(folder: Path) -> None:
    records = folder / _RECORDS
    if not (records / _READY).exists():
        return
    drafts, ready = records / _DRAFTS, _read_checksums(records / _READY)
    waiting, old = [name for name in ready if (drafts / name).exists()], _our_files(folder)
    _check_replaceable(folder, waiting, old)
    # The old results go first, so that the folder never holds files of two runs.
    for name in old - (ready.keys() - waiting):
        (folder / name).unlink()
    for name in waiting:
        (drafts / name).replace(folder / name)
    if drafts.exists():
        shutil.rmtree(drafts)
    (records / _READY).replace(records / _WRITTEN)


@contextmanager
def output_folder(
    folder: AnyPath, names: Sequence[str], inputs: Iterable[AnyPath | None] = ()
) -> Iterator[Path]:
    """Give a folder to work in; if the block succeeds, its results replace those in ``folder``.

    If the block fails or is killed, ``folder`` is as it was, and the next run is given the same
    working folder, from which it may resume. Other files in ``folder`` are never touched.

    Args:
        folder: Where the results belong. It is made if need be.
        names: The files of the working folder that are results. The rest are deleted at the end.
        inputs: What the job reads; see ``check_outputs``.

    Raises:
        FileExistsError: If a result would replace a file that we did not write.
        ValueError: If it would replace an input, or another process is writing to the folder.
    """
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"Cannot write results to {folder}: it is a file.")
    records = folder / _RECORDS
    records.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder, records / "lock"):
        _finish_committed_run(folder)
        old = _our_files(folder)
        check_outputs([folder / name for name in {*names, *old}], inputs)
        _check_replaceable(folder, names, old)
        (drafts := records / _DRAFTS).mkdir(exist_ok=True)
        yield drafts
        results = [drafts / name for name in names if (drafts / name).exists()]
        for result in results:
            flush_to_disk(result)
        with atomic_path(records / _READY) as draft:
            draft.write_text(json.dumps({result.name: _checksum(result) for result in results}))
        _finish_committed_run(folder)
