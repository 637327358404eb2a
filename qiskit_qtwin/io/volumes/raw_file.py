"""Uncompressed voxels, read and written where they are."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from ..errors import DamagedFile
from .volume import Box, check_volume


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
        """Copy a box out. Each slice is mapped alone, so the pages it touched are let go."""
        spans = [range(size)[side] for size, side in zip(self.shape, box, strict=True)]
        voxels = np.empty([len(span) for span in spans], self.dtype)
        whole_slices = spans[1:] == [range(size) for size in self.shape[1:]]
        with self.path.open("rb") as file:
            if whole_slices and spans[0].step == 1:
                self._read_into(voxels, file, spans[0].start)
            else:
                for z, plane in zip(spans[0], voxels, strict=True):
                    plane[:] = self._mapped(file, "r", z)[box[1:]]
        if self.dtype.isnative:
            return voxels
        return voxels.byteswap(inplace=True).view(self.dtype.newbyteorder("="))

    def write(self, box: Box, values: np.ndarray) -> None:
        """Overwrite a box, and wait until it is on disk."""
        with self.path.open("r+b") as file:
            for z, plane in zip(range(self.shape[0])[box[0]], values, strict=True):
                self._mapped(file, "r+", z)[box[1:]] = plane
            os.fsync(file.fileno())

    def _start(self, z: int) -> int:
        return self.offset + z * math.prod(self.shape[1:]) * self.dtype.itemsize

    def _read_into(self, slices: np.ndarray, file: BinaryIO, z: int) -> None:
        file.seek(self._start(z))
        if file.readinto(slices) != slices.nbytes:  # type: ignore[attr-defined]
            raise DamagedFile.at(self.path, "it was cut short while it was being read")

    def _mapped(self, file: BinaryIO, mode: Literal["r", "r+"], z: int) -> np.ndarray:
        return np.memmap(file, self.dtype, mode, self._start(z), self.shape[1:])
