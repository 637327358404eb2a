"""Inspecting a whole scan: here or on a Dask cluster, and from where an earlier run stopped."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..io.outputs import atomic_path
from ..io.volumes import create_nrrd
from ..io.volumes.volume import Geometry, Volume
from ..nn.training import Progress
from . import tiles
from .air import CELL, enclosed_cells
from .blocks import grid_box, grid_shape
from .cluster import Job, current_client, on_cluster
from .defects import defect_table
from .grey import GreyScale, measure_grey
from .tiles import Scorer, Tile

SCORES = "scores.nrrd"


@dataclass(frozen=True, eq=False)
class Inspection:
    """What was found in a scan.

    Attributes:
        probability: For each 16³ block, from voxel 0 on, the chance that it holds a defect.
        uncertainty: The standard deviation of that chance over the draws of the weights.
        flagged: Whether the probability reaches the detector's threshold.
        raw_probability: The network's own probability, before calibration.
        voxel_scores: From 0 to 1, in the scan's shape; a block's probability is its highest. For a
            run with a folder they stay on disk as 8 bits, and are read when sliced.
        defects: A row for each finding: position, size, probability, uncertainty, and whether it
            is flagged or doubtful enough to review. Without a voxel size, millimetres are NaN.
        grey: The scan's grey scale.
    """

    probability: np.ndarray
    uncertainty: np.ndarray
    flagged: np.ndarray
    raw_probability: np.ndarray
    voxel_scores: Any
    defects: pd.DataFrame
    grey: GreyScale


def inspect_volume(
    scorer: Scorer,
    model_name: str,
    volume: Any,
    geometry: Geometry,
    folder: Path | None,
    client: Any,
    progress: Progress | None,
) -> Inspection:
    """Score every tile. With a ``folder``, each is saved as it finishes and never done again."""
    lazy = hasattr(volume, "dask")
    client = current_client() if lazy and client is None else client
    grey, todo = measure_grey(volume), tiles.tiles_of(volume.shape)
    if len(todo) > 1 and grey.air > -np.inf:
        enclosed = enclosed_cells(volume, grey, (tile.core for tile in todo))
        todo = [tile._replace(enclosed=enclosed[grid_box(tile.context, CELL)]) for tile in todo]
    scores: Any = (
        create_nrrd(folder / SCORES, volume.shape, geometry)
        if folder
        else np.empty(volume.shape, np.float32)
    )
    draws = scorer.posterior.count_draws(scorer.samples)
    logits, parts = np.empty((draws + 1, *grid_shape(volume.shape)), np.float32), {}

    def place(tile: Tile, blocks: np.ndarray, found: np.ndarray) -> None:
        logits[:, *grid_box(tile.core)] = blocks
        parts[tile.number] = found
        if progress:
            progress(len(parts), len(todo))

    def jobs() -> Iterator[Job]:
        for tile in todo:
            voxels = (
                volume[tile.context]
                if lazy and client
                else np.ascontiguousarray(volume[tile.context])
            )
            name = ""
            if folder:
                content = volume.name.encode() if lazy else voxels.tobytes()
                digest = hashlib.sha256(f"{model_name}{grey}{geometry}{tile.core}".encode())
                digest.update(content)
                digest.update(b"" if tile.enclosed is None else tile.enclosed.tobytes())
                name = digest.hexdigest()
                if (saved := folder / f"tile-{tile.number}.npz").exists():
                    with np.load(saved) as done:
                        if done["name"] == name:
                            place(tile, done["blocks"], done["parts"])
                            continue
                    saved.unlink()
            yield tile, name, voxels

    local = ((job, scorer.score(job[2], grey, job[0])) for job in jobs())
    for (tile, name, _), result in (
        on_cluster(client, scorer.score, grey, jobs()) if client else local
    ):
        if folder:
            scores.write(tile.core, np.rint(255 * result.scores))
            with atomic_path(folder / f"tile-{tile.number}.npz") as draft:
                np.savez(draft, name=name, blocks=result.blocks, parts=result.parts)
        else:
            scores[tile.core] = result.scores
        place(tile, result.blocks, result.parts)

    calibration = scorer.calibration
    chances = calibration.probability(logits)
    table = defect_table(
        np.concatenate([parts[n] for n in sorted(parts)]),
        tiles.SIDE,
        calibration.threshold,
        geometry.spacing,
    )
    if folder:
        scores = scores_on_disk(folder, volume.shape, geometry)
    return Inspection(
        chances[-1],
        chances[:-1].std(axis=0),
        chances[-1] >= calibration.threshold,
        special.expit(logits[-1]),
        scores,
        table,
        grey,
    )


def scores_on_disk(folder: Path, shape: tuple[int, ...], geometry: Geometry) -> Volume:
    """The voxel scores that a run left in ``folder``."""
    file = create_nrrd(folder / SCORES, shape, geometry)
    return Volume(str(file.path), shape, np.dtype(np.float32), partial(_as_shares, file), geometry)


def _as_shares(file: Any, box: tuple[slice, ...]) -> np.ndarray:
    return file(box) / np.float32(255)
