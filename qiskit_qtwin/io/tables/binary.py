"""Tables in binary files: NumPy, Parquet and LabVIEW's TDMS. Each is read in blocks of rows."""

import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from ...extras import need
from ..errors import reading
from .cells import parse_number
from .columns import (
    Column,
    counts_rows,
    distinct_titles,
    is_label_name,
    may_count_rows,
    name_key,
    named_column,
)
from .picking import listing
from .table import Table, table_of
from .text.layout import is_text_column

_SAMPLE_ROWS = 400


def _npy_blocks(file: IO[bytes], most_values: int) -> Iterator[np.ndarray]:
    version = np.lib.format.read_magic(file)
    if version == (1, 0):
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, by_column, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.kind not in "fiu" or not shape or not math.prod(shape):
        raise ValueError(f"it must hold real numbers, and has {dtype} {shape}")
    width = math.prod(shape[1:])
    step = max(most_values // width, 1)
    origin = file.tell()
    for start in range(0, shape[0], step):
        rows = min(step, shape[0] - start)
        if by_column:
            pieces = []
            for column in range(width):
                file.seek(origin + (column * shape[0] + start) * dtype.itemsize)
                pieces.append(file.read(rows * dtype.itemsize))
            data = b"".join(pieces)
        else:
            data = file.read(rows * width * dtype.itemsize)
        if len(data) < rows * width * dtype.itemsize:
            raise ValueError("it is cut short")
        block = np.frombuffer(data, dtype).reshape(
            rows, *shape[1:], order="F" if by_column else "C"
        )
        yield block.reshape(rows, -1).astype(np.float64)


def numpy_blocks(path: Path, most_values: int) -> Iterator[Table]:
    """Give the rows of a ``.npy``, or of a ``.npz`` with one array.

    Raises:
        ValueError: If it is damaged, or holds anything but real numbers.
    """
    with reading(path, "a NumPy array"), ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if file.read(2) == b"PK":
            archive = stack.enter_context(zipfile.ZipFile(file))
            if len(names := archive.namelist()) != 1:
                raise ValueError(f"expected one array, got {listing(names) or 'none'}")
            file = stack.enter_context(archive.open(names[0]))
        file.seek(0)
        for values in _npy_blocks(file, most_values):
            yield Table(str(path), values)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_nested(cells.type) or pa.types.is_duration(cells.type):
        return pa.array(cells.to_pandas().astype(str), pa.large_string())
    return cells.cast(pa.large_string()).fill_null("")


def _is_label(column: Column, cells: pa.Array) -> bool:
    sample = cells[:_SAMPLE_ROWS]
    if is_label_name(column.name):
        return True
    if not _is_number(cells.type):
        return is_text_column(_as_text(sample).to_pylist())
    return may_count_rows(column.name) and counts_rows(
        column, sample.cast(pa.float64(), safe=False).to_numpy(False)
    )


def _typed_blocks(
    source: str, columns: Sequence[Column], batches: Iterable[list[pa.Array]], label_names: set[str]
) -> Iterator[Table]:
    """Give tables of typed columns; the first rows tell measurements from labels."""
    measured: list[Column] = []
    labels: list[Column] = []
    start = 0
    for batch in batches:
        if not measured:
            for column, cells in zip(columns, batch, strict=True):
                is_label = column.name in label_names or _is_label(column, cells)
                (labels if is_label else measured).append(column)
            labels = distinct_titles(labels)
        if not measured:
            only = listing(column.title for column in labels)
            raise ValueError(f"{source} holds no columns of measurements, only {only}.")
        values = np.empty((len(batch[0]), len(measured)), order="F")
        faults = {}
        for index, column in enumerate(measured):
            cells = batch[column.position]
            if _is_number(cells.type):
                values[:, index] = cells.to_numpy(zero_copy_only=False)
                continue
            text = _as_text(cells).to_pylist()
            numbers = [parse_number(cell.strip(), None) for cell in text]
            values[:, index] = np.array(numbers, float)
            if None in numbers:
                row = numbers.index(None)
                faults[index] = (
                    f"{source}, row {start + row + 1}, column {column.name!r}: "
                    f"{text[row]!r} is not a plain number."
                )
        texts = [_as_text(batch[column.position]) for column in labels]
        table = table_of(source, values, measured, labels, texts)
        yield replace(table, faults=faults, notes=list(faults.values()))
        start += len(values)


def parquet_blocks(path: Path, most_values: int, text_columns: Sequence[str]) -> Iterator[Table]:
    """Give the rows of a Parquet file. The index of pandas is a label, whatever its name.

    Raises:
        ValueError: If it is damaged.
    """
    import pyarrow.parquet as pq

    with (
        reading(path, "Parquet"),
        pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file,
    ):
        schema = file.schema_arrow
        stored = (schema.pandas_metadata or {}).get("index_columns", [])
        names = ["index" if name == "__index_level_0__" else name.strip() for name in schema.names]
        rows = min(max(most_values // max(len(names), 1), _SAMPLE_ROWS), file.metadata.num_rows)
        if 0 < file.metadata.num_rows == rows:  # In one go, Arrow is twice as fast.
            parts = file.read().to_batches()
        else:
            parts = file.iter_batches(max(rows, 1))
        batches = (batch.columns for batch in parts if len(batch))
        columns = [named_column(position, name) for position, name in enumerate(names)]
        label_names = {name for name in stored if isinstance(name, str)}
        label_names |= {name for name in names if name_key(name) in map(name_key, text_columns)}
        yield from _typed_blocks(str(path), columns, batches, label_names)


def tdms_blocks(path: Path, most_values: int, group_name: str | None) -> Iterator[Table]:
    """Give the scaled channels of a TDMS file, with their units and times.

    Channels of all groups stand side by side if they have the same length and rate. Otherwise
    those that hold the most values are read, and a note names the rest.

    Raises:
        ValueError: If it is damaged, cut short, or has no such group.
    """
    nptdms = need("nptdms", "tables")
    with reading(path, "TDMS"), nptdms.TdmsFile.open(path) as file:
        groups = [group for group in file.groups() if group_name in (None, group.name)]
        if not groups and group_name:
            has = listing(group.name for group in file.groups())
            raise ValueError(f"{path} has no group {group_name!r}; it has {has}.")
        every = [channel for group in groups for channel in group.channels() if len(channel)]
        if not every:
            return
        # A channel of times has no rate of its own, so it goes with any of its length.
        clocks = [(len(channel), channel.properties.get("wf_increment")) for channel in every]
        length, interval = max(clocks, key=lambda clock: clock[0] * clocks.count(clock))
        fits = [clock in ((length, interval), (length, None)) for clock in clocks]
        channels = [channel for channel, fit in zip(every, fits, strict=True) if fit]
        notes = []
        if others := [c.path for c, fit in zip(every, fits, strict=True) if not fit]:
            notes.append(
                f"{path}: {listing(others)} differ in length or rate, so they were left out. "
                f"To read one group, name it as {path}::GROUP."
            )
        if file.file_status.incomplete_final_segment:
            notes.append(f"{path} ends within a segment; the rows before that were read.")
        plain = [channel.name for channel in channels]
        columns = [
            named_column(
                position,
                f"{channel.group_name}/{channel.name}"
                if plain.count(channel.name) > 1
                else channel.name,
                str(channel.properties.get("unit_string", "")),
            )
            for position, channel in enumerate(channels)
        ]
        add_time = interval is not None and not any(map(is_label_name, plain))
        columns += [Column(len(columns), "Time", "s")] * add_time
        origin = channels[0].properties.get("wf_start_offset", 0.0)
        step = max(most_values // len(channels), _SAMPLE_ROWS)

        def batch(start: int) -> list[pa.Array]:
            cells = [pa.array(channel.read_data(start, step)) for channel in channels]
            if add_time:
                times = origin + interval * np.arange(start, start + len(cells[0]))
                cells.append(pa.array(times.round(12)))
            return cells

        for table in _typed_blocks(str(path), columns, map(batch, range(0, length, step)), set()):
            yield replace(table, notes=notes + table.notes)
            notes = []
