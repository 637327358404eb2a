"""What TIFF stacks and folders of TIFF slices share: opening, pages and voxel sizes."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ....extras import need
from ...errors import DamagedFile, reading
from ..geometry import Geometry
from ..lengths import sized
from ..request import Request
from ..storage.channels import to_grey

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffFrame, TiffPage

_ORIENTATION_TAG = 274
# For each orientation of TIFF 6.0: the direction of the stored rows, and of the stored columns.
_DIRECTIONS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}
_ROWS_ARE_COLUMNS = (5, 6, 7, 8)


def decoding(path: Path, kind: str) -> AbstractContextManager[None]:
    """Return ``reading`` for imagecodecs, each of whose codecs has a RuntimeError of its own."""
    return reading(path, kind, damaged=(RuntimeError,))


@contextmanager
def tiff_file(path: Path) -> Iterator["TiffFile"]:
    """Open a file. Tifffile only logs that one is cut short, and goes on with what it found."""
    complaints = BufferingHandler(capacity=1 << 30)
    complaints.setLevel(logging.ERROR)
    logger = logging.getLogger("tifffile")
    logger.addHandler(complaints)
    try:
        with decoding(path, "TIFF"), need("tifffile", "scan").TiffFile(path) as file:
            if not len(file.pages):
                raise DamagedFile.at(path, "it has no pages")
            yield file
    except ValueError:
        if not complaints.buffer:
            raise
    finally:
        logger.removeHandler(complaints)
    if complaints.buffer:
        raise DamagedFile.at(path, complaints.buffer[0].getMessage().rpartition("> ")[2])


def check_complete(page: "TiffPage | TiffFrame") -> None:
    """Refuse a page whose data would lie past the end of its file."""
    file = page.parent.filehandle
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if (end := max(ends, default=0)) > file.size:
        raise DamagedFile.at(file.path, f"it has {file.size:,} bytes of at least {end:,}")


def _orientation(page: "TiffPage") -> int:
    return int(page.tags.valueof(_ORIENTATION_TAG, 1))


def is_upright(page: "TiffPage") -> bool:
    """Return whether a page is stored from its top left corner, row by row."""
    return _orientation(page) not in (*_DIRECTIONS, *_ROWS_ARE_COLUMNS)


def is_plain(page: "TiffPage") -> bool:
    """Return whether a page's bytes are one grey slice as they stand."""
    return page.is_final and len(page.shape) == 2 and is_upright(page)


def plane_shape(page: "TiffPage") -> tuple[int, int]:
    """Return the height and width of a page once it is upright."""
    if _orientation(page) in _ROWS_ARE_COLUMNS:
        return page.imagewidth, page.imagelength
    return page.imagelength, page.imagewidth


def grey_planes(values: np.ndarray, page: "TiffPage", request: Request) -> np.ndarray:
    """Return the values of one or more pages like ``page`` as a stack of upright grey slices."""
    separate, depth, height, width, interleaved = page.shaped
    samples = values.reshape(-1, separate, depth, height, width, interleaved)
    samples = np.moveaxis(samples, 1, -1).reshape(-1, height, width, separate * interleaved)
    down, across = _DIRECTIONS.get(_orientation(page), (1, 1))
    planes = to_grey(samples, request)[:, ::down, ::across]
    return planes.swapaxes(1, 2) if _orientation(page) in _ROWS_ARE_COLUMNS else planes


def tiff_geometry(file: "TiffFile", image: int = 0) -> Geometry:
    """Return the voxel size of OME or ImageJ metadata. Bare resolution tags are for printing."""
    geometry = _ome_geometry(file, image) if file.is_ome else Geometry()
    if geometry.spacing is None and file.is_imagej:
        geometry = _imagej_geometry(file)
    if geometry.spacing and _orientation(file.pages.first) in _ROWS_ARE_COLUMNS:
        depth, height, width = geometry.spacing
        return Geometry((depth, width, height))
    return geometry


def _ome_geometry(file: "TiffFile", image: int) -> Geometry:
    images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")
    stated = images[image].attrib if image < len(images) else {}
    sizes = [float(stated.get(f"PhysicalSize{axis}", "nan")) for axis in "ZYX"]
    # The schema's default for each axis, whatever the others state.
    return sized(sizes, [stated.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"])


def _imagej_geometry(file: "TiffFile") -> Geometry:
    stated = file.imagej_metadata or {}
    across, down = file.pages.first.resolution
    if not (across and down and "XResolution" in file.pages.first.tags):
        return Geometry()
    # ImageJ writes no slice spacing both when it is 1 and when it was never set.
    depth = stated.get("spacing", 1 if across == down == 1 else np.nan)
    units = [stated.get(name, stated.get("unit")) for name in ("zunit", "yunit", "unit")]
    return sized([abs(depth), 1 / down, 1 / across], units)
