"""Which files hold FE results, and the reader of each format."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from os import PathLike
from pathlib import Path
from xml.etree.ElementTree import ParseError

from ...errors import UnreadableFile
from ...paths import find_files, natural_order
from ...tables.text.lines import decode
from ...tables.workbook import is_workbook
from ..step import Step
from . import (
    abaqus_report,
    ansys_listing,
    ansys_rst,
    calculix,
    comsol_export,
    exodus,
    gmsh,
    meshio_files,
    node_table,
    vtk_files,
)

_READERS: dict[str, Callable[[Path], Iterator[Step]]] = {
    ".rst": ansys_rst.read_steps,
    ".frd": calculix.read_steps,
    ".pvd": vtk_files.read_series,
    ".xdmf": meshio_files.read_xdmf,
    ".xmf": meshio_files.read_xdmf,
    ".med": meshio_files.read_steps,
    ".msh": gmsh.read_steps,
    **dict.fromkeys(exodus.SUFFIXES, exodus.read_steps),
    **dict.fromkeys(vtk_files.SUFFIXES, vtk_files.read_steps),
}
_REPORTS = (".lis", ".rpt")
_TEXT = (*_REPORTS, ".txt", ".csv", ".tsv", ".out", ".xls")
# These hold only a mesh, but must not be taken for a table.
_DECKS = (".inp",)
_WORKBOOKS = (".xlsx",)
# These list other files, which may lie beside them.
_INDEXES = (".pvd", ".pvtu")
_PRINTED = (ansys_listing, abaqus_report, comsol_export)
_DECIMAL_IN_NAME = re.compile(r"(?P<stem>\D*?)(?P<value>((?<![^_=])-)?\d+(\.\d+)?)\D*")
_HEAD_BYTES = 16_384


def _plain_text(data: bytes, path: Path) -> str:
    text = unicodedata.normalize("NFKC", decode(data, str(path))).replace("−", "-")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def is_fe_results(path: str | PathLike[str]) -> bool:
    """Return whether a path holds nodal results, and is no table with a row for each case.

    Args:
        path: A file or a folder. A text file is judged by its first lines.

    Returns:
        True if ``read_fe_results`` is its reader.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (*_READERS, *_REPORTS, *_DECKS):
        return True
    if suffix not in _TEXT or is_workbook(path):
        return False
    with path.open("rb") as file:
        head = _plain_text(file.read(_HEAD_BYTES), path)
    return any(module.SIGNATURE.search(head) for module in (*_PRINTED, node_table))


def _files_in(folder: Path) -> tuple[list[Path], list[str]]:
    files = [f for f in folder.iterdir() if f.is_file() and not f.name.startswith((".", "~$"))]
    counts = Counter(file.suffix.lower() for file in files)
    if not counts:
        raise ValueError(f"{folder} holds no result files.")
    known = [suffix for suffix in counts if suffix in (*_READERS, *_TEXT, *_WORKBOOKS)]
    # A solver leaves logs beside its results, so a text format must outnumber the others.
    chosen = next((suffix for suffix in _INDEXES if suffix in counts), None) or max(
        known or counts, key=lambda suffix: (counts[suffix], suffix in _READERS, suffix in _REPORTS)
    )
    files.sort(key=natural_order)
    taken = [file for file in files if file.suffix.lower() == chosen]
    listed = {part.name for file in taken for part in _parts_of(file)}
    others = [f.name for f in files if f.suffix.lower() in set(known) - {chosen}]
    others = [name for name in others if name not in listed]
    note = f"Read the {chosen} files of {folder}, and not {len(others):,} others such as "
    return taken, [f"{note}{others[0]}."] if others else []


def result_files(path: str | PathLike[str]) -> tuple[list[Path], list[str]]:
    """Return the files that a name, a pattern or a folder stands for, and notes on any others."""
    files: list[Path] = []
    notes: list[str] = []
    for found in find_files(path):
        inside, own_notes = _files_in(found) if found.is_dir() else ([found], [])
        files += inside
        notes += own_notes
    return files, notes + _notes_on_order(files)


def _notes_on_order(files: list[Path]) -> list[str]:
    """Say so if names such as load_0.5 and load_0.25 are not taken in the order of their values."""
    for earlier, later in pairwise(files):
        first = _DECIMAL_IN_NAME.fullmatch(earlier.stem)
        second = _DECIMAL_IN_NAME.fullmatch(later.stem)
        if not (first and second and first["stem"] == second["stem"]):
            continue
        if float(first["value"]) > float(second["value"]):
            return [f"{earlier.name} is taken before {later.name}; check the order of the cases."]
    return []


def _parts_of(path: Path) -> list[Path]:
    try:
        if path.suffix.lower() in (".pvd", ".pvtu", ".vtm"):
            return vtk_files.files_of_index(path)
        if path.suffix.lower() in (".xdmf", ".xmf"):
            return meshio_files.files_of_xdmf(path)
    except (ParseError, OSError):  # Its reader will say what is wrong.
        return []
    if path.suffix.lower() == ".rst" and path.stem.endswith("0"):  # It may be distributed.
        stem = re.escape(path.stem[:-1])
        return [
            file for file in path.parent.iterdir() if re.fullmatch(rf"{stem}\d+\.rst", file.name)
        ]
    return []


def files_behind(path: str | PathLike[str]) -> list[Path]:
    """Return the further files that reading ``path`` opens, such as the steps of a series."""
    return [part for file in result_files(path)[0] for part in _parts_of(file)]


def _text_steps(path: Path) -> Iterator[Step]:
    text = _plain_text(path.read_bytes(), path)
    for module in _PRINTED:
        if module.SIGNATURE.search(text):
            return module.read_steps(path, text)
    return node_table.read_steps(path)


def read_steps(path: Path) -> Iterator[Step]:
    """Yield the steps of a result file of any format."""
    suffix = path.suffix.lower()
    if not path.stat().st_size:
        raise UnreadableFile(f"{path} is empty.")
    if is_workbook(path):
        return node_table.read_steps(path)
    if suffix in _TEXT:
        return _text_steps(path)
    return _READERS.get(suffix, meshio_files.read_steps)(path)
