"""Sending results and alarms to a broker, at least once each."""

import os
import secrets
import threading
import time
from dataclasses import asdict, replace

import orjson

from ..history import ROWS_KEPT
from ..recording import Recording
from .address import Address, is_address
from .connection import ANSWER_SECONDS, FEED_VARIABLES, PUBLISHING_VARIABLES, Connection

# Cloud brokers limit the messages that await their acknowledgement.
_MESSAGES_AT_ONCE = 100
# Sending may hold the twin up for this long after a batch.
_SENDING_SECONDS = 0.05
_LONGEST_RECONNECT_SECONDS = 5


def destination(text: str, feed: Address | None) -> Address:
    """Return where to publish, given an address or a topic on the broker of the readings.

    Raises:
        ValueError: If it is neither, or holds a wildcard.
    """
    if not is_address(text) and feed is None:
        raise ValueError("To publish the results of a log, give mqtt[s]://HOST/TOPIC.")
    address = Address.parse(text if feed is None or is_address(text) else f"{feed.broker}/{text}")
    if address.has_wildcards:
        raise ValueError(f"Cannot publish to {address}: it has a wildcard.")
    return replace(address, topic=address.topic.rstrip("/"))


class Publisher:
    """Sends what a monitor has saved to ``TOPIC/results`` and ``TOPIC/alarms``.

    The database is the queue, so what a kill or an outage holds up is sent later. The retained
    ``TOPIC/status`` is ``online`` or ``offline``.

    Args:
        address: The broker, and the start of the topics.
        feed: The address of the readings, whose credentials go to no other broker; or None.
        recording: The monitor's.
        count: The rows so far.

    Raises:
        ValueError: If the broker refuses us. If it only cannot be reached, we keep trying.
    """

    def __init__(
        self, address: Address, feed: Address | None, recording: Recording, count: int
    ) -> None:
        self._address = address
        self._recording = recording
        self._sent = recording.database.recall("published")
        if self._sent is None:
            self._sent = {"row": count, "revision": 0}
            recording.database.remember("published", self._sent)
        self._sending = self._sent
        self._unconfirmed = 0
        self._confirmation = threading.Condition()
        self._notes: list[str] = []
        self._told_problem = ""
        has_its_own = any(name.startswith(f"{PUBLISHING_VARIABLES}_") for name in os.environ)
        is_other = feed is not None and feed.broker != address.broker
        self._connection = Connection(
            address,
            f"qtwin{secrets.token_hex(9)}",
            PUBLISHING_VARIABLES if has_its_own or is_other else FEED_VARIABLES,
            is_persistent=False,
        )
        self._client = self._connection.client
        self._client.max_inflight_messages_set(0)
        self._client.reconnect_delay_set(max_delay=_LONGEST_RECONNECT_SECONDS)
        self._client.will_set(f"{address.topic}/status", "offline", qos=1, retain=True)
        self._client.on_publish = self._on_publish
        self._connection.on_accepted = lambda: self._publish("status", "online", retain=True)
        if not self._connection.attempt():
            if self._connection.is_refused:
                raise ValueError(self._connection.problem)
            self._client.connect_async(address.host, address.port)
        self._client.loop_start()

    def take_notes(self) -> list[str]:
        """Return the sentences on what has gone wrong since the last call."""
        problem = self._connection.problem
        if problem and problem != self._told_problem:
            self._notes.append(f"{problem} Results and alarms wait to be published.")
        self._told_problem = problem
        notes = self._notes
        self._notes = []
        return notes

    def send(self, count: int, *, to_the_end: bool = False) -> None:
        """Send what is new, for a moment; for longer if rows would drop out of the history.

        Args:
            count: The rows so far.
            to_the_end: Whether to wait until the broker has everything.
        """
        deadline = time.monotonic() + _SENDING_SECONDS
        while self._client.is_connected():
            is_urgent = to_the_end or count - self._sent["row"] > ROWS_KEPT // 2
            seconds = ANSWER_SECONDS if is_urgent else deadline - time.monotonic()
            if not (self._is_confirmed_within(seconds) and self._send_next()) or seconds < 0:
                break

    def close(self, count: int) -> None:
        """Send the rest of these many rows, and leave the broker."""
        try:
            self.send(count, to_the_end=True)
            if self._client.is_connected():
                self._publish("status", "offline", retain=True)
                self._is_confirmed_within(ANSWER_SECONDS)
        finally:
            self._client.disconnect()
            self._client.loop_stop()

    def _is_confirmed_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        with self._confirmation:
            while self._unconfirmed and self._client.is_connected() and time.monotonic() < deadline:
                self._confirmation.wait(_SENDING_SECONDS)
            return not self._unconfirmed

    def _send_next(self) -> bool:
        """Send the next messages, alarms first; return whether there were any."""
        if self._sending != self._sent:
            self._sent = self._sending
            self._recording.database.remember("published", self._sent)
        alarms = self._recording.alarms.revised_after(self._sent["revision"], _MESSAGES_AT_ONCE)
        room = _MESSAGES_AT_ONCE - len(alarms)
        rows = self._recording.history.texts_after(self._sent["row"], room)
        if rows and (skipped := rows[0][0] - self._sent["row"] - 1):
            self._notes.append(f"{skipped:,} results were too old to be published.")
        for revision, alarm in alarms:
            fields = asdict(alarm) | {"revision": revision, "text": alarm.describe()}
            self._publish("alarms", orjson.dumps(fields))
        for _, text in rows:
            self._publish("results", text)
        self._sending = {
            "row": rows[-1][0] if rows else self._sent["row"],
            "revision": alarms[-1][0] if alarms else self._sent["revision"],
        }
        return bool(alarms or rows)

    def _publish(self, level: str, payload: str | bytes, *, retain: bool = False) -> None:
        with self._confirmation:
            self._unconfirmed += 1
        # paho keeps it if the connection has just failed, and sends it after the next.
        self._client.publish(f"{self._address.topic}/{level}", payload, qos=1, retain=retain)

    def _on_publish(self, *_: object) -> None:
        with self._confirmation:
            self._unconfirmed -= 1
            if not self._unconfirmed:
                self._confirmation.notify_all()


def topics_of(address: Address) -> set[str]:
    """Return the topics that a publisher at this address writes."""
    return {f"{address.topic}/{level}" for level in ("results", "alarms", "status")}
