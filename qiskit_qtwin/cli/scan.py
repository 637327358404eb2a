"""``qtwin scan``."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..extras import need
from .backend import Backend, Budget, DryRun, running
from .options import Seed

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Find defects in 3D scans.", no_args_is_help=True)

# 1 is taken by bad input, and 2 by a wrong option.
_EXIT_STATUS = {"error": 1, "reject": 3, "review": 4}
_RAW = "Raw files"
_RULES = "Acceptance rules"

Shape = Annotated[
    tuple[int, int, int] | None, Option(metavar="Z Y X", help="The shape.", rich_help_panel=_RAW)
]
Dtype = Annotated[str | None, Option(help="Such as uint16 or >f4.", rich_help_panel=_RAW)]
HeaderBytes = Annotated[
    int | None, Option(min=0, help="The length of a header to skip.", rich_help_panel=_RAW)
]
TrustShape = Annotated[
    bool,
    Option("--trust-shape", help="Even if another order of it fits better.", rich_help_panel=_RAW),
]


def echo_verdict(folder: Path) -> str:
    """Sum up the inspection in a folder, and return its verdict."""
    from ..anomaly.report.folder import REPORT, read_verdict

    record = read_verdict(folder)
    typer.echo(" ".join([f"Verdict: {record['verdict']}.", *record["reasons"]]))
    typer.echo(
        f"{record['flagged']:,} defects flagged, {record['doubtful']:,} doubtful findings, "
        f"porosity {record['porosity_percent']:.3g}%. See {folder / REPORT}"
    )
    return record["verdict"]


def _echo_summary(summary: "pd.DataFrame", folder: Path) -> None:
    from ..anomaly.report.summary import SUMMARY

    shown = summary.drop(columns=["reasons", "report"])
    typer.echo(shown.to_string(index=False, na_rep="–", float_format="{:.4g}".format))
    typer.echo(f"See {folder / SUMMARY}")
    for scan, reason in summary.loc[summary.verdict == "error", ["scan", "reasons"]].to_numpy():
        typer.echo(f"Error: {reason}" if scan in reason else f"Error: {scan}: {reason}", err=True)


def _voxel_sizes(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        sizes = [float(size) for size in text.split(",")]
    except ValueError:
        sizes = []
    if len(sizes) not in (1, 3):
        raise ValueError(
            f"Expected a voxel size in mm such as 0.05, or 0.1,0.05,0.05 for z,y,x; got {text!r}."
        )
    return sizes * (3 // len(sizes))


@app.command()
def fit(
    volumes: Annotated[list[str], Argument(help="Scans of good or mostly good parts.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    mask: Annotated[list[str] | None, Option(help="One for each scan, in the same order.")] = None,
    architecture: Annotated[str, Option(help="qcnn, cnn, qfnn or fnn.")] = "qcnn",
    method: Annotated[str, Option(help="bayesian, point, dropout or ensemble.")] = "bayesian",
    start: Annotated[
        str, Option(help="The first weights: pretrained, random, or auto for the first that fits.")
    ] = "auto",
    false_alarm_rate: Annotated[
        float | None, Option(help="The share of good blocks to flag.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Training steps.")] = None,
    seed: Seed = 0,
    shape: Shape = None,
    dtype: Dtype = None,
    header_bytes: HeaderBytes = None,
    trust_shape: TrustShape = False,
) -> None:
    """Train a detector and save it."""
    from ..io.outputs import check_outputs
    from ..io.volumes import open_volume

    check_outputs([output], [*volumes, *(mask or ())])
    open_raw = partial(open_volume, shape=shape, check_shape=not trust_shape)
    scans = [open_raw(name, dtype=dtype, header_bytes=header_bytes) for name in volumes]
    masks = [open_raw(name, labels=True) for name in mask or ()]

    from ..anomaly import AnomalyDetector

    detector = AnomalyDetector(
        architecture,
        method,
        start=start,
        steps=steps,
        false_alarm_rate=false_alarm_rate,
        verbose=sys.stderr.isatty(),
        random_state=seed,
    )
    detector.fit(scans, masks or None).save(output)
    typer.echo(
        f"Blocks are flagged from probability {detector.calibration_.threshold:.3g}. Saved {output}"
    )


@app.command()
def inspect(
    model: Annotated[str, Argument(help="The word pretrained, or a model file from `fit`.")],
    volumes: Annotated[list[str], Argument(help="Scan files, or folders of slices.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")],
    voxel_size: Annotated[str | None, Option(help="In mm: one number, or z,y,x.")] = None,
    region: Annotated[str | None, Option(help="A mask, non-zero where to inspect.")] = None,
    samples: Annotated[
        int | None, Option(min=1, help="Draws of the weights: the model's own, or 1 on a backend.")
    ] = None,
    rules: Annotated[
        Path | None, Option(help="A TOML file; the options override it.", rich_help_panel=_RULES)
    ] = None,
    max_length: Annotated[
        float | None, Option(min=0, help="Of a defect, in mm.", rich_help_panel=_RULES)
    ] = None,
    max_porosity: Annotated[
        float | None, Option(min=0, help="In percent.", rich_help_panel=_RULES)
    ] = None,
    min_surface_distance: Annotated[
        float | None, Option(min=0, help="Of a defect, in mm.", rich_help_panel=_RULES)
    ] = None,
    ignore_below: Annotated[
        float | None,
        Option(min=0, help="The least length to count, in mm.", rich_help_panel=_RULES),
    ] = None,
    fills_scan: Annotated[
        bool,
        Option(
            "--fills-scan", help="The scan lies wholly within the part.", rich_help_panel=_RULES
        ),
    ] = False,
    shape: Shape = None,
    dtype: Dtype = None,
    header_bytes: HeaderBytes = None,
    trust_shape: TrustShape = False,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    backend: Backend = None,
    fraction: Annotated[
        float | None,
        Option(help="Send this share of patches one by one, in place of measuring each matrix."),
    ] = None,
    shots: Annotated[int | None, Option(min=4, help="Shots for each circuit input.")] = None,
    budget: Budget = None,
    dry_run: DryRun = False,
) -> None:
    """Find, measure and judge the defects of scans, and write reports. An interrupted run resumes.

    With rules, the exit status is 0 for accept, 3 for reject and 4 for review.
    """
    from ..anomaly import AcceptanceRules, AnomalyDetector, inspect_scans, inspect_to_folder
    from ..io.volumes import open_volume

    options = AcceptanceRules(
        max_length_mm=max_length,
        max_porosity_percent=max_porosity,
        min_surface_distance_mm=min_surface_distance,
        ignore_below_mm=ignore_below,
        fills_scan=fills_scan,
    )
    limits = AcceptanceRules.read(rules).overridden_by(options) if rules else options
    open_raw = partial(open_volume, shape=shape, check_shape=not trust_shape)
    open_scan = partial(
        open_raw, dtype=dtype, header_bytes=header_bytes, spacing=_voxel_sizes(voxel_size)
    )
    mask = open_raw(region, labels=True) if region else None
    detector = (
        AnomalyDetector.pretrained() if model == "pretrained" else AnomalyDetector.load(model)
    )
    # Each draw of the weights is measured anew, and one is all that the default budget pays for.
    draws = samples or (1 if backend else detector.samples)
    detector.set_params(samples=draws, verbose=sys.stderr.isatty())
    name = f"{model} on {backend}" if backend else model

    with ExitStack() as stack:
        client = None
        if scheduler:
            client = stack.enter_context(need("distributed", "dask").Client(scheduler))
        stack.enter_context(
            running(
                detector,
                backend,
                shots=shots,
                budget=budget,
                dry_run=dry_run,
                fraction=1.0 if fraction is None else fraction,
                measure="matrix" if fraction is None else "rows",
            )
        )
        if dry_run:
            for path in volumes:
                detector.inspect(open_scan(path), region=mask)
            return
        if len(volumes) == 1:
            scan = open_scan(volumes[0])
            inspect_to_folder(
                detector, scan, output, rules=limits, model_name=name, region=mask, client=client
            )
            verdicts = [echo_verdict(output)]
        else:
            summary = inspect_scans(
                detector,
                volumes,
                output,
                rules=limits,
                model_name=name,
                region=mask,
                client=client,
                open_scan=open_scan,
            )
            _echo_summary(summary, output)
            verdicts = list(summary.verdict)
    for verdict, status in _EXIT_STATUS.items():
        if verdict in verdicts and (verdict == "error" or limits.given()):
            raise typer.Exit(status)


@app.command()
def compare(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the table and diagrams.")
    ],
    steps: Annotated[int, Option(min=1, help="Training steps of each model.")] = 500,
    seeds: Annotated[int, Option(min=1, help="Fits of each model.")] = 3,
    scans: Annotated[int, Option(min=2, help="Simulated scans; a third are for the test.")] = 9,
) -> None:
    """Score the four architectures under the four methods on simulated scans."""
    from ..anomaly.comparison import as_markdown, compare_to_folder

    verbose = sys.stderr.isatty()
    table = compare_to_folder(output, scans=scans, seeds=seeds, steps=steps, verbose=verbose)
    typer.echo(as_markdown(table))
