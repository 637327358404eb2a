"""``qtwin twin predict``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .backend import Backend, Budget, DryRun, Shots, running
from .options import (
    Baseline,
    Coverage,
    Model,
    channels_of,
    check_not_an_input,
    read_baseline,
)


def predict(
    model: Model,
    readings: Annotated[Path, Argument(help="A table with a row for each reading.")],
    output: Annotated[
        Path, Option("--output", "-o", help="A .csv, .tsv, .npy, or .pvd for ParaView.")
    ],
    intervals: Annotated[
        Path | None, Option(help="Also write the intervals' half-widths here.")
    ] = None,
    coverage: Coverage = 0.95,
    baseline: Baseline = None,
    backend: Backend = None,
    shots: Shots = 4096,
    budget: Budget = None,
    dry_run: DryRun = False,
) -> None:
    """Write the field for each reading, and say which readings are doubtful."""
    from ..io.tables import read_table
    from ..twin import QMLPRegressor
    from ..twin.export import check_output, notes_on, write_fields

    table, twin = read_table(readings), QMLPRegressor.load(model)
    for path in filter(None, (output, intervals)):
        check_output(path, twin)
        check_not_an_input(path, [model, readings])
    rows = channels_of(table, twin, allow_missing=True) - read_baseline(baseline, twin)
    with running(twin, backend, shots, budget, dry_run):
        assessed = twin.assess(rows, coverage if intervals else None)
        if dry_run:
            return
        write_fields(output, twin, assessed.field, table.labels)
        if intervals:
            write_fields(intervals, twin, assessed.half_width, table.labels)
    typer.echo(f"Wrote {len(rows):,} rows of {len(twin.output_labels()):,} outputs to {output}")
    for note in notes_on(twin, assessed):
        typer.echo(f"Warning: {note}", err=True)
