import pickle

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, efficient_su2, real_amplitudes, z_feature_map
from qiskit.primitives import BitArray, StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import Operator, SparseObservable, SparsePauliOp, Statevector
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.optimizers import L_BFGS_B

from qiskit_qtwin.primitives import CompiledEstimator, CompiledSampler, compiled_circuit
from qiskit_qtwin.qnn import CompiledEstimatorGradient, CompiledSamplerGradient

rng = np.random.default_rng(0)
ANSATZ = efficient_su2(3, reps=1)  # Twelve parameters, so that their names sort oddly.
OBSERVABLES = np.array(["XYZ", "IIZ", {"ZZI": 0.5, "XII": -2}, "III", "YIY", "IXI"], object)


@pytest.fixture(autouse=True)
def _restart_rng():
    """A test draws the same numbers whichever tests ran before it."""
    rng.bit_generator.state = np.random.PCG64(1).state


@pytest.mark.parametrize(
    ("bindings", "observables"),
    [((), ()), ((4,), ()), ((), (6,)), ((6,), (6,)), ((4, 1), (6,)), ((2, 2, 1), (2, 3))],
)
def test_the_estimator_broadcasts_as_qiskit_does(bindings, observables):
    chosen = OBSERVABLES[: int(np.prod(observables))].reshape(observables).tolist()
    pubs = [(ANSATZ, chosen, rng.normal(size=(*bindings, 12))) for _ in range(2)]
    pubs.insert(1, (ANSATZ, "ZZZ", {p: i for i, p in enumerate(reversed(ANSATZ.parameters))}))
    results = CompiledEstimator().run(pubs).result()
    for ours, theirs in zip(results, StatevectorEstimator().run(pubs).result(), strict=True):
        np.testing.assert_allclose(ours.data.evs, theirs.data.evs, atol=1e-12, strict=True)
        assert ours.metadata == theirs.metadata


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_projectors_and_evolutions():
    circuit = QuantumCircuit(2)
    circuit.append(PauliEvolutionGate(SparsePauliOp(["XX", "ZI", "IY"]), 1.3), [0, 1])
    (result,) = CompiledEstimator().run([(circuit, SparseObservable("10"))]).result()
    assert result.data.evs == pytest.approx(Statevector(circuit).probabilities()[2])


def test_the_estimator_adds_noise_only_when_made_to():
    pubs = [(ANSATZ, "ZZZ", np.zeros((2000, 12)))]
    np.testing.assert_allclose(CompiledEstimator().run(pubs, precision=0.1).result()[0].data.evs, 1)
    noisy = CompiledEstimator(default_precision=0.5, seed=0).run(pubs, precision=0.1).result()
    assert noisy[0].data.evs.std() == pytest.approx(0.1, rel=0.1)


def test_a_circuit_is_compiled_once_and_again_when_changed(monkeypatch):
    calls = []
    compile_circuit = compiled_circuit.compile_circuit
    monkeypatch.setattr(
        compiled_circuit, "compile_circuit", lambda *a: calls.append(1) or compile_circuit(*a)
    )

    def mean_x(circuit):
        return CompiledEstimator().run([(circuit, "X")]).result()[0].data.evs

    def turned(angle, wrap):
        inner, outer = QuantumCircuit(1, name="turn"), QuantumCircuit(1)
        inner.ry(angle, 0)
        outer.append(wrap(inner), [0])
        return outer

    circuit = QuantumCircuit(1)
    circuit.ry(0.123, 0)
    assert mean_x(circuit) == mean_x(circuit.copy()) == pytest.approx(np.sin(0.123))
    assert len(calls) == 1
    circuit.ry(0.2, 0)
    assert mean_x(circuit) == pytest.approx(np.sin(0.323))
    for wrap in (QuantumCircuit.to_gate, lambda inner: inner.to_gate().power(1.0), Operator):
        for angle in (0.3, 0.3 + 1e-7):
            assert mean_x(turned(angle, wrap)) == pytest.approx(np.sin(angle), abs=1e-10)


def measured(num_qubits):
    circuit = real_amplitudes(num_qubits, reps=1)
    first, second = ClassicalRegister(num_qubits - 1, "a"), ClassicalRegister(3, "b")
    circuit.add_register(first, second)
    circuit.measure(range(num_qubits - 1, 0, -1), first)
    circuit.measure([0, 1], [second[2], second[0]])
    return circuit


