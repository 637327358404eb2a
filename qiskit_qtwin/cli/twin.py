"""``qtwin twin``."""

import sys
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from . import live, predict
from .options import FaultCodes, Seed, echo_warnings, listed, listed_numbers
from .report import columns_line, echo_scores

if TYPE_CHECKING:
    from ..io.cases import CaseSet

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


def _usable(cases: "CaseSet", keep_wild_values: bool) -> "CaseSet":
    """Return the cases that are fit to train on, and say what was left out."""
    from ..twin.wild_values import without_wild_values

    cases = cases.complete_rows()
    cases = cases if keep_wild_values else without_wild_values(cases)
    echo_warnings(cases.notes)
    return cases


@app.command()
def fit(
    sensors: Sensors,
    fields: Fields,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    inputs: Inputs = "",
    outputs: Outputs = "",
    field: Field = None,
    mesh: MeshFile = None,
    sensor_noise: Annotated[
        float,
        Option(min=0, help="Noise to add to simulated readings, as a share of each channel's σ."),
    ] = 0.0,
    skip_missing: SkipMissing = False,
    fault_codes: FaultCodes = "",
    keep_wild_values: KeepWild = False,
    preset: Annotated[str, Option(help="default, or a model that `compare` lists.")] = "default",
    qubits: Annotated[int | None, Option(min=1, help="The circuit's width.")] = None,
    circuit_noise: Annotated[float, Option(help="Fit for a noisy backend; try 0.3.")] = 0.0,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Train a twin and save it."""
    from ..datasets.noise import with_sensor_noise
    from ..io.cases import files_of_cases, load_cases
    from ..io.outputs import check_outputs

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
    cases = with_sensor_noise(_usable(cases, keep_wild_values), sensor_noise, seed)
    typer.echo(f"{len(cases):,} cases, {columns_line('channels', cases.sensors.values.columns)}")
    typer.echo(columns_line("outputs", cases.fields.values.columns))

    from ..twin import QMLPRegressor

    twin = QMLPRegressor(
        preset,
        num_qubits=qubits,
        circuit_noise=circuit_noise,
        max_epochs=epochs,
        keep_wild_values=True,  # They are gone already, and were named by file and line.
        random_state=seed,
        verbose=sys.stderr.isatty(),
    )
    twin.fit_cases(cases).set_params(verbose=False, keep_wild_values=keep_wild_values).save(output)
    typer.echo(f"Validation NRMSE {twin.validation_nrmse_:.3g}. Saved {output}")


app.command()(predict.predict)


@app.command()
def place(
    fields: Annotated[str, Argument(help="A table of cases, or FE results.")],
    candidates: Annotated[
        str | None, Option(help="Their readings, or a sensor list; by default, every output.")
    ] = None,
    count: Annotated[int, Option(min=1, help="How many sensors.")] = 7,
    noise: Annotated[float, Option(help="As a share of the median candidate's σ.")] = 0.01,
    field: Field = None,
    fault_codes: FaultCodes = "",
    keep_wild_values: KeepWild = False,
    seed: Seed = 0,
) -> None:
    """Rank sensor positions, and score the choice against random ones on held-out cases."""
    from ..io.cases import load_cases, load_fields
    from ..twin.analysis.comparison import FEWEST_TO_SPLIT, split_cases
    from ..twin.analysis.placement import errors_beside_random, rank_sensors

    codes = listed_numbers(fault_codes)
    if candidates:
        cases = load_cases(candidates, fields, field=field, fault_codes=codes)
    else:
        cases = load_fields(fields, field, codes)
    x, y = _usable(cases, keep_wild_values).tables()
    train, test = ((a.to_numpy(), b.to_numpy()) for a, b in split_cases(x, y, seed=seed))
    if len(x) < FEWEST_TO_SPLIT:
        train = (x.to_numpy(), y.to_numpy())
    chosen, errors = rank_sensors(*train, count, noise=noise)
    typer.echo(f"rank  {'sensor':<24}NRMSE with all so far")
    for rank, (index, error) in enumerate(zip(chosen, errors, strict=True), start=1):
        typer.echo(f"{rank:>4}  {x.columns[index]!s:<24}{error:.3g}")
    if len(x) < FEWEST_TO_SPLIT:
        typer.echo(f"{len(x)} cases are too few to hold any out, so this choice is untested.")
        return
    ours, *random = errors_beside_random(chosen, train, test, noise, seed)
    typer.echo(
        f"Held-out NRMSE {ours:.3g}; {len(random)} random choices: median {median(random):.3g}, "
        f"best {min(random):.3g}"
    )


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
    from ..twin.analysis.comparison import MODELS, compare_models, split_cases

    load = partial(
        load_cases,
        inputs=listed(inputs),
        outputs=listed(outputs),
        field=field,
        mesh=mesh,
        allow_missing=skip_missing,
        fault_codes=listed_numbers(fault_codes),
    )
    cases = _usable(load(sensors, fields), keep_wild_values)
    if test:
        fitted = cases.tables()
        tested = _usable(load(*test), keep_wild_values=True).like(cases).tables()
    else:
        fitted, tested = split_cases(*cases.tables(), seed=seed)
    typer.echo(f"Fitting on {len(fitted[0]):,} cases, testing on {len(tested[0]):,}")
    names = listed(models) or MODELS
    scores = compare_models(
        fitted, tested, names, max_epochs=epochs, keep_wild_values=True, random_state=seed
    )
    list(echo_scores(scores))


app.command()(live.watch)
app.command()(live.serve)
