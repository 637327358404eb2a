"""Taking messages over from a broker: each is acknowledged only once it is on our disk."""

import os
import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..database import Database
from .address import Address
from .connection import FEED_VARIABLES, Connection
from .inbox import Inbox, Message

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessage
    from paho.mqtt.reasoncodes import ReasonCode

_SECONDS_BETWEEN_ATTEMPTS = 1.0
# What comes this soon after connecting may have waited in the broker.
_BACKLOG_SECONDS = 2.0
# In a flood, messages are gathered this long, so that the twin gets them in large batches.
_GATHERING_SECONDS = 0.1
_ROUND_TRIP_SECONDS = 0.002
_MOST_UNSAVED = 2000


class Subscriber:
    """Moves the messages of a topic to the inbox, whenever it is asked to.

    Args:
        address: The broker and the topic.
        database: Keeps the inbox, and the id by which the broker knows us.
        is_unique: See ``Inbox``.
        is_wanted: Tells whether a topic may hold readings.

    Attributes:
        inbox: The messages so far.
        handled: The number of the last one whose results are saved; its reader sets this.
        notes: Sentences for the user, for the caller to take away.

    Raises:
        ValueError: If the broker refuses us. If it only cannot be reached, we keep trying.
    """

    def __init__(
        self,
        address: Address,
        database: Database,
        is_unique: Callable[[Message], bool],
        is_wanted: Callable[[str], bool],
    ) -> None:
        self._address = address
        self._database = database
        self._is_wanted = is_wanted
        self.inbox = Inbox(database, is_unique)
        self.handled = 0
        self.notes: list[str] = []
        self._session = database.recall("session")
        if not self._session or self._session["address"] != str(address):
            self.inbox.clear()
            # Every broker must accept an id of 23 letters and digits.
            name = f"qtwin{secrets.token_hex(9)}"
            self._session = {"address": str(address), "id": name, "has_subscribed": False}
            database.remember("session", self._session)
        self._connection = Connection(
            address,
            os.environ.get(f"{FEED_VARIABLES}_CLIENT_ID") or self._session["id"],
            FEED_VARIABLES,
            is_persistent=database.is_on_disk,
        )
        self._client = self._connection.client
        self._client.on_message = self._on_message
        self._client.on_subscribe = self._on_subscribe
        self._unsaved: list[Message] = []
        self._unacknowledged: list[int] = []
        self._count = 0
        self._granted: ReasonCode | None = None
        self._has_warned_of_loss = False
        self._attempted = 0.0
        self._connect()
        if self._connection.is_refused or (self._granted and self._granted.is_failure):
            problem = self.problem
            self.close()
            raise ValueError(problem)

    @property
    def problem(self) -> str:
        """A sentence on why no messages can come, or ""."""
        if self._granted and self._granted.is_failure:
            return f"{self._address.broker} does not let us subscribe to {self._address.topic}."
        return self._connection.problem

    @property
    def is_starting(self) -> bool:
        """Whether a backlog may still be on its way."""
        return not self.problem and time.monotonic() - self._attempted < _BACKLOG_SECONDS

    def receive(self, seconds: float = 0.0) -> None:
        """Save the messages that have come, waiting this long for the first."""
        if self._client.socket() is None:
            if time.monotonic() - self._attempted < _SECONDS_BETWEEN_ATTEMPTS:
                return time.sleep(seconds)
            self._connect()
        deadline = time.monotonic() + seconds + _GATHERING_SECONDS
        self._read(seconds)
        while self._unsaved or self._unacknowledged:
            packets = self._unacknowledged
            self._unacknowledged = []
            self._save()
            # Writing to a broker that has died closes the socket, with all that is unread in it.
            self._read(0)
            for packet in packets:
                self._client.ack(packet, 1)
            if time.monotonic() > deadline:
                break
            if not self._unsaved:
                self._read(_ROUND_TRIP_SECONDS)
        self._save()

    def has_more(self) -> bool:
        """Return whether the broker had more messages waiting, and save them.

        It answers packets in order, so what our acknowledgements release comes before its answer
        to a repeated subscription.

        Raises:
            OSError: If there is no connection.
        """
        count = self._count
        self.receive()
        if not self._subscribe():
            raise OSError(self.problem or f"{self._address.broker} does not answer.")
        self.receive()
        return self._count > count

    def close(self) -> None:
        """Leave the broker, which goes on keeping our messages."""
        for packet in [] if self._unsaved else self._unacknowledged:
            self._client.ack(packet, 1)
        self._unacknowledged = []
        self._client.disconnect()

    def _connect(self) -> None:
        self._unacknowledged = []  # The broker sends these again.
        is_accepted = self._connection.attempt()
        self._attempted = time.monotonic()
        if not is_accepted:
            return
        if self._session["has_subscribed"] and not self._connection.had_session:
            gap = f"{self._address.broker} had not kept our session, nor its messages."
            with self._database.transaction():
                self.inbox.forget_packets()
                self.inbox.add([Message("", gap.encode(), time.time())], self.handled)
                self._remember_subscription(False)
        if self._subscribe() and not self._session["has_subscribed"]:
            self._remember_subscription(True)

    def _remember_subscription(self, has_subscribed: bool) -> None:
        self._session["has_subscribed"] = has_subscribed
        self._database.remember("session", self._session)

    def _subscribe(self) -> bool:
        self._granted = None
        self._client.subscribe(self._address.topic, qos=1)
        return self._connection.run_until(lambda: self._granted is not None) and not self.problem

    def _read(self, seconds: float) -> None:
        """Read until no whole message is waiting; paho reads one packet at a call."""
        count = -1
        while count != self._count and len(self._unsaved) < _MOST_UNSAVED:
            count = self._count
            if self._client.socket() is None or self._client.loop(seconds):
                return
            seconds = 0

    def _save(self) -> None:
        if self._unsaved:
            self.inbox.add(self._unsaved, self.handled)
            self._unsaved = []

    def _on_subscribe(
        self, _: "Client", __: None, ___: int, reasons: list["ReasonCode"], ____: object
    ) -> None:
        self._granted = reasons[0]

    def _on_message(self, _: "Client", __: None, delivered: "MQTTMessage") -> None:
        if delivered.qos:
            self._unacknowledged.append(delivered.mid)
        # A retained message is sent again at each subscription, however old it is.
        if delivered.retain:
            return
        self._count += 1
        # An empty message only deletes a retained one.
        if not (delivered.payload and self._is_wanted(delivered.topic)):
            return
        if not (delivered.qos or self._has_warned_of_loss):
            self._has_warned_of_loss = True
            self.notes.append(
                f"{delivered.topic!r} comes with QoS 0, so the broker does not keep its messages "
                "while we are away. Publish them with QoS 1."
            )
        self._unsaved.append(
            Message(
                topic=delivered.topic,
                payload=bytes(delivered.payload),
                received=time.time(),
                is_live=time.monotonic() - self._attempted > _BACKLOG_SECONDS,
                packet=delivered.mid if delivered.qos else 0,
                may_be_resent=self._connection.had_session,
            )
        )
