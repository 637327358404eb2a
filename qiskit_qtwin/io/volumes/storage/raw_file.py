"""Uncompressed voxels, read and written where they are."""

import io
import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import DamagedFile
from ..volume import Box, check_volume


@dataclass(frozen=True)
class RawFile:
    """Uncompressed voxels at an offset of a file. It holds no open file."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0

    def __post_init__(self) -> None:
        check_volume(self.shape, self.dtype, self.path)
        needed = self._start(self.shape[0])
        size = self.path.stat().st_size
        if size < needed:
            raise DamagedFile.at(self.path, f"it has {size:,} bytes of {needed:,}")

    def __call__(self, box: Box) -> np.ndarray:
        """Copy a box out. Only the rows that it crosses are read."""
        spans = [range(size)[side] for size, side in zip(self.shape, box, strict=True)]
        voxels = np.empty([len(span) for span in spans], self.dtype)
        whole_slices = spans[1:] == [range(size) for size in self.shape[1:]]
        with self.path.open("rb") as file:
            if whole_slices and spans[0].step == 1:
                _read_into(voxels, file, self._start(spans[0].start))
            else:
                for z, plane in zip(spans[0], voxels, strict=True):
                    _read_rows(plane, file, self._start(z), self.shape[1:], box)
        return _in_native_order(voxels)

    def write(self, box: Box, values: np.ndarray) -> None:
        """Overwrite a box, and wait until it is on disk."""
        with self.path.open("r+b") as file:
            for z, plane in zip(range(self.shape[0])[box[0]], values, strict=True):
                # Each slice is mapped alone, so that the pages it touched are let go.
                np.memmap(file, self.dtype, "r+", self._start(z), self.shape[1:])[box[1:]] = plane
            os.fsync(file.fileno())

    def _start(self, z: int) -> int:
        return self.offset + z * math.prod(self.shape[1:]) * self.dtype.itemsize


@dataclass(frozen=True)
class RawSlices:
    """Uncompressed slices of one shape and type, each at its own offset of its own file."""

    places: tuple[tuple[Path, int], ...]
    plane_shape: tuple[int, ...]
    dtype: np.dtype

    def __call__(self, box: Box) -> np.ndarray:
        """Copy a box out, reading only the rows that it crosses."""
        height, width = self.plane_shape
        rows = range(height)[box[1]]
        columns = range(width)[box[2]]
        places = self.places[box[0]]
        voxels = np.empty((len(places), len(rows), len(columns)), self.dtype)
        for (path, offset), plane in zip(places, voxels, strict=True):
            with path.open("rb") as file:
                _read_rows(plane, file, offset, self.plane_shape, box)
        return _in_native_order(voxels)


def _read_rows(
    plane: np.ndarray, file: io.BufferedReader, start: int, plane_shape: tuple[int, ...], box: Box
) -> None:
    """Fill ``plane`` with the box's part of the slice that begins at ``start``."""
    if not plane.size:
        return
    height, width = plane_shape
    rows = range(height)[box[1]]
    first, last = sorted((rows[0], rows[-1]))
    start += first * width * plane.itemsize
    if rows.step == 1 and range(width)[box[2]] == range(width):
        _read_into(plane, file, start)
    else:
        _read_into(band := np.empty((last + 1 - first, width), plane.dtype), file, start)
        plane[:] = band[:: rows.step, box[2]]


def _read_into(voxels: np.ndarray, file: io.BufferedReader, start: int) -> None:
    file.seek(start)
    if file.readinto(voxels.data) != voxels.nbytes:
        raise DamagedFile.at(file.name, "it was cut short while it was being read")


def _in_native_order(voxels: np.ndarray) -> np.ndarray:
    if voxels.dtype.isnative:
        return voxels
    return voxels.byteswap(inplace=True).view(voxels.dtype.newbyteorder("="))
