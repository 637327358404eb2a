"""``qtwin twin predict``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .backend import Backend, Budget, DryRun, Shots, running
from .options import (
    Baseline,
    Coverage,
    FaultCodes,
    InputColumns,
    Model,
    echo_warnings,
    listed,
    listed_numbers,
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
    residuals: Annotated[
        Path | None,
        Option(help="Also write each channel's residual, and the control chart's statistic, here."),
    ] = None,
    coverage: Coverage = 0.95,
    baseline: Baseline = None,
    inputs: InputColumns = "",
    fault_codes: FaultCodes = "",
    backend: Backend = None,
    shots: Shots = None,
    budget: Budget = None,
    dry_run: DryRun = False,
) -> None:
    """Write the field for each reading, and say which readings are doubtful."""
    from ..io.outputs import check_outputs
    from ..io.tables import check_table_output
    from ..twin import QMLPRegressor
    from ..twin.files.channel_reader import ChannelReader
    from ..twin.files.export import FilePrediction, check_output

    check_outputs([output, intervals, residuals], [model, readings, baseline])
    twin = QMLPRegressor.load(model)
    for path in filter(None, (output, intervals)):
        check_output(path, twin)
    if residuals:
        check_table_output(residuals)
    prediction = FilePrediction(
        twin,
        readings,
        ChannelReader(twin, read_baseline(baseline, fault_codes), listed(inputs)),
        fault_codes=listed_numbers(fault_codes),
        coverage=coverage if intervals else None,
    )
    with running(twin, backend, shots, budget, dry_run) as run:
        if dry_run:
            prediction.run()
            return
        if run is not None:
            run.rehearse(prediction.run)
        tally = prediction.run(output, intervals, residuals)
    typer.echo(f"Wrote {tally.rows:,} rows of {len(twin.output_labels()):,} outputs to {output}")
    echo_warnings(tally.warnings())
