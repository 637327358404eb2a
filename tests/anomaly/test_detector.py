import os
import signal

import dask.array
import numpy as np
import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster

from qiskit_qtwin import run_on
from qiskit_qtwin.anomaly import (
    AnomalyDetector,
    GreyRule,
    block_labels,
    block_metrics,
    inspection,
    tiles,
)
from qiskit_qtwin.anomaly.calibration import alarm_level
from qiskit_qtwin.anomaly.fitting import METHODS
from qiskit_qtwin.anomaly.grey import measure_grey
from qiskit_qtwin.anomaly.networks import ARCHITECTURES
from qiskit_qtwin.datasets import make_scans


def assert_same(found, expected, tolerance=1e-4):
    for name in ("probability", "uncertainty"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=tolerance)
    ordered = [f.defects.sort_values(["z", "y"]).reset_index(drop=True) for f in (found, expected)]
    pd.testing.assert_frame_equal(*ordered, atol=tolerance, rtol=0)


def test_it_beats_the_grey_rule(detector, scans):
    volumes, masks = scans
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


def test_the_quick_path_is_the_network(detector):
    network, crop = detector.posterior_.model, torch.randn(1, 1, 16, 32, 16)
    hooks = [module.register_forward_pre_hook(lambda *_: None) for module in network.modules()]
    expected = network(crop)[:, 1:]
    for hook in hooks:
        hook.remove()
    torch.testing.assert_close(network.logits(crop), expected, atol=1e-4, rtol=0)


@pytest.fixture
def long_scan(scans, detector, monkeypatch):
    volume = np.block([[[scans[0][5]], [scans[0][6]]], [[scans[0][7]], [scans[0][4]]]])[7:, :99]
    # Whether air is open can depend on the tile, which is not what these tests are about.
    monkeypatch.setattr(inspection, "measure_grey", lambda v: measure_grey(v)._replace(air=-np.inf))
    monkeypatch.setattr(tiles, "SIDE", 32)
    return volume, detector.inspect(volume)


def test_tiles_give_the_result_of_one_pass(detector, long_scan, monkeypatch):
    volume, tiled = long_scan
    monkeypatch.setattr(tiles, "SIDE", 128)
    whole = detector.inspect(volume)
    np.testing.assert_allclose(tiled.voxel_scores, whole.voxel_scores, atol=1e-4)
    np.testing.assert_allclose(tiled.uncertainty, whole.uncertainty, atol=1e-4)
    assert tiled.defects.voxels.sum() == pytest.approx(whole.defects.voxels.sum(), abs=2)
    # Across a tile's face defects are joined by their boxes, so close neighbours may become one.
    assert 5 < 0.85 * len(whole.defects) < len(tiled.defects) <= len(whole.defects)


def test_an_interrupted_run_resumes(detector, long_scan, tmp_path, monkeypatch):
    (volume, expected), scored, score = long_scan, [], tiles.Scorer.score

    def counting(self, voxels, grey, tile):
        scored.append(tile.number)
        if len(scored) == 4:
            raise KeyboardInterrupt
        return score(self, voxels, grey, tile)

    monkeypatch.setattr(tiles.Scorer, "score", counting)
    with pytest.raises(KeyboardInterrupt):
        detector.inspect(volume, folder=tmp_path)
    found = detector.inspect(volume, folder=tmp_path)
    assert len(scored) == 4 * 4 + 1
    assert_same(found, expected)
    np.testing.assert_allclose(found.voxel_scores, expected.voxel_scores, atol=0.0021)
    assert_same(detector.inspect(volume[::-1], folder=tmp_path), detector.inspect(volume[::-1]))


def test_a_cluster_that_loses_a_worker(detector, long_scan, monkeypatch):
    volume, expected = long_scan
    options = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victims, compute = list(client.run(os.getpid).values())[:1], client.compute
        sent = []

        def killing(task):
            sent.append(task)
            if len(sent) == 9:
                os.kill(victims.pop(), signal.SIGKILL)
            return compute(task)

        monkeypatch.setattr(client, "compute", killing)
        assert_same(detector.inspect(dask.array.from_array(volume, 50)), expected)
    assert not victims


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_model_survives_a_file(architecture, method, scans, tmp_path):
    model = AnomalyDetector(architecture, method, steps=3, samples=2, random_state=0)
    model.fit(scans[0][0], scans[1][0]).save(tmp_path / "m.qtwin")
    found = model.inspect(scans[0][1][:20, :40])
    assert found.uncertainty.any() == (method != "point")
    assert_same(AnomalyDetector.load(tmp_path / "m.qtwin").inspect(scans[0][1][:20, :40]), found, 0)


def test_without_masks_the_false_alarm_rate_holds():
    volumes, _ = make_scans(6, side=64, defects=0.01, seed=4)
    model = AnomalyDetector(steps=400, samples=2, false_alarm_rate=0.05, random_state=0).fit(
        volumes
    )
    good, (faulty, masks) = (
        make_scans(8, side=64, defects=0, seed=5)[0],
        make_scans(3, side=64, seed=6),
    )
    assert 0.005 < np.mean([model.inspect(volume).flagged for volume in good]) < 0.09
    flagged = np.array([model.inspect(volume).flagged for volume in faulty])
    assert flagged[np.array([block_labels(mask) for mask in masks])].mean() > 0.5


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
    assert (run.cost.qubits, run.cost.jobs) == (8, detector.samples)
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
        (np.where(NOISE > 3.9, np.nan, NOISE), None, "NaN"),
        (NOISE[0], None, "no 3D grey volume"),
        (NOISE, NOISE[1:] > 2, r"its mask \(39, 40, 40\)"),
        ([NOISE, NOISE], [NOISE > 2], "2 scans and 1 masks"),
        (NOISE[:16, :16, :16], None, "too small"),
    ],
)
def test_bad_input_is_named(volumes, masks, message):
    with pytest.raises(ValueError, match=message):
        AnomalyDetector().fit(volumes, masks)
