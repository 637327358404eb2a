"""Formats that place their voxels in space: NIfTI, NRRD, MetaImage and DICOM."""

import bz2
import gzip
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import need
from .common import MILLIMETRES, Slices, raw_volume
from .volume import Geometry, Volume, check_volume

_MOST_AT_ONCE = 512 << 20


def _from_columns(steps: np.ndarray, origin: Any) -> Geometry:
    """From the vectors of the x, y and z axes as columns, in LPS millimetres."""
    lengths = np.linalg.norm(steps, axis=0)
    axes = (steps / lengths).T[::-1, ::-1].tolist()
    return Geometry(
        tuple(lengths[::-1].tolist()),
        tuple(map(float, origin[::-1])),
        tuple(map(tuple, axes)),
        True,
    )


def open_nifti(path: Path) -> Slices:
    """NIfTI, compressed or not."""
    image = need("nibabel", "scan").load(path, keep_file_open=True, mmap=False)
    extra = tuple(size for size in image.shape[3:] if size > 1)
    check_volume(shape := (*extra, *image.shape[:3][::-1]), image.get_data_dtype(), path)
    affine = (
        np.diag([-1, -1, 1])
        @ image.affine[:3]
        * MILLIMETRES.get(image.header.get_xyzt_units()[0], 1)
    )
    planes = (image.dataobj[:, :, z].reshape(image.shape[:2]).T for z in range(shape[0]))
    return Slices(shape, planes, _from_columns(affine[:, :3], affine[:, 3]))


def open_nrrd(path: Path) -> Volume | Slices:
    """NRRD, with its data attached or in one other file."""
    nrrd = need("nrrd", "scan")
    with path.open("rb") as file:
        header, offset = nrrd.read_header(file), file.tell()
    dtype = nrrd.reader._determine_datatype(header)
    check_volume(shape := tuple(header["sizes"][::-1].tolist()), dtype, path)
    scale, geometry = (
        MILLIMETRES.get(header.get("space units", header.get("units", ["mm"]))[0], 1),
        Geometry(),
    )
    if "space directions" in header:
        space = header.get("space", "LPS").lower()
        flips = scale * np.array(
            [
                -1 if space.startswith("r") else 1,
                -1 if "anterior" in space or space[1:] == "as" else 1,
                1,
            ]
        )
        geometry = _from_columns(
            (header["space directions"] * flips).T, header.get("space origin", 0) * flips
        )
    elif "spacings" in header:
        geometry = Geometry(tuple((scale * header["spacings"][::-1]).tolist()))
    data = path
    if detached := header.get("data file", header.get("datafile")):
        data, offset = path.parent / detached, 0
    unpack: Any = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}.get(
        header["encoding"]
    )
    if any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip")) or not (
        unpack or header["encoding"] == "raw"
    ):
        _check_fits_in_memory(shape, dtype.itemsize, path)
        return Slices(shape, nrrd.read(str(path), index_order="C")[0], geometry)
    if unpack is None:
        return raw_volume(data, shape, dtype, offset, geometry)

    def planes() -> Iterator[np.ndarray]:
        with data.open("rb") as file:
            file.seek(offset)
            with unpack(file, "rb") as stream:
                for _ in range(shape[0]):
                    plane = stream.read(math.prod(shape[1:]) * dtype.itemsize)
                    yield np.frombuffer(plane, dtype).reshape(shape[1:])

    return Slices(shape, planes(), geometry)


def _check_fits_in_memory(shape: tuple[int, ...], itemsize: int, path: Path) -> None:
    if math.prod(shape) * itemsize > _MOST_AT_ONCE:
        raise ValueError(
            f"{path} claims {shape} voxels, and in this encoding it can only be read whole, up to "
            "512 MiB. Save it uncompressed, or as TIFF, NIfTI or gzip NRRD."
        )


def _itk_header(path: Path | str) -> Any:
    reader = need("SimpleITK", "scan").ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _itk_geometry(header: Any) -> Geometry:
    return _from_columns(
        np.reshape(header.GetDirection(), (3, 3)) * header.GetSpacing(), header.GetOrigin()
    )


def open_itk(path: Path) -> Slices:
    """MetaImage, or a DICOM file of many frames."""
    itk, header = need("SimpleITK", "scan"), _itk_header(path)
    channels = header.GetNumberOfComponents()
    check_volume(shape := (*header.GetSize()[::-1], *[channels] * (channels > 1)), float, path)
    with path.open("rb") as file:
        in_parts = path.suffix.lower() != ".dcm" and not re.search(
            rb"CompressedData\s*=\s*T", file.read(1 << 16)
        )
    if not in_parts:
        _check_fits_in_memory(
            shape, itk.Image(1, 1, header.GetPixelID()).GetSizeOfPixelComponent(), path
        )
    step = 8 if in_parts else shape[0]

    def planes() -> Iterator[np.ndarray]:
        for start in range(0, shape[0], step):
            header.SetExtractIndex([0, 0, start])
            header.SetExtractSize([*shape[:0:-1], min(step, shape[0] - start)])
            yield from itk.GetArrayFromImage(header.Execute())

    return Slices(shape, planes(), _itk_geometry(header))


def open_dicom_series(paths: list[Path]) -> Slices:
    """Slices in the order of their positions, which must be evenly spaced."""
    itk, folder, headers = need("SimpleITK", "scan"), paths[0].parent, list(map(_itk_header, paths))
    if (
        len(
            {
                header.HasMetaDataKey("0020|000e") and header.GetMetaData("0020|000e")
                for header in headers
            }
        )
        > 1
    ):
        raise ValueError(f"{folder} holds more than one DICOM series; give each its own folder.")
    normal = np.reshape(headers[0].GetDirection(), (3, 3))[:, 2]
    headers.sort(key=lambda header: normal @ header.GetOrigin())
    gaps = np.diff([normal @ header.GetOrigin() for header in headers])
    if not len(gaps) or not 0 < gaps.max() < 1.5 * gaps.min():
        after = headers[gaps.argmax() if len(gaps) else 0].GetFileName()
        raise ValueError(
            f"{folder} has a missing or repeated slice; the widest gap is after {after}."
        )
    geometry = _itk_geometry(headers[0])
    spacing = float(gaps.mean()), *headers[0].GetSpacing()[1::-1]
    # Each slice has its own rescaling, and so may have its own type.
    planes = (itk.GetArrayFromImage(header.Execute())[0].astype(np.float32) for header in headers)
    return Slices(
        (len(paths), *headers[0].GetSize()[1::-1]),
        planes,
        Geometry(spacing, geometry.origin, geometry.axes),
    )
