"""Finding a twin's inputs in a message, by the names of its fields and of its topic."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ....io.tables.cells import is_word, parse_number
from ....io.tables.columns import label_kind, name_key, split_unit
from ....io.tables.picking import listing
from ..times import is_date
from .documents import Document, document_of

KeyPath = tuple[str, ...]

# Keys and topic levels that only wrap a value, and so are no part of its name.
_WRAPPERS = re.compile(r"v|val|values?|readings?|payload|data|state|telemetry|up", re.IGNORECASE)
_UNIT_KEYS = ("unit", "units", "u", "uom")
# These say whose values a record holds, as in {"sensor": "S1", "x": 0.1}.
_NAME_KEYS = re.compile(r"n|name|key|tag|variable|id|(sensor|channel|device|node)_?(id|name)?")
_TIME_KEYS = frozenset({"ts", "t", "tst", "bt", "received_at", "measured_at"})
_PUNCTUATION = re.compile(r"[\W_]+")
_PATHS_KEPT = 1 << 16


@dataclass(slots=True)
class Part:
    """A reading, or some of its channels.

    Attributes:
        values: By the index of the input.
        units: The same, where the message states them.
        time: As it is written, or "".
        is_counted: Whether it holds a sequence number.
    """

    values: dict[int, float] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    time: str = ""
    is_counted: bool = False

    def join(self, other: "Part") -> None:
        """Take in other channels of the same reading."""
        self.values |= other.values
        self.units |= other.units
        self.time = self.time or other.time
        self.is_counted |= other.is_counted


def _key(name: str) -> str:
    return _PUNCTUATION.sub("_", name_key(split_unit(name)[0])).strip("_")


@lru_cache(maxsize=_PATHS_KEPT)
def _role(name: str) -> str:
    key = name_key(name)
    if _NAME_KEYS.fullmatch(key):
        return "name"
    return "time" if key in _TIME_KEYS else label_kind(key) or ""


def _number(cell: Document) -> float:
    if isinstance(cell, str):
        number = parse_number(cell.strip(), "." if "," not in cell else None)
        return math.nan if number is None else number
    return float(cell) if isinstance(cell, int | float) and not isinstance(cell, bool) else math.nan


def _joined(parts: list[Part]) -> list[Part]:
    """Return the parts of one message, with those of one time and other channels as one."""
    readings: list[Part] = []
    latest: dict[str, Part] = {}
    for part in parts:
        earlier = latest.get(part.time) if part.time else next(reversed(readings), None)
        if earlier and earlier.values.keys().isdisjoint(part.values):
            earlier.join(part)
        else:
            readings.append(part)
            latest[part.time] = part
    return readings


class PayloadReader:
    """Reads messages for a twin.

    A field belongs to the input whose name ends its path: the levels of the topic, the record's
    own name, and the keys down to it. So ``S1_x`` is found in ``{"S1": {"x": 1}}``, in
    ``{"sensor": "S1", "x": 1}``, and in a bare number on ``bridge/S1/x``.

    Args:
        names: That of each input; or its place, from 1, in a list of values.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: index for index, name in enumerate(names)}
        keys = list(map(_key, names))
        self._loose = {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
        self._is_by_place = all(name.isdecimal() for name in names)
        self._input_at = lru_cache(maxsize=_PATHS_KEPT)(self._find_input)

    def read(self, topic: str, payload: bytes) -> list[Part]:
        """Return the readings in a message; none if it has no value of any input.

        Raises:
            ValueError: If it cannot be read, or is ambiguous.
        """
        try:
            parts = self._parts(document_of(payload), tuple(topic.split("/")), "")
        except (RecursionError, OverflowError):
            raise ValueError("it is nested too deeply, or has an endless number") from None
        return _joined(parts) if len(parts) > 1 else parts

    def _find_input(self, path: KeyPath) -> tuple[int, str] | None:
        """Return the input at a path, and the unit that its name states."""
        for start in range(len(path)):
            name = "_".join(path[start:])
            index = self._exact.get(name, self._loose.get(_key(name)))
            if index is not None:
                return index, split_unit(path[-1])[1]
        bare = tuple(level for level in path if not _WRAPPERS.fullmatch(level))
        return None if bare == path else self._find_input(bare)

    def _parts(self, document: Document, path: KeyPath, time: str) -> list[Part]:
        if isinstance(document, dict):
            return self._record(document, path, time)
        items: list[Document] = document if isinstance(document, list) else [document]
        if any(isinstance(item, dict | list) for item in items):
            nested = (item for item in items if isinstance(item, dict | list))
            return [part for item in nested for part in self._parts(item, path, time)]
        if found := self._input_at(path):
            return self._samples(items, found, [time] * len(items))
        return self._in_order(items, time)

    def _samples(
        self, cells: list[Document], found: tuple[int, str], times: Sequence[Document]
    ) -> list[Part]:
        """Return the successive values of one input."""
        index, unit = found
        if len(cells) == 2 and is_date(str(cells[0])):
            times = cells[:1]
            cells = cells[1:]
        elif len(cells) > 1 and isinstance(cells[0], str):
            raise ValueError("it has several cells for one channel; is that a decimal comma?")
        return [
            Part({index: _number(cell)}, {index: unit} if unit else {}, str(time))
            for cell, time in zip(cells, times, strict=True)
        ]

    def _in_order(self, cells: list[Document], time: str) -> list[Part]:
        """Return the reading in a list with a value for each input, and maybe its time first."""
        if cells and is_date(str(cells[0])):
            time = str(cells[0])
            cells = cells if self._is_by_place else cells[1:]
        if cells[len(self._names) :] == [""]:  # The line ends in a separator.
            cells = cells[:-1]
        if self._is_by_place and max(map(int, self._names)) <= len(cells):
            cells = [cells[int(place) - 1] for place in self._names]
        elif self._is_by_place or len(cells) != len(self._names):
            return []
        if all(isinstance(cell, str) and is_word(cell) for cell in cells):
            return []
        return [Part(dict(enumerate(map(_number, cells))), time=time)]

    def _record(self, record: dict[str, Document], path: KeyPath, time: str) -> list[Part]:
        part = Part()
        lists: list[tuple[KeyPath, list[Document]]] = []
        times: list[Document] = []
        self._gather(record, path, part, lists, times)
        stamps = [str(each) for each in times if isinstance(each, str | int | float)]
        # A date and a time of day may be two fields.
        days = [stamp for stamp in stamps if ":" not in stamp and re.search("[-./].*[-./]", stamp)]
        clocks = [stamp for stamp in stamps if re.match(r"\d\d?:\d\d", stamp)]
        part.time = f"{days[0]} {clocks[0]}" if days and clocks else next(iter(stamps), time)
        named = [(found, items) for below, items in lists if (found := self._input_at(below))]
        columns = [c for c in named if not any(isinstance(item, dict | list) for item in c[1])]
        if columns:
            return self._columns(columns, times, part)
        # Beside named values, a list of numbers is something else, such as a position.
        others = [each for each in lists if not part.values or isinstance(each[1][0], dict)]
        parts = [each for below, items in others for each in self._parts(items, below, part.time)]
        for each in parts:
            each.is_counted |= part.is_counted
        return [part, *parts] if part.values else parts

    def _columns(
        self,
        columns: list[tuple[tuple[int, str], list[Document]]],
        times: Sequence[Document],
        shared: Part,
    ) -> list[Part]:
        """Return the readings of a record that has a list of samples for each input."""
        count = len(columns[0][1])
        if any(len(cells) != count for _, cells in columns):
            raise ValueError("its channels have different numbers of samples")
        own_times = (each for each in times if isinstance(each, list) and len(each) == count)
        units = shared.units | {index: unit for (index, unit), _ in columns if unit}
        return [
            Part(
                shared.values | {index: _number(cells[row]) for (index, _), cells in columns},
                dict(units),
                str(time),
                shared.is_counted,
            )
            for row, time in enumerate(next(own_times, [shared.time] * count))
        ]

    def _gather(
        self,
        record: dict[str, Document],
        path: KeyPath,
        part: Part,
        lists: list[tuple[KeyPath, list[Document]]],
        times: list[Document],
    ) -> None:
        """Add the values of a record and of those inside it to ``part``; set lists aside."""
        own = [cell for key, cell in record.items() if type(cell) is str and _role(key) == "name"]
        paths = [*((*path, name) for name in own), path]
        unit = next((record[key] for key in _UNIT_KEYS if type(record.get(key)) is str), "")
        inner = []
        for key, cell in record.items():
            if isinstance(cell, dict):
                inner.append((key, cell))
                continue
            found = None
            for each in paths:
                if found := self._input_at((*each, key)):
                    break
            if not found and (role := _role(key)) in ("time", "counter"):
                times += [cell] * (role == "time")
                part.is_counted |= role == "counter"
            elif isinstance(cell, list):
                lists += [((*each, key), cell)] if cell else []
            elif found:
                index, named_unit = found
                if index in part.values:
                    raise ValueError(
                        f"it has two fields for {self._names[index]!r}; name the right ones with "
                        "--inputs, as 'group.name'"
                    )
                part.values[index] = _number(cell)
                if stated := named_unit or unit:
                    part.units[index] = str(stated)
        for key, nested in inner:
            is_wrapper = _WRAPPERS.fullmatch(key)
            self._gather(nested, paths[0] if is_wrapper else (*path, key), part, lists, times)

    def complaint(self) -> str:
        """Return why a message with no value of any input is no reading."""
        return (
            f"it has none of {listing(self._names)}, nor a list of {len(self._names)} values; "
            "--inputs gives other names or places"
        )
