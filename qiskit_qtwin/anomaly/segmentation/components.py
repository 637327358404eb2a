"""The connected components of a bit mask, held as runs of voxels along x."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...linalg.jit import helper, kernel
from .bit_kernels import WORD, bit_count
from .bitmask import BitMask

_ONE = np.uint64(1)
_ALL = ~np.uint64(0)


@helper
def _span(start: int, stop: int, word: int) -> np.uint64:
    """Return the bits of one word that lie from voxel ``start`` up to ``stop``."""
    low = max(start - word * WORD, 0)
    high = min(stop - word * WORD, WORD)
    return (_ALL << np.uint64(low)) & (_ALL >> np.uint64(WORD - high))


@helper
def _count_in_row(row: np.ndarray, start: int, stop: int) -> int:
    count = 0
    if start < stop:
        for word in range(start // WORD, (stop - 1) // WORD + 1):
            count += bit_count(row[word] & _span(start, stop, word))
    return count


class _Runs(NamedTuple):
    """The runs of set voxels along x, in scan order.

    Attributes:
        first: The index of each row's first run, and then the number of runs.
        runs: The start and the stop of each, shape (runs, 2).
        labels: The component of each.
    """

    first: np.ndarray
    runs: np.ndarray
    labels: np.ndarray


@kernel
def _find_runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's first run, and each run's start and stop."""
    first = np.zeros(len(rows) + 1, np.int64)
    for row in range(len(rows)):
        count = 0
        carry = np.uint64(0)
        for word in rows[row]:
            count += bit_count(word & ~((word << _ONE) | carry))
            carry = word >> np.uint64(WORD - 1)
        first[row + 1] = first[row] + count
    ends = np.empty(2 * first[-1], np.int32)
    found = 0
    for row in range(len(rows)):
        carry = np.uint64(0)
        for index, word in enumerate(rows[row]):
            changes = word ^ ((word << _ONE) | carry)
            carry = word >> np.uint64(WORD - 1)
            while changes:
                ends[found] = index * WORD + bit_count(~changes & (changes - _ONE))
                changes &= changes - _ONE
                found += 1
        if carry:
            ends[found] = rows.shape[1] * WORD
            found += 1
    return first, ends.reshape(-1, 2)


@helper
def find_root(parent: np.ndarray, run: int) -> int:
    """Return the root of an element in a union-find forest, and shorten the path to it."""
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


@kernel
def _label_runs(first: np.ndarray, runs: np.ndarray, height: int, slack: int) -> np.ndarray:
    """Number the runs' components in scan order. With ``slack`` 1, diagonal neighbours connect."""
    parent = np.empty(len(runs), np.int32)
    for run in range(len(runs)):
        parent[run] = run
    for row in range(len(first) - 1):
        if first[row] == first[row + 1]:
            continue
        for dz, dy in ((0, -1), (-1, 0), (-1, -1), (-1, 1)):
            earlier = row + dz * height + dy
            if earlier < 0 or not 0 <= row % height + dy < height or (dz and dy and not slack):
                continue
            own, other = first[row], first[earlier]
            while own < first[row + 1] and other < first[earlier + 1]:
                if runs[own, 0] < runs[other, 1] + slack and runs[other, 0] < runs[own, 1] + slack:
                    a, b = find_root(parent, own), find_root(parent, other)
                    parent[max(a, b)] = min(a, b)
                if runs[own, 1] < runs[other, 1]:
                    own += 1
                else:
                    other += 1
    count = 0
    for run in range(len(runs)):  # A parent comes before its children, so it is numbered already.
        if parent[run] == run:
            parent[run] = count
            count += 1
        else:
            parent[run] = parent[parent[run]]
    return parent


