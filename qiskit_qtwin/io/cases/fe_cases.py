"""FE results as the fields of some cases."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..fe_results import FEResults
from ..fe_results.reading import read_mesh, read_quantities
from ..tables.table import Table
from .id_spellings import in_one_spelling
from .pairing import Rows, kind_of_id


def read_results(
    path: str | PathLike[str],
    field: str | Sequence[str] | None,
    mesh: str | PathLike[str] | None,
    for_sensors: Sequence[str] = (),
) -> tuple[FEResults, FEResults]:
    """Return the results that ``field`` asks for, and the same with ``for_sensors`` too."""
    results, names = read_quantities(path, field, for_sensors)
    if mesh:
        node_ids, found = read_mesh(mesh)
        results = results.on_mesh(node_ids, found)
    return results.select(names), results


def table_of(results: FEResults, source: str) -> Table:
    """Return a row for each case, with columns such as ``UX_17``."""
    values = results.values.reshape(len(results.values), -1)
    return Table(source, values, results.column_names, units=results.column_units())


def origins_of(results: FEResults) -> pd.MultiIndex:
    """Return the file of each case, and its step there."""
    files = pd.Series(results.files)
    return pd.MultiIndex.from_arrays([files + ", step", files.groupby(files).cumcount() + 1])


def _by_file(results: FEResults, theirs: pd.Index) -> pd.Index | None:
    """Return the files' names, or the one number that differs between them, if these are ids."""
    paths = [Path(file) for file in results.files]
    numbers = pd.DataFrame([map(float, re.findall(r"\d+", path.stem)) for path in paths])
    varying = [pd.Index(column) for _, column in numbers.items() if column.is_unique]
    names = [pd.Index([path.stem for path in paths]), pd.Index([path.name for path in paths])]
    for ours in names + (varying if len(varying) == 1 else []):
        listed, spelled = in_one_spelling(theirs, ours, are_times=False)
        if ours.is_unique and spelled.isin(listed).any():
            are_numbers = spelled.dtype.kind in "iuf" and len(listed) == len(paths)
            # Files may count from 0 and the table from 1.
            if are_numbers and {spelled.min(), listed.min()} == {0, 1}:
                shifted = spelled + (listed.min() - spelled.min())
                return shifted if shifted.isin(listed).all() else ours
            return ours
    return None


def _by_step_number(count: int, theirs: pd.Index) -> pd.Index | None:
    """Return the steps' numbers from 0 or from 1, if the table lists those very ones."""
    for first in (0, 1):
        listed, ours = in_one_spelling(theirs, pd.Index(np.arange(count) + first), are_times=False)
        if len(listed) == count and ours.isin(listed).all():
            return ours
    return None


def _by_time(times: np.ndarray, theirs: pd.Index) -> pd.Index | None:
    """Return the steps' times, unless they may be no times on the table's clock."""
    listed, ours = in_one_spelling(theirs, pd.Index(times), are_times=True)
    if not ours.is_unique or ours.hasnans:
        return None
    shared = ours.isin(listed).sum()
    fewest = min(len(ours), len(listed))
    # A static analysis gives its steps the times 1, 2, 3 and so on.
    may_be_count = np.array_equal(np.diff(times), np.ones(len(times) - 1))
    is_clock = shared == fewest or (2 * shared > fewest and not may_be_count)
    return pd.Index(times) if is_clock else None


def rows_of(results: FEResults, source: str, sensors: Rows) -> Rows:
    """Return the cases, with whichever ids of the sensors' table they can be known by.

    These are the ids that the files state; or their names, if they hold a case each; or else the
    steps' times or numbers.
    """
    count = len(results.files)
    stated = pd.Index(results.case_ids, dtype=object)
    ids = {}
    for name, theirs in sensors.ids.items():
        kind = kind_of_id(name)
        ways = []
        if kind == "time":
            ways.append(_by_time(results.times, theirs))
        elif name != "index" and len(stated) and stated.is_unique:
            ways.append(stated)
        elif name != "index":
            ways.append(_by_file(results, theirs) if kind == "case" else None)
            ways.append(_by_step_number(count, theirs))
        if found := [ours for ours in ways if ours is not None]:
            ids[name] = found[0]
    return Rows(source, ids, np.zeros(count, bool))
