"""NIfTI-1 and NIfTI-2, as one file or as a ``.hdr`` with its ``.img``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....extras import need
from ...errors import UnsupportedFile
from ..geometry import Geometry
from ..lengths import placed
from ..request import Request
from ..storage.slices import Slices
from ..storage.stored import Encoding, Stored, open_stored
from ..volume import Box, Volume, check_volume

if TYPE_CHECKING:
    from nibabel import Nifti1Header

# The lowest three bits of xyzt_units, from nifti1.h; 0 names no unit.
_UNITS = {1: "m", 2: "mm", 3: "um"}
_RAS_TO_LPS = np.array([-1, -1, 1])
_ENCODINGS: dict[str, Encoding] = {".gz": "deflate", ".bz2": "bzip2"}


def open_nifti(request: Request) -> Volume | Slices:
    """Open a NIfTI file, with its values scaled as the header says."""
    nibabel = need("nibabel", "scan")
    image = nibabel.load(request.path)
    if not isinstance(image, nibabel.Nifti1Pair):
        raise UnsupportedFile.at(request.path, f"it is no NIfTI file but {type(image).__name__}")
    dtype = image.get_data_dtype()
    colours = len(dtype.names or "Y")
    dtype = np.dtype(np.uint8) if dtype.names else dtype
    later_axes = tuple(size for size in image.shape[3:] if size > 1)
    check_volume((*later_axes, *image.shape[:3][::-1]), dtype, request.path)

    voxel_file = Path(image.file_map["image"].filename)
    stored = Stored(
        files=(voxel_file,),
        shape=(*image.shape[:3][::-1], colours),
        dtype=dtype,
        encoding=_ENCODINGS.get(voxel_file.suffix.lower(), "raw"),
        skip=int(image.dataobj.offset),
        channel_axis=3,
    )
    # Loading mends a voxel size of 0 to 1, so the header is read again as it stands.
    with image.file_map.get("header", image.file_map["image"]).get_prepare_fileobj("rb") as file:
        stated_sizes = type(image.header).from_fileobj(file, check=False)["pixdim"][1:4]
    opened = open_stored(stored, _geometry(image.header, stated_sizes), request)

    rescale = _Rescale(float(image.dataobj.slope), float(image.dataobj.inter))
    if rescale == _Rescale(slope=1, intercept=0):
        return opened
    if isinstance(opened, Slices):
        return opened._replace(planes=map(rescale, opened.planes))
    scaled_type = np.result_type(opened.dtype, np.float32)
    return replace(opened, dtype=scaled_type, read=_Rescaled(opened.read, rescale))


def _geometry(header: "Nifti1Header", stated_sizes: np.ndarray) -> Geometry:
    code = int(header["xyzt_units"]) & 7
    units = [_UNITS.get(code, "unknown")] * 3 if code else None
    if not (header["sform_code"] or header["qform_code"]):
        return placed(np.diag(np.abs(stated_sizes)), np.zeros(3), units, oriented=False)
    affine = header.get_best_affine()
    geometry = placed(affine[:3, :3].T * _RAS_TO_LPS, affine[:3, 3] * _RAS_TO_LPS, units)
    has_size = header["sform_code"] or stated_sizes.all()
    return geometry if has_size else replace(geometry, spacing=None)


@dataclass(frozen=True)
class _Rescale:
    slope: float
    intercept: float

    def __call__(self, voxels: np.ndarray) -> np.ndarray:
        scaled = np.multiply(voxels, self.slope, dtype=np.result_type(voxels.dtype, np.float32))
        scaled += self.intercept
        return scaled


@dataclass(frozen=True)
class _Rescaled:
    read: Callable[[Box], np.ndarray]
    rescale: _Rescale

    def __call__(self, box: Box) -> np.ndarray:
        return self.rescale(self.read(box))
