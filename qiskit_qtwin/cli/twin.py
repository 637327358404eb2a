"""``qtwin twin``."""

import sys
from pathlib import Path
from statistics import median
from typing import Annotated

import typer
from typer import Argument, Option

from . import live, predict
from .options import (
    Seed,
    check_not_an_input,
    listed,
)
from .report import columns_line, echo_scores

app = typer.Typer(help="Predict a whole field from a few sensors.", no_args_is_help=True)

Sensors = Annotated[
    str, Argument(help="A table with a row for each case, a quoted pattern, or a sensor list.")
]
Fields = Annotated[str, Argument(help="A table, which may be the same file; or FE results.")]
Inputs = Annotated[str, Option(help="Sensor columns: names or patterns, separated by commas.")]
Outputs = Annotated[str, Option(help="Field columns, likewise.")]
Epochs = Annotated[int | None, Option(min=1, help="Passes over the data; by default, by its size.")]


@app.command()
def fit(
    sensors: Sensors,
    fields: Fields,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    inputs: Inputs = "",
    outputs: Outputs = "",
    field: Annotated[str | None, Option(help="The point data of mesh files to predict.")] = None,
    mesh: Annotated[
        Path | None, Option(help="An FE result with the nodes of FIELDS, for its mesh.")
    ] = None,
    sensor_noise: Annotated[
        float,
        Option(min=0, help="Noise to add to simulated readings, as a share of each channel's σ."),
    ] = 0.0,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Leave out incomplete rows.")
    ] = False,
    preset: Annotated[str, Option(help="default, or a model that `compare` lists.")] = "default",
    qubits: Annotated[int | None, Option(min=1, help="The circuit's width.")] = None,
    circuit_noise: Annotated[float, Option(help="Fit for a noisy backend; try 0.3.")] = 0.0,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Train a twin and save it."""
    from ..datasets.noise import sensor_errors
    from ..io.cases import read_cases
    from ..io.outputs import check_writable
    from ..io.paths import find_files

    check_writable(output)
    check_not_an_input(output, find_files(sensors) + find_files(fields))
    x, y = read_cases(sensors, fields, listed(inputs), listed(outputs), field, mesh, skip_missing)
    if skip_missing:
        whole = x.notna().all(axis=1) & y.notna().all(axis=1)
        typer.echo(f"Skipping {(~whole).sum():,} of {len(x):,} rows for missing values")
        x, y = x[whole], y[whole]
    x += sensor_errors(x.to_numpy(), sensor_noise, seed)
    typer.echo(f"{len(x):,} cases, {columns_line('channels', x.columns)}")
    typer.echo(columns_line("outputs", y.columns))

    from ..twin import QMLPRegressor

    twin = QMLPRegressor(
        preset,
        num_qubits=qubits,
        circuit_noise=circuit_noise,
        max_epochs=epochs,
        random_state=seed,
        verbose=sys.stderr.isatty(),
    )
    twin.fit(x, y).set_params(verbose=False).save(output)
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
    seed: Seed = 0,
) -> None:
    """Rank sensor positions, and score the choice against random ones on held-out cases."""
    from ..io.cases import read_cases, read_fields
    from ..twin.comparison import split_cases
    from ..twin.placement import errors_beside_random, rank_sensors

    x, y = read_cases(candidates, fields) if candidates else [read_fields(fields)] * 2
    train, test = ((a.to_numpy(), b.to_numpy()) for a, b in split_cases(x, y, seed=seed))
    chosen, errors = rank_sensors(*train, count, noise=noise)
    typer.echo(f"rank  {'sensor':<24}NRMSE with all so far")
    for rank, (index, error) in enumerate(zip(chosen, errors, strict=True), start=1):
        typer.echo(f"{rank:>4}  {x.columns[index]!s:<24}{error:.3g}")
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
    test: Annotated[
        tuple[str, str] | None,
        Option(metavar="SENSORS FIELDS", help="Test on these; by default, on a fifth of the rows."),
    ] = None,
    models: Annotated[str, Option(help="Only these models, separated by commas.")] = "",
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Score the default beside its ablations, ridge regression and the paper's six models."""
    from ..io.cases import read_cases
    from ..twin.comparison import MODELS, compare_models, split_cases

    cases = read_cases(sensors, fields, listed(inputs), listed(outputs))
    if test:
        fitted, tested = cases, read_cases(*test, listed(inputs), listed(outputs))
    else:
        fitted, tested = split_cases(*cases, seed=seed)
    typer.echo(f"Fitting on {len(fitted[0]):,} cases, testing on {len(tested[0]):,}")
    names = listed(models) or MODELS
    list(echo_scores(compare_models(fitted, tested, names, max_epochs=epochs, random_state=seed)))


app.command()(live.watch)
app.command()(live.serve)
