"""Training a detector's posterior, and calibrating it on blocks it did not learn from."""

import math
from itertools import product
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ..nn import Posterior, bayesian
from ..nn.training import Progress
from .blocks import BLOCK, by_block
from .calibration import Calibration, alarm_level, fit_platt
from .examples import Examples
from .networks import build_network, compress
from .pieces import Piece
from .tiles import Scorer
from .version1 import VERSION_1_NETWORK

METHODS: dict[str, tuple[str, dict[str, float]]] = {
    "point": ("point", {}),
    "bayesian": ("mean_field", {"initial_std": 0.005}),
    "dropout": ("dropout", {"rate": 0.05}),
    "ensemble": ("ensemble", {"size": 3}),
}
_CROPS = 3
# Made-up defects multiply the data, so the likelihood counts this many times against the prior.
_TEMPERING = 30
_FEWEST_DEFECTIVE = 4
# The share of defective blocks that probabilities assume when there are no real ones to count.
_ASSUMED_SHARE = 0.1


def build_posterior(architecture: str, method: str) -> Posterior:
    """An untrained model."""
    name, options = METHODS[method]
    return bayesian(build_network(architecture, VERSION_1_NETWORK).float(), name, **options)


def _cell_maxima(values: Tensor) -> Tensor:
    return values.view(-1, 4, 8, 4, 8, 4, 8).amax(2).amax(3).amax(4)


def train_posterior(
    posterior: Posterior, examples: Examples, voxels: int, steps: int, progress: Progress | None
) -> None:
    """Learn to remove the made-up defects, and to mark both them and the masked ones."""

    def batch_loss(network: nn.Module) -> Tensor:
        scans, clean, mask, known, trained = torch.from_numpy(examples.batch(_CROPS))
        scans, clean = compress(scans), compress(clean)
        residual, logits = network(scans).contiguous().split(1, dim=1)
        rebuilt = ((scans - residual - clean).square() * (1 - known) * trained).mean()
        marked = cross_entropy(logits, mask, trained)
        # A block's verdict rests on its highest voxel, so that is trained too.
        cells = cross_entropy(
            _cell_maxima(logits), _cell_maxima(mask), 1 - _cell_maxima(1 - trained)
        )
        return _TEMPERING * (marked + rebuilt / 3 + cells / 5)

    posterior.optimise(
        batch_loss,
        voxels,
        steps=steps,
        lr=cast(float, posterior.model.learning_rate),
        progress=progress,
    )


def _held_out_blocks(piece: Piece, logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Rows of (highest logit, defective, weight) on the grid and on its shifts by half a block."""
    rows = []
    for shift in product((0, BLOCK // 2), repeat=3):
        box = tuple(slice(start, None) for start in shift)
        held = ~by_block(piece.trained[box], np.any, True) & by_block(
            (piece.real & piece.material)[box], np.any, False
        )
        highest = by_block(np.where(piece.real, logits, -np.inf)[box], np.max, -np.inf)
        rows.append(np.c_[highest[held], by_block((mask & piece.real)[box], np.any, False)[held]])
    blocks = np.concatenate(rows)
    return np.c_[blocks, np.full(len(blocks), len(rows[0]) / max(len(blocks), 1))]


def calibrate(
    scorer: Scorer, pieces: list[Piece], examples: Examples, rate: float | None, masked: bool
) -> Calibration:
    """Platt scaling on the held-out blocks, with made-up defects if they have too few real ones."""
    blocks = np.concatenate(
        [_held_out_blocks(p, scorer.mean_logits(p.voxels, p.air), p.mask) for p in pieces]
    )
    good = blocks[blocks[:, 1] == 0]
    if not len(good):
        raise ValueError("No held-out block is free of defects, so nothing says what is normal.")
    if blocks[:, 1] @ blocks[:, 2] < _FEWEST_DEFECTIVE:
        made_up = []
        for piece in pieces:
            voxels, mask = piece.voxels.copy(), np.zeros_like(piece.mask)
            examples.add_defects(
                voxels, mask, piece.material, math.ceil(voxels.size / BLOCK**3 / 2)
            )
            made_up.append(_held_out_blocks(piece, scorer.mean_logits(voxels, piece.air), mask))
        bad = np.concatenate([rows[rows[:, 1] == 1] for rows in made_up])
        bad[:, 2] = good[:, 2].sum() * _ASSUMED_SHARE / (1 - _ASSUMED_SHARE) / max(len(bad), 1)
        normal = good[:, 0] <= alarm_level(good[:, 0], 1e-3, all_good=masked)
        blocks = np.concatenate([good[normal], bad])
    calibration = fit_platt(*blocks.T)
    if rate is None:
        return calibration
    level = alarm_level(good[:, 0], rate, all_good=masked)
    return calibration._replace(threshold=float(calibration.probability(np.array(level))))
