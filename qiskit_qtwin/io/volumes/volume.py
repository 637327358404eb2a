"""A scan that is read a part at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from .geometry import Geometry

MAX_VOXELS = 1 << 36
"""4,096³."""

Box = tuple[slice, ...]
"""A slice for each of z, y and x."""

_Index = int | slice | EllipsisType


class Voxels(Protocol):
    """Anything with the shape of a scan: a ``Volume``, or a NumPy or Dask array."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The sides, in the order z, y, x."""


def check_volume(shape: tuple[int, ...], dtype: DTypeLike, source: object) -> None:
    """Refuse what is no 3D grey volume, or is larger than any real one.

    Raises:
        ValueError: Naming ``source``.
    """
    if len(shape) != 3 or min(shape) < 2 or np.dtype(dtype).kind not in "buif":
        raise ValueError(
            f"{source} is unsupported: with shape {shape} and type {np.dtype(dtype)}, it is no 3D "
            "grey volume."
        )
    if math.prod(shape) > MAX_VOXELS:
        raise ValueError(f"{source} claims {shape} voxels, and the limit is 4,096³.")


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels in the order z, y, x. Index it with slices and integers, like an array.

    Attributes:
        source: The file or folder that it came from.
        shape: Its three sides.
        dtype: The type of its voxels, in the machine's byte order.
        read: Returns a box of three ascending slices. It can be pickled, and holds no open file.
        geometry: Where the voxels are.
        stated_geometry: The file's own, if the user gave a voxel size in its place.
    """

    source: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Box], np.ndarray]
    geometry: Geometry = field(default_factory=Geometry)
    stated_geometry: Geometry | None = None
    ndim = 3

    def __post_init__(self) -> None:
        check_volume(self.shape, self.dtype, self.source)

    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> np.ndarray:
        box = []
        then: list[int | slice] = []
        for size, side in zip(self.shape, _for_each_axis(index), strict=True):
            picked = range(size)[side]
            if isinstance(picked, int):
                box.append(slice(picked, picked + 1, 1))
                then.append(0)
                continue
            direction = 1 if picked.step > 0 else -1
            rising = picked[::direction]
            box.append(slice(rising[0], rising[-1] + 1, rising.step) if rising else slice(0, 0, 1))
            then.append(slice(None, None, direction))
        return self.read(tuple(box))[tuple(then)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy or None)


def _for_each_axis(index: _Index | tuple[_Index, ...]) -> list[int | slice]:
    given = index if isinstance(index, tuple) else (index,)
    sides = [side for side in given if not isinstance(side, EllipsisType)]
    if len(sides) > 3:
        raise IndexError(f"A volume has 3 axes, but {len(sides)} were indexed.")
    gap = given.index(...) if len(sides) < len(given) else len(sides)
    return [*sides[:gap], *[slice(None)] * (3 - len(sides)), *sides[gap:]]
