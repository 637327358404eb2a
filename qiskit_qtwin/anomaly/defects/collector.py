"""Gathering the tiles' voxels into measured defects, in memory that does not grow with the scan."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ...io.volumes import Geometry
from ..blocks import Box
from ..segmentation import Part
from ..segmentation.slabs import slabs_of
from .candidates import CORE, VOXEL, skirt_width
from .labelling import label_defects
from .measuring import Measured, measure_defects
from .sparse import MARGIN, index_voxels
from .table import defect_table, unit_metric

BATCH_VOXELS = 2_000_000
"""The defects that are complete are measured, and let go, when this many voxels have come in."""
# A later tile's voxels can touch a defect whose outline ends this far short of that tile.
_REACH = 2 * MARGIN + 3


class DefectCollector:
    """Takes the tiles' ``VOXEL`` records in the order of the tiles, and makes the table and labels.

    Args:
        part: The segmented scan.
        geometry: Its voxel size.
        listed: The probability from which a finding is kept.
        tile_at: Returns the number of the tile at each row of z, y, x. It grows along each axis.
    """

    def __init__(
        self,
        part: Part,
        geometry: Geometry,
        listed: float,
        tile_at: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._part = part
        self._geometry = geometry
        self._listed = listed
        self._tile_at = tile_at
        self._waiting: list[np.ndarray] = []
        self._held_over = 0
        self._measured: list[Measured] = []
        self._runs: list[np.ndarray] = []  # Rows of flat start, length and measured row.
        self._numbers = np.empty(0, int)

    def add(self, voxels: np.ndarray, tile: int) -> None:
        """Take the records of the next tile, with positions in the whole scan."""
        if len(voxels):
            self._waiting.append(voxels)
        if sum(map(len, self._waiting)) > BATCH_VOXELS + 1.5 * self._held_over:
            self._measure_complete(tile)

    def table(self, threshold: float) -> pd.DataFrame:
        """Return the defects, once every tile has been added."""
        if not self._waiting:  # One voxel, which is not listed, gives an empty table its columns.
            self._waiting.append(np.zeros(1, VOXEL))
            self._waiting[0]["flags"] = CORE
        self._measure_complete(np.inf)
        measured = Measured(
            table=np.concatenate([batch.table for batch in self._measured]).view(np.recarray),
            outlines=np.concatenate([batch.outlines for batch in self._measured]),
        )
        table, self._numbers = defect_table(measured, self._part, self._geometry, threshold)
        return table

    def label_slabs(self, dtype: np.dtype) -> Iterator[tuple[Box, np.ndarray]]:
        """Yield the slabs of the label volume that hold a defect, after ``table``."""
        runs = np.concatenate(self._runs)
        starts, lengths, rows = runs[np.argsort(runs[:, 0])].T
        _, height, width = self._part.shape
        for box in slabs_of(self._part.shape):
            first, last = box[0].start * height * width, box[0].stop * height * width
            own = slice(*np.searchsorted(starts, (first, last)))
            if own.start < own.stop:
                before = np.cumsum(lengths[own]) - lengths[own]
                places = np.repeat(starts[own] - first - before, lengths[own])
                labels = np.zeros(last - first, dtype)
                labels[places + np.arange(len(places))] = self._numbers[rows[own]].repeat(
                    lengths[own]
                )
                yield box, labels.reshape(-1, height, width)

    def _measure_complete(self, last_tile: float) -> None:
        """Measure the defects that no later tile can add to, and hold the others over."""
        blur = self._part.levels.blur
        voxels, index = index_voxels(self._waiting)
        self._waiting = []
        labelling = label_defects(voxels, index, skirt_width(blur))
        rows, outlines = measure_defects(
            voxels, index, labelling, unit_metric(self._geometry), blur
        )

        growing = self._tile_at(np.c_[rows.z_stop, rows.y_stop, rows.x_stop] + _REACH) > last_tile
        # How a cluster is split may change as it grows. One that fills the scan cannot wait.
        in_growing_cluster = np.isin(labelling.clusters, labelling.clusters[growing])
        if np.count_nonzero(in_growing_cluster[labelling.labels]) < BATCH_VOXELS:
            growing = in_growing_cluster
        held = voxels[np.r_[growing, False][labelling.labels]]
        self._held_over = len(held)
        if len(held):
            self._waiting.append(held)

        is_air = rows.void_share + rows.doubtful_share > 0
        kept = ~growing & ((rows.probability >= self._listed) | is_air)
        measured_before = sum(len(batch.table) for batch in self._measured)
        self._measured.append(Measured(rows[kept], outlines[kept.repeat(rows.outline_points)]))
        labelled = labelling.is_core & kept[labelling.labels]
        numbers = (measured_before + np.cumsum(kept) - 1)[labelling.labels[labelled]]
        positions = voxels["position"][labelled]
        self._runs.append(_as_runs(positions, labelling.spans[labelled], numbers, self._part.shape))


def _as_runs(
    positions: np.ndarray, spans: np.ndarray, numbers: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Return a row of flat start, length and number for each stretch of voxels along x."""
    flat = np.ravel_multi_index(tuple(positions.T), shape)
    begins = (np.diff(flat, prepend=-2) != 1) | (np.diff(numbers, prepend=-1) != 0)
    firsts = np.flatnonzero(begins | (positions[:, 2] == 0))
    return np.c_[flat[firsts], np.add.reduceat(spans, firsts), numbers[firsts]]
