"""What ``run_on`` does to a model, and which calls it checks whole."""

import copy
import pickle

import numpy as np
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez
from qiskit_machine_learning.algorithms import NeuralNetworkRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qiskit_qtwin import BudgetError, nn, run_on
from qiskit_qtwin.nn.engines.base import CircuitEstimator, whole_call
from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.qnn import z_observables
from qiskit_qtwin.twin import QMLPRegressor

ROWS = np.random.default_rng(0).normal(size=(24, 2))
FIELDS = np.c_[ROWS.sum(axis=1), np.sin(ROWS / 4)] + np.random.default_rng(1).normal(size=(24, 3))


def circuit_layer(qubits=2, reps=1):
    features, ansatz = z_feature_map(qubits, reps=1), real_amplitudes(qubits, reps=reps)
    circuit = features.compose(ansatz)
    return nn.QuantumLayer(circuit, features.parameters, ansatz.parameters, z_observables(qubits))


class Refusing(SimulatorSampler):
    def run(self, pubs, *, shots=None):
        pytest.fail("A job was submitted.")


class Small(CircuitEstimator, RegressorMixin, BaseEstimator):
    @whole_call
    def fit(self, X, y):
        self.layer_ = circuit_layer()
        self.engine.attach(self.layer_)
        self.predict(X)
        return self

    def predict(self, X):
        return self.layer_(torch.tensor(X[:2])).sum().item() * np.ones(len(X))

    def circuit_layers(self):
        return [self.layer_] if hasattr(self, "layer_") else []


def test_only_engines_are_swapped():
    layer = circuit_layer()
    model, inputs = torch.nn.Sequential(layer, nn.OrthoLinear(2, 2)), torch.randn(3, 2)
    exact, names = model(inputs), [set(vars(module)) for module in model.modules()]
    with run_on(model, "aer", 100, budget=100, seed=0):
        added = [set(vars(m)) - own for m, own in zip(model.modules(), names, strict=True)]
        assert added == [set(), {"engine"}, {"engine"}]
        assert not torch.equal(model(inputs), exact)
        assert torch.equal(copy.deepcopy(model)(inputs), exact)
        assert torch.equal(pickle.loads(pickle.dumps(model))(inputs), exact)
        with pytest.raises(ValueError, match="already inside"), run_on(layer, "aer"):
            pass
        assert not layer.engine.exact
    assert [set(vars(module)) for module in model.modules()] == names
    assert not model._forward_pre_hooks


def test_forty_qubits_are_planned_and_refused_whole():
    model = torch.nn.Sequential(circuit_layer(40), torch.nn.Linear(40, 3), nn.OrthoLinear(3, 3))
    inputs, sampler = torch.ones(5, 40), Refusing(FakeFez())
    with run_on(model, sampler, dry_run=True) as plan, pytest.warns(match="placeholders"):
        model(inputs)
    assert plan.cost.qubits == 40
    assert plan.shots == (5 + 2) * 4096 + (5 * 8 + 2) * 512
    with run_on(model, sampler, budget=plan.cost.qpu_seconds - 0.1), pytest.raises(BudgetError):
        model(inputs)


def test_forty_qubits_run():
    angles, circuit = ParameterVector("w", 40), QuantumCircuit(40)
    for qubit, angle in enumerate(angles):
        circuit.ry(angle, qubit)
    layer = nn.QuantumLayer(circuit, [], angles, z_observables(40))
    model, backend = torch.nn.Sequential(layer), AerSimulator(method="matrix_product_state")
    with torch.no_grad(), run_on(model, backend, seed=0, budget=100, mitigate=False):
        torch.testing.assert_close(model(torch.empty(0)), layer.weight.cos(), atol=0.06, rtol=0)


def test_rows_that_only_shot_noise_tells_apart_are_planned_for():
    model = torch.nn.Sequential(circuit_layer(), nn.OrthoLinear(2, 2))
    with run_on(model, Refusing(AerSimulator()), budget=45), pytest.raises(BudgetError):
        model(torch.ones(30, 2))


def test_a_backward_pass_over_several_calls_is_checked_whole():
    layer, inputs = circuit_layer(), torch.randn(2, 2)
    with run_on(layer, "aer", 100, mitigate=False, budget=3 * 2.05 + 3, seed=0) as run:
        first, second, unused = (layer(inputs).sum() for _ in range(3))
        with pytest.raises(BudgetError):
            (first + second).backward()
        assert len(run.job_ids) == 3
        unused.backward()


def test_a_posterior_is_checked_whole_and_left_as_it_was():
    posterior, rows = nn.bayesian(circuit_layer()), torch.randn(4, 2)
    before = copy.deepcopy(posterior.state_dict())
    with run_on(posterior, Refusing(AerSimulator()), 100, budget=30):
        with pytest.raises(BudgetError):
            posterior.fit(rows, rows, nn.gaussian_nll(0.1), steps=6)
        with pytest.raises(BudgetError):
            posterior.predict(rows, samples=10)
    torch.testing.assert_close(posterior.state_dict(), before, atol=0, rtol=0)


