"""Reading and writing tables, in the format that the file's ending names."""

import csv
import zipfile
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from ...extras import MissingExtra, need
from ..outputs import atomic_path, check_writable
from .columns import table_of
from .table import Table
from .text_layout import TextLayout
from .text_table import decode, parse_text_table

MAX_TEXT_BYTES = 2 << 30
_OUTPUT_SEPARATORS = {".csv": ",", ".tsv": "\t", ".npy": ""}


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


def _parquet(path: Path) -> pd.DataFrame:
    need("pyarrow", "tables")
    frame = pd.read_parquet(path)
    if frame.empty:
        raise ValueError("it holds no rows")
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _spreadsheet(path: Path) -> str:
    """The largest sheet as CSV, since it may have a title, units and typed numbers too."""
    need("python_calamine", "tables")
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    return max(sheets.values(), key=lambda sheet: sheet.size).to_csv(header=False, index=False)


def _zipped(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
        if len(files) != 1 or files[0].file_size > MAX_TEXT_BYTES:
            raise ValueError(f"expected one table of up to 2 GiB in it, got {len(files)} files")
        return decode(archive.read(files[0]), str(path))


_PACKED: dict[str, Callable[[Path], str | pd.DataFrame]] = {
    ".parquet": _parquet,
    ".xlsx": _spreadsheet,
    ".zip": _zipped,
}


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
    if path.suffix.lower() not in _PACKED:
        return parse_text_table(decode(path.read_bytes(), str(path)), str(path))
    try:
        cells = _PACKED[path.suffix.lower()](path)
    except (MissingExtra, MemoryError):
        raise
    except Exception as error:  # Every library has its own, and few say which file.
        raise ValueError(f"{path} cannot be read as {path.suffix} ({error}).") from error
    if isinstance(cells, str):
        return parse_text_table(cells, str(path))
    names = [str(name).strip() for name in cells.columns]
    return table_of(cells, TextLayout(width=len(names), names=names), str(path))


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
    runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs else cell


def number_cells(row: np.ndarray, separator: str = ",") -> str:
    """The shortest text that reads back as the same numbers. What is not finite is ``nan``."""
    listed = orjson.dumps(np.ascontiguousarray(row), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return listed[1:-1].replace("null", "nan").replace(",", separator)


def write_table(
    path: str | PathLike[str],
    values: np.ndarray,
    names: Sequence[str],
    labels: pd.DataFrame | None = None,
) -> None:
    """Write ``values`` atomically. Text has a header, ``labels`` first, and exact numbers."""
    check_table_output(path)
    separator = _OUTPUT_SEPARATORS[Path(path).suffix.lower()]
    labels = pd.DataFrame() if labels is None else labels
    with atomic_path(path) as draft:
        if not separator:
            with draft.open("wb") as binary:
                np.save(binary, values)
            return
        with draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerow(map(as_text, [*labels, *names]))
            writer = csv.writer(
                file, delimiter=separator, lineterminator="", quoting=csv.QUOTE_NONNUMERIC
            )
            leading = np.where(labels.isna(), "", labels.astype(object))
            for index, row in enumerate(values):
                if leading.size:
                    writer.writerow(map(as_text, leading[index]))
                    file.write(separator)
                file.write(number_cells(row, separator) + "\r\n")
