"""The grid of 16³ blocks, which starts at voxel 0."""

from collections.abc import Callable, Sequence

import numpy as np

BLOCK = 16  # Its side in voxels, as in the paper.
Box = tuple[slice, ...]


def grid_shape(shape: Sequence[int], block: int = BLOCK) -> tuple[int, ...]:
    """Return the blocks along each axis; those at the far edges may be partly empty."""
    return tuple(-(-size // block) for size in shape)


def grid_box(box: Box, block: int = BLOCK) -> Box:
    """Return the blocks that hold a box of voxels."""
    return tuple(slice(side.start // block, -(-side.stop // block)) for side in box)


def pad_to_blocks(volume: np.ndarray, fill: float, block: int = BLOCK) -> np.ndarray:
    """Return the volume grown to whole blocks."""
    widths = [(0, -size % block) for size in volume.shape]
    grows = any(after for _, after in widths)
    return np.pad(volume, widths, constant_values=fill) if grows else volume


def by_block(
    volume: np.ndarray, reduce: Callable[..., np.ndarray], fill: float, block: int = BLOCK
) -> np.ndarray:
    """Apply ``reduce``, such as ``np.max``, to each block, with ``fill`` past the edge."""
    padded = pad_to_blocks(volume, fill, block)
    for axis in range(3):
        shape = (*padded.shape[:axis], -1, block, *padded.shape[axis + 1 :])
        padded = reduce(padded.reshape(shape), axis=axis + 1)
    return padded


def block_labels(mask: np.ndarray) -> np.ndarray:
    """Return whether each block of 16³ voxels holds a defect: the truth for its probability.

    Args:
        mask: Shape (z, y, x), non-zero on the defects.

    Returns:
        Booleans in the shape of ``Inspection.probability``: each side over 16, rounded up.
    """
    return by_block(np.asarray(mask) != 0, np.any, False)
