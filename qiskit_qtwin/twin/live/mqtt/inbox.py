"""The messages that we have taken over from the broker, each once."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..database import Database

# Fewer than the 65,535 packet ids, so that an id which has come round again is not taken for old.
_DELIVERIES_KEPT = 50_000
_BYTES_AT_ONCE = 1 << 20
_TABLES = """
CREATE TABLE IF NOT EXISTS inbox (
    number INTEGER PRIMARY KEY, topic TEXT, payload BLOB, received REAL, is_live INTEGER
);
CREATE TABLE IF NOT EXISTS deliveries (number INTEGER PRIMARY KEY, digest BLOB, packet INTEGER);
"""
_Recent = OrderedDict[object, None]


@dataclass(frozen=True, slots=True)
class Message:
    """A message from the broker.

    Attributes:
        topic: Its topic. With none it is our own mark of a gap, and its payload says why.
        payload: Its bytes.
        received: When it came, in Unix seconds.
        is_live: False if it may have waited in the broker.
        packet: Its packet id; 0 if it needs no acknowledgement.
        may_be_resent: Whether it came by a connection that resumed an earlier one's session.
    """

    topic: str
    payload: bytes
    received: float
    is_live: bool = False
    packet: int = 0
    may_be_resent: bool = False


class Inbox:
    """Keeps messages on the disk until their results are, and drops those that come again.

    A message comes again with its packet id if our acknowledgement was lost, or the broker went
    back to an earlier save; Mosquitto does not always flag it then. It comes under a new id if its
    publisher sent it again, which only a time or a count in it can show.

    Args:
        database: The monitor's.
        is_unique: Tells whether a message holds a time or a count, so that no other is like it.
    """

    def __init__(self, database: Database, is_unique: Callable[[Message], bool]) -> None:
        self._database = database
        self._is_unique = is_unique
        with database.transaction() as connection:
            connection.executescript(_TABLES)
            rows = connection.execute("SELECT * FROM deliveries ORDER BY number").fetchall()
        self.last_number: int = rows[-1][0] if rows else 0
        self._digests: _Recent = OrderedDict.fromkeys(digest for _, digest, _ in rows)
        self._packets: _Recent = OrderedDict.fromkeys(
            (digest, packet) for _, digest, packet in rows
        )

    def add(self, messages: Sequence[Message], handled: int) -> None:
        """Save the messages that are new, and delete those up to the number ``handled``."""
        kept = []
        deliveries = []
        for message in messages:
            content = message.topic.encode() + b"\0" + message.payload
            digest = hashlib.blake2b(content, digest_size=16).digest()
            if self._is_repeat(message, digest):
                continue
            self._note(self._digests, digest)
            self._note(self._packets, (digest, message.packet))
            number = self.last_number = self.last_number + 1
            kept.append((number, message.topic, message.payload, message.received, message.is_live))
            deliveries.append((number, digest, message.packet))
        with self._database.transaction() as connection:
            connection.executemany("INSERT INTO inbox VALUES (?, ?, ?, ?, ?)", kept)
            connection.executemany("INSERT INTO deliveries VALUES (?, ?, ?)", deliveries)
            connection.execute("DELETE FROM inbox WHERE number <= ?", [handled])
            oldest = self.last_number - _DELIVERIES_KEPT
            connection.execute("DELETE FROM deliveries WHERE number <= ?", [oldest])

    def after(self, number: int, most: int) -> list[tuple[int, Message]]:
        """Return the next messages past a number, each with its own."""
        found = []
        size = 0
        query = "SELECT * FROM inbox WHERE number > ? ORDER BY number LIMIT ?"
        with self._database.transaction() as connection:
            for own, topic, payload, received, is_live in connection.execute(query, [number, most]):
                found.append((own, Message(topic, payload, received, bool(is_live))))
                if (size := size + len(payload)) > _BYTES_AT_ONCE:
                    break
        return found

    def forget_packets(self) -> None:
        """Forget the packet ids, which a new session counts from 1 again."""
        self._packets.clear()
        with self._database.transaction() as connection:
            connection.execute("UPDATE deliveries SET packet = 0")

    def clear(self) -> None:
        """Delete the messages of another broker or topic."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM inbox")

    def _is_repeat(self, message: Message, digest: bytes) -> bool:
        if digest not in self._digests or not message.topic:
            return False
        if message.may_be_resent and message.packet and (digest, message.packet) in self._packets:
            return True
        return self._is_unique(message)

    @staticmethod
    def _note(recent: _Recent, key: object) -> None:
        recent[key] = None
        recent.move_to_end(key)
        if len(recent) > _DELIVERIES_KEPT:
            recent.popitem(last=False)
