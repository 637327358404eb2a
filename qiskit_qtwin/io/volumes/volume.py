"""A scan that is read a part at a time."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

MAX_VOXELS = 1 << 36
"""4,096³."""


@dataclass(frozen=True)
class Geometry:
    """Where the voxels are, in millimetres; each tuple is in the arrays' order z, y, x.

    Attributes:
        spacing: The size of a voxel, or None if the file does not say.
        origin: The position of voxel 0.
        axes: The unit vector of each array axis.
    """

    spacing: tuple[float, ...] | None = None
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    axes: tuple[tuple[float, ...], ...] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))

    def __post_init__(self) -> None:
        if self.spacing is not None and not (
            len(self.spacing) == 3 and all(0 < size < math.inf for size in self.spacing)
        ):
            raise ValueError(f"Expected three positive voxel sizes, got {self.spacing}.")


def check_volume(shape: tuple[int, ...], dtype: Any, source: object) -> None:
    """Refuse what is no 3D grey volume, or is larger than any real one."""
    if len(shape) != 3 or min(shape) < 2 or np.dtype(dtype).kind not in "buif":
        raise ValueError(f"{source} is no 3D grey volume: it has shape {shape} and type {dtype}.")
    if math.prod(shape) > MAX_VOXELS:
        raise ValueError(f"{source} claims {shape} voxels, and the limit is 4,096³.")


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels in the order z, y, x. Slice it like an array; nothing is read until then.

    ``read`` takes a tuple of three slices. It can be pickled, and holds no open file.
    """

    source: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[tuple[slice, ...]], np.ndarray]
    geometry: Geometry = Geometry()
    ndim = 3

    def __post_init__(self) -> None:
        check_volume(self.shape, self.dtype, self.source)

    def __getitem__(self, box: tuple[slice, ...]) -> np.ndarray:
        return self.read(box)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.read((slice(None),) * 3), dtype)


@dataclass(frozen=True)
class RawFile:
    """Uncompressed voxels at an offset of a file."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0

    def __post_init__(self) -> None:
        check_volume(self.shape, self.dtype, self.path)
        needed, size = (
            self.offset + math.prod(self.shape) * self.dtype.itemsize,
            self.path.stat().st_size,
        )
        if size < needed:
            raise ValueError(f"{self.path} is truncated: it has {size:,} bytes of {needed:,}.")

    def __call__(self, box: tuple[slice, ...]) -> np.ndarray:
        """Copy a box out. Each slice is mapped alone, so the pages it touched are let go."""
        spans = [range(size)[side] for size, side in zip(self.shape, box, strict=True)]
        voxels = np.empty([*map(len, spans)], self.dtype)
        whole_slices = spans[1:] == [*map(range, self.shape[1:])]
        with self.path.open("rb", buffering=0) as file:
            for z, plane in zip(spans[0], voxels, strict=True):
                if not whole_slices:
                    plane[:] = self._mapped(file, "r", z)[box[1:]]
                    continue
                file.seek(self._start(z))
                if file.readinto(plane) != plane.nbytes:
                    raise ValueError(f"{self.path} was cut short while it was being read.")
        return voxels.astype(self.dtype.newbyteorder("="), copy=False)

    def _start(self, z: int) -> int:
        return self.offset + z * math.prod(self.shape[1:]) * self.dtype.itemsize

    def _mapped(self, file: Any, mode: Any, z: int) -> np.ndarray:
        return np.memmap(file, self.dtype, mode, self._start(z), self.shape[1:])

    def write(self, box: tuple[slice, ...], values: np.ndarray) -> None:
        """Overwrite a box, and wait until it is on disk."""
        with self.path.open("r+b") as file:
            for z, plane in zip(range(self.shape[0])[box[0]], values, strict=True):
                self._mapped(file, "r+", z)[box[1:]] = plane
            os.fsync(file.fileno())
