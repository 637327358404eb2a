"""The forms in which users give a scan or a mask."""

from collections.abc import Iterable
from os import PathLike
from typing import cast

import numpy as np
import torch

from ..io.volumes import open_volume
from ..io.volumes.volume import check_volume
from .segmentation.slabs import Scan

Source = Scan | str | PathLike[str]
"""A NumPy or Dask array in the order z, y, x, a ``Volume``, or a path for ``open_volume``."""


def open_scan(given: Source, what: str) -> Scan:
    """Return voxels to slice; ``what`` is "scan", or the name of a kind of mask.

    Raises:
        ValueError: If they are no 3D grey volume.
    """
    if isinstance(given, str | PathLike):
        return open_volume(given, labels=what != "scan")
    volume = given if hasattr(given, "shape") and not torch.is_tensor(given) else np.asarray(given)
    check_volume(tuple(volume.shape), cast(np.ndarray, volume).dtype, f"The {what}")
    return volume


def _each(given: Source | Iterable[Source | None]) -> Iterable[Source | None]:
    is_one = isinstance(given, str | PathLike) or getattr(given, "ndim", 4) <= 3
    return [cast(Source, given)] if is_one else cast(Iterable[Source | None], given)


def open_scans(given: Source | Iterable[Source]) -> list[Scan]:
    """Return one scan or several as a list."""
    return [open_scan(cast(Source, one), "scan") for one in _each(given)]


def open_masks(given: Source | Iterable[Source | None]) -> list[Scan | None]:
    """Return one mask or several as a list, in which None stays None."""
    return [None if one is None else open_scan(one, "mask") for one in _each(given)]
