"""Finding the columns that a user names: by name, wildcard pattern or number."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from .columns import Column, NameIndex, name_key

_NUMBERS = re.compile(r"(\d+)(?:-(\d*))?")
_MOST_COMMAS_IN_A_NAME = 6


def listing(names: Iterable[object], most: int = 12) -> str:
    """Return names for a message, with a count in place of the rest if they are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _comma_key(name: str) -> str:
    return re.sub("_?,_?", ",", name_key(name))


class _Picker:
    def __init__(self, measured: Sequence[Column], labels: Sequence[Column]) -> None:
        self._measured = measured
        self._all = [*measured, *labels]
        self._keys = [_comma_key(column.title) for column in measured]
        self._index = NameIndex([column.title.replace(", ", ",") for column in self._all])

    def by_name(self, pattern: str) -> list[Column]:
        if found := self._index.find(pattern.replace(", ", ",")):
            return [self._all[index] for index in found]
        # Brackets are commoner as units than as sets of characters, so they are tried so first.
        for wanted in (_comma_key(pattern).replace("[", "[[]"), _comma_key(pattern)):
            pairs = zip(self._measured, self._keys, strict=True)
            if columns := [column for column, key in pairs if fnmatchcase(key, wanted)]:
                return columns
        return []

    def by_number(self, pattern: str) -> list[Column]:
        if not (numbers := _NUMBERS.fullmatch(pattern)):
            return []
        first = int(numbers[1])
        if numbers[2] is None:
            return [column for column in self._all if column.position + 1 == first]
        end = max(column.position + 1 for column in self._all)
        last = int(numbers[2] or end)
        if not 1 <= first <= last <= end:
            return []
        return [column for column in self._measured if first <= column.position + 1 <= last]


def pick_columns(
    patterns: Sequence[str], measured: Sequence[Column], labels: Sequence[Column], source: str
) -> list[Column]:
    """Return the columns that match, each once, in the order of the patterns.

    Args:
        patterns: Names, wildcard patterns, or column numbers from 1, such as 2, 2-5 or 2-. A name
            wins over a number. Neighbours that make up a name with commas count as that name.
        measured: The columns to pick from.
        labels: Those that only their own name or number picks.
        source: The file's name, for messages.

    Raises:
        ValueError: If a pattern matches nothing.
    """
    if not patterns:
        return []
    picker = _Picker(measured, labels)
    most_pieces = 1 + min(max(c.name.count(",") for c in measured), _MOST_COMMAS_IN_A_NAME)
    picked: list[Column] = []
    rest = list(patterns)
    while rest:
        found: list[Column] = []
        for count in range(min(most_pieces, len(rest)), 0, -1):
            # "Temp*" and "RH*" are two patterns, even if some name holds both words.
            is_one = not any(piece.endswith("*") for piece in rest[: count - 1])
            if is_one and (found := picker.by_name(",".join(rest[:count]))):
                break
        if not (found := found or picker.by_number(rest[0])):
            has = listing(column.title for column in measured)
            raise ValueError(f"{source} has no column {rest[0]!r}; it has {has}.")
        picked += found
        del rest[:count]
    return list(dict.fromkeys(picked))
