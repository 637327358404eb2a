"""Scattered voxels in scan order, whose neighbours are found as quickly as in a dense array."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ...linalg.jit import inlined, kernel
from ..segmentation.bit_kernels import bit_count
from .candidates import VOXEL

MARGIN = 4
"""No neighbour further away than this may be looked up."""


class VoxelIndex(NamedTuple):
    """A bit for each voxel of a box around the listed ones, and a running count of set bits.

    Attributes:
        keys: Each listed voxel's flat position in the box, ascending.
        strides: The change of a key with a step along z, y and x.
        words: The bits, 64 to a word.
        ranks: How many bits are set before each word.
    """

    keys: np.ndarray
    strides: np.ndarray
    words: np.ndarray
    ranks: np.ndarray


@inlined
def row_of(index: VoxelIndex, key: int) -> int:
    """Return the row of the voxel with this key, or −1 if it is not listed."""
    word = index.words[key >> 6]
    bit = np.uint64(1) << np.uint64(key & 63)
    return index.ranks[key >> 6] + bit_count(word & (bit - np.uint64(1))) if word & bit else -1


@cache
def steps_within(radius: float) -> np.ndarray:
    """Return the steps (z, y, x) to the other voxels within ``radius``, nearest first."""
    steps = np.array(list(product(range(-MARGIN, MARGIN + 1), repeat=3)))
    lengths = np.linalg.norm(steps, axis=1)
    order = np.argsort(lengths, kind="stable")
    return steps[order[lengths[order] <= radius][1:]]


NEIGHBOURS = steps_within(1.8)
"""The 26 steps to the voxels that touch one."""
FORWARD = NEIGHBOURS[NEIGHBOURS @ (9, 3, 1) > 0]
"""The 13 of them that lead on in scan order; the first three cross a face."""


@kernel
def _set_bits(keys: np.ndarray, words: np.ndarray) -> np.ndarray:
    for key in keys:
        words[key >> 6] |= np.uint64(1) << np.uint64(key & 63)
    ranks = np.zeros(len(words) + 1, np.int32)
    for word in range(len(words)):
        ranks[word + 1] = ranks[word] + bit_count(words[word])
    return ranks


def index_of_some(index: VoxelIndex, rows: np.ndarray) -> VoxelIndex:
    """Return the index of only these rows, ascending. A miss in it costs one bit's test."""
    keys = index.keys[rows]
    words = np.zeros_like(index.words)
    return VoxelIndex(keys=keys, strides=index.strides, words=words, ranks=_set_bits(keys, words))


@kernel
def _merge(voxels: np.ndarray, keys: np.ndarray, index: VoxelIndex, merged: np.ndarray) -> None:
    for source in range(len(voxels)):
        row = row_of(index, keys[source])
        voxel = voxels[source]
        if index.keys[row] < 0:
            index.keys[row] = keys[source]
            merged[row] = voxel
        else:
            merged[row].flags |= voxel.flags
            merged[row].probability = max(merged[row].probability, voxel.probability)
            merged[row].uncertainty = max(merged[row].uncertainty, voxel.uncertainty)


def index_voxels(batches: list[np.ndarray]) -> tuple[np.ndarray, VoxelIndex]:
    """Return the union of batches of ``VOXEL`` records in scan order, and its index."""
    low = np.array([min(b["position"][:, axis].min() for b in batches) for axis in range(3)])
    high = np.array([max(b["position"][:, axis].max() for b in batches) for axis in range(3)])
    sides = (high - low + 1 + 2 * MARGIN).astype(np.int64)
    strides = np.array([sides[1] * sides[2], sides[2], 1])
    first_key = (low - MARGIN) @ strides
    keys = [np.einsum("ij,j->i", batch["position"], strides) - first_key for batch in batches]
    words = np.zeros(sides.prod() // 64 + 1, np.uint64)
    ranks = _set_bits(np.concatenate(keys), words)
    index = VoxelIndex(keys=np.full(ranks[-1], -1), strides=strides, words=words, ranks=ranks)
    merged = np.empty(ranks[-1], VOXEL)
    for batch, own_keys in zip(batches, keys, strict=True):
        _merge(batch, own_keys, index, merged)
    return merged, index
