"""Calibrating a trained network on the blocks that it did not learn from."""

import math
from itertools import product

import numpy as np
import pandas as pd
from scipy import ndimage

from ..blocks import BLOCK, block_labels, by_block
from ..model.calibration import Calibration, alarm_level, fit_platt
from ..model.scoring import Scorer
from .examples import Examples
from .subvolumes import Subvolume

FALSE_CALLS_PER_BLOCK = 1e-3
"""The most sound blocks that a model without masked defects calls, on its hardest material."""
_FEWEST_DEFECTIVE = 4  # Held-out blocks; fewer cannot fix the two numbers of Platt scaling.
_DEFECT_RIM = 3  # How far from a plain defect, in voxels, the network still answers to it.
# The share of defective blocks that probabilities assume when there are no real ones to count.
_ASSUMED_SHARE = 0.1
# A few clean scans say little about the rings and surfaces of the next, which reach this logit.
_LEAST_ALARM_LEVEL = 2.0


def _held_out_blocks(subvolume: Subvolume, logits: np.ndarray, mask: np.ndarray) -> pd.DataFrame:
    """Return a row for each block, on the grid and on its shifts by half a block."""
    logits = np.where(subvolume.inspected, logits, -np.inf)
    grids = []
    for shift in product((0, BLOCK // 2), repeat=3):
        box = tuple(slice(start, None) for start in shift)
        highest = by_block(logits[box], np.max, -np.inf)
        held = ~by_block(subvolume.trained[box], np.any, True) & np.isfinite(highest)
        defective = by_block(mask[box], np.any, False)
        grids.append(pd.DataFrame({"logit": highest[held], "defective": defective[held]}))
    blocks = pd.concat(grids)
    # The grids overlap, so all together weigh as much as one.
    return blocks.assign(weight=len(grids[0]) / max(len(blocks), 1))


def _fit_blocks(blocks: pd.DataFrame) -> Calibration:
    return fit_platt(
        logits=blocks.logit.to_numpy(float),
        labels=blocks.defective.to_numpy(float),
        weights=blocks.weight.to_numpy(),
    )


def _made_up_blocks(
    scorer: Scorer, subvolumes: list[Subvolume], examples: Examples
) -> pd.DataFrame:
    tables = []
    for subvolume in subvolumes:
        deviation = subvolume.deviation.copy()
        mask = np.zeros_like(subvolume.mask)
        examples.add_defects(
            deviation, mask, subvolume.inspected, math.ceil(mask.size / BLOCK**3 / 2)
        )
        tables.append(_held_out_blocks(subvolume, scorer.logits(deviation), mask))
    return pd.concat(tables).query("defective")


def _real_blocks(
    scorer: Scorer, subvolume: Subvolume, rate: float | None, masked: bool
) -> pd.DataFrame:
    logits = scorer.logits(subvolume.deviation)
    if not masked:  # A porous material has no good block, but it has sound voxels between pores.
        logits[ndimage.maximum_filter(subvolume.mask, 2 * _DEFECT_RIM + 1)] = -np.inf
        if rate is None:
            logits[subvolume.unsure] = -np.inf
    return _held_out_blocks(subvolume, logits, subvolume.mask & masked)


def _defective_share(subvolumes: list[Subvolume]) -> float:
    defective = sum(block_labels(subvolume.mask).sum() for subvolume in subvolumes)
    return defective / (
        1 + sum(block_labels(subvolume.inspected).sum() for subvolume in subvolumes)
    )


def calibrate(
    scorer: Scorer,
    subvolumes: list[Subvolume],
    examples: Examples,
    rate: float | None,
    masked: bool,
) -> Calibration:
    """Fit the map from a block's highest logit to its probability, and the threshold for a flag.

    This is Platt scaling, with made-up defects if too few real ones are held out. With neither a
    masked defect nor a ``rate``, probability ½ is put at ``FALSE_CALLS_PER_BLOCK``.

    Args:
        scorer: The trained network.
        subvolumes: The training scans, with their held-out blocks.
        examples: The source of made-up defects.
        rate: The share of good blocks to flag, or None to flag from probability ½.
        masked: Whether the user gave the masks, so that all else is known to be sound.

    Raises:
        ValueError: If no held-out voxel is sound.
    """
    blocks = pd.concat(_real_blocks(scorer, subvolume, rate, masked) for subvolume in subvolumes)
    good = blocks[~blocks.defective]
    if good.empty:
        raise ValueError("No held-out block is free of defects, so nothing says what is normal.")

    def level(share: float) -> float:
        return alarm_level(good.logit.to_numpy(float), share, all_good=masked)

    if blocks.weight[blocks.defective].sum() >= _FEWEST_DEFECTIVE:
        calibration = _fit_blocks(blocks)
    else:
        bad = _made_up_blocks(scorer, subvolumes, examples)
        known_share = _defective_share(subvolumes) if masked else 0
        share = known_share or _ASSUMED_SHARE
        odds = share / (1 - share)
        bad = bad.assign(weight=odds * good.weight.sum() / max(len(bad), 1))
        calibration = _fit_blocks(
            pd.concat([good[good.logit <= level(FALSE_CALLS_PER_BLOCK)], bad])
        )
        if rate is None and not known_share:
            halfway = max(level(FALSE_CALLS_PER_BLOCK), _LEAST_ALARM_LEVEL)
            return calibration._replace(intercept=-calibration.slope * halfway)
    if rate is None:
        return calibration
    return calibration._replace(threshold=float(calibration.probability(np.array(level(rate)))))
