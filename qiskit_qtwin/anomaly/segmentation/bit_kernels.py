"""Compiled loops over the words of a ``BitMask``, whose shape is (z, y, words)."""

import numpy as np

from ...linalg.jit import helper, kernel

WORD = 64
_ONE = np.uint64(1)
_LAST_BIT = np.uint64(WORD - 1)


@helper
def bit_count(word: np.uint64) -> int:
    """Return how many bits of a word are set."""
    count = 0
    while word:  # The compiler turns this loop into one instruction.
        word &= word - _ONE
        count += 1
    return count


@kernel
def any_set(words: np.ndarray) -> bool:
    """Return whether a flat array has a bit set, without reading past the first."""
    for word in words:  # noqa: SIM110 (numba has no generator expressions)
        if word:
            return True
    return False


@kernel
def positions(words: np.ndarray, count: int, every: int) -> np.ndarray:
    """Return one in ``every`` of the ``count`` set voxels, as rows of z, y, x."""
    chosen = np.empty((-(-count // every), 3), np.int32)
    found = 0
    to_skip = 0
    for z in range(words.shape[0]):
        for y in range(words.shape[1]):
            for index in range(words.shape[2]):
                word = words[z, y, index]
                while word:
                    if to_skip == 0:
                        chosen[found, 0], chosen[found, 1] = z, y
                        chosen[found, 2] = index * WORD + bit_count(~word & (word - _ONE))
                        found += 1
                        to_skip = every
                    to_skip -= 1
                    word &= word - _ONE
    return chosen


@kernel
def bits_at(words: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """Return whether each voxel, a row of z, y, x, is set."""
    bits = np.empty(len(voxels), np.bool_)
    for row in range(len(voxels)):
        z, y, x = voxels[row, 0], voxels[row, 1], voxels[row, 2]
        bits[row] = (words[z, y, x // WORD] >> np.uint64(x % WORD)) & _ONE
    return bits


@kernel
def set_bits(words: np.ndarray, voxels: np.ndarray) -> None:
    """Set each voxel, a row of z, y, x."""
    for row in range(len(voxels)):
        z, y, x = voxels[row, 0], voxels[row, 1], voxels[row, 2]
        words[z, y, x // WORD] |= _ONE << np.uint64(x % WORD)


@helper
def _or_into(target: np.ndarray, source: np.ndarray, flip: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] |= source[index] ^ flip[index]


@helper
def _widen(plane: np.ndarray, padded: np.ndarray, follows: np.ndarray) -> None:
    """Set each bit's two neighbours along x. ``follows`` is 1 but for the first word of a row."""
    before, own, after = padded[:-2], padded[1:-1], padded[2:]
    is_followed = follows[1:]
    for index in range(len(plane)):
        own[index] = plane[index]
    for index in range(len(plane)):
        word = own[index]
        carried = (before[index] >> _LAST_BIT) & follows[index]
        carried |= (after[index] & is_followed[index]) << _LAST_BIT
        plane[index] = word | (word << _ONE) | (word >> _ONE) | carried


@kernel
def dilate(
    words: np.ndarray, radius: float, whole_row: np.ndarray, invert: bool, result: np.ndarray
) -> None:
    """Dilate by a ball into ``result``; with ``invert``, erode, by dilating the complement.

    A ball is a bundle of rows along x. The longest go in first, and so are widened most often.
    """
    depth, height, width = words.shape
    size = height * width
    reach = int(radius)
    planes = words.reshape(depth, size)
    whole = np.empty(size, np.uint64)
    follows = np.zeros(size + 1, np.uint64)
    for index in range(size):
        whole[index] = whole_row[index % width]
        follows[index] = index % width > 0
    flip = whole if invert else np.zeros(size, np.uint64)
    plane = np.empty(size, np.uint64)
    padded = np.zeros(size + 2, np.uint64)
    for z in range(depth):
        plane[:] = 0
        for half_length in range(reach, -1, -1):
            if half_length < reach:
                _widen(plane, padded, follows)
            for near_z in range(max(z - reach, 0), min(z + reach + 1, depth)):
                for dy in range(-min(reach, height - 1), min(reach, height - 1) + 1):
                    spare = radius**2 - (near_z - z) ** 2 - dy**2
                    if half_length**2 <= spare < (half_length + 1) ** 2:
                        start, stop = max(-dy, 0) * width, size - max(dy, 0) * width
                        _or_into(plane[start:stop], planes[near_z, start + dy * width :], flip)
        target = result[z].reshape(size)
        for index in range(size):
            target[index] = (plane[index] & whole[index]) ^ flip[index]
