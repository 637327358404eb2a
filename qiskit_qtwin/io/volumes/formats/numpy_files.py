"""NumPy's ``.npy`` and ``.npz``."""

import math
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from ..geometry import Geometry
from ..request import Request
from ..storage.arrays import find_axes
from ..storage.channels import to_grey
from ..storage.raw_file import RawFile
from ..storage.slices import Slices, transposed
from ..storage.stored import Stored, open_stored
from ..volume import Volume, check_volume

_BLOCK_BYTES = 1 << 20
# Each member of a ZIP file has a header that ends in the lengths of two fields that follow it.
_LOCAL_HEADER = struct.Struct("<26xHH")


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype


def open_npy(request: Request) -> Volume | Slices:
    """Open an ``.npy`` file."""
    with request.path.open("rb") as file:
        header = _read_header(file)
        offset = file.tell()
    axes = find_axes(header.shape)
    colour = axes.colour if axes else None
    if header.is_fortran and colour is not None:
        colour = len(header.shape) - 1 - colour
    stored = Stored(
        files=(request.path,),
        shape=header.shape[::-1] if header.is_fortran else header.shape,
        dtype=header.dtype,
        offset=offset,
        channel_axis=colour,
    )
    return _in_order(open_stored(stored, Geometry(), request), header)


def open_npz(request: Request) -> Volume | Slices:
    """Open the named array of an ``.npz`` file, or the only one that looks like a scan or mask."""
    headers = {}
    with zipfile.ZipFile(request.path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    headers[member.removesuffix(".npy")] = _read_header(file)
    name = request.choose([n for n in headers if find_axes(headers[n].shape)], "3D array")
    header = headers[name]
    sides = tuple(size for size in header.shape if size != 1)
    sides = sides[::-1] if header.is_fortran else sides
    shape = sides if header.is_fortran else sides[:3]
    check_volume(shape, header.dtype, request.path)
    if len(sides) == 3 and (offset := _plain_offset(request.path, f"{name}.npy")):
        read = RawFile(request.path, shape, header.dtype, offset)
        volume = Volume(str(request.path), shape, header.dtype.newbyteorder("="), read)
        return _in_order(volume, header)

    def planes() -> Iterator[np.ndarray]:
        with zipfile.ZipFile(request.path) as archive, archive.open(f"{name}.npy") as file:
            _read_header(file)
            while data := file.read(math.prod(sides[1:]) * header.dtype.itemsize):
                plane = np.frombuffer(data, header.dtype).reshape(sides[1:])
                yield plane if plane.ndim == 2 else to_grey(plane, request)

    return _in_order(Slices(shape, planes(), Geometry()), header)


def _plain_offset(path: Path, member: str) -> int | None:
    """Return where the voxels of an uncompressed member start, once its checksum has passed."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        entry = archive.getinfo(member)
        if entry.compress_type != zipfile.ZIP_STORED:
            return None
        with archive.open(member) as stream:
            _read_header(stream)
            header_length = stream.tell()
            while stream.read(_BLOCK_BYTES):
                pass
        file.seek(entry.header_offset)
        name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        return file.tell() + name_length + extra_length + header_length


def _read_header(file: IO[bytes]) -> _Header:
    is_version_1 = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(file)
    return _Header(shape=shape, is_fortran=is_fortran, dtype=dtype)


def _in_order(opened: Volume | Slices, header: _Header) -> Volume | Slices:
    return transposed(opened, (2, 1, 0)) if header.is_fortran else opened
