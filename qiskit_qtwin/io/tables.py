"""Reading and writing tables, in the format that the file's ending names."""

import csv
import glob
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from .atomic import atomic_path, check_writable
from .table import Table, name_key
from .text_table import parse_text_table

MAX_TEXT_BYTES = 2 << 30
_OUTPUT_SEPARATORS = {".csv": ",", ".tsv": "\t", ".npy": ""}


def natural_order(path: Path) -> list[str | int]:
    """A sort key by which ``10.csv`` follows ``9.csv``."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def find_files(pattern: str | PathLike[str]) -> list[Path]:
    """The file of that name, or else those that match it as a wildcard pattern.

    Raises:
        FileNotFoundError: If there is none.
    """
    if Path(pattern).exists():
        return [Path(pattern)]
    if not (paths := sorted(map(Path, glob.glob(str(pattern))), key=natural_order)):
        raise FileNotFoundError(f"There is no file {pattern}.")
    return paths


def _read_numpy(path: Path) -> Table:
    try:
        loaded = np.load(path, mmap_mode="r")
        if not isinstance(loaded, np.ndarray):
            if len(loaded.files) != 1:
                raise ValueError(f"expected one array, got {', '.join(loaded.files) or 'none'}")
            loaded = loaded[loaded.files[0]]
    except Exception as error:  # NumPy passes on whatever zipfile, zlib and its own parser raise.
        reason = str(error).split(". ")[0]
        raise ValueError(f"{path} is not a readable NumPy array ({reason}).") from error
    if loaded.dtype.kind not in "fiu" or not loaded.ndim or not loaded.size:
        raise ValueError(f"{path} must hold real numbers; it has {loaded.dtype} {loaded.shape}.")
    return Table(str(path), np.array(loaded, dtype=np.float64).reshape(len(loaded), -1))


def read_table(path: str | PathLike[str]) -> Table:
    """Read ``.npy``, ``.npz`` with one array, or delimited text. The first axis is the cases.

    Raises:
        ValueError: If the file is no table of numbers, or is text of over 2 GiB.
    """
    path = Path(path)
    if path.suffix.lower() in (".npy", ".npz"):
        return _read_numpy(path)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is over the 2 GiB limit for text tables; save it as .npy.")
    return parse_text_table(path.read_bytes(), str(path))


def _stack(tables: list[Table]) -> pd.DataFrame:
    first = tables[0]
    alike = [table.channels(first.names, first.values.shape[1]) for table in tables[1:]]
    return pd.concat([table.complete() for table in (first, *alike)], ignore_index=True)


def _check_rows_agree(sensors: Table, fields: Table) -> None:
    if len(sensors.values) != len(fields.values):
        raise ValueError(
            f"{sensors.source} has {len(sensors.values):,} rows and {fields.source} has "
            f"{len(fields.values):,}; each case needs one row in both."
        )
    theirs = {name_key(name): column for name, column in fields.labels.items()}
    for name, ours in sensors.labels.items():
        other = theirs.get(name_key(name), ours)
        # The same labels in another order are proof; other spellings of them prove nothing.
        if not ours.equals(other) and set(ours) == set(other):
            raise ValueError(
                f"{sensors.source} and {fields.source} list their cases in different orders; "
                f"sort both by {name!r}."
            )


def read_cases(
    sensors: str | PathLike[str],
    fields: str | PathLike[str],
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sensor readings and their fields, row by row.

    Args:
        sensors: A table, or a wildcard pattern of several that are stacked.
        fields: The same for the fields. If they are the same files, no input is also an output.
        inputs: Names or patterns of the sensor columns; by default all.
        outputs: Names or patterns of the field columns; by default all.

    Raises:
        ValueError: If a value is missing or unreadable, or the rows do not pair up.
    """
    sensor_paths, field_paths = find_files(sensors), find_files(fields)
    sensor_tables = [read_table(path) for path in sensor_paths]
    if [path.resolve() for path in sensor_paths] == [path.resolve() for path in field_paths]:
        if not inputs:
            raise ValueError("Sensors and fields are in the same file, so name the input columns.")
        taken = sensor_tables[0].matching(inputs).names or ()
        field_tables = [sensor_tables[0].matching(outputs, without=taken), *sensor_tables[1:]]
    else:
        field_tables = [read_table(path) for path in field_paths]
        field_tables[0] = field_tables[0].matching(outputs)
    sensor_tables[0] = sensor_tables[0].matching(inputs)
    if len(sensor_tables) == len(field_tables):
        for pair in zip(sensor_tables, field_tables, strict=True):
            _check_rows_agree(*pair)
    return _stack(sensor_tables), _stack(field_tables)


def check_table_output(path: str | PathLike[str]) -> None:
    """Fail now if ``write_table`` would refuse this path.

    Raises:
        ValueError: If its ending is unknown.
    """
    if Path(path).suffix.lower() not in _OUTPUT_SEPARATORS:
        raise ValueError(f"Cannot write {path}: use the ending {', '.join(_OUTPUT_SEPARATORS)}.")
    check_writable(path)


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def write_table(
    path: str | PathLike[str],
    values: np.ndarray,
    names: Sequence[str],
    labels: pd.DataFrame | None = None,
) -> None:
    """Write ``values`` atomically. Text has a header, ``labels`` first, and ten digits."""
    check_table_output(path)
    separator = _OUTPUT_SEPARATORS[Path(path).suffix.lower()]
    labels = pd.DataFrame() if labels is None else labels.astype(object).fillna("")
    with atomic_path(path) as draft:
        if not separator:
            with draft.open("wb") as binary:
                np.save(binary, values)
            return
        with draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerow(map(_as_text, [*labels, *names]))
            writer = csv.writer(
                file, delimiter=separator, lineterminator=separator, quoting=csv.QUOTE_NONNUMERIC
            )
            leading, template = labels.to_numpy(), separator.join(["%.10g"] * len(names)) + "\r\n"
            for index, row in enumerate(values):
                if leading.size:
                    writer.writerow(map(_as_text, leading[index]))
                file.write(template % tuple(row.tolist()))
