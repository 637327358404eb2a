"""Training cases, with all that their files state about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from ..fe_results.mesh import Mesh
from ..fe_results.output_layout import OutputLayout, StatedQuantity
from ..fe_results.sensors.sensor import Sensor
from ..tables.table import Table


@dataclass(frozen=True, eq=False)
class Side:
    """The sensors or the fields of some cases.

    Attributes:
        values: A row for each case. The columns are named, or numbered from 0.
        units: By column name, where they are stated.
        origins: For each row, words such as ``"log.csv, line"`` and the number that follows them.
    """

    values: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    origins: pd.MultiIndex | None = None

    def place_of(self, row: int) -> str:
        """Return where a row came from, for a message."""
        if self.origins is None:
            return f"Row {row} (from 0)"
        words, number = self.origins[row]
        return f"{words} {number}"

    def name_of(self, column: int) -> str | int:
        """Return a column's name, or else its number from 1."""
        name = self.values.columns[column]
        return name if isinstance(name, str) else column + 1

    @property
    def names(self) -> list[str] | None:
        """The columns' names, if they have any."""
        names = self.values.columns.tolist()
        return names if all(isinstance(name, str) for name in names) else None

    def take(self, rows: np.ndarray) -> Self:
        """Return the rows with these indices."""
        return replace(
            self,
            values=self.values.iloc[rows].reset_index(drop=True),
            origins=None if self.origins is None else self.origins[rows],
        )

    def like(self, other: "Side", source: str) -> Self:
        """Return these rows with the columns and units of ``other``.

        Raises:
            ValueError: If a column is absent, or its unit cannot be converted. The message calls
                these rows ``source``.
        """
        table = Table(source, self.values.to_numpy(), self.names, units=self.units)
        table = table.channels(other.names, other.values.shape[1], other.units)
        values = pd.DataFrame(table.values, columns=other.values.columns, copy=False)
        return replace(self, values=values, units=other.units)


@dataclass(frozen=True, eq=False)
class CaseSet:
    """Sensor readings and their fields, paired row by row.

    Attributes:
        sensors: The inputs of a twin.
        fields: Its outputs. With a mesh, they are the same components of each node in turn.
        mesh: That of the fields, if they have one.
        notes: A sentence on each line, row, column or node of the files that was left out.
        quantities: What FE results state of the quantities in the fields.
        sensor_list: The sensors whose places are known. They match the channels by name.
    """

    sensors: Side
    fields: Side
    mesh: Mesh | None = None
    notes: tuple[str, ...] = ()
    quantities: tuple[StatedQuantity, ...] = ()
    sensor_list: tuple[Sensor, ...] = ()

    @property
    def layout(self) -> OutputLayout:
        """The quantity, node and component of each output."""
        outputs = self.fields.names or self.fields.values.shape[1]
        return OutputLayout.of(outputs, self.fields.units, self.quantities)

    def __len__(self) -> int:
        return len(self.sensors.values)

    def take(self, rows: np.ndarray, notes: Sequence[str] = ()) -> Self:
        """Return the cases with these indices, and with further notes."""
        return replace(
            self,
            sensors=self.sensors.take(rows),
            fields=self.fields.take(rows),
            notes=(*self.notes, *notes),
        )

    def complete_rows(self) -> Self:
        """Return the cases that miss no value, with a note that counts the others.

        Raises:
            ValueError: If there are none.
        """
        gaps = [np.isnan(side.values.to_numpy()) for side in (self.sensors, self.fields)]
        whole = ~(gaps[0].any(axis=1) | gaps[1].any(axis=1))
        if not whole.any():
            side, counts = max(
                zip((self.sensors, self.fields), (gap.sum(axis=0) for gap in gaps), strict=True),
                key=lambda pair: pair[1].max(),
            )
            raise ValueError(
                f"Every row misses a value; column {side.name_of(counts.argmax())!r} is missing in "
                f"{counts.max():,} of {len(self):,}. Leave it out with --inputs or --outputs."
            )
        note = f"Skipping {(~whole).sum():,} of {len(self):,} rows for missing values."
        return self if whole.all() else self.take(np.flatnonzero(whole), [note])

    def like(self, other: "CaseSet") -> Self:
        """Return these cases with the columns and units of ``other``, to test its models on."""
        return replace(
            self,
            sensors=self.sensors.like(other.sensors, "The test sensors' table"),
            fields=self.fields.like(other.fields, "The test fields' table"),
        )

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the sensors and the fields, without their units and mesh."""
        return self.sensors.values, self.fields.values
