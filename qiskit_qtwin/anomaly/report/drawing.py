"""The parts of the report's pictures: grey images, outlines and scale bars, for SVG."""

import base64
import io
import math
from typing import NamedTuple

import contourpy
import numpy as np
import orjson
from PIL import Image

PLANES = ((0, 1, 2), (1, 0, 2), (2, 0, 1))
"""For each view, the axis that it looks along, the one that runs down, and the one across."""


class Ruler(NamedTuple):
    """The size of a voxel along z, y and x, in ``unit``: millimetres, or else voxels."""

    spacing: np.ndarray
    unit: str


class ScaleBar(NamedTuple):
    """A round length as text, and the share of the picture's width that it spans."""

    text: str
    share: float


def scale_bar(width: float, unit: str) -> ScaleBar:
    """Return the longest bar of 1, 2 or 5 times a power of ten that spans under half of width."""
    power = 10 ** math.floor(math.log10(width / 2))
    length = max(step * power for step in (1, 2, 5) if step * power <= width / 2)
    return ScaleBar(f"{length:g} {unit}", length / width)


def image_address(brightness: np.ndarray) -> str:
    """Return a ``data:`` address of an image whose values run from 0, black, to 1, white."""
    levels = np.rint(255 * np.nan_to_num(brightness).clip(0, 1)).astype(np.uint8)
    Image.fromarray(levels).save(file := io.BytesIO(), "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def outline(mask: np.ndarray) -> str:
    """Return an SVG path around a 2D mask, in which pixel (i, j) spans j to j + 1, i to i + 1."""
    if not mask.any():
        return ""
    # Padding closes the lines at the mask's edges.
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2))
    padded[1:-1, 1:-1] = mask
    loops = contourpy.contour_generator(z=padded).lines(0.5)
    corners = (np.asarray(loop).ravel()[:-2] - 0.5 for loop in loops)
    # SVG takes a list of numbers as JSON writes it, and orjson is far quicker than formatting.
    lists = (orjson.dumps(points, option=orjson.OPT_SERIALIZE_NUMPY) for points in corners)
    return b"".join(b"M%bZ" % text[1:-1] for text in lists).decode()
