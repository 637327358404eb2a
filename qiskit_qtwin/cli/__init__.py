"""The ``qtwin`` command. Each command imports what it needs, so that ``--help`` is instant."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from .. import __version__
from ..errors import JobError
from ..extras import MissingExtra
from . import demo, scan, twin

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(twin.app, name="twin")
app.add_typer(scan.app, name="scan")
app.add_typer(demo.app, name="demo")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qiskit-qtwin {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Hybrid quantum models for structural digital twins and CT inspection."""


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
