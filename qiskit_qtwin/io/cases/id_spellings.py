"""Two files' ids or times in one spelling, so that those which mean the same are equal."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

# Times this close, as a share of the shortest step between any two, are one moment.
_SAME_MOMENT = 0.05
_ONE_NUMBER = r"^\D*?(\d+)\D*$"
_DATE = re.compile(r"\d{1,4}([./-])\d{1,2}\1\d{1,4}\b.*")


def _as_text(ids: pd.Index) -> pd.Index:
    texts = [f"{label:.15g}" if isinstance(label, float) else str(label) for label in ids]
    return pd.Index(texts, dtype=object)


def _folded(ids: pd.Index) -> pd.Index:
    return _as_text(ids).str.casefold().str.replace(r"[\s_]+", "", regex=True)


def _numbers_within(ids: pd.Index) -> pd.Index:
    """Return 7 for LC07, if every id has one number and they all differ in it."""
    if ids.dtype.kind in "iuf":
        return ids
    numbers = _as_text(ids).str.extract(_ONE_NUMBER, expand=False).astype(float)
    return numbers if numbers.nunique() == ids.nunique() and not numbers.hasnans else ids


def _dates(ids: pd.Index) -> Iterator[pd.Index]:
    """Yield the ways to read text as dates: with the day first, and with the month first."""
    first = next(filter(None, ids), "")
    if not (isinstance(first, str) and _DATE.fullmatch(first)):
        yield ids
        return
    day, _, clock = first.partition(" ")
    mark = re.sub(r"\d", "", day)[0]
    year = "%Y" if re.search(r"\d{4}", day) else "%y"
    orders = [["%d", "%m", year], ["%m", "%d", year]][: 1 if mark == "." else 2]
    hours = "%I" if clock.upper().endswith("M") else "%H"
    time = ":".join([hours, "%M", "%S"][: clock.count(":") + 1]) + ".%f" * ("." in clock)
    for order in [[year, "%m", "%d"]] if day[:4].isdecimal() else orders:
        pattern = mark.join(order) + f" {time}" * bool(clock) + " %p" * (hours == "%I")
        try:
            yield pd.to_datetime(ids.where(ids != ""), format=pattern, utc=True)
        except ValueError:
            continue


def _snapped(ours: pd.Index, theirs: pd.Index) -> pd.Index:
    """Return their times, with each that is one of ours but for rounding replaced by ours."""
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    if not (kinds <= set("iuf") or kinds == {"M"}) or ours.equals(theirs):
        return theirs
    grid, others = (ids.dropna().unique().sort_values() for ids in (ours, theirs))
    if min(len(grid), len(others)) < 2:
        return theirs
    step = min((ids[1:] - ids[:-1]).min() for ids in (grid, others))
    nearest = grid[grid.get_indexer(theirs.fillna(grid[0]), method="nearest")]
    return nearest.where(np.asarray(abs(nearest - theirs) < _SAME_MOMENT * step), theirs)


def _spellings(
    ours: pd.Index, theirs: pd.Index, are_times: bool
) -> Iterator[tuple[pd.Index, pd.Index]]:
    if are_times:
        yield ours, _snapped(ours, theirs)
        yield from ((a, _snapped(a, b)) for a in _dates(ours) for b in _dates(theirs))
    else:
        yield ours, theirs
        yield _folded(ours), _folded(theirs)
        yield _numbers_within(ours), _numbers_within(theirs)


def in_one_spelling(
    ours: pd.Index, theirs: pd.Index, *, are_times: bool
) -> tuple[pd.Index, pd.Index]:
    """Return two columns of labels in the plainest spelling in which they have any in common.

    Ids may differ in letter case and in the words around a number, as ``LC7`` and ``7`` do. Times
    may differ in their format and rounding. If none is shared, both are returned as they are.
    """
    for a, b in _spellings(ours, theirs, are_times):
        comparable = isinstance(a, pd.DatetimeIndex) == isinstance(b, pd.DatetimeIndex)
        if comparable and a.dropna().isin(b).any():
            return a, b
    return ours, theirs
