"""A model saved by any release keeps opening, whole. Never write these files again."""

from pathlib import Path

import numpy as np
import pytest

from qiskit_qtwin.anomaly import AnomalyDetector
from qiskit_qtwin.twin import QMLPRegressor

MODELS = Path(__file__).parent / "models"


@pytest.mark.parametrize("name", ["twin-default-1", "twin-poly_spd_hs-1", "twin-default-2"])
def test_twins(name):
    twin, saved = QMLPRegressor.load(MODELS / f"{name}.qtwin"), np.load(MODELS / f"{name}.npz")
    assessed = twin.assess(saved["readings"], 0.9)
    for part in ("field", "half_width", "unusual"):
        np.testing.assert_allclose(getattr(assessed, part), saved[part], rtol=1e-6, atol=1e-12)
    assert (twin.channel_labels()[0], twin.units_["S1_x"]) == ("S1_x", "rad")
    assert twin.mesh_.points.shape == (2, 3)


@pytest.mark.parametrize("name", ["scan-1", "scan-2"])
def test_detector(name):
    saved = np.load(MODELS / f"{name}.npz")
    found = AnomalyDetector.load(MODELS / f"{name}.qtwin").inspect(saved["volume"])
    np.testing.assert_allclose(found.probability, saved["probability"], atol=0.02)
    np.testing.assert_array_equal(found.flagged, saved["flagged"])