@kernel
def _describe(
    labelled: _Runs, count: int, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each component's size, box, first voxel, and area on the scan's six faces."""
    first, runs, labels = labelled
    sizes = np.zeros(count, np.int64)
    boxes = np.zeros((count, 3, 2), np.int32)
    seeds = np.zeros((count, 3), np.int32)
    faces = np.zeros((count, 3, 2), np.int32)
    for row in range(len(first) - 1):
        z, y = np.int64(row // shape[1]), np.int64(row % shape[1])
        for run in range(first[row], first[row + 1]):
            label = labels[run]
            start = np.int64(runs[run, 0])
            stop = np.int64(runs[run, 1])
            for axis, (low, high) in enumerate(((z, z + 1), (y, y + 1), (start, stop))):
                if sizes[label] == 0:
                    seeds[label, axis] = boxes[label, axis, 0] = low
                boxes[label, axis, 0] = min(boxes[label, axis, 0], low)
                boxes[label, axis, 1] = max(boxes[label, axis, 1], high)
                area = 1 if axis == 2 else stop - start
                faces[label, axis, 0] += area * (low == 0)
                faces[label, axis, 1] += area * (high == shape[axis])
            sizes[label] += stop - start
    return sizes, boxes, seeds, faces


@kernel
def _moments(labelled: _Runs, count: int, height: int) -> np.ndarray:
    """Return each component's sum of the outer products of (1, z, y, x)."""
    first, runs, labels = labelled
    sums = np.zeros((count, 4, 4))
    for row in range(len(first) - 1):
        for run in range(first[row], first[row + 1]):
            length = float(runs[run, 1] - runs[run, 0])
            centre = (1.0, float(row // height), float(row % height), runs[run, 0] + length / 2)
            for i in range(4):
                for j in range(4):
                    sums[labels[run], i, j] += length * centre[i] * centre[j]
            sums[labels[run], 3, 3] += length * (length**2 - 1) / 12
    return sums


@kernel
def _count_shifted(
    labelled: _Runs,
    count: int,
    words: np.ndarray,
    shifts: np.ndarray,
) -> np.ndarray:
    """Return how many set bits each component covers, summed over some shifts of it."""
    first, runs, labels = labelled
    depth, height, width = words.shape
    totals = np.zeros(count, np.int64)
    for row in range(len(first) - 1):
        if first[row] == first[row + 1]:
            continue
        for shift in range(len(shifts)):
            z, y = row // height + shifts[shift, 0], row % height + shifts[shift, 1]
            if 0 <= z < depth and 0 <= y < height:
                for run in range(first[row], first[row + 1]):
                    start = max(runs[run, 0] + shifts[shift, 2], 0)
                    stop = min(runs[run, 1] + shifts[shift, 2], width * WORD)
                    totals[labels[run]] += _count_in_row(words[z, y], start, stop)
    return totals


@kernel
def _paint(labelled: _Runs, chosen: np.ndarray, rows: np.ndarray) -> None:
    first, runs, labels = labelled
    for row in range(len(rows)):
        for run in range(first[row], first[row + 1]):
            if chosen[labels[run]]:
                start, stop = np.int64(runs[run, 0]), np.int64(runs[run, 1])
                for word in range(start // WORD, (stop - 1) // WORD + 1):
                    rows[row, word] |= _span(start, stop, word)


@kernel
def _runs_at(first: np.ndarray, runs: np.ndarray, rows: np.ndarray, xs: np.ndarray) -> np.ndarray:
    found = first[rows]
    for index in range(len(found)):
        while runs[found[index], 1] <= xs[index]:
            found[index] += 1
    return found


class Components:
    """The components of a mask, numbered from 0 in scan order.

    Args:
        mask: The voxels to group.
        diagonal: Whether voxels that share only an edge or a corner are connected.

    Attributes:
        sizes: The number of voxels in each.
        extents: The sides of each one's bounding box, shape (components, 3).
        seeds: One voxel of each, shape (components, 3).
        face_areas: Its voxels on the low and high face of each axis, shape (components, 3, 2).
    """

    def __init__(self, mask: BitMask, *, diagonal: bool = False) -> None:
        self._shape = mask.shape
        first, runs = _find_runs(mask.words.reshape(-1, mask.words.shape[2]))
        labels = _label_runs(first, runs, mask.shape[1], int(diagonal))
        self._runs = _Runs(first=first, runs=runs, labels=labels)
        self._count = int(labels.max(initial=-1)) + 1
        self.sizes, boxes, self.seeds, self.face_areas = _describe(
            self._runs, self._count, mask.shape
        )
        self.extents = boxes[..., 1] - boxes[..., 0]

    def __len__(self) -> int:
        return self._count

    @cached_property
    def spans_scan(self) -> np.ndarray:
        """Whether each reaches two opposite faces of the scan."""
        return (self.face_areas > 0).all(axis=2).any(axis=1)

    def principal_spreads(self) -> np.ndarray:
        """Return the standard deviations along each one's principal axes, smallest first."""
        sums = _moments(self._runs, self._count, self._shape[1]) / self.sizes[:, None, None]
        covariance = sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, :1, 1:]
        return np.sqrt(np.linalg.eigvalsh(covariance) + 1 / 12)  # A voxel's own variance.

    def overlap(self, other: BitMask) -> np.ndarray:
        """Return how many voxels each shares with a mask."""
        return _count_shifted(self._runs, self._count, other.words, np.zeros((1, 3), np.int64))

    def contact(self, other: BitMask) -> np.ndarray:
        """Return how many voxel faces each shares with a mask that lies outside it."""
        steps = np.eye(3, dtype=np.int64)
        return _count_shifted(self._runs, self._count, other.words, np.vstack([steps, -steps]))

    def label_at(self, voxels: np.ndarray) -> np.ndarray:
        """Return the component of each voxel, a row of z, y, x, which must be in the mask."""
        first, runs, labels = self._runs
        z, y, x = voxels.astype(np.int64).T
        return labels[_runs_at(first, runs, z * self._shape[1] + y, x.copy())]

    def mask(self, chosen: np.ndarray) -> BitMask:
        """Return the voxels of the components for which ``chosen`` is true."""
        mask = BitMask.empty(self._shape)
        if chosen.any():
            _paint(self._runs, chosen, mask.words.reshape(-1, mask.words.shape[2]))
        return mask
