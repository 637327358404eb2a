"""Where the frames of a DICOM series are, and whether they make one even stack."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..lengths import placed, sized

if TYPE_CHECKING:
    from pydicom import Dataset

# How far a slice may be from its even place, in slices, before and after allowing for rounding.
_UNEVENNESS = 0.02
_MOST_ROUNDING = 0.1
_RLE_LOSSLESS = "1.2.840.10008.1.2.5"


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice. Vectors are in DICOM's order x, y, z, and NaN where the file states none.

    Attributes:
        path: Its file.
        number: Its index in that file.
        instance: Its file's number in the series.
        shape: Its rows and columns.
        dtype: The type that it is stored in.
        is_plain: Whether pydicom decodes it without plugins, and black is its lowest value.
        slope: What its stored values are multiplied by.
        intercept: What is then added.
        position: That of its first pixel.
        directions: Along a row, and down a column.
        sizes: The distance between slices, between rows and between columns.
    """

    path: Path
    number: int
    instance: int
    shape: tuple[int, int]
    dtype: np.dtype
    is_plain: bool
    slope: float
    intercept: float
    position: np.ndarray
    directions: np.ndarray
    sizes: np.ndarray


def frames_of(header: "Dataset", path: Path) -> Iterator[Frame]:
    """Yield the frames of a file."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    is_plain = (
        bool(syntax and syntax.is_transfer_syntax)
        and (syntax == _RLE_LOSSLESS or not (syntax.is_compressed or syntax.is_deflated))
        and header.get("PhotometricInterpretation") != "MONOCHROME1"
    )
    kind = {0: "u", 1: "i", None: "f"}[header.get("PixelRepresentation")]
    dtype = np.dtype(f"{kind}{max(header.BitsAllocated // 8, 1)}")
    for number in range(int(header.get("NumberOfFrames") or 1)):
        stated = _Stated(header, number)
        directions = stated.numbers("PlaneOrientation", "ImageOrientationPatient", 6).reshape(2, 3)
        gap = stated.numbers("PixelMeasures", "SpacingBetweenSlices", 1)
        position = stated.numbers("PlanePosition", "ImagePositionPatient", 3)
        if number and not stated.is_per_frame:
            position = position + number * gap * np.cross(*directions)
        [slope] = stated.numbers("PixelValueTransformation", "RescaleSlope", 1, default=1)
        [intercept] = stated.numbers("PixelValueTransformation", "RescaleIntercept", 1, default=0)
        yield Frame(
            path=path,
            number=number,
            instance=int(header.get("InstanceNumber") or 0),
            shape=(header.Rows, header.Columns),
            dtype=dtype,
            is_plain=is_plain,
            slope=float(slope),
            intercept=float(intercept),
            position=position,
            directions=directions,
            sizes=np.append(np.abs(gap), stated.numbers("PixelMeasures", "PixelSpacing", 2)),
        )


class _Stated:
    """A frame's attributes: its own functional groups, then the shared ones, then the file's."""

    def __init__(self, header: "Dataset", number: int) -> None:
        own = header.get("PerFrameFunctionalGroupsSequence") or []
        self._header = header
        self._groups = [
            *own[number : number + 1],
            *header.get("SharedFunctionalGroupsSequence", []),
        ]
        self.is_per_frame = len(own) > number and "PlanePositionSequence" in own[number]

    def numbers(self, macro: str, name: str, count: int, default: float = np.nan) -> np.ndarray:
        items = [item for group in self._groups for item in group.get(f"{macro}Sequence", [])]
        for item in (*items, self._header):
            value: Any = item.get(name)
            if value is not None and value != "":
                return np.array(value, float).reshape(count)
        return np.full(count, default, float)


def arrange(frames: list[Frame], source: Path) -> tuple[list[Frame], Geometry]:
    """Return the frames in order, and their geometry, which a tilted gantry shears.

    Raises:
        DamagedFile: If a slice is missing or repeated, or the slices are unevenly spaced.
        UnsupportedFile: If they differ in direction or pixel size.
    """
    first = frames[0]
    layouts = np.array([[*frame.directions.flat, *np.log(frame.sizes[1:])] for frame in frames])
    alike = np.isclose(layouts, layouts[0], rtol=0, atol=1e-3, equal_nan=True).all(axis=1)
    if not alike.all():
        odd = frames[alike.argmin()].path.name
        raise UnsupportedFile.at(
            source, f"{odd} is unlike {first.path.name} in angle or pixel size"
        )
    is_oriented = bool(np.isfinite(first.directions).all())
    directions = first.directions if is_oriented else np.eye(3)[:2]
    positions = np.array([frame.position for frame in frames])
    if not np.isfinite(positions).all():
        return _by_instance(frames, source), sized(first.sizes, ["mm"] * 3)

    heights = positions @ np.cross(*directions)
    # The frames of one file keep their order if it runs either way.
    keeps_order = frames[-1].path == first.path and (np.diff(heights) < 0).all()
    order = np.arange(len(frames)) if keeps_order else np.argsort(heights, kind="stable")
    frames = [frames[index] for index in order]
    step = _even_step(frames, positions[order], source)
    has_size = bool(np.isfinite(first.sizes[1:]).all())
    height, width = first.sizes[1:] if has_size else (1, 1)
    steps = [directions[0] * width, directions[1] * height, step]
    geometry = placed(steps, frames[0].position, ["mm"] * 3, oriented=is_oriented)
    return frames, geometry if has_size else replace(geometry, spacing=None)


def _by_instance(frames: list[Frame], source: Path) -> list[Frame]:
    """Return frames that state no position in the order of their numbers, or else their names."""
    frames = sorted(frames, key=lambda frame: frame.instance)
    firsts = [frame for frame in frames if frame.number == 0]
    gaps = np.diff([frame.instance for frame in firsts])
    if len(set(gaps)) > 1:
        raise _uneven(source, firsts, gaps)
    return frames


def _even_step(frames: list[Frame], positions: np.ndarray, source: Path) -> np.ndarray:
    """Return the vector from each slice to the next."""
    step = (positions[-1] - positions[0]) / (len(frames) - 1)
    length = float(np.linalg.norm(step))
    errors = positions - positions[0] - np.arange(len(frames))[:, None] * step
    # Positions are decimal text, which some scanners round to two or three places.
    places = next((n for n in range(2, 8) if np.array_equal(positions.round(n), positions)), 8)
    allowed = _UNEVENNESS * length + min(10.0**-places, _MOST_ROUNDING * length)
    if not length or np.abs(errors).max() > allowed:
        raise _uneven(source, frames, np.linalg.norm(np.diff(positions, axis=0), axis=1))
    return step


def _uneven(source: Path, frames: list[Frame], gaps: np.ndarray) -> DamagedFile:
    usual = np.median(gaps)
    odd = int(np.abs(gaps - usual).argmax())
    return DamagedFile(
        f"{source} has a missing or repeated slice, or is unevenly spaced: the gap after slice "
        f"{odd + 1}, in {frames[odd].path.name}, is {gaps[odd]:.6g} and the usual one {usual:.6g}."
    )
