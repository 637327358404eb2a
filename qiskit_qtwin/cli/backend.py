"""The options that send a command's circuits to a backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from ..nn.run import Model, Run

Backend = Annotated[
    str | None,
    Option(help="aer, a fake backend such as fake_fez, or a device of your saved IBM account."),
]
Shots = Annotated[
    int | None,
    Option(min=4, help="Shots for each circuit input, with --backend; by default 4096 for a row."),
]
Budget = Annotated[float | None, Option(help="The most QPU seconds to spend; 600 by default.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print what --backend would cost, and stop.")]


@contextmanager
def running(
    model: "Model",
    backend: str | None,
    shots: int | None,
    budget: float | None,
    dry_run: bool,
    fraction: float = 1.0,
    measure: str = "rows",
) -> Iterator["Run | None"]:
    """Enter ``run_on`` if there is a backend, and afterwards print a line on what it took."""
    if backend is None:
        if dry_run:
            raise ValueError("--dry-run needs --backend.")
        yield None
        return
    from .. import run_on

    with run_on(
        model, backend, shots, budget=budget, dry_run=dry_run, fraction=fraction, measure=measure
    ) as run:
        yield run
    typer.echo(f"{'Would run' if dry_run else 'Ran'} on {backend}: {run}")
