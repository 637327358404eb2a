"""Circuit layers on backends, against ``Statevector`` and ``Operator``."""

import math

import numpy as np
import pytest
import torch
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RXGate, RZZGate, real_amplitudes, zz_feature_map
from qiskit.circuit.random import random_circuit
from qiskit.primitives import BackendEstimatorV2, StatevectorEstimator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer import AerSimulator
from qiskit_aer.library import SetStatevector
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2

from qiskit_qtwin import nn, run_on
from qiskit_qtwin.linalg.extrapolation import Estimate, extrapolate_to_zero_noise
from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.qnn import z_observables
from qiskit_qtwin.transpiler.folding import fold_gates
from tests.oracles import assert_isa

X, W = ParameterVector("x", 2), ParameterVector("w", 2)
OBSERVABLES = [SparsePauliOp("IZI"), SparsePauliOp(["YZI", "IIX", "III"], [0.5, -1, 2])]


def small_circuit():
    circuit = QuantumCircuit(3)
    circuit.ry(X[0], 0)
    circuit.h([1, 2])
    circuit.rzz(3 * W[0] * X[1], 1, 2)
    circuit.rxx(W[1] - 4, 0, 1)
    circuit.swap(0, 2)
    circuit.crx(W[1], 1, 2)
    circuit.rzz(-2.5, 0, 1)
    circuit.rz(W[0], 0)
    return circuit


def states(circuit, layer, inputs):
    network, weights = layer.neural_network, layer.weight.tolist()
    parameters = network.input_params + network.weight_params
    return [
        Statevector(circuit.assign_parameters(dict(zip(parameters, row + weights, strict=True))))
        for row in inputs.tolist()
    ]


def expectations(circuit, layer, inputs, observables):
    found = states(circuit, layer, inputs)
    return np.real([[state.expectation_value(one) for one in observables] for state in found])


class Ideal(SimulatorSampler):
    """Transpiles for a device, and runs without its noise."""

    def __init__(self, backend):
        super().__init__(backend, seed=0)
        self.pubs, self._ideal = [], SimulatorSampler(AerSimulator(), seed=0)

    def run(self, pubs, *, shots=None):
        self.pubs += pubs
        return self._ideal.run(pubs, shots=shots)


def fractional_device():
    backend = GenericBackendV2(
        4, ["cz", "rz", "sx", "x"], coupling_map=CouplingMap.from_line(4), seed=0
    )
    target, angle = backend.target, Parameter("angle")
    target.add_instruction(RXGate(angle), dict(target["sx"]))
    links = {on: InstructionProperties(1e-7, 2e-3) for on in target["cz"]}
    links[2, 3].error = 1
    target.add_instruction(RZZGate(angle), links, angle_bounds=[(0, math.pi / 2)])
    return backend


@pytest.mark.parametrize(("factor", "count"), [(1, 4), (2, 8), (3, 12)])
def test_folding_repeats_gates_and_keeps_the_unitary(factor, count):
    basis = ["rz", "sx", "x", "rx", "cz", "cx", "ecr", "rzz"]
    circuit = QuantumCircuit(2)
    for step in range(4):
        circuit.compose(
            transpile(random_circuit(2, 2, seed=step), basis_gates=basis[:5]), inplace=True
        )
        circuit.ecr(0, 1)
        circuit.rx(0.3 + step, 1)
        circuit.rzz(0.2 * step + 0.1, 1, 0)
    folded = fold_gates(circuit, factor)
    assert Operator(folded).equiv(circuit)
    assert folded.count_ops()["ecr"] == folded.count_ops()["rzz"] == count
    assert set(folded.count_ops()) <= set(basis)


