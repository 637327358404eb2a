"""Formats that may hold several arrays: HDF5, Zarr and NumPy."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import need
from .common import Slices, raw_volume, spacing_in_mm
from .volume import Geometry, Volume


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
            spacing = spacing_in_mm(stated["element_size_um"], "um")
        elif "Resolution, units" in stated:
            spacing = spacing_in_mm(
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
            spacing = spacing_in_mm(finest["coordinateTransformations"][0]["scale"][-3:], unit)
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
