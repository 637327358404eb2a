"""Turning bytes, in pieces of any size, into whole lines of UTF-8."""

import codecs
import re

import numpy as np
from bs4 import UnicodeDammit
from bs4.dammit import EncodingDetector

MAX_LINE_BYTES = 64 << 20
_LONGEST_BYTE_ORDER_MARK = 4
# A spreadsheet saves a cell with line breaks between quotes. The lines of a torn row are not
# mistaken for one, as its quote is never closed just before a separator.
_BROKEN_CELL = re.compile(
    rb'^(?:[^"\n]*"[^"\n]*")*?(?:[^"\n]*[,;\t|])?"(?:[^"\n]|"")*'
    rb'(?:\n(?:[^"\n]|"")*){1,8}?(?:(?P<closed>"(?=[,;\t|\n])[^\n]*\n)|(?<=\n)\Z)',
    re.MULTILINE,
)
_ALL_BUT_QUOTES_AND_LINE_ENDS = bytes(set(range(256)) - set(b'"\n'))


def _unicode(data: bytes) -> str:
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def decode(data: bytes, source: str) -> str:
    """Return the text of a whole file.

    Raises:
        ValueError: If it is binary.
    """
    text = _unicode(data)
    if "\0" in text[:4096]:
        raise not_text(source)
    return text


def not_text(source: str) -> ValueError:
    """Return the error for a binary file."""
    return ValueError(f"{source} is not a text table, nor a type that is read by its ending.")


def _as_utf8(lines: bytes) -> bytes:
    """Decode line by line, so that the result does not depend on how the bytes were cut."""
    if lines.isascii():
        return lines
    return b"\n".join(
        line if line.isascii() else _unicode(line).replace("\n", " ").encode(errors="replace")
        for line in lines.split(b"\n")
    )


def _with_line_feeds(data: bytes) -> bytes:
    """Return text with LF for each CRLF and CR."""
    codes = np.frombuffer(data, np.uint8)
    if ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any():
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Deleting one byte is ten times as fast as replacing two.
    without_returns = data.replace(b"\r", b"")
    return without_returns + b"\n" if data.endswith(b"\r") else without_returns


def _has_open_quote(lines: bytes) -> bool:
    if b'"' not in lines:
        return False
    return b'"' in lines.translate(None, _ALL_BUT_QUOTES_AND_LINE_ENDS).replace(b'""', b"")


class LineSplitter:
    """Cuts a stream at LF, CRLF or CR, and gives lines that all end in LF."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._started = False
        self._wide_decoder: codecs.IncrementalDecoder | None = None
        self._after_return = False
        self._rest = b""
        self._open_cell = b""

    def feed(self, data: bytes) -> bytes:
        """Return the lines that ``data`` completes.

        Raises:
            ValueError: If a line is longer than 64 MiB.
        """
        if not self._started:
            data = self._rest + data
            if len(data) < _LONGEST_BYTE_ORDER_MARK and not data.isascii():
                self._rest = data
                return b""
            data = self._start(data)
        if self._wide_decoder:
            data = self._wide_decoder.decode(data).encode()
        if not data:
            return b""
        if self._after_return:
            data = data.removeprefix(b"\n")
        self._after_return = data.endswith(b"\r")
        if b"\r" in data:
            data = _with_line_feeds(data)
        end = data.rfind(b"\n") + 1
        lines = b"".join([self._rest, memoryview(data)[:end]]) if end else b""
        self._rest = data[end:] if end else self._rest + data
        if len(self._rest) > MAX_LINE_BYTES:
            raise ValueError(f"{self._source} has a line of over 64 MiB, so it is no table.")
        return self._join_broken_cells(_as_utf8(lines), final=False)

    def finish(self) -> bytes:
        """Return what is left at the end of the file, as lines."""
        rest = self._rest.rstrip(b"\x1a")  # The end-of-file mark of DOS.
        self._rest = b""
        return self._join_broken_cells(_as_utf8(rest + b"\n") if rest else b"", final=True)

    def _start(self, data: bytes) -> bytes:
        self._started = bool(data)
        self._rest = b""
        data, encoding = EncodingDetector.strip_byte_order_mark(data)
        if encoding not in (None, "utf-8"):
            self._wide_decoder = codecs.getincrementaldecoder(encoding)("replace")
        return data

    def _join_broken_cells(self, lines: bytes, *, final: bool) -> bytes:
        """Put a quoted cell with line breaks on one line; empty lines keep the count."""
        lines = self._open_cell + lines
        self._open_cell = b""
        if not _has_open_quote(lines):
            return lines

        def joined(found: re.Match[bytes]) -> bytes:
            if found["closed"]:
                return found[0][:-1].replace(b"\n", b" ") + b"\n" * found[0].count(b"\n")
            if final:
                return found[0]
            self._open_cell = found[0]
            return b""

        return _BROKEN_CELL.sub(joined, lines)
