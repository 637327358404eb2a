"""Telling a chunk that was lost from one that was left out because it is empty."""

import numpy as np

from ...errors import DamagedFile
from ..volume import Volume
from .arrays import Axes

# Air that a reconstruction set to zero meets the data along a curve, not along a chunk's face.
_SHARE_OF_A_CUT_FACE = 0.5


def check_chunks(
    volume: Volume, is_stored: np.ndarray, chunk_shape: tuple[int, ...], axes: Axes, fill: float
) -> None:
    """Refuse a scan in which the data stops dead at the face of an absent chunk.

    Zarr and HDF5 read an absent chunk as ``fill``, and Zarr writes no chunk that holds only that.

    Args:
        volume: The scan.
        is_stored: For each chunk of the file's array, whether it is there.
        chunk_shape: The sides of a chunk, along the array's own axes.
        axes: The roles of those axes.
        fill: What an absent chunk reads as.

    Raises:
        DamagedFile: If a chunk seems lost.
    """
    stored = np.moveaxis(is_stored, axes.space, (0, 1, 2))
    stored = np.asarray(stored.all(axis=tuple(range(3, stored.ndim))))
    sides = [chunk_shape[axis] for axis in axes.space]
    if not stored.any():
        raise DamagedFile.at(volume.source, "all its chunks are missing")
    for axis in range(3):
        used = np.asarray(np.moveaxis(stored, axis, 0).any(axis=(1, 2)))
        is_padded = not used[0] and not used[-1]
        first, last = np.flatnonzero(used)[[0, -1]]
        for chunk in np.argwhere(np.diff(stored, axis=axis)):
            ends_here = bool(stored[tuple(chunk)])
            if is_padded and chunk[axis] == (last if ends_here else first - 1):
                continue
            box = [slice(n * side, (n + 1) * side) for n, side in zip(chunk, sides, strict=True)]
            layer = box[axis].stop - ends_here
            box[axis] = slice(layer, layer + 1)
            face = volume[tuple(box)]
            if np.mean((face != fill) & ~np.isnan(face)) > _SHARE_OF_A_CUT_FACE:
                chunk[axis] += ends_here
                raise DamagedFile.at(
                    volume.source,
                    f"the chunk at voxel {tuple((chunk * sides).tolist())} is missing, and the "
                    "data stops dead at its face. If it is truly empty, save the scan with its "
                    "empty chunks (in Zarr, write_empty_chunks)",
                )
