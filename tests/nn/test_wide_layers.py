from dataclasses import replace

import numpy as np
import pytest
import torch
from qiskit.primitives import StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeLimaV2

from qiskit_qtwin import BudgetError, nn, run_on
from qiskit_qtwin.anomaly import AnomalyDetector
from qiskit_qtwin.datasets import make_scans
from qiskit_qtwin.linalg import Layout
from qiskit_qtwin.primitives import SimulatorSampler
from tests.oracles import assert_isa


class Recording(SimulatorSampler):
    """Keeps each PUB, and lets a test change what the device really does."""

    def __init__(self, backend, change=lambda circuit, values: (circuit, values)):
        super().__init__(backend, seed=0)
        self.change, self.pubs = change, []

    def _sample(self, circuit, values, shots, rng):
        self.pubs.append((circuit, values, shots))
        return super()._sample(*self.change(circuit, values), shots, rng)


@pytest.fixture(scope="module")
def fez():
    return FakeFez()


def reflected(name, width):
    return nn.OrthoLinear(width, width, replace(Layout.of(name, width), reflect=True))


LAYERS = {
    "narrowing": lambda: nn.OrthoLinear(6, 2),
    "widening": lambda: nn.OrthoLinear(2, 5),
    "reflected butterfly": lambda: reflected("butterfly", 5),
    "sparse": lambda: nn.OrthoLinear(6, 6, replace(Layout.of([(5, 1), (2, 4)], 6), reflect=True)),
}


def outputs_and_gradients(function, layer, inputs):
    outputs = function(inputs.requires_grad_())
    weights = torch.linspace(-1, 1.5, outputs.numel()).view_as(outputs) / outputs.numel() ** 0.5
    return outputs, *torch.autograd.grad(outputs, [inputs, layer.weight], weights)


def squared_overlap(measured, exact):
    return torch.cosine_similarity(measured.flatten(), exact.flatten(), 0).item() ** 2


@pytest.mark.parametrize("measure", ["rows", "matrix"])
@pytest.mark.parametrize("name", LAYERS)
def test_pieces_give_outputs_and_gradients_at_the_planned_cost(name, measure):
    layer = LAYERS[name]()
    inputs = torch.randn(2, layer.in_features)
    options = {"shots": 3000, "measure": measure, "piece_qubits": 3}
    with run_on(layer, "aer", dry_run=True, **options) as plan:
        exact = outputs_and_gradients(layer, layer, inputs)
    with run_on(layer, "aer", seed=0, **options) as run:
        measured = outputs_and_gradients(layer, layer, inputs)
    torch.testing.assert_close(measured, exact, atol=0.15, rtol=0)
    assert not torch.equal(measured[0], exact[0])
    assert run.cost.qubits <= 3
    assert (run.shots, run.cost.jobs) == (plan.shots, plan.cost.jobs)


def test_a_3x3x3_convolution_on_a_fake_heron_costs_the_same_for_any_volume(fez):
    layer, sampler = nn.OrthoConv3D(1, 8, 3, bias=False), Recording(fez)
    volumes = [torch.randn(1, side, side, side) for side in (3, 24)]
    with torch.no_grad(), run_on(layer, sampler, measure="matrix") as run:
        measured = [layer(volume) for volume in volumes]
    assert squared_overlap(measured[1], layer(volumes[1])) > 0.995
    ((circuit, values, shots),) = sampler.pubs
    assert run.shots == len(values) * shots < 100_000
    assert circuit.num_clbits >= 80
    assert_isa(circuit, fez.target)


def test_a_whole_scan_takes_each_of_the_detectors_matrices_once(fez):
    detector, sampler = AnomalyDetector.pretrained().set_params(samples=1), Recording(fez)
    scan = np.tile(make_scans(1, side=48, defects=1)[0][0], (7, 1, 1))
    with run_on(detector, sampler, measure="matrix") as run:
        measured = detector.inspect(scan).probability
    exact = detector.inspect(scan).probability
    assert len(sampler.pubs) == len(detector.circuit_layers())
    assert run.cost.qpu_seconds < 600
    assert 0 < np.abs(measured - exact).mean() < 0.05


def test_rows_are_cut_by_default_and_the_budget_covers_every_round(fez):
    layer, inputs, sampler = nn.OrthoLinear(14, 4, bias=False), torch.randn(1, 14), Recording(fez)
    inputs = torch.cat([inputs, 0 * inputs, -2 * inputs])
    with torch.no_grad():
        with run_on(layer, sampler, copies=2, budget=5), pytest.raises(BudgetError):
            layer(inputs)
        assert not sampler.pubs
        with run_on(layer, sampler, copies=2):
            measured = layer(inputs)
    assert len(sampler.pubs) > 1
    assert (measured - layer(inputs)).norm() < 0.1 * inputs.norm()
    torch.testing.assert_close(measured[1:], torch.stack([0 * measured[0], -2 * measured[0]]))


