"""One sensor on a structure."""

from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

KINDS = ("displacement", "tilt", "strain")


class SavedSensor(TypedDict):
    """A ``Sensor`` as a model file keeps it."""

    name: str
    place: list[float]
    direction: list[float]
    kind: str
    unit: str | None
    noise: float | None
    gain: float | None
    offset: float | None


@dataclass(frozen=True, eq=False)
class Sensor:
    """One channel of a sensor list.

    Attributes:
        name: The channel's name in the readings.
        place: Its coordinates, shape (3,), in the unit of the mesh.
        direction: The unit vector that it measures along or about, shape (3,).
        kind: ``displacement``, ``tilt`` or ``strain``.
        unit: That of its readings, if it is known.
        noise: The standard deviation of its noise, in that unit; None if it is not stated.
        gain: That of its relative gain error.
        offset: That of its zero error, in its unit.
    """

    name: str
    place: np.ndarray
    direction: np.ndarray
    kind: str
    unit: str | None = None
    noise: float | None = None
    gain: float | None = None
    offset: float | None = None

    def to_json(self) -> SavedSensor:
        """Return the sensor as plain values, for a model file."""
        return SavedSensor(
            name=self.name,
            place=self.place.tolist(),
            direction=self.direction.tolist(),
            kind=self.kind,
            unit=self.unit,
            noise=self.noise,
            gain=self.gain,
            offset=self.offset,
        )

    @classmethod
    def from_json(cls, saved: SavedSensor) -> Self:
        """Rebuild a sensor from what ``to_json`` gave.

        Args:
            saved: The plain values.

        Returns:
            The sensor.
        """
        return cls(
            name=saved["name"],
            place=np.array(saved["place"], float).reshape(3),
            direction=np.array(saved["direction"], float).reshape(3),
            kind=saved["kind"],
            unit=saved["unit"],
            noise=saved["noise"],
            gain=saved["gain"],
            offset=saved["offset"],
        )
