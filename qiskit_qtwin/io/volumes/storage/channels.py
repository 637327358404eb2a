"""One value for each voxel, from files that store several."""

import numpy as np

from ...errors import UnsupportedFile
from ..request import Request

COLOUR_CHANNELS = (3, 4)
"""Red, green and blue, and perhaps opacity."""


def to_grey(voxels: np.ndarray, request: Request) -> np.ndarray:
    """Return grey that is stored as colour, or a mask that is painted in colour on black.

    Args:
        voxels: With the channels last: grey or red, green and blue, and then perhaps opacity.
        request: The file that they are from.

    Raises:
        UnsupportedFile: If they have real colour.
    """
    colours = np.moveaxis(voxels, -1, 0)[: 3 if voxels.shape[-1] >= 3 else 1]
    has_nan = voxels.dtype.kind == "f"
    if all(np.array_equal(colours[0], other, equal_nan=has_nan) for other in colours[1:]):
        return colours[0]
    if request.labels and not (brightest := colours.max(axis=0)).all():
        return brightest
    raise UnsupportedFile.at(request.path, "it is a colour image, and so no 3D grey volume")