@pytest.mark.parametrize("measure", ["rows", "matrix"])
def test_a_layer_wider_than_the_devices_longest_line(measure):
    layer, inputs = nn.OrthoLinear(7, 7, "x", bias=False), torch.randn(3, 7)
    with torch.no_grad(), run_on(layer, FakeLimaV2(), measure=measure, seed=0) as run:
        measured = layer(inputs)
    assert run.cost.qubits == 4
    assert squared_overlap(measured, layer(inputs)) > 0.97


def test_a_sampler_that_takes_no_copies():
    layer = nn.OrthoLinear(3, 2, bias=False)
    sampler = StatevectorSampler(seed=np.random.default_rng(0))
    with torch.no_grad(), run_on(layer, sampler, 600, measure="matrix", piece_qubits=2):
        measured = layer.matrix()
    assert squared_overlap(measured, layer.matrix()) > 0.98


def test_the_matrix_is_what_the_device_did_not_what_was_asked():
    asked, other = nn.OrthoLinear(6, 3), nn.OrthoLinear(6, 3)
    first = Recording(AerSimulator())
    with torch.no_grad():
        with run_on(other, first, measure="matrix"):
            other.matrix()
        swapped = Recording(AerSimulator(), lambda circuit, _: (circuit, first.pubs[0][1]))
        with run_on(asked, swapped, measure="matrix"):
            measured = asked.matrix()
    torch.testing.assert_close(measured, other.matrix(), atol=0.04, rtol=0)


def test_a_matrixs_signs_survive_phase_drift():
    def drift(circuit, values):
        """Each qubit's own phase, just before the turn into the measurement basis."""
        changed = circuit.copy_empty_like()
        for step in circuit.data:
            if step.is_parameterized() and any(p.index == 1 for p in step.params[0].parameters):
                changed.rz(1.5 + 0.9 * circuit.find_bit(step.qubits[0]).index, step.qubits)
            changed.append(step)
        assert len(changed) == len(circuit) + 4
        return changed, values

    layer = nn.OrthoLinear(6, 6)
    with torch.no_grad(), run_on(layer, Recording(AerSimulator(), drift), measure="matrix"):
        measured = layer.matrix()
    assert squared_overlap(measured, layer.matrix()) > 0.998


def test_noise_is_not_passed_off_as_an_orthogonal_matrix():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.9, 2), "cx")
    layer = nn.OrthoLinear(3, 3)
    with (
        run_on(layer, AerSimulator(noise_model=noise), 1024, measure="matrix", seed=0),
        pytest.raises(ValueError, match="Noise has drowned the signs"),
    ):
        layer.matrix()


def test_hamming_magnitudes_and_their_gradients():
    layer = nn.HammingLinear(4, 2, "butterfly")
    # The gradient of |y| jumps at 0, so the outputs are kept away from it.
    wanted = torch.tensor([[1, -1, 2, 1, -1.5, 1], [-1, 1, 1, -2, 1, 1]])
    inputs = (wanted @ layer.matrix()).detach()
    with run_on(layer, "aer", 8000, seed=0) as run:
        measured = outputs_and_gradients(layer, layer, inputs)
    exact = outputs_and_gradients(lambda rows: layer(rows).abs(), layer, inputs)
    torch.testing.assert_close(measured, exact, atol=0.15, rtol=0)
    assert run.acceptance == 1


def test_hamming_magnitudes_are_post_selected_and_mitigated(fez):
    layer, inputs, errors = nn.HammingLinear(5, 2), torch.randn(8, 10), {}
    for mitigate in (False, True):
        with torch.no_grad(), run_on(layer, fez, 20_000, seed=0, mitigate=mitigate) as run:
            measured = layer(inputs)
        errors[mitigate] = 1 - squared_overlap(measured, layer(inputs).abs())
    assert 0.4 < run.acceptance < 0.95
    assert errors[True] < 0.7 * errors[False] < 0.03


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        (nn.HammingLinear(4, 2), {"measure": "matrix"}, "only magnitudes"),
        (nn.HammingLinear(14, 7), {}, "3,432 amplitudes is too deep"),
        (nn.OrthoLinear(6, 6), {"measure": "matrix", "shots": 100}, "at least 256 shots"),
        (nn.OrthoLinear(6, 6), {"piece_qubits": 1}, "at least 2 qubits|piece_qubits"),
    ],
)
def test_what_cannot_be_measured_is_refused(layer, options, message, fez):
    with pytest.raises(ValueError, match=message), run_on(layer, fez, **options):
        layer(torch.ones(layer.in_features))
