"""Bringing a mask to its scan's orientation."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .geometry import Geometry
from .volume import Box, Volume, Voxels

# Headers round their numbers, and NIfTI keeps only seven digits.
_TOLERANCE_IN_VOXELS = 0.25

Mask = TypeVar("Mask", bound=Voxels)


def align_mask(mask: Mask, scan: Voxels) -> Mask | Volume:
    """Return the mask on the voxel grid of its scan, without resampling it.

    If both files place their voxels in space, the mask's axes are swapped and reversed to match
    the scan's, and a mask of only a part of the scan is padded with zeros. Otherwise, as for
    arrays and TIFF files, the two are matched voxel by voxel.

    Args:
        mask: A volume from ``open_volume``, or an array in the order z, y, x.
        scan: Likewise.

    Returns:
        The mask itself if it matches already, and else a volume of the scan's shape and geometry.

    Raises:
        ValueError: If the mask's voxels are not the scan's: of another size, tilted or elsewhere.
    """
    if not (isinstance(mask, Volume) and isinstance(scan, Volume)):
        return _voxel_by_voxel(mask, scan)
    of_mask = mask.stated_geometry or mask.geometry
    of_scan = scan.stated_geometry or scan.geometry
    if not (of_mask.oriented and of_scan.oriented):
        return _voxel_by_voxel(mask, scan)

    # Voxel i of the mask is at index offset + i @ matrix of the scan.
    to_scan_index = np.linalg.inv(of_scan.steps)
    matrix = of_mask.steps @ to_scan_index
    offset = np.subtract(of_mask.origin, of_scan.origin) @ to_scan_index
    fault = _misfit(matrix, offset, mask.shape, scan.shape)
    if fault is None:
        whole_matrix = np.rint(matrix).astype(int)
        if mask.shape == scan.shape and np.array_equal(whole_matrix, np.eye(3)):
            return mask
        read = _Placed(mask, whole_matrix, np.rint(offset).astype(int), scan.shape)
        return Volume(mask.source, scan.shape, mask.dtype, read, scan.geometry)
    # An array saved with its writer's default header contradicts nothing, if no axis is turned.
    unplaced = any(side.spacing is None and not any(side.origin) for side in (of_mask, of_scan))
    if unplaced and np.allclose(of_mask.axes, of_scan.axes, atol=1e-3):
        return _voxel_by_voxel(mask, scan)
    raise ValueError(
        f"The mask {mask.source} does not fit the scan {scan.source}: {fault}. The mask has "
        f"{_describe(mask.shape, of_mask)}; the scan has {_describe(scan.shape, of_scan)}. Export "
        "the mask on the scan's grid, or as TIFF to match the two voxel by voxel."
    )


def _voxel_by_voxel(mask: Mask, scan: Voxels) -> Mask:
    if tuple(mask.shape) != tuple(scan.shape):
        name = f", in {mask.source}" if isinstance(mask, Volume) else ""
        raise ValueError(f"A scan has shape {scan.shape}, but its mask {mask.shape}{name}.")
    return mask


def _misfit(
    matrix: np.ndarray, offset: np.ndarray, mask_shape: tuple[int, ...], scan_shape: tuple[int, ...]
) -> str | None:
    """Return why the mask's voxels are not voxels of the scan, or None if they are."""
    last = np.array(mask_shape) - 1
    whole_matrix = np.rint(matrix)
    only_swaps_and_reverses = np.array_equal(whole_matrix @ whole_matrix.T, np.eye(3))
    drift = last @ np.abs(matrix - whole_matrix)
    if not only_swaps_and_reverses or drift.max() > _TOLERANCE_IN_VOXELS:
        return "its voxels are of another size or at an angle"
    if np.abs(offset - np.rint(offset)).max() > _TOLERANCE_IN_VOXELS:
        return "its voxels lie between the scan's"
    corners = np.rint([offset, offset + last @ whole_matrix])
    if (corners < 0).any() or (corners >= scan_shape).any():
        return "it reaches outside the scan"
    return None


def _describe(shape: tuple[int, ...], geometry: Geometry) -> str:
    def numbers(values: tuple[float, ...]) -> str:
        return f"({', '.join(f'{value + 0:.6g}' for value in values)})"

    size = f"voxels of {numbers(geometry.spacing)} mm" if geometry.spacing else "no voxel size"
    axes = " ".join(map(numbers, geometry.axes))
    return f"shape {shape}, {size}, origin {numbers(geometry.origin)} and axes {axes}"


@dataclass(frozen=True, eq=False)
class _Placed:
    """Reads boxes of the scan's grid from a mask whose voxel i is at ``offset + i @ matrix``."""

    mask: Volume
    matrix: np.ndarray
    offset: np.ndarray
    shape: tuple[int, ...]

    def __call__(self, box: Box) -> np.ndarray:
        mask_axes = np.abs(self.matrix).argmax(axis=0).tolist()
        wanted = [np.arange(size)[side] for size, side in zip(self.shape, box, strict=True)]
        voxels = np.zeros([len(indices) for indices in wanted], self.mask.dtype)
        source = [slice(None)] * 3
        target = []
        for axis, mask_axis in enumerate(mask_axes):
            sign = int(self.matrix[mask_axis, axis])
            in_mask = sign * (wanted[axis] - self.offset[axis])
            covered = np.flatnonzero((in_mask >= 0) & (in_mask < self.mask.shape[mask_axis]))
            if not len(covered):
                return voxels
            stop = int(in_mask[covered[-1]]) + sign
            step = sign * (box[axis].step or 1)
            source[mask_axis] = slice(int(in_mask[covered[0]]), stop if stop >= 0 else None, step)
            target.append(slice(covered[0], covered[-1] + 1))
        voxels[tuple(target)] = self.mask[tuple(source)].transpose(mask_axes)
        return voxels
