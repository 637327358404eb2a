"""Zarr 2 and 3, and OME-Zarr 0.1 to 0.5."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....extras import need
from ...errors import DamagedFile, UnsupportedFile
from ..geometry import Geometry
from ..lengths import placed
from ..request import Request
from ..storage.arrays import Axes, find_axes, open_array
from ..storage.chunks import check_chunks
from ..volume import Volume

if TYPE_CHECKING:
    from zarr import Array, Group

Multiscale = Mapping[str, Any]
"""The JSON that describes an OME-Zarr image."""


def is_zarr(folder: Path) -> bool:
    """Return whether a folder is a Zarr array or group."""
    return any((folder / marker).exists() for marker in ("zarr.json", ".zarray", ".zgroup"))


def open_zarr(request: Request) -> Volume:
    """Open an array, the finest level of an OME-Zarr image, or one of those in a group."""
    folder = _array_folder(request)
    array = need("zarr", "scan").open_array(folder, mode="r")
    image, level = _image_above(folder)
    axes = find_axes(array.shape, _axis_names(array, image))
    geometry = _geometry(image, level, axes, request.path) if image and axes else Geometry()
    volume = open_array(array.__getitem__, array.shape, array.dtype, axes, geometry, request)
    # Most chunks of a mask are empty, and its edges are sharp.
    is_mask = request.labels or array.dtype == bool or "labels" in folder.parts[-3:]
    if axes and not is_mask:
        # With sharding, a file holds a shard of several chunks.
        sides = array.shards or array.chunks
        check_chunks(
            volume, _stored_files(array, folder, sides), sides, axes, array.fill_value or 0
        )
    return volume


def _multiscale(group: "Group") -> Multiscale:
    """Return the group's first image, or nothing; version 0.5 moved it under "ome"."""
    attributes: Multiscale = group.attrs.asdict()
    return (attributes.get("ome", attributes).get("multiscales") or [{}])[0]


def _array_folder(request: Request) -> Path:
    zarr = need("zarr", "scan")
    folder = request.path / (request.name or "").strip("/")
    if not is_zarr(request.path):
        raise DamagedFile.at(request.path, "it has no zarr.json, .zarray or .zgroup")
    if not is_zarr(folder):
        folder = request.path
    node = zarr.open(folder, mode="r")
    was_named = folder != request.path
    if isinstance(node, zarr.Group) and not (was_named and _multiscale(node)):
        folder = folder / request.choose(sorted(_volumes_in(node)), "3D array")
        node = zarr.open(folder, mode="r")
    if isinstance(node, zarr.Group):
        folder = folder / _multiscale(node)["datasets"][0]["path"]
        if not is_zarr(folder):
            raise DamagedFile.at(request.path, f"its finest level, {folder.name}, is missing")
    return folder


def _volumes_in(group: "Group") -> Iterator[str]:
    """Yield the paths of the 3D arrays and images in a group; an image counts once, as a whole."""
    if is_image := bool(_multiscale(group)):
        yield group.path or "."
    for _, inner in group.groups():
        if not is_image or inner.basename == "labels":
            yield from _volumes_in(inner)
    if not is_image:
        yield from (array.path for _, array in group.arrays() if find_axes(array.shape))


def _image_above(folder: Path) -> tuple[Multiscale, Multiscale]:
    """Return the image of which this array is a level, and the level; or two empty mappings."""
    folder = Path(os.path.abspath(folder))
    for parent in filter(is_zarr, folder.parents[:2]):
        image = _multiscale(need("zarr", "scan").open_group(parent, mode="r"))
        for level in image.get("datasets", ()):
            if parent / level["path"] == folder:
                return image, level
    return {}, {}


def _axis_names(array: "Array", image: Multiscale) -> list[str] | None:
    if not image:
        stated: Any = array.attrs.get("_ARRAY_DIMENSIONS")  # As xarray names them in Zarr 2.
        return stated or getattr(array.metadata, "dimension_names", None)
    # Before version 0.3 the axes were always these five; 0.4 made objects of their names.
    return [
        axis if isinstance(axis, str) else _role(axis)
        for axis in image.get("axes", list("tczyx")[-array.ndim :])
    ]


def _role(axis: Mapping[str, str]) -> str:
    return axis["type"] if axis.get("type") in ("time", "channel") else axis["name"]


def _geometry(image: Multiscale, level: Multiscale, axes: Axes, path: Path) -> Geometry:
    """Apply the level's transformations, and then those of the whole image."""
    xyz = list(axes.space[::-1])
    scale = np.ones(3)
    origin = np.zeros(3)
    steps = [step for of in (level, image) for step in of.get("coordinateTransformations", ())]
    if "coordinateSystems" in image:
        raise UnsupportedFile.at(path, "it is OME-Zarr of a version after 0.5")
    if not any("scale" in step for step in steps) or any("path" in step for step in steps):
        return Geometry()
    for step in steps:
        if step["type"] == "scale":
            scale *= np.take(step["scale"], xyz)
            origin *= np.take(step["scale"], xyz)
        elif step["type"] == "translation":
            origin += np.take(step["translation"], xyz)
        elif step["type"] != "identity":
            raise UnsupportedFile.at(path, f"it has a transformation of type {step['type']}")
    stated = [image["axes"][axis] for axis in xyz]
    units = [axis.get("unit", "") if isinstance(axis, dict) else "" for axis in stated]
    return placed(np.diag(scale), origin, units, oriented=False)


def _stored_files(array: "Array", folder: Path, sides: tuple[int, ...]) -> np.ndarray:
    grid = [-(-size // side) for size, side in zip(array.shape, sides, strict=True)]
    keys = map(array.metadata.encode_chunk_key, np.ndindex(*grid))
    return np.array([os.path.exists(f"{folder}/{key}") for key in keys]).reshape(grid)
