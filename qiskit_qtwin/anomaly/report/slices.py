"""Three slices through a finding, in true proportions."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..inspection import Inspection
from ..segmentation.slabs import Scan
from .drawing import PLANES, Ruler, ScaleBar, image_address, outline, scale_bar

_SMALLEST_VIEW = 24
"""Voxels across a view, so that a small pore is seen against the noise around it."""
_MARGIN = 1.5  # A view's width over its finding's.
_MOST_PIXELS = 128  # Across a view.
_MOST_READ_AT_ONCE = 96**3


class Slice(NamedTuple):
    """A square view. Its SVG coordinates are pixels of ``image``, and ``window`` is what shows."""

    axis: str
    image: str
    columns: int
    rows: int
    window: str
    own_outline: str
    other_outlines: str
    bar: ScaleBar


def label_box(finding: Mapping[str, float]) -> tuple[slice, ...]:
    """Return the box of a finding's voxels, from its row of ``Inspection.defects``."""
    return tuple(slice(int(finding[f"{a}_start"]), int(finding[f"{a}_stop"])) for a in "zyx")


def _voxel_inside(found: Inspection, number: int, finding: Mapping[str, float]) -> list[int]:
    """The finding's voxel nearest to its centre; that of a bent crack lies in sound material."""
    box = label_box(finding)
    z = min(max(round(finding["z"]), box[0].start), box[0].stop - 1)
    plane = np.asarray(found.labels[slice(z, z + 1), box[1], box[2]])[0]
    own = np.argwhere(plane == number) + np.array([box[1].start, box[2].start])
    centre = np.array([finding["y"], finding["x"]])
    nearest = own[np.square(own - centre).sum(axis=1).argmin()] if len(own) else centre
    return [z, *map(int, nearest)]


def _cuts(volume: Scan, box: list[slice], voxel: list[int]) -> list[np.ndarray]:
    """The three planes of a box that meet at a voxel."""
    if math.prod(side.stop - side.start for side in box) <= _MOST_READ_AT_ONCE:
        crop = np.asarray(volume[tuple(box)])
        return [crop.take(voxel[axis] - box[axis].start, axis) for axis in range(3)]
    thin = [(*box[:axis], slice(at, at + 1), *box[axis + 1 :]) for axis, at in enumerate(voxel)]
    return [np.asarray(volume[plane]).squeeze(axis) for axis, plane in enumerate(thin)]


def slices_through(
    scan: Scan,
    found: Inspection,
    number: int,
    finding: Mapping[str, float],
    ruler: Ruler,
) -> list[Slice]:
    """Return a view across each of z, y and x, all at one scale.

    Args:
        scan: The grey values.
        found: Their inspection.
        number: The finding's label.
        finding: Its row of ``found.defects``.
        ruler: The size of a voxel.
    """
    starts, stops = np.array([(side.start, side.stop) for side in label_box(finding)]).T
    width = max(
        _MARGIN * ((stops - starts) * ruler.spacing).max(), _SMALLEST_VIEW * ruler.spacing.min()
    )
    spans = width / ruler.spacing
    corner = (starts + stops - spans) / 2
    box = [
        slice(max(math.floor(first), 0), min(math.ceil(first + span), size))
        for first, span, size in zip(corner, spans, scan.shape, strict=True)
    ]
    voxel = _voxel_inside(found, number, finding)
    steps = np.ceil(spans / _MOST_PIXELS).astype(int)
    offsets = (corner - [side.start for side in box]) / steps
    black, white = found.grey_window

    views = []
    for (axis, down, across), grey, labels in zip(
        PLANES, _cuts(scan, box, voxel), _cuts(found.labels, box, voxel), strict=True
    ):
        blocks = steps[down], steps[across]
        own = labels == number
        others = (labels != number) & (labels != 0)
        brightness = (_shrunk(grey, blocks) - black) / (white - black)
        window = offsets[across], offsets[down], *(spans / steps)[[across, down]]
        views.append(
            Slice(
                axis="zyx"[axis],
                image=image_address(brightness),
                columns=brightness.shape[1],
                rows=brightness.shape[0],
                window=" ".join(f"{value:.4g}" for value in window),
                own_outline=outline(_shrunk(own, blocks) > 0),
                other_outlines=outline(_shrunk(others, blocks) > 0),
                bar=scale_bar(width, ruler.unit),
            )
        )
    return views


def _shrunk(plane: np.ndarray, blocks: tuple[int, int]) -> np.ndarray:
    """The mean of each block of pixels, so that a thin crack is not skipped over."""
    plane = plane.astype(np.float32)
    for axis, step in enumerate(blocks):
        if step > 1:
            firsts = np.arange(0, plane.shape[axis], step)
            counts = np.diff(firsts, append=plane.shape[axis])
            plane = np.add.reduceat(plane, firsts, axis) / np.expand_dims(counts, 1 - axis)
    return plane
