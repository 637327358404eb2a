"""``qtwin twin calibrate``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .options import (
    FaultCodes,
    InputColumns,
    Model,
    echo_warnings,
    listed,
    listed_numbers,
    read_baseline,
)


def calibrate(
    model: Model,
    readings: Annotated[Path, Argument(help="A log of the healthy structure; it needs no fields.")],
    output: Annotated[Path, Option("--output", "-o", help="The calibrated model file to write.")],
    temperatures: Annotated[
        str, Option(help="The log's temperature columns, by name, pattern or number.")
    ] = "",
    baseline: Annotated[
        Path | None,
        Option(help="Readings of the unloaded structure; they become part of the offsets."),
    ] = None,
    typical_loads: Annotated[
        bool,
        Option(
            "--typical-loads",
            help="The log's loads are a fair sample of the training cases', at any temperature.",
        ),
    ] = False,
    inputs: InputColumns = "",
    fault_codes: FaultCodes = "",
) -> None:
    """Learn the sensors' offsets and temperature coefficients from a site's readings."""
    from ..io.outputs import check_outputs
    from ..twin import QMLPRegressor
    from ..twin.files.site_files import calibrate_from_file, calibration_lines

    check_outputs([output], [model, readings, baseline])
    twin = QMLPRegressor.load(model)
    warnings = calibrate_from_file(
        twin,
        readings,
        temperatures=listed(temperatures),
        inputs=listed(inputs),
        baseline=read_baseline(baseline, fault_codes),
        fault_codes=listed_numbers(fault_codes),
        typical_loads=typical_loads,
    )
    twin.save(output)
    typer.echo("\n".join([*calibration_lines(twin), f"Wrote {output}"]))
    echo_warnings(warnings)
