"""A TIFF file of many slices."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..request import Request
from ..storage.raw_file import RawFile
from ..storage.slices import Slices, plain_slices, transposed
from ..volume import Volume, check_volume
from .tiff_pages import (
    check_complete,
    decoding,
    grey_planes,
    is_plain,
    is_upright,
    plane_shape,
    tiff_file,
    tiff_geometry,
)

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage, TiffPageSeries

# Tifffile decodes the pages of one call on several threads.
_BATCH_BYTES = 16 << 20


def open_tiff(request: Request) -> Volume | Slices:
    """Open a stack of pages, ImageJ's single long page, or a few slices saved as colour planes."""
    with tiff_file(request.path) as file:
        images = _without_previews(file)
        is_appended = not file.is_ome and all(len(series) == 1 for series in images.values())
        if len(images) > 1 and is_appended and all(map(_is_one_slice, images.values())):
            return _open_appended(file, [series.keyframe for series in images.values()], request)
        number = int(request.choose([str(number) for number in images], "image"))
        series = images[number]
        opened = _open_series(file, number, tiff_geometry(file, number), request)
        names = [name for name, size in zip(series.axes, series.shape, strict=True) if size > 1]
        if sorted(names) == ["X", "Y", "Z"]:
            return transposed(opened, tuple(names.index(name) for name in "ZYX"))
        return opened


def _is_one_slice(series: "TiffPageSeries") -> bool:
    return series.size == series.keyframe.size and series.keyframe.imagedepth == 1


def _without_previews(file: "TiffFile") -> dict[int, "TiffPageSeries"]:
    """Return the file's series by number, but for small pictures before or after the slices."""
    largest = max(series.keyframe.size for series in file.series)
    ends = (0, len(file.pages) - 1)

    def is_preview(series: "TiffPageSeries") -> bool:
        page = series.keyframe
        stands_alone = len(series) == 1 and page.index in ends
        return page.size < largest and (page.is_reduced or stands_alone)

    return {number: series for number, series in enumerate(file.series) if not is_preview(series)}


def _open_appended(file: "TiffFile", pages: list["TiffPage"], request: Request) -> Volume | Slices:
    """Open slices that were each written as an image of their own."""
    shape = (len(pages), *plane_shape(pages[0]))
    for page in pages:
        check_complete(page)
    kinds = {(page.shape, page.dtype) for page in pages}
    if len(kinds) == 1 and all(map(is_plain, pages)):
        places = [(request.path, page.dataoffsets[0]) for page in pages]
        return plain_slices(places, shape, _stored_type(file, pages[0]), Geometry(), request)
    numbers = [page.index for page in pages]

    def planes() -> Iterator[np.ndarray]:
        with tiff_file(request.path) as again:
            for number in numbers:
                page = again.pages[number].aspage()
                yield from grey_planes(page.asarray(), page, request)

    return Slices(shape, planes(), Geometry())


def _open_series(
    file: "TiffFile", number: int, geometry: Geometry, request: Request
) -> Volume | Slices:
    series = file.series[number]
    page = series.keyframe
    shape, has_colour = _shape(file, series, request.path)
    dtype = _stored_type(file, page)
    check_volume(shape, dtype, request.path)
    as_stored = not has_colour and is_upright(page)
    if as_stored and series.dataoffset is not None and not series.is_multifile:
        read = RawFile(request.path, shape, dtype, series.dataoffset)
        return Volume(str(request.path), shape, dtype.newbyteorder("="), read, geometry)

    frames = [frame for frame in series if frame is not None]
    if len(frames) < len(series):
        raise DamagedFile.at(request.path, f"it has {len(frames)} pages of {len(series)}")
    for frame in frames:
        check_complete(frame)
    if is_plain(page) and page.shape == shape[1:] and len(frames) == shape[0]:
        # Only the first page is parsed in full, so the strips of the others may still lie apart.
        spans = {frame.dataoffsets[-1] - frame.dataoffsets[0] for frame in frames}
        if len(spans) == 1 and not series.is_multifile:
            places = [(request.path, frame.dataoffsets[0]) for frame in frames]
            return plain_slices(places, shape, dtype, geometry, request)
    pages_at_once = max(_BATCH_BYTES // page.nbytes, 1)

    def planes() -> Iterator[np.ndarray]:
        for start in range(0, len(frames), pages_at_once):
            values = file.asarray(key=slice(start, start + pages_at_once), series=series)
            if as_stored:
                yield from values.reshape(-1, *shape[1:])
            else:
                yield from grey_planes(values, page, request)

    def while_open() -> Iterator[np.ndarray]:
        file.filehandle.open()
        try:
            with decoding(request.path, "TIFF"):
                yield from planes()
        finally:
            file.close()

    return Slices(shape, while_open(), geometry)


def _shape(file: "TiffFile", series: "TiffPageSeries", path: Path) -> tuple[tuple[int, ...], bool]:
    """Return the shape of a series without its colours, and whether it has any.

    Writers call the axis of the slices depth, time or channel; if there is just one, it is z.
    """
    page = series.keyframe
    sides = tuple(size for size in series.shape if size > 1)
    if (file.imagej_metadata or {}).get("mode") == "composite" and "C" in series.axes:
        raise UnsupportedFile.at(path, "it is a composite of channels, and so no 3D grey volume")
    # Tifffile saves an array of three or four slices as the colour planes of one page.
    are_slices = file.is_shaped and page.shaped[0] > 1 and len(sides) == 3
    if are_slices or (page.samplesperpixel == 1 and is_upright(page)):
        return sides, False
    stack = sides[: len(sides) - 2 - (page.samplesperpixel > 1)]
    return (*stack, *plane_shape(page)), page.samplesperpixel > 1


def _stored_type(file: "TiffFile", page: "TiffPage") -> np.dtype:
    if page.dtype is None:
        raise UnsupportedFile.at(file.filehandle.path, f"it has {page.bitspersample}-bit samples")
    return page.dtype.newbyteorder(file.byteorder)
