"""What was doubtful in a file's readings, counted block by block and told in sentences."""

from collections.abc import Sequence

import numpy as np

from ...io.tables.joining import MOST_NOTES
from ..uncertainty.assessment import Assessment


class _Flagged:
    """Counts the readings with one kind of flag, and the channels named for them."""

    def __init__(self, channels: int) -> None:
        self.count = 0
        self.first_row = 0
        self.by_channel = np.zeros(channels, int)

    def add(self, flags: np.ndarray, named: np.ndarray, rows_before: int) -> None:
        if flags.any() and not self.count:
            self.first_row = rows_before + int(flags.argmax()) + 1
        self.count += int(flags.sum())
        self.by_channel += np.bincount(named[named >= 0], minlength=len(self.by_channel))


class Tally:
    """Counts what is doubtful in a file's readings.

    Args:
        channels: The channels' names.
        temperatures: The names of the columns that follow them in a reading.

    Attributes:
        rows: The readings so far.
        empty: Those with no value at all.
    """

    def __init__(self, channels: Sequence[str], temperatures: Sequence[str] = ()) -> None:
        self.rows = 0
        self.empty = 0
        self._channels = channels
        self._columns = [*channels, *temperatures]
        self._missing = np.zeros(len(self._columns), int)
        self._unusual = _Flagged(len(channels))
        self._changed = _Flagged(len(channels))
        self._changed_squares = np.zeros(len(channels))
        self._changed_values = np.zeros(len(channels), int)
        self._notes: list[str] = []
        self._more_notes = 0

    def add_notes(self, notes: Sequence[str]) -> None:
        """Take in a reader's notes; past the first few they are only counted."""
        kept = notes[: MOST_NOTES - len(self._notes)]
        self._notes += kept
        self._more_notes += len(notes) - len(kept)

    def add(self, readings: np.ndarray, assessed: Assessment) -> None:
        """Take in the next readings, and their assessment."""
        empty = assessed.dead.all(axis=1)
        self.empty += int(empty.sum())
        self._missing += np.isnan(readings[~empty]).sum(axis=0)
        self._unusual.add(assessed.unusual, assessed.suspect, self.rows)
        self._changed.add(assessed.changed, assessed.changed_channel, self.rows)
        scores = assessed.scores[assessed.changed]
        self._changed_squares += np.nansum(scores**2, axis=0)
        self._changed_values += np.isfinite(scores).sum(axis=0)
        self.rows += len(readings)

    def warnings(self) -> list[str]:
        """Return a sentence on each odd line and dead channel, and on each kind of flagged row."""
        notes = list(self._notes)
        if self._more_notes:
            notes.append(f"There are {self._more_notes:,} more such lines.")
        notes += [
            f"{name} is missing in {rows:,} of {self.rows:,} readings; "
            "they are predicted from the rest."
            for name, rows in zip(self._columns, self._missing, strict=True)
            if rows
        ]
        if self.empty:
            notes.append(f"{self.empty:,} rows have no reading at all; their outputs are NaN.")
        if self._unusual.count:
            notes.append(self._on_unusual())
        if self._changed.count:
            notes.append(self._on_change())
        return notes

    def _on_unusual(self) -> str:
        suspects = self._unusual.by_channel
        blame = f" In {suspects.max():,} the suspect is {self._channels[int(suspects.argmax())]}."
        return (
            f"{self._unusual.count:,} of {self.rows:,} readings are unlike the training data, "
            f"first row {self._unusual.first_row}.{blame if suspects.any() else ''}"
        )

    def _on_change(self) -> str:
        channel = int(self._changed.by_channel.argmax())
        size = np.sqrt(self._changed_squares[channel] / max(self._changed_values[channel], 1))
        return (
            f"The structure or a sensor has changed: the log no longer fits the model in "
            f"{self._changed.count:,} of {self.rows:,} readings, first row "
            f"{self._changed.first_row}. It shows most in {self._channels[channel]}, whose "
            f"residuals there are {size:.1f} times their usual size."
        )
