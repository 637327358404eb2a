"""Which sensor errors a twin is fitted for: those stated, or safe ones if readings are clean."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...io.fe_results import Sensor
from .reading_noise import noise_in_readings
from .sensor_errors import SensorErrors

KINDS = ("noise", "gain", "offset")
# The most noise to expect of an unknown sensor, as a share of its channel's standard deviation.
# A range that is wider still would cost too much accuracy on good sensors.
ASSUMED_NOISE = 0.02
# Readings that show this share of the stated noise have it all, within the estimate's own error.
_NEARLY_ALL = 0.85
# A larger standard deviation of a gain was most likely given in per cent.
_LARGEST_GAIN_ERROR = 0.3
# A channel holds only a solver's rounding if its spread is under this share of a like sensor's,
# or under the second number, which is too small to measure in any usual unit.
_ROUNDING = 1e-4
_RESIDUE = 1e-12
_NAMES_SHOWN = 20

StatedErrors = Mapping[str, ArrayLike | Mapping[str, float]]
"""For each of ``KINDS``: one standard deviation, one for each channel, or some by channel name."""


def as_plain_errors(stated: StatedErrors) -> dict[str, ArrayLike | Mapping[str, float]]:
    """Return the errors with each named ``Series`` as a dictionary, which JSON can hold."""
    return {
        kind: dict(values)
        if isinstance(values, pd.Series) and pd.api.types.is_string_dtype(values.index)
        else values
        for kind, values in stated.items()
    }


def _by_channel(
    kind: str, stated: ArrayLike | Mapping[str, float], channels: Sequence[str]
) -> np.ndarray:
    """Return a standard deviation for each channel, or NaN for one that is not named."""
    if isinstance(stated, Mapping):
        if unknown := [name for name in stated if name not in channels]:
            raise ValueError(
                f"The sensors' {kind} is stated for {unknown[0]!r}, but the channels are "
                f"{', '.join(channels[:_NAMES_SHOWN])}."
            )
        named = dict(zip(stated, _by_channel(kind, [*stated.values()], [*stated]), strict=True))
        return np.array([named.get(name, np.nan) for name in channels])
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


def stated_deviations(
    option: StatedErrors | None, sensor_list: Sequence[Sensor], channels: Sequence[str]
) -> dict[str, np.ndarray]:
    """Return each kind of error for each channel. Noise that nobody states is NaN."""
    stated = as_plain_errors(option or {})
    if unknown := [kind for kind in stated if kind not in KINDS]:
        raise ValueError(f"Expected sensor errors among {', '.join(KINDS)}; got {unknown[0]!r}.")
    is_exact = option is not None and not stated
    deviations = {}
    for kind in KINDS:
        listed = {
            sensor.name: getattr(sensor, kind)
            for sensor in sensor_list
            if getattr(sensor, kind) is not None and not is_exact
        }
        values = _by_channel(kind, stated.get(kind, {}), channels)
        values = np.where(np.isnan(values), _by_channel(kind, listed, channels), values)
        may_assume = kind == "noise" and (option is None or kind in stated or bool(listed))
        deviations[kind] = values if may_assume else np.nan_to_num(values)
    return deviations


def _check_sizes(deviations: dict[str, np.ndarray], spread: np.ndarray) -> None:
    """Refuse errors that would drown every channel, since their unit must be wrong."""
    if (gain := deviations["gain"].max()) > _LARGEST_GAIN_ERROR:
        raise ValueError(f"A gain error of {gain:g} is {gain:.0%}. It is relative: 0.01 is 1%.")
    for kind in ("noise", "offset"):
        judged = (deviations[kind] > 0) & (spread > 0)
        if judged.any() and (deviations[kind] > spread)[spread > 0].all():
            raise ValueError(
                f"The sensors' {kind} of {_span(deviations[kind])} is larger than every channel's "
                f"standard deviation, {_span(spread)}. State it in the readings' units."
            )


def _span(values: np.ndarray, style: str = ".2g") -> str:
    lowest, highest = (format(value, style) for value in (values.min(), values.max()))
    return lowest if lowest == highest else f"{lowest} to {highest}"


def _signal_sizes(
    spread: np.ndarray, sensor_list: Sequence[Sensor], channels: Sequence[str]
) -> np.ndarray:
    """Return each channel's spread, or that of its like if no load moves it.

    A gauge on a neutral axis reads rounding errors in a simulation, and far more noise on a site.
    """
    described = {sensor.name: f"{sensor.kind} {sensor.unit}" for sensor in sensor_list}
    kinds = np.array([described.get(name, "") for name in channels])
    sizes = spread.copy()
    for kind in np.unique(kinds):
        are_like = kinds == kind
        least = max(_RESIDUE, _ROUNDING * spread[are_like].max() if kind else 0)
        moving = spread[are_like & (spread >= least)]
        if not len(moving):
            moving = spread[spread >= least]
        if len(moving):
            sizes[are_like & (spread > 0) & (spread < least)] = moving.min()
    return sizes


def choose_sensor_errors(
    option: StatedErrors | None,
    sensor_list: Sequence[Sensor],
    channels: Sequence[str],
    sensors: np.ndarray,
    fields: np.ndarray,
) -> tuple[SensorErrors, str]:
    """Return the errors to add to the training readings, and a sentence or two that say why.

    Args:
        option: ``QMLPRegressor.sensor_errors``.
        sensor_list: The sensors that are described. Their errors count where the option is silent.
        channels: The channels' names.
        sensors: The training readings, shape (cases, channels).
        fields: Their outputs, shape (cases, outputs).

    Raises:
        ValueError: For an unknown kind or channel, a wrong count, or an impossible value.
    """
    deviations = stated_deviations(option, sensor_list, channels)
    spread = sensors.std(axis=0)
    _check_sizes(deviations, spread)
    unstated = np.isnan(deviations["noise"])
    notes = []
    if stated := [
        f"{kind} {_span(values[values > 0])}"
        for kind, values in deviations.items()
        if (values > 0).any()
    ]:
        notes.append(f"Fitted for the stated sensor errors: {', '.join(stated)}.")

    noise = np.nan_to_num(deviations["noise"])
    present = noise_in_readings(sensors, fields) if unstated.any() or noise.any() else None
    if present is not None:
        lacking = np.sqrt((noise**2 - present**2).clip(min=0))
        noise = np.where(present < _NEARLY_ALL * noise, lacking, 0.0)
        added = "only the rest of the stated noise" if noise.any() else "no noise"
        notes.append(f"The training readings are noisy already, so {added} was added.")
    elif unstated.any():
        noise[unstated] = ASSUMED_NOISE * _signal_sizes(spread, sensor_list, channels)[unstated]
        names = ", ".join(np.array(channels)[unstated][:_NAMES_SHOWN])
        notes.append(
            f"The training readings show no noise, so {'each channel' if unstated.all() else names}"
            f" was assumed to have up to {ASSUMED_NOISE:.0%} of its standard deviation. State the "
            "sensors' errors for narrower intervals."
        )
    errors = SensorErrors(
        noise=noise,
        gain=deviations["gain"],
        offset=deviations["offset"],
        assumed=bool(present is None and unstated.all()),
    )
    return errors, " ".join(notes) or "Fitted for exact sensors, as stated."
