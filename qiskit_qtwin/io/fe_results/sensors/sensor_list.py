"""A table that says where the sensors are, and what they measure."""

import re
from os import PathLike

import numpy as np

from ...tables import read_table
from ...tables.table import Table, name_key
from ...units import convert
from ..node_table import coordinate_names
from .sensor import Sensor

KINDS = ("displacement", "tilt")
_TEXT_COLUMNS = ("name", "sensor", "id", "direction", "kind")


def read_sensor_table(path: str | PathLike[str]) -> Table | None:
    """Return the table at ``path`` if it describes sensors, or None if it holds readings."""
    table = read_table(path, text_columns=_TEXT_COLUMNS)
    found = {"direction", "kind"} & set(map(name_key, table.labels))
    return table if len(found) == 2 or (found and len(coordinate_names(table)) == 3) else None


def _direction(text: str) -> np.ndarray:
    tidy = text.strip("()[] ").casefold().replace("−", "-").replace("–", "-")
    if axis := re.fullmatch(r"([-+]?) ?([xyz])", tidy):
        return np.eye(3)["xyz".index(axis[2])] * (-1 if axis[1] == "-" else 1)
    # Commas part the numbers, unless something else does; then they are decimal commas.
    parts = re.split(r",?\s+|;\s*", tidy) if re.search(r"[\s;]", tidy) else tidy.split(",")
    try:
        vector = np.array([part.replace(",", ".") for part in parts], float).reshape(3)
    except ValueError:
        vector = np.zeros(3)
    if not vector.any() or not np.isfinite(vector).all():
        raise ValueError(f"expected a direction such as x, -z or '1 1 0', got {text!r}")
    return vector / np.linalg.norm(vector)


def sensors_of(table: Table, length_unit: str | None) -> list[Sensor]:
    """Return the sensors of a list with the columns name, x, y, z, direction and kind.

    Args:
        table: From ``read_sensor_table``.
        length_unit: That of the mesh. Coordinates in another stated unit are converted to it.

    Raises:
        ValueError: If a cell is missing or makes no sense; the message names its line.
    """
    columns = coordinate_names(table)
    labels = table.labels.rename(columns=name_key)
    absent = [axis for axis in "xyz" if axis not in columns]
    if absent := absent + [name for name in ("direction", "kind") if name not in labels]:
        raise ValueError(f"{table.source} is a sensor list, but lacks the column {absent[0]}.")
    stated = table.channels(list(columns.values()), 3).complete()
    unit = length_unit or table.units.get(columns["x"])
    places = np.column_stack(
        [
            convert(
                stated[name].to_numpy(), table.units.get(name), unit, f"{name} in {table.source}"
            )
            for name in columns.values()
        ]
    )
    name_column = next((name for name in ("name", "sensor", "id") if name in labels), None)
    sensors: dict[str, Sensor] = {}
    for row, cells in enumerate(labels.to_dict("records")):
        name = cells[name_column].strip() if name_column else f"sensor_{row + 1}"
        kind = name_key(cells["kind"])
        try:
            if not name or name in sensors:
                raise ValueError(f"each sensor needs a name of its own, got {name!r}")
            if kind not in KINDS:
                raise ValueError(
                    f"the kind {cells['kind']!r} is unsupported; use {' or '.join(KINDS)}"
                )
            sensors[name] = Sensor(name, places[row], _direction(cells["direction"]), kind)
        except ValueError as error:
            where = f"row {row + 1}" if table.lines is None else f"line {table.lines[row]}"
            raise ValueError(f"{table.source}, {where}: {error}.") from None
    return list(sensors.values())