@pytest.mark.parametrize("num_qubits", [3, 10])
def test_the_same_generator_gives_qiskits_shots(num_qubits):
    circuit = measured(num_qubits)
    pubs = [(circuit, rng.normal(size=(*shape, 2 * num_qubits))) for shape in [(2, 2), (), (1,)]]
    pubs.append((circuit, pubs[1][1], 7))
    ours, theirs = (
        kind(default_shots=50, seed=np.random.default_rng(1)).run(pubs).result()
        for kind in (CompiledSampler, StatevectorSampler)
    )
    for mine, stock in zip(pickle.loads(pickle.dumps(ours)), theirs, strict=True):
        assert mine.metadata == stock.metadata
        assert (mine.data.a, mine.data.b) == (stock.data.a, stock.data.b)
        assert mine.join_data().get_counts() == stock.join_data().get_counts()
        assert mine.join_data(["b"]).get_int_counts() == stock.data.b.get_int_counts()
        assert isinstance(mine.data.a, BitArray)
    assert ours[0].data.a.get_counts((1, 0)) == theirs[0].data.a.get_counts((1, 0))


def test_a_seed_repeats_a_run_but_no_binding_or_call():
    pubs = [(measured(3), np.ones((2, 6)))]
    sampler = CompiledSampler(seed=5)
    first, second, again = (
        each.run(pubs).result()[0].data.a for each in (sampler, sampler, CompiledSampler(seed=5))
    )
    assert first == again != second
    assert first[0] != first[1]


def test_idle_qubits_cost_the_sampler_nothing():
    circuit = QuantumCircuit(100)
    circuit.x([3, 70])
    circuit.measure_all()
    (result,) = CompiledSampler().run([circuit], shots=5).result()
    assert result.data.meas.get_int_counts() == {2**3 + 2**70: 5}


def test_the_sampler_refuses_nan():
    with pytest.raises(ValueError, match="NaN"):
        CompiledSampler().run([(measured(3), np.full(6, np.nan))])


def parts():
    features, ansatz = z_feature_map(3, reps=1), real_amplitudes(3, reps=1)
    return {
        "circuit": features.compose(ansatz),
        "input_params": features.parameters,
        "weight_params": ansatz.parameters,
    }


@pytest.mark.parametrize("input_gradients", [False, True])
def test_the_gradients_match_the_shift_rule(input_gradients):
    values = rng.normal(size=(2, 3)), rng.normal(size=6)
    observables = [SparsePauliOp("XIZ"), SparsePauliOp(["ZZI", "IYY"], [1, -2])]
    for kind, options, gradient in (
        (EstimatorQNN, {"observables": observables}, CompiledEstimatorGradient()),
        (SamplerQNN, {"interpret": lambda k: k % 3, "output_shape": 3}, CompiledSamplerGradient()),
    ):
        options |= parts() | {"input_gradients": input_gradients}
        ours = kind(gradient=gradient, **options).backward(*values)
        theirs = kind(**options).backward(*values)
        for mine, stock in list(zip(ours, theirs, strict=True))[not input_gradients :]:
            np.testing.assert_allclose(mine, stock, atol=1e-9)


def test_the_sampler_gradient_follows_a_layout():
    logical = parts()
    routed = transpile(
        logical["circuit"], FakeManilaV2(), initial_layout=[4, 2, 3], seed_transpiler=0
    )
    values = rng.normal(size=(1, 3)), rng.normal(size=6)
    ours = SamplerQNN(**logical | {"circuit": routed}, gradient=CompiledSamplerGradient())
    expected = SamplerQNN(**logical).backward(*values)[1]
    np.testing.assert_allclose(ours.backward(*values)[1], expected, atol=1e-9)


def test_each_row_of_a_stock_network_gets_its_own_counts():
    (angle,) = ParameterVector("x", 1)
    circuit = QuantumCircuit(1, 1)
    circuit.ry(angle, 0)
    circuit.measure(0, 0)
    network = SamplerQNN(circuit=circuit, input_params=[angle], sampler=CompiledSampler())
    np.testing.assert_allclose(network.forward([[0], [np.pi]], None), np.eye(2))


@pytest.mark.filterwarnings("ignore:scipy.optimize")
def test_a_vqc_trains_on_them():
    inputs = np.r_[np.full((4, 2), 0.3), np.full((4, 2), 1.5)]
    labels = np.repeat([0, 1], 4)
    sampler = CompiledSampler(default_shots=20_000, seed=0)
    vqc = VQC(2, sampler=sampler, optimizer=L_BFGS_B(maxiter=10), initial_point=np.ones(8))
    vqc.neural_network.gradient = CompiledSamplerGradient()
    assert vqc.fit(inputs, labels).score(inputs, labels) == 1
