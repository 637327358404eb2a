import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from qiskit_qtwin import run_on
from qiskit_qtwin.anomaly import AnomalyDetector, GreyRule, block_labels, block_metrics
from qiskit_qtwin.anomaly.model.calibration import alarm_level
from qiskit_qtwin.anomaly.model.networks import ARCHITECTURES
from qiskit_qtwin.anomaly.training.fitting import METHODS
from qiskit_qtwin.datasets import make_scans
from qiskit_qtwin.io.volumes import open_volume
from tests.anomaly.rods import found_share, rod_scan


def assert_same(found, expected, tolerance=1e-4):
    for name in ("probability", "uncertainty"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=tolerance)
    ordered = [f.defects.sort_values(["z", "y"]).reset_index(drop=True) for f in (found, expected)]
    pd.testing.assert_frame_equal(*ordered, atol=tolerance, rtol=0)


def test_a_fit_from_random_weights_beats_the_grey_rule(scans):
    volumes, masks = scans
    detector = AnomalyDetector(start="random", steps=250, random_state=0)
    detector.fit(volumes[:5], masks[:5])
    labels, rule = (
        [block_labels(mask) for mask in masks[5:]],
        GreyRule().fit(volumes[:5], masks[:5]),
    )
    ours = block_metrics(labels, [detector.inspect(volume).probability for volume in volumes[5:]])
    grey = block_metrics(labels, [rule.probability(volume) for volume in volumes[5:]])
    assert grey["auroc"] < 0.85
    assert 1 - ours["auroc"] < (1 - grey["auroc"]) / 2
    assert ours["f1"] > 0.7
    assert ours["brier"] < grey["brier"] / 2


