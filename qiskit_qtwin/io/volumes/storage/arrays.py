"""Arrays of any number of axes, in any order, as volumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import reading
from ..geometry import Geometry
from ..request import Request
from ..volume import Box, Volume, check_volume
from .channels import COLOUR_CHANNELS, to_grey

_NAMES_NOT_IN_SPACE = ("t", "time", "c", "channel")


class Axes(NamedTuple):
    """Which axes of an array are z, y and x, and which holds colours. The rest have length 1."""

    space: tuple[int, ...]
    colour: int | None = None


def find_axes(shape: Sequence[int], names: Sequence[object] | None = None) -> Axes | None:
    """Return the roles of an array's axes, or None if it is no volume.

    Unless ``names`` has x, y and z, the axes are taken to be in the order z, y, x.
    """
    named = [str(name).lower() for name in names or ()]
    named = named if len(named) == len(shape) else [""] * len(shape)
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    colour = None
    if len(axes) == 4:
        channels = [axis for axis in axes if named[axis] in ("c", "channel")]
        colour = channels[0] if channels else axes[-1]
        # A fourth channel that is named as one is data, not opacity.
        if shape[colour] not in ((3,) if channels else COLOUR_CHANNELS):
            return None
        axes.remove(colour)
    if len(axes) != 3 or any(named[axis] in _NAMES_NOT_IN_SPACE for axis in axes):
        return None
    if sorted(named[axis] for axis in axes) == ["x", "y", "z"]:
        axes = [named.index(name) for name in "zyx"]
    return Axes(tuple(axes), colour)


def open_array(
    read: Callable[[Box], np.ndarray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    axes: Axes | None,
    geometry: Geometry,
    request: Request,
) -> Volume:
    """Return a volume over an array, given a function that reads a slice of each of its axes."""
    if axes is None:
        raise ValueError(
            f"{request.path} is unsupported: with shape {shape} and its axes as named, it is no 3D "
            "grey volume."
        )
    sides = tuple(shape[axis] for axis in axes.space)
    check_volume(sides, dtype, request.path)
    view = _View(read, len(shape), axes, request)
    volume = Volume(str(request.path), sides, dtype.newbyteorder("="), view, geometry)
    if axes.colour is not None:
        volume[sides[0] // 2]  # Real colour is refused now, not in the middle of an inspection.
    return volume


@dataclass(frozen=True)
class _View:
    read: Callable[[Box], np.ndarray]
    ndim: int
    axes: Axes
    request: Request

    def __call__(self, box: Box) -> np.ndarray:
        index = [slice(None)] * self.ndim
        for axis, side in zip(self.axes.space, box, strict=True):
            index[axis] = side
        with reading(self.request.path, "an array"):
            stored = np.asarray(self.read(tuple(index)))
        voxels = np.moveaxis(stored, self.axes.space, (0, 1, 2))
        if self.axes.colour is None:
            voxels = voxels.reshape(voxels.shape[:3])
        else:
            channels = stored.shape[self.axes.colour]
            voxels = to_grey(voxels.reshape(*voxels.shape[:3], channels), self.request)
        return voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
