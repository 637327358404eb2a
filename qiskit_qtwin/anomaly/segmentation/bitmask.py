"""Masks of a whole scan at one bit a voxel, so that 1,000³ voxels take 125 MB."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from ..blocks import Box
from . import bit_kernels
from .bit_kernels import WORD

_SLAB_WORDS = 1 << 21


def _pack(voxels: np.ndarray) -> np.ndarray:
    packed = np.zeros((*voxels.shape[:-1], 8 * -(-voxels.shape[-1] // WORD)), np.uint8)
    packed[..., : -(-voxels.shape[-1] // 8)] = np.packbits(voxels, axis=-1, bitorder="little")
    return packed.view("<u8")


@dataclass(frozen=True, eq=False)
class BitMask:
    """A 3D mask that is combined with ``& | - ~``, and sliced to a boolean array.

    Attributes:
        words: Shape (z, y, words). Bit b of word w is the voxel x = 64 w + b; spare bits are 0.
        shape: The shape in voxels.
    """

    words: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        """Return a mask with no voxel set."""
        return cls(np.zeros((shape[0], shape[1], -(-shape[2] // WORD)), np.uint64), tuple(shape))

    @classmethod
    def of(cls, voxels: np.ndarray) -> Self:
        """Return the mask of a boolean array."""
        return cls(_pack(voxels), voxels.shape)

    @classmethod
    def of_positions(cls, positions: np.ndarray, shape: tuple[int, ...]) -> Self:
        """Return the mask of some voxels, each a row of z, y, x."""
        mask = cls.empty(shape)
        bit_kernels.set_bits(mask.words, np.ascontiguousarray(positions, np.int32))
        return mask

    @classmethod
    def faces(cls, shape: tuple[int, ...], layers: int = 1) -> Self:
        """Return the outermost layers of voxels."""
        mask = cls.empty(shape)
        x = np.arange(shape[2])
        mask.words[:] = _pack(np.minimum(x, x[::-1]) < layers)
        for ends in (slice(layers), slice(-layers, None)):
            mask.words[ends] = mask.words[:, ends] = _pack(np.ones(shape[2], bool))
        return mask

    def set_slices(self, slices: slice, voxels: np.ndarray) -> None:
        """Overwrite whole slices with a boolean array."""
        self.words[slices] = _pack(voxels)

    def __getitem__(self, box: Box) -> np.ndarray:
        start, stop, _ = box[2].indices(self.shape[2])
        packed = self.words[box[0], box[1]].view(np.uint8)[..., start // 8 : -(-stop // 8)]
        voxels = np.unpackbits(packed, axis=-1, bitorder="little").view(bool)
        return np.ascontiguousarray(voxels[..., start % 8 : start % 8 + stop - start])

    def cropped(self, box: Box) -> "BitMask":
        """Return the mask within a box."""
        return BitMask.of(self[box])

    def positions(self, every: int = 1) -> np.ndarray:
        """Return one in ``every`` set voxels in scan order, as rows of z, y, x."""
        return bit_kernels.positions(self.words, self.count(), every)

    def at(self, voxels: np.ndarray) -> np.ndarray:
        """Return whether each voxel, a row of z, y, x, is set."""
        return bit_kernels.bits_at(self.words, np.ascontiguousarray(voxels, np.int32))

    def __and__(self, other: "BitMask") -> "BitMask":
        if not self.any():  # Memory that is never written takes no room.
            return self
        return BitMask(self.words & other.words, self.shape)

    def __or__(self, other: "BitMask") -> "BitMask":
        if not other.any():
            return self
        return BitMask(self.words | other.words, self.shape)

    def __sub__(self, other: "BitMask") -> "BitMask":
        if not (self.any() and other.any()):
            return self
        words = ~other.words
        words &= self.words
        return BitMask(words, self.shape)

    def __invert__(self) -> "BitMask":
        return BitMask(self.words ^ _pack(np.ones(self.shape[2], bool)), self.shape)

    def any(self) -> bool:
        """Return whether any voxel is set."""
        return bit_kernels.any_set(self.words.ravel())

    def count(self) -> int:
        """Return how many voxels are set."""
        return int(np.bitwise_count(self.words).sum())

    def cell_counts(self) -> np.ndarray:
        """Return how many voxels are set in each cell of 4³, as 8-bit integers."""
        cells = [-(-size // 4) for size in self.shape]
        packed = self.words.view(np.uint8)
        counts = np.zeros((cells[0], cells[1], packed.shape[2], 2), np.uint8)
        for half, bits in enumerate((0x0F, 0xF0)):
            total = np.zeros(counts.shape[:3], np.uint8)
            for z, y in product(range(4), repeat=2):
                rows = np.bitwise_count(packed[z::4, y::4] & bits)
                total[: rows.shape[0], : rows.shape[1]] += rows
            counts[..., half] = total
        return counts.reshape(cells[0], cells[1], -1)[..., : cells[2]]

    def dilated(self, radius: float) -> "BitMask":
        """Return the voxels within a Euclidean distance ``radius`` of a set one."""
        return self._rolled(radius, invert=False)

    def eroded(self, radius: float) -> "BitMask":
        """Return the voxels further than ``radius`` from any unset one; faces erode nothing."""
        return self._rolled(radius, invert=True)

    def _rolled(self, radius: float, *, invert: bool) -> "BitMask":
        rolled = BitMask.empty(self.shape)
        if self.any():
            whole_row = _pack(np.ones(self.shape[2], bool))
            bit_kernels.dilate(self.words, float(radius), whole_row, invert, rolled.words)
        return rolled

    def _swept(self, axis: int, direction: int, steps: int) -> np.ndarray:
        """Return the words with each set voxel drawn out by ``steps`` one way along an axis."""
        words = self.words.copy()
        done = 0
        while done < steps:
            shift = min(done + 1, steps - done)
            done += shift
            ahead, behind = (slice(shift, None), slice(None, -shift))[::direction]
            if axis < 2:
                view = words.swapaxes(0, axis)
                view[ahead] |= view[behind]
            elif direction > 0:
                carried = words[..., :-1] >> np.uint64(WORD - shift)
                words |= words << np.uint64(shift)
                words[..., 1:] |= carried
            else:
                carried = words[..., 1:] << np.uint64(WORD - shift)
                words |= words >> np.uint64(shift)
                words[..., :-1] |= carried
        return words

    def bridged(self, steps: int) -> "BitMask":
        """Return the voxels with a set one within ``steps`` on both sides, along some axis."""
        return in_slabs(lambda slab: slab._bridged(steps), self, reach=steps)

    def _bridged(self, steps: int) -> "BitMask":
        words = np.zeros_like(self.words)
        for axis in range(3):
            both = self._swept(axis, 1, steps)
            both &= self._swept(axis, -1, steps)
            words |= both
        return BitMask(words, self.shape)


def in_slabs(function: Callable[..., BitMask], *masks: BitMask, reach: int) -> BitMask:
    """Return ``function(*masks)``, done a slab at a time so that its temporary masks are small.

    No voxel of the result may depend on one more than ``reach`` slices away.
    """
    result = BitMask.empty(masks[0].shape)
    step = max(_SLAB_WORDS // result.words[0].size, 4 * reach)
    for start in range(0, len(result.words), step):
        first = max(start - reach, 0)
        slabs = [mask.words[first : start + step + reach] for mask in masks]
        done = function(*(BitMask(slab, (len(slab), *result.shape[1:])) for slab in slabs))
        if done.any():
            result.words[start : start + step] = done.words[start - first :][:step]
    return result
