"""Sensor errors as they are written on a command line."""

from collections.abc import Sequence

from ...io.cases import Side
from ...io.fe_results.sensors.stated_errors import ERROR_KINDS, error_in_unit, split_error
from ...io.tables.table import Table
from ...io.units import UnitError

_EXACT = "none"


def read_sensor_errors(
    statements: Sequence[str], sensors: Side, noise_share: float = 0.0
) -> dict[str, dict[str, float]] | None:
    """Return the ``sensor_errors`` of a twin from statements such as ``T*:noise=2 µrad``.

    Args:
        statements: Each ``[CHANNELS:]KIND=VALUE [UNIT]``; a later one overrides an earlier. Without
            channels, a value with a unit is for all that can be in that unit. ``none`` alone means
            exact sensors.
        sensors: The training readings.
        noise_share: The noise of the other channels, as a share of each one's standard deviation.

    Returns:
        Each kind of error by channel name, or None if nothing is stated.

    Raises:
        ValueError: If a statement is malformed, or fits no channel.
    """
    if [statement.casefold() for statement in statements] == [_EXACT] and not noise_share:
        return {}
    if not statements and not noise_share:
        return None
    names = channel_names(sensors)
    # Noise is always listed, so that a channel which is left out gets the safe default.
    errors: dict[str, dict[str, float]] = {"noise": {}}
    if noise_share:
        shares = noise_share * sensors.values.to_numpy().std(axis=0)
        errors["noise"] = dict(zip(names, shares.tolist(), strict=True))
    for statement in statements:
        try:
            kind, by_channel = _read_statement(statement, names, sensors)
        except ValueError as error:
            raise ValueError(f"Sensor error {statement!r}: {str(error).rstrip('.')}.") from None
        errors.setdefault(kind, {}).update(by_channel)
    return errors


def channel_names(sensors: Side) -> list[str]:
    """Return the names that a twin of these readings has for its channels."""
    return sensors.names or [f"channel_{index}" for index in range(sensors.values.shape[1])]


def _read_statement(
    statement: str, names: list[str], sensors: Side
) -> tuple[str, dict[str, float]]:
    target, _, value = statement.rpartition("=")
    pattern, _, kind = target.rpartition(":")
    kind = kind.strip().casefold()
    if kind not in ERROR_KINDS:
        raise ValueError(
            f"expected one of {', '.join(ERROR_KINDS)} and its size, such as 'noise=2 µε' or "
            f"'T*:gain=1%'; or {_EXACT} alone"
        )
    number, unit = split_error(kind, value)
    if pattern:
        header = Table("the readings", sensors.values.to_numpy()[:1], names)
        names = header.matching([pattern.strip()]).names or []
    by_channel = {}
    refusals = []
    for name in names:
        try:
            by_channel[name] = error_in_unit(kind, number, unit, sensors.units.get(name))
        except UnitError as error:
            refusals.append(f"for {name}, {error}")
    if refusals and (pattern or not by_channel):
        raise ValueError(refusals[0])
    return kind, by_channel
