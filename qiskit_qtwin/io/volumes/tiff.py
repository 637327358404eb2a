"""TIFF stacks and slices."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import need
from .common import Slices, raw_volume, spacing_in_mm
from .volume import Geometry, Volume, check_volume


@contextmanager
def _tiff(path: Path) -> Iterator[Any]:
    """Tifffile only logs that a file is cut short, and goes on with the pages it found."""
    complaints, logger = BufferingHandler(1000), logging.getLogger("tifffile")
    complaints.setLevel(logging.ERROR)
    logger.addHandler(complaints)
    try:
        with need("tifffile", "scan").TiffFile(path) as file:
            if not (len(file.pages) and file.series) or complaints.buffer:
                raise ValueError(f"{path} is truncated or damaged.")
            yield file
    finally:
        logger.removeHandler(complaints)


def _tiff_geometry(file: Any) -> Geometry:
    imagej, (across, down) = file.imagej_metadata or {}, file.pages[0].resolution
    if file.is_ome and (pixels := re.search(r"<Pixels[^>]*>", file.ome_metadata)):
        stated = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', pixels.group()))
        if stated.keys() >= set("XYZ"):
            return Geometry(spacing_in_mm(map(stated.get, "ZYX"), stated.get("XUnit", "um")))
    if not across or not down:
        return Geometry()
    return Geometry(
        spacing_in_mm((imagej.get("spacing", 1 / across), 1 / down, 1 / across), imagej.get("unit"))
    )


def open_tiff(path: Path) -> Volume | Slices:
    """A stack of pages; also ImageJ's single long page, and three slices saved as colour planes."""
    with _tiff(path) as file:
        series, geometry, pages = file.series[0], _tiff_geometry(file), len(file.pages)
        sides = zip(series.shape, series.axes, strict=True)
        kept = [(size, axis) for size, axis in sides if size > 1 or axis in "YX"]
        shape, axes = zip(*kept, strict=True)
        if len(shape) == 2 and pages > 1:  # Each slice was appended as a series of its own.
            shape = (pages, *shape)
        elif "C" in axes or (
            file.pages[0].samplesperpixel > 1
            and not (file.is_shaped and file.pages[0].planarconfig == 2)
        ):
            raise ValueError(f"{path} is no 3D grey volume: it is a colour image of shape {shape}.")
        elif series.dataoffset is not None:
            return raw_volume(
                path, shape, series.dtype.newbyteorder(file.byteorder), series.dataoffset, geometry
            )
        check_volume(shape, series.dtype, path)

    def planes() -> Iterator[np.ndarray]:
        with _tiff(path) as file:
            for page in file.pages:
                yield from page.asarray().reshape(-1, *page.shape[-2:])

    return Slices(shape, planes(), geometry)


def open_tiff_slices(paths: list[Path]) -> Slices:
    """One file for each slice."""
    with _tiff(paths[0]) as file:
        shape, geometry = (len(paths), *file.series[0].shape), _tiff_geometry(file)

    def planes() -> Iterator[np.ndarray]:
        for path in paths:
            with _tiff(path) as file:
                yield file.asarray()

    return Slices(shape, planes(), geometry)
