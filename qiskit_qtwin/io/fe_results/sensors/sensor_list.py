"""A table that says where the sensors are, what they measure, and how well."""

import re
from collections.abc import Mapping
from os import PathLike

import numpy as np
import pandas as pd

from ...tables import read_table
from ...tables.cells import is_missing
from ...tables.columns import name_key, split_unit
from ...tables.table import Table
from ...units import conversion, convert, is_stated
from ..formats.node_table import coordinate_names
from ..mesh import Mesh
from ..results import FEResults
from .sensor import KINDS, Sensor
from .stated_errors import ERROR_KINDS, error_in_unit, split_error
from .virtual_sensors import VirtualSensors

_NAME_COLUMNS = ("name", "sensor", "id")
_TEXT_COLUMNS = (*_NAME_COLUMNS, "direction", "kind", "unit", *ERROR_KINDS)
_MILLIMETRES_IN_A_METRE = 1000
# Sensors may lie this share of the model's size outside its bounding box.
_MARGIN = 0.01


def read_sensor_table(path: str | PathLike[str]) -> Table | None:
    """Return the table at ``path`` if it describes sensors, or None if it holds readings."""
    table = read_table(path, text_columns=_TEXT_COLUMNS)
    found = {"direction", "kind"} & set(map(name_key, table.labels))
    return table if len(found) == 2 or (found and len(coordinate_names(table)) == 3) else None


def quantities_for(sensor_list: Table) -> tuple[str, ...]:
    """Return the quantities of FE results that a list's readings may be derived from."""
    labels = sensor_list.labels.rename(columns=name_key)
    has_gauges = "strain" in map(name_key, labels.get("kind", ()))
    return ("displacement", "rotation", *(["strain"] if has_gauges else []))


def derive_readings(sensor_list: Table, results: FEResults) -> tuple[Table, list[Sensor]]:
    """Return what each sensor of a list would read in each case.

    Args:
        sensor_list: From ``read_sensor_table``, with the columns name, x, y, z, direction and kind,
            and any of unit, noise, gain and offset.
        results: With those of ``quantities_for`` that the files have.

    Returns:
        A row for each case and a column for each sensor; and the sensors.

    Raises:
        ValueError: If a cell is missing or makes no sense, a sensor is off the structure, or the
            results cannot give what it measures.
    """
    virtual = VirtualSensors(results)
    assert results.mesh is not None
    places, length_unit = _places(sensor_list, results.mesh)
    displacement = results.quantities.get("displacement")
    own_units = {
        "displacement": (displacement.unit if displacement else None) or length_unit,
        "tilt": "rad",
        "strain": "strain",
    }
    sensors = _sensors(sensor_list, places, own_units)
    readings = [convert(virtual.read(s), own_units[s.kind], s.unit) for s in sensors]
    table = Table(
        sensor_list.source,
        np.column_stack(readings),
        [sensor.name for sensor in sensors],
        units={sensor.name: sensor.unit for sensor in sensors if sensor.unit},
        notes=[*sensor_list.notes, *virtual.notes],
    )
    return table, sensors


def _key(name: str) -> str:
    """Return a column's name without its unit, and ``gain`` for ``Gain error`` and the like."""
    return re.sub(r"_(error|std|sd|rms|sigma|σ)$", "", name_key(split_unit(name)[0]))


def _places(table: Table, mesh: Mesh) -> tuple[np.ndarray, str | None]:
    """Return the sensors' coordinates in the mesh's unit, and that unit if either states it."""
    columns = coordinate_names(table)
    if absent := [axis for axis in "xyz" if axis not in columns]:
        raise ValueError(f"{table.source} is a sensor list, but lacks the column {absent[0]}.")
    stated = table.channels(list(columns.values()), 3).complete()
    unit = mesh.unit or table.units.get(columns["x"])
    places = np.column_stack(
        [
            convert(
                stated[name].to_numpy(), table.units.get(name), unit, f"{name} in {table.source}"
            )
            for name in columns.values()
        ]
    )
    # Metres on a model in millimetres put every sensor at the origin, which may be on the model.
    margin = _MARGIN * np.linalg.norm(np.ptp(mesh.points, axis=0))
    enlarged = places * _MILLIMETRES_IN_A_METRE
    is_inside = (enlarged >= mesh.points.min(axis=0) - margin) & (
        enlarged <= mesh.points.max(axis=0) + margin
    )
    if is_inside.all() and np.abs(enlarged).max() > margin:
        raise ValueError(
            f"Every sensor of {table.source} is within {np.abs(places).max():.3g} of the origin, "
            f"on a model that spans {np.ptp(mesh.points, axis=0).max():.4g}; check its units."
        )
    return places, unit


def _sensors(table: Table, places: np.ndarray, own_units: Mapping[str, str | None]) -> list[Sensor]:
    labels = table.labels.rename(columns=_key)
    if absent := [name for name in ("direction", "kind") if name not in labels]:
        raise ValueError(f"{table.source} is a sensor list, but lacks the column {absent[0]}.")
    name_column = next((name for name in _NAME_COLUMNS if name in labels), None)
    labels, header_units = _with_error_columns(table, labels)
    sensors: dict[str, Sensor] = {}
    for row, cells in enumerate(labels.to_dict("records")):
        name = cells[name_column].strip() if name_column else f"sensor_{row + 1}"
        kind = name_key(cells["kind"])
        try:
            if not name or name in sensors:
                raise ValueError(f"each sensor needs a name of its own, got {name!r}")
            if kind not in KINDS:
                raise ValueError(f"the kind {cells['kind']!r} is none of {', '.join(KINDS)}")
            unit = _channel_unit(cells.get("unit", ""), own_units[kind])
            errors = {
                error: _error(error, cells.get(error, ""), header_units.get(error, ""), unit)
                for error in ERROR_KINDS
            }
            direction = _direction(cells["direction"])
            sensors[name] = Sensor(name, places[row], direction, kind, unit, **errors)
        except ValueError as error:
            where = f"row {row + 1}" if table.lines is None else f"line {table.lines[row]}"
            raise ValueError(f"{table.source}, {where}: {str(error).rstrip('.')}.") from None
    return list(sensors.values())


def _with_error_columns(table: Table, labels: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Add the errors that were read as numbers to the text cells; also return each one's unit."""
    units = {_key(column.name): column.unit for column in table.label_columns}
    for index, name in enumerate(table.names or ()):
        if (kind := _key(name)) in ERROR_KINDS:
            if index in table.faults:
                raise ValueError(table.faults[index])
            labels = labels.assign(**{kind: list(map(str, table.values[:, index].tolist()))})
            units[kind] = table.units.get(name, "")
    return labels, units


def _channel_unit(stated: str, own_unit: str | None) -> str | None:
    """Return the unit that a sensor's readings are wanted in."""
    if not is_stated(stated):
        return own_unit
    if own_unit is None:
        raise ValueError(
            f"the readings are in {stated}, but the results do not state their unit of length; "
            "state it in the header, as in 'x [mm]'"
        )
    conversion(own_unit, stated, "its readings")
    return stated.strip()


def _error(kind: str, cell: str, header_unit: str, channel_unit: str | None) -> float | None:
    if is_missing(cell.strip()):
        return None
    number, unit = split_error(kind, cell)
    return error_in_unit(kind, number, unit or header_unit, channel_unit)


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
