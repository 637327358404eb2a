"""Scans that are stored a slice at a time."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..request import Request
from ..volume import Volume, check_volume
from .arrays import Axes, open_array
from .raw_file import RawFile, RawSlices

_AS_STORED = (0, 1, 2)


class Slices(NamedTuple):
    """A scan as a stream. ``planes`` is always read to its end, where checksums are.

    ``order`` tells which axes of the stream are z, y and x.
    """

    shape: tuple[int, ...]
    planes: Iterable[np.ndarray]
    geometry: Geometry
    order: tuple[int, ...] = _AS_STORED


def plain_slices(
    places: list[tuple[Path, int]],
    shape: tuple[int, ...],
    dtype: np.dtype,
    geometry: Geometry,
    request: Request,
) -> Volume:
    """Return a volume of uncompressed slices, given the file and the offset of each."""
    read = RawSlices(tuple(places), shape[1:], dtype)
    return Volume(str(request.path), shape, dtype.newbyteorder("="), read, geometry)


def transposed(opened: Volume | Slices, order: tuple[int, ...]) -> Volume | Slices:
    """Return the scan whose z, y and x are these axes of ``opened``. Its geometry is kept."""
    if isinstance(opened, Slices):
        return opened._replace(order=order)
    return _transposed_volume(opened, order)


def gather(slices: Slices, path: Path, most_in_memory: int) -> Volume:
    """Read every slice once: into memory up to so many bytes, and else into a temporary file."""
    return _transposed_volume(_read_all(slices, path, most_in_memory), slices.order)


def _transposed_volume(volume: Volume, order: tuple[int, ...]) -> Volume:
    if order == _AS_STORED:
        return volume
    request = Request(Path(volume.source))
    return open_array(
        volume.read, volume.shape, volume.dtype, Axes(order), volume.geometry, request
    )


def _read_all(slices: Slices, path: Path, most_in_memory: int) -> Volume:
    check_volume(slices.shape, float, path)
    planes = _alike(slices, path)
    first = next(planes)
    check_volume(slices.shape, first.dtype, path)
    dtype = first.dtype.newbyteorder("=")
    size = math.prod(slices.shape) * dtype.itemsize
    if size <= most_in_memory:
        voxels = np.empty(slices.shape, dtype)
        for z, plane in enumerate(chain([first], planes)):
            voxels[z] = plane
        return Volume(str(path), slices.shape, dtype, voxels.__getitem__, slices.geometry)

    if size > shutil.disk_usage(tempfile.gettempdir()).free:
        raise ValueError(
            f"{path} claims {size / 2**30:.1f} GiB, more than is free in {tempfile.gettempdir()}. "
            "Set TMPDIR to a folder with room for it."
        )
    scratch = tempfile.TemporaryDirectory(prefix="qtwin-")
    copy = Path(scratch.name, "voxels")
    try:
        with copy.open("wb") as file:
            for plane in chain([first], planes):
                file.write(np.ascontiguousarray(plane, dtype).data)
    except BaseException:
        scratch.cleanup()
        raise
    read = RawFile(copy, slices.shape, dtype)
    weakref.finalize(read, scratch.cleanup)
    return Volume(str(path), slices.shape, dtype, read, slices.geometry)


def _alike(slices: Slices, path: Path) -> Iterator[np.ndarray]:
    """Yield the planes, which must be as many as stated and of one shape and type."""
    count = 0
    for count, plane in enumerate(slices.planes, start=1):
        if count == 1:
            dtype = plane.dtype
        if count > slices.shape[0]:
            raise DamagedFile.at(path, f"it has more than the {slices.shape[0]} slices it states")
        if plane.shape != slices.shape[1:] or plane.dtype != dtype:
            raise UnsupportedFile.at(
                path, f"slice {count} is {plane.dtype} {plane.shape}, unlike the first"
            )
        yield plane
    if count < slices.shape[0]:
        raise DamagedFile.at(path, f"it has {count} slices of {slices.shape[0]}")
