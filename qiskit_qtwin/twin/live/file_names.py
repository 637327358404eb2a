"""Which files a monitor writes, and what they are called by default."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_state_path

from ...io.tables.results_file import files_beside
from .mqtt.address import Address, is_address


def check_present(log: str) -> None:
    """Refuse a log that does not exist.

    Raises:
        FileNotFoundError: If it is neither a file nor a broker's address.
    """
    if not is_address(log) and not Path(log).exists():
        raise FileNotFoundError(f"There is no log {log}.")


def full_name(log: Path) -> Path:
    """Return a log's full path. If it is a link, that is kept: it may point elsewhere tomorrow."""
    return log.parent.resolve() / log.name


def _namesake(log: str) -> Path:
    """Return the log; or for a broker, a file in the working folder that is named after it."""
    if not is_address(log) and Path(log).is_dir():
        raise IsADirectoryError(f"Expected a file, but {Path(log)} is a folder.")
    return Path(f"{Address.parse(log).file_stem}.mqtt" if is_address(log) else log)


def default_output(log: str) -> Path:
    """Return the results file of a log or a broker."""
    return _namesake(log).with_suffix(".results.csv")


def default_state(log: str) -> Path:
    """Return ``LOG.state``; if that cannot be written, a file in the user's folder for state."""
    path = _namesake(log).absolute()  # A link to the current log may point elsewhere tomorrow.
    state = path.with_name(f"{path.name}.state")
    if os.access(state.parent, os.W_OK):
        return state
    folder = hashlib.sha256(os.fsencode(state.parent)).hexdigest()[:16]
    return user_state_path("qiskit-qtwin", ensure_exists=True) / f"{folder}-{state.name}"


def find_state(name: str) -> Path:
    """Return the state file of a results file, a log or a broker; or else the file of this name.

    Raises:
        FileNotFoundError: If there is neither.
    """
    named = _namesake(name)
    states = [files_beside(named)[0], default_state(name), files_beside(default_output(name))[0]]
    for path in [*states, named]:
        if path.is_file() and path.stat().st_size:
            return path
    raise FileNotFoundError(f"There is no state file of {name}; name the file itself.")


def state_of(output: Path | None, state: Path | None) -> Path | None:
    """Return the state file that was chosen, or else ``OUTPUT.state``."""
    return state.resolve() if state else output and files_beside(output)[0]


def locks_of(output: Path | None, state: Path | None) -> dict[Path, Path]:
    """Return each lock that a monitor holds, and the file that it guards."""
    state = state_of(output, state)
    locks = {state.with_name(f"{state.name}.lock"): state} if state else {}
    return locks | ({files_beside(output)[1]: output} if output else {})


def written_files(output: Path | None, state: Path | None) -> list[Path | None]:
    """Return every file that a monitor writes, SQLite's own included, for ``check_outputs``."""
    state = state_of(output, state)
    journals = [state.with_name(state.name + end) for end in ("-wal", "-shm")] if state else []
    return [output, state, *journals, *locks_of(output, state)]
