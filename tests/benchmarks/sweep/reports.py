"""Verdicts and reports."""

from itertools import product

import numpy as np

from qiskit_qtwin.anomaly import AcceptanceRules, AnomalyDetector, inspect_scans
from tests.anomaly.drilled import drilled_block
from tests.benchmarks.sweep.cases import case


def porous_block(pores):
    side = 10 * round(pores ** (1 / 3)) + 8
    places = product(range(8, side - 2, 10), repeat=3)
    return drilled_block((side,) * 3, [(*place, 4) for place in places])


@case("`AcceptanceRules` to a `Verdict`, findings", 8, 216, 2197)
def _(pores):
    found = AnomalyDetector.pretrained().inspect(porous_block(pores), spacing=(0.1,) * 3)
    return lambda: AcceptanceRules(max_length_mm=0.3).judge(found)


@case("`inspect_scans` on one scan, findings", 8, 216, 2197)
def _(pores):
    np.save("scan.npy", porous_block(pores))
    detector = AnomalyDetector.pretrained()
    return lambda: inspect_scans(detector, ["scan.npy"], "found")
