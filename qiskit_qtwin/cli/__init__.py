"""The ``qtwin`` command. Each command imports what it needs, so that ``--help`` is instant."""

import atexit
import gc
import sys

import typer

from ..extras import MissingExtra
from ..service import JobError
from . import demo, scan, twin

app = typer.Typer(
    help="Hybrid quantum models for structural digital twins and CT inspection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(twin.app, name="twin")
app.add_typer(scan.app, name="scan")
app.add_typer(demo.app, name="demo")


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and report bad input in one line."""
    if arguments is None:
        # Our own process: collecting among the objects of torch's import costs a quarter of it.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="qtwin")
    except (ValueError, OSError, FloatingPointError, MemoryError, JobError, MissingExtra) as error:
        typer.echo(f"Error: {' '.join(str(error).split()) or 'out of memory'}", err=True)
        sys.exit(1)
