"""Where a scan's voxels are in space."""

import math
from dataclasses import dataclass, field

import numpy as np

_UNROTATED = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@dataclass(frozen=True)
class Geometry:
    """The size and position of a scan's voxels. Each tuple and vector is in the order z, y, x.

    Voxel ``index`` is at ``origin + index @ steps``. Space is DICOM's: x runs to the left, y to
    the back and z upwards.

    Args:
        spacing: The size of a voxel in millimetres, or None if the file does not say.
        origin: The position of the centre of voxel 0, in millimetres if there is a ``spacing``.
        axes: The unit vector of each array axis. In a sheared scan they are not at right angles.
        oriented: Whether the file places its voxels in space, as NRRD does and TIFF does not.

    Raises:
        ValueError: If ``spacing`` is not three positive numbers.

    Examples:
        >>> round(Geometry(spacing=(0.2, 0.1, 0.1)).voxel_volume, 6)
        0.002
    """

    spacing: tuple[float, ...] | None = None
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    axes: tuple[tuple[float, ...], ...] = _UNROTATED
    oriented: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.spacing is not None and not (
            len(self.spacing) == 3 and all(0 < size < math.inf for size in self.spacing)
        ):
            raise ValueError(f"Expected three positive voxel sizes, got {self.spacing}.")
        if any(self.origin) or not np.array_equal(self.axes, _UNROTATED):
            object.__setattr__(self, "oriented", True)

    @property
    def steps(self) -> np.ndarray:
        """The vector from a voxel to the next along each axis, as rows; of length 1 if unsized."""
        return np.array(self.axes) * np.array(self.spacing or (1.0, 1.0, 1.0))[:, None]

    @property
    def voxel_volume(self) -> float | None:
        """The volume of a voxel in mm³, which shear makes less than the product of its sides."""
        return None if self.spacing is None else abs(float(np.linalg.det(self.steps)))
