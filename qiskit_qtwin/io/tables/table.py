"""A table of cases or readings: picking its columns and rows, and converting their units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ..units import Conversion, conversion
from .cells import PLAIN_NUMBER, clear_fault_codes, parse_number
from .columns import (
    NUMBERED_NAME,
    Column,
    NameIndex,
    is_label_name,
    label_kind,
    may_count_rows,
    name_key,
)
from .picking import listing, pick_columns

__all__ = ["Table", "name_key", "table_of"]

_DAY = r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}"
_CLOCK = r"\d{1,2}:\d\d"


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers with a row for each case.

    Attributes:
        source: The file's name, for messages.
        values: Shape (rows, columns), with NaN where a value is missing or unreadable.
        names: The name of each column, or None if the file has no header.
        lines: The line of the file that each row is on, or None if it has no lines.
        labels: The columns that are no measurements, as text: times, ids and remarks.
        faults: For a column with a cell that is no number, the message that says so.
        units: By column name, where the file states them.
        notes: A sentence on each line, sheet or column that was set aside.
        torn: For each row whose line is damaged, the message that says so. Its values are NaN.
        empty_lines: The lines that hold only separators, and so are no rows.
        positions: Where each column is among all the file's, from 0; by default, in order.
        label_columns: The same for the labels, with their units.
        fault_codes: Those that were read as missing, besides the ones that count everywhere.
    """

    source: str
    values: np.ndarray
    names: list[str] | None = None
    lines: np.ndarray | None = None
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    faults: dict[int, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    torn: dict[int, str] = field(default_factory=dict)
    positions: list[int] | None = None
    label_columns: list[Column] = field(default_factory=list)
    fault_codes: tuple[float, ...] = ()
    empty_lines: list[int] = field(default_factory=list)

    @property
    def damaged(self) -> np.ndarray:
        """For each row, whether its line is torn. Such a row keeps its place, with no values."""
        damaged = np.zeros(len(self.values), bool)
        damaged[list(self.torn)] = True
        return damaged

    @property
    def gaps(self) -> np.ndarray:
        """For each of ``empty_lines``, how many rows lie above it."""
        return np.searchsorted([] if self.lines is None else self.lines, self.empty_lines)

    def ids(self) -> dict[str, pd.Index]:
        """Return the labels that can pair rows: cases first, then times, then counters.

        Their values are numbers or times where all of them read as such, so that 1 equals 1.0.
        """
        kinds = {name: "time" if may_count_rows(name) else label_kind(name) for name in self.labels}
        order = ("case", "time", "counter")
        names = [name for kind in order for name in kinds if kinds[name] == kind]
        names.sort(key=lambda name: name == "index")
        texts = {name: self.labels[name] for name in names if (self.labels[name] != "").any()}
        if stamped := self._date_and_time():
            texts[stamped[1]] = (texts.pop(stamped[0]) + " " + texts[stamped[1]]).str.strip()
        return {name: _comparable(text) for name, text in texts.items()}

    def times(self) -> list[str]:
        """Return each row's time as written, or else its record number or id."""
        if stamped := self._date_and_time():
            return (
                self.labels[stamped[0]].str.cat(self.labels[stamped[1]], " ").str.strip().tolist()
            )
        kinds = {name: "time" if may_count_rows(name) else label_kind(name) for name in self.labels}
        names = [name for name in kinds if kinds[name] == "time"] or [n for n in kinds if kinds[n]]
        return self.labels[names[0]].tolist() if names else [""] * len(self.values)

    def _date_and_time(self) -> tuple[str, str] | None:
        """Return the names of the labels with the date and the time of day, if these are two."""
        times = [name for name in self.labels if label_kind(name) == "time"]
        if len(times) < 2:
            return None
        days = [name for name in times if self.labels[name].str.fullmatch(_DAY).any()]
        clocks = [name for name in times if self.labels[name].str.match(_CLOCK).any()]
        return (days[0], clocks[0]) if days and clocks else None

    def take_rows(self, rows: np.ndarray | slice) -> Self:
        """Return the rows of these indices, of this mask or of this slice."""
        kept = np.arange(len(self.values))[rows]
        torn = np.flatnonzero(self.damaged[kept]).tolist()
        return replace(
            self,
            values=self.values[rows],
            lines=None if self.lines is None else self.lines[rows],
            labels=self.labels.iloc[rows].reset_index(drop=True)
            if self.labels.size
            else self.labels,
            torn={row: self.torn[kept[row]] for row in torn},
        )

    def matching(self, patterns: Sequence[str], *, without: Sequence[str] = ()) -> Self:
        """Return the columns that a user asked for; by default all that hold any number.

        Args:
            patterns: Names, wildcard patterns, or the file's column numbers from 1, as 2 or 2-5.
                A label counts as a measurement if it is asked for by its name.
            without: Names to leave out.

        Raises:
            ValueError: If a pattern matches nothing, or no column is left.
        """
        if self.names is None and not (patterns or without):
            return self
        columns = self._columns()
        picked = pick_columns(patterns, columns, self.label_columns, self.source) or columns
        taken = set(without)
        picked = [column for column in picked if column.title not in taken]
        if not picked:
            raise ValueError(f"{self.source} has no column left besides {listing(without)}.")
        table = self._take(picked)
        if not patterns:
            table = replace(table, notes=[*self.notes, *self._notes_on_text()])
        if patterns or not len(gaps := np.flatnonzero(np.isnan(table.values[0]))):
            return table
        empty = set(gaps[np.isnan(table.values[:, gaps]).all(axis=0)].tolist()) - set(table.faults)
        if len(empty) in (0, len(picked)):
            return table
        names = listing(picked[index].title for index in sorted(empty))
        table = self._take([column for index, column in enumerate(picked) if index not in empty])
        note = f"{self.source} has no values in {names}, so it was left out."
        return replace(table, notes=[*table.notes, note])

    def channels(
        self, names: Sequence[str] | None, count: int, units: Mapping[str, str] | None = None
    ) -> Self:
        """Return the columns of a model: by name if both sides have names, else as they stand.

        Args:
            names: The model's channels, or None if they have no names.
            count: How many there are.
            units: The unit wanted for each name. Values in another are converted.

        Raises:
            ValueError: If one is absent, could be either of two, or cannot be converted.
        """
        if names is None:
            return self._as_they_stand(None, count)
        names = list(names)
        columns = self._columns()
        if self.names is None:
            numbered = [NUMBERED_NAME.fullmatch(name) for name in names]
            are_here = set(names) <= {column.title for column in columns + self.label_columns}
            if not all(numbered) or (len(columns) == count and not are_here):
                return self._as_they_stand(names, count)
        if names == self.names and len(set(names)) == count:
            return self._converted(names, units or {})
        candidates = columns + self.label_columns
        index = NameIndex([column.title for column in candidates])
        found = {name: index.find(name) for name in names}
        if absent := [name for name in names if not found[name]]:
            has = listing(column.title for column in columns)
            raise ValueError(f"{self.source} lacks the channels {listing(absent)}; it has {has}.")
        if twice := [name for name in names if len(found[name]) > 1]:
            raise ValueError(f"{self.source} has more than one column named {twice[0]!r}.")
        if len({indices[0] for indices in found.values()}) < len(found):
            raise ValueError(f"{self.source} has one column for two of {listing(names)}.")
        table = self._take([candidates[found[name][0]] for name in names])
        return table._converted(names, units or {})

    def in_columns(self, measured: Sequence[Column], labels: Sequence[Column]) -> Self:
        """Return the rows under another header: in its order and units, and empty where absent."""
        index = NameIndex(self.names or [])
        found = {place: index.find(column.title) for place, column in enumerate(measured)}
        shared = {place: indices[0] for place, indices in found.items() if indices}
        if self.names is None:
            shared = {place: place for place in found}
        wanted = [measured[place] for place in shared]
        columns = self._columns()
        ours = self._take([columns[index] for index in shared.values()])._converted(
            [column.title for column in wanted], {column.title: column.unit for column in wanted}
        )
        values = np.full((len(self.values), len(measured)), np.nan)
        values[:, list(shared)] = ours.values
        faults = {list(shared)[index]: fault for index, fault in ours.faults.items()}
        if not shared and self.lines is not None and len(self.lines):
            faults = dict.fromkeys(
                found,
                f"{self.source}, line {self.lines[0]}: the header above it has none of the first "
                f"header's names, but {listing(self.names or [])}.",
            )
        blank = [""] * len(values)
        texts = [
            pa.array(self.labels.get(label.name, blank), pa.large_string()) for label in labels
        ]
        table = table_of(self.source, values, measured, labels, texts)
        return replace(
            self,
            values=values,
            names=self.names and table.names,
            labels=table.labels,
            faults=faults,
            units=ours.units | table.units,
            positions=table.positions,
            label_columns=table.label_columns,
        )

    def complete(self, *, allow_missing: bool = False) -> pd.DataFrame:
        """Return the values under their names.

        Raises:
            ValueError: If a cell is unreadable, infinite or missing; the message says where.
        """
        if self.faults and not allow_missing:
            raise ValueError(next(iter(self.faults.values())))
        usable = ~np.isinf(self.values) if allow_missing else np.isfinite(self.values)
        if not usable.all():
            row, column = divmod(int(usable.argmin()), usable.shape[1])
            if row in self.torn:
                raise ValueError(self.torn[row])
            place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
            found = self._columns()[column]
            kind = "missing (NaN)" if np.isnan(self.values[row, column]) else "infinite"
            if any(f"{found.title!r}: " in n and "fault code" in n for n in self.notes):
                kind += " or a fault code"
            raise ValueError(
                f"{self.source}, {place}, column {found.name or found.position + 1!r}: "
                f"the value is {kind}."
            )
        frame = pd.DataFrame(self.values, columns=self.names, copy=False)
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"{self.source} has more than one column named {twice!r}.")
        return frame

    def _notes_on_text(self) -> list[str]:
        """Name the labels that look like a sensor which wrote words at first."""
        texts = (name for name in self.labels if not (is_label_name(name) or may_count_rows(name)))
        return [
            f"{self.source}: {name!r} holds text in its first lines, so it was left out. To use "
            "its later numbers, pick it by name."
            for name in texts
            if not NUMBERED_NAME.fullmatch(name)
            and self.labels[name].str.fullmatch(PLAIN_NUMBER).any()
        ]

    def _columns(self) -> list[Column]:
        count = self.values.shape[1]
        places = zip(self.positions or range(count), self.names or [""] * count, strict=True)
        return [Column(position, name, self.units.get(name, "")) for position, name in places]

    def _as_they_stand(self, names: list[str] | None, count: int) -> Self:
        if self.values.shape[1] != count:
            raise ValueError(
                f"Expected {count} columns of numbers in {self.source}, got "
                f"{self.values.shape[1]}. Pick them by name or number, with --inputs."
            )
        return replace(self, names=names, units={})

    def _take(self, columns: Sequence[Column]) -> Self:
        places = self.positions or range(self.values.shape[1])
        index_of = {position: index for index, position in enumerate(places)}
        indices = [index_of.get(column.position, -1) for column in columns]
        everything = indices == list(range(self.values.shape[1]))
        values = self.values if everything else self.values[:, indices]
        faults = {new: self.faults[old] for new, old in enumerate(indices) if old in self.faults}
        for new, column in enumerate(columns):
            if indices[new] < 0:
                values[:, new] = self._label_as_numbers(column.name)
        return replace(
            self,
            values=values,
            names=[column.title for column in columns],
            faults=faults,
            units={column.title: column.unit for column in columns if column.unit},
            positions=[column.position for column in columns],
        )

    def _label_as_numbers(self, name: str) -> np.ndarray:
        numbers = np.array([parse_number(cell, None) for cell in self.labels[name]], float)
        clear_fault_codes(numbers[:, None], self.fault_codes)
        return numbers

    def _converted(self, names: list[str], units: Mapping[str, str]) -> Self:
        """Return the columns under these names, and in the units given for them."""
        values = self.values
        stated = {}
        for index, (own, name) in enumerate(zip(self.names or (), names, strict=True)):
            if not (unit := self.units.get(own)):
                continue
            stated[name] = units.get(name) or unit
            change = conversion(unit, stated[name], f"{own!r} in {self.source}")
            if change != Conversion():
                values = values.copy() if values is self.values else values
                values[:, index] = values[:, index] * change.scale + change.offset
        return replace(self, values=values, names=names, units=stated)


def _comparable(text: pd.Series) -> pd.Index:
    filled = text.astype(object).where(text != "")
    try:
        numbers = pd.Index(pd.to_numeric(filled))
        are_apart = numbers.is_unique or numbers.nunique() == filled.nunique()  # As 1.1 and 1.10.
        return numbers if are_apart else pd.Index(text.astype(object))
    except (ValueError, TypeError):
        pass
    try:
        return pd.Index(pd.to_datetime(filled, format="ISO8601", utc=True))
    except (ValueError, TypeError):
        return pd.Index(text.astype(object))


def table_of(
    source: str,
    values: np.ndarray,
    measured: Sequence[Column],
    labels: Sequence[Column],
    texts: Sequence[pa.Array],
) -> Table:
    """Return the table of a reader's ``values``, and of the text in each of its label columns."""
    cells = zip(labels, texts, strict=True)
    return Table(
        source,
        values,
        names=[column.title for column in measured],
        labels=pd.DataFrame(
            {label.name: pd.arrays.ArrowStringArray(text) for label, text in cells}
        ),
        units={column.title: column.unit for column in measured if column.unit},
        positions=[column.position for column in measured],
        label_columns=list(labels),
    )
