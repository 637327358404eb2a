"""Following a live feed: each reading becomes one row of results, whatever happens in between."""

import math
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import numpy as np

from ...io.outputs import check_outputs
from ...io.tables import Table
from ...io.tables.cells import clear_fault_codes
from ..files.channel_reader import ChannelReader
from ..files.export import rows_at_once
from ..regressor import QMLPRegressor
from ..uncertainty.assessment import Assessment
from .alarming.alarms import Alarm, Moment
from .alarming.episodes import Episodes
from .alarming.thresholds import Thresholds, limits_of
from .feed import Feed
from .file_names import full_name, written_files
from .intake import Intake
from .log_feed import LogFeed
from .mqtt.address import Address, is_address
from .mqtt.feed import MqttFeed
from .mqtt.publisher import Publisher, destination, topics_of
from .pipeline import Pipeline
from .recording import Progress, Recording
from .rows import Row
from .screening import screened, without_codes, without_garbled_rows
from .snapshot import Snapshot, channel_health
from .times import TimeReader
from .updates import Batch, Update

_POLL_SECONDS = 0.05
_NOTES_KEPT = 20


class Monitor:
    """Turns the readings of a log or a broker into results and alarms.

    One thread drives it, by ``follow``, ``poll`` or ``finish``. Others may read it and acknowledge
    alarms meanwhile. With an ``output`` or a ``state``, a restart loses and repeats no reading and
    forgets no alarm. It is then their only writer until ``close``, or the end of a ``with`` block.

    Args:
        twin: The model. Readings in other units are converted to its own.
        log: A text table that a logger appends to, which need not exist yet; or an address such
            as ``mqtt://HOST/TOPIC``.
        output: The CSV to append to, or None.
        state: The SQLite file for the alarms, the latest readings and the place in the feed. By
            default it is ``OUTPUT.state``, or with no output in memory.
        threshold: The size of an output that raises an alarm, in the model's units; text such as
            ``"displacement=5 mm"`` or ``"uz_1*=3 mm"``; or a list of them.
        hysteresis: The share of a threshold by which values must fall below it to end its alarm.
        silence: The seconds without a usable reading that raise an alarm; 0 for never. By default
            three of the feed's usual intervals, and at least 10.
        coverage: That of the intervals.
        baseline: What the sensors read on the unloaded structure; it is subtracted. Numbers in
            the twin's units, or a table from ``read_table``, whose mean is taken.
        outputs: Names or patterns of outputs to add as columns.
        inputs: Names, patterns or numbers of the log's columns; by default the twin's names.
        fault_codes: Numbers that mean a missing value, besides the logger's own.
        time_zone: The IANA name of the zone of times that state none; by default this machine's.
        time_format: The ``strptime`` format of the times, if it cannot be told from them.
        publish: Where to send results and alarms: ``mqtt://HOST/TOPIC``, or a topic on the broker
            of the readings.

    Attributes:
        source: The log's full path, or the broker's address.
        limits: The thresholds, each with the outputs that it watches.

    Raises:
        ValueError: If the twin cannot give the coverage or a threshold does not fit it, ``output``
            holds something else or rows in other units, or another monitor is writing to it.
    """

    def __init__(
        self,
        twin: QMLPRegressor,
        log: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        *,
        state: str | os.PathLike[str] | None = None,
        threshold: Thresholds = None,
        hysteresis: float = 0.05,
        silence: float | None = None,
        coverage: float = 0.95,
        baseline: Table | np.ndarray | float = 0.0,
        outputs: Sequence[str] = (),
        inputs: Sequence[str] = (),
        fault_codes: Sequence[float] = (),
        time_zone: str | None = None,
        time_format: str | None = None,
        publish: str | None = None,
    ) -> None:
        if not 0 <= hysteresis < 1:
            raise ValueError(f"Expected a hysteresis from 0 to below 1, got {hysteresis}.")
        if silence is not None and not silence >= 0:
            raise ValueError(f"Expected a silence of 0 seconds or more, got {silence}.")
        twin.check_coverage(coverage)
        self.twin = twin
        self.coverage = coverage
        self.fault_codes = fault_codes
        self.limits = limits_of(twin, threshold)
        broker = Address.parse(str(log)) if is_address(log) else None
        published_to = destination(publish, broker) if publish else None
        self.source = str(broker or full_name(Path(log)))
        self._reader = ChannelReader(twin, baseline, inputs)
        times = TimeReader(time_zone, time_format)
        output = None if output is None else Path(output)
        state = None if state is None else Path(state)
        check_outputs(written_files(output, state), [None if broker else log])

        self._run = secrets.token_hex(8)
        self._started = time.time()
        self._caught_up = -math.inf
        self._lock = threading.Lock()
        self._recent_notes: deque[str] = deque(maxlen=_NOTES_KEPT)
        self._told_problem = ""
        with ExitStack() as stack:
            recording = Recording(twin, self.source, output, state, outputs)
            self._recording = stack.enter_context(closing(recording))
            self._episodes = Episodes(
                recording.alarms.open(), recording.alarms.last_id(), hysteresis
            )
            self._pipeline = Pipeline(
                twin=twin,
                coverage=coverage,
                limits=self.limits,
                times=times,
                episodes=self._episodes,
                silence=math.inf if silence == 0 else silence,
            )
            self._standing = self._pipeline.resume(recording.resume())
            recording.alarms.save(self._episodes.take_changes())
            self._publisher = None
            if published_to:
                self._publisher = Publisher(published_to, broker, recording, self._count())
                stack.callback(self._close_publisher)
            self._feed = (
                self._mqtt_feed(broker, published_to, inputs)
                if broker
                else LogFeed(Path(log), twin, self._reader, fault_codes)
            )
            stack.callback(self._feed.close)
            self._intake = Intake(self._feed, self._standing.progress.bookmark, rows_at_once(twin))
            self._held = stack.pop_all()

    @property
    def baseline(self) -> np.ndarray | float:
        """What is subtracted from each reading, in the twin's units."""
        return self._reader.baseline

    @property
    def state(self) -> Path | None:
        """The SQLite file, or None if everything is in memory."""
        return self._recording.state

    def follow(self, going: Callable[[], bool] = lambda: True) -> Iterator[Update]:
        """Give each batch as it comes and each alarm of silence, as the commands do.

        Args:
            going: Asked between updates, and 20 times a second while idle; False ends the loop.

        Yields:
            New rows, alarms and notes. An update with rows is a ``Batch``.

        Raises:
            ValueError: If the log lacks a channel, or has units that cannot be converted.
        """
        while going():
            if batch := self.poll():
                yield batch
            if update := self.check_silence():
                yield update
            if not batch:
                self._feed.wait(_POLL_SECONDS)

    def poll(self) -> Batch | None:
        """Handle the next batch of readings.

        Returns:
            Its rows, alarms and notes; None if there is none yet.

        Raises:
            ValueError: If the log lacks a channel, or has units that cannot be converted.
        """
        arrival = self._intake.next_whole()
        batch = None
        if arrival:
            with ExitStack() as on_failure:
                # To go on without this batch would lose it; a new monitor reads it again.
                on_failure.callback(self.close)
                batch, standing = self._pipeline.advance(self._standing, arrival)
                with self._lock:
                    self._recording.save(batch, standing.progress)
                    self._standing = standing
                    self._recent_notes.extend(batch.notes)
                    self._caught_up = time.time() if arrival.is_last else self._caught_up
                on_failure.pop_all()
        else:
            self._caught_up = time.time()
        if self._publisher:
            self._publisher.send(self._count())
        return batch

    def check_silence(self) -> Update | None:
        """Raise an alarm if the last usable reading is too old.

        Returns:
            That alarm and any notes on the feed's troubles; None if nothing is new.
        """
        progress = self._standing.progress
        problem = self._problem(progress)
        notes = [problem] if problem and problem != self._told_problem else []
        self._told_problem = problem
        notes += self._take_notes()
        as_of = progress.freshness.as_of or self._started
        is_overdue = time.time() - as_of > self._pipeline.allowed_age(progress)
        if is_overdue and not (self._is_behind() or self._feed.is_starting):
            since = Moment.of(progress.last) if progress.last else Moment(as_of)
            self._episodes.begin("silent", since, problem)
        if alarms := self._episodes.take_changes():
            self._recording.alarms.save(alarms)
        return Update(rows=[], alarms=alarms, notes=notes) if alarms or notes else None

    def to_the_end(self) -> Iterator[Update]:
        """Give a batch at a time of all that is waiting, and close the monitor.

        A last line with no end is read too. The logger may be in the midst of it, so the next run
        redoes its row, and its alarm is given but not kept.

        Yields:
            New rows, alarms and notes. An update with rows is a ``Batch``.

        Raises:
            ValueError: If the log lacks a channel, or has units that cannot be converted.
        """
        with self:
            yield from iter(self.poll, None)
            while self._feed.has_more():
                yield from iter(self.poll, None)
            if notes := self._take_notes():
                yield Update(rows=[], alarms=[], notes=notes)
            standing = self._standing
            batches = []
            while arrival := self._intake.next_unfinished():
                batch, standing = self._pipeline.advance(standing, arrival)
                batches.append(batch)
            if batches:
                self._recording.save_unfinished(batches)
                line = batches[-1].rows[-1]["line"]
                note = f"The log may be unfinished at line {line}; a restart redoes it."
                if any(batch.alarms for batch in batches):
                    note += " Its alarm is not kept until the line has its end."
                batches[-1].notes.append(note)
        yield from batches

    def finish(self) -> list[Batch]:
        """Handle all that is waiting as ``to_the_end`` does, and close the monitor.

        Returns:
            The batches, oldest first.
        """
        return [update for update in self.to_the_end() if isinstance(update, Batch)]

    def snapshot(self) -> Snapshot:
        """Return the last reading, its age, and whether all is well."""
        alarms = self._recording.alarms
        with self._lock:
            standing = self._standing
            progress = standing.progress
            as_of = progress.freshness.as_of
            now = time.time()
            return Snapshot(
                run=self._run,
                version=progress.count + alarms.revision(),
                now=now,
                count=progress.count,
                last=progress.last,
                readings=np.array(progress.readings, float) if progress.last else None,
                field=standing.field,
                half_width=standing.half_width,
                health=channel_health(self.twin.channel_labels(), progress.readings, progress.last),
                status=progress.status,
                age=None if as_of is None else max(now - as_of, 0.0),
                silence=self._pipeline.allowed_age(progress),
                is_behind=self._is_behind(),
                has_open_alarm=any(alarm.kind != "silent" for alarm in alarms.open()),
                has_unacknowledged=alarms.has_unacknowledged(),
                problem=self._problem(progress),
                notes=list(self._recent_notes),
            )

    def history(self, count: int = 300, after: int = 0) -> list[Row]:
        """Return the latest rows of results. The last 10,000 are kept.

        Args:
            count: The most rows to return.
            after: Only rows whose ``number`` is above this are returned.

        Returns:
            The rows, oldest first. Each also has its ``readings`` and their ``scores``.
        """
        return self._recording.history.latest(count, after)

    def alarms(self, count: int = 200) -> list[Alarm]:
        """Return the alarms, with those that most need attention first.

        Args:
            count: The most alarms to return.

        Returns:
            The open ones, the unacknowledged ones, and the rest; each newest first.
        """
        return self._recording.alarms.listed(count)

    def unacknowledged(self) -> int:
        """Return how many alarms await an acknowledgement."""
        return self._recording.alarms.unacknowledged()

    def acknowledge(self, alarm_id: int) -> Alarm:
        """Acknowledge an alarm. It stays open until the readings end it.

        Args:
            alarm_id: Its ``id``.

        Returns:
            The alarm, with the time of its first acknowledgement.

        Raises:
            KeyError: If there is none of this id.
        """
        return self._recording.alarms.acknowledge(alarm_id)

    def acknowledge_all(self, up_to_id: int) -> None:
        """Acknowledge every alarm that the operator has been shown.

        Args:
            up_to_id: The ``id`` of the last of them; later ones may not have been seen.
        """
        self._recording.alarms.acknowledge_all(up_to_id)

    def predict(self, readings: np.ndarray) -> tuple[Assessment, list[Row]]:
        """Judge readings as those of the feed would be, but record nothing and raise no alarm.

        Args:
            readings: Shape (rows, inputs), in the twin's units, with the baseline still in them.

        Returns:
            The twin's view of them, and the row of each.
        """
        given = without_garbled_rows(np.array(readings, float))
        clear_fault_codes(given, self.fault_codes)
        usable = screened(self.twin, given - self.baseline, lambda: without_codes(given))
        assessed, rows, _ = self._pipeline.evaluate(usable)
        return assessed, rows

    def close(self) -> None:
        """Let another monitor write to the files."""
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _problem(self, progress: Progress) -> str:
        if progress.freshness.is_backdated(time.time(), self._pipeline.allowed_age(progress)):
            return "Readings arrive, but their times are old. Is the logger's clock right?"
        return self._feed.problem

    def _take_notes(self) -> list[str]:
        notes = self._feed.take_notes()
        if self._publisher:
            notes += self._publisher.take_notes()
        with self._lock:
            self._recent_notes.extend(notes)
        return notes

    def _mqtt_feed(
        self, broker: Address, published_to: Address | None, inputs: Sequence[str]
    ) -> Feed:
        own_topics = topics_of(published_to) if published_to else set()
        return MqttFeed(
            broker,
            self.twin,
            self._reader,
            self._recording.database,
            inputs=inputs,
            fault_codes=self.fault_codes,
            is_wanted=lambda topic: topic not in own_topics,
        )

    def _count(self) -> int:
        return self._standing.progress.count

    def _close_publisher(self) -> None:
        if self._publisher:
            self._publisher.close(self._count())

    def _is_behind(self) -> bool:
        allowed = self._pipeline.allowed_age(self._standing.progress)
        return time.time() - self._caught_up >= allowed
