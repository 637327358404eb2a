"""Finished tiles on disk, from which an interrupted inspection resumes."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ... import __version__
from ...io.outputs import atomic_path
from ..inspection import SCORES
from ..segmentation import Part
from .tiles import Tile, TileResult

if TYPE_CHECKING:
    from dask.array import Array as DaskArray


class SavedTiles:
    """Keeps each tile's blocks and candidates under a checksum of all that they depend on.

    Its voxel scores are not kept here: they are in the score volume before the tile is saved.

    Args:
        folder: A private working folder.
        run_name: Names the model and the score volume's header.
    """

    def __init__(self, folder: Path, run_name: str) -> None:
        self._folder = folder
        self._run_name = run_name
        self._unsaved: dict[int, str] = {}

    def _path(self, tile: Tile) -> Path:
        return self._folder / f"tile-{tile.number}.npz"

    def start(self, part: Part) -> None:
        """Clear the folder if it holds the work of another model, or of another segmentation."""
        units = [material.unit for material in part.materials]
        digest = hashlib.sha256(f"{__version__}{self._run_name}{part.levels}{units}".encode())
        for mask in (part.body, part.inspected, part.voids, part.doubtful):
            digest.update(mask.words.data)
        for material in part.materials:
            digest.update(material.zone.words.data)
            digest.update(material.shading.data)
        record = self._folder / "run.txt"
        if not record.exists() or record.read_text() != digest.hexdigest():
            for path in (*self._folder.glob("tile-*.npz"), self._folder / SCORES):
                path.unlink(missing_ok=True)
            record.write_text(digest.hexdigest())

    def load(self, tile: Tile, voxels: "np.ndarray | DaskArray") -> TileResult | None:
        """Return a tile's saved result, or None if it is missing or is for other voxels."""
        digest = hashlib.sha256(str(tile).encode())
        # A Dask array's name is a checksum of how it is computed.
        digest.update(voxels.data if isinstance(voxels, np.ndarray) else voxels.name.encode())
        if self._path(tile).exists():
            with np.load(self._path(tile)) as saved:
                if saved["checksum"] == digest.hexdigest():
                    return TileResult(None, saved["blocks"], saved["candidates"])
            self._path(tile).unlink()
        self._unsaved[tile.number] = digest.hexdigest()
        return None

    def save(self, tile: Tile, result: TileResult) -> None:
        """Save the result of a tile that ``load`` did not find."""
        with atomic_path(self._path(tile)) as draft:
            checksum = self._unsaved.pop(tile.number)
            np.savez(draft, checksum=checksum, blocks=result.blocks, candidates=result.candidates)
