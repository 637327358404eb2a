"""DICOM: a series of files, or one file of many frames."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....extras import need
from ...errors import DamagedFile, UnsupportedFile, reading
from ..request import Request
from ..storage.channels import to_grey
from ..storage.slices import Slices
from ..volume import check_volume
from .dicom_frames import Frame, arrange, frames_of

if TYPE_CHECKING:
    from pydicom import Dataset

_PREAMBLE = 128  # Bytes before the mark "DICM".
_MOST_AT_ONCE = 1 << 30


def is_dicom(path: Path) -> bool:
    """Return whether a file is DICOM by its name or its signature; many have no ending."""
    if path.suffix.lower() == ".dcm":
        return True
    with path.open("rb") as file:
        return file.read(_PREAMBLE + 4)[_PREAMBLE:] == b"DICM"


def open_dicom(request: Request) -> Slices:
    """Open one file of many frames."""
    return open_dicom_files([request.path], request)


def open_dicom_files(paths: list[Path], request: Request) -> Slices:
    """Open the named series, or the only one of several slices, with its values rescaled."""
    series: dict[str, list[Frame]] = {}
    for path in paths:
        with reading(path, "DICOM"):
            header = need("pydicom", "scan").dcmread(path, stop_before_pixels=True, force=True)
            if _is_slice(header, path):
                uid = str(header.get("SeriesInstanceUID", ""))
                series.setdefault(uid, []).extend(frames_of(header, path))
    if not series:
        raise UnsupportedFile.at(request.path, "it holds no DICOM slices")
    # A series of one picture is a preview, unless each slice was given a series of its own.
    stacks = {uid: frames for uid, frames in series.items() if len(frames) > 1}
    stacks = stacks or {"": [frame for frames in series.values() for frame in frames]}
    frames = stacks[request.choose(list(stacks), "DICOM series")]
    shape = (len(frames), *frames[0].shape)
    check_volume(shape, float, request.path)
    frames, geometry = arrange(frames, request.path)
    return Slices(shape, _planes(frames, request), geometry)


def _is_slice(header: "Dataset", path: Path) -> bool:
    """Return False for an index, a report or a scout view."""
    if "Columns" in header:
        return "LOCALIZER" not in (header.get("ImageType") or ())
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    if not kind or "Image Storage" in kind.name:
        raise DamagedFile.at(path, "it ends before its picture")
    return False


def _planes(frames: list[Frame], request: Request) -> Iterator[np.ndarray]:
    # Each slice has its own rescaling, so one type must hold them all.
    dtype = np.result_type(*{frame.dtype for frame in frames})
    if any((frame.slope, frame.intercept) != (1, 0) or not frame.is_plain for frame in frames):
        dtype = np.result_type(dtype, np.float32)
    for path, group in groupby(frames, key=lambda frame: frame.path):
        of_file = list(group)
        with reading(path, "DICOM"):
            for plane in _read_plain(of_file) if of_file[0].is_plain else _read_by_itk(of_file):
                grey = plane if plane.ndim == 2 else to_grey(plane, request)
                yield grey.astype(dtype, copy=False)


def _read_plain(frames: list[Frame]) -> Iterator[np.ndarray]:
    """Yield frames of one file through pydicom, one at a time."""
    path = frames[0].path
    planes = need("pydicom.pixels", "scan").iter_pixels(path, indices=[f.number for f in frames])
    with reading(path, "DICOM", damaged=(ValueError, AttributeError, RuntimeError)):
        for frame, plane in zip(frames, planes, strict=True):
            if (frame.slope, frame.intercept) == (1, 0):
                yield plane
            else:
                dtype = np.result_type(plane.dtype, np.float32)
                yield np.multiply(plane, frame.slope, dtype=dtype) + frame.intercept


def _read_by_itk(frames: list[Frame]) -> Iterator[np.ndarray]:
    """Yield frames of one file through ITK, which has the codecs and rescales, but reads whole."""
    first = frames[0]
    if len(frames) * np.prod(first.shape) * first.dtype.itemsize > _MOST_AT_ONCE:
        raise UnsupportedFile.at(first.path, "a compressed DICOM file is read only up to 1 GiB")
    itk = need("SimpleITK", "scan")
    image = itk.ReadImage(str(first.path), imageIO="GDCMImageIO")
    planes = itk.GetArrayViewFromImage(image)
    for frame in frames:
        yield planes[frame.number].copy()
