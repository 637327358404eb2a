"""Volume Graphics' ``.vgi`` header with its ``.vol``, as industrial CT scanners write them."""

import re
from pathlib import Path

import numpy as np

from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..lengths import sized
from ..request import Request
from ..storage.slices import Slices
from ..storage.stored import Stored, open_stored
from ..volume import Volume
from .text_header import Fields, data_file, read_lines

_KINDS = {"unsigned integer": "u", "signed integer": "i", "integer": "i", "float": "f"}
_BITS = {"u": (8, 16, 32), "i": (8, 16, 32), "f": (32, 64)}


def header_beside(path: Path) -> Path | None:
    """Return the ``.vgi`` file that has the name of this data file, if there is one."""
    return next(filter(Path.is_file, (path.with_suffix(end) for end in (".vgi", ".VGI"))), None)


def open_vgi(request: Request) -> Volume | Slices:
    """Open a ``.vgi`` file, or the data file beside one."""
    header = header_beside(request.path) or request.path
    sections = _sections(header)
    files = [fields for name, fields in sections if re.fullmatch(r"file\d+", name)]
    if not files:
        raise DamagedFile.at(header, "it has no section [file1]")
    if len(files) > 1:
        raise UnsupportedFile.at(header, f"it describes {len(files)} data files, not one")
    # [representation] describes the copy in the viewer's memory, which may be of another type.
    [file] = files
    if (file_format := file.get("FileFormat") or "raw").lower() != "raw":
        raise UnsupportedFile.at(header, f"its FileFormat is {file_format}")
    stored = Stored(
        files=(_voxel_file(header, file) if request.path.samefile(header) else request.path,),
        shape=tuple(file.integers("Size", 3)[::-1]),
        dtype=_dtype(file, header),
        offset=file.integers("SkipHeader", 1, default=0)[0],
    )
    geometries = [fields for name, fields in sections if name == "geometry"]
    return open_stored(stored, _geometry(geometries), request)


def _sections(header: Path) -> list[tuple[str, Fields]]:
    """Return each ``[section]`` and ``{group}`` in order; their names repeat."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for line in read_lines(header)[0]:
        if heading := re.fullmatch(r"[\[{]\s*(.*?)\s*[\]}]", line):
            sections.append((heading[1].lower(), []))
        else:
            sections[-1][1].append(line)
    return [(name, Fields(header, lines)) for name, lines in sections]


def _voxel_file(header: Path, file: Fields) -> Path:
    try:
        return data_file(header, file.text("Name"))
    except FileNotFoundError:
        # People rename the two files together, and leave the old name in the header.
        if (namesake := header.with_suffix(".vol")).is_file():
            return namesake
        raise


def _dtype(file: Fields, header: Path) -> np.dtype:
    kind = _KINDS.get(" ".join(file.text("Datatype").lower().split()))
    [bits] = file.integers("BitsPerElement", 1)
    if kind is None or bits not in _BITS[kind]:
        raise UnsupportedFile.at(header, f"its voxels are {file.text('Datatype')} of {bits} bits")
    big_endian = "big" in (file.get("Endian", "ByteOrder") or "").lower()
    return np.dtype(f"{'>' if big_endian else '<'}{kind}{bits // 8}")


def _geometry(sections: list[Fields]) -> Geometry:
    """Return the voxel size. Position and rotation only arrange the viewer's scene."""
    for fields in sections:
        if (resolution := fields.numbers("resolution", count=3)) is not None:
            return sized(resolution[::-1], [fields.get("unit")] * 3)
    return Geometry()
