"""One opener for each kind of scan file. Each gives a ``Volume``, or its slices in order."""

import bz2
import gzip
import logging
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..extras import need
from .volume import Geometry, RawFile, Volume, check_volume

_MILLIMETRES = {
    "nm": 1e-6,
    "um": 1e-3,
    "µm": 1e-3,
    "μm": 1e-3,
    "\\u00b5m": 1e-3,
    "micron": 1e-3,
    "microns": 1e-3,
    "micrometer": 1e-3,
    "mm": 1,
    "millimeter": 1,
    "cm": 10,
    "m": 1e3,
    "meter": 1e3,
}
_MOST_AT_ONCE = 512 << 20


class Slices(NamedTuple):
    """A scan that can only be read from its first slice to its last."""

    shape: tuple[int, ...]
    planes: Iterable[np.ndarray]
    geometry: Geometry


def _spacing(sizes: Iterable[Any], unit: object) -> tuple[float, ...] | None:
    scale = _MILLIMETRES.get(str(unit).lower())
    return tuple(float(size) * scale for size in sizes) if scale else None


def _from_columns(steps: np.ndarray, origin: Any) -> Geometry:
    """From the vectors of the x, y and z axes as columns, in LPS millimetres."""
    lengths = np.linalg.norm(steps, axis=0)
    axes = (steps / lengths).T[::-1, ::-1].tolist()
    return Geometry(
        tuple(lengths[::-1].tolist()), tuple(map(float, origin[::-1])), tuple(map(tuple, axes))
    )


def raw_volume(
    path: Path, shape: tuple[int, ...], dtype: Any, offset: int, geometry: Geometry
) -> Volume:
    """Uncompressed voxels, read where they are."""
    file = RawFile(path, shape, np.dtype(dtype), offset)
    return Volume(str(path), shape, file.dtype.newbyteorder("="), file, geometry)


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
            return Geometry(_spacing((stated[axis] for axis in "ZYX"), stated.get("XUnit", "um")))
    if not across or not down:
        return Geometry()
    return Geometry(
        _spacing((imagej.get("spacing", 1 / across), 1 / down, 1 / across), imagej.get("unit"))
    )


def open_tiff(path: Path) -> Volume | Slices:
    """A stack of pages; also ImageJ's single long page, and three slices saved as colour planes."""
    with _tiff(path) as file:
        series, geometry, pages = file.series[0], _tiff_geometry(file), len(file.pages)
        shape, axes = series.get_shape(True), series.get_axes(True)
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


def open_nifti(path: Path) -> Slices:
    """NIfTI, compressed or not."""
    image = need("nibabel", "scan").load(path, keep_file_open=True, mmap=False)
    extra = tuple(size for size in image.shape[3:] if size > 1)
    check_volume(shape := (*extra, *image.shape[:3][::-1]), image.get_data_dtype(), path)
    affine = (
        np.diag([-1, -1, 1])
        @ image.affine[:3]
        * _MILLIMETRES.get(image.header.get_xyzt_units()[0], 1)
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
        _MILLIMETRES.get(header.get("space units", header.get("units", ["mm"]))[0], 1),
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


def _choose(names: list[str], wanted: str | None, labels: bool, path: Path) -> str:
    marked = [name for name in names if re.search("mask|label|seg|pores|defects", name.lower())]
    choice = (
        [wanted.strip("/")] if wanted else [n for n in names if (n in marked) == labels] or names
    )
    if len(choice) != 1 or choice[0] not in names:
        raise ValueError(
            f"Name one 3D array of {path}, as {path}::NAME; it has: {', '.join(names) or 'none'}."
        )
    return choice[0]


@dataclass(frozen=True)
class _Hdf5Array:
    path: Path
    name: str

    def __call__(self, box: tuple[slice, ...]) -> np.ndarray:
        with need("h5py", "scan").File(self.path) as file:
            return file[self.name][box]


def open_hdf5(path: Path, name: str | None, labels: bool) -> Volume:
    """The named 3D dataset, or the only one that looks like a scan, or like ``labels``."""
    with need("h5py", "scan").File(path) as file:
        names: list[str] = []
        file.visititems(
            lambda key, item: names.append(key) if getattr(item, "ndim", 0) == 3 else None
        )
        array = file[name := _choose(names, name, labels, path)]
        stated, spacing = array.attrs, None
        if "element_size_um" in stated:
            spacing = _spacing(stated["element_size_um"], "um")
        elif "Resolution, units" in stated:
            spacing = _spacing(
                (stated[f"Resolution, d{axis}"] for axis in "zyx"), stated["Resolution, units"]
            )
        return Volume(
            str(path), array.shape, array.dtype, _Hdf5Array(path, name), Geometry(spacing)
        )


def open_zarr(path: Path, name: str | None, labels: bool) -> Volume:
    """An array, the finest level of an OME-Zarr image, or an array of a group."""
    zarr, spacing = need("zarr", "scan"), None
    array = zarr.open(path, mode="r")
    if isinstance(array, zarr.Group):
        if (scales := array.attrs.get("ome", array.attrs).get("multiscales")) and not name:
            finest = scales[0]["datasets"][0]
            name, unit = finest["path"], scales[0]["axes"][-1].get("unit")
            spacing = _spacing(finest["coordinateTransformations"][0]["scale"][-3:], unit)
        else:
            found = [
                key for key, item in array.members(max_depth=None) if getattr(item, "ndim", 0) == 3
            ]
            name = _choose(sorted(found), name, labels, path)
        array = array[name]
    return Volume(str(path), array.shape, array.dtype, array.__getitem__, Geometry(spacing))


def open_numpy(path: Path, name: str | None, labels: bool) -> Volume | Slices:
    """``.npy``, or an array of an ``.npz``."""
    array: Any = np.load(path, mmap_mode="r")
    if not isinstance(array, np.memmap):
        array = array[_choose(array.files, name, labels, path)]
    elif array.flags.c_contiguous:
        return raw_volume(path, array.shape, array.dtype, array.offset, Geometry())
    return Slices(array.shape, array, Geometry())
