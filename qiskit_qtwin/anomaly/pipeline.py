"""An inspection from end to end: segment the part, score voxels, label defects, measure them."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..io.output_folder import output_folder
from ..io.volumes import Geometry, Volume, create_nrrd
from ..nn.training import Progress
from .blocks import Box, grid_box, grid_shape
from .defects import LISTED, DefectCollector
from .inspection import HIGHEST_SCORE, LABELS, SCORES, Inspection, labels_on_disk, scores_on_disk
from .model.scoring import Scorer
from .segmentation import Part, segment_part
from .segmentation.slabs import Scan
from .tiling.cluster import Job, readable, run_jobs
from .tiling.saved_tiles import SavedTiles
from .tiling.tiles import TileResult, Tiling, empty_result, inspect_tile

if TYPE_CHECKING:
    from distributed import Client

VOXELS_IN_MEMORY = 1 << 26
"""The scores and labels of a larger scan go to a temporary folder."""


@dataclass(frozen=True)
class Pipeline:
    """One scan and how to inspect it.

    Attributes:
        scorer: Scores the tiles.
        scan: The voxels.
        geometry: Their size and orientation.
        region: Non-zero where the part is to be inspected; None for all of it.
        client: The Dask cluster to score tiles on; None for this process.
        progress: Is told how many tiles are done.
    """

    scorer: Scorer
    scan: Scan
    geometry: Geometry
    region: Scan | None = None
    client: "Client | None" = None
    progress: Progress | None = None

    def run(self) -> Inspection:
        """Inspect the scan, and leave nothing behind once the result is let go."""
        if math.prod(self.scan.shape) <= VOXELS_IN_MEMORY:
            return self._inspect(None, None)
        scratch = Path(tempfile.mkdtemp(prefix="qtwin-"))
        try:
            found = self._inspect(scratch, None)
        except BaseException:
            shutil.rmtree(scratch)
            raise
        for volume, name in ((found.labels, LABELS), (found.voxel_scores, SCORES)):
            weakref.finalize(volume, _remove_scratch_file, scratch / name)
        return found

    def run_in_folder(self, folder: Path, model_name: str) -> Inspection:
        """Inspect the scan into ``folder``, from where a run of the same model was interrupted."""
        inputs = [given.source for given in (self.scan, self.region) if isinstance(given, Volume)]
        with output_folder(folder, (SCORES, LABELS), inputs) as work:
            saved = SavedTiles(work, f"{model_name}{self.scan.shape}{self.geometry}")
            found = self._inspect(work, saved)
        return found.moved_to(folder)

    def _jobs(
        self, part: Part, tiling: Tiling, saved: SavedTiles | None
    ) -> Iterator[Job | TileResult]:
        for tile in tiling.tiles:
            if not part.body[tile.core].any():
                yield empty_result(tile)
                continue
            crop = part.crop(tile.context)
            voxels = self.scan[tile.context]
            if not (self.client and hasattr(voxels, "dask")):
                voxels = np.ascontiguousarray(voxels)
            known = saved.load(tile, voxels) if saved else None
            yield known or Job(
                partial(inspect_tile, scorer=self.scorer, crop=crop, tile=tile), voxels
            )

    def _inspect(self, folder: Path | None, saved: SavedTiles | None) -> Inspection:
        shape = tuple(self.scan.shape)
        threshold = self.scorer.threshold
        region = None if self.region is None else readable(self.region, self.client)
        part = segment_part(readable(self.scan, self.client), region)
        tiling = Tiling(shape)
        collector = DefectCollector(part, self.geometry, min(LISTED, threshold), tiling.tile_at)
        if saved:
            saved.start(part)
        scores = _Output(
            folder and folder / SCORES, shape, np.uint8 if folder else np.float32, self.geometry
        )
        blocks = np.zeros((2, *grid_shape(shape)), np.float32)
        results = run_jobs(self._jobs(part, tiling, saved), self.client)
        for tile, result in zip(tiling.tiles, results, strict=True):
            if result.scores is not None:
                stored = np.rint(HIGHEST_SCORE * result.scores) if folder else result.scores
                scores.write(tile.core, stored)
                if saved:
                    saved.save(tile, result)
            blocks[:, *grid_box(tile.core)] = result.blocks
            collector.add(result.candidates, tile.number)
            if self.progress:
                self.progress(tile.number + 1, len(tiling.tiles))

        defects = collector.table(threshold)
        label_type = np.dtype(np.uint16 if len(defects) < 1 << 16 else np.uint32)
        if folder:
            (folder / LABELS).unlink(missing_ok=True)
        labels = _Output(folder and folder / LABELS, shape, label_type.type, self.geometry)
        for box, slab in collector.label_slabs(label_type):
            labels.write(box, slab)
        probability, uncertainty = blocks
        return Inspection(
            defects=defects,
            labels=labels_on_disk(folder, shape, label_type, self.geometry)
            if folder
            else labels.array,
            voxel_scores=scores_on_disk(folder, shape, self.geometry) if folder else scores.array,
            probability=probability,
            uncertainty=uncertainty,
            flagged=probability >= threshold,
            raw_probability=self.scorer.raw_probability(probability),
            geometry=self.geometry,
            material=part.body.cell_counts(),
            uninspected=part.uninspected,
            excluded_share=part.excluded_share,
            air_share=part.air_share,
            doubts=part.doubts,
            grey=part.grey,
            grey_window=part.grey_window,
        )


class _Output:
    """A volume of zeros to fill in: an array, or the NRRD file at ``path``."""

    def __init__(
        self, path: Path | None, shape: tuple[int, ...], dtype: type, geometry: Geometry
    ) -> None:
        self._file = create_nrrd(path, shape, geometry, dtype=dtype) if path else None
        self.array: np.ndarray = np.zeros(0 if path else shape, dtype)

    def write(self, box: Box, values: np.ndarray) -> None:
        if self._file:
            self._file.write(box, values)
        else:
            self.array[box] = values


def _remove_scratch_file(path: Path) -> None:
    path.unlink(missing_ok=True)
    if path.parent.exists() and not any(path.parent.iterdir()):
        path.parent.rmdir()
