"""The errors of real sensors, which simulated readings lack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

KINDS = ("noise", "gain", "offset")

StatedErrors = Mapping[str, ArrayLike | Mapping[str, float]]
"""For each of ``KINDS``: one standard deviation, one for each channel, or some by channel name."""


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

    @classmethod
    def stated(cls, errors: StatedErrors, channels: Sequence[str]) -> Self:
        """Return the errors that a user states. A kind or a channel that is left out has none.

        Args:
            errors: Such as ``{"noise": 2e-6, "gain": [0.01, 0.02], "offset": {"S1_x": 5e-6}}``.
            channels: The channels' names.

        Raises:
            ValueError: For an unknown kind or channel, a wrong count, or a negative value.
        """
        if unknown := [kind for kind in errors if kind not in KINDS]:
            raise ValueError(
                f"Expected sensor errors among {', '.join(KINDS)}; got {unknown[0]!r}."
            )
        noise, gain, offset = (_by_channel(kind, errors.get(kind, 0), channels) for kind in KINDS)
        return cls(noise=noise, gain=gain, offset=offset)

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


def _by_channel(
    kind: str, stated: ArrayLike | Mapping[str, float], channels: Sequence[str]
) -> np.ndarray:
    if isinstance(stated, pd.Series) and not pd.api.types.is_integer_dtype(stated.index):
        stated = dict(stated)
    if isinstance(stated, Mapping):
        if unknown := [name for name in stated if name not in channels]:
            raise ValueError(
                f"The sensors' {kind} is stated for {unknown[0]!r}, but the channels are "
                f"{', '.join(channels[:20])}."
            )
        stated = [stated.get(name, 0.0) for name in channels]
    try:
        values = np.asarray(stated, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"Expected numbers for the sensors' {kind}, got {stated!r}.") from None
    if values.shape not in ((), (len(channels),)):
        raise ValueError(
            f"Expected the sensors' {kind} as one value or one for each of the {len(channels)} "
            f"channels, got shape {values.shape}."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(
            f"Expected the sensors' {kind} as standard deviations of zero or more, got {stated}."
        )
    return np.full(len(channels), values)
