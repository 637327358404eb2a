"""Raw files, whose shape and type only the user knows."""

import math
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from ..storage.raw_file import RawFile
from ..volume import Volume, check_volume

# A stride is judged on this many runs of voxels, each of up to this length.
_WINDOWS = 2048
_WINDOW_LENGTH = 128
_STANDARD_ERRORS = 4  # By which a mean gain must pass zero, not to be chance.
_MUCH_DEEPER = 0.8  # The ratio of two strides' mean differences that tells them apart.
# How many voxels or rows to either side a stride is compared with.
_NEARBY = 3
# What stands out in a sparse volume is sought in this many stretches of this many voxels.
_STRETCHES = 64
_STRETCH_LENGTH = 1 << 21


def open_raw(
    path: Path, shape: Sequence[int], dtype: DTypeLike, header_bytes: int, check_shape: bool
) -> Volume:
    """Open voxels that fill a file from ``header_bytes`` to its end."""
    sides = tuple(int(size) for size in shape)
    stored = np.dtype(dtype)
    check_volume(sides, stored, path)
    size = path.stat().st_size
    surplus = size - math.prod(sides) * stored.itemsize
    if header_bytes < 0 or surplus != header_bytes:
        behind = f" behind a header of {header_bytes:,}" if header_bytes else ""
        cause = (
            f"The shape or the type is another, or it has a header: --header-bytes {surplus}."
            if surplus >= 0
            else "It is truncated, or the shape or the type is another."
        )
        raise ValueError(
            f"{path} has {size:,} bytes, which is not {sides} voxels of {stored}{behind}. {cause}"
        )
    read = RawFile(path, sides, stored, header_bytes)
    if check_shape and (fitting := _order_that_fits(read)) != sides:
        raise ValueError(
            f"{path} does not look like shape {sides}: its neighbouring voxels match with shape "
            f"{fitting}. The order is z, y, x, so give --shape {' '.join(map(str, fitting))}; or, "
            "if yours is right, --trust-shape (check_shape=False)."
        )
    return Volume(str(path), sides, stored.newbyteorder("="), read)


def _order_that_fits(file: RawFile) -> tuple[int, ...]:
    """Return the file's shape, or another order of its sides that the voxels clearly favour.

    A voxel is most like the one a row further on in the file, and the one a slice further on. So
    the length of a row, and then that of a slice, is a stride at which differences dip.
    """
    if len(set(file.shape)) == 1:
        return file.shape
    count = math.prod(file.shape)
    _, middle, longest = sorted(file.shape)
    room = max(count - longest * (middle + _NEARBY), 0)
    voxels = np.memmap(file.path, file.dtype, "r", file.offset, count)
    length = min(_WINDOW_LENGTH, max(room // _WINDOWS, 1))
    # Random, since even steps could fall in time with the rows.
    strides = _Strides(voxels, _some_of(room // length) * length, length)
    order = _best_order(file.shape, strides)
    if order == file.shape and room and not strides.confirm(order):
        order = _best_order(file.shape, _Strides(voxels, _standing_out(voxels[:room]), length=1))
    return order


def _some_of(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _WINDOWS), replace=False))


def _standing_out(voxels: np.ndarray) -> np.ndarray:
    """Return the places of voxels that are far from the background of a sparse volume."""
    background = np.median(np.nan_to_num(voxels[_some_of(len(voxels))]))
    places = []
    contrasts = []
    for start in range(0, len(voxels), max(len(voxels) // _STRETCHES, _STRETCH_LENGTH)):
        with np.errstate(all="ignore"):
            contrast = abs(voxels[start : start + _STRETCH_LENGTH].astype(np.float32) - background)
        contrast[~np.isfinite(contrast)] = 0
        far = np.flatnonzero(contrast > contrast.max() / 2)
        far = far[_some_of(len(far))]
        places.append(start + far)
        contrasts.append(contrast[far])
    contrast = np.concatenate(contrasts)
    far = np.concatenate(places)[contrast > contrast.max(initial=0) / 2]
    return far[_some_of(len(far))]


def _best_order(shape: tuple[int, ...], strides: "_Strides") -> tuple[int, ...]:
    depth, height, width = shape
    row = strides.best(width, others={depth, height} - {width}, unit=1)
    # Of the orders with that row, the given one or else the reversed one comes first.
    orders = [shape, shape[::-1], *permutations(shape)]
    slices, rows, _ = next(order for order in orders if order[2] == row)
    plane = strides.best(rows * row, others={slices * row} - {rows * row}, unit=row)
    return (slices * rows * row // plane, plane // row, row)


class _Strides:
    """How much a sample of a file's voxels differs from those some way further on."""

    def __init__(self, voxels: np.ndarray, starts: np.ndarray, length: int) -> None:
        self._windows = sliding_window_view(voxels, length)
        self._starts = starts
        self._differences: dict[int, np.ndarray] = {}

    def confirm(self, shape: tuple[int, ...]) -> bool:
        """Return whether the differences dip at both the row and the slice of a shape."""
        _, height, width = shape
        return self._dips(width, 1) and self._dips(height * width, width)

    def best(self, given: int, others: set[int], unit: int) -> int:
        """Return the given stride, unless one of the others is clearly the true one."""
        for other in sorted(others):
            if self._dips(other, unit) and self._beats(other, given, unit):
                given = other
        return given

    def _beats(self, dip: int, given: int, unit: int) -> bool:
        if not self._dips(given, unit):
            return self._is_closer(dip, given)
        # Multiples of the true stride dip too, and so do those of a lattice's period.
        is_multiple = given % dip == 0 and not self._is_closer(given, dip)
        return (is_multiple or self._is_much_deeper(dip, given)) and not self._is_periodic(
            dip, unit
        )

    def _is_periodic(self, stride: int, unit: int) -> bool:
        count = stride // unit
        parts = (n * unit for n in range(2, count) if count % n == 0)
        return any(
            self._dips(part, unit) and not self._is_much_deeper(stride, part) for part in parts
        )

    def _is_much_deeper(self, stride: int, other: int) -> bool:
        return bool(self._difference(stride).mean() < _MUCH_DEEPER * self._difference(other).mean())

    def _dips(self, stride: int, unit: int) -> bool:
        aside = min(_NEARBY, stride // unit - 1) * unit
        return self._is_closer(stride, stride - aside) and self._is_closer(stride, stride + aside)

    def _is_closer(self, stride: int, other: int) -> bool:
        """Return whether voxels at ``stride`` are more alike than at ``other``, beyond chance."""
        if len(self._starts) < 2:
            return False
        gain = self._difference(other) - self._difference(stride)
        return bool(gain.mean() > _STANDARD_ERRORS * gain.std() / math.sqrt(len(gain)))

    def _difference(self, stride: int) -> np.ndarray:
        """Return the mean absolute difference in each window."""
        if stride not in self._differences:
            further = np.minimum(self._starts + stride, len(self._windows) - 1)
            with np.errstate(all="ignore"):
                gaps = np.subtract(
                    self._windows[further], self._windows[self._starts], dtype=np.float32
                )
            self._differences[stride] = np.abs(np.where(np.isfinite(gaps), gaps, 0)).mean(axis=1)
        return self._differences[stride]
