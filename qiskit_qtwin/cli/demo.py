"""``qtwin demo``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from .report import echo_scores

app = typer.Typer(help="Run the main job on simulated data.", invoke_without_command=True)

Folder = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]


@app.callback()
def every(context: typer.Context) -> None:
    """Run the main job on simulated data."""
    if context.invoked_subcommand is None:
        twin()


@app.command()
def twin(
    output: Folder = Path("qtwin-demo"),
    cases: Annotated[int, Option(min=20, help="How many load cases to simulate.")] = 10_000,
    noise: Annotated[float, Option(help="Sensor noise, as a share of each channel's σ.")] = 0.0,
) -> None:
    """Train a twin of the conveyor bridge, beside its baselines, and draw a prediction."""
    from ..datasets import load_bridge
    from ..io.atomic import atomic_path
    from ..io.tables import write_table
    from ..twin.comparison import compare_models, split_cases
    from ..twin.plots import plot_field

    output.mkdir(parents=True, exist_ok=True)
    bridge = load_bridge(cases, noise=noise)
    fitted, tested = split_cases(*bridge.tables())
    typer.echo(
        f"Simulated bridge: 7 tilt channels in, 1,017 displacements out. Fitting on "
        f"{len(fitted[0]):,} cases, testing on {len(tested[0]):,}. This takes about two minutes."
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
