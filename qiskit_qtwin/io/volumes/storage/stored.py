"""Voxels that lie one after another behind a header, compressed or not."""

import bz2
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from ....extras import need
from ...errors import DamagedFile, UnreadableFile, UnsupportedFile, reading
from ..geometry import Geometry
from ..request import Request
from ..volume import Volume, check_volume
from .channels import COLOUR_CHANNELS, to_grey
from .raw_file import RawFile
from .slices import Slices, plain_slices

Encoding = Literal["raw", "deflate", "bzip2", "text"]
AT_THE_END = -1
"""In place of a header's length: the voxels are the last bytes of the file."""

_READ_AHEAD = 1 << 18
_LARGEST_TEXT = 512 << 20


@dataclass(frozen=True)
class Stored:
    """Where a header says that the voxels are.

    Attributes:
        files: Each holds an equal share of the slices.
        shape: From the slowest axis to the fastest; it may have axes of length 1, and channels.
        dtype: With the file's byte order.
        encoding: ``"deflate"`` stands for both gzip and zlib.
        offset: The bytes before the encoded data, or ``AT_THE_END``.
        skip: The bytes before the voxels once they are decoded.
        channel_axis: The axis of ``shape`` that is not in space, if there is one.
        layers: Whether the channels are the layers of a mask, rather than colours.
    """

    files: tuple[Path, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    encoding: Encoding = "raw"
    offset: int = 0
    skip: int = 0
    channel_axis: int | None = None
    layers: bool = False


def open_stored(stored: Stored, geometry: Geometry, request: Request) -> Volume | Slices:
    """Return plain voxels to be read where they are, and any others as a stream of slices."""
    sides = {axis: size for axis, size in enumerate(stored.shape) if size != 1}
    full_shape = tuple(sides.values())
    channel_axis = stored.channel_axis if stored.channel_axis in sides else None
    shape = tuple(size for axis, size in sides.items() if axis != channel_axis)
    if channel_axis is not None and not (stored.layers or sides[channel_axis] in COLOUR_CHANNELS):
        shape = full_shape + (1,) * (len(full_shape) == 3)
    check_volume(shape, stored.dtype, request.path)

    if channel_axis is not None:
        position = list(sides).index(channel_axis)
        planes = (
            plane.max(axis=-1) if stored.layers else to_grey(plane, request)
            for plane in _planes_with_channels(stored, full_shape, position)
        )
        return Slices(shape, planes, geometry)
    if stored.encoding != "raw" or len(stored.files) not in (1, shape[0]):
        return Slices(shape, _planes(stored, shape), geometry)
    if len(stored.files) > 1:
        places = [(path, _start_of_raw(stored, path, (1, *shape[1:]))) for path in stored.files]
        return plain_slices(places, shape, stored.dtype, geometry, request)
    start = _start_of_raw(stored, stored.files[0], shape)
    read = RawFile(stored.files[0], shape, stored.dtype, start)
    return Volume(str(request.path), shape, stored.dtype.newbyteorder("="), read, geometry)


def _planes_with_channels(
    stored: Stored, shape: tuple[int, ...], position: int
) -> Iterator[np.ndarray]:
    """Yield each slice with its channels last, given the position of their axis in ``shape``."""
    if position > 0:
        for plane in _planes(stored, shape):
            yield np.moveaxis(plane, position - 1, -1)
        return
    # Whole volumes follow one another, so each needs a stream of its own.
    channels, depth = shape[:2]
    streams = [
        islice(_planes(stored, (channels * depth, *shape[2:])), channel * depth, None)
        for channel in range(channels)
    ]
    # The last stream leads: it alone ends with the slices, and so reaches the checksum.
    for planes in zip(*streams[::-1], strict=False):
        yield np.stack(planes[::-1], axis=-1)


def _planes(stored: Stored, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Yield the parts along the first axis of ``shape``."""
    depth, left_over = divmod(shape[0], len(stored.files))
    if left_over:
        raise DamagedFile.at(stored.files[0], f"{len(stored.files)} files hold {shape[0]} slices")
    for path in stored.files:
        if stored.encoding == "text":
            yield from _read_text(stored, path, (depth, *shape[1:]))
        else:
            yield from _read_binary(stored, path, (depth, *shape[1:]))


def _read_binary(stored: Stored, path: Path, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    plane_bytes = math.prod(shape[1:]) * stored.dtype.itemsize
    with _decoded(stored, path, shape) as stream:
        for z in range(shape[0]):
            plane = stream.read(plane_bytes)
            if len(plane) < plane_bytes:
                raise DamagedFile.at(path, f"it has {z} slices of {shape[0]}")
            yield np.frombuffer(plane, stored.dtype).reshape(shape[1:])
        # Only at the end of a compressed stream is its checksum compared.
        if len(stream.read(plane_bytes)) == plane_bytes:
            raise DamagedFile.at(path, "it holds more voxels than its header states")


@contextmanager
def _decoded(stored: Stored, path: Path, shape: tuple[int, ...]) -> Iterator[io.BufferedIOBase]:
    """Open a file at its first voxel."""
    with path.open("rb") as file:
        if stored.encoding == "raw":
            file.seek(_start_of_raw(stored, path, shape))
            yield file
            return
        if AT_THE_END in (stored.offset, stored.skip):
            raise UnsupportedFile.at(path, "compressed voxels cannot be found from the file's end")
        file.seek(stored.offset)
        errors = (OSError, need("isal.isal_zlib", "scan").error)
        is_bzip2 = stored.encoding == "bzip2"
        with (
            reading(path, "compressed data", damaged=errors),
            bz2.BZ2File(file) if is_bzip2 else io.BufferedReader(_Inflated(file)) as stream,
        ):
            stream.read(stored.skip)
            yield stream


def _start_of_raw(stored: Stored, path: Path, shape: tuple[int, ...]) -> int:
    size = path.stat().st_size
    needed = math.prod(shape) * stored.dtype.itemsize
    from_the_end = AT_THE_END in (stored.offset, stored.skip)
    start = stored.offset + stored.skip
    if from_the_end:
        start = max(size - needed, stored.offset, 0)
    if size < start + needed:
        raise DamagedFile.at(path, f"it has {size:,} bytes of {start + needed:,}")
    # The formats allow a trailer, but one as long as a slice means a wrong type or size.
    if size - start - needed >= needed // shape[0]:
        raise UnreadableFile(
            f"{path} holds {size - start:,} bytes of voxels, but its header describes {needed:,}: "
            f"shape {shape} and type {stored.dtype.name}."
        )
    return start


def _read_text(stored: Stored, path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if path.stat().st_size > _LARGEST_TEXT:
        raise UnsupportedFile.at(path, "voxels written as text are read only up to 512 MiB")
    with path.open("rb") as file:
        file.seek(stored.offset + stored.skip)
        words = (word for line in file for word in line.replace(b",", b" ").split())
        number = float if stored.dtype.kind == "f" else int
        values = np.fromiter(map(number, words), stored.dtype)
    if values.size != math.prod(shape):
        raise DamagedFile.at(path, f"it has {values.size:,} values of {math.prod(shape):,}")
    return values.reshape(shape)


class _Inflated(io.RawIOBase):
    """A zlib or gzip stream as a file; the standard library has such a file only for gzip."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pending = file.read(_READ_AHEAD)
        self._start_member()

    def _start_member(self) -> None:
        zlib = need("isal.isal_zlib", "scan")
        is_gzip = self._pending.startswith(b"\x1f")
        self._inflater = zlib.decompressobj(zlib.MAX_WBITS + 16 * is_gzip)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while True:
            self._pending = self._pending or self._file.read(_READ_AHEAD)
            if self._inflater.eof:
                # Parallel compressors write one gzip member after another.
                if not self._pending.startswith(b"\x1f"):
                    return 0
                self._start_member()
            had_input = bool(self._pending)
            data = self._inflater.decompress(self._pending, len(buffer))
            finished = self._inflater.eof
            self._pending = (
                self._inflater.unused_data if finished else self._inflater.unconsumed_tail
            )
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not (had_input or finished):
                raise EOFError("the compressed data ends early")
