"""``qtwin twin watch`` and ``serve``."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..extras import need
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

if TYPE_CHECKING:
    from ..twin.live.monitor import Batch, Monitor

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
    *,
    baseline: Path | None,
    threshold: float | None,
    coverage: float,
    outputs: str,
    inputs: str,
    fault_codes: str,
) -> "Monitor":
    from ..io.outputs import check_outputs
    from ..io.tables.results_file import files_beside
    from ..twin import QMLPRegressor
    from ..twin.live.monitor import Monitor

    if output:
        check_outputs([output, *files_beside(output)], [model, log, baseline])
    twin = QMLPRegressor.load(model)
    if not log.exists():
        typer.echo(f"Waiting for {log}", err=True)
    return Monitor(
        twin,
        log,
        output,
        threshold=threshold,
        coverage=coverage,
        baseline=read_baseline(baseline, fault_codes),
        outputs=listed(outputs),
        inputs=listed(inputs),
        fault_codes=listed_numbers(fault_codes),
    )


def _polled(monitor: "Monitor", going: Callable[[], bool]) -> Iterator["Batch"]:
    while going():
        if (batch := monitor.poll()) is None:
            time.sleep(0.05)
        else:
            yield batch


def _to_the_end(monitor: "Monitor") -> Iterator["Batch"]:
    yield from iter(monitor.poll, None)
    yield from monitor.finish()


def _report(batches: Iterable["Batch"], also: Callable[["Batch"], None] | None = None) -> None:
    """Print each odd line and each change of condition."""
    from ..twin.live.summary import NORMAL, condition

    before: tuple[str, ...] = NORMAL
    for batch in batches:
        echo_warnings(batch.notes)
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
    from ..twin.live.server import Recent, create_app

    uvicorn, recent = need("uvicorn", "web"), Recent()
    server = uvicorn.Server(uvicorn.Config(create_app(monitor, recent, host), log_level="warning"))
    with socket.create_server((host, port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        typer.echo(f"Open http://{host}:{listener.getsockname()[1]} and stop with Ctrl+C")
        try:
            _report(_polled(monitor, thread.is_alive), recent.add)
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
    inputs: InputColumns = "",
    fault_codes: FaultCodes = "",
    once: Annotated[bool, Option("--once", help="Stop at the end of the log.")] = False,
) -> None:
    """Follow a growing log, and append a result for each reading. A restart resumes."""
    if once and not log.exists():
        raise FileNotFoundError(f"There is no log {log}.")
    output = output or log.with_suffix(".results.csv")
    monitor = _monitor(
        model,
        log,
        output,
        baseline=baseline,
        threshold=threshold,
        coverage=coverage,
        outputs=outputs,
        inputs=inputs,
        fault_codes=fault_codes,
    )
    typer.echo(f"Appending to {output}")
    with monitor:
        _report(_to_the_end(monitor) if once else _polled(monitor, lambda: True))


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
    inputs: InputColumns = "",
    fault_codes: FaultCodes = "",
    host: Annotated[
        str, Option(help="Any other address opens the page, without a password, to others.")
    ] = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Follow a log, and show the structure live on a web page with a prediction API."""
    need("uvicorn", "web")
    monitor = _monitor(
        model,
        log,
        output,
        baseline=baseline,
        threshold=threshold,
        coverage=coverage,
        outputs=outputs,
        inputs=inputs,
        fault_codes=fault_codes,
    )
    with monitor:
        serve_monitor(monitor, host, port)
