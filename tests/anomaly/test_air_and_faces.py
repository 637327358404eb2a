"""Pores, voids and surfaces, as a fully trained detector sees them."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from qiskit_qtwin.anomaly import AnomalyDetector, tiles
from qiskit_qtwin.anomaly.air import apply_air
from qiskit_qtwin.anomaly.blocks import by_block
from qiskit_qtwin.anomaly.grey import measure_grey
from qiskit_qtwin.datasets import make_scans


@pytest.fixture(scope="module")
def detector():
    """``AnomalyDetector(random_state=0).fit(*make_scans(8))``, which takes three minutes."""
    return AnomalyDetector.load(Path(__file__).with_name("trained.qtwin"))


def test_a_pore_in_an_edge_block_is_found_and_measured(detector):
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
    assert found.defects.volume_mm3.sum() == pytest.approx(
        0.006 * (found.voxel_scores >= 0.25).sum()
    )
    volume[pore] = 10_000
    for width in (59, 54):  # The second cuts the void in half.
        assert detector.inspect(volume[..., :width]).probability[1, 1, 3] > 0.9


def test_far_faces_that_cut_a_block_raise_few_false_alarms(detector):
    """Padding with a mirror image raises 16 here."""
    alarms = 0
    for volume in make_scans(10, defects=0, seed=8)[0]:
        found = detector.inspect(volume[:75, :85, :89]).defects.query("flagged")
        alarms += len(found.query("z > 72 or y > 82 or x > 86"))
    assert alarms < 11


def test_a_little_air_is_still_air():
    scan = np.random.default_rng(0).normal(size=(64, 64, 64)) + np.linspace(-3, 3, 64)
    assert measure_grey(scan).air == -np.inf
    scan[:8, :8, :8] -= 30
    assert measure_grey(scan).air < -10


def test_a_flat_face_that_cuts_the_cells_does_not_widen_the_spread():
    scan = np.random.default_rng(0).normal(size=(48, 48, 48))
    scan[:, :6] -= 20
    assert measure_grey(scan)[:2] == pytest.approx((0, 1), abs=0.05)


def test_channels_are_open_air_and_voids_are_not():
    scaled = np.zeros((30, 30, 30))
    scaled[:20, 5:8, 5:8] = scaled[10:20, 15:25, 15:25] = -10
    scaled[27:, 20:26, 5:11] = -10  # A pore that a face has cut.
    expected = np.zeros(scaled.shape, bool)
    expected[:22, 3:10, 3:10] = True
    apply_air(logits := np.zeros((1, *scaled.shape)), scaled, -10)
    np.testing.assert_array_equal(logits[0] < 0, expected)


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