def test_bit_depth_does_not_matter(detector, scans):
    volume = scans[0][6]
    found = detector.inspect(volume)
    assert found.uncertainty.max() > 0
    assert_same(detector.inspect(volume * 1e-7 - 3), found)
    coarse = detector.inspect((volume >> 8).astype(np.uint8))
    np.testing.assert_allclose(coarse.probability, found.probability, atol=0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_model_survives_a_file(architecture, method, scans, tmp_path):
    model = AnomalyDetector(architecture, method, start="random", steps=2, random_state=0)
    model.fit(scans[0][0], scans[1][0]).save(tmp_path / "m.qtwin")
    found = model.inspect(scans[0][1][:20, :40])
    assert found.uncertainty.any() == (method != "point")
    assert_same(AnomalyDetector.load(tmp_path / "m.qtwin").inspect(scans[0][1][:20, :40]), found, 0)


def test_without_masks_the_false_alarm_rate_holds():
    volumes, _ = make_scans(6, side=64, defects=0.01, seed=4)
    model = AnomalyDetector(steps=60, samples=2, false_alarm_rate=0.05, random_state=0).fit(volumes)
    good, (faulty, masks) = (
        make_scans(8, side=64, defects=0, seed=5)[0],
        make_scans(3, side=64, seed=6),
    )
    assert 0.005 < np.mean([model.inspect(volume).flagged for volume in good]) < 0.09
    flagged = np.array([model.inspect(volume).flagged for volume in faulty])
    assert flagged[np.array([block_labels(mask) for mask in masks])].mean() > 0.5


def test_a_fit_without_masks_does_not_take_pores_for_normal():
    scan, centres = rod_scan(5, cnr=20, seed=0, side=64, pitch=9)
    detector = AnomalyDetector(start="random", steps=200, random_state=0).fit(scan)
    assert found_share(detector.inspect(scan), centres) > 0.95


def test_a_fit_without_masks_finds_the_pores_of_real_cement(real_data):
    scan = open_volume(real_data / "ct/cement/cement_128x128x128.tif")
    found = AnomalyDetector(steps=60, random_state=0).fit(scan).inspect(scan)
    assert found.defects.flagged.sum() > 1000


def test_a_fit_at_another_voxel_size_adds_no_findings():
    finer = ndimage.zoom(rod_scan(0, cnr=15, seed=1, side=40)[0], 2, order=1)
    detector = AnomalyDetector(steps=100, random_state=0).fit(finer)
    scan, centres = rod_scan(4, cnr=15, seed=2, side=64, pitch=20)
    found = detector.inspect(scan)
    assert found_share(found, centres) == 1
    assert len(found.defects) == len(centres)


def test_cavities_that_the_masks_leave_out_belong_to_the_part(tmp_path):
    scan, centres = rod_scan(4, cnr=20, seed=0, side=64, pitch=30)
    pores = np.zeros(scan.shape, bool)
    pores[*np.rint(centres).astype(int).T] = True
    pores = ndimage.binary_dilation(pores, iterations=2)
    scan[8:20, 26:38, 26:38] -= 1
    AnomalyDetector(steps=1, random_state=0).fit(scan, pores).save(tmp_path / "m.qtwin")
    assert not AnomalyDetector.load(tmp_path / "m.qtwin").voids_are_defects_
    pores[7:21, 25:39, 25:39] = True
    assert AnomalyDetector(steps=1, random_state=0).fit(scan, pores).voids_are_defects_


def test_only_the_default_network_can_start_from_the_pretrained_one(scans):
    with pytest.raises(ValueError, match="architecture='fnn'"):
        AnomalyDetector("fnn", start="pretrained").fit(scans[0][0])


@pytest.mark.parametrize("rate", [0.05, 0.01, 0.0005])
def test_a_few_defects_do_not_move_the_alarm_level(rate):
    rng = np.random.default_rng(0)
    level = alarm_level(
        np.r_[rng.gumbel(-4, 0.4, 2000), rng.uniform(1, 6, 60)], rate, all_good=False
    )
    assert 0.4 < np.mean(rng.gumbel(-4, 0.4, 10**6) > level) / rate < 2


def test_the_first_layer_runs_on_a_backend(detector, scans):
    volume = scans[0][5][24:40, 24:40, 24:40]
    with run_on(detector, "aer", 2000, fraction=0.02, seed=0) as run:
        found = detector.inspect(volume)
    assert (run.cost.qubits, run.cost.jobs) == (8, 1 + detector.samples)
    assert 0 < abs(found.raw_probability - detector.inspect(volume).raw_probability).max() < 0.1


def test_metrics_by_hand():
    scores = block_metrics([0, 0, 1, 1], [0.1, 0.65, 0.65, 1.0])
    expected = {
        "ece": 0.1,
        "precision": 2 / 3,
        "recall": 1,
        "f1": 0.8,
        "auroc": 0.875,
        "brier": 0.13875,
    }
    assert scores == pytest.approx(expected)


NOISE = np.random.default_rng(0).normal(size=(40, 40, 40))


@pytest.mark.parametrize(
    ("volumes", "masks", "message"),
    [
        (np.ones((40, 40, 40)), None, "constant"),
        (NOISE * np.nan, None, "NaN"),
        (NOISE[0], None, "no 3D grey volume"),
        (NOISE, NOISE[1:] > 2, r"its mask \(39, 40, 40\)"),
        ([NOISE, NOISE], [NOISE > 2], "2 scans and 1 masks"),
        (NOISE[:16, :16, :16], None, "too small"),
    ],
)
def test_bad_input_is_named(volumes, masks, message):
    with pytest.raises(ValueError, match=message):
        AnomalyDetector().fit(volumes, masks)


def test_one_voxel_size_stands_for_cubes(scans):
    inspect = AnomalyDetector.pretrained().inspect
    assert inspect(scans[0][0], spacing=0.05).geometry.spacing == (0.05, 0.05, 0.05)
    with pytest.raises(ValueError, match="three positive voxel sizes"):
        inspect(scans[0][0], spacing=-1)
