"""The grey scale that detectors of format version 1 read."""

import numpy as np
import pytest

from qiskit_qtwin.anomaly.model.grey import measure_grey


def test_a_little_air_is_still_air():
    scan = np.random.default_rng(0).normal(size=(64, 64, 64)) + np.linspace(-3, 3, 64)
    assert measure_grey(scan).air == -np.inf
    scan[:8, :8, :8] -= 30
    assert measure_grey(scan).air < -10


def test_a_flat_face_that_cuts_the_cells_does_not_widen_the_spread():
    scan = np.random.default_rng(0).normal(size=(48, 48, 48))
    scan[:, :6] -= 20
    assert measure_grey(scan)[:2] == pytest.approx((0, 1), abs=0.05)
