"""Pairs of sensor readings and fields, from tables and FE results."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from .fe_results import FEResults, is_fe_results, read_fe_results
from .fe_results.virtual_sensors import derive_sensors, is_sensor_list
from .paths import find_files
from .tables import read_table
from .tables.table import Table, name_key


def _stack(tables: list[Table], allow_missing: bool = False) -> pd.DataFrame:
    first = tables[0]
    alike = [table.channels(first.names, first.values.shape[1]) for table in tables[1:]]
    stacked = pd.concat(
        [table.complete(allow_missing=allow_missing) for table in (first, *alike)],
        ignore_index=True,
    )
    stacked.attrs["units"] = {
        name: first.units[name] for name in first.names or () if name in first.units
    }
    return stacked


def _check_rows_agree(sensors: Table, fields: Table) -> None:
    if len(sensors.values) != len(fields.values):
        raise ValueError(
            f"{sensors.source} has {len(sensors.values):,} rows and {fields.source} has "
            f"{len(fields.values):,}; each case needs one row in both."
        )
    theirs = {name_key(name): column for name, column in fields.labels.items()}
    for name, ours in sensors.labels.items():
        other = theirs.get(name_key(name), ours)
        # The same labels in another order are proof; other spellings of them prove nothing.
        if not ours.equals(other) and set(ours) == set(other):
            raise ValueError(
                f"{sensors.source} and {fields.source} list their cases in different orders; "
                f"sort both by {name!r}."
            )


def _from_fe_results(
    paths: list[Path], results: FEResults, inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if is_sensor_list(paths[0]):
        sensors = derive_sensors(paths[0], results)
    else:
        first, *others = map(read_table, paths)
        sensors = _stack([first.matching(inputs), *others])
    fields = results.table()
    if outputs:
        return sensors, Table("The FE result", fields.to_numpy(), list(fields)).matching(
            outputs
        ).complete()
    fields.attrs["mesh"] = results.mesh
    return sensors, fields


def read_cases(
    sensors: str | PathLike[str],
    fields: str | PathLike[str],
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    field: str | None = None,
    mesh: str | PathLike[str] | None = None,
    allow_missing: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sensor readings and their fields, row by row.

    Args:
        sensors: A table, or a wildcard pattern of several that are stacked. With FE results, it may
            be a sensor list; see ``derive_sensors``.
        fields: The same for the fields, or FE results; see ``read_fe_results``. If they are the
            sensors' own files, no input is also an output.
        inputs: Names or patterns of the sensor columns; by default all.
        outputs: Names or patterns of the field columns; by default all.
        field: The point data of mesh files to use; by default the displacement.
        mesh: An FE result to take the mesh from, if the fields have none. Its nodes are matched
            by id to FE results, and by their order to a table's columns.
        allow_missing: Whether the tables' missing values become NaN, and are no error.

    Returns:
        Two tables. Their ``attrs`` hold the ``units`` by column, and the fields' the ``mesh``.

    Raises:
        ValueError: If a value is missing or unreadable, or the rows do not pair up.
    """
    sensor_paths, field_paths = find_files(sensors), find_files(fields)
    if is_fe_results(field_paths[0]):
        results = read_fe_results(fields, field)
        results = results.on_mesh_of(read_fe_results(mesh)) if mesh else results
        return _from_fe_results(sensor_paths, results, inputs, outputs)
    sensor_tables = [read_table(path) for path in sensor_paths]
    if [path.resolve() for path in sensor_paths] == [path.resolve() for path in field_paths]:
        if not inputs:
            raise ValueError("Sensors and fields are in the same file, so name the input columns.")
        taken = sensor_tables[0].matching(inputs).names or ()
        field_tables = [sensor_tables[0].matching(outputs, without=taken), *sensor_tables[1:]]
    else:
        field_tables = [read_table(path) for path in field_paths]
        field_tables[0] = field_tables[0].matching(outputs)
    sensor_tables[0] = sensor_tables[0].matching(inputs)
    if len(sensor_tables) == len(field_tables):
        for pair in zip(sensor_tables, field_tables, strict=True):
            _check_rows_agree(*pair)
    stacked = _stack(field_tables, allow_missing)
    if mesh:
        stacked.attrs["mesh"] = found = read_fe_results(mesh).mesh
        if found is None or stacked.shape[1] % len(found.points):
            raise ValueError(f"{mesh} has no mesh whose nodes fit {stacked.shape[1]} outputs.")
    return _stack(sensor_tables, allow_missing), stacked


def read_fields(path: str | PathLike[str]) -> pd.DataFrame:
    """The fields alone, from tables or FE results."""
    paths = find_files(path)
    return (
        read_fe_results(path).table()
        if is_fe_results(paths[0])
        else _stack([*map(read_table, paths)])
    )
