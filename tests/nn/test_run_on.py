import copy
import pickle

import numpy as np
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import RZGate
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Batch, Session
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeFez, FakeManilaV2
from sklearn.pipeline import make_pipeline

from qiskit_qtwin import BudgetError, nn, run_on
from qiskit_qtwin.primitives import SimulatorSampler, UnaryPostSelectionSampler
from qiskit_qtwin.transpiler import job_limits
from qiskit_qtwin.twin import QMLPRegressor, RidgePOD, nrmse
from tests.oracles import assert_isa


def quantum_layer():
    x, w = ParameterVector("x", 2), ParameterVector("w", 2)
    circuit = QuantumCircuit(4)
    circuit.ry(x[0], 0)
    circuit.h(3)
    circuit.cry(w[0] * x[1], 3, 1)
    circuit.rxx(w[1] + w[0], 0, 1)
    circuit.swap(0, 3)
    circuit.rx(w[1], 3)
    observables = ["IIZI", SparsePauliOp(["YIZI", "IIIX", "IIII"], [0.5, -1, 2]), "ZIIZ"]
    return nn.QuantumLayer(circuit, x, w, observables)


LAYERS = {
    "circuit": (quantum_layer, (2,)),
    "square": (lambda: nn.OrthoLinear(4, 4), (4,)),
    "reflection": (lambda: nn.OrthoLinear.from_matrix(torch.eye(3)[[1, 0, 2]]), (3,)),
    "narrowing": (lambda: nn.OrthoLinear(5, 2, "butterfly"), (5,)),
    "widening": (lambda: nn.OrthoLinear(2, 4), (2,)),
    "sparse": (lambda: nn.OrthoLinear(5, 5, [(0, 4), (2, 1)]), (5,)),
    "one": (lambda: nn.OrthoLinear(1, 2), (1,)),
    "conv": (lambda: nn.OrthoConv1D(1, 3, 2, padding=1), (1, 2)),
    "transposed": (lambda: nn.OrthoConvTranspose1D(2, 1, 2), (2, 2)),
}


def everything(model, inputs):
    outputs = model(inputs.requires_grad_())
    weights = torch.linspace(-1, 1.5, outputs.numel()).view_as(outputs) / outputs.numel() ** 0.5
    return outputs, *torch.autograd.grad(outputs, [inputs, *model.parameters()], weights)


@pytest.mark.parametrize("name", LAYERS)
def test_outputs_and_shift_gradients_on_aer(name):
    build, shape = LAYERS[name]
    layer, inputs = build(), torch.randn(2, *shape)
    with run_on(layer, AerSimulator(), 40_000, seed=0) as run:
        sampled = everything(layer, inputs)
    assert run.job_ids
    torch.testing.assert_close(sampled, everything(layer, inputs), atol=0.04, rtol=0)
    assert not torch.equal(sampled[0], layer(inputs))


@pytest.mark.parametrize("name", ["circuit", "square"])
def test_spsa_is_right_on_average_and_cheap(name):
    build, shape = LAYERS[name]
    layer, inputs = build(), torch.randn(1, *shape)

    def gradient():
        return torch.autograd.grad(layer(inputs).sum(), layer.weight)[0]

    with run_on(layer, AerSimulator(), 3000, seed=0, gradient="spsa", mitigate=False) as run:
        mean = torch.stack([gradient() for _ in range(40)]).mean(0)
    assert torch.cosine_similarity(mean, gradient(), 0) > 0.85
    assert run.shots <= 40 * 4 * 3000


def test_training_on_a_fake_device():
    layer, inputs = nn.OrthoLinear(2, 2, bias=False), torch.eye(2)
    torch.nn.init.zeros_(layer.weight)
    optimizer = torch.optim.SGD(layer.parameters(), 0.2)
    with run_on(layer, FakeManilaV2(), 1000, seed=0):
        for _ in range(6):
            optimizer.zero_grad()
            (layer(inputs) - torch.tensor([[0.6, 0.8], [-0.8, 0.6]])).square().sum().backward()
            optimizer.step()
    assert layer.weight.item() == pytest.approx(np.arctan2(0.8, 0.6), abs=0.08)


