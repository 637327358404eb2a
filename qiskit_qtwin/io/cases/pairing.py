"""Which row of the sensors belongs to which row of the fields."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ..tables.columns import LabelKind, label_kind, may_count_rows
from ..tables.table import Table, name_key
from ..units import UnitError, convert
from .id_spellings import in_one_spelling

_IDS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Rows:
    """What tells the rows of one or several stacked tables apart.

    Attributes:
        source: Names the tables in messages.
        ids: The columns of labels that can pair rows, best first.
        damaged: For each row, whether its line is torn; it then has no values and no id.
        units: Those of the ids that state one, as times may.
        gaps: Names each line of only separators, which is no row, by the number of rows above it.
    """

    source: str
    ids: dict[str, pd.Index]
    damaged: np.ndarray
    units: dict[str, str] = field(default_factory=dict)
    gaps: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, tables: Sequence[Table]) -> Self:
        """Return the rows of tables that are stacked in this order."""
        first, *others = ({name_key(n): ids for n, ids in t.ids().items()} for t in tables)
        gaps: dict[int, str] = {}
        rows_above = 0
        for table in tables:
            for gap, line in zip(table.gaps.tolist(), table.empty_lines, strict=True):
                gaps.setdefault(rows_above + gap, f"{table.source}, line {line}")
            rows_above += len(table.values)
        return cls(
            tables[0].source + (f" (with {len(others)} more)" if others else ""),
            {
                name: ids.append([other[name] for other in others])
                for name, ids in first.items()
                if all(name in other for other in others)
            },
            np.concatenate([table.damaged for table in tables]),
            {name_key(column.name): column.unit for column in tables[0].label_columns},
            gaps,
        )

    def __len__(self) -> int:
        return len(self.damaged)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The row of the sensors and the row of the fields of each case, and notes on other rows."""

    sensor_rows: np.ndarray
    field_rows: np.ndarray
    notes: tuple[str, ...] = ()


def _check_gaps(sensors: Rows, fields: Rows) -> None:
    """Refuse lines of only separators that may be cases with no values, if that shifts the rest."""
    if sensors.gaps and fields.gaps and sensors.gaps.keys() != fields.gaps.keys():
        gap = min(sensors.gaps.keys() ^ fields.gaps.keys())
        if gap < len(sensors):
            raise ValueError(
                f"{sensors.source} and {fields.source} have empty rows at different places, as at "
                f"{(sensors.gaps | fields.gaps)[gap]}, so their rows cannot be paired in order. "
                "Delete each case that has no values from both, or give both a column of case ids."
            )


def _by_position(sensors: Rows, fields: Rows, differing: Sequence[str]) -> Pairs:
    if len(sensors) != len(fields):
        raise ValueError(
            f"{sensors.source} has {len(sensors):,} rows and {fields.source} has "
            f"{len(fields):,}; each case needs one row in both."
        )
    rows = np.flatnonzero(~sensors.damaged & ~fields.damaged)
    notes = [
        f"{sensors.source} and {fields.source} differ in {name!r}; their rows were paired in order."
        for name in differing[:1]
    ]
    return Pairs(rows, rows, tuple(notes))


def kind_of_id(name: str) -> LabelKind | None:
    """Return what a column of ids under this ``name_key`` identifies its rows by."""
    if may_count_rows(name):
        return "time" if name == "t" else "counter"
    return label_kind(name)


def _partner(name: str, sensors: Rows, fields: Rows) -> str | None:
    """The fields' label of that name or kind, as LC for case; or one with the very same ids."""
    if name in fields.ids:
        return name
    others = [other for other in fields.ids if other not in sensors.ids]
    if alike := [other for other in others if kind_of_id(other) == kind_of_id(name)]:
        return alike[0]
    ours = sensors.ids[name]
    for other in others:
        are_ids = {kind_of_id(name), kind_of_id(other)} == {"case", "counter"} and "index" not in (
            name,
            other,
        )
        if are_ids and len(sensors) == len(fields) and ours.isin(fields.ids[other]).all():
            return other
    return None


def _shared_ids(sensors: Rows, fields: Rows) -> Iterator[tuple[str, pd.Index, pd.Index]]:
    """The labels that both have, in one unit and spelling."""
    for name, ours in sensors.ids.items():
        if (other := _partner(name, sensors, fields)) is None:
            continue
        theirs = fields.ids[other]
        if _is_numeric(theirs):
            with suppress(UnitError):  # A label's brackets may hold anything.
                unit = fields.units.get(other)
                theirs = pd.Index(convert(theirs.to_numpy(), unit, sensors.units.get(name)))
        yield name, *in_one_spelling(ours, theirs, are_times=kind_of_id(name) == "time")


