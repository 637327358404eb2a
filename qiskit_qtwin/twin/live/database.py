"""The SQLite file in which a monitor keeps all that must survive a kill."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

_APPLICATION_ID = int.from_bytes(b"qtwn")
_SECONDS_TO_WAIT_FOR_A_LOCK = 30
# A commit returns once it is on the disk, so a message may be acknowledged after it.
_SETUP = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
"""


class Database:
    """One connection, which threads take in turn.

    Args:
        path: The file, which is made if need be; None to keep everything in memory.

    Raises:
        ValueError: If the file holds anything else.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.is_on_disk = path is not None
        self._lock = threading.RLock()
        self._depth = 0
        self._connection = sqlite3.connect(
            path or ":memory:", timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, check_same_thread=False
        )
        if not self._is_ours_or_empty():
            self._connection.close()
            raise ValueError(
                f"{path} is not the state of a watch; move it away, or choose another name."
            )
        with self.transaction() as connection:
            connection.executescript(_SETUP)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Give the connection; all that the outermost block writes is saved, or none of it.

        Raises:
            OSError: If the file cannot be read or written.
        """
        with self._lock:
            self._depth += 1
            try:
                if self._depth > 1:
                    yield self._connection
                else:
                    with self._connection:
                        yield self._connection
            except sqlite3.DatabaseError as error:
                raise OSError(f"Cannot use {self._path}: {error}.") from error
            finally:
                self._depth -= 1

    def recall(self, name: str) -> Any:
        """Return what was remembered under a name, as bytes or as ``orjson`` reads it; or None."""
        with self.transaction() as connection:
            found = connection.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and (orjson.loads(found[0]) if isinstance(found[0], str) else found[0])

    def remember(self, name: str, value: object) -> None:
        """Keep bytes, or anything that ``orjson`` can write."""
        if not isinstance(value, bytes):
            value = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        with self.transaction() as connection:
            connection.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._connection.close()

    def _is_ours_or_empty(self) -> bool:
        try:
            (application,) = self._connection.execute("PRAGMA application_id").fetchone()
            (tables,) = self._connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
        except sqlite3.DatabaseError:
            return False
        return application == _APPLICATION_ID or not (application or tables)
