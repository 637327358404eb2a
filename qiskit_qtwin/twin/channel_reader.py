"""From a table's columns to a twin's readings: picked, in its units, and less the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..io.tables import Table
from ..io.tables.columns import NUMBERED_NAME, NameIndex, split_unit
from ..io.units import Conversion, UnitError, conversion, is_stated
from .regressor import QMLPRegressor


@dataclass(frozen=True)
class _Channels:
    """A table's values in the order of the twin's channels, with the unit of each or ""."""

    values: np.ndarray
    units: list[str]
    source: str


class ChannelReader:
    """Gives the readings of tables as a twin takes them.

    Args:
        twin: The model. Where it states no unit, that of the first readings is kept.
        baseline: What the sensors read on the unloaded structure; it is subtracted. A table, whose
            mean is taken; or numbers, in the twin's units.
        inputs: Names, patterns or numbers of the columns to read; by default the twin's names.
            Columns with other names than the twin's are taken in this order.

    Raises:
        ValueError: If the baseline lacks a channel.
    """

    def __init__(
        self,
        twin: QMLPRegressor,
        baseline: Table | np.ndarray | float = 0.0,
        inputs: Sequence[str] = (),
    ) -> None:
        self._names = twin.channel_labels()
        self._is_named = hasattr(twin, "feature_names_in_")
        self._inputs = inputs
        self._units = [_unit_of(name, twin.units_.get(name, "")) for name in self._names]
        self._unloaded = self._mean(baseline) if isinstance(baseline, Table) else None
        self._offset = 0.0 if isinstance(baseline, Table) else baseline
        if self._unloaded is not None:
            self._in_our_units(self._unloaded)

    @property
    def baseline(self) -> np.ndarray | float:
        """What is subtracted from each reading, in the twin's units."""
        return self._offset if self._unloaded is None else self._in_our_units(self._unloaded)[0]

    def read(self, table: Table) -> np.ndarray:
        """Return the readings, shape (rows, channels), with NaN for a missing or unreadable cell.

        Raises:
            ValueError: If a channel is absent, or in a unit that cannot be converted.
        """
        channels = self._pick(table)
        self._units = [
            ours or given for ours, given in zip(self._units, channels.units, strict=True)
        ]
        if self._unloaded is not None:
            self._check_both_state_units(channels, self._unloaded)
        return self._in_our_units(channels) - self.baseline

    def _pick(self, table: Table) -> _Channels:
        by_name = self._is_named
        if self._inputs:
            table = table.matching(self._inputs)
            by_name = by_name and self._are_in_another_order(table.names or [])
        picked = table.channels(self._names if by_name else None, len(self._names))
        stating = picked if by_name else table
        units = [stating.units.get(name, "") for name in stating.names or self._names]
        return _Channels(picked.values, units, table.source)

    def _are_in_another_order(self, picked: list[str]) -> bool:
        """Return whether picked columns must be matched by name, and not taken as they come."""
        index = NameIndex(picked)
        # A number, as in "column 3", says nothing of what another file holds there.
        found = [[] if NUMBERED_NAME.fullmatch(name) else index.find(name) for name in self._names]
        is_misplaced = any(places not in ([], [place]) for place, places in enumerate(found))
        return is_misplaced or (any(found) and len(picked) != len(self._names))

    def _mean(self, table: Table) -> _Channels:
        channels = self._pick(table)
        if (empty := np.isnan(channels.values).all(axis=0)).any():
            raise ValueError(f"{table.source} has no value of {self._names[empty.argmax()]!r}.")
        return replace(channels, values=np.nanmean(channels.values, axis=0, keepdims=True))

    def _conversions(self, channels: _Channels) -> list[Conversion]:
        return [
            conversion(given, wanted, f"{name!r} in {channels.source}")
            for name, given, wanted in zip(self._names, channels.units, self._units, strict=True)
        ]

    def _in_our_units(self, channels: _Channels) -> np.ndarray:
        if channels.units == self._units:
            return channels.values
        changes = self._conversions(channels)
        return channels.values * [c.scale for c in changes] + [c.offset for c in changes]

    def _check_both_state_units(self, readings: _Channels, baseline: _Channels) -> None:
        """Refuse to guess if the file with no units is in the model's, or in the other file's."""
        for stating, other in ((readings, baseline), (baseline, readings)):
            for index, change in enumerate(self._conversions(stating)):
                if change != Conversion() and not other.units[index]:
                    raise UnitError(
                        f"{other.source} states no unit for {self._names[index]!r}, which is in "
                        f"{stating.units[index]!r} in {stating.source} and in "
                        f"{self._units[index]!r} in the model. Add a row of units to it."
                    )


def _unit_of(name: str, stored: str) -> str:
    # Models of format 1 took any text in a name's brackets for its unit.
    if name.endswith(f"({stored})"):
        return split_unit(name)[1]
    return stored if is_stated(stored) else ""
