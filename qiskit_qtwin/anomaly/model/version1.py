"""Scoring with a detector from a format 1 file, whose network reads the scan's own grey scale."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy import ndimage

from ...nn.devices import device_of
from ..blocks import BLOCK, by_block, pad_to_blocks
from .grey import AIR, GreyScale
from .networks import NetworkConfig
from .scoring import Scorer, Scores

VERSION_1_NETWORK = NetworkConfig(
    fine_filters=16,
    fine_layers=0,
    coarse_filters=24,
    coarse_layers=2,
    decoder_kernel=3,
    reads_grey=True,
)
_DARK = 0.6  # Of the way from the material's level to the air's.
_WIDEST_CUT_PORE = 12  # In voxels. Air this small at one face is a cut pore.
_AIR_RIM = 2  # Voxels around open air that are cleared with it.
_NO_DEFECT = -12.0  # A logit: a probability of six in a million.


@dataclass(frozen=True)
class Version1Scorer(Scorer):
    """Averages all draws over the whole tile, and overrules the network in open air."""

    grey: GreyScale

    @property
    def outline_threshold(self) -> float:
        """No voxel counts for lying near a defect."""
        return 1.0

    def score(self, voxels: np.ndarray, deviation: np.ndarray, inspected: np.ndarray) -> Scores:
        """Score a tile from its ``voxels``; see ``Scorer.score``."""
        scaled = self.grey.apply(voxels)
        scan = 3 * torch.asinh(torch.from_numpy(pad_to_blocks(scaled, 0)).clamp(min=AIR) / 3)
        scan = scan.to(device_of(self.posterior))
        own = tuple(map(slice, scaled.shape))
        logits = np.empty((self.posterior.count_draws(self.samples), *scaled.shape), np.float32)
        for draw in range(len(logits)):
            with self._drawn(draw) as network:
                logits[draw] = network.logits(scan[None, None])[0, 0].numpy(force=True)[own]
        _overrule_in_air(logits, scaled < _DARK * self.grey.air, inspected)
        highest = np.array([by_block(draw, np.max, -np.inf) for draw in logits])
        spread = self.calibration.probability(highest).std(axis=0)
        blocks = np.ix_(*(np.arange(size) // BLOCK for size in scaled.shape))
        return Scores(self.calibration.probability(logits.mean(axis=0)), spread[blocks])


def _grown(mask: np.ndarray, voxels: int) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * voxels + 1)


def _overrule_in_air(logits: np.ndarray, dark: np.ndarray, inspected: np.ndarray) -> None:
    """Clear each draw's ``logits`` in open air and its rim, and fill them in across wide voids.

    The network sees only the wall of a wide void, so the inside takes the wall's upper quartile.
    """
    if not dark.any():
        return
    labels, count = ndimage.label(dark)
    faces_reached = np.zeros(count + 1, int)
    for axis, end in product(range(3), (0, -1)):
        faces_reached[np.unique(labels.take(end, axis))] += 1
    is_open = np.zeros(count + 1, bool)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        own = labels[box] == label
        if max(own.shape) <= _WIDEST_CUT_PORE:
            is_open[label] = faces_reached[label] > 1
        elif faces_reached[label] and inspected[box][own].mean() < 0.9:
            is_open[label] = True
        elif (wall := own & _grown(~own, 1)).any():
            inside = logits[:, *box]
            level = np.quantile(inside[:, wall], 0.75, axis=1)[:, None, None, None]
            np.maximum(inside, level, out=inside, where=own)
    np.copyto(logits, _NO_DEFECT, where=_grown(is_open[labels], _AIR_RIM))