class Watching(SimulatorSampler):
    def __init__(self, backend, change=lambda circuit: circuit):
        super().__init__(backend, seed=0)
        self.change, self.pubs = change, []

    def _sample(self, circuit, values, shots, rng):
        self.pubs.append((circuit, values, shots))
        return super()._sample(self.change(circuit), values, shots, rng)


def overlaps(layer, inputs, mode, shots=10_000, **options):
    with torch.no_grad(), run_on(layer, mode, shots, **options):
        sampled = layer(inputs)
    return torch.cosine_similarity(sampled, layer(inputs).detach())


def test_signed_overlap_on_fake_brisbane():
    sampler = Watching(FakeBrisbane())
    assert overlaps(nn.OrthoLinear(8, 8), torch.randn(12, 8), sampler).mean() ** 2 > 0.995
    assert_isa(sampler.pubs[0][0], sampler.backend.target)


@pytest.mark.parametrize("drift", [0.5, np.pi / 2, 2.8])
def test_signs_survive_coherent_phase_drift(drift):
    def drifting(circuit):
        """An RZ on each qubit after its last two-qubit gate, of a different size on each."""
        changed, left = circuit.copy(), set(circuit.qubits)
        for index in reversed(range(len(circuit.data))):
            step = circuit.data[index]
            basis_change = step.is_parameterized() and any(
                p.index == 1 for p in step.params[0].parameters
            )
            if basis_change and (qubit := step.qubits[0]) in left:
                left.remove(qubit)
                turn = RZGate(drift * (1 + 0.3 * circuit.find_bit(qubit).index))
                changed.data.insert(index, step.replace(operation=turn))
        assert not left
        return changed

    sampler = Watching(AerSimulator(), drifting)
    assert overlaps(nn.OrthoLinear(5, 5), torch.randn(4, 5), sampler).min() > 0.998


@pytest.mark.parametrize("kind", [Session, Batch])
def test_runtime_sessions_with_options(kind):
    model = torch.nn.Sequential(nn.OrthoLinear(3, 2), quantum_layer())
    inputs, options = (
        torch.randn(2, 3),
        {"twirling": {"enable_measure": True, "num_randomizations": 2}},
    )
    options = options if kind is Session else {"dynamical_decoupling": {"enable": True}}
    with kind(FakeManilaV2()) as mode, run_on(model, mode, seed=0, options=options) as run:
        torch.testing.assert_close(model(inputs), copy.deepcopy(model)(inputs), atol=0.25, rtol=0)
    assert len(run.job_ids) == run.cost.jobs == 3
    assert 0.6 < run.acceptance < 1


def test_ready_samplers():
    sampler = UnaryPostSelectionSampler(StatevectorSampler(seed=np.random.default_rng(0)))
    assert overlaps(nn.OrthoLinear(3, 3), torch.randn(2, 3), sampler, 2000).min() > 0.99


def test_readout_mitigation_helps_a_circuit():
    layer, inputs, errors = quantum_layer(), torch.randn(8, 2), []
    for mitigate in (False, True):
        with run_on(layer, FakeManilaV2(), 20_000, seed=0, mitigate=mitigate):
            sampled = layer(inputs)
        errors.append((sampled - layer(inputs)).norm())
    assert errors[1] < 0.6 * errors[0]


@pytest.mark.parametrize(("fraction", "count"), [(0, 0), (0.3, 3), (1, 10)])
def test_fraction(fraction, count):
    layer, inputs = nn.OrthoLinear(3, 3), torch.randn(10, 3)
    with run_on(layer, "aer", 400, fraction=fraction, seed=0):
        sampled = layer(inputs)
    assert (sampled != layer(inputs)).any(1).sum() == count


def test_jobs_are_split_and_transpiled_once(monkeypatch):
    monkeypatch.setattr(job_limits, "MAX_EXECUTIONS", 9000)
    monkeypatch.setattr(job_limits, "MAX_SHOTS", 600)
    sampler = Watching(AerSimulator())
    assert overlaps(nn.OrthoLinear(3, 3), torch.randn(3, 3), sampler, 8000).min() > 0.998
    # Jobs run on threads, so they may reach the sampler in any order.
    jobs = sorted((len(values), shots) for _, values, shots in sampler.pubs)
    assert jobs == [(16, 500), (18, 500), (18, 500)]
    assert len({id(circuit) for circuit, _, _ in sampler.pubs}) == 1


