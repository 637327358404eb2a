"""Opening a scan of any format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from ..errors import DamagedFile, UnsupportedFile, reading
from .formats.dicom import is_dicom, open_dicom
from .formats.folders import open_folder
from .formats.hdf5 import open_hdf5
from .formats.headerless import open_raw
from .formats.metaimage import open_metaimage
from .formats.nifti import open_nifti
from .formats.nrrd import open_nrrd
from .formats.numpy_files import open_npy, open_npz
from .formats.pictures import PICTURE_ENDINGS
from .formats.tiff import open_tiff
from .formats.vgi import header_beside, open_vgi
from .formats.zarr import is_zarr, open_zarr
from .request import Request
from .storage.slices import Slices, gather
from .volume import Volume

_IN_MEMORY_BYTES = 64 << 20


class _Format(NamedTuple):
    name: str
    open: Callable[[Request], Volume | Slices]
    endings: tuple[str, ...] = ()


_DICOM = _Format("DICOM", open_dicom, (".dcm",))
_VGI = _Format("VGI", open_vgi, (".vgi",))
_FILE_FORMATS = (
    _Format("TIFF", open_tiff, (".tif", ".tiff", ".btf", ".tf8")),
    _Format("NIfTI", open_nifti, (".nii", ".nii.gz", ".nii.bz2", ".hdr")),
    _Format("NRRD", open_nrrd, (".nrrd", ".nhdr")),
    _Format("MetaImage", open_metaimage, (".mha", ".mhd")),
    _Format("HDF5", open_hdf5, (".h5", ".hdf5", ".hdf", ".nxs", ".nx")),
    _Format("NumPy", open_npy, (".npy",)),
    _Format("NumPy", open_npz, (".npz",)),
    _DICOM,
    _VGI,
)


def open_volume(
    path: str | PathLike[str],
    *,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    header_bytes: int | None = None,
    check_shape: bool = True,
    spacing: Sequence[float] | None = None,
    labels: bool = False,
) -> Volume:
    """Open a scan or a mask in the order z, y, x, whatever its format's own.

    Args:
        path: TIFF, NIfTI, NRRD, MetaImage, VGI, DICOM, HDF5, Zarr, NumPy or raw; or a folder of
            TIFF, PNG, BMP, JPEG or DICOM slices. ``PATH::NAME`` picks one of several scans in it.
        shape: That of a raw file, as z, y, x.
        dtype: That of a raw file; by default uint8.
        header_bytes: The length of a header to skip in a raw file.
        check_shape: Whether to refuse a raw file whose voxels fit another order of ``shape``.
        spacing: The voxel size in millimetres, as z, y, x, in place of the file's.
        labels: Whether it is a mask. Then an array that is named like one is preferred, and
            layers or colours give their union.

    Returns:
        A volume to slice like an array, with its ``geometry``. NaN is passed on as it is.

    Raises:
        FileNotFoundError: If the file, or one that its header names, is not there.
        ValueError: If it is damaged, lacks a slice, is unsupported, or is no 3D grey volume.

    Examples:
        >>> import numpy as np
        >>> np.save("part.npy", np.zeros((4, 6, 8), np.uint16))
        >>> scan = open_volume("part.npy", spacing=(0.1, 0.05, 0.05))
        >>> scan[1:3].shape, scan.geometry.spacing
        ((2, 6, 8), (0.1, 0.05, 0.05))
    """
    given, _, name = str(path).partition("::")
    request = Request(Path(given), name or None, labels)
    if not request.path.exists():
        raise FileNotFoundError(f"There is no scan {request.path}.")
    if request.path.is_file() and not request.path.stat().st_size:
        raise DamagedFile.at(request.path, "it is empty")
    file_format = _format_by_name(request.path)
    if file_format is None and shape is not None:
        volume = open_raw(request.path, shape, dtype or "uint8", header_bytes or 0, check_shape)
    else:
        file_format = file_format or _format_by_contents(request.path)
        with reading(request.path, file_format.name):
            opened = file_format.open(request)
            if isinstance(opened, Slices):
                opened = gather(opened, request.path, _IN_MEMORY_BYTES)
        volume = opened
    if spacing is None or not len(spacing):
        return volume
    geometry = replace(volume.geometry, spacing=tuple(map(float, spacing)))
    return replace(volume, geometry=geometry, stated_geometry=volume.geometry)


def _format_by_name(path: Path) -> _Format | None:
    name = path.name.lower()
    if not path.is_dir():
        return next((known for known in _FILE_FORMATS if name.endswith(known.endings)), None)
    if is_zarr(path) or name.endswith(".zarr"):
        return _Format("Zarr", open_zarr)
    return _Format("a folder of slices", open_folder)


def _format_by_contents(path: Path) -> _Format:
    if is_dicom(path):
        return _DICOM
    if path.suffix.lower() in (".vol", ".raw") and header_beside(path):
        return _VGI
    if path.suffix.lower() in PICTURE_ENDINGS:
        raise UnsupportedFile.at(path, "one picture is no 3D grey volume; name its folder")
    raise UnsupportedFile.at(
        path, "it is of no known format. If it is raw, give its shape as z, y, x"
    )
