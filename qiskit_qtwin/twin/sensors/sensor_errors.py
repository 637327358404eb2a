"""The errors of real sensors, which simulated readings lack."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# A channel says nothing if its errors are this many times its spread.
_DROWNED = 100


@dataclass(frozen=True, eq=False)
class SensorErrors:
    """Standard deviations of the sensors' errors, each of shape (channels,).

    A sensor whose true value is x reads x · (1 + g) + o + n, with Gaussian g, o and n.

    Attributes:
        noise: That of n, in the sensors' units.
        gain: That of g, which is relative.
        offset: That of o, in the sensors' units.
        assumed: Whether nobody stated the noise, so that ``noise`` is only an upper bound on it.
    """

    noise: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    assumed: bool = False

    @classmethod
    def none(cls, channels: int) -> Self:
        """Return the errors of that many exact sensors."""
        return cls(noise=np.zeros(channels), gain=np.zeros(channels), offset=np.zeros(channels))

    def __bool__(self) -> bool:
        """Return whether any sensor has an error."""
        return bool(self.noise.any() or self.gain.any() or self.offset.any())

    def scaled(self, factors: np.ndarray) -> Self:
        """Return the errors of the readings times ``factors``, of shape (channels,)."""
        return replace(self, noise=self.noise * factors, offset=self.offset * factors)

    def of_channels(self, chosen: np.ndarray) -> Self:
        """Return the errors of the channels that a mask or an array of indices picks."""
        return replace(
            self, noise=self.noise[chosen], gain=self.gain[chosen], offset=self.offset[chosen]
        )

    def at_their_bound(self) -> Self:
        """Return the errors with assumed noise fixed at its upper bound."""
        return replace(self, assumed=False)

    def without_drowned(self, readings: np.ndarray) -> np.ndarray:
        """Return exact readings with each channel that its errors would drown set to zero.

        A twin ignores a constant channel. Standardised, those errors would swamp the arithmetic.
        """
        is_drowned = np.hypot(self.noise, self.offset) > _DROWNED * readings.std(axis=0)
        return np.where(is_drowned, 0.0, readings)

    def perturb(
        self, readings: np.ndarray, rng: np.random.Generator, origin: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return the readings as real sensors would give them, with other sensors for each row.

        Assumed noise has a level of its own in each row, uniform from zero to the bound.

        Args:
            readings: Exact values, shape (rows, channels).
            rng: The source of the errors.
            origin: What a true value of zero is in ``readings``, if they are centred.

        Returns:
            Shape (rows, channels).
        """
        level = rng.random((len(readings), 1)) if self.assumed else 1.0
        variance = (
            np.square(level * self.noise)
            + np.square(self.offset)
            + np.square(self.gain * (readings - origin))
        )
        return readings + np.sqrt(variance) * rng.standard_normal(readings.shape)