@pytest.mark.parametrize(("spread", "noise"), [(0, 0.02), (0.15, 0.001)])
def test_extrapolation_nears_the_best_of_pooling_and_of_solving_each_row(spread, noise):
    rng = np.random.default_rng(0)
    truth = rng.uniform(-0.6, 0.6, (200, 4))
    damping = np.exp(
        -np.array([0.2, 0.25, 0.3, 0.35]) * (1 + spread * rng.normal(size=truth.shape))
    )
    plain, tripled = (
        Estimate(rng.normal(truth * damping**k, noise), np.full(truth.shape, noise**2))
        for k in (1, 3)
    )
    error = np.std(extrapolate_to_zero_noise(plain, tripled, 3) - truth)
    # Knowing each output's mean damping is the best of pooling.
    pooled = np.std(plain.mean / damping.mean(axis=0) - truth)
    assert error < (0.3 if spread else 1.05) * pooled


def test_extrapolation_of_pure_noise_stays_small():
    rng = np.random.default_rng(0)
    for _ in range(50):
        pair = (Estimate(rng.normal(0, 0.02, (1, 3)), np.full((1, 3), 4e-4)) for _ in range(2))
        assert np.abs(extrapolate_to_zero_noise(*pair, 3, 0.5)).max() < 0.2


@pytest.mark.parametrize("readout", ["expectations", "probabilities"])
def test_gate_errors_are_mitigated_by_default(readout):
    features, ansatz = zz_feature_map(3, reps=1), real_amplitudes(3, reps=25)
    circuit, inputs = features.compose(ansatz), torch.randn(8, 3)
    observables = z_observables(3) if readout == "expectations" else None
    layer = nn.QuantumLayer(
        circuit, features.parameters, ansatz.parameters, observables, readout=readout
    )
    if observables:
        truth = expectations(circuit, layer, inputs, observables)
    else:
        truth = [state.probabilities() for state in states(circuit, layer, inputs)]
    sampler, errors = SimulatorSampler(FakeFez(), seed=0), {}
    for mitigate in (True, "readout"):
        with torch.no_grad(), run_on(layer, sampler, 20_000, mitigate=mitigate) as run:
            outputs = layer(inputs).numpy()
        errors[mitigate] = np.linalg.norm(outputs - truth)
        assert run.shots == (8 + 2) * 20_000
        if not observables:
            assert outputs.min() >= 0
            np.testing.assert_allclose(outputs.sum(axis=1), 1, atol=1e-6)
    assert errors[True] < 0.5 * errors["readout"]


def test_fractional_gates_are_used_within_their_bounds():
    circuit, inputs, sampler = small_circuit(), torch.randn(4, 2), Ideal(fractional_device())
    layer = nn.QuantumLayer(circuit, X, W, OBSERVABLES)
    with run_on(layer, sampler, 30_000, budget=math.inf):
        outputs = layer(inputs)
        gradient = torch.autograd.grad(outputs[0].sum(), layer.weight)
    truth = expectations(circuit, layer, inputs, OBSERVABLES)
    np.testing.assert_allclose(outputs.detach(), truth, atol=0.04)
    exact_gradient = torch.autograd.grad(layer(inputs)[0].sum(), layer.weight)
    torch.testing.assert_close(gradient, exact_gradient, atol=0.1, rtol=0)
    stock = transpile(circuit, sampler.backend, optimization_level=3, seed_transpiler=0)
    assert sampler.pubs[0][0].num_nonlocal_gates() <= stock.num_nonlocal_gates()
    isa, bindings = sampler.pubs[0]
    for row in bindings:
        bound = isa.assign_parameters(row)
        assert_isa(bound, sampler.backend.target)
        angles = [step.params[0] for step in bound.data if step.name == "rzz"]
        assert 0 <= min(angles) <= max(angles) <= math.pi / 2


