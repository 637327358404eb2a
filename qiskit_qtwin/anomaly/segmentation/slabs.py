"""Reading a scan a few whole slices at a time, which every file format does quickly."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ...linalg.jit import kernel
from ..blocks import Box

_SLAB_VOXELS = 1 << 22
# A chunked file or a Dask array makes a whole chunk for any slice of it, so more is read at once.
_READ_VOXELS = 1 << 25
# Cubes of 3 and cells of 4 voxels must not straddle two slabs.
_SLAB_MULTIPLE = 12


class Scan(Protocol):
    """Voxels in the order z, y, x that can be sliced: an array, a Dask array or a ``Volume``."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of voxels along each axis."""

    def __getitem__(self, box: Box, /) -> np.ndarray: ...


def slabs_of(shape: tuple[int, ...]) -> Iterator[Box]:
    """Yield boxes of whole slices that cover a scan."""
    step = max(_SLAB_VOXELS // (shape[1] * shape[2] * _SLAB_MULTIPLE), 1) * _SLAB_MULTIPLE
    for start in range(0, shape[0], step):
        yield slice(start, min(start + step, shape[0])), slice(0, shape[1]), slice(0, shape[2])


def read_slabs(scan: Scan, margin: int = 0) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield each box of ``slabs_of``, and its voxels with up to ``margin`` slices either side."""
    depth, height, width = scan.shape
    first, last = 0, 0
    for box in slabs_of(scan.shape):
        start, stop = max(box[0].start - margin, 0), min(box[0].stop + margin, depth)
        if stop > last:
            first = start
            last = max(stop, min(start + _READ_VOXELS // (height * width), depth))
            held = np.asarray(scan[slice(first, last), *box[1:]])
        yield box, held[start - first : stop - first]


def as_grey(voxels: np.ndarray, offset: float) -> np.ndarray:
    """Return ``voxels - offset`` in float32, so that a large offset costs no precision."""
    voxels = np.asarray(voxels)
    grey = np.empty(voxels.shape, np.float32)
    exact = np.result_type(voxels.dtype, np.float32)
    return np.subtract(voxels, offset, out=grey, dtype=exact, casting="same_kind")


@kernel
def smoothed(grey: np.ndarray) -> np.ndarray:
    """Return the volume filtered with (1, 2, 1)/4 along each axis; edge voxels are repeated."""
    depth, height, width = grey.shape
    result = np.empty_like(grey)
    plane = np.empty((height, width), np.float32)
    row = np.empty(width + 2, np.float32)
    for z in range(depth):
        below, here, above = grey[max(z - 1, 0)], grey[z], grey[min(z + 1, depth - 1)]
        for y in range(height):
            for x in range(width):
                plane[y, x] = below[y, x] + here[y, x] + here[y, x] + above[y, x]
        for y in range(height):
            before, after = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width):
                row[x + 1] = plane[before, x] + plane[y, x] + plane[y, x] + plane[after, x]
            row[0], row[width + 1] = row[1], row[width]
            for x in range(width):
                total = row[x] + row[x + 1] + row[x + 1] + row[x + 2]
                result[z, y, x] = total * np.float32(1 / 64)
    return result
