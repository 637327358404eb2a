"""A table of cases or readings, and picking its columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np
import pandas as pd

_SEPARATORS = re.compile(r"[\s_]+")


def name_key(name: str) -> str:
    """What is compared when names are matched: no case, and one kind of separator."""
    return _SEPARATORS.sub("_", unicodedata.normalize("NFKC", name).strip().casefold())


def _some(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers with a row for each case.

    Attributes:
        source: The file's name, for messages.
        values: Shape (rows, columns), with NaN where a value is missing or unreadable.
        names: The name of each column, or None if the file has no header.
        lines: The line of the file that each row is on, or None if it has no lines.
        labels: The columns that are no measurements: times, record numbers and text.
        faults: For a column with a cell that is no number, the message that says so.
        units: By column name, where the file states them.
    """

    source: str
    values: np.ndarray
    names: list[str] | None = None
    lines: np.ndarray | None = None
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    faults: dict[int, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    def _take(self, columns: Sequence[int]) -> Self:
        faults = {new: self.faults[old] for new, old in enumerate(columns) if old in self.faults}
        names = self.names and [self.names[column] for column in columns]
        return replace(self, values=self.values[:, columns], names=names, faults=faults)

    def matching(self, patterns: Sequence[str], *, without: Sequence[str] = ()) -> Self:
        """The columns with these names or wildcard patterns, or else all, but none of ``without``.

        Raises:
            ValueError: If a pattern matches nothing, or no column is left.
        """
        if self.names is None and patterns:
            raise ValueError(f"{self.source} has no header, so no column is named {patterns[0]}.")
        if self.names is None or not (patterns or without):
            return self
        keys, columns = [name_key(name) for name in self.names], []
        for pattern in patterns or ["*"]:
            wanted = name_key(pattern)
            found = [c for c, key in enumerate(keys) if key == wanted or fnmatchcase(key, wanted)]
            if not found:
                raise ValueError(
                    f"{self.source} has no column {pattern!r}; it has {_some(self.names)}."
                )
            columns += found
        taken = set(without)
        columns = [c for c in dict.fromkeys(columns) if self.names[c] not in taken]
        if not columns:
            raise ValueError(f"{self.source} has no column left besides {_some(without)}.")
        return self._take(columns)

    def channels(self, names: Sequence[str] | None, count: int) -> Self:
        """The ``count`` columns of a model: by name if both sides have names, else as they stand.

        Raises:
            ValueError: If one is missing or could be either of two columns.
        """
        if names is None or self.names is None:
            if self.values.shape[1] != count:
                raise ValueError(
                    f"Expected {count} columns of numbers in {self.source}, "
                    f"got {self.values.shape[1]}."
                )
            return replace(self, names=None if names is None else list(names))
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            exact.setdefault(name, []).append(column)
            loose.setdefault(name_key(name), []).append(column)
        found = {name: exact.get(name) or loose.get(name_key(name), []) for name in names}
        if missing := [name for name, columns in found.items() if not columns]:
            raise ValueError(
                f"{self.source} lacks the channels {_some(missing)}; it has {_some(self.names)}."
            )
        if twice := [name for name, columns in found.items() if len(columns) > 1]:
            raise ValueError(f"{self.source} has more than one column named {twice[0]!r}.")
        return replace(self._take([found[name][0] for name in names]), names=list(names))

    def complete(self, *, allow_missing: bool = False) -> pd.DataFrame:
        """The values under their names.

        Raises:
            ValueError: If a cell is unreadable, infinite or missing; the message says where.
        """
        if self.faults:
            raise ValueError(next(iter(self.faults.values())))
        finite = np.isfinite(self.values) | (allow_missing & np.isnan(self.values))
        if not finite.all():
            row, column = divmod(int(finite.argmin()), finite.shape[1])
            place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
            label = column + 1 if self.names is None else repr(self.names[column])
            kind = "missing (NaN)" if np.isnan(self.values[row, column]) else "infinite"
            raise ValueError(f"{self.source}, {place}, column {label}: the value is {kind}.")
        frame = pd.DataFrame(self.values, columns=self.names, copy=False)
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"{self.source} has more than one column named {twice!r}.")
        return frame
