"""NRRD, with its voxels attached or in other files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ....extras import need
from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..lengths import millimetres, placed
from ..request import Request
from ..storage.slices import Slices
from ..storage.stored import Encoding, Stored, open_stored
from ..volume import Volume
from .text_header import data_files, read_lines

Header = Mapping[str, Any]
"""As pynrrd parses it; each field has a type of its own."""

_NAMES_OF_TYPE = {
    "i1": "signed char|int8|int8_t",
    "u1": "uchar|unsigned char|uint8|uint8_t",
    "i2": "short|short int|signed short|signed short int|int16|int16_t",
    "u2": "ushort|unsigned short|unsigned short int|uint16|uint16_t",
    "i4": "int|signed int|int32|int32_t",
    "u4": "uint|unsigned int|uint32|uint32_t",
    "i8": "longlong|long long|long long int|signed long long|signed long long int|int64|int64_t",
    "u8": "ulonglong|unsigned long long|unsigned long long int|uint64|uint64_t",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, names in _NAMES_OF_TYPE.items() for name in names.split("|")}
_ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    "gzip": "deflate",
    "gz": "deflate",
    "bzip2": "bzip2",
    "bz2": "bzip2",
    "ascii": "text",
    "text": "text",
    "txt": "text",
}
_SIGNS_TO_LPS = {
    "ras": (-1, -1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "las": (1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
}
_SYNONYMS = {"datafile": "data file", "byteskip": "byte skip", "lineskip": "line skip"}
_KINDS_IN_SPACE = ("domain", "space", "???", "none")


def open_nrrd(request: Request) -> Volume | Slices:
    """Open a NRRD file. The layers of a 3D Slicer segmentation give their union."""
    path = request.path
    is_detached = path.suffix.lower() == ".nhdr"
    lines, offset = read_lines(path, last=None if is_detached else rb"\r?\n")
    header, listed_files = _parse(lines, path)
    files: tuple[Path, ...] = (path,)
    if "data file" in header:
        files = data_files(path, header["data file"], listed_files)
        offset = 0
    elif is_detached:
        offset = read_lines(path, last=rb"\r?\n")[1]
    encoding = _ENCODINGS.get(header["encoding"].lower())
    if encoding is None:
        raise UnsupportedFile.at(path, f"its encoding is {header['encoding']}")

    sizes = header["sizes"].tolist()
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    in_space = [axis for axis, size in enumerate(sizes) if size > 1]
    channel = _channel_axis(header, kinds, in_space)
    is_segmentation = path.name.lower().endswith(".seg.nrrd") or any(
        line.startswith("Segment0_") for line in lines
    )
    stored = Stored(
        files=files,
        shape=tuple(sizes[::-1]),
        dtype=_dtype(header, encoding, path),
        encoding=encoding,
        offset=_after_lines(files, offset, header.get("line skip", 0)),
        skip=header.get("byte skip", 0),
        channel_axis=None if channel is None else len(sizes) - 1 - channel,
        layers=channel is not None
        and (is_segmentation or (request.labels and kinds[channel] == "list")),
    )
    geometry = _geometry(header, [axis for axis in in_space if axis != channel])
    return open_stored(stored, geometry, request)


def _parse(lines: list[str], path: Path) -> tuple[Header, list[str]]:
    """Return the fields, and the names after ``data file: LIST``.

    pynrrd is given text, since from bytes it drops the µ of µm. It is not given the user's own
    ``key:=value`` pairs, which it would take for fields.
    """
    if not lines or not lines[0].startswith("NRRD"):
        raise DamagedFile.at(path, "it does not start with NRRD")
    fields = []
    listed_files = []
    for number, line in enumerate(lines[1:], start=1):
        name, colon, value = line.partition(":")
        if not colon:
            raise DamagedFile.at(path, f"the line {line[:60]!r} is no field")
        if value.startswith("="):
            continue
        name = " ".join(name.lower().split())
        name = _SYNONYMS.get(name, name)
        if name in ("space directions", "space origin"):
            value = re.sub(r"\([^)]*\)", lambda vector: "".join(vector[0].split()), value.lower())
        fields.append(f"{name}: {value}")
        if name == "data file" and value.split()[:1] == ["LIST"]:
            listed_files = lines[number + 1 :]
            break
    header = need("nrrd", "scan").read_header([lines[0], *fields])
    for name in ("type", "dimension", "sizes", "encoding"):
        if name not in header:
            raise DamagedFile.at(path, f"it states no {name}")
    for name in ("sizes", "kinds", "spacings", "units", "space directions"):
        if name in header and len(header[name]) != header["dimension"]:
            raise DamagedFile.at(path, f"its {name} are not {header['dimension']}, one an axis")
    return header, listed_files


def _dtype(header: Header, encoding: Encoding, path: Path) -> np.dtype:
    if (code := _TYPES.get(" ".join(header["type"].lower().split()))) is None:
        raise UnsupportedFile.at(path, f"its type is {header['type']}")
    dtype = np.dtype(code)
    if dtype.itemsize == 1 or encoding == "text":
        return dtype
    endian = header.get("endian", "").lower()
    if endian not in ("little", "big"):
        raise DamagedFile.at(path, "it states neither endian: little nor endian: big")
    return dtype.newbyteorder("<" if endian == "little" else ">")


def _after_lines(files: tuple[Path, ...], offset: int, count: int) -> int:
    """Return the offset ``count`` lines further on, which must be the same in each file."""
    if not count:
        return offset
    offsets = set()
    for path in files:
        with path.open("rb") as file:
            file.seek(offset)
            offsets.add(
                offset + sum(len(line) for _, line in zip(range(count), file, strict=False))
            )
    if len(offsets) > 1:
        raise UnsupportedFile.at(files[0], "the data files have headers of different lengths")
    return offsets.pop()


def _directions(header: Header) -> np.ndarray:
    """Return a row for each axis, of NaN if it is not in space, and without any time component."""
    vectors = header["space directions"]
    return np.array([np.full(3, np.nan) if row is None else row[:3] for row in vectors])


def _channel_axis(header: Header, kinds: list[str], axes: list[int]) -> int | None:
    """Return the first of ``axes`` that is not in space."""
    for axis in axes:
        has_no_direction = "space directions" in header and np.isnan(_directions(header)[axis, 0])
        if kinds[axis] not in _KINDS_IN_SPACE or (has_no_direction and len(axes) > 3):
            return axis
    return None


def _geometry(header: Header, axes: list[int]) -> Geometry:
    if len(axes) != 3:
        return Geometry()
    # The units of array axes belong with "spacings", and those of space with "space directions".
    axis_units = [header["units"][axis] for axis in axes] if "units" in header else []
    units = header.get("space units", [])[:3]
    if "space directions" in header and _directions(header).shape[1] == 3:
        space = re.sub("(-time|t)$", "", header.get("space", "").lower())
        signs = np.array(_SIGNS_TO_LPS.get(space, (1, 1, 1)))
        steps = _directions(header)[axes] * signs
        origin = header.get("space origin", np.zeros(3))[:3] * signs
        if not any(units) and len({millimetres(unit) for unit in axis_units}) > 1:
            return placed(steps, origin, ["unknown"] * 3)
        units = units if any(units) else axis_units
        return placed(steps, origin, units if any(units) else None)
    if "spacings" in header:
        units = axis_units if any(axis_units) else units
        steps = np.diag(header["spacings"][axes])
        return placed(steps, np.zeros(3), units if any(units) else None, oriented=False)
    return Geometry()
