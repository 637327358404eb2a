"""``qtwin twin``."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .backend import Backend, Budget, DryRun, Shots, running
from .options import Seed, check_not_an_input
from .report import columns_line, echo_scores

app = typer.Typer(help="Predict a whole field from a few sensors.", no_args_is_help=True)

Sensors = Annotated[
    str, Argument(help="CSV or NumPy table, a row for each case; or a quoted pattern of several.")
]
Fields = Annotated[str, Argument(help="The field of each case. It may be the same file.")]
Inputs = Annotated[str, Option(help="Sensor columns: names or patterns, separated by commas.")]
Outputs = Annotated[str, Option(help="Field columns, likewise.")]
Epochs = Annotated[int | None, Option(min=1, help="Passes over the data; by default, by its size.")]


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


@app.command()
def fit(
    sensors: Sensors,
    fields: Fields,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    inputs: Inputs = "",
    outputs: Outputs = "",
    preset: Annotated[str, Option(help="default, or a model that `compare` lists.")] = "default",
    qubits: Annotated[int | None, Option(min=1, help="The circuit's width.")] = None,
    circuit_noise: Annotated[float, Option(help="Fit for a noisy backend; try 0.3.")] = 0.0,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Train a twin and save it."""
    from ..io.atomic import check_writable
    from ..io.tables import find_files, read_cases

    check_writable(output)
    check_not_an_input(output, find_files(sensors) + find_files(fields))
    x, y = read_cases(sensors, fields, _listed(inputs), _listed(outputs))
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


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A model file from `fit`.")],
    readings: Annotated[Path, Argument(help="CSV or NumPy table, a row for each reading.")],
    output: Annotated[Path, Option("--output", "-o", help="The .csv, .tsv or .npy to write.")],
    backend: Backend = None,
    shots: Shots = 4096,
    budget: Budget = None,
    dry_run: DryRun = False,
) -> None:
    """Write the field for each reading."""
    from ..io.tables import check_table_output, read_table, write_table

    check_table_output(output)
    check_not_an_input(output, [model, readings])
    table = read_table(readings)

    from ..twin import QMLPRegressor

    twin = QMLPRegressor.load(model)
    rows = table.channels(getattr(twin, "feature_names_in_", None), twin.n_features_in_).complete()
    with running(twin, backend, shots, budget, dry_run):
        fields = twin.predict(rows.to_numpy()).reshape(len(rows), -1)
        names = twin.output_names_ or [f"output_{index}" for index in range(fields.shape[1])]
        if not dry_run:
            write_table(output, fields, names, table.labels)
            typer.echo(f"Wrote {len(fields):,} rows of {len(names):,} outputs to {output}")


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
    from ..io.tables import read_cases
    from ..twin.comparison import MODELS, compare_models, split_cases

    cases = read_cases(sensors, fields, _listed(inputs), _listed(outputs))
    if test:
        fitted, tested = cases, read_cases(*test, _listed(inputs), _listed(outputs))
    else:
        fitted, tested = split_cases(*cases, seed=seed)
    typer.echo(f"Fitting on {len(fitted[0]):,} cases, testing on {len(tested[0]):,}")
    names = _listed(models) or MODELS
    list(echo_scores(compare_models(fitted, tested, names, max_epochs=epochs, random_state=seed)))
