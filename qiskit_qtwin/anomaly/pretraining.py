"""The recipe of the pretrained detector: ``python -m qiskit_qtwin.anomaly.pretraining [FILE]``."""

import sys

import numpy as np

from ..nn.progress import progress_bars
from ..nn.training import one_thread, seeded
from .blocks import BLOCK, by_block
from .calibration import Calibration, alarm_level
from .detector import PRETRAINED_FILE, AnomalyDetector
from .examples import Examples
from .fitting import build_posterior, train_posterior
from .held_out import FALSE_CALLS_PER_BLOCK
from .networks import NetworkConfig
from .scoring import Scorer
from .simulated import simulated_pieces

STEPS = 16_000
PARTS = 240
_SIDE = 64
_DEFECTS_IN_PART = 1.5


def pretrain(steps: int = STEPS, parts: int = PARTS, verbose: bool = False) -> AnomalyDetector:
    """Train the default detector from random weights on varied simulated parts.

    Args:
        steps: Training steps.
        parts: How many parts to train on. As many sound ones set the level of a call.
        verbose: Whether to show progress bars.
    """
    config = NetworkConfig()
    pieces = simulated_pieces(parts, _SIDE, _DEFECTS_IN_PART, seed=1)
    examples = Examples(pieces, np.random.default_rng(0))
    detector = AnomalyDetector()
    with seeded(0), one_thread(), progress_bars(verbose) as stages:
        posterior = build_posterior(detector.architecture, detector.method, config)
        train_posterior(posterior, examples, steps=steps, start=None, stages=stages)

    scorer = Scorer(posterior, detector.samples, Calibration())
    highest = []
    for piece in simulated_pieces(parts, _SIDE, defects=0, seed=2):
        logits = np.where(piece.inspected, scorer.logits(piece.deviation), -np.inf)
        filled = by_block(piece.inspected, np.sum, False) > BLOCK**3 / 8
        highest.append(by_block(logits, np.max, -np.inf)[filled])
    level = alarm_level(np.concatenate(highest), FALSE_CALLS_PER_BLOCK, all_good=True)
    detector.posterior_ = posterior
    detector.network_config_ = config
    detector.voids_are_defects_ = True
    detector.calibration_ = Calibration(intercept=-level)
    return detector


if __name__ == "__main__":
    pretrain(verbose=sys.stderr.isatty()).save(sys.argv[1] if sys.argv[1:] else PRETRAINED_FILE)
