"""Cases as users hold them: two DataFrames whose ``attrs`` state the units and the mesh.

This is the only module that touches ``attrs``. Public functions convert with it on the way in and
on the way out.
"""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..fe_results.mesh import Mesh
from ..fe_results.output_layout import OutputLayout
from ..fe_results.sensors.sensor import Sensor
from ..units import convert
from .case_set import CaseSet, Side


def annotated_tables(cases: CaseSet) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the sensors and the fields, with all that is stated of them in their attrs."""
    sensors, fields = (table.copy(deep=False) for table in cases.tables())
    sensors.attrs["units"] = dict(cases.sensors.units)
    fields.attrs["units"] = dict(cases.fields.units)
    if cases.mesh is not None:
        fields.attrs["mesh"] = cases.mesh
    if cases.quantities:
        fields.attrs["quantities"] = cases.quantities
    if cases.sensor_list:
        sensors.attrs["sensors"] = cases.sensor_list
    return sensors, fields


def stated_units(table: object) -> dict[str, str]:
    """Return the units that a user's table states, by column name."""
    return dict(table.attrs.get("units", {})) if isinstance(table, pd.DataFrame) else {}


def stated_mesh(fields: object) -> Mesh | None:
    """Return the mesh of a user's fields. pandas keeps it when columns are dropped; we do not."""
    if not isinstance(fields, pd.DataFrame):
        return None
    mesh: Mesh | None = fields.attrs.get("mesh")
    return mesh if mesh and not fields.shape[1] % len(mesh.points) else None


def stated_layout(fields: ArrayLike) -> OutputLayout:
    """Return the layout of a user's fields, which may be a plain array."""
    if not isinstance(fields, pd.DataFrame):
        return OutputLayout.of(math.prod(np.asarray(fields).shape[1:]))
    names = Side(fields).names or fields.shape[1]
    return OutputLayout.of(names, stated_units(fields), fields.attrs.get("quantities", ()))


def stated_sensors(readings: object) -> tuple[Sensor, ...]:
    """Return the sensors that a user's table describes, less those that it has no column for."""
    if not isinstance(readings, pd.DataFrame):
        return ()
    return tuple(sensor for sensor in readings.attrs.get("sensors", ()) if sensor.name in readings)


def in_units(table: pd.DataFrame, units: Mapping[str, str]) -> pd.DataFrame:
    """Return a user's table converted from the units that it states to these, by column name.

    Raises:
        UnitError: If a column cannot be converted.
    """
    stated = stated_units(table)
    converted = {
        name: convert(table[name].to_numpy(float), unit, units[name], repr(name))
        for name, unit in stated.items()
        if units.get(name, unit) != unit and name in table
    }
    if not converted:
        return table
    table = table.assign(**converted)
    table.attrs["units"] = stated | {name: units[name] for name in converted}
    return table
