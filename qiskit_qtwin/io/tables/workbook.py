"""A workbook's sheet as text, since it may have titles, units and typed numbers like any CSV."""

import csv
import io
from pathlib import Path

from ...extras import need
from ..errors import reading
from .picking import listing

# A zip archive, and the compound file of Excel 97. Ansys calls plain text ".xls" too.
_SIGNATURES = (b"PK", b"\xd0\xcf")


def is_workbook(path: Path) -> bool:
    """Return whether a file is a spreadsheet's own, by its ending and its first bytes."""
    if path.suffix.lower() == ".xls":
        with path.open("rb") as file:
            return file.read(2) in _SIGNATURES
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".ods")


def _cell(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return " ".join(value.split()) if isinstance(value, str) else value


def sheet_as_csv(path: Path, sheet: str | None) -> tuple[bytes, list[str]]:
    """Return a sheet as CSV whose lines are its rows, and a note on the sheets not read.

    Args:
        path: The workbook.
        sheet: Its name; by default the largest sheet.

    Raises:
        ValueError: If the workbook is damaged, or has no such sheet.
    """
    calamine = need("python_calamine", "tables")
    with reading(path, "a workbook"), calamine.CalamineWorkbook.from_path(path) as book:
        kinds = {entry.name: entry.typ for entry in book.sheets_metadata}
        names = [name for name, kind in kinds.items() if kind == calamine.SheetTypeEnum.WorkSheet]
        if sheet is not None and sheet not in names:
            raise ValueError(f"{path} has no sheet {sheet!r}; it has {listing(names)}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in names
            if sheet in (None, name)
        }
        sizes = {name: found.height * found.width for name, found in sheets.items()}
        chosen = max(sizes, key=sizes.__getitem__)
        rows = sheets[chosen].to_python(skip_empty_area=False)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    others = [repr(name) for name, size in sizes.items() if size and name != chosen]
    note = (
        f"{path}: the sheet {chosen!r} was read, and not {listing(others)}. "
        f"To read another, name it as {path}::SHEET."
    )
    return text.getvalue().encode(), [note] if others else []
