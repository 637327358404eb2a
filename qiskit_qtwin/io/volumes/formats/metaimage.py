"""MetaImage: ``.mha``, and ``.mhd`` with its data files.

SimpleITK reads these too, but a compressed one only whole, and without noticing damage.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import UnsupportedFile
from ..geometry import Geometry
from ..lengths import placed
from ..request import Request
from ..storage.slices import Slices
from ..storage.stored import Encoding, Stored, open_stored
from ..volume import Volume
from .text_header import Fields, data_files, read_lines

# From MetaIO's metaTypes.h, where a long has four bytes on every machine.
_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}


def open_metaimage(request: Request) -> Volume | Slices:
    """Open a MetaImage file."""
    path = request.path
    lines, header_length = read_lines(path, last=rb"\s*ElementDataFile\s*=\s*LOCAL\s*$")
    fields = Fields(path, lines)
    [dimensions] = fields.integers("NDims", 1)
    sizes = fields.integers("DimSize", dimensions)
    [channels] = fields.integers("ElementNumberOfChannels", 1, default=1)
    [offset] = fields.integers("HeaderSize", 1, default=0)
    if (name := fields.text("ElementDataFile")).upper() == "LOCAL":
        files: tuple[Path, ...] = (path,)
        offset = offset or header_length
    else:
        files = data_files(path, name, [line for line in lines if "=" not in line])
    stored = Stored(
        files=files,
        shape=(*sizes[::-1], channels),
        dtype=_dtype(fields, path),
        encoding=_encoding(fields),
        offset=offset,
        channel_axis=dimensions,
    )
    return open_stored(stored, _geometry(fields, sizes), request)


def _dtype(fields: Fields, path: Path) -> np.dtype:
    name = fields.text("ElementType")
    if (code := _TYPES.get(name.upper().removesuffix("_ARRAY"))) is None:
        raise UnsupportedFile.at(path, f"its ElementType is {name}")
    big_endian = fields.flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    return np.dtype(code).newbyteorder(">" if big_endian else "<")


def _encoding(fields: Fields) -> Encoding:
    if not fields.flag("BinaryData", default=True):
        return "text"
    return "deflate" if fields.flag("CompressedData") else "raw"


def _geometry(fields: Fields, sizes: list[int]) -> Geometry:
    count = len(sizes)
    axes = [axis for axis, size in enumerate(sizes) if size > 1]
    if len(axes) != 3:
        return Geometry()
    spacing = fields.numbers("ElementSpacing", "ElementSize", count=count)
    origin = fields.numbers("Offset", "Position", "Origin", count=count)
    matrix = fields.numbers("TransformMatrix", "Rotation", "Orientation", count=count**2)
    # Each run of NDims numbers is the direction of one array axis.
    steps = np.eye(count) if matrix is None else matrix.reshape(count, count)
    if spacing is not None:
        steps = steps * spacing[:, None]
    unit = fields.get("DistanceUnits")
    geometry = placed(
        steps[np.ix_(axes, axes)],
        np.zeros(3) if origin is None else origin[axes],
        None if unit in (None, "?") else [str(unit)] * 3,
        oriented=matrix is not None,
    )
    return replace(geometry, spacing=None) if spacing is None else geometry
