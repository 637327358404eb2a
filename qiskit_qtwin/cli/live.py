"""``qtwin twin watch``, ``serve`` and ``alarms``."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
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
    from ..twin.live.monitor import Monitor
    from ..twin.live.updates import Update

Port = Annotated[int, Option(min=0, max=65_535, help="0 picks a free one.")]


@dataclass(frozen=True)
class _Shared:
    """The arguments that ``watch`` and ``serve`` share."""

    model: Model
    log: Annotated[
        str, Argument(help="The text file that the logger appends to, or mqtt(s)://HOST/TOPIC.")
    ]
    threshold: Annotated[
        list[str] | None,
        Option(
            help="Raise an alarm past this size: 0.005, '5 mm', 'displacement=5 mm' or "
            "'uz_1*=3 mm'. It may be given several times."
        ),
    ] = None
    hysteresis: Annotated[float, Option(help="An alarm ends this share below its threshold.")] = (
        0.05
    )
    silence: Annotated[
        float | None,
        Option(
            help="Raise an alarm after this many seconds without a reading; 0 for never. By "
            "default three of the usual intervals, and at least 10."
        ),
    ] = None
    coverage: Coverage = 0.95
    baseline: Baseline = None
    outputs: Annotated[
        str, Option(help="Outputs to add as columns: names or patterns, such as '*'.")
    ] = ""
    inputs: InputColumns = ""
    fault_codes: FaultCodes = ""
    time_zone: Annotated[
        str | None, Option(help="That of the logger's clock, such as UTC; by default ours.")
    ] = None
    time_format: Annotated[
        str | None, Option(help="That of its times, such as '%d/%m/%Y %H:%M', if in doubt.")
    ] = None
    publish: Annotated[
        str | None,
        Option(help="Send results and alarms to mqtt(s)://HOST/TOPIC, or a topic of LOG's broker."),
    ] = None
    state: Annotated[
        Path | None,
        Option(help="The SQLite file of the alarms; by default OUTPUT.state, or else LOG.state."),
    ] = None

    def monitor(self, output: Path | None) -> "Monitor":
        """Return the monitor that these arguments describe."""
        from ..io.outputs import check_outputs
        from ..twin import Monitor, QMLPRegressor
        from ..twin.live.file_names import default_state, written_files

        state = self.state or (None if output else default_state(self.log))
        check_outputs(written_files(output, state), [self.model, self.baseline])
        return Monitor(
            QMLPRegressor.load(self.model),
            self.log,
            output,
            state=state,
            threshold=self.threshold,
            hysteresis=self.hysteresis,
            silence=self.silence,
            coverage=self.coverage,
            baseline=read_baseline(self.baseline, self.fault_codes),
            outputs=listed(self.outputs),
            inputs=listed(self.inputs),
            fault_codes=listed_numbers(self.fault_codes),
            time_zone=self.time_zone,
            time_format=self.time_format,
            publish=self.publish,
        )


def _with_shared_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of ``_Shared`` in place of a command's first parameter."""
    shared = inspect.signature(_Shared).parameters
    _, *own = inspect.signature(command).parameters.values()

    def run(**given: object) -> None:
        chosen = {name: given.pop(name) for name in shared}
        command(_Shared(**chosen), **given)  # type: ignore[arg-type]

    run.__name__ = command.__name__
    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*shared.values(), *own]}
    return run


def _report(monitor: "Monitor", updates: Iterable["Update"]) -> None:
    """Print the alarms of earlier runs, and then each odd line, change of status and alarm."""
    from ..twin.live.updates import Narrator

    narrator = Narrator()
    for line in narrator.reminders(monitor.alarms(), monitor.unacknowledged()):
        typer.echo(line)
    for update in updates:
        echo_warnings(update.notes)
        if lines := list(narrator.lines(update)):
            typer.echo("\n".join(lines))


def serve_monitor(monitor: "Monitor", host: str, port: int) -> None:
    """Run the page in a thread and the monitor here, so that an error of either ends both."""
    from ..twin.live.server import serve_page

    with serve_page(monitor, host, port) as page:
        typer.echo(f"Open {page.address} and stop with Ctrl+C")
        _report(monitor, monitor.follow(page.is_alive))


@_with_shared_arguments
def watch(
    shared: _Shared,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default LOG's name with .results.csv.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Stop at the end of the log.")] = False,
) -> None:
    """Follow a log or a broker, append a result for each reading, and raise alarms."""
    from ..twin.live.file_names import check_present, default_output

    if once:
        check_present(shared.log)
    output = output or default_output(shared.log)
    with shared.monitor(output) as monitor:
        typer.echo(f"Appending to {output}")
        _report(monitor, monitor.to_the_end() if once else monitor.follow())


@_with_shared_arguments
def serve(
    shared: _Shared,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also append results here.")
    ] = None,
    host: Annotated[
        str, Option(help="Any other address opens the page, without a password, to others.")
    ] = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Follow a log or a broker, and show the structure and its alarms on a web page."""
    need("uvicorn", "web")
    with shared.monitor(output) as monitor:
        serve_monitor(monitor, host, port)


def alarms(
    state: Annotated[
        str, Argument(help="The results, the log or the address of a watch; or its state file.")
    ],
    acknowledge: Annotated[
        str, Option(help="The ids of the alarms to acknowledge, such as '3,4', or 'all'.")
    ] = "",
    count: Annotated[int, Option(min=1, max=10**9, help="How many to list.")] = 50,
) -> None:
    """List the alarms of `watch` or `serve`, or acknowledge some; it may be running."""
    from ..twin.live.alarming.alarm_log import open_alarm_log
    from ..twin.live.updates import alarm_line

    with open_alarm_log(state) as log:
        log.acknowledge_named(listed(acknowledge))
        for alarm in log.listed(count):
            typer.echo(alarm_line(alarm))
        typer.echo(f"{log.unacknowledged():,} of {log.last_id():,} alarms are unacknowledged.")
