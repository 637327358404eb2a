"""Arguments that several commands share."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

if TYPE_CHECKING:
    from ..io.tables import Table

Seed = Annotated[int, Option(min=0, help="Seeds all that is random.")]
Model = Annotated[Path, Argument(help="A model file from `fit`.")]
Coverage = Annotated[float, Option(help="The share of cases that an interval holds.")]
Baseline = Annotated[
    Path | None, Option(help="Readings of the unloaded structure; their mean is subtracted.")
]
FaultCodes = Annotated[
    str,
    Option(help="Numbers that mean a missing value, such as '-9999,999', besides loggers' own."),
]
InputColumns = Annotated[
    str,
    Option(help="The sensors' columns by name or number, such as '2-5'; by default the model's."),
]


def listed(text: str) -> list[str]:
    """Return the names in a comma-separated option; one in double quotes may hold commas."""
    cells = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
    return [name.strip() for name in cells if name.strip()]


def listed_numbers(text: str) -> list[float]:
    """Return the numbers in a comma-separated option.

    Raises:
        ValueError: If it holds anything else.
    """
    try:
        return [float(number.replace("−", "-")) for number in listed(text)]
    except ValueError as error:
        raise ValueError(f"Expected numbers separated by commas, got {text!r}.") from error


def listed_ranges(texts: Iterable[str] | None) -> list[tuple[float, float]]:
    """Return the ranges in some options such as ``0:40,-5:5``.

    Raises:
        ValueError: If one is not two numbers with a colon between them.
    """
    ranges = []
    for text in texts or ():
        for pair in listed(text.replace("−", "-")):
            try:
                lowest, highest = map(float, pair.split(":"))
            except ValueError:
                raise ValueError(f"Expected ranges such as 0:40 or -5:5, got {text!r}.") from None
            ranges.append((lowest, highest))
    return ranges


def number_or_name(text: str) -> float | str:
    """Return an option that may be either."""
    try:
        return float(text)
    except ValueError:
        return text


def echo_warnings(notes: Iterable[str]) -> None:
    """Print each note as a warning."""
    for note in notes:
        echo(f"Warning: {note}", err=True)


def read_baseline(path: Path | None, fault_codes: str) -> "Table | float":
    """Return the table of ``--baseline``, or 0 if there is none."""
    from ..io.tables import read_table

    if path is None:
        return 0.0
    table = read_table(path, fault_codes=listed_numbers(fault_codes))
    echo_warnings(table.notes)
    return table
