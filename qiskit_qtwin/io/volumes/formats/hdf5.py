"""HDF5 and NeXus."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....extras import need
from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..lengths import sized
from ..request import Request
from ..storage.arrays import find_axes, open_array
from ..storage.chunks import check_chunks
from ..volume import Box, Volume

if TYPE_CHECKING:
    from h5py import Dataset


def open_hdf5(request: Request) -> Volume:
    """Open the named dataset, or the only one that looks like a scan, or like a mask."""
    h5py = need("h5py", "scan")
    with h5py.File(request.path) as file:
        names = []

        def note(name: str, item: object) -> None:
            if isinstance(item, h5py.Dataset) and find_axes(item.shape or ()):
                names.append(name)

        file.visititems(note)
        # The walk does not follow links, but a name may.
        is_named = request.name and isinstance(file.get(request.name), h5py.Dataset)
        name = str(request.name) if is_named else request.choose(names, "3D array")
        dataset = file[name]
        _check_sources(dataset, request.path)
        axes = find_axes(dataset.shape, _axis_names(dataset))
        read = _Dataset(request.path, name)
        volume = open_array(read, dataset.shape, dataset.dtype, axes, _geometry(dataset), request)
        if axes and dataset.chunks and not request.labels:
            check_chunks(volume, _stored_chunks(dataset), dataset.chunks, axes, dataset.fillvalue)
        return volume


@dataclass(frozen=True)
class _Dataset:
    path: Path
    name: str

    def __call__(self, box: Box) -> np.ndarray:
        with need("h5py", "scan").File(self.path) as file:
            return file[self.name][box]


def _text(value: object) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(map(_text, value.ravel()))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _axis_names(dataset: "Dataset") -> list[str]:
    """Return the names as ilastik, HDF5 itself or NeXus states them."""
    if "axistags" in dataset.attrs:
        return [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
    if any(labels := [axis.label for axis in dataset.dims]):
        return labels
    stated = _text(dataset.attrs.get("axes", dataset.parent.attrs.get("axes", "")))
    names = re.findall(r"[^\s:,]+", stated)
    return list(names[0]) if len(names) == 1 else names


def _geometry(dataset: "Dataset") -> Geometry:
    """Return the voxel size as Fiji's HDF5 plugin or recon3d states it."""
    stated = dataset.attrs
    if np.size(stated.get("element_size_um", ())) == 3:
        return sized(np.ravel(stated["element_size_um"]), ["um"] * 3)
    sizes = [float(_text(stated.get(f"Resolution, d{axis}", "nan"))) for axis in "zyx"]
    return sized(sizes, [_text(stated.get("Resolution, units"))] * 3)


def _check_sources(dataset: "Dataset", path: Path) -> None:
    """Refuse a filter that is not installed, and a lost source, which HDF5 reads as zeros."""
    properties = dataset.id.get_create_plist()
    for number in range(properties.get_nfilters()):
        code, _, _, name = properties.get_filter(number)
        if not need("h5py", "scan").h5z.filter_avail(code):
            raise UnsupportedFile.at(path, f"it needs HDF5 filter {code} {_text(name)[:40]}")
    folder = Path(dataset.file.filename).parent
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        places = (folder / source.file_name, folder / Path(source.file_name).name)
        if not any(place.exists() for place in places):
            raise DamagedFile.at(path, f"its source {source.file_name} is missing")


def _stored_chunks(dataset: "Dataset") -> np.ndarray:
    grid = [-(-size // side) for size, side in zip(dataset.shape, dataset.chunks, strict=True)]
    is_stored = np.full(grid, dataset.id.get_num_chunks() == math.prod(grid))
    if not is_stored.all():
        offsets: list[tuple[int, ...]] = []
        dataset.id.chunk_iter(lambda chunk: offsets.append(chunk.chunk_offset))
        for offset in offsets:
            is_stored[tuple(np.floor_divide(offset, dataset.chunks))] = True
    return is_stored
