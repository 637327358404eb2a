"""``qtwin scan``."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..extras import need
from .backend import Backend, Budget, DryRun, Shots, running
from .options import Model, Seed, check_not_an_input, listed

app = typer.Typer(help="Find defects in 3D scans.", no_args_is_help=True)

Shape = Annotated[
    tuple[int, int, int] | None, Option(metavar="Z Y X", help="The shape of a raw file.")
]
Dtype = Annotated[str | None, Option(help="The type of a raw file, such as uint16 or >f4.")]
Steps = Annotated[int | None, Option(min=1, help="Training steps.")]


def echo_findings(found: Any, folder: Path) -> None:
    """Sum up an inspection in a line."""
    table = found.defects
    typer.echo(
        f"{table.flagged.sum()} flagged of {len(table)} findings, {table.review.sum()} to review. "
        f"See {folder / 'report.html'}"
    )


@app.command()
def fit(
    volumes: Annotated[list[str], Argument(help="Scans of good or mostly good parts.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    mask: Annotated[list[str] | None, Option(help="One for each scan, in the same order.")] = None,
    architecture: Annotated[str, Option(help="qcnn, cnn, qfnn or fnn.")] = "qcnn",
    method: Annotated[str, Option(help="bayesian, point, dropout or ensemble.")] = "bayesian",
    false_alarm_rate: Annotated[
        float | None, Option(help="The share of good blocks to flag.")
    ] = None,
    steps: Steps = None,
    shape: Shape = None,
    dtype: Dtype = None,
    seed: Seed = 0,
) -> None:
    """Train a detector and save it."""
    from ..io.outputs import check_writable
    from ..io.volumes import open_volume

    check_writable(output)
    check_not_an_input(output, [Path(name.partition("::")[0]) for name in volumes + (mask or [])])
    scans = [open_volume(name, shape=shape, dtype=dtype) for name in volumes]
    masks = [open_volume(name, shape=shape, labels=True) for name in mask or ()]

    from ..anomaly import AnomalyDetector

    detector = AnomalyDetector(
        architecture, method, false_alarm_rate=false_alarm_rate, random_state=seed
    )
    detector.set_params(steps=steps or detector.steps, verbose=sys.stderr.isatty())
    detector.fit(scans, masks or None).save(output)
    typer.echo(
        f"Blocks are flagged from probability {detector.calibration_.threshold:.3g}. Saved {output}"
    )


@app.command()
def inspect(
    model: Model,
    volume: Annotated[str, Argument(help="A scan file, or a folder of slices.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")],
    voxel_size: Annotated[str | None, Option(help="In mm: one number, or z,y,x.")] = None,
    shape: Shape = None,
    dtype: Dtype = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    backend: Backend = None,
    fraction: Annotated[float, Option(help="The share of patches for --backend.")] = 0.001,
    shots: Shots = 4096,
    budget: Budget = None,
    dry_run: DryRun = False,
) -> None:
    """Write a defect table, a score volume and a report. An interrupted run resumes."""
    from ..io.volumes import open_volume

    check_not_an_input(output / "scores.nrrd", [Path(volume)])
    sizes = [float(size) for size in listed(voxel_size or "")]
    scan = open_volume(
        volume, shape=shape, dtype=dtype, spacing=sizes * 3 if len(sizes) == 1 else sizes
    )

    from ..anomaly import AnomalyDetector, inspect_to_folder

    detector = AnomalyDetector.load(model).set_params(verbose=sys.stderr.isatty())
    if backend and detector.architecture != "qcnn":
        raise ValueError(f"A {detector.architecture} detector has no circuit that fits a backend.")
    with ExitStack() as stack:
        client = (
            stack.enter_context(need("distributed", "dask").Client(scheduler))
            if scheduler
            else None
        )
        stack.enter_context(running(detector, backend, shots, budget, dry_run, fraction))
        if dry_run:
            detector.inspect(scan)
        else:
            echo_findings(inspect_to_folder(detector, scan, output, client=client), output)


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
    from rich.console import Console
    from rich.progress import track

    from ..anomaly.comparison import compare_detectors, plot_reliability, summarise
    from ..datasets import make_scans
    from ..io.outputs import atomic_path

    output.mkdir(parents=True, exist_ok=True)
    (volumes, masks), cut = make_scans(scans), 2 * scans // 3
    results = compare_detectors(
        (volumes[:cut], masks[:cut]), (volumes[cut:], masks[cut:]), seeds=seeds, steps=steps
    )
    rows = list(track(results, "Fitting", 1 + 16 * seeds, console=Console(stderr=True)))
    table = summarise(rows)
    with atomic_path(output / "table.csv") as draft:
        table.set_axis(["_".join(column) for column in table], axis=1).to_csv(
            draft, float_format="%.6g"
        )
    with atomic_path(output / "reliability.png") as draft:
        plot_reliability(rows).savefig(draft, dpi=80)
    shown = ["raw_ece", "ece", "precision", "recall", "f1", "auroc", "brier"]
    typer.echo(f"| model | {' | '.join(shown)} | parameters | fit (s) |\n{'| --- ' * 10}|")
    for model, row in table.fillna(0).iterrows():
        cells = " | ".join(f"{row[name, 'mean']:.3f} ± {row[name, 'std']:.3f}" for name in shown)
        costs = f"{row['parameters', 'mean']:,.0f} | {row['fit_seconds', 'mean']:.0f}"
        typer.echo(f"| {' '.join(model).strip()} | {cells} | {costs} |")
