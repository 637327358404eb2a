"""3D scans: opening them in any format, and writing volumes that viewers overlay on them."""

from .alignment import align_mask
from .geometry import Geometry
from .opening import open_volume
from .storage.raw_file import RawFile
from .volume import Volume
from .writing import create_nrrd

__all__ = ["Geometry", "RawFile", "Volume", "align_mask", "create_nrrd", "open_volume"]
