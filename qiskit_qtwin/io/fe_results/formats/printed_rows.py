"""What the printed reports of FE programs share: rows of a node and its values, in blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from ...errors import UnreadableFile
from ..step import mean_at_nodes, positions
from .columns import Column

_DIGITS_AS_NINES = str.maketrans("012345678-", "999999999+")
_ROWS_TO_COMPARE = 200


def line_error(path: Path, number: int, line: str, fault: str) -> UnreadableFile:
    """Return the error for a line of a report, counted from 1."""
    return UnreadableFile(f"{path}, line {number}: {fault}: {line.strip()[:80]!r}.")


class Printout(Protocol):
    """One program's layout of a report, and what has been read of it so far."""

    def split_row(self, line: str) -> tuple[int, list[str]] | None:
        """Return the node and the cells of a row of results, or None for any other line."""

    def add_row(self, node: int, cells: list[str]) -> None:
        """Take in a row of results."""

    def add_text(self, line: str) -> None:
        """Take in any other line that is not blank."""


def read_printout(path: Path, text: str, printout: Printout, cell: re.Pattern[str]) -> None:
    """Give each line of a report to its reader.

    Args:
        path: The file, for messages.
        text: Its text.
        printout: The reader, which raises ``ValueError`` for a line that it cannot take.
        cell: What a printed number looks like.

    Raises:
        UnreadableFile: For such a line, if there is no row, or if the last is cut short.
    """
    lines = text.split("\n")
    has_rows = False
    row = None
    for number, line in enumerate(lines, start=1):
        try:
            if row := printout.split_row(line):
                node, cells = row
                printout.add_row(node, cells)
                has_rows = True
            elif line.strip():
                printout.add_text(line)
        except ValueError as error:
            raise line_error(path, number, line, str(error)) from None
    if not has_rows:
        raise UnreadableFile(f"{path} is a listing or report with no rows of results.")
    if row:
        _check_last_line(path, lines, cell)


def _check_last_line(path: Path, lines: Sequence[str], cell: re.Pattern[str]) -> None:
    """Refuse a last row that has no newline and stops in the middle of a number.

    Programs print numbers in a few fixed shapes, so a number that is only the start of such a shape
    has been cut.

    Args:
        path: The file, for the message.
        lines: Its text split at each newline, so that the last is empty if the text ends in one.
        cell: What a printed number looks like.
    """

    def shapes(line: str) -> list[str]:
        return [text.lstrip("+-").translate(_DIGITS_AS_NINES) for text in cell.findall(line)]

    *earlier, last = lines[-_ROWS_TO_COMPARE:]
    if not earlier or not (own := shapes(last)) or len(last) >= len(earlier[-1].rstrip()):
        return
    seen = {shape for line in earlier for shape in shapes(line)} | set(own[:-1])
    if own[-1] not in seen and any(shape.startswith(own[-1]) for shape in seen):
        raise line_error(path, len(lines), last, "the file is cut short in a number")


@dataclass
class Block:
    """The rows under one set of column names."""

    names: list[str]
    global_axes: bool = True
    nodes: list[int] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)


def merge_blocks(blocks: Sequence[Block]) -> tuple[np.ndarray, list[Column]]:
    """Return the nodes of some blocks, and their columns; a node listed again is averaged."""
    node_ids = pd.unique(np.concatenate([block.nodes for block in blocks]))
    parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for block in blocks:
        rows = positions(node_ids, np.array(block.nodes))
        values = np.array(block.cells, float).reshape(len(rows), -1)
        for name, column in zip(block.names, values.T, strict=True):
            parts.setdefault(name, []).append((rows, column))
    local = {name for block in blocks if not block.global_axes for name in block.names}
    columns = []
    for name, pairs in parts.items():
        rows, values = map(np.concatenate, zip(*pairs, strict=True))
        means = mean_at_nodes(len(node_ids), rows, values[:, None])[:, 0]
        columns.append(Column(name, means, global_axes=name not in local))
    return node_ids, columns