def test_fitting_a_pipeline_is_checked_whole():
    twin = QMLPRegressor(max_epochs=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), twin)
    with run_on(pipeline, Refusing(AerSimulator()), dry_run=True) as plan:
        pipeline.fit(ROWS, FIELDS)
    assert all(layer.engine.exact for layer in twin.circuit_layers())
    fitted = dict(vars(twin))
    with run_on(pipeline, Refusing(AerSimulator()), budget=0.9 * plan.cost.qpu_seconds):
        with pytest.raises(BudgetError):
            pipeline.fit(ROWS, FIELDS)
        assert not twin.circuit_layers()[0].engine.exact
    assert vars(twin).keys() == fitted.keys()
    assert all(value is fitted[name] for name, value in vars(twin).items())


def test_calls_can_be_checked_together():
    layer, inputs = circuit_layer(), torch.randn(2, 2)
    with run_on(layer, Refusing(AerSimulator()), 100, budget=10) as run:
        run.rehearse(lambda: [layer(inputs) for _ in range(2)])
        with pytest.raises(BudgetError):
            run.rehearse(lambda: [layer(inputs) for _ in range(3)])
    assert run.shots == 0


@pytest.mark.parametrize("measure", ["rows", "matrix"])
def test_calling_forward_past_the_budget_submits_nothing(measure):
    model = torch.nn.Sequential(circuit_layer(), nn.OrthoLinear(2, 2), circuit_layer())
    # Seeded, since two rows that happen to measure alike share a circuit, and cost less.
    inputs, options = torch.randn(3, 2), {"shots": 400, "measure": measure, "seed": 0}
    with run_on(model, "aer", dry_run=True, **options) as plan:
        model(inputs)
    seconds = plan.cost.qpu_seconds
    with (
        run_on(model, Refusing(AerSimulator()), budget=0.99 * seconds, **options),
        pytest.raises(BudgetError, match="could not be rehearsed"),
    ):
        model.forward(inputs)
    with run_on(model, "aer", budget=1.01 * seconds, **options) as run:
        model.forward(inputs)
    assert run.cost == plan.cost


def test_a_call_of_a_part_is_not_charged_for_the_rest():
    class FirstOnly(torch.nn.Sequential):
        def forward(self, inputs):
            return self[0](inputs)

    model, inputs = FirstOnly(circuit_layer(), circuit_layer()), torch.randn(2)
    for call in (model, model[1]):
        with run_on(model, "aer", 100, mitigate=False, budget=3, seed=0) as run:
            call(inputs)
        assert len(run.job_ids) == 1
    with run_on(model, "aer", 100, mitigate=False, budget=3, seed=0) as run:
        run.rehearse(lambda: model.forward(inputs))
        model.forward(inputs)
    assert len(run.job_ids) == 1


