"""Tables with a row for each node, such as the text exports of Ansys Mechanical."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...errors import UnreadableFile
from ...tables import read_table
from ...tables.columns import name_key, split_unit
from ...tables.table import Table
from ...tables.text.header import NoRows
from ...units import convert
from ..mesh import Mesh
from ..step import Step, mean_at_nodes
from .columns import Column, column_loaders, listed_results

SIGNATURE = re.compile(
    r'(?im)(^|[\t,;])[ "]*node[ _]?(number|label)[ "]*([\t,;]|$)'
    r'|^("?(load.?)?(case|step|lc)"?[\t,;] ?)?"?node[ _]?(id|no\.?|#)?"?[\t,;]'
)

_NODE = re.compile(r"node_?(number|label|id|no\.?|#)?")
_COORDINATE = re.compile(r"(?:coord(?:inate)?_?|location_?)?([xyz])(?:_?(?:location|coord\w*))?")
_STEP = re.compile(r"(load_?)?(case|step|substep|frame|set|time|mode)(_?(name|id|no))?|lc")


def _bare_name(name: str) -> str:
    # Mechanical writes empty brackets where there is no unit.
    return split_unit(unicodedata.normalize("NFKC", name))[0].removesuffix("()").strip()


def _key(name: str) -> str:
    return name_key(_bare_name(name))


def coordinate_names(table: Table) -> dict[str, str]:
    """Return the name of a table's column of coordinates for each of x, y and z that it has."""
    found = ((_COORDINATE.fullmatch(_key(name)), name) for name in table.names or ())
    return dict(sorted((axis[1], name) for axis, name in found if axis))


def _node_numbers(path: Path, cells: pd.Series, lines: np.ndarray) -> np.ndarray:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if (odd := numbers != numbers.round()).any():
        raise UnreadableFile(
            f"{path}, line {lines[odd.argmax()]}: {cells[odd].iloc[0]!s} is no node number."
        )
    return numbers.astype(np.int64)


def _step(
    path: Path, table: Table, rows: pd.DataFrame, nodes: np.ndarray, time: float | None
) -> Step:
    # A node that two bodies share is listed once for each.
    indices, node_ids = pd.factorize(nodes)
    means = pd.DataFrame(
        mean_at_nodes(len(node_ids), indices, rows.to_numpy()), columns=rows.columns
    )
    lists_all_again = len(node_ids) > 1 and np.bincount(indices).min() > 1
    if lists_all_again and not np.allclose(rows, means.to_numpy()[indices], atol=0, equal_nan=True):
        raise UnreadableFile(
            f"{path} lists every node more than once. If these are several cases, add a column "
            "Step; if they are a shell's faces, export one."
        )
    mesh = None
    by_axis = coordinate_names(table)
    places = list(by_axis.values())
    if "".join(by_axis) in ("xyz", "xy"):
        moved = ~np.isclose(rows[places], means[places].to_numpy()[indices], rtol=1e-4).all(axis=1)
        if moved.any():
            raise UnreadableFile(
                f"{path} lists node {nodes[moved][0]} at two places; export one part and one step."
            )
        unit = table.units.get(places[0])
        points = [convert(means[n].to_numpy(), table.units.get(n), unit, n) for n in places]
        mesh = Mesh.from_blocks(np.column_stack(points), unit=unit)
    results = [name for name in rows if name not in places]
    if not results:
        raise UnreadableFile(f"{path} lists nodes, but has no column of results.")
    quantities = column_loaders(
        [
            Column(_bare_name(name), means[name].to_numpy(), table.units.get(name))
            for name in results
        ]
    )
    return Step(quantities, node_ids, mesh, time, listed_results(quantities), table.notes)


def read_steps(path: Path) -> Iterator[Step]:
    """Yield the table's one step, or one for each value of its columns such as Step or Time.

    Raises:
        UnreadableFile: If it has no column of node numbers, or none of results.
    """
    try:
        table = read_table(path).matching([])
    except NoRows as error:
        raise UnreadableFile(str(error)) from error
    for fault in (*table.faults.values(), *table.torn.values()):
        raise UnreadableFile(fault)
    values = table.complete(allow_missing=True)
    cells = pd.concat([values, table.labels.set_axis(values.index)], axis=1)
    node = next((name for name in cells if _NODE.fullmatch(_key(str(name)))), None)
    if node is None:
        raise UnreadableFile(f"{path} has no column 'Node Number', so it is no nodal result.")
    lines = np.arange(len(values)) + 1 if table.lines is None else table.lines
    nodes = _node_numbers(path, cells[node], lines)
    if places := list(coordinate_names(table).values()):
        table.channels(places, len(places)).complete()  # Only results may be missing.
    step_names = [name for name in cells if _STEP.fullmatch(_key(name))]
    values = values.drop(columns=[node, *step_names], errors="ignore")
    if not step_names:
        yield _step(path, table, values, nodes, None)
        return
    time_name = next((name for name in step_names if _key(name) == "time"), None)
    case_name = next(
        (name for name in step_names if name != time_name and name in table.labels), None
    )
    for _, group in cells.groupby(step_names, sort=False, dropna=False):
        time = (
            float(pd.to_numeric(group[time_name].iloc[0], errors="coerce")) if time_name else None
        )
        step = _step(path, table, values.loc[group.index], nodes[group.index], time)
        yield replace(step, case_id=str(group[case_name].iloc[0])) if case_name else step
