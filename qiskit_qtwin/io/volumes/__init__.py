"""3D scans: opening them in any format, and writing volumes that viewers overlay on them."""

from .opening import create_nrrd, open_volume

__all__ = ["create_nrrd", "open_volume"]
