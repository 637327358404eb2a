"""``qtwin twin``."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import calibrate, live, predict
from .options import (
    FaultCodes,
    Seed,
    echo_warnings,
    listed,
    listed_numbers,
    listed_ranges,
    number_or_name,
)
from .report import columns_line, echo_scores

app = typer.Typer(help="Predict a whole field from a few sensors.", no_args_is_help=True)

Sensors = Annotated[
    str, Argument(help="A table with a row for each case, a quoted pattern, or a sensor list.")
]
Fields = Annotated[str, Argument(help="A table, which may be the same file; or FE results.")]
Inputs = Annotated[
    str, Option(help="Sensor columns: names, patterns or numbers, separated by commas.")
]
Outputs = Annotated[str, Option(help="Field columns, likewise.")]
Epochs = Annotated[int | None, Option(min=1, help="Passes over the data; by default, by its size.")]
Field = Annotated[
    list[str] | None,
    Option(help="Of FE results: displacement, rotation, stress, strain, or their own; may repeat."),
]
MeshFile = Annotated[Path | None, Option(help="An FE file with the nodes of FIELDS, for its mesh.")]
SkipMissing = Annotated[bool, Option("--skip-missing", help="Leave out incomplete rows.")]
KeepWild = Annotated[
    bool, Option("--keep-wild-values", help="Also train on values that the others contradict.")
]
SensorErrors = Annotated[
    list[str] | None,
    Option(
        help="Standard deviations, such as 'noise=2 µε, gain=1%, T*:offset=5 µrad'; or none. "
        "May repeat."
    ),
]
LoadRange = Annotated[
    list[str] | None,
    Option(
        metavar="LOW:HIGH",
        help="Take the cases as unit loads on a linear structure, and superpose them with factors "
        "in this range. Give one for all, or one for each in turn.",
    ),
]
CaseCount = Annotated[
    int | None, Option("--cases", min=2, help="How many cases to superpose; usually 1,000.")
]


@app.command()
def fit(
    sensors: Sensors,
    fields: Fields,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    inputs: Inputs = "",
    outputs: Outputs = "",
    field: Field = None,
    mesh: MeshFile = None,
    sensor_errors: SensorErrors = None,
    sensor_noise: Annotated[
        float, Option(min=0, help="The sensors' noise, as a share of each channel's σ.")
    ] = 0.0,
    load_range: LoadRange = None,
    case_count: CaseCount = None,
    skip_missing: SkipMissing = False,
    fault_codes: FaultCodes = "",
    keep_wild_values: KeepWild = False,
    preset: Annotated[str, Option(help="default, or a model that `compare` lists.")] = "default",
    qubits: Annotated[int | None, Option(min=1, help="The circuit's width.")] = None,
    circuit_noise: Annotated[
        str, Option(help="Fit for a noisy device: its name, or the share of signal lost (try 0.3).")
    ] = "0",
    circuit_shots: Annotated[
        int, Option(min=1, help="With --circuit-noise, the shots for each reading.")
    ] = 4096,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Train a twin and save it."""
    from ..io.cases import files_of_cases, load_cases
    from ..io.outputs import check_outputs

    load_ranges = listed_ranges(load_range)
    check_outputs([output], files_of_cases(sensors, fields, mesh))
    cases = load_cases(
        sensors,
        fields,
        listed(inputs),
        listed(outputs),
        field=field,
        mesh=mesh,
        allow_missing=skip_missing,
        fault_codes=listed_numbers(fault_codes),
    )

    from ..twin import QMLPRegressor
    from ..twin.files.preparation import accuracy_line, notes_on_too_few, training_cases
    from ..twin.sensors.written_errors import read_sensor_errors

    cases = training_cases(
        cases,
        keep_wild_values=keep_wild_values,
        load_ranges=load_ranges,
        count=case_count,
        seed=seed,
    )
    echo_warnings(cases.notes)
    errors = read_sensor_errors(listed(",".join(sensor_errors or ())), cases.sensors, sensor_noise)
    typer.echo(f"{len(cases):,} cases, {columns_line('channels', cases.sensors.values.columns)}")
    typer.echo(columns_line("outputs", cases.fields.values.columns))
    twin = QMLPRegressor(
        preset,
        sensor_errors=errors,
        num_qubits=qubits,
        circuit_noise=number_or_name(circuit_noise),
        circuit_shots=circuit_shots,
        max_epochs=epochs,
        keep_wild_values=True,  # They are gone already, and were named by file and line.
        random_state=seed,
        verbose=sys.stderr.isatty(),
    )
    twin.fit_cases(cases).set_params(verbose=False, keep_wild_values=keep_wild_values).save(output)
    typer.echo(twin.sensor_errors_note_)
    typer.echo(f"{accuracy_line(twin)} Saved {output}")
    echo_warnings(notes_on_too_few(twin, len(cases)))


