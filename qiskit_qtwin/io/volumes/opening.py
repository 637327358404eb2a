"""Opening a scan of any format, and writing a volume that viewers overlay on it."""

import math
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from ...extras import MissingExtra
from ..paths import natural_order
from . import containers, medical, tiff
from .common import Slices, raw_volume
from .volume import Geometry, Volume, check_volume

_IN_MEMORY_BYTES = 64 << 20
_BY_ENDING = {
    (".tif", ".tiff"): tiff.open_tiff,
    (".nii", ".nii.gz"): medical.open_nifti,
    (".nrrd", ".nhdr"): medical.open_nrrd,
    (".mha", ".mhd", ".dcm"): medical.open_itk,
}
_CONTAINERS = {
    (".h5", ".hdf5", ".hdf", ".nxs"): containers.open_hdf5,
    (".zarr",): containers.open_zarr,
    (".npy", ".npz"): containers.open_numpy,
}


def _open_folder(folder: Path) -> Slices:
    files = sorted(
        (p for p in folder.iterdir() if p.is_file() and p.name[0] != "."), key=natural_order
    )
    if tiffs := [path for path in files if path.suffix.lower() in (".tif", ".tiff")]:
        numbers = [re.findall(r"\d+", path.stem) for path in tiffs]
        if len({re.sub(r"\d+", "", path.stem.lower()) for path in tiffs}) > 1:
            raise ValueError(f"{folder} mixes TIFF files of several names; keep only the slices.")
        # The slice number is the last one that changes.
        counts = [
            list(map(int, column)) for column in zip(*numbers, strict=False) if len(set(column)) > 1
        ]
        steps = [after - before for before, after in pairwise(counts[-1])] if counts else []
        if len(set(steps)) > 1:
            raise ValueError(f"{folder} has a missing slice after {tiffs[np.argmax(steps)].name}.")
        return tiff.open_tiff_slices(tiffs)
    if dicoms := [path for path in files if path.suffix.lower() == ".dcm" or _is_dicom(path)]:
        return medical.open_dicom_series(dicoms)
    raise ValueError(f"{folder} holds no TIFF or DICOM slices.")


def _is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR"


def _open_raw(path: Path, shape: Sequence[int] | None, dtype: str | None) -> Volume:
    if shape is None:
        raise ValueError(f"{path} is of no known format. If it is raw, give its shape as z, y, x.")
    check_volume(shape := tuple(shape), dtype or "uint8", path)
    if path.stat().st_size != math.prod(shape) * np.dtype(dtype or "uint8").itemsize:
        raise ValueError(
            f"{path} has {path.stat().st_size:,} bytes, which is not {shape} voxels of "
            f"{dtype or 'uint8'}. It is truncated, or the shape or the type is another."
        )
    return raw_volume(path, shape, dtype or "uint8", 0, Geometry())


def _alike(
    first: np.ndarray, others: Iterator[np.ndarray], shape: tuple[int, ...], path: Path
) -> Iterator[np.ndarray]:
    for count, plane in enumerate(chain([first], others), start=1):
        if (plane.shape, plane.dtype) != (shape[1:], first.dtype):
            raise ValueError(
                f"Slice {count} of {path} is {plane.dtype} {plane.shape}, unlike the first."
            )
        yield plane
    if count != shape[0]:
        raise ValueError(f"{path} is truncated: it has {count} slices of {shape[0]}.")


def _gather(slices: Slices, path: Path) -> Volume:
    """Read every slice once: into memory if they are few, and else into a temporary file."""
    shape, planes = slices.shape, iter(slices.planes)
    check_volume(shape, float, path)
    first = next(planes)
    size = math.prod(shape) * first.itemsize
    small = size <= _IN_MEMORY_BYTES
    if not small and size > shutil.disk_usage(tempfile.gettempdir()).free:
        raise OSError(
            f"{path} claims {size >> 30} GiB, more than is free in {tempfile.gettempdir()}."
        )
    checked = _alike(first, planes, shape, path)
    if small:
        voxels = np.stack(list(checked), dtype=first.dtype.newbyteorder("="))
        return Volume(str(path), shape, voxels.dtype, voxels.__getitem__, slices.geometry)
    scratch = tempfile.TemporaryDirectory(prefix="qtwin-")
    with (copy := Path(scratch.name, "voxels")).open("wb") as file:
        file.writelines(plane.tobytes() for plane in checked)
    volume = replace(raw_volume(copy, shape, first.dtype, 0, slices.geometry), source=str(path))
    weakref.finalize(volume.read, scratch.cleanup)
    return volume


def open_volume(
    path: str | PathLike[str],
    *,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    spacing: Sequence[float] | None = None,
    labels: bool = False,
) -> Volume:
    """A scan in the order z, y, x, whatever its format's own.

    Args:
        path: TIFF, NIfTI, NRRD, MetaImage, HDF5, Zarr, NumPy or raw; or a folder of TIFF or DICOM
            slices. ``FILE::NAME`` picks an array of a file that has several.
        shape: That of a raw file.
        dtype: That of a raw file; by default uint8.
        spacing: The voxel size in millimetres, in place of the file's.
        labels: Whether to prefer the array that is named like a mask.

    Raises:
        ValueError: If the file is no 3D grey volume, is truncated, or lacks a slice.
    """
    given, _, name = str(path).partition("::")
    path, ending = Path(given), Path(given).name.lower()
    if not path.exists():
        raise FileNotFoundError(f"There is no scan {path}.")
    if any((path / marker).exists() for marker in ("zarr.json", ".zarray", ".zgroup")):
        ending = ".zarr"
    try:
        if container := next((f for ends, f in _CONTAINERS.items() if ending.endswith(ends)), None):
            opened = container(path, name or None, labels)
        elif path.is_dir():
            opened = _open_folder(path)
        else:
            reader = next((f for ends, f in _BY_ENDING.items() if ending.endswith(ends)), None)
            opened = reader(path) if reader else _open_raw(path, shape, dtype)
        volume = opened if isinstance(opened, Volume) else _gather(opened, path)
    except (MissingExtra, MemoryError):
        raise
    except Exception as error:  # Every library has its own, and few say which file.
        if (
            isinstance(error, ValueError | OSError)
            and str(path) in str(error)[: len(str(path)) + 25]
        ):
            raise
        reason = str(error).strip().splitlines()[-1:]
        raise ValueError(f"{path} is truncated or damaged ({''.join(reason)[:150]}).") from error
    return (
        replace(volume, geometry=replace(volume.geometry, spacing=tuple(spacing)))
        if spacing
        else volume
    )
