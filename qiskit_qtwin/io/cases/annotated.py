"""Cases as users hold them: two DataFrames whose ``attrs`` state the units and the mesh.

This is the only module that touches ``attrs``. Public functions convert with it on the way in and
on the way out.
"""

from collections.abc import Mapping

import pandas as pd

from ..fe_results.mesh import Mesh
from ..units import convert
from .case_set import CaseSet


def annotated_tables(cases: CaseSet) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the sensors and the fields, with their ``units`` and ``mesh`` in their attrs."""
    sensors, fields = (table.copy(deep=False) for table in cases.tables())
    sensors.attrs["units"] = dict(cases.sensors.units)
    fields.attrs["units"] = dict(cases.fields.units)
    if cases.mesh is not None:
        fields.attrs["mesh"] = cases.mesh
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
