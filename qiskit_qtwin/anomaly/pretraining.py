"""The recipe of the pretrained detector: ``python -m qiskit_qtwin.anomaly.pretraining [FILE]``."""

import sys

import numpy as np

from ..nn.progress import progress_bars
from ..nn.training import one_thread, seeded
from .blocks import BLOCK, by_block
from .detector import PRETRAINED_FILE, AnomalyDetector
from .model.calibration import Calibration
from .model.networks import NetworkConfig
from .model.scoring import Scorer
from .training.examples import Examples
from .training.fitting import build_posterior, train_posterior
from .training.held_out import FALSE_CALLS_PER_BLOCK
from .training.simulated import simulated_subvolumes

STEPS = 8000
PARTS = 200
# The network's logit levels off near 4 for a plain pore. This slope makes that a sure finding.
_SLOPE = 2.0
_SIDE = 64  # Of each simulated part, in voxels.
_DEFECTS_IN_PART = 1.5  # On average.


def pretraining_examples(parts: int = PARTS) -> Examples:
    """Return crops of varied simulated parts, the same on every call."""
    subvolumes = simulated_subvolumes(parts, _SIDE, _DEFECTS_IN_PART, seed=1)
    return Examples(subvolumes, np.random.default_rng(0))


def _level_of_a_call(scorer: Scorer, parts: int) -> float:
    """Return the logit that noise and rings in sound parts seldom reach."""
    highest = []
    for subvolume in simulated_subvolumes(parts, _SIDE, defects=0, seed=2):
        logits = np.where(subvolume.inspected, scorer.logits(subvolume.deviation), -np.inf)
        filled = by_block(subvolume.inspected, np.sum, False) > BLOCK**3 / 2
        highest.append(by_block(logits, np.max, -np.inf)[filled])
    return float(np.quantile(np.concatenate(highest), 1 - FALSE_CALLS_PER_BLOCK))


def pretrain(
    architecture: str = "qcnn", *, steps: int = STEPS, parts: int = PARTS, verbose: bool = False
) -> AnomalyDetector:
    """Train a detector from random weights on varied simulated parts.

    Args:
        architecture: As in ``AnomalyDetector``.
        steps: Training steps.
        parts: How many parts to train on. As many sound ones set the level of a call.
        verbose: Whether to show progress bars.

    Returns:
        The fitted detector.
    """
    config = NetworkConfig()
    examples = pretraining_examples(parts)
    detector = AnomalyDetector(architecture)
    with seeded(0), one_thread(), progress_bars(verbose) as stages:
        posterior = build_posterior(detector.architecture, detector.method, config)
        train_posterior(posterior, examples, steps=steps, start=None, stages=stages)
    level = _level_of_a_call(Scorer(posterior, detector.samples, Calibration()), parts)
    detector.posterior_ = posterior
    detector.network_config_ = config
    detector.voids_are_defects_ = True
    detector.calibration_ = Calibration(slope=_SLOPE, intercept=-_SLOPE * level)
    return detector


if __name__ == "__main__":
    pretrain(verbose=sys.stderr.isatty()).save(sys.argv[1] if sys.argv[1:] else PRETRAINED_FILE)
