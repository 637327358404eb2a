"""The result of inspecting a scan."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..io.volumes import Geometry, RawFile, Volume
from .blocks import Box
from .model.grey import GreyScale
from .segmentation.shading import CELL

__all__ = ["CELL", "LABELS", "SCORES", "Inspection"]

SCORES = "scores.nrrd"
LABELS = "labels.nrrd"
HIGHEST_SCORE = 255
"""What a probability of 1 is stored as on disk."""


@dataclass(frozen=True, eq=False)
class Inspection:
    """What was found in a scan.

    Args:
        defects: A row for each finding, numbered from 1: flagged ones first, then the longest.
            Without a voxel size, the columns in millimetres are NaN.
        labels: In the scan's shape, the number of the defect at each voxel, or 0. For a run with a
            folder, and for a large scan, they stay on disk and are read when sliced.
        voxel_scores: From 0 to 1, in the scan's shape; on disk, as 8 bits, when the labels are.
        probability: For each 16³ block, from voxel 0 on, the chance that it holds a defect. That is
            its highest voxel score.
        uncertainty: The standard deviation of that chance over the draws of the weights.
        flagged: Whether the probability reaches the detector's threshold.
        raw_probability: The network's own probability, before calibration.
        geometry: The scan's voxel size and orientation.
        material: For each cell of 4³ voxels, how many belong to the part or to its defects.
        uninspected: How many of those are in walls too thin to inspect, or are hidden by NaN.
        excluded_share: The share of the part that lies outside the region to inspect. Every other
            figure is for the part within that region.
        air_share: The share of the scan that was taken for air outside the part.
        doubts: A sentence for each thing that only the part's drawing could tell from a gross
            defect, such as a layer of another density. Any of them asks for a review.
        grey: The level and the noise of the lightest material.
        grey_window: The grey values to draw as black and as white.
    """

    defects: pd.DataFrame
    labels: np.ndarray | Volume
    voxel_scores: np.ndarray | Volume
    probability: np.ndarray
    uncertainty: np.ndarray
    flagged: np.ndarray
    raw_probability: np.ndarray
    geometry: Geometry
    material: np.ndarray
    uninspected: np.ndarray
    excluded_share: float
    air_share: float
    doubts: list[str]
    grey: GreyScale
    grey_window: tuple[float, float]

    @property
    def shape(self) -> tuple[int, ...]:
        """The scan's shape."""
        return self.labels.shape

    @property
    def part_voxels(self) -> float:
        """The volume of the part with its defects, in voxels."""
        return float(self.material.sum())

    @property
    def part_volume_mm3(self) -> float:
        """The volume of the part with its defects, or NaN without a voxel size."""
        return self.part_voxels * (self.geometry.voxel_volume or np.nan)

    @property
    def porosity(self) -> float:
        """The volume of the flagged pores and cracks, as a share of the part's."""
        voids = self.defects.flagged & (self.defects.kind != "inclusion")
        return float(self.defects.voxels[voids].sum()) / self.part_voxels

    @property
    def uninspected_share(self) -> float:
        """The share of the part that could not be inspected."""
        return float(self.uninspected.sum()) / self.part_voxels

    def moved_to(self, folder: Path) -> Self:
        """Return this result for after the files of its labels and scores have been moved.

        Args:
            folder: Where ``labels.nrrd`` and ``scores.nrrd`` now are.

        Returns:
            A copy that reads them from there.
        """
        return replace(
            self,
            labels=labels_on_disk(folder, self.shape, self.labels.dtype, self.geometry),
            voxel_scores=scores_on_disk(folder, self.shape, self.geometry),
        )


def _voxels_of_nrrd(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> RawFile:
    header_bytes = path.stat().st_size - int(np.prod(shape)) * dtype.itemsize
    return RawFile(path.resolve(), shape, dtype, header_bytes)


def labels_on_disk(
    folder: Path, shape: tuple[int, ...], dtype: np.dtype, geometry: Geometry
) -> Volume:
    """Return the labels that a run left in ``folder``."""
    file = _voxels_of_nrrd(folder / LABELS, shape, dtype)
    return Volume(str(file.path), shape, dtype, file, geometry)


def scores_on_disk(folder: Path, shape: tuple[int, ...], geometry: Geometry) -> Volume:
    """Return the voxel scores that a run left in ``folder``."""
    file = _voxels_of_nrrd(folder / SCORES, shape, np.dtype(np.uint8))
    return Volume(str(file.path), shape, np.dtype(np.float32), partial(_as_shares, file), geometry)


def _as_shares(file: RawFile, box: Box) -> np.ndarray:
    return file(box) / np.float32(HIGHEST_SCORE)
