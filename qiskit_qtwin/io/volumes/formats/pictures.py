"""Slices that are each a picture file: TIFF, PNG, BMP or JPEG."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ....extras import need
from ...errors import UnsupportedFile, reading
from ..geometry import Geometry
from ..request import Request
from ..storage.channels import to_grey
from ..storage.slices import Slices, plain_slices
from ..volume import Volume
from .tiff_pages import check_complete, decoding, grey_planes, is_plain, tiff_file, tiff_geometry

TIFF_ENDINGS = (".tif", ".tiff")
PICTURE_ENDINGS = (*TIFF_ENDINGS, ".png", ".bmp", ".jpg", ".jpeg")


def open_pictures(paths: list[Path], request: Request) -> Volume | Slices:
    """Open files of one format as the slices of a scan, in the order given."""
    geometry = Geometry()
    if paths[0].suffix.lower() in TIFF_ENDINGS:
        with tiff_file(paths[0]) as file:
            geometry = tiff_geometry(file)
        if plain := _open_plain_tiffs(paths, geometry, request):
            return plain
    shape = (len(paths), *_read_slice(paths[0], request).shape)
    return Slices(shape, (_read_slice(path, request) for path in paths), geometry)


def _open_plain_tiffs(paths: list[Path], geometry: Geometry, request: Request) -> Volume | None:
    """Return the slices to be read where they are, if all are uncompressed and alike."""
    places = []
    kinds = set()
    for path in paths:
        with tiff_file(path) as file:
            page = file.pages.first
            if page.dtype is None or not is_plain(page) or len(file.pages) > 1:
                return None
            check_complete(page)
            places.append((path, page.dataoffsets[0]))
            kinds.add((page.shape, page.dtype.newbyteorder(file.byteorder)))
    if len(kinds) > 1:
        return None
    [(shape, dtype)] = kinds
    return plain_slices(places, (len(paths), *shape), dtype, geometry, request)


def _read_slice(path: Path, folder: Request) -> np.ndarray:
    request = replace(folder, path=path)
    if path.suffix.lower() in TIFF_ENDINGS:
        return _read_tiff(request)
    if path.suffix.lower() == ".png":
        # Pillow would cut 16-bit colour to 8 bits, and skips the checksums of the data.
        with decoding(path, "PNG"):
            pixels = need("imagecodecs", "scan").png_decode(path.read_bytes())
    else:
        with reading(path, "a picture"), need("PIL.Image", "scan").open(path) as picture:
            pixels = np.asarray(picture if picture.mode == "L" else picture.convert("RGB"))
    return pixels if pixels.ndim == 2 else to_grey(pixels, request)


def _read_tiff(request: Request) -> np.ndarray:
    with tiff_file(request.path) as file:
        page, *others = (page.aspage() for page in file.pages)
        check_complete(page)
        if page.imagedepth > 1 or not all(other.is_reduced for other in others):
            raise UnsupportedFile.at(
                request.path, "it holds several slices, so name this file and not its folder"
            )
        return grey_planes(page.asarray(), page, request)[0]
