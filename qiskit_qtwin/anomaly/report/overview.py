"""The whole part at a glance: three views with numbered findings, and a histogram of sizes."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inspection import CELL, Inspection
from .drawing import PLANES, Ruler, ScaleBar, image_address, outline, scale_bar
from .slices import label_box

KINDS = ("pore", "crack", "inclusion")
MOST_NUMBERED = 20
_MOST_DOTS = 2000
_FRAME = 100
"""The side of a view, in its SVG coordinates."""
_BORDER = 7  # Around the part, in a view's coordinates.
_LABEL_ROOM = 7.5  # Between two findings' numbers, likewise.
_SLAB = 32  # Slices of the labels that are read at once.


class Mark(NamedTuple):
    """A numbered finding: its shadow, placed by an SVG transform, and where its number stands."""

    number: int
    shadow: str
    transform: str
    centre: np.ndarray
    label: np.ndarray


class PartView(NamedTuple):
    """The part seen along an axis. ``transform`` places the pixels of ``image``."""

    axes: str
    image: str
    columns: int
    rows: int
    transform: str
    uninspected: str
    dots: str
    marks: list[Mark]
    bar: ScaleBar


def _shadows(found: Inspection, number: int, box: tuple[slice, ...]) -> list[np.ndarray]:
    """A finding's projection along each axis. It is read in slabs, since it may span the scan."""
    slabs = []
    for z in range(box[0].start, box[0].stop, _SLAB):
        own = np.asarray(found.labels[slice(z, min(z + _SLAB, box[0].stop)), *box[1:]]) == number
        slabs.append([own.any(axis) for axis in range(3)])
    along_z, along_y, along_x = zip(*slabs, strict=True)
    return [np.any(along_z, axis=0), np.concatenate(along_y), np.concatenate(along_x)]


def _label_place(centre: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The nearest place to a finding that is in the frame, and clear of the ``taken`` ones."""
    angles = np.linspace(0, 2 * math.pi, 16, endpoint=False) - math.pi / 4
    ring = np.c_[np.cos(angles), np.sin(angles)]
    places = (centre + _LABEL_ROOM * np.arange(1, 7)[:, None, None] * ring).reshape(-1, 2)
    places = places.clip(_BORDER / 2, _FRAME - _BORDER / 2)
    room = np.linalg.norm(places[:, None] - taken, axis=-1).min(axis=1)
    return places[np.minimum(room, 0.99 * _LABEL_ROOM).argmax()]


def _placing(corner: np.ndarray, pixel: np.ndarray) -> str:
    return f"matrix({pixel[0]:.5g} 0 0 {pixel[1]:.5g} {corner[0]:.5g} {corner[1]:.5g})"


def part_views(found: Inspection, findings: pd.DataFrame, ruler: Ruler) -> list[PartView]:
    """Return a view along each of z, y and x, all at one scale; the first findings are numbered."""
    extent = np.array(found.labels.shape) * ruler.spacing
    zoom = (_FRAME - 2 * _BORDER) / extent.max()
    voxel = zoom * ruler.spacing
    origin = (_FRAME - zoom * extent) / 2
    centres = origin + (findings[["z", "y", "x"]].to_numpy(float) + 0.5) * voxel
    radii = np.maximum(findings.diameter_voxels.to_numpy(float) * voxel.prod() ** (1 / 3) / 2, 0.3)
    boxes = {number: label_box(row) for number, row in findings[:MOST_NUMBERED].iterrows()}
    shadows = {number: _shadows(found, number, box) for number, box in boxes.items()}

    views = []
    for axis, down, across in PLANES:
        plane = [across, down]
        marks = []
        taken = centres[:MOST_NUMBERED, plane]
        for centre, (number, box) in zip(centres[:, plane], boxes.items(), strict=False):
            corner = origin + voxel * [side.start for side in box]
            taken = np.vstack([taken, label := _label_place(centre, taken)])
            placing = _placing(corner[plane], voxel[plane])
            marks.append(Mark(number, outline(shadows[number][axis]), placing, centre, label))
        others = np.c_[centres[:, plane], radii][MOST_NUMBERED:_MOST_DOTS]
        thickness = found.material.sum(axis, dtype=np.float32)
        views.append(
            PartView(
                axes="".join("zyx"[index] for index in (axis, down, across)),
                # The square root keeps thin walls visible beside thick ones.
                image=image_address(1 - 0.45 * np.sqrt(thickness / max(thickness.max(), 1))),
                columns=thickness.shape[1],
                rows=thickness.shape[0],
                transform=_placing(origin[plane], CELL * voxel[plane]),
                uninspected=outline(np.asarray(found.uninspected.any(axis))),
                dots="".join(
                    f"M{x - r:.2f} {y:.2f}a{r:.2f} {r:.2f} 0 1 0 0-.01z" for x, y, r in others
                ),
                marks=marks,
                bar=scale_bar(_FRAME / zoom, ruler.unit),
            )
        )
    return views


class SizeClass(NamedTuple):
    """How many findings of each kind have a length from ``low`` up to ``high``."""

    low: float
    high: float
    counts: dict[str, int]


def size_histogram(lengths: pd.Series, kinds: pd.Series) -> list[SizeClass]:
    """Count findings in classes whose edges are 1, 2 and 5 times the powers of ten."""
    if lengths.empty:
        return []
    edges = np.array([float(f"{step}e{power}") for power in range(-9, 9) for step in (1, 2, 5)])
    classes = (np.searchsorted(edges, lengths, side="right") - 1).clip(0)
    return [
        SizeClass(
            low=edges[index],
            high=edges[index + 1],
            counts={kind: int((kinds[classes == index] == kind).sum()) for kind in KINDS},
        )
        for index in range(classes.min(), classes.max() + 1)
    ]
