"""``qtwin demo``."""

import sys
import tempfile
import threading
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..extras import need
from .live import Port, serve_monitor
from .report import echo_scores
from .scan import echo_verdict

app = typer.Typer(help="Run the main jobs on simulated data.", invoke_without_command=True)

Folder = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]


@app.callback()
def every(context: typer.Context) -> None:
    """Run the main jobs on simulated data."""
    if context.invoked_subcommand is None:
        twin()
        scan()


def _live(cases: int, port: int) -> None:
    need("uvicorn", "web")
    from ..datasets import load_bridge
    from ..datasets.logger import simulate_logger
    from ..twin import Monitor, QMLPRegressor

    typer.echo(f"Fitting on {cases:,} simulated cases with 1% sensor noise; about half a minute.")
    model = QMLPRegressor(random_state=0).fit(*load_bridge(cases, noise=0.01).tables())
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "logger.csv")
        log.touch()
        threading.Thread(target=simulate_logger, args=(log,), daemon=True).start()
        serve_monitor(Monitor(model, log, threshold=0.005), "127.0.0.1", port)


@app.command()
def twin(
    output: Folder = Path("qtwin-demo"),
    cases: Annotated[int, Option(min=20, help="How many load cases to simulate.")] = 1000,
    noise: Annotated[float, Option(help="Sensor noise, as a share of each channel's σ.")] = 0.01,
    live: Annotated[bool, Option("--live", help="Show simulated readings on a web page.")] = False,
    port: Port = 8000,
) -> None:
    """Train a twin of the conveyor bridge, beside its baselines, and draw a prediction."""
    from ..datasets import load_bridge
    from ..io.outputs import atomic_path
    from ..io.tables import write_table
    from ..twin.analysis.comparison import compare_models, split_cases
    from ..twin.plots import plot_field

    if live:
        return _live(min(cases, 1500), port)
    output.mkdir(parents=True, exist_ok=True)
    bridge = load_bridge(cases, noise=noise)
    fitted, tested = split_cases(*bridge.tables())
    typer.echo(
        f"Simulated bridge: 7 tilt channels with {100 * noise:g}% noise in, 1,017 displacements "
        f"out. Fitting on {len(fitted[0]):,} cases, testing on {len(tested[0]):,}."
    )
    names = ["ridge_pod", "mlp", "circuit_removed", "default"]
    *_, score = echo_scores(compare_models(fitted, tested, names, random_state=0))

    # The heaviest belt load, since belt and wind together are the hardest to tell apart.
    belt, start, end, wind, _ = bridge.loads[tested[0].index].T
    case = (belt * (end - start)).argmax()
    title = (
        f"Simulated test case: {belt[case] / 1e3:.1f} kN/m from {start[case]:.1f} to "
        f"{end[case]:.1f} m, wind {wind[case]:.0f} m/s"
    )
    predicted = score.model.predict(tested[0])[case]
    picture = plot_field(bridge.nodes, bridge.elements, tested[1].values[case], predicted, title)
    with atomic_path(output / "bridge.png") as draft:
        picture.savefig(draft, dpi=100)
    score.model.save(output / "bridge.qtwin")
    write_table(output / "readings.csv", tested[0].values[:100], bridge.sensor_names)
    typer.echo(
        f"Saved {output / 'bridge.png'}. Now try:\n  qtwin twin predict {output / 'bridge.qtwin'} "
        f"{output / 'readings.csv'} -o {output / 'fields.csv'}"
    )


@app.command()
def scan(
    output: Folder = Path("qtwin-demo"),
    steps: Annotated[int, Option(min=1, help="Training steps, from the pretrained weights.")] = 300,
) -> None:
    """Train a detector on simulated CT scans, score it beside the grey rule, and write a report."""
    import numpy as np

    from ..anomaly import AnomalyDetector, GreyRule, block_labels, block_metrics, inspect_to_folder
    from ..datasets import make_scans

    output.mkdir(parents=True, exist_ok=True)
    typer.echo("Simulated CT of printed parts: fitting on 6 scans, testing on 3.")
    volumes, masks = make_scans(9)
    detector = AnomalyDetector(steps=steps, verbose=sys.stderr.isatty(), random_state=0)
    detector.fit(volumes[:6], masks[:6]).set_params(verbose=False).save(output / "scan.qtwin")
    models = {
        "grey rule": GreyRule().fit(volumes[:6], masks[:6]).probability,
        "qcnn, bayesian": lambda volume: detector.inspect(volume).probability,
    }
    labels = np.array([block_labels(mask) for mask in masks[6:]])
    for name, predict in models.items():
        scores = block_metrics(labels, [predict(volume) for volume in volumes[6:]])
        typer.echo(f"{name:<16}" + "  ".join(f"{key} {value:.3f}" for key, value in scores.items()))
    inspect_to_folder(detector, volumes[-1], output / "scan", spacing=(0.05,) * 3)
    echo_verdict(output / "scan")
