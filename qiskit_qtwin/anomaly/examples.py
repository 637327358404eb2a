"""Training examples: crops of the scans, with made-up defects and surfaces added."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from .pieces import CROP, Piece

_DEFECTS_IN_CROP = 3
_STAMP = 25
_NUM_SHAPES = 400


def _ellipsoid(
    rng: np.random.Generator, radii: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A pore or a crack, and its grey profile, which is anything from Gaussian to sharp."""
    offsets = np.indices((_STAMP,) * 3) - _STAMP // 2 + rng.uniform(-0.5, 0.5, (3, 1, 1, 1))
    if radii is None:
        radii = np.exp(rng.uniform(np.log(1.3), np.log(4)) + rng.normal(0, 0.2, 3))
        if rng.random() < 0.5:
            radii = rng.uniform([0.6, 2.5, 3], [1.5, 6, 8])
    local = np.einsum("ij,j...->i...", Rotation.random(rng=rng).as_matrix(), offsets)
    distance = np.linalg.norm(local / radii[:, None, None, None], axis=0)
    return distance < 1, 0.5 ** (distance ** rng.choice([2, 2, 2, 3, 6]))


def _known_defects(pieces: list[Piece]) -> tuple[list[np.ndarray], list[float]]:
    """The shape, and the contrast with its surroundings, of each known defect."""
    shapes, contrasts = [], []
    for piece in pieces:
        labels, _ = ndimage.label(piece.mask & piece.trained, np.ones((3, 3, 3)))
        for index, box in enumerate(ndimage.find_objects(labels)[:_NUM_SHAPES], start=1):
            around = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in box)
            own, voxels = labels[around] == index, piece.voxels[around]
            if 8 <= own.sum() < own.size / 2:
                contrasts.append(voxels[own].mean() - np.median(voxels[~piece.mask[around] | ~own]))
                if max(labels[box].shape) <= _STAMP - 6:
                    spare = [_STAMP - side for side in labels[box].shape]
                    shapes.append(
                        np.pad(labels[box] == index, [(s // 2, s - s // 2) for s in spare])
                    )
    return shapes, contrasts


class Examples:
    """An endless source of crops. Made-up defects take after the masked ones, if there are any."""

    def __init__(self, pieces: list[Piece], rng: np.random.Generator) -> None:
        self._pieces, self._rng = pieces, rng
        known, self._contrasts = _known_defects(pieces)
        shapes = [_ellipsoid(rng) for _ in range(_NUM_SHAPES)]
        for index in rng.integers(len(known) or 1, size=min(4 * len(known), _NUM_SHAPES // 2)):
            shapes.append(
                (known[index], ndimage.gaussian_filter(1.0 * known[index], rng.uniform(0.6, 1.5)))
            )
        self._stamps = [
            (shape, (profile / profile[shape].mean()).astype(np.float32))
            for shape, profile in shapes
            if shape.any()
        ]
        # A wide void looks much like a surface, so it needs examples of its own.
        self._voids = []
        for radius in np.linspace(5, 10, 40):
            shape, _ = _ellipsoid(rng, radius * rng.uniform(0.8, 1.1, 3))
            self._voids.append((shape, ndimage.gaussian_filter(shape.astype(np.float32), 0.8)))
        self._sites = self._pick_sites([p.material & p.trained for p in pieces])
        self._defects = self._pick_sites([p.mask & p.trained for p in pieces])

    def _pick_sites(self, allowed: list[np.ndarray]) -> np.ndarray:
        """Rows of (piece, z, y, x), at most about 200,000."""
        share = 200_000 / max(sum(map(np.count_nonzero, allowed)), 1)
        sites = []
        for index, where in enumerate(allowed):
            flat = np.flatnonzero(where)
            flat = flat[self._rng.random(len(flat)) < share]
            sites.append(np.c_[np.full(len(flat), index), *np.unravel_index(flat, where.shape)])
        return np.concatenate(sites)

    def _contrast(self) -> float:
        rng = self._rng
        if self._contrasts:
            return self._contrasts[rng.integers(len(self._contrasts))] * rng.uniform(0.7, 1.3)
        return np.exp(rng.uniform(0, np.log(8))) * rng.choice([-1, -1, -1, 1])

    def add_defects(
        self, voxels: np.ndarray, mask: np.ndarray, material: np.ndarray, count: int
    ) -> None:
        """Add up to ``count`` made-up defects to ``voxels`` and ``mask``."""
        rng = self._rng
        for centre in rng.integers(voxels.shape, size=(count, 3)):
            if not material[tuple(centre)]:
                continue
            order, flips = rng.permutation(3), tuple(np.flatnonzero(rng.random(3) < 0.5).tolist())
            low = centre - _STAMP // 2
            start, stop = np.maximum(low, 0), np.minimum(low + _STAMP, voxels.shape)
            target, source = (
                tuple(map(slice, start, stop)),
                tuple(map(slice, start - low, stop - low)),
            )
            void = rng.random() < 0.1  # However faint the known defects, a void must be found too.
            stamps = self._voids if void and rng.random() < 0.15 else self._stamps
            stamp = stamps[rng.integers(len(stamps))]
            shape, profile = (np.flip(part.transpose(order), flips)[source] for part in stamp)
            contrast = -rng.uniform(6, 25) if void else self._contrast()
            voxels[target] += contrast * profile * material[target]
            mask[target] |= shape & material[target]

    def _add_surface(self, voxels: np.ndarray) -> np.ndarray:
        """Turn one side of a large sphere to air, and return the share of material that is left."""
        rng = self._rng
        radius, direction = rng.uniform(15, 80), rng.normal(size=3)
        centre = rng.uniform(0, CROP, 3) + radius * direction / np.linalg.norm(direction)
        z, y, x = (np.square(np.arange(CROP, dtype=np.float32) - np.float32(c)) for c in centre)
        depth = np.sqrt(z[:, None, None] + y[:, None] + x) - radius
        solid = (0.5 + depth * rng.choice([-1, 1]) / rng.uniform(1, 3)).clip(0, 1)
        noise = rng.uniform(0, 1.2) * rng.standard_normal(voxels.shape, np.float32)
        voxels += (1 - solid) * (noise - rng.uniform(4, 30) - voxels)
        return solid

    def _one(self) -> np.ndarray:
        rng = self._rng
        sites = self._defects if len(self._defects) and rng.random() < 0.15 else self._sites
        index, *site = sites[rng.integers(len(sites))]
        piece = self._pieces[index]
        start = (site - rng.integers(CROP, size=3)).clip(0, np.subtract(piece.voxels.shape, CROP))
        box = tuple(map(slice, start, start + CROP))
        clean, known, material = piece.voxels[box].copy(), piece.mask[box], piece.material[box]
        if rng.random() < 0.06 and material.all():
            solid = self._add_surface(clean)
            known, material = known & (solid > 0.5), solid == 1
        voxels, mask = clean.copy(), known.copy()
        self.add_defects(voxels, mask, material, rng.poisson(_DEFECTS_IN_CROP))
        gain, offset = rng.uniform(0.85, 1.15), rng.normal(0, 0.15)
        example = np.stack(
            [voxels * gain + offset, clean * gain + offset, mask, known, piece.trained[box]],
            dtype=np.float32,
        )
        return np.flip(example, tuple(1 + np.flatnonzero(rng.random(3) < 0.5)))

    def batch(self, size: int) -> np.ndarray:
        """Shape (5, size, 1, 32, 32, 32).

        The five are the crop; the crop without its made-up defects; the mask of all defects; that
        of the real ones; and where the network may learn.
        """
        return np.stack([self._one() for _ in range(size)], axis=1)[:, :, None]
