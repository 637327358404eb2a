"""Headers in plain text, which people edit."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...errors import DamagedFile, UnreadableFile

_LONGEST_HEADER = 16 << 20


def read_lines(path: Path, last: bytes | None = None) -> tuple[list[str], int]:
    """Return a header's lines, stripped and without blanks and ``#`` comments, and its length.

    Args:
        path: The file.
        last: A pattern that matches the header's last line, if voxels may follow it.
    """
    from bs4 import UnicodeDammit

    header = bytearray()
    with path.open("rb") as file:
        while line := file.readline(_LONGEST_HEADER):
            header += line
            if len(header) >= _LONGEST_HEADER:
                raise UnreadableFile(f"{path} does not start with a text header of under 16 MiB.")
            if last and re.match(last, line, re.IGNORECASE):
                break
    text = UnicodeDammit(bytes(header), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    lines = [line.strip() for line in text.splitlines()]
    return [line for line in lines if line and not line.startswith("#")], len(header)


class Fields:
    """The ``name = value`` lines of a header or of a section. Case is ignored in names."""

    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        self._path = path
        self._values: dict[str, list[str]] = {}
        for line in lines:
            name, equals, value = line.partition("=")
            if equals:
                self._values.setdefault(name.strip().lower(), []).append(value.strip())

    def get(self, *synonyms: str) -> str | None:
        """Return the value of the first of these fields that is there."""
        for name in synonyms:
            if values := self._values.get(name.lower()):
                if len(set(values)) > 1:
                    raise UnreadableFile(f"{self._path} states {name} twice: {values}.")
                return values[0]
        return None

    def text(self, name: str) -> str:
        """Return the value of a field that must be there."""
        if not (value := self.get(name)):
            raise DamagedFile.at(self._path, f"it states no {name}")
        return value

    def numbers(self, *synonyms: str, count: int) -> np.ndarray | None:
        """Return the ``count`` numbers of the first of these fields that is there."""
        if (value := self.get(*synonyms)) is None:
            return None
        try:
            return np.array(value.split(), float).reshape(count)
        except ValueError:
            raise self._unexpected(synonyms[0], value, f"{count} numbers such as 0.5") from None

    def integers(self, name: str, count: int, default: int | None = None) -> list[int]:
        """Return the ``count`` integers of a field, which must be there if it has no default."""
        if default is not None and self.get(name) is None:
            return [default] * count
        words = self.text(name).split()
        if len(words) != count or not all(re.fullmatch(r"[-+]?\d+", word) for word in words):
            raise self._unexpected(name, self.text(name), f"{count} whole numbers")
        return [int(word) for word in words]

    def flag(self, *synonyms: str, default: bool = False) -> bool:
        """Return whether the first of these fields that is there is true."""
        if (value := self.get(*synonyms)) is None:
            return default
        if value.lower() not in ("true", "t", "1", "false", "f", "0"):
            raise self._unexpected(synonyms[0], value, "True or False")
        return value.lower() in ("true", "t", "1")

    def _unexpected(self, name: str, value: str, expected: str) -> UnreadableFile:
        return UnreadableFile(f"{self._path} has {name} = {value}; expected {expected}.")


def data_file(header: Path, name: str) -> Path:
    """Return the file that a header names, or its namesake beside a header that was moved.

    Raises:
        FileNotFoundError: If there is neither.
    """
    stated = header.parent / name.strip('"').replace("\\", "/")
    for path in (stated, header.parent / stated.name):
        if path.is_file():
            return path
    raise FileNotFoundError(f"{header} keeps its voxels in {name}, and there is no such file.")


def data_files(header: Path, value: str, later_lines: list[str]) -> tuple[Path, ...]:
    """Return the files that NRRD and MetaImage name: one, a ``LIST``, or ``z%03d.raw 1 90 1``."""
    if re.fullmatch(r"LIST(\s+\dD?)?", value):
        names: Iterable[str] = later_lines
    elif numbered := re.fullmatch(r"(.*%\d*d.*?)\s+(-?\d+)\s+(-?\d+)\s+(-?\d+)(\s+\d)?", value):
        first, last, step = map(int, numbered.group(2, 3, 4))
        names = (numbered[1] % number for number in range(first, last + np.sign(step), step))
    else:
        names = [value]
    if not (paths := tuple(data_file(header, name) for name in names)):
        raise DamagedFile.at(header, "it lists no data files")
    return paths
