"""``qtwin twin watch`` and ``serve``."""

import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..extras import need
from .options import Baseline, Coverage, Model, check_not_an_input, listed, read_baseline

if TYPE_CHECKING:
    from ..twin.monitor import Batch, Monitor

Log = Annotated[Path, Argument(help="The text file that the logger appends to.")]
Threshold = Annotated[
    float | None, Option(min=0, help="Raise an alarm when an output passes this size.")
]
Kept = Annotated[str, Option(help="Outputs to add as columns: names or patterns, such as '*'.")]
Port = Annotated[int, Option(min=0, max=65_535, help="0 picks a free one.")]


def _monitor(
    model: Path,
    log: Path,
    output: Path | None,
    baseline: Path | None,
    threshold: float | None,
    coverage: float,
    outputs: str,
) -> "Monitor":
    from ..twin import QMLPRegressor
    from ..twin.monitor import Monitor

    if output:
        check_not_an_input(output, [model, log])
    twin = QMLPRegressor.load(model)
    if not log.exists():
        typer.echo(f"Waiting for {log}", err=True)
    return Monitor(
        twin,
        log,
        output,
        threshold=threshold,
        coverage=coverage,
        baseline=read_baseline(baseline, twin),
        outputs=listed(outputs),
    )


def follow(
    monitor: "Monitor", going: Callable[[bool], bool], also: Callable[["Batch"], None] | None = None
) -> None:
    """Poll while ``going``, which is told if there was news; print each change of condition."""
    from ..twin.summary import NORMAL, condition

    before: tuple[str, ...] = NORMAL
    while going((batch := monitor.poll()) is not None):
        if batch is None:
            time.sleep(0.05)
            continue
        for row in batch.rows:
            now = condition(row)
            if now != before:
                notes = (
                    f"{key} {value}"
                    for key, value in zip(("dead", "suspect", "alarm:"), now[1:], strict=True)
                    if value
                )
                typer.echo(f"line {row['line']}: {', '.join([now[0], *notes])}")
            before = now
        if also:
            also(batch)


def serve_monitor(monitor: "Monitor", host: str, port: int) -> None:
    """Run the page in a thread and the monitor here, so that an error of either ends both."""
    from ..twin.server import Recent, create_app

    uvicorn, recent = need("uvicorn", "web"), Recent()
    server = uvicorn.Server(uvicorn.Config(create_app(monitor, recent, host), log_level="warning"))
    with socket.create_server((host, port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        typer.echo(f"Open http://{host}:{listener.getsockname()[1]} and stop with Ctrl+C")
        try:
            follow(monitor, lambda _: thread.is_alive(), recent.add)
        finally:
            server.should_exit = True
            thread.join(5)


def watch(
    model: Model,
    log: Log,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default LOG's name with .results.csv.")
    ] = None,
    threshold: Threshold = None,
    coverage: Coverage = 0.95,
    baseline: Baseline = None,
    outputs: Kept = "",
    once: Annotated[bool, Option("--once", help="Stop at the end of the log.")] = False,
) -> None:
    """Follow a growing log, and append a result for each reading. A restart resumes."""
    output = output or log.with_suffix(".results.csv")
    monitor = _monitor(model, log, output, baseline, threshold, coverage, outputs)
    typer.echo(f"Appending to {output}")
    follow(monitor, lambda news: news or not once)


def serve(
    model: Model,
    log: Log,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also append results here.")
    ] = None,
    threshold: Threshold = None,
    coverage: Coverage = 0.95,
    baseline: Baseline = None,
    outputs: Kept = "",
    host: Annotated[
        str, Option(help="Any other address opens the page, without a password, to others.")
    ] = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Follow a log, and show the structure live on a web page with a prediction API."""
    need("uvicorn", "web")
    monitor = _monitor(model, log, output, baseline, threshold, coverage, outputs)
    serve_monitor(monitor, host, port)
