"""The grid of 16³ blocks, which starts at voxel 0."""

from collections.abc import Callable, Sequence

import numpy as np

BLOCK = 16


def grid_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Blocks along each axis; those at the far edges may be partly empty."""
    return tuple(-(-size // BLOCK) for size in shape)


def pad_to_blocks(volume: np.ndarray, fill: float | None = None) -> np.ndarray:
    """The volume grown to whole blocks, with ``fill`` or else with its mirror image."""
    widths = [(0, -size % BLOCK) for size in volume.shape]
    if not any(after for _, after in widths):
        return volume
    return (
        np.pad(volume, widths, "symmetric")
        if fill is None
        else np.pad(volume, widths, constant_values=fill)
    )


def by_block(volume: np.ndarray, reduce: Callable[..., np.ndarray], fill: float) -> np.ndarray:
    """``reduce``, such as ``np.max``, over each block; ``fill`` stands for voxels past the edge."""
    padded = pad_to_blocks(volume, fill)
    for axis in range(3):
        shape = (*padded.shape[:axis], -1, BLOCK, *padded.shape[axis + 1 :])
        padded = reduce(padded.reshape(shape), axis=axis + 1)
    return padded


def block_labels(mask: np.ndarray) -> np.ndarray:
    """For each block, whether any voxel of the mask is set."""
    return by_block(np.asarray(mask) != 0, np.any, False)
