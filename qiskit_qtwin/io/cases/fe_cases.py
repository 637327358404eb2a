"""FE results as the fields of some cases."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..fe_results import FEResults
from ..fe_results.reading import read_mesh, read_quantities
from ..fe_results.virtual_sensors import QUANTITIES
from ..tables.columns import label_kind
from ..tables.table import Table
from .pairing import Rows


def read_results(
    path: str | PathLike[str],
    field: str | Sequence[str] | None,
    mesh: str | PathLike[str] | None,
    *,
    for_sensors: bool,
) -> tuple[FEResults, FEResults]:
    """Return the results that ``field`` asks for, and those that sensors are derived from."""
    results, names = read_quantities(path, field, QUANTITIES if for_sensors else ())
    if mesh:
        results = results.on_mesh(*read_mesh(mesh))
    return results.select(names), results


def table_of(results: FEResults, source: str) -> Table:
    """Return a row for each case, with columns such as ``UX_17``."""
    values = results.values.reshape(len(results.values), -1)
    return Table(source, values, results.column_names, units=results.column_units())


def origins_of(results: FEResults) -> pd.MultiIndex:
    """Return the file of each case, and its step there."""
    files = pd.Series(results.files)
    return pd.MultiIndex.from_arrays([files + ", step", files.groupby(files).cumcount() + 1])


def rows_of(results: FEResults, source: str, sensors: Rows) -> Rows:
    """Return the cases, with whichever ids of the sensors' table they can be known by.

    Files that hold a case each are known by their names, or by the one number that differs between
    these. Steps are known by their numbers or times, but only if the table lists those very ones.
    """
    count = len(results.files)
    paths = [Path(file) for file in results.files]
    by_file = []
    if len(set(paths)) == count:
        by_file = [pd.Index([path.stem for path in paths]), pd.Index([path.name for path in paths])]
        numbers = pd.DataFrame([map(float, re.findall(r"\d+", path.stem)) for path in paths])
        varying = [pd.Index(column) for _, column in numbers.items() if column.is_unique]
        by_file += varying if len(varying) == 1 else []
    by_step = [pd.Index(results.times), pd.Index(np.arange(count)), pd.Index(np.arange(count) + 1)]
    ids = {}
    for name, theirs in sensors.ids.items():
        kind = label_kind(name)
        for ours in by_file if kind == "case" else ():
            # Files may count from 0 and the table from 1.
            numeric = ours.dtype.kind == "f" and theirs.dtype.kind in "iuf" and len(theirs) == count
            if ours.is_unique and ours.isin(theirs).any():
                shift = theirs.min() - ours.min() if numeric else 0
                ids[name] = ours + shift if shift and (ours + shift).isin(theirs).all() else ours
                break
        else:
            for ours in by_step[:1] if kind == "time" else by_step[1:] if kind == "case" else ():
                if ours.is_unique and ours.isin(theirs).all() and len(theirs) == count:
                    ids[name] = ours
    return Rows(source, ids, np.zeros(count, bool))
