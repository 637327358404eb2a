"""COMSOL data exports in the spreadsheet format: coordinates, then each expression at each step."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...errors import UnreadableFile
from ..mesh import Mesh
from ..step import Step
from .columns import Column, column_loaders, displacement_or_all
from .printed_rows import line_error

SIGNATURE = re.compile(r'^"?% *Nodes"?[:,;\t]', re.M)

_PROPERTY = re.compile(
    r'"?% *(Dimension|Nodes|Expressions|Length unit)"?[:,;\t][\s,;"]*([^\s,;"]*)'
)
_BRACKETED = r"\((?:[^()]|\([^()]*\))*\)"
_SETTING = r"[\w.]+=[^\s,;]+"
# As in "solid.sx (N/m^2) @ t=0.1, load=2". Only one space may part it from the next.
_COLUMN = re.compile(
    rf"(?P<name>(?:{_BRACKETED}|[^\s,;()])+)(?: (?P<unit>{_BRACKETED}))?"
    rf"(?: @ (?P<step>(?:\d+: )?{_SETTING}(?:[,;] ?{_SETTING})*|\d+))?"
)
_DISPLACEMENTS = {"u": "UX", "v": "UY", "w": "UZ"}


def _rows(path: Path, lines: list[str], first: int, width: int) -> np.ndarray:
    rows = []
    for number, line in enumerate(lines[first:], start=first + 1):
        # Commas part the cells, unless semicolons or tabs do.
        spaced = line.replace(",", "." if ";" in line or "\t" in line else " ")
        if cells := spaced.replace(";", " ").replace('"', " ").split():
            try:
                rows.append(np.array(cells, float).reshape(width))
            except ValueError:
                raise line_error(path, number, line, f"expected {width} real numbers") from None
    return np.array(rows).reshape(-1, width)


def _column(title: re.Match[str], values: np.ndarray) -> Column:
    unit = title["unit"][1:-1] if title["unit"] else None
    name = re.sub(r"^comp\d+\.", "", title["name"])
    if name in _DISPLACEMENTS:  # In a fluid, these letters are velocities.
        name = f"velocity_{name}" if "/" in (unit or "") else _DISPLACEMENTS[name]
    return Column(name, values, unit)


def _time(settings: str | None) -> float | None:
    """The value of the parameter that names a step, if there is only one."""
    found = re.fullmatch(r"(?:\d+: )?[\w.]+=([-+]?[\d.]+(?:[Ee][-+]?\d+)?)", settings or "")
    return float(found[1]) if found else None


def read_steps(path: Path, text: str) -> Iterator[Step]:
    """Yield a step for each time, frequency or set of parameters.

    Raises:
        UnreadableFile: If a row is damaged or absent, or the export is in another format.
    """
    lines = text.split("\n")
    comments = [n for n, line in enumerate(lines) if line.lstrip('"').startswith("%")]
    if any(re.match(r"% *(Coordinates|Grid)\b", lines[n]) for n in comments):
        raise UnreadableFile(f"{path} is not supported; export it in the format Spreadsheet.")
    stated = {found[1]: found[2] for n in comments if (found := _PROPERTY.match(lines[n]))}
    titles = list(_COLUMN.finditer(lines[comments[-1]].replace('"', "").lstrip("% ")))
    rows = _rows(path, lines, comments[-1] + 1, len(titles))
    if len(rows) != int(stated["Nodes"]):
        raise UnreadableFile(f"{path} states {stated['Nodes']} nodes, but lists {len(rows)}.")
    dimension = int(stated["Dimension"])
    if len(titles) <= dimension:
        raise UnreadableFile(f"{path} lists nodes, but has no column of results.")
    if (count := len(titles) - dimension) < int(stated.get("Expressions", 0)):
        raise UnreadableFile(f"{path} states {stated['Expressions']} expressions, but has {count}.")
    mesh = Mesh.from_blocks(rows[:, :dimension], unit=stated.get("Length unit") or None)
    steps: list[tuple[str | None, dict[str, Column]]] = []
    for title, values in zip(titles[dimension:], rows.T[dimension:], strict=True):
        column = _column(title, values)
        same = (own for step, own in steps if step == title["step"] and column.name not in own)
        if (columns := next(same, None)) is None:
            steps.append((title["step"], columns := {}))
        columns[column.name] = column
    for settings, columns in steps:
        quantities = column_loaders(list(columns.values()))
        defaults = displacement_or_all(quantities)
        yield Step(quantities, mesh=mesh, time=_time(settings), defaults=defaults)
