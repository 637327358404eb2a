"""The ``anomaly`` package."""

from functools import cache

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve

from qiskit_qtwin import anomaly
from qiskit_qtwin.datasets import make_scans
from tests.benchmarks.sweep.cases import case


@cache
def training_scans():
    return make_scans(2)


@cache
def detector():
    return anomaly.AnomalyDetector.pretrained()


def scan(side, part=0):
    """A simulated scan, or its mask, mirrored or cut to any side."""
    return np.pad(training_scans()[part][0], (0, max(side - 96, 0)), "symmetric")[
        :side, :side, :side
    ]


@case("`AnomalyDetector`.fit on two scans of 96³, steps", 1, 30, 300)
def _(steps):
    return lambda: anomaly.AnomalyDetector(steps=steps).fit(*training_scans())


@case("inspect, for an `Inspection`, side", 17, 111, 239)
def _(side):
    volume = scan(side)
    return lambda: detector().inspect(volume)


@case("`inspect_to_folder`, side", 17, 111, 239)
def _(side):
    volume = scan(side)
    return lambda: anomaly.inspect_to_folder(detector(), volume, "found")


@case("`GreyRule`, side", 17, 111, 239)
def _(side):
    rule, volume = anomaly.GreyRule().fit(*training_scans()), scan(side)
    return lambda: rule.probability(volume)


@case("`block_labels`, side", 17, 111, 239)
def _(side):
    mask = scan(side, 1)
    return lambda: anomaly.block_labels(mask)


@case("`block_metrics`, `reliability`, blocks", 100, 100_000, 1_000_000, peer="scikit-learn")
def _(blocks):
    chance, draw = np.random.default_rng(0).random((2, blocks))
    pair = draw < chance, chance

    def stock():
        for score in (metrics.roc_auc_score, metrics.brier_score_loss, calibration_curve):
            score(*pair)
        metrics.precision_recall_fscore_support(pair[0], chance > 0.5)

    return lambda: anomaly.block_metrics(*pair), stock


@case("`make_scans`, side", 32, 96, 207)
def _(side):
    return lambda: make_scans(1, side=side)
