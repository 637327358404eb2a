"""What a column's name says: whether it labels the rows, and what unit it has."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..units import is_common_unit, is_stated

LabelKind = Literal["case", "time", "counter"]

NUMBERED_NAME = re.compile(r"column \d+")
"""The title of a column that has no name."""

_SEPARATORS = re.compile(r"[\s_]+")
_NUMBER_OF = r"[_.-]?(id|no|nr|num(ber)?|#)"
_LABELS = re.compile(
    rf"(?P<case>id|(lc|lastfall|(load[_-]?)?(case|comb(o|ination)))({_NUMBER_OF}|_?name)?"
    rf"|(run|test|scenario|specimen|load|sim(ulation)?|trial){_NUMBER_OF}"
    r"|run|scenario|design_?point|(result_?)?file(_?name)?)\.?"
    r"|(?P<time>((elapsed|rel(ative)?|abs(olute)?|unix|epoch|utc|local|step|total|sample"
    r"|measurement)_?)?(time(_?stamp)?|date(_?([/&-]|and)?_?time)?|(uhr)?zeit(stempel)?"
    r"|datum(_?/?_?(uhr)?zeit)?|x_value)(_?[\[(].*|[_.]\d.*|_?(utc|gmt)"
    r"|[_,/-]+((in_)?(s|sec|seconds|ms|us|μs|ns|min|h)|iso|unix|elapsed|of_day|(utc|gmt).*))?"
    r"|(epoch|elapsed|unix)([_(\[]+(m?s|sec|ts)[\])]?)?|utc|sec(ond)?s|millis|created_at"
    r"|t_?[\[(](m?s|sec|min|h)[\])]|t[_,/]+m?s)"
    r"|(?P<counter>#|nr|no|idx|unnamed:_0(\.\d)?|level_0|__index_level_\d+__|_index_level_\d+_"
    r"|seq(uence)?|(load_?|time_?|sub_?)?(index|sample|step|row|scan|record|frame|increment)"
    rf"({_NUMBER_OF})?|(line|sweep|reading|rec|entry|seq(uence)?){_NUMBER_OF})\.?"
)
_REMARKS = re.compile(r"(comment|remark|note|description|annotation|event)s?|bemerkung|kommentar")
# HOBOware gives each kind of event a column, which is empty or says "Logged".
_EVENTS = re.compile(
    r"(coupler_(at|de)tached|host_connect(ed)?|button_(down|up)|stopped|started|end_of_file|eof"
    r"|(bad|good)_battery|power_(reset|warn)|new_interval)(_\(.*)?"
)
# These may name a measurement too, so they count as labels only while they keep rising.
_MAYBE_COUNTERS = frozenset({"", "t", "n", "i"})
_TIME_UNITS = frozenset({"s", "sec", "seconds", "ms", "min", "h", "d"})
# Times that are rounded in print differ from even steps by up to this share.
_UNEVENNESS = 0.02
# HOBOware's "Temp, °C (LGR S/N: 1)"; then "u (m)", with COMSOL's "@ t=1" after it.
_HOBO_UNIT = re.compile(r"(?P<name>.+), (?P<unit>[^,()]+?)(?P<rest> \((LGR|SEN) S/N.*\))")
_BRACKETED_UNIT = re.compile(r"(?P<name>.*?)[\[(](?P<unit>[^\[\]()]+)[\])](?P<rest>( @ .*)?)")
_TRAILING_UNIT = re.compile(r"(?P<name>.+?)(, ?| / | in )(?P<unit>[^,]+)(?P<rest>)")


@dataclass(frozen=True)
class Column:
    """A column of a file.

    Attributes:
        position: Its place among all the file's columns, from 0.
        name: Empty if it has none.
        unit: Empty if none is stated.
    """

    position: int
    name: str = ""
    unit: str = ""

    @property
    def title(self) -> str:
        """Its name, or else one made of its number."""
        return self.name or f"column {self.position + 1}"


def name_key(name: str) -> str:
    """Return what is compared when names are matched: no case, and one kind of separator."""
    return _SEPARATORS.sub("_", unicodedata.normalize("NFKC", name).strip().casefold())


def label_kind(name: str) -> LabelKind | None:
    """Return what a column of this name identifies its rows by, or None if it is no such label."""
    found = _LABELS.fullmatch(name_key(name))
    if found is None:
        return None
    return "case" if found["case"] else "time" if found["time"] else "counter"


def is_event_name(name: str) -> bool:
    """Return whether a column of this name marks a logger's events, such as a pressed button."""
    return bool(_EVENTS.fullmatch(name_key(name)))


