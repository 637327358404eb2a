"""Reading the sensors and the fields of some cases from their files."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..fe_results import FEResults, is_fe_results
from ..fe_results.formats.detection import files_behind
from ..fe_results.reading import read_mesh
from ..fe_results.sensors.sensor_list import derive_readings, quantities_for, read_sensor_table
from ..paths import find_files
from ..tables import read_table
from ..tables.columns import name_key, split_unit
from ..tables.table import Table
from ..units import UnitError, convert
from . import fe_cases
from .annotated import annotated_tables
from .candidates import fe_candidates
from .case_set import CaseSet
from .pairing import Rows, pair_rows
from .stacking import alike, pair_tables, stack

AnyPath = str | PathLike[str]
# Two copies of a column may be rounded differently; this share of its spread allows for that.
_ROUNDING = 1e-3


def _paths(pattern: AnyPath) -> list[Path]:
    """The files that match, each with the sheet that ``FILE::SHEET`` names."""
    files, mark, sheet = str(pattern).partition("::")
    return [Path(f"{file}{mark}{sheet}") for file in find_files(files)]


def _notes(tables: Iterable[Table], *others: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(note for table in tables for note in table.notes), *others]))


def _is_copy(cases: CaseSet, channel: str, output: str) -> bool:
    try:
        readings = convert(
            cases.sensors.values[channel].to_numpy(),
            cases.sensors.units.get(channel),
            cases.fields.units.get(output),
        )
    except UnitError:
        return False
    values = cases.fields.values[output]
    return np.allclose(readings, values, rtol=0, atol=_ROUNDING * values.std(), equal_nan=True)


def _without_inputs(cases: CaseSet) -> CaseSet:
    """The cases without the outputs that repeat an input, in name and in values."""
    channels = {name_key(split_unit(name)[0]): name for name in cases.sensors.names or ()}
    keys = ((name, name_key(split_unit(name)[0])) for name in cases.fields.names or ())
    copies = [
        name for name, key in keys if key in channels and _is_copy(cases, channels[key], name)
    ]
    if not copies:
        return cases
    if len(copies) == cases.fields.values.shape[1]:
        raise ValueError("Every field column is also a sensor column, so name the input columns.")
    units = {name: unit for name, unit in cases.fields.units.items() if name not in copies}
    fields = replace(cases.fields, values=cases.fields.values.drop(columns=copies), units=units)
    note = f"Left out of the outputs, since they are inputs: {', '.join(copies)}."
    return replace(cases, fields=fields, notes=(*cases.notes, note))


def _with_fe_results(
    tables: Sequence[Table],
    results: FEResults,
    source: str,
    outputs: Sequence[str],
    allow_missing: bool,
) -> CaseSet:
    table = fe_cases.table_of(results, source)
    rows = Rows.of(tables)
    pairs = pair_rows(rows, fe_cases.rows_of(results, source, rows))
    fields = stack([table.matching(outputs) if outputs else table], pairs.field_rows, allow_missing)
    return CaseSet(
        sensors=stack(tables, pairs.sensor_rows, allow_missing),
        fields=replace(fields, origins=fe_cases.origins_of(results)[pairs.field_rows]),
        mesh=None if outputs else results.mesh,
        notes=_notes(tables, *results.notes, *pairs.notes),
        quantities=results.stated_quantities(),
    )


def _with_tables(
    sensors: Sequence[Table], fields: Sequence[Table], mesh: AnyPath | None, allow_missing: bool
) -> CaseSet:
    pairs = pair_tables(sensors, fields)
    cases = CaseSet(
        sensors=stack(sensors, pairs.sensor_rows, allow_missing),
        fields=stack(fields, pairs.field_rows, allow_missing),
        notes=_notes([*sensors, *fields], *pairs.notes),
    )
    if not mesh:
        return _without_inputs(cases)
    found = read_mesh(mesh)[1]
    if (count := cases.fields.values.shape[1]) % len(found.points):
        raise ValueError(f"{mesh} has no mesh whose nodes fit {count} outputs.")
    return replace(cases, mesh=found)


def load_cases(
    sensors: AnyPath,
    fields: AnyPath,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    *,
    field: str | Sequence[str] | None = None,
    mesh: AnyPath | None = None,
    allow_missing: bool = False,
    fault_codes: Sequence[float] = (),
) -> CaseSet:
    """Read cases as one typed value; ``read_cases`` describes the arguments and the errors."""
    sensor_paths = _paths(sensors)
    field_paths = _paths(fields)
    read = partial(read_table, fault_codes=fault_codes)
    if is_fe_results(field_paths[0]):
        sensor_list = read_sensor_table(sensor_paths[0])
        for_sensors = quantities_for(sensor_list) if sensor_list else ()
        results, motion = fe_cases.read_results(fields, field, mesh, for_sensors)
        if sensor_list and len(sensor_paths) > 1:
            raise ValueError(f"{sensors} matches several files; give one sensor list.")
        if sensor_list:
            derived, listed = derive_readings(sensor_list, motion)
            tables = alike([derived], inputs)
        else:
            listed = []
            tables = alike([*map(read, sensor_paths)], inputs)
        cases = _with_fe_results(tables, results, str(fields), outputs, allow_missing)
        used = tuple(sensor for sensor in listed if sensor.name in cases.sensors.values)
        return replace(cases, sensor_list=used)

    if field:
        raise ValueError(
            f"{fields} is a table of cases, not FE results; pick outputs, not a field."
        )
    tables = [*map(read, sensor_paths)]
    sensor_tables = alike(tables, inputs)
    if [path.resolve() for path in sensor_paths] != [path.resolve() for path in field_paths]:
        field_tables = alike([*map(read, field_paths)], outputs)
    elif inputs:
        field_tables = alike(tables, outputs, without=sensor_tables[0].names or ())
    else:
        raise ValueError("Sensors and fields are in the same file, so name the input columns.")
    return _with_tables(sensor_tables, field_tables, mesh, allow_missing)


def load_candidates(
    fields: AnyPath,
    candidates: AnyPath | None = None,
    *,
    field: str | Sequence[str] | None = None,
    kinds: Sequence[str] = (),
    fault_codes: Sequence[float] = (),
) -> CaseSet:
    """Read fields, and what each sensor that might be placed would read.

    Args:
        fields: A table of cases, or FE results.
        candidates: Their readings, or a sensor list. By default they are a table's own columns, or
            sensors at the nodes of FE results.
        field: The quantities of FE results to predict.
        kinds: The kinds of sensor to consider at those nodes; see ``fe_candidates``.
        fault_codes: Further numbers that stand for a missing value in the tables.

    Returns:
        Cases whose sensors are the candidates.

    Raises:
        ValueError: As ``read_cases`` does.
    """
    paths = _paths(fields)
    if not candidates and is_fe_results(paths[0]):
        return fe_candidates(fields, field, kinds)
    if kinds:
        raise ValueError("--kind picks sensors at the nodes of FE results, without --candidates.")
    if candidates:
        return load_cases(candidates, fields, field=field, fault_codes=fault_codes)
    tables = alike([read_table(file, fault_codes=fault_codes) for file in paths], ())
    whole = np.flatnonzero(~np.concatenate([table.damaged for table in tables]))
    side = stack(tables, whole, allow_missing=False)
    return CaseSet(side, side, notes=_notes(tables))


def files_of_cases(*paths: AnyPath | None) -> list[Path]:
    """Return every file or folder that reading these would open, for the guard on outputs."""
    named = [file for path in paths if path for file in find_files(str(path).partition("::")[0])]
    # An earlier model may lie among the results, and a refit replaces it.
    inside = [file for folder in filter(Path.is_dir, named) for file in folder.iterdir()]
    return [
        *(file for file in named if not file.is_dir()),
        *(file for file in inside if file.suffix != ".qtwin"),
        *(part for file in named for part in files_behind(file)),
    ]


def read_cases(
    sensors: AnyPath,
    fields: AnyPath,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    field: str | Sequence[str] | None = None,
    mesh: AnyPath | None = None,
    allow_missing: bool = False,
    fault_codes: Sequence[float] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read sensor readings and their fields, as two tables to give to ``fit``.

    Rows pair by the case ids or times that both sides have, or else by their order. A warning names
    whatever is left out: a row without a partner, a torn line, an output that is also an input.

    Args:
        sensors: A table, or a wildcard pattern of several, which are stacked and converted to the
            units of the first. With FE results, it may be a sensor list.
        fields: The same for the fields, or FE results; see ``read_fe_results``. They may be the
            sensors' own files.
        inputs: Names, patterns or numbers of the sensor columns; by default all.
        outputs: Those of the field columns; by default all that are no inputs.
        field: One or more quantities of FE results, such as ``"stress"``; by default the
            displacement.
        mesh: An FE file to take the mesh from, if the fields have none. Its nodes are matched
            by id to FE results, and by their order to a table's columns.
        allow_missing: Whether missing values become NaN, and are no error.
        fault_codes: Further numbers that stand for a missing value in the tables.

    Returns:
        Two tables with a row for each case. Their ``attrs`` hold the ``units`` by column; the
        fields' also the ``mesh`` and the ``quantities``, and the readings' a list's ``sensors``.

    Raises:
        ValueError: If a value is missing or unreadable, a unit cannot be converted, or the rows do
            not pair up.
    """
    cases = load_cases(
        sensors,
        fields,
        inputs,
        outputs,
        field=field,
        mesh=mesh,
        allow_missing=allow_missing,
        fault_codes=fault_codes,
    )
    for note in cases.notes:
        warnings.warn(note, stacklevel=2)
    return annotated_tables(cases)
