"""Progress bars for training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bars

from .training import Progress

Stages = Callable[[str], Progress | None]
"""Given a stage's name, returns what to report its progress to."""


@contextmanager
def progress_bars(show: bool) -> Iterator[Stages]:
    """Show a bar on standard error for each stage of a block, or nothing unless ``show``."""
    if not show:
        yield lambda name: None
        return
    with Bars(console=Console(stderr=True)) as bars:

        def stage(name: str) -> Progress:
            task = bars.add_task(name, total=None)
            return lambda done, total: bars.update(task, completed=done, total=total)

        yield stage