app.command()(predict.predict)
app.command()(calibrate.calibrate)


@app.command()
def place(
    fields: Annotated[str, Argument(help="A table of cases, or FE results.")],
    candidates: Annotated[
        str | None, Option(help="Their readings, or a sensor list; by default, every output.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        Option(help="Sensors to try at FE nodes: displacement, tilt or strain; may repeat."),
    ] = None,
    count: Annotated[int, Option(min=1, help="How many sensors.")] = 7,
    sensor_errors: SensorErrors = None,
    noise: Annotated[
        float, Option(help="Where none is stated, as a share of the median σ of that kind.")
    ] = 0.01,
    field: Field = None,
    load_range: LoadRange = None,
    case_count: CaseCount = None,
    fault_codes: FaultCodes = "",
    keep_wild_values: KeepWild = False,
    seed: Seed = 0,
) -> None:
    """Rank sensor positions, and score the choice against random ones on held-out cases."""
    from ..io.cases import load_candidates
    from ..twin.analysis.placement import place_sensors
    from ..twin.files.preparation import training_cases
    from ..twin.sensors.written_errors import read_sensor_errors

    cases = load_candidates(
        fields, candidates, field=field, kinds=kind or (), fault_codes=listed_numbers(fault_codes)
    )
    cases = training_cases(
        cases,
        keep_wild_values=keep_wild_values,
        load_ranges=listed_ranges(load_range),
        count=case_count,
        seed=seed,
    )
    echo_warnings(cases.notes)
    errors = read_sensor_errors(listed(",".join(sensor_errors or ())), cases.sensors)
    for line in place_sensors(cases, count, noise=noise, sensor_errors=errors, seed=seed).lines():
        typer.echo(line)


@app.command()
def compare(
    sensors: Sensors,
    fields: Fields,
    inputs: Inputs = "",
    outputs: Outputs = "",
    field: Field = None,
    mesh: MeshFile = None,
    skip_missing: SkipMissing = False,
    fault_codes: FaultCodes = "",
    keep_wild_values: KeepWild = False,
    test: Annotated[
        tuple[str, str] | None,
        Option(metavar="SENSORS FIELDS", help="Test on these; by default, on a fifth of the rows."),
    ] = None,
    models: Annotated[str, Option(help="Only these models, separated by commas.")] = "",
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Score the default beside its ablations, ridge regression and the paper's six models."""
    from ..io.cases import load_cases
    from ..twin.analysis.comparison import MODELS, compare_models
    from ..twin.files.preparation import tables_to_compare, training_cases

    load = partial(
        load_cases,
        inputs=listed(inputs),
        outputs=listed(outputs),
        field=field,
        mesh=mesh,
        allow_missing=skip_missing,
        fault_codes=listed_numbers(fault_codes),
    )
    cases = training_cases(load(sensors, fields), keep_wild_values=keep_wild_values)
    test_cases = load(*test).complete_rows() if test else None
    echo_warnings(cases.notes + (test_cases.notes if test_cases else ()))
    fitted, tested = tables_to_compare(cases, test_cases, seed)
    typer.echo(f"Fitting on {len(fitted[0]):,} cases, testing on {len(tested[0]):,}")
    names = listed(models) or MODELS
    scores = compare_models(
        fitted, tested, names, max_epochs=epochs, keep_wild_values=True, random_state=seed
    )
    list(echo_scores(scores))


app.command()(live.watch)
app.command()(live.serve)
app.command()(live.alarms)
