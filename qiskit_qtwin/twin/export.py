"""A twin's predictions for a file of readings, written block by block, and its doubts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..io.fe_results.series import SeriesWriter, series_writer
from ..io.tables import Table, check_table_output, read_blocks, table_writer
from ..io.tables.joining import MOST_NOTES
from ..io.tables.results_file import unless_watched
from ..io.tables.writing import RowWriter
from .channel_reader import ChannelReader
from .regressor import QMLPRegressor
from .uncertainty.assessment import Assessment

# A block's fields take 16 MB at most, and the network's activations about as much.
_VALUES_AT_ONCE = 1 << 21
_MOST_ROWS_AT_ONCE = 4096
_FEWEST_ROWS_AT_ONCE = 16


def rows_at_once(twin: QMLPRegressor) -> int:
    """Return how many readings to predict in one call, for speed in little memory."""
    rows = _VALUES_AT_ONCE // len(twin.output_labels())
    return min(max(rows, _FEWEST_ROWS_AT_ONCE), _MOST_ROWS_AT_ONCE)


def check_output(path: Path, twin: QMLPRegressor) -> None:
    """Fail now if the twin's fields cannot be written in the format that ``path`` names.

    Raises:
        ValueError: If its ending is unknown, or is ``.pvd`` and the twin has no mesh.
    """
    if path.suffix.lower() != ".pvd":
        check_table_output(path)
    elif twin.mesh_ is None:
        raise ValueError("A ParaView series needs a mesh; fit on FE results, or with --mesh.")


class _TimedSeries:
    """Writes a ParaView series whose times are the first label that rises in the first rows."""

    def __init__(self, series: SeriesWriter) -> None:
        self._series = series
        self._label: str | None = None
        self._origin: pd.Timestamp | None = None
        self._has_begun = False

    def append(self, values: np.ndarray, labels: pd.DataFrame) -> None:
        ids = Table("", values, labels=labels).ids()
        if not self._has_begun:
            self._has_begun = True
            self._label = next((name for name, index in ids.items() if _rises(index)), None)
        index = ids.get(self._label or "")
        if isinstance(index, pd.DatetimeIndex):
            self._origin = self._origin or index[0]
            index = (index - self._origin).total_seconds()
        self._series.append(values, None if index is None or index.dtype.kind == "O" else index)


def _rises(index: pd.Index) -> bool:
    return index.dtype.kind != "O" and index.is_monotonic_increasing and index.is_unique


@dataclass(frozen=True)
class _WithDerived:
    """Writes each row followed by what is derived from it, such as von Mises stress."""

    table: RowWriter
    extend: Callable[[np.ndarray], np.ndarray]

    def append(self, values: np.ndarray, labels: pd.DataFrame) -> None:
        self.table.append(self.extend(values), labels)


@contextmanager
def _field_writer(
    path: Path, twin: QMLPRegressor, *, half_widths: bool = False
) -> Iterator[RowWriter]:
    check_output(path, twin)
    layout = twin.layout_
    if path.suffix.lower() == ".pvd" and twin.mesh_ is not None:
        with series_writer(path, twin.mesh_, layout, half_widths=half_widths) as series:
            yield _TimedSeries(series)
        return
    # An array has no names, so it keeps exactly the twin's outputs.
    derived = [] if path.suffix.lower() == ".npy" else layout.derived_labels
    extend = layout.with_derived_half_widths if half_widths else layout.with_derived
    with unless_watched(path), table_writer(path, twin.output_labels() + derived) as writer:
        yield _WithDerived(writer, extend) if derived else writer


class Tally:
    """Counts what is doubtful in a file's readings.

    Attributes:
        rows: The readings so far.
        empty: Those with no value at all.
    """

    def __init__(self, channels: Sequence[str]) -> None:
        self.rows = 0
        self.empty = 0
        self._channels = channels
        self._dead = np.zeros(len(channels), int)
        self._suspects = np.zeros(len(channels), int)
        self._unusual = 0
        self._first_unusual = 0
        self._notes: list[str] = []
        self._more_notes = 0

    def add_notes(self, notes: Sequence[str]) -> None:
        """Take in a reader's notes; past the first few they are only counted."""
        kept = notes[: MOST_NOTES - len(self._notes)]
        self._notes += kept
        self._more_notes += len(notes) - len(kept)

    def add(self, assessed: Assessment) -> None:
        """Take in the next readings."""
        empty = assessed.dead.all(axis=1)
        self.empty += int(empty.sum())
        self._dead += assessed.dead[~empty].sum(axis=0)
        suspects = assessed.suspect[assessed.suspect >= 0]
        self._suspects += np.bincount(suspects, minlength=len(self._channels))
        if assessed.unusual.any() and not self._unusual:
            self._first_unusual = self.rows + int(assessed.unusual.argmax()) + 1
        self._unusual += int(assessed.unusual.sum())
        self.rows += len(assessed.dead)

    def warnings(self) -> list[str]:
        """Return a sentence on each odd line and dead channel, and on empty and unusual rows."""
        notes = list(self._notes)
        if self._more_notes:
            notes.append(f"There are {self._more_notes:,} more such lines.")
        notes += [
            f"{name} is missing in {rows:,} of {self.rows:,} readings; "
            "they are predicted from the rest."
            for name, rows in zip(self._channels, self._dead, strict=True)
            if rows
        ]
        if self.empty:
            notes.append(f"{self.empty:,} rows have no reading at all; their outputs are NaN.")
        if self._unusual:
            suspect = self._channels[int(self._suspects.argmax())]
            blame = f" In {self._suspects.max():,} the suspect is {suspect}."
            notes.append(
                f"{self._unusual:,} of {self.rows:,} readings are unlike the training data, "
                f"first row {self._first_unusual}.{blame if self._suspects.any() else ''}"
            )
        return notes


