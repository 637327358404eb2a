"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Seed = Annotated[int, Option(min=0, help="Seeds all that is random.")]
Model = Annotated[Path, Argument(help="A model file from `fit`.")]
Coverage = Annotated[float, Option(help="The share of cases that an interval holds.")]
Baseline = Annotated[
    Path | None, Option(help="Readings of the unloaded structure; their mean is subtracted.")
]


def listed(text: str) -> list[str]:
    """The names in a comma-separated option."""
    return [name.strip() for name in text.split(",") if name.strip()]


def channels_of(table: Any, twin: Any, *, allow_missing: bool) -> Any:
    """A table's readings for a twin, as an array."""
    picked = table.channels(getattr(twin, "feature_names_in_", None), twin.n_features_in_)
    return picked.complete(allow_missing=allow_missing).to_numpy()


def read_baseline(path: Path | None, twin: Any) -> Any:
    """What to subtract from each reading."""
    from ..io.tables import read_table

    return (
        0.0
        if path is None
        else channels_of(read_table(path), twin, allow_missing=False).mean(axis=0)
    )


def check_not_an_input(output: Path, inputs: list[Path]) -> None:
    """Refuse to overwrite a file that the command reads."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output {output} is also an input; choose another name.")
