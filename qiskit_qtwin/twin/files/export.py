"""A twin's predictions for a file of readings, written block by block."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ...io.fe_results.series import SeriesWriter, series_writer
from ...io.tables import Table, check_table_output, read_blocks, table_writer
from ...io.tables.results_file import unless_watched
from ...io.tables.writing import RowWriter
from ..regressor import QMLPRegressor
from .channel_reader import ChannelReader
from .tally import Tally

# A block's fields take 16 MB at most, and the network's activations about as much.
_VALUES_AT_ONCE = 1 << 21
_MOST_ROWS_AT_ONCE = 4096
_FEWEST_ROWS_AT_ONCE = 16
_STATISTIC = "change_statistic"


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

    def run(
        self,
        output: Path | None = None,
        intervals: Path | None = None,
        residuals: Path | None = None,
    ) -> Tally:
        """Predict every row; the files appear only if all of them succeed.

        Args:
            output: For the fields: a ``.csv``, ``.tsv``, ``.npy``, or ``.pvd`` for ParaView.
            intervals: The same for the half-widths.
            residuals: A table for each channel's residual, in its own unit, and last for the
                control chart's statistic, which passes 1 where the log has changed.

        Returns:
            What was doubtful in the readings.

        Raises:
            ValueError: If the file lacks a channel, has other units, or holds no reading at all.
        """
        channels = self.twin.channel_labels()
        tally = Tally(channels, self.twin.input_labels()[len(channels) :])
        chart = None
        step = rows_at_once(self.twin)
        with ExitStack() as stack:
            checks = None
            if residuals:
                stack.enter_context(unless_watched(residuals))
                checks = stack.enter_context(table_writer(residuals, [*channels, _STATISTIC]))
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
                    assessed = self.twin.assess(rows, self.coverage, chart=chart)
                    chart = assessed.chart
                    tally.add(rows, assessed)
                    if checks:
                        checks.append(np.c_[assessed.residuals, assessed.change_statistic], labels)
                    if fields:
                        fields.append(assessed.field.reshape(len(rows), -1), labels)
                    if widths:
                        widths.append(assessed.half_width.reshape(len(rows), -1), labels)
            if tally.empty == tally.rows:
                cause = tally.warnings()[0]
                raise ValueError(f"{self.path} has no reading of the model's channels. {cause}")
        return tally