@dataclass(frozen=True)
class FilePrediction:
    """A twin's predictions for a file, in memory that does not grow with its rows.

    Attributes:
        twin: The model.
        path: The table of readings.
        reader: Turns its columns into the twin's readings.
        fault_codes: Numbers that mean a missing value, besides the logger's own.
        coverage: That of the intervals, or None for none.
    """

    twin: QMLPRegressor
    path: Path
    reader: ChannelReader
    fault_codes: Sequence[float] = ()
    coverage: float | None = None

    def run(self, output: Path | None = None, intervals: Path | None = None) -> Tally:
        """Predict every row; the files appear only if all of them succeed.

        Args:
            output: For the fields: a ``.csv``, ``.tsv``, ``.npy``, or ``.pvd`` for ParaView.
            intervals: The same for the half-widths.

        Raises:
            ValueError: If the file lacks a channel, has other units, or holds no reading at all.
        """
        tally = Tally(self.twin.channel_labels())
        step = rows_at_once(self.twin)
        with ExitStack() as stack:
            fields = output and stack.enter_context(_field_writer(output, self.twin))
            widths = intervals and stack.enter_context(
                _field_writer(intervals, self.twin, half_widths=True)
            )
            for table in read_blocks(self.path, fault_codes=self.fault_codes):
                tally.add_notes(table.notes)
                readings = self.reader.read(table)
                for start in range(0, len(readings), step):
                    rows = readings[start : start + step]
                    labels = table.labels.iloc[start : start + step]
                    assessed = self.twin.assess(rows, self.coverage)
                    tally.add(assessed)
                    if fields:
                        fields.append(assessed.field.reshape(len(rows), -1), labels)
                    if widths:
                        widths.append(assessed.half_width.reshape(len(rows), -1), labels)
            if tally.empty == tally.rows:
                cause = tally.warnings()[0]
                raise ValueError(f"{self.path} has no reading of the model's channels. {cause}")
        return tally
