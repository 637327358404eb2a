"""The forms of text that devices send, each turned into what JSON would have given."""

import json
import re

from ....io.tables.cells import is_word, split_line
from ....io.tables.text.lines import decode
from ....io.tables.text.odd_lines import SUMMARY

Document = dict[str, "Document"] | list["Document"] | str | float | bool | None

_LARGEST_PAYLOAD = 8 << 20
_PAIR = re.compile(r"([^\s=,;&]+) ?= ?([^\s;&=]*?)(?=[\s;&]|,\s*[^\s=,;&]+ ?=|,?$)")
# InfluxDB's line protocol marks whole numbers with an i, and ends in a Unix time.
_MARKED_INTEGER = re.compile(r"(?<=\d)[iu]$")
_CLOSING_TIME = re.compile(r"[^=] (\d{10,19})$")


def _pairs(line: str) -> Document:
    fields: dict[str, Document] = {
        name: _MARKED_INTEGER.sub("", value) for name, value in _PAIR.findall(line)
    }
    if closing := _CLOSING_TIME.search(line):
        fields["time"] = closing[1]
    return fields


def _is_heading(cells: list[str]) -> bool:
    return any(cells) and all(map(is_word, filter(None, cells)))


def _records(names: list[str], rows: list[list[str]]) -> Document:
    """Return the rows below a header, the first of which may hold units."""
    count = len(names)
    if any(len(row) < count or any(row[count:]) for row in rows):
        raise ValueError("a line of it has not as many cells as its header")
    if _is_heading(rows[0]):
        units = (f" [{unit.strip('[]()')}]" if unit else "" for unit in rows.pop(0))
        names = [name + unit for name, unit in zip(names, units, strict=False)]
    return [dict(zip(names, row, strict=False)) for row in rows if any(row)]


def document_of(payload: bytes) -> Document:
    """Read JSON, lines of ``name=value`` pairs, or delimited lines with or without a header.

    Raises:
        ValueError: If the payload is none of these.
    """
    if len(payload) > _LARGEST_PAYLOAD:
        raise ValueError(f"it has more than {_LARGEST_PAYLOAD >> 20} MiB")
    try:
        return json.loads(payload)
    except ValueError:
        text = decode(payload.rstrip(b"\0"), "it")  # C programs send the end of their string.
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise ValueError("it is blank")
    if lines[0].startswith(("{", "[")):
        try:
            return [json.loads(line) for line in lines]
        except ValueError:
            raise ValueError("it is not valid JSON") from None
    if "=" in lines[0]:
        return [_pairs(line) for line in lines]
    separator = next((mark for mark in "\t;|," if mark in lines[0]), " ")
    rows = [split_line(line, separator) for line in lines]
    rows[1:] = [row for row in rows[1:] if not SUMMARY.fullmatch(row[0])]
    if len(rows) > 1 and _is_heading(rows[0]):
        return _records(rows[0], rows[1:])
    return [list(row) for row in rows]
