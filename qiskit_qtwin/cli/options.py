"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Seed = Annotated[int, Option(min=0, help="Seeds all that is random.")]


def check_not_an_input(output: Path, inputs: list[Path]) -> None:
    """Refuse to overwrite a file that the command reads."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output {output} is also an input; choose another name.")
