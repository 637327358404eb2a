"""Every alarm so far, and who has been told of it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import orjson

from ..database import Database
from ..file_names import find_state
from .alarms import Alarm

# An alarm's standing is 0 while it is open, 1 until it is acknowledged, and 2 after that.
_STANDING = "(NOT is_open) * (1 + (acknowledged IS NOT NULL))"
_TABLES = f"""
CREATE TABLE IF NOT EXISTS alarms (
    id INTEGER PRIMARY KEY, alarm TEXT, level TEXT, is_open INTEGER, acknowledged REAL,
    revision INTEGER
);
CREATE INDEX IF NOT EXISTS by_standing ON alarms ({_STANDING}, id DESC);
CREATE INDEX IF NOT EXISTS by_revision ON alarms (revision);
CREATE INDEX IF NOT EXISTS unacknowledged ON alarms (id) WHERE acknowledged IS NULL;
"""
_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM alarms)"
# Whoever acknowledged a possible excess has not yet seen the real one.
_SAVE = f"""
INSERT INTO alarms VALUES (?, ?, ?, ?, NULL, {_NEXT_REVISION}) ON CONFLICT (id) DO UPDATE SET
    alarm = excluded.alarm, level = excluded.level, is_open = excluded.is_open,
    acknowledged = CASE WHEN level = excluded.level THEN acknowledged END,
    revision = excluded.revision
"""
_ACKNOWLEDGE = f"""
UPDATE alarms SET acknowledged = ?, revision = {_NEXT_REVISION}
WHERE id = ? AND acknowledged IS NULL
"""
_LARGEST_ID = 2**63 - 1


class AlarmLog:
    """The alarms in a monitor's database. Another process may acknowledge them meanwhile."""

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.transaction() as connection:
            connection.executescript(_TABLES)

    def save(self, alarms: Sequence[Alarm]) -> None:
        """Add alarms, or bring them up to date."""
        rows = [(a.id, orjson.dumps(a).decode(), a.level, a.end is None) for a in alarms]
        with self._database.transaction() as connection:
            connection.executemany(_SAVE, rows)

    def listed(self, count: int) -> list[Alarm]:
        """Return the open alarms, the unacknowledged ones, and the rest; each newest first."""
        return self._select(f"ORDER BY {_STANDING}, id DESC LIMIT ?", count)

    def open(self) -> list[Alarm]:
        """Return the alarms that have not ended."""
        return self._select(f"WHERE {_STANDING} = ?", 0)

    def revised_after(self, revision: int, count: int) -> list[tuple[int, Alarm]]:
        """Return the alarms that have changed since a revision, each with its own, in order."""
        query = "SELECT revision, alarm, acknowledged FROM alarms WHERE revision > ? ORDER BY 1"
        with self._database.transaction() as connection:
            found = connection.execute(f"{query} LIMIT ?", [revision, count]).fetchall()
        return [(own, Alarm.from_json(text, acknowledged)) for own, text, acknowledged in found]

    def last_id(self) -> int:
        """Return the highest id, or 0."""
        return self._number("SELECT max(id) FROM alarms")

    def revision(self) -> int:
        """Return a number that rises with each change."""
        return self._number("SELECT max(revision) FROM alarms")

    def unacknowledged(self) -> int:
        """Return how many alarms await an acknowledgement."""
        return self._number("SELECT count(*) FROM alarms WHERE acknowledged IS NULL")

    def has_unacknowledged(self) -> bool:
        """Return whether any does, without counting them."""
        return bool(self._number("SELECT EXISTS (SELECT 1 FROM alarms WHERE acknowledged IS NULL)"))

    def acknowledge(self, alarm_id: int) -> Alarm:
        """Acknowledge an alarm, and return it.

        Raises:
            KeyError: If there is none of this id.
        """
        if not 1 <= alarm_id <= self.last_id():
            raise KeyError(f"There is no alarm {alarm_id}.")
        with self._database.transaction() as connection:
            connection.execute(_ACKNOWLEDGE, [time.time(), alarm_id])
            return self._select("WHERE id = ?", alarm_id)[0]

    def acknowledge_all(self, up_to_id: int = _LARGEST_ID) -> None:
        """Acknowledge every alarm up to this one; later ones may not have been seen."""
        query = "SELECT ?, id FROM alarms WHERE acknowledged IS NULL AND id <= ?"
        bound = min(max(up_to_id, 0), _LARGEST_ID)
        with self._database.transaction() as connection:
            waiting = connection.execute(query, [time.time(), bound]).fetchall()
            connection.executemany(_ACKNOWLEDGE, waiting)

    def acknowledge_named(self, names: Sequence[str]) -> None:
        """Acknowledge the alarms whose ids a user has typed, or every one for ``all``.

        Raises:
            ValueError: If one is no alarm's id; then none is acknowledged.
        """
        if list(names) == ["all"]:
            return self.acknowledge_all()
        with self._database.transaction():
            for name in names:
                if not (name.isdecimal() and 1 <= int(name) <= self.last_id()):
                    raise ValueError(f"There is no alarm {name!r}.")
                self.acknowledge(int(name))

    def _select(self, clause: str, argument: int) -> list[Alarm]:
        with self._database.transaction() as connection:
            query = f"SELECT alarm, acknowledged FROM alarms {clause}"
            found = connection.execute(query, [argument]).fetchall()
        return [Alarm.from_json(text, acknowledged) for text, acknowledged in found]

    def _number(self, query: str) -> int:
        with self._database.transaction() as connection:
            return int(connection.execute(query).fetchone()[0] or 0)


@contextmanager
def open_alarm_log(name: str) -> Iterator[AlarmLog]:
    """Give the alarms in a state file, or in that of a results file, a log or a broker.

    Raises:
        FileNotFoundError: If there is no such state file.
        ValueError: If it holds anything else.
    """
    state = find_state(name)
    try:
        database = Database(state)
    except ValueError:
        raise ValueError(f"{state} is not the state of a watch, and has none beside it.") from None
    with closing(database):
        yield AlarmLog(database)
