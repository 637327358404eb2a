"""Several tables of the same columns, one under the other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..tables.table import Table
from .case_set import Side
from .pairing import Pairs, Rows, have_unique_ids, pair_rows


def alike(
    tables: Sequence[Table], patterns: Sequence[str], without: Sequence[str] = ()
) -> list[Table]:
    """Return tables with the columns picked in the first, each in the first unit stated for it."""
    first = tables[0].matching(patterns, without=without)
    converted = [first]
    units = dict(first.units)
    for table in tables[1:]:
        converted.append(table.channels(first.names, first.values.shape[1], units))
        units = converted[-1].units | units
    return converted


def stack(tables: Sequence[Table], rows: np.ndarray, allow_missing: bool) -> Side:
    """Return some rows of tables that are alike, by their indices in the whole stack."""
    starts = np.cumsum([0, *(len(table.values) for table in tables)])
    used = np.sort(rows)
    frames = []
    words = []
    numbers = []
    for table, start, stop in zip(tables, starts, starts[1:], strict=False):
        own = used[slice(*np.searchsorted(used, [start, stop]))] - start
        numbers.append(own + 1 if table.lines is None else table.lines[own])
        words.append(f"{table.source}, {'row' if table.lines is None else 'line'}")
        taken = table if len(own) == len(table.values) else table.take_rows(own)
        frames.append(taken.complete(allow_missing=allow_missing))
    units = {name: unit for table in reversed(tables) for name, unit in table.units.items()}
    files = pd.Categorical(words).repeat([len(own) for own in numbers])
    side = Side(
        pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0],
        {name: units[name] for name in tables[0].names or () if name in units},
        pd.MultiIndex.from_arrays([files, np.concatenate(numbers)]),
    )
    return side if np.array_equal(used, rows) else side.take(np.searchsorted(used, rows))


def pair_tables(sensors: Sequence[Table], fields: Sequence[Table]) -> Pairs:
    """Pair rows file by file if there are as many on both sides, and each counts anew."""
    all_sensors = Rows.of(sensors)
    all_fields = Rows.of(fields)
    is_one_stack = len(sensors) != len(fields) or len(sensors) == 1
    if is_one_stack or have_unique_ids(all_sensors, all_fields):
        return pair_rows(all_sensors, all_fields)
    sensor_rows = []
    field_rows = []
    notes: list[str] = []
    sensor_start = field_start = 0
    for ours, theirs in zip(sensors, fields, strict=True):
        pairs = pair_rows(Rows.of([ours]), Rows.of([theirs]))
        sensor_rows.append(pairs.sensor_rows + sensor_start)
        field_rows.append(pairs.field_rows + field_start)
        notes += pairs.notes
        sensor_start += len(ours.values)
        field_start += len(theirs.values)
    return Pairs(np.concatenate(sensor_rows), np.concatenate(field_rows), tuple(notes))