def have_unique_ids(sensors: Rows, fields: Rows) -> bool:
    """Return whether some case id or time that both have tells all their rows apart."""
    return any(
        kind_of_id(name) != "counter"
        and ours.is_unique
        and theirs.is_unique
        and ours.isin(theirs).any()
        for name, ours, theirs in _shared_ids(sensors, fields)
    )


def _is_numeric(ids: pd.Index) -> bool:
    return ids.dtype.kind in "iuf"


def _same_order(name: str, ours: pd.Index, theirs: pd.Index) -> bool:
    """Whether labels of equal length are the same, but for rounding or where a count starts."""
    if ours.equals(theirs):
        return True
    if not (_is_numeric(ours) and _is_numeric(theirs) and len(ours) > 1):
        return False
    differences = ours.to_numpy(float) - theirs.to_numpy(float)
    if kind_of_id(name) == "time":
        return bool(np.abs(differences).max() < 0.25 * np.abs(np.diff(ours)).min())
    return kind_of_id(name) != "case" and not np.ptp(differences)


def _unmatched(name: str, ids: pd.Index, own: Rows, other: Rows) -> list[str]:
    shown = ", ".join(f"{i:.15g}" if isinstance(i, float) else str(i) for i in ids[:_IDS_SHOWN])
    more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
    note = f"Left out {name} {shown}{more} of {own.source}, which {other.source} lacks."
    return [note] if len(ids) else []


def _by_id(name: str, ours: pd.Index, theirs: pd.Index, sensors: Rows, fields: Rows) -> Pairs:
    found = theirs.get_indexer(ours)
    if len(ours) == len(theirs) and (found < 0).any() and _is_numeric(ours) and _is_numeric(theirs):
        counts = [ids for ids in (ours, theirs) if np.array_equal(ids, np.arange(len(ids)))]
        # Numbers from 0 beside numbers from 1, or beside an index that has gaps.
        if counts and kind_of_id(name) != "time" and (name == "index" or not np.ptp(ours - theirs)):
            raise ValueError(
                f"{sensors.source} and {fields.source} number their cases differently in {name!r}; "
                "give both the same numbers, or remove that column to pair rows in order."
            )
    notes = _unmatched(name, ours[found < 0], sensors, fields)
    notes += _unmatched(name, theirs[~theirs.isin(ours)], fields, sensors)
    return Pairs(
        np.flatnonzero(~sensors.damaged)[found >= 0],
        np.flatnonzero(~fields.damaged)[found[found >= 0]],
        tuple(notes),
    )


def pair_rows(sensors: Rows, fields: Rows) -> Pairs:
    """Pair rows by the ids or times that both tables have, or else by their order.

    Rows that have no partner are left out and named. Torn lines are left out with their partners.

    Raises:
        ValueError: If the rows cannot be paired with certainty.
    """
    keys: list[tuple[str, pd.Index, pd.Index]] = []
    differing: list[str] = []
    in_order = len(sensors) == len(fields)
    for name, all_ours, all_theirs in _shared_ids(sensors, fields):
        if len(sensors) == len(fields):
            whole = ~sensors.damaged & ~fields.damaged
            in_order &= _same_order(name, all_ours[whole], all_theirs[whole])
        ours = all_ours[~sensors.damaged]
        theirs = all_theirs[~fields.damaged]
        if in_order and ours.is_unique:
            # Counts may start from 0 or from 1.
            is_count = kind_of_id(name) == "counter" and _is_numeric(ours) and _is_numeric(theirs)
            differing += [name] * bool(is_count and abs(ours.min() - theirs.min()) > 1)
            return _by_position(sensors, fields, differing)
        if not ours.isin(theirs).any():
            # Other spellings or another clock prove nothing.
            in_order = len(sensors) == len(fields) and not keys
            differing += [name] * (
                kind_of_id(name) == "case" or ours.dtype.kind == theirs.dtype.kind
            )
            continue
        keys.append((name, ours, theirs))
        if len(keys) > 1:  # Such as a case and the time in it.
            name = " and ".join(key[0] for key in keys)
            ours = pd.MultiIndex.from_arrays([key[1] for key in keys])
            theirs = pd.MultiIndex.from_arrays([key[2] for key in keys])
        if not in_order and ours.is_unique and theirs.is_unique:
            return _by_id(name, ours, theirs, sensors, fields)
    if keys and not in_order:
        raise ValueError(
            f"{sensors.source} and {fields.source} list different cases, or in different orders, "
            f"and {keys[0][0]!r} repeats, so it cannot pair them. Give each row an id of its own."
        )
    if len(sensors) == len(fields):
        _check_gaps(sensors, fields)
    return _by_position(sensors, fields, differing)
