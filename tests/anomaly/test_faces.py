"""Defects and false alarms at the faces of a scan and of its tiles."""

import numpy as np
import pytest
from scipy import ndimage

from qiskit_qtwin.anomaly import AnomalyDetector
from qiskit_qtwin.anomaly.blocks import by_block
from qiskit_qtwin.anomaly.tiling import tiles
from qiskit_qtwin.datasets import make_scans


@pytest.fixture(scope="module")
def detector():
    return AnomalyDetector.pretrained()


def test_a_pore_in_an_edge_block_is_found(detector):
    volume = make_scans(1, defects=0, seed=1)[0][0][9:68, 20:75, 25:63].T.astype(float)
    assert not detector.inspect(volume).flagged.any()
    pore = (
        np.linalg.norm(np.moveaxis(np.indices(volume.shape), 0, -1) - (20, 30, 53), axis=-1) < 2.6
    )
    volume[pore] -= 7000
    found = detector.inspect(volume, spacing=(0.1, 0.2, 0.3))
    assert found.probability.shape == (3, 4, 4)
    assert found.flagged[1, 1, 3]
    np.testing.assert_allclose(
        found.probability, by_block(found.voxel_scores, np.max, 0), atol=1e-6
    )
    (defect,) = found.defects.query("flagged").itertuples()
    assert (defect.z_mm, defect.y_mm, defect.x_mm) == pytest.approx((2, 6, 15.9), abs=0.25)
    volume[pore] = 10_000
    for width in (59, 54):  # The second cuts the void in half.
        assert detector.inspect(volume[..., :width]).probability[1, 1, 3] > 0.9


def test_far_faces_that_cut_a_block_raise_few_false_alarms(detector):
    alarms = 0
    for volume in make_scans(10, defects=0, seed=8)[0]:
        found = detector.inspect(volume[:75, :85, :89]).defects.query("flagged")
        alarms += len(found.query("z > 72 or y > 82 or x > 86"))
    assert alarms < 11


@pytest.mark.parametrize("side", [32, 128])
def test_a_wide_void_is_found_whole_wherever_the_tiles_fall(side, detector, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", side)
    void = np.linalg.norm(np.indices((110, 70, 70)).T - (60, 35, 35), axis=-1).T < 22
    scan = np.random.default_rng(0).normal(size=void.shape)
    scan -= 20 * ndimage.gaussian_filter(1.0 * void, 0.8)
    found = detector.inspect(scan).defects
    defect = found.loc[found.voxels.idxmax()]
    assert defect.flagged
    assert defect.voxels == pytest.approx(void.sum(), rel=0.1)
    assert (defect.z, defect.y, defect.x) == pytest.approx((60, 35, 35), abs=1)
