"""A sensor's error as people write it: ``2 µε``, ``0.5%``, or a bare number."""

import math
import re

from ...tables.cells import parse_number
from ...units import UnitError, conversion, is_stated

ERROR_KINDS = ("noise", "gain", "offset")

_NUMBER_AND_UNIT = re.compile(r"(?:±|\+/?-)?\s*([-+−]?[\d.,]+(?:[eE][-+−]?\d+)?)\s*(.*)")
_SHARES = {"": 1.0, "%": 1e-2, "percent": 1e-2, "‰": 1e-3, "ppm": 1e-6}


def split_error(kind: str, text: str) -> tuple[float, str]:
    """Return the number in a stated error, and its unit, which is empty if it has none.

    Raises:
        ValueError: If it is no number of zero or more.
    """
    found = _NUMBER_AND_UNIT.fullmatch(text.strip())
    number = parse_number(found[1], None if "," in found[1] else ".") if found else None
    if found is None or number is None or not 0 <= number < math.inf:
        raise ValueError(
            f"expected the {kind} as a standard deviation, such as 2e-6, '2 µε' or '1%', "
            f"got {text!r}"
        )
    return number, found[2]


def error_in_unit(kind: str, number: float, unit: str, channel_unit: str | None) -> float:
    """Return a gain error as a share of the reading, or noise or an offset in a channel's unit.

    Args:
        kind: One of ``ERROR_KINDS``.
        number: Its standard deviation.
        unit: That of the number. If it is empty, the number is taken as it stands.
        channel_unit: That of the channel, if it is known.

    Raises:
        UnitError: If the unit is not one of that kind of error on that channel.
        ValueError: If a gain error is 100% or more.
    """
    if kind == "gain":
        if unit not in _SHARES:
            raise UnitError(f"a gain error is relative, such as 0.01 or 1%, and not in {unit}")
        if (share := number * _SHARES[unit]) >= 1:
            raise ValueError(f"a gain error of {number:g} is {share:.0%}; write 1% or 0.01")
        return share
    if not unit:
        return number
    if unit in ("%", "percent"):
        raise UnitError(f"give the {kind} in the sensor's unit, and not in {unit}")
    if not is_stated(channel_unit):
        raise UnitError(
            f"the {kind} is in {unit}, but the unit of the readings is not stated; give a bare "
            "number in their unit"
        )
    return number * conversion(unit, channel_unit, f"the {kind}").scale
