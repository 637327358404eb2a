"""Converting between units as loggers and solvers spell them.

Pint does the converting. It takes half a second to load, so it is imported only when two
spellings really differ.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, cast

import numpy as np

if TYPE_CHECKING:
    import pint

# Pint's name for what loggers write, in any letter case. It lacks these, or reads them otherwise:
# to Pint, C is a coulomb, a mil is an angle and Mrad is a million radians.
_SPELLINGS = {
    "degC": r"(°|o|\*|deg(rees?)?|grad)?[ _.]?c(elsius)?",
    "degF": r"(°|o|\*|deg(rees?)?)?[ _.]?f(ahrenheit)?",
    "kelvin": r"(°|deg)?[ _]?k(elvin)?",
    "degree": r"°|deg\.?|degrees?",
    "arcsecond": r"arc[ _-]?sec(ond)?s?",
    "arcminute": r"arc[ _-]?min(ute)?s?",
    "radian": r"rad(ian)?s?",
    "milliradian": r"(m|milli)rad(ian)?s?",
    "microradian": r"(u|μ|micro)[ -]?rad(ian)?s?",
    "strain": r"ε|strain",
    "millistrain": r"(m|milli)[ -]?(ε|strain)",
    "microstrain": r"(u|μ|micro)[ -]?(ε|e|eps|str|strains?)",
    "percent": r"%( ?rh)?|percent",
    "permille": r"‰",
    "millimeter": r"mm",
    "micrometer": r"[uμ]m|microns?",
    "thou": r"mils?",
    "newton": r"newtons?",
    "kilonewton": r"kn",
    "kilopascal": r"kpa",
    "megapascal": r"(?-i:M)pa|(?-i:mpa)",
    "gigapascal": r"gpa",
    "newton * meter": r"(?-i:N)[ .·-]?m",
    "kilonewton * meter": r"kn[ .·-]?m",
    "newton * millimeter": r"n[ .·-]?mm",
    "volt": r"v|volts?",
    "hertz": r"hz",
    "standard_gravity": r"g",
    "millistandard_gravity": r"mg",
}
_UNSTATED = frozenset({"", "-", "--", "?", "n/a", "none", "unknown"})
_COMMON = re.compile(
    r"[kcmuμnMGh]?(m|s|N|Pa|V|A|W|Hz|g|l|bar|rad|ohm|Ω)|in(ch)?|ft|psi|ksi|kips?|lbf?|ppm"
    r"|sec|min|h|t|gon|dB|counts?|digits?"
)
# Pint evaluates arithmetic, so it is given only names with small whole powers.
_FACTOR = r"[^\W\d]{1,30}(\^-?\d)?"
_PRODUCT = re.compile(rf"(1|{_FACTOR})( ?[*/ ] ?{_FACTOR}){{0,5}}")


class UnitError(ValueError):
    """Two units cannot be converted into each other."""


@dataclass(frozen=True)
class Conversion:
    """The map ``value * scale + offset``. A difference, such as a half-width, takes no offset."""

    scale: float = 1.0
    offset: float = 0.0


def _tidy(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit).replace("−", "-").replace("ϵ", "ε").strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text


def _as_expression(text: str) -> str:
    return re.sub(r"(?<=[^\W\d])(\*\*)?(-?\d)", r"^\2", text.replace("·", "*"))


@lru_cache(maxsize=1024)
def _pint_spelling(unit: str) -> str:
    text = _tidy(unit)
    for name, pattern in _SPELLINGS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return name
    if "/" in text:
        return "/".join(map(_pint_spelling, text.split("/")))
    return _as_expression(text)


def is_stated(unit: str | None) -> bool:
    """Return whether ``unit`` says anything; an empty cell or a dash does not."""
    return unit is not None and _tidy(unit).casefold() not in _UNSTATED


@lru_cache(maxsize=1024)
def is_common_unit(text: str) -> bool:
    """Return whether ``text`` is a unit usual in structural monitoring, without loading Pint."""
    if _pint_spelling(text) in _SPELLINGS:
        return True
    factors = re.split(r"[*/]", re.sub(r"\^-?\d", "", _as_expression(_tidy(text))))
    return all(_COMMON.fullmatch(part) or _pint_spelling(part) in _SPELLINGS for part in factors)


@cache
def _registry() -> "pint.UnitRegistry":
    import pint

    registry: pint.UnitRegistry = pint.UnitRegistry()
    registry.define("strain = meter / meter")
    return registry


def _parse(spelling: str) -> "pint.Unit | None":
    import pint

    if not _PRODUCT.fullmatch(spelling):
        return None
    try:
        return _registry().parse_units(spelling)
    except (pint.PintError, ValueError, TypeError):
        return None


def _ratio_of(spelling: str) -> str | None:
    """Return what a ratio such as mV/V compares, since Pint cancels that; None for a plain one."""
    if spelling.endswith("strain"):
        return "[length]"
    numerator, slash, _ = spelling.partition("/")
    unit = _parse(numerator) if slash else None
    return None if unit is None else str(unit.dimensionality)


def _size(unit: "pint.Unit") -> float:
    """Return how many root units, such as metres or kelvins, a step of one ``unit`` is."""
    return cast(float, _registry().get_root_units(unit)[0])


def _between(source: str, target: str) -> Conversion | None:
    given = _parse(source)
    wanted = _parse(target)
    if given is None or wanted is None:
        return None
    registry = _registry()
    # Root units keep the radian, so an angle is never taken for a strain or a percentage.
    root = registry.get_root_units(given)[1]
    if root != registry.get_root_units(wanted)[1]:
        return None
    if given.dimensionless and len({_ratio_of(source), _ratio_of(target)} - {None}) > 1:
        return None
    scale = _size(given) / _size(wanted)
    try:
        offset = registry.Quantity(0.0, given).to(wanted).magnitude
        one = registry.Quantity(1.0, given).to(wanted).magnitude
    except TypeError:  # A temperature and a difference of temperatures.
        return None
    if not np.isclose(one, scale + offset, rtol=1e-9, atol=0):  # Logarithmic units.
        return None
    # Fifteen digits undo the rounding of Pint's chain of factors, so that mm to m is just 0.001.
    return Conversion(scale=float(f"{scale:.15g}"), offset=float(f"{offset:.15g}"))


@lru_cache(maxsize=1024)
def _conversion(source: str, target: str) -> Conversion | None:
    if not is_stated(source) or not is_stated(target):
        return Conversion()
    given = _pint_spelling(source)
    wanted = _pint_spelling(target)
    if given == wanted:
        return Conversion()
    given_mass, wanted_mass = (name.replace("standard_gravity", "gram") for name in (given, wanted))
    return _between(given, wanted) or _between(given_mass, wanted_mass)


def conversion(source: str | None, target: str | None, what: str = "a value") -> Conversion:
    """Return the map from values in one unit to values in another.

    Args:
        source: The unit that the values are in, as a file spells it.
        target: The unit wanted. If either is not stated, the values stay as they are.
        what: Names the values in an error, such as ``"'S1' in log.csv"``.

    Raises:
        UnitError: If the units differ and one is unknown, or they measure different things.
    """
    found = _conversion(source or "", target or "")
    if found is None:
        raise UnitError(f"Cannot convert {what} from {source!r} to {target!r}.")
    return found


def convert(
    values: np.ndarray,
    source: str | None,
    target: str | None,
    what: str = "a value",
    *,
    difference: bool = False,
) -> np.ndarray:
    """Return ``values`` in the unit ``target``; the same array if nothing changes.

    Args:
        values: Of any shape.
        source: The unit that they are in.
        target: The unit wanted. If either is not stated, the values stay as they are.
        what: Names the values in an error.
        difference: Whether they are differences, so that 1 °C becomes 1 K and not 274.15 K.

    Raises:
        UnitError: If the units differ and one is unknown, or they measure different things.
    """
    found = conversion(source, target, what)
    if found == Conversion():
        return values
    return values * found.scale + (0.0 if difference else found.offset)