def test_a_dry_run_foretells_the_run_and_the_budget_stops_it_whole():
    model = torch.nn.Sequential(nn.OrthoLinear(4, 3), torch.nn.BatchNorm1d(3), nn.OrthoLinear(3, 2))
    inputs, sampler = torch.randn(3, 4), Watching(FakeFez())
    with run_on(model, sampler, 400, dry_run=True) as planned:
        torch.testing.assert_close(model(inputs), copy.deepcopy(model)(inputs))
    seconds = planned.cost.qpu_seconds
    assert (planned.cost.qubits, planned.cost.jobs, planned.shots) == (4, 2, 2 * 14 * 100)
    assert seconds == pytest.approx(2 * 2 + planned.shots * 250e-6, rel=0.02)
    with run_on(model, sampler, 400, budget=0.9 * seconds), pytest.raises(BudgetError):
        model(inputs)
    assert not sampler.pubs
    with run_on(model, sampler, 400, budget=1.8 * seconds) as run:
        outputs = model(inputs)
        with pytest.raises(BudgetError):
            outputs.square().sum().backward()
    assert run.cost == planned.cost
    assert sum(len(values) * shots for _, values, shots in sampler.pubs) == planned.shots
    assert model[1].num_batches_tracked == 2


def test_the_default_budget_guards_devices():
    layer = nn.OrthoLinear(4, 4)
    with run_on(layer, FakeFez(), 5000), pytest.raises(BudgetError, match="budget is 600 s"):
        layer(torch.randn(1000, 4))


def test_the_block_leaves_no_trace():
    layer, inputs = nn.OrthoLinear(3, 3), torch.randn(2, 3)
    exact = layer(inputs)
    with run_on(layer, "aer", 100, seed=0):
        outputs, saved = layer(inputs), pickle.dumps(layer)
    assert "forward" not in vars(layer)
    assert torch.equal(layer(inputs), exact)
    assert torch.equal(pickle.loads(saved)(inputs), exact)
    with pytest.raises(RuntimeError, match="block has ended"):
        outputs.sum().backward()


def test_a_twin_fitted_for_noise_beats_ridge_on_a_fake_device(bridge):
    fitted, sensors = (bridge.sensors[:800], bridge.fields[:800]), bridge.sensors[800:]
    twin = make_pipeline(QMLPRegressor(circuit_noise=0.3, max_epochs=200, random_state=0)).fit(
        *fitted
    )
    with run_on(twin, FakeBrisbane(), 1000, seed=0) as run:
        error = nrmse(bridge.fields[800:], twin.predict(sensors))
    assert run.shots == 102 * 1000
    assert error < nrmse(bridge.fields[800:], RidgePOD().fit(*fitted).predict(sensors)) / 2


@pytest.mark.parametrize(
    ("model", "mode", "options", "message"),
    [
        (torch.nn.Linear(6, 1), "aer", {}, "qiskit_qtwin layers"),
        (nn.OrthoLinear(6, 6), "fake_manila", {"piece_qubits": 6}, "needs 6 qubits"),
        (nn.OrthoLinear(6, 6), "fake_nowhere", {}, "no fake backend"),
        (nn.OrthoLinear(6, 6), "aer", {"fraction": 2}, "fraction"),
        (nn.OrthoLinear(6, 6), StatevectorSampler(), {"options": {}}, "its own options"),
    ],
)
def test_bad_input_is_named(model, mode, options, message):
    with pytest.raises(ValueError, match=message), run_on(model, mode, **options):
        model(torch.ones(6))


@pytest.mark.parametrize("options", [None, {}])
def test_a_noisy_simulation_that_cannot_finish_is_refused(options):
    layer = nn.OrthoLinear(24, 1)
    with (
        run_on(layer, FakeFez(), piece_qubits=24, options=options) as run,
        pytest.raises(ValueError, match="noisy simulation of 24 linked qubits"),
    ):
        layer(torch.ones(24))
    assert not run.job_ids
