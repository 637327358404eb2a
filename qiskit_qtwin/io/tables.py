"""Reading and writing tables, in the format that the file's ending names."""

import csv
import glob
import re
import zipfile
import zlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..extras import need
from .atomic import atomic_path, check_writable
from .table import Table
from .text_table import decode, parse_text_table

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


def _read_packed(path: Path) -> str:
    """A spreadsheet's or a Parquet file's cells as CSV, or the text in a zip file."""
    ending = path.suffix.lower()
    if ending == ".parquet":
        need("pyarrow", "tables")
        table = pd.read_parquet(path)
        return table.to_csv(index=not isinstance(table.index, pd.RangeIndex))
    if ending == ".xlsx":
        need("openpyxl", "tables")
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
        return max(sheets.values(), key=lambda sheet: sheet.size).to_csv(header=False, index=False)
    with zipfile.ZipFile(path) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
        if len(files) != 1 or files[0].file_size > MAX_TEXT_BYTES:
            raise ValueError(f"expected one table of up to 2 GiB in it, got {len(files)} files")
        return decode(archive.read(files[0]), str(path))


def read_table(path: str | PathLike[str]) -> Table:
    """Read a table whose rows are cases.

    It may be delimited text, TOA5 and catman included; such text in a ``.zip``; the largest sheet
    of an ``.xlsx``; ``.parquet``; or ``.npy``, or ``.npz`` with one array.

    Raises:
        ValueError: If the file is no table of numbers, or is text of over 2 GiB.
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.suffix.lower() in (".npy", ".npz"):
        return _read_numpy(path)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is over the 2 GiB limit for tables; save it as .npy.")
    if path.suffix.lower() not in (".zip", ".xlsx", ".parquet"):
        return parse_text_table(decode(path.read_bytes(), str(path)), str(path))
    try:
        text = _read_packed(path)
    except (ValueError, KeyError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as {path.suffix} ({error}).") from error
    return parse_text_table(text, str(path))


def check_table_output(path: str | PathLike[str]) -> None:
    """Fail now if ``write_table`` would refuse this path.

    Raises:
        ValueError: If its ending is unknown.
    """
    if Path(path).suffix.lower() not in _OUTPUT_SEPARATORS:
        raise ValueError(f"Cannot write {path}: use the ending {', '.join(_OUTPUT_SEPARATORS)}.")
    check_writable(path)


def as_text(cell: object) -> object:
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
            csv.writer(file, delimiter=separator).writerow(map(as_text, [*labels, *names]))
            writer = csv.writer(
                file, delimiter=separator, lineterminator=separator, quoting=csv.QUOTE_NONNUMERIC
            )
            leading, template = labels.to_numpy(), separator.join(["%.10g"] * len(names)) + "\r\n"
            for index, row in enumerate(values):
                if leading.size:
                    writer.writerow(map(as_text, leading[index]))
                file.write(template % tuple(row.tolist()))
