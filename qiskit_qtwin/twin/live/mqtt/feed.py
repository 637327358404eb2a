"""Readings from the messages of a broker."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

import numpy as np

from ....io.tables import Table
from ....io.tables.cells import clear_fault_codes
from ...files.channel_reader import ChannelReader
from ...regressor import QMLPRegressor
from ..database import Database
from ..feed import Arrival, Bookmark
from ..screening import read_screened, without_garbled_rows
from .address import Address
from .assembly import Assembler, Reading
from .inbox import Message
from .payloads import Part, PayloadReader
from .subscriber import Subscriber

_MOST_TOPICS_NOTED = 100


class MqttFeed:
    """The ``Feed`` of a broker. No message can stop it: one that is no reading is a bad row.

    Args:
        address: The broker and the topic.
        twin: The model.
        reader: Converts units, and subtracts the baseline.
        database: The monitor's.
        inputs: The names of the fields, or places in a list, if they are not the twin's names.
        fault_codes: Numbers that mean a missing value.
        is_wanted: Tells whether a topic may hold readings.

    Raises:
        ValueError: If the broker refuses us, or the inputs are not one for each of the twin's.
    """

    def __init__(
        self,
        address: Address,
        twin: QMLPRegressor,
        reader: ChannelReader,
        database: Database,
        *,
        inputs: Sequence[str],
        fault_codes: Sequence[float],
        is_wanted: Callable[[str], bool],
    ) -> None:
        self._address = address
        self._twin = twin
        self._reader = reader
        self._fault_codes = fault_codes
        self._names = list(inputs or twin.input_labels())
        if len(set(self._names)) != len(twin.input_labels()):
            raise ValueError(
                f"Expected the name or place of each of {len(twin.input_labels())} inputs in a "
                f"message, got {len(set(self._names))}. Patterns and ranges are only for logs."
            )
        self._payloads = PayloadReader(self._names)
        self._assembler = Assembler(len(self._names))
        self._ready: deque[Reading] = deque()
        self._decoded: int | None = None
        self._parts_to_skip = 0
        self._notes: list[str] = []
        self._gap = ""
        self._topics_of_readings: set[str] = set()
        self._other_topics: set[str] = set()
        self._subscriber = Subscriber(address, database, self._is_unique, is_wanted)

    @property
    def problem(self) -> str:
        """A sentence on why no messages can come, or ""."""
        return self._subscriber.problem

    @property
    def is_starting(self) -> bool:
        """Whether a backlog may still be on its way."""
        return self._subscriber.is_starting

    def read(self, bookmark: Bookmark, most: int) -> Arrival | None:
        """Return the next readings."""
        self._subscriber.handled = int(bookmark.get("message", 0))
        if self._decoded is None:
            self._decoded = self._subscriber.handled
            self._parts_to_skip = int(bookmark.get("parts", 0))
        self._subscriber.receive()
        inbox = self._subscriber.inbox
        while len(self._ready) < most and (messages := inbox.after(self._decoded, most)):
            for number, message in messages:
                self._decode(number, message)
                self._decoded = number
        # After a restart or an outage, the rest of a reading may still wait in the broker.
        if len(self._ready) < most and not (self.problem or self.is_starting):
            self._ready += self._assembler.overdue(time.time())
        readings = [self._ready.popleft() for _ in range(min(most, len(self._ready)))]
        return self._arrival(readings, is_last=len(readings) < most) if readings else None

    def read_unfinished(self, bookmark: Bookmark, most: int) -> None:
        """Return nothing, as messages come whole."""

    def take_notes(self) -> list[str]:
        """Return the sentences on messages that have given no row so far."""
        notes = [*self._subscriber.notes, *self._notes]
        self._subscriber.notes.clear()
        self._notes = []
        return notes

    def has_more(self) -> bool:
        """Return whether the broker had more waiting, or a part of a reading was held back.

        Raises:
            OSError: If there is no connection.
        """
        if self._subscriber.has_more():
            return True
        self._ready += self._assembler.release()
        return bool(self._ready)

    def wait(self, seconds: float) -> None:
        """Wait for a message."""
        self._subscriber.receive(seconds)

    def close(self) -> None:
        """Leave the broker."""
        self._subscriber.close()

    def _is_unique(self, message: Message) -> bool:
        try:
            parts = self._payloads.read(message.topic, message.payload)
        except ValueError:
            return False
        return any(part.time or part.is_counted for part in parts)

    def _decode(self, number: int, message: Message) -> None:
        if not message.topic:
            self._ready += self._assembler.release()
            self._gap = message.payload.decode()
            return
        notes = []
        try:
            parts = self._payloads.read(message.topic, message.payload)
            fault = "" if parts else self._payloads.complaint()
        except ValueError as error:
            fault = str(error).rstrip(".")
        if not fault:
            self._topics_of_readings.add(message.topic)
        elif self._address.has_wildcards and message.topic not in self._topics_of_readings:
            return self._note_other_topic(message.topic, fault)
        else:
            parts = [Part()]
            notes = [f"Message {number} on {message.topic!r} is no reading: {fault}."]
        readings = [
            Reading(part, number, message, {"message": number - 1, "parts": index + 1})
            for index, part in enumerate(parts)
        ]
        readings[-1].bookmark = {"message": number, "parts": 0}
        del readings[: min(self._parts_to_skip, len(readings) - 1)]
        readings[0].notes = notes
        readings[0].gap = self._gap
        self._parts_to_skip = 0
        self._gap = ""
        if len(parts) == 1 and not fault:
            self._ready += self._assembler.add(readings[0])
        else:
            self._ready += [*self._assembler.release(), *readings]

    def _note_other_topic(self, topic: str, fault: str) -> None:
        if topic not in self._other_topics and len(self._other_topics) < _MOST_TOPICS_NOTED:
            self._other_topics.add(topic)
            self._notes.append(f"A message on {topic!r} is skipped, as will be its like: {fault}.")

    def _arrival(self, readings: list[Reading], *, is_last: bool) -> Arrival:
        notes = [*self.take_notes(), *(note for reading in readings for note in reading.notes)]
        indices = range(len(self._names))
        values = np.array([[r.part.values.get(i, np.nan) for i in indices] for r in readings])
        values = without_garbled_rows(values)
        clear_fault_codes(values, self._fault_codes)
        rows_by_units = defaultdict(list)
        for row, reading in enumerate(readings):
            rows_by_units[frozenset(reading.part.units.items())].append(row)
        for stated, rows in rows_by_units.items():
            units = {self._names[index]: unit for index, unit in stated}
            source = f"message {readings[rows[0]].number}"
            try:
                table = Table(source, values[rows], self._names, units=units)
                values[rows] = read_screened(self._twin, self._reader, table)
            except ValueError as error:
                values[rows] = np.nan
                notes.append(str(error))
        return Arrival(
            readings=values,
            lines=[reading.number for reading in readings],
            times=[reading.part.time for reading in readings],
            received=np.array([reading.message.received for reading in readings]),
            bookmark=readings[-1].bookmark,
            is_live=readings[-1].message.is_live,
            is_last=is_last,
            notes=notes,
            gap=next((reading.gap for reading in readings if reading.gap), ""),
        )
