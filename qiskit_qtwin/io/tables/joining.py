"""Joining the blocks of a file into one table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .picking import listing
from .table import Table

MOST_NOTES = 20


def _abridged(notes: Sequence[str]) -> list[str]:
    """Return the first notes, and one more that names the lines of the rest."""
    if len(notes) <= MOST_NOTES + 1:
        return list(notes)
    rest = notes[MOST_NOTES:]
    lines = [found[1] for note in rest if (found := re.search(r", line (\d+)", note))]
    return [*notes[:MOST_NOTES], f"There are {len(rest):,} more such lines: {listing(lines, 200)}."]


def stack_rows(blocks: Iterable[Table]) -> Table:
    """Return the blocks of one file as one table."""
    tables = list(blocks)
    notes = _abridged([note for table in tables for note in table.notes])
    first = tables[0]
    if len(tables) == 1:
        return replace(first, notes=notes)
    faults: dict[int, str] = {}
    torn: dict[int, str] = {}
    start = 0
    for table in tables:
        faults |= {column: fault for column, fault in table.faults.items() if column not in faults}
        torn |= {start + row: message for row, message in table.torn.items()}
        start += len(table.values)
    lines = [table.lines for table in tables if table.lines is not None]
    return replace(
        first,
        values=np.concatenate([table.values for table in tables]),
        lines=np.concatenate(lines) if lines else None,
        labels=pd.concat([table.labels for table in tables], ignore_index=True),
        faults=faults,
        units=tables[-1].units,
        notes=notes,
        torn=torn,
        empty_lines=[line for table in tables for line in table.empty_lines],
    )
