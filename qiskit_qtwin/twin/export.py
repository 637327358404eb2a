"""A twin's predictions as files, and its doubts as sentences."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..io.fe_results.mesh import write_series
from ..io.outputs import check_writable
from ..io.tables import check_table_output, write_table
from .regressor import QMLPRegressor
from .trust import Assessment


def check_output(path: Path, twin: QMLPRegressor) -> None:
    """Fail now if ``write_fields`` would refuse this path."""
    if path.suffix.lower() != ".pvd":
        return check_table_output(path)
    if twin.mesh_ is None:
        raise ValueError("A ParaView series needs a mesh; fit on FE results, or with --mesh.")
    check_writable(path)


def _seconds(labels: pd.DataFrame, count: int) -> np.ndarray:
    """The first column of labels that keeps rising, as seconds; or else the row numbers."""
    for _, column in labels.items():
        if column.dtype.kind not in "fi":
            stamps = pd.to_datetime(column, errors="coerce", format="ISO8601", utc=True)
            column = (stamps - stamps.iloc[0]).dt.total_seconds()
        if column.notna().all() and column.is_monotonic_increasing and column.is_unique:
            return column.to_numpy(float)
    return np.arange(count)


def write_fields(path: Path, twin: QMLPRegressor, fields: np.ndarray, labels: pd.DataFrame) -> None:
    """Write a row for each reading: a table, or with the ending ``.pvd`` a series for ParaView."""
    rows = fields.reshape(len(fields), -1)
    if path.suffix.lower() == ".pvd" and twin.mesh_:
        write_series(path, twin.mesh_, rows, _seconds(labels, len(rows)))
    else:
        write_table(path, rows, twin.output_labels(), labels)


def notes_on(twin: QMLPRegressor, assessed: Assessment) -> list[str]:
    """A sentence on each dead channel, on empty rows, and on the unusual readings."""
    names, count, empty = twin.channel_labels(), len(assessed.dead), assessed.dead.all(axis=1)
    notes = [
        f"{name} is missing in {rows:,} of {count:,} readings; they are predicted from the rest."
        for name, rows in zip(names, assessed.dead[~empty].sum(axis=0), strict=True)
        if rows
    ]
    if empty.any():
        notes.append(f"{empty.sum():,} rows have no reading at all; their outputs are NaN.")
    if assessed.unusual.any():
        suspects = np.bincount(assessed.suspect[assessed.suspect >= 0], minlength=1)
        blamed = (
            f" In {suspects.max():,} the suspect is {names[suspects.argmax()]}."
            * suspects.any().item()
        )
        notes.append(
            f"{assessed.unusual.sum():,} of {count:,} readings are unlike the training data, "
            f"first row {assessed.unusual.argmax() + 1}.{blamed}"
        )
    return notes
