"""The network, its training on matrices, and the pretrained model."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import special

from qiskit_qtwin.anomaly import AnomalyDetector
from qiskit_qtwin.anomaly.model.networks import (
    DETAILED_NETWORK,
    NetworkConfig,
    build_network,
    compress,
)
from qiskit_qtwin.anomaly.pretraining import pretrain
from qiskit_qtwin.nn import OrthoConv3D
from qiskit_qtwin.nn.layers.normed import NormedConv, as_matrices, measure_norms
from qiskit_qtwin.nn.training import seeded
from tests.anomaly.rods import found_share, rod_scan


@pytest.fixture(scope="module")
def pretrained():
    return AnomalyDetector.pretrained()


@pytest.mark.parametrize(
    ("diameter", "cnr", "options"),
    [(3, 10, {}), (4, 4, {}), (3, 10, {"contrast": 1}), (4, 13, {"blur": 1.1, "grain": 0.9})],
)
def test_the_pretrained_model_finds_small_defects(pretrained, diameter, cnr, options):
    scan, centres = rod_scan(diameter, cnr, seed=0, **options)
    found = pretrained.inspect(scan)
    assert found_share(found, centres) >= 0.95
    assert found.defects.flagged.sum() <= len(centres)


@pytest.mark.parametrize(("cnr", "grain"), [(4, 0.5), (10, 0), (10, 1.5), (200, 0.5)])
def test_the_pretrained_model_passes_sound_parts(pretrained, cnr, grain):
    assert not pretrained.inspect(rod_scan(0, cnr, seed=1, grain=grain)[0]).flagged.any()


def test_the_circuits_do_the_work(pretrained):
    scan, centres = rod_scan(3, 10, seed=0, side=48)
    scrambled = copy.deepcopy(pretrained)
    for layer in scrambled.circuit_layers():
        layer.reset_parameters()
    assert found_share(scrambled.inspect(scan), centres) < 0.5


def test_the_recipe_makes_a_detector(tmp_path):
    pretrain(steps=200, parts=6).save(tmp_path / "m.qtwin")
    scan, centres = rod_scan(5, 20, seed=0, side=48)
    assert found_share(AnomalyDetector.load(tmp_path / "m.qtwin").inspect(scan), centres) == 1


@pytest.mark.parametrize("architecture", ["qcnn", "cnn"])
def test_the_quick_path_is_the_network(architecture):
    network = build_network(architecture, DETAILED_NETWORK)
    crop = torch.randn(1, 1, 16, 32, 16)
    measure_norms(network, crop)
    quick = network(crop), network.logits(crop)
    for module in network.modules():
        module.register_forward_pre_hook(lambda *_: None)
    torch.testing.assert_close(quick[0], network(crop), atol=1e-4, rtol=0)
    torch.testing.assert_close(quick[1], network(crop)[:, 1:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", ["qcnn", "cnn"])
def test_what_the_matrices_learn_goes_back_to_the_layers(architecture):
    network = build_network(architecture, DETAILED_NETWORK)
    crop = torch.randn(2, 1, 16, 16, 16)
    with as_matrices(network), torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
        expected = network(crop)
    torch.testing.assert_close(network(crop), expected, atol=1e-4, rtol=0)


def test_a_reflection_goes_back_to_angles():
    layer = NormedConv(OrthoConv3D(1, 8, 2, bias=False))
    crop = torch.randn(2, 1, 4, 4, 4) + 1
    measure_norms(layer, crop)
    with as_matrices(layer), torch.no_grad():
        layer.convolution.matrix[3] *= -1
        expected = layer(crop)
    torch.testing.assert_close(layer(crop), expected, atol=1e-4, rtol=0)


def test_draws_on_windows_are_those_on_the_whole_tile(pretrained):
    deviation = np.random.default_rng(0).normal(0, 4, (70, 90, 100)).astype(np.float32)
    deviation[0:3, 40:43, 97:] -= 9
    deviation[30:33, 50:53, 41:44] -= 7
    inspected = np.ones(deviation.shape, bool)
    scorer = pretrained.scorer(deviation)
    # This calibration leaves the highest peak, and few others, in doubt.
    highest = scorer.logits(deviation).max()
    scorer = replace(scorer, calibration=scorer.calibration._replace(slope=1, intercept=-highest))
    scores = scorer.score(deviation, deviation, inspected)
    cell = scores.uncertainty == scores.uncertainty.flat[scores.probability.argmax()]
    assert 0 < cell.sum() <= 4**3
    scan = compress(torch.from_numpy(np.pad(deviation, [(0, 2), (0, 2), (0, 0)])))
    peaks = []
    for draw in range(scorer.samples):
        with seeded(draw), torch.no_grad(), scorer.posterior.drawn(draw) as network:
            peaks.append(network(scan[None, None])[0, 1, :70, :90].numpy()[cell].max())
    expected = special.expit(np.array(peaks) - highest).std()
    assert scores.uncertainty[cell] == pytest.approx(expected, abs=1e-4)


def test_skipping_air_changes_nothing(pretrained):
    inspected = np.zeros((80, 80, 80), bool)
    inspected[25:50, 30:41, 19:62] = True
    deviation = inspected * np.random.default_rng(0).normal(0, 8, inspected.shape).astype("f4")
    scorer = pretrained.scorer(deviation)
    expected = inspected * scorer.calibration.probability(scorer.logits(deviation))
    np.testing.assert_allclose(
        scorer.score(deviation, deviation, inspected)[0], expected, atol=1e-4
    )


def test_a_file_cannot_ask_for_a_huge_network():
    with pytest.raises(ValueError, match="up to 64 filters"):
        NetworkConfig(fine_filters=10**6)