def test_a_rehearsal_leaves_no_hidden_state():
    class Cell(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.states = circuit_layer(), []
            self.register_buffer("steps", torch.zeros(()))

        def forward(self, inputs):
            self.hidden = self.layer(inputs + getattr(self, "hidden", 0))
            self.steps = self.steps + 1
            self.states.append(self.hidden)
            return self.hidden

    model, inputs = torch.nn.Sequential(Cell()), torch.ones(2)
    exact = copy.deepcopy(model)(inputs)
    with run_on(model, "aer", 20_000, seed=0, budget=100):
        torch.testing.assert_close(model(inputs), exact, atol=0.03, rtol=0)
    assert model[0].steps == len(model[0].states) == 1


def test_a_loss_on_a_measured_derivative_is_refused():
    layer, inputs = circuit_layer(), torch.ones(2, requires_grad=True)
    with run_on(layer, "aer", 100, seed=0):
        output = layer(inputs)[0]
        (slope,) = torch.autograd.grad(output, inputs, create_graph=True)
        with pytest.raises(RuntimeError, match="only first derivatives"):
            (output + slope.square().sum()).backward()
        with pytest.raises(TypeError, match="inside run_on"):
            torch.func.hessian(layer)(inputs)


def test_frozen_weights_are_not_shifted():
    layer, inputs = circuit_layer().requires_grad_(False), torch.ones(2, requires_grad=True)
    with run_on(layer, "aer", 100, mitigate=False, dry_run=True) as plan:
        layer(inputs).sum().backward()
    assert plan.shots == 100 + 2 * 2 * 100


def test_small_batches_send_their_share():
    layer = circuit_layer()
    with run_on(
        model := torch.nn.Sequential(layer), "aer", 100, fraction=0.3, budget=99, seed=0
    ) as run:
        for row in torch.randn(10, 2):
            model(row)
    assert run.shots == 3 * (100 + 2 * 1000)


def test_a_block_that_sent_nothing_says_so():
    model, inputs = torch.nn.Sequential(circuit_layer()), torch.ones(2)
    with pytest.warns(match="no circuit: fraction") as caught, run_on(model, "aer", fraction=0.1):
        model(inputs)
    assert caught[0].filename == __file__
    with pytest.warns(match="no circuit: a copy"), run_on(model, "aer"):
        copy.deepcopy(model)(inputs)
    with pytest.raises(ValueError, match="exact kernels"), run_on(model, "aer"):
        model.append(circuit_layer())


def test_a_model_that_would_send_nothing_is_refused():
    classical = QMLPRegressor("mlp", max_epochs=1, random_state=0)
    with pytest.raises(ValueError, match="no circuit"), run_on(classical, "aer"):
        classical.fit(ROWS, FIELDS)
    network = NeuralNetworkRegressor(circuit_layer().neural_network)
    for model in (classical, make_pipeline(classical), network):
        with pytest.raises(ValueError, match="no circuit"), run_on(model, "aer"):
            pytest.fail("The block was entered.")
    with (
        pytest.raises(ValueError, match="wider"),
        run_on(nn.OrthoLinear(9, 9), "aer", max_qubits=8),
    ):
        pytest.fail("The block was entered.")


def test_wrapped_estimators_send_or_are_refused():
    wrapped = TransformedTargetRegressor(Small()).fit(ROWS, FIELDS[:, 0])
    with run_on(wrapped, "aer", 100, seed=0) as run:
        wrapped.predict(ROWS)
    assert run.job_ids
    with pytest.raises(ValueError, match="exact kernels"), run_on(wrapped, "aer", 100, seed=0):
        wrapped.fit(ROWS, FIELDS[:, 0])
    prototype = Small().fit(ROWS, None)  # Only its clones are called, and so priced.
    voting = VotingRegressor([("a", prototype), ("b", Small())]).fit(ROWS, FIELDS[:, 0])
    with run_on(voting, Refusing(AerSimulator()), 100, budget=6), pytest.raises(BudgetError):
        voting.predict(ROWS)
    unfitted = make_pipeline(Small(), Small())
    with pytest.raises(ValueError, match="2 models"), run_on(unfitted, "aer", budget=100):
        pass
    with run_on(voting, "aer", 100, mitigate=False, budget=4.2, seed=0) as run:
        voting.predict(ROWS)
    assert len(run.job_ids) == 2
    with run_on(small := Small(), "aer", 100, mitigate=False, budget=100, seed=0) as run:
        small.fit(ROWS, None)
    assert len(run.job_ids) == 1


def test_an_estimator_need_only_list_its_layers():
    class Plain:
        def __init__(self):
            self.network = torch.nn.Sequential(circuit_layer(), circuit_layer())

        def circuit_layers(self):
            return list(self.network)

    model = Plain()
    with run_on(model, Refusing(AerSimulator()), 100, budget=6), pytest.raises(BudgetError):
        model.network(torch.ones(2))


def test_a_matrix_is_measured_once_for_all_rows():
    layer, volume = nn.OrthoConv1D(1, 2, 3), torch.randn(2, 1, 500)
    model = torch.nn.Sequential(layer)
    with run_on(model, "aer", 40_000, seed=0, measure="matrix", budget=1e4) as run:
        outputs, shots = model(volume), run.shots
        assert torch.equal(model(volume), outputs)
        assert run.shots == shots > 0
        gradient = torch.autograd.grad(outputs[0, :, 0].sum(), layer.weight)
    assert 0 < (outputs - model(volume)).abs().max() < 0.1
    exact = torch.autograd.grad(model(volume)[0, :, 0].sum(), layer.weight)
    torch.testing.assert_close(gradient, exact, atol=0.06, rtol=0)


@pytest.mark.parametrize("options", [{}, {"seed": 0}, {"journal": True}])
def test_a_block_for_each_step_gets_a_new_spsa_direction(options, tmp_path):
    layer, directions = circuit_layer(reps=5), set()
    options = {"journal": tmp_path} if "journal" in options else options
    for _ in range(4):
        with run_on(layer, "aer", 1000, gradient="spsa", mitigate=False, **options):
            (gradient,) = torch.autograd.grad(layer(torch.ones(2))[0], layer.weight)
        directions.add(tuple((gradient * gradient[0]).sign().tolist()))
        layer.weight.data += 0.01
    assert len(directions) > 1


def test_the_default_gradient_of_many_angles_points_the_right_way():
    layer, inputs = circuit_layer(reps=49), torch.randn(2)
    with run_on(layer, "aer", 1000, seed=0, mitigate=False) as run:
        (sampled,) = torch.autograd.grad(layer(inputs)[0], layer.weight)
    (exact,) = torch.autograd.grad(layer(inputs)[0], layer.weight)
    assert torch.cosine_similarity(sampled, exact, 0) > 0.98
    assert run.shots == 1000 + 2 * 64 * 1000