@pytest.mark.parametrize("level", [1, 3])
def test_a_circuit_that_fills_its_device_keeps_its_observables(level):
    circuit, inputs = QuantumCircuit(5), torch.randn(2, 2)
    for qubit in range(5):
        circuit.ry(X[qubit % 2] + W[0] * qubit, qubit)
    circuit.cx([0, 0, 1], [4, 2, 3])
    circuit.swap(0, 3)
    circuit.rx(W[1], 0)
    isa = transpile(circuit, FakeManilaV2(), optimization_level=level, seed_transpiler=1)
    assert isa.layout.final_index_layout() != list(range(5))
    layer = nn.QuantumLayer(isa, X, W, z_observables(5), apply_layout=True)
    with torch.no_grad(), run_on(layer, Ideal(FakeManilaV2()), 20_000, mitigate=False):
        outputs = layer(inputs)
    truth = expectations(circuit, layer, inputs, z_observables(5))
    np.testing.assert_allclose(outputs, truth, atol=0.03)


def test_a_set_state_is_prepared():
    circuit = QuantumCircuit(2)
    circuit.append(SetStatevector([0, 0.6, 0.8, 0]), [0, 1])
    layer = nn.QuantumLayer(circuit, observables=["IZ", "ZI"])
    with run_on(layer, "aer", 20_000, seed=0):
        np.testing.assert_allclose(layer().detach(), [0.28, -0.28], atol=0.03)


@pytest.mark.parametrize(
    ("options", "gather"),
    [
        ({"qubits": [2, 0]}, lambda state: state.probabilities([2, 0])),
        (
            {"interpret": lambda outcome: (outcome & 1, outcome // 6), "output_shape": (2, 2)},
            lambda state: [
                [sum(state.probabilities()[b:6:2]), state.probabilities()[6 + b]] for b in (0, 1)
            ],
        ),
    ],
)
def test_probabilities_and_their_gradients(options, gather):
    circuit, inputs = small_circuit(), torch.randn(2, 2, requires_grad=True)
    layer = nn.QuantumLayer(circuit, X, W, readout="probabilities", **options)

    def gradients(outputs):
        return torch.autograd.grad(outputs.flatten(1)[:, 1].sum(), [inputs, layer.weight])

    with run_on(layer, "aer", 20_000, seed=0):
        outputs = layer(inputs)
        sampled = gradients(outputs)
    truth = [gather(state) for state in states(circuit, layer, inputs)]
    np.testing.assert_allclose(outputs.detach(), truth, atol=0.015)
    torch.testing.assert_close(sampled, gradients(layer(inputs)), atol=0.03, rtol=0)


@pytest.mark.filterwarnings("ignore:Qiskit backend")
def test_an_estimator_as_the_mode():
    circuit, inputs = small_circuit(), torch.randn(3, 2).double()
    layer = nn.QuantumLayer(circuit, X, W, OBSERVABLES, dtype=torch.float64)
    truth = expectations(circuit, layer, inputs, OBSERVABLES)
    with run_on(layer, StatevectorEstimator()) as run:
        outputs = layer(inputs)
        gradient = torch.autograd.grad(outputs.sum(), layer.weight)
    assert len(run.job_ids) == 2
    np.testing.assert_allclose(outputs.detach(), truth, atol=1e-9)
    torch.testing.assert_close(gradient, torch.autograd.grad(layer(inputs).sum(), layer.weight))
    device = GenericBackendV2(5, coupling_map=FakeManilaV2().coupling_map, noise_info=False, seed=0)
    estimator = BackendEstimatorV2(backend=device, options={"seed_simulator": 0})
    with run_on(layer, estimator, 20_000):
        np.testing.assert_allclose(layer(inputs).detach(), truth, atol=0.04)


@pytest.mark.parametrize(
    ("layer", "mode", "message"),
    [
        (nn.QuantumLayer(small_circuit(), X, W, readout="state"), "aer", "cannot give a state"),
        (nn.OrthoLinear(2, 2), StatevectorEstimator(), "needs shots"),
    ],
)
def test_what_cannot_be_measured_is_refused(layer, mode, message):
    with pytest.raises(ValueError, match=message), run_on(layer, mode):
        layer(torch.ones(2))
