"""From a table's columns to a twin's readings: picked, in its units, and less the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...io.tables import Table
from ...io.tables.columns import NUMBERED_NAME, NameIndex, split_unit
from ...io.units import Conversion, UnitError, conversion, is_stated
from ..regressor import QMLPRegressor
from ..sensors.unloaded import unloaded_means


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
        temperatures: The columns to read after the channels, in order to calibrate the twin. By
            default they are those of the calibration that it has.

    Raises:
        ValueError: If the baseline lacks a channel, or the twin's calibration holds the offsets.
    """

    def __init__(
        self,
        twin: QMLPRegressor,
        baseline: Table | np.ndarray | float = 0.0,
        inputs: Sequence[str] = (),
        *,
        temperatures: Sequence[str] | None = None,
    ) -> None:
        if temperatures is None:
            temperatures = twin.site_.temperatures if twin.site_ else ()
            if twin.site_ and (isinstance(baseline, Table) or np.any(baseline)):
                raise ValueError(
                    "This model is calibrated, so it takes out the sensors' offsets itself. Leave "
                    "out the baseline, or give it to `qtwin twin calibrate`."
                )
        self._channels = twin.channel_labels()
        self._temperatures = list(temperatures)
        self._names = self._channels + self._temperatures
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
        if self._unloaded is None:
            return self._offset
        reading = self.baseline_reading().copy()
        reading[len(self._channels) :] = 0
        return reading

    @property
    def units(self) -> dict[str, str]:
        """The unit in which each column is given, or "" if none is known."""
        return dict(zip(self._names, self._units, strict=True))

    def baseline_reading(self) -> np.ndarray:
        """Return the mean of the baseline's table, with NaN for a temperature that it lacks."""
        assert self._unloaded is not None
        return self._in_our_units(self._unloaded)[0]

    def read(self, table: Table) -> np.ndarray:
        """Return the readings, with NaN for a missing or unreadable cell.

        Returns:
            A row for each of the table's: the channels, and then any temperatures.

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
        picked = table.matching(self._inputs) if self._inputs else table
        if not self._temperatures:
            return self._pick_channels(picked)
        if table.names is None and not all(map(NUMBERED_NAME.fullmatch, self._temperatures)):
            values = picked.channels(None, len(self._names)).values
            return _Channels(values, [""] * len(self._names), table.source)
        temperatures = table.channels(self._temperatures, len(self._temperatures))
        channels = self._pick_channels(_without(picked, temperatures.positions or ()))
        return _Channels(
            values=np.hstack([channels.values, temperatures.values]),
            units=channels.units + [temperatures.units.get(n, "") for n in self._temperatures],
            source=table.source,
        )

    def _pick_channels(self, table: Table) -> _Channels:
        by_name = self._is_named
        if self._inputs:
            by_name = by_name and self._are_in_another_order(table.names or [])
        picked = table.channels(self._channels if by_name else None, len(self._channels))
        stating = picked if by_name else table
        units = [stating.units.get(name, "") for name in stating.names or self._channels]
        return _Channels(picked.values, units, table.source)

    def _are_in_another_order(self, picked: list[str]) -> bool:
        """Return whether picked columns must be matched by name, and not taken as they come."""
        index = NameIndex(picked)
        # A number, as in "column 3", says nothing of what another file holds there.
        found = [
            [] if NUMBERED_NAME.fullmatch(name) else index.find(name) for name in self._channels
        ]
        is_misplaced = any(places not in ([], [place]) for place, places in enumerate(found))
        return is_misplaced or (any(found) and len(picked) != len(self._channels))

    def _mean(self, table: Table) -> _Channels:
        index = NameIndex(table.names or [])
        if table.values.shape[1] > len(self._channels) and (
            table.names is None or all(map(index.find, self._temperatures))
        ):
            channels = self._pick(table)
        else:
            own = self._pick_channels(table.matching(self._inputs) if self._inputs else table)
            absent = len(self._temperatures)
            values = np.pad(own.values, [(0, 0), (0, absent)], constant_values=np.nan)
            channels = _Channels(values, own.units + [""] * absent, own.source)
        if (empty := np.isnan(channels.values[:, : len(self._channels)]).all(axis=0)).any():
            raise ValueError(f"{table.source} has no value of {self._names[empty.argmax()]!r}.")
        return replace(channels, values=unloaded_means(channels.values)[None])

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
            for index, change in enumerate(self._conversions(stating)[: len(self._channels)]):
                if change != Conversion() and not other.units[index]:
                    raise UnitError(
                        f"{other.source} states no unit for {self._names[index]!r}, which is in "
                        f"{stating.units[index]!r} in {stating.source} and in "
                        f"{self._units[index]!r} in the model. Add a row of units to it."
                    )


def _without(table: Table, positions: Sequence[int]) -> Table:
    """Return the table less the columns at these places in its file."""
    places = table.positions or range(table.values.shape[1])
    kept = [index for index, place in enumerate(places) if place not in positions]
    return replace(
        table,
        values=table.values[:, kept],
        names=table.names and [table.names[index] for index in kept],
        faults={},
        positions=[places[index] for index in kept],
    )


def _unit_of(name: str, stored: str) -> str:
    # Models of format 1 took any text in a name's brackets for its unit.
    if name.endswith(f"({stored})"):
        return split_unit(name)[1]
    return stored if is_stated(stored) else ""