def is_label_name(name: str) -> bool:
    """Return whether a column's name says that it holds no measurement."""
    key = name_key(name)
    return bool(_REMARKS.fullmatch(key) or _LABELS.fullmatch(key) or _EVENTS.fullmatch(key))


def may_count_rows(name: str) -> bool:
    """Return whether a column of this name is a label if its values keep rising."""
    return name.casefold() in _MAYBE_COUNTERS


def counts_rows(column: Column, values: np.ndarray) -> bool:
    """Return whether a column called ``t``, ``n`` or ``i`` is a time or a count, by its values.

    In capitals these more often are a temperature, a force and a current, which may rise too.
    """
    steps = np.diff(values[np.isfinite(values)])
    if not (may_count_rows(column.name) and len(steps) and (steps > 0).all()):
        return False
    if column.unit:
        return column.unit in _TIME_UNITS
    if column.name == "T":
        return bool(np.ptp(steps) <= _UNEVENNESS * steps.max())
    return bool(column.name.islower() or (steps == 1).all())


def split_unit(name: str) -> tuple[str, str]:
    """Return a name without its unit, and the unit, which is empty if it has none.

    Square brackets always hold a unit, unless a number. Round ones often hold something else, as
    in ``S1 (top)`` or ``Temp(1)``, so there it must be a known one.
    """
    if name.isidentifier():
        return name, ""
    for pattern in (_HOBO_UNIT, _BRACKETED_UNIT, _TRAILING_UNIT):
        if not (found := pattern.fullmatch(name)):
            continue
        unit = found["unit"].strip()
        certain = pattern is _HOBO_UNIT or (name.endswith("]") and not unit.isdecimal())
        if certain or is_common_unit(unit) or not is_stated(unit):
            return found["name"].rstrip(" ,_") + found["rest"], unit if is_stated(unit) else ""
    return name, ""


def named_column(position: int, name: str, unit: str = "") -> Column:
    """Return a column whose unit is ``unit``, or else the one in its name."""
    if unit and is_stated(unit):
        bracketed = unit[0] + unit[-1] in ("[]", "()")
        return Column(position, name, unit[1:-1].strip() if bracketed else unit)
    return Column(position, name, split_unit(name)[1])


def distinct_titles(labels: Sequence[Column]) -> list[Column]:
    """Return label columns under names that differ; a nameless first one is pandas' index."""
    renamed: dict[str, Column] = {}
    for column in labels:
        title = column.title if column.name or column.position else "index"
        if title in renamed:
            title = f"{title} (column {column.position + 1})"
        renamed[title] = Column(column.position, title, column.unit)
    return list(renamed.values())


class NameIndex:
    """Finds columns by name: exactly, or else in any letter case, or else under another unit."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = self._grouped(names)
        self._loose: dict[str, list[int]] = {}
        self._bare: dict[str, list[int]] = {}

    @staticmethod
    def _grouped(keys: Sequence[str]) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for index, key in enumerate(keys):
            groups.setdefault(key, []).append(index)
        return groups

    def find(self, name: str) -> list[int]:
        """Return the index of each name that matches equally well; none if there is no match."""
        if name in self._exact:
            return self._exact[name]
        if not self._loose:  # Slow for 100,000 names, and seldom needed.
            self._loose = self._grouped([name_key(own) for own in self._names])
            self._bare = self._grouped([name_key(split_unit(own)[0]) for own in self._names])
        return self._loose.get(name_key(name)) or self._bare.get(name_key(split_unit(name)[0]), [])
