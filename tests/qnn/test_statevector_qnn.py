import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, Parameter, ParameterVector, library
from qiskit.quantum_info import (
    Operator,
    Pauli,
    SparseObservable,
    SparsePauliOp,
    random_clifford,
    random_pauli_list,
    random_unitary,
)
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeManilaV2
from qiskit_machine_learning.algorithms import NeuralNetworkRegressor
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.optimizers import L_BFGS_B

from qiskit_qtwin.circuit import RBSGate, ring_ansatz
from qiskit_qtwin.qnn import StatevectorQNN, z_observables
from tests.oracles import expectations, jacobian

GATES = [
    gate
    for gate in library.get_standard_gate_name_mapping().values()
    if isinstance(gate, Gate) and gate.num_qubits
]
x, w = ParameterVector("x", 2), ParameterVector("w", 12)


def random_observables(num_qubits, rng):
    return [
        SparsePauliOp(random_pauli_list(num_qubits, 4, seed=rng, phase=False), rng.normal(size=4)),
        *z_observables(num_qubits)[:2],
    ]


def assert_exact(circuit, observables, batch=3, seed=0):
    rng = np.random.default_rng(seed)
    inputs, weights = rng.uniform(0.1, 0.9, (batch, len(x))), rng.uniform(0.1, 0.9, len(w))
    qnn = StatevectorQNN(
        circuit, input_params=x, weight_params=w, observables=observables, input_gradients=True
    )
    outputs = qnn.forward(inputs, weights)
    for row, output in zip(inputs, outputs, strict=True):
        expected = expectations(circuit, [*x, *w], np.r_[row, weights], observables)
        np.testing.assert_allclose(output, expected, atol=1e-10)
    by_input, by_weight = qnn.backward(inputs, weights)
    expected = jacobian(lambda shift: qnn.forward(inputs + shift, weights), np.zeros(len(x)))
    np.testing.assert_allclose(by_input, expected, atol=1e-7)
    expected = jacobian(lambda point: qnn.forward(inputs, point), weights)
    np.testing.assert_allclose(by_weight, expected, atol=1e-7)


def scrambled(num_qubits, middle):
    circuit = QuantumCircuit(num_qubits)
    for qubit in range(num_qubits):
        circuit.u(w[qubit], x[qubit % 2], 0.3, qubit)
    return circuit.compose(middle).compose(circuit)


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.name)
def test_every_standard_gate(gate):
    middle = QuantumCircuit(5)
    middle.append(gate.base_class(*w[8 : 8 + len(gate.params)]), [3, 0, 4, 1][: gate.num_qubits])
    assert_exact(scrambled(5, middle), random_observables(5, np.random.default_rng(1)))


@settings(max_examples=120)
@given(st.integers(1, 11), st.integers(0, 60), st.integers(1, 19), st.integers(0, 10**6))
def test_random_circuits(num_qubits, size, batch, seed):
    rng = np.random.default_rng(seed)
    gates = [gate for gate in GATES if gate.num_qubits <= num_qubits]
    angles = [*x, *w, x[0] * w[1], 1 - 2 * w[0], 0.7, *(np.pi / 2 * np.arange(-2, 5))]
    circuit = QuantumCircuit(num_qubits)
    for gate in (gates[i] for i in rng.integers(len(gates), size=size)):
        chosen = [angles[i] for i in rng.integers(len(angles), size=len(gate.params))]
        qubits = rng.permutation(num_qubits)[: gate.num_qubits].tolist()
        circuit.append(gate.base_class(*chosen), qubits)
    assert_exact(circuit, random_observables(num_qubits, rng), batch, seed)


@pytest.mark.parametrize(
    "angle",
    [
        (np.pi - x[0]) * (np.pi - x[1]) * 2,
        1 / (x[0] + 1) - w[0] / w[1],
        2 ** w[0] + x[0] ** 3 + x[1] ** w[2],
        (x[0] - 2) ** 2,
        x[0].sin() + w[0].cos() * w[1].tan(),
        x[0].arcsin() - w[0].arccos() + (w[1] * x[1]).arctan(),
        x[0].exp() * w[0].log(),
        (x[0] - 2).abs() * (w[0] - 3).sign(),
        (x[0].exp() - w[0].log()).abs(),
        x[0].conjugate(),
        x[0] - x[0] + 1,
    ],
    ids=str,
)
def test_parameter_expressions(angle):
    middle = QuantumCircuit(2)
    middle.rxx(angle, 0, 1)
    assert_exact(scrambled(2, middle), z_observables(2))


def test_huge_angles():
    circuit = QuantumCircuit(1)
    circuit.ry(x[0], 0)
    angles = np.array([[0.5], [9e6], [-3e12]])
    qnn = StatevectorQNN(circuit, input_params=x[:1])
    np.testing.assert_allclose(qnn.forward(angles[:2], None), np.cos(angles[:2]), atol=1e-14)
    np.testing.assert_allclose(qnn.forward(angles, None), np.cos(angles), atol=1e-14)


def named_like_a_standard_gate():
    circuit = QuantumCircuit(1, name="x")
    circuit.h(0)
    return circuit.to_gate()


@pytest.mark.parametrize(
    "operation",
    [
        library.UnitaryGate(random_unitary(8, seed=0)),
        library.StatePreparation([0.6, 0, 0, 0.8j]),
        library.RYGate(w[9]).control(2, ctrl_state=1, annotated=False),
        library.CXGate(ctrl_state=0),
        library.SXGate().control(2, annotated=True),
        library.MCXGate(3),
        library.QFTGate(3),
        library.PermutationGate([2, 0, 1]),
        library.PauliEvolutionGate(Pauli("XYZ"), w[9]),
        library.Barrier(4),
        RBSGate(w[9] * x[0]),
        random_clifford(3, seed=0),
        named_like_a_standard_gate(),
    ],
    ids=lambda operation: operation.name,
)
def test_composite_operations(operation):
    middle = QuantumCircuit(4)
    middle.append(operation, range(operation.num_qubits))
    assert_exact(scrambled(4, middle), random_observables(4, np.random.default_rng(2)))


@pytest.mark.parametrize("num_qubits", [3, 9, 12])
def test_long_runs_of_diagonal_gates(num_qubits):
    features = library.zz_feature_map(num_qubits)
    features.assign_parameters([x[q % 2] * (1 + q) / 9 for q in range(num_qubits)], inplace=True)
    assert_exact(scrambled(num_qubits, features), z_observables(num_qubits), batch=2)


def test_kinds_of_observable_agree():
    circuit, values = scrambled(2, QuantumCircuit(2)), np.linspace(0.1, 1, 14)
    kinds = ["XZ", Pauli("XZ"), {"XZ": 1}, SparseObservable("XZ"), Operator(Pauli("XZ"))]
    qnn = StatevectorQNN(circuit, weight_params=[*x, *w], observables=kinds)
    expected = expectations(circuit, [*x, *w], values, [Pauli("XZ")] * 5)
    np.testing.assert_allclose(qnn.forward(None, values)[0], expected)


def test_a_circuit_transpiled_to_high_permuted_qubits():
    logical, values = ring_ansatz(3, 2), np.linspace(0.2, 2, 12)
    routed = transpile(logical, FakeBrisbane(), initial_layout=[102, 100, 101], seed_transpiler=0)
    weights = logical.parameters
    expected = expectations(logical, weights, values, [Pauli("ZZZ"), Pauli("IXY")])
    qnn = StatevectorQNN(routed, weight_params=weights, observables=["ZZZ", "IXY"])
    np.testing.assert_allclose(qnn.forward(None, values)[0], expected)
    with pytest.warns(UserWarning, match="ignores the circuit's layout"):
        upgraded = StatevectorQNN.from_qnn(EstimatorQNN(circuit=routed, weight_params=weights))
    np.testing.assert_allclose(upgraded.forward(None, values)[0], expected[:1])


def test_only_the_light_cone_is_simulated():
    wide = library.real_amplitudes(60, reps=1, entanglement="pairwise")
    narrow = QuantumCircuit(4)
    for instruction in wide.data:
        if max(qubits := [wide.find_bit(q).index for q in instruction.qubits]) < 4:
            narrow.append(instruction.operation, qubits)
    values = np.linspace(0, 3, 120)
    qnn = StatevectorQNN(wide, weight_params=wide.parameters, observables="I" * 59 + "Z")
    expected = expectations(narrow, wide.parameters, values, [Pauli("IIIZ")])
    np.testing.assert_allclose(qnn.forward(None, values)[0], expected)


def test_it_trains_in_the_stock_regressor():
    circuit = QuantumCircuit(1)
    circuit.ry(x[0] * w[0] + w[1], 0)
    inputs = np.linspace(-1, 1, 20)[:, None]
    regressor = NeuralNetworkRegressor(
        StatevectorQNN(circuit, input_params=x[:1], weight_params=w[:2]),
        optimizer=L_BFGS_B(),
        initial_point=np.array([1.0, 0.1]),
    ).fit(inputs, np.cos(1.5 * inputs[:, 0] + 0.4))
    np.testing.assert_allclose(regressor.weights, [1.5, 0.4], atol=1e-3)


def if_block(circuit):
    with circuit.if_test((0, 1)):
        circuit.x(0)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda c: c.measure(0, 0), "'measure'"),
        (lambda c: c.reset(0), "'reset'"),
        (lambda c: c.initialize([0, 1], 0), "'initialize'"),
        (lambda c: c.append(Gate("mystery", 1, []), [0]), "'mystery'"),
        (if_block, "'if_else'"),
        (lambda c: c.rx(Parameter("stray"), 0), "neither input_params nor weight_params.*stray"),
    ],
)
def test_unsupported_circuits_are_named(add, message):
    circuit = QuantumCircuit(1, 1)
    circuit.h(0)
    add(circuit)
    circuit.h(0)
    with pytest.raises(ValueError, match=message):
        StatevectorQNN(circuit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observables": "ZZZ"}, "acts on 3 qubits"),
        ({"observables": SparsePauliOp("ZZ", 1j)}, "not Hermitian"),
        ({"observables": []}, "at least one"),
        ({"input_params": x, "weight_params": x}, "listed twice"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        StatevectorQNN(QuantumCircuit(2), **options)


def test_too_many_qubits_are_refused():
    circuit = ring_ansatz(40, 3)
    qnn = StatevectorQNN(circuit, weight_params=circuit.parameters)  # It may go to a device.
    with pytest.raises(ValueError, match="Too many qubits"):
        qnn.forward(None, np.ones(qnn.num_weights))


@pytest.mark.parametrize("target", [{"backend": FakeManilaV2()}, {"basis_gates": ["u", "cx"]}])
def test_observables_follow_a_permutation_that_adds_no_qubits(target):
    logical, values = ring_ansatz(5, 2), np.linspace(0.2, 2, 20)
    logical.swap(0, 3)
    routed = transpile(logical, optimization_level=2, seed_transpiler=0, **target)
    weights, observables = logical.parameters, z_observables(5)
    expected = expectations(logical, weights, values, observables)
    laid_out = [observable.apply_layout(routed.layout) for observable in observables]
    with pytest.warns(UserWarning, match="permuted"):
        by_default = StatevectorQNN(routed, weight_params=weights, observables=observables)
    stock = EstimatorQNN(circuit=routed, weight_params=weights, observables=laid_out)
    for qnn in (
        by_default,
        StatevectorQNN(routed, weight_params=weights, observables=laid_out, apply_layout=False),
        StatevectorQNN.from_qnn(stock),
    ):
        np.testing.assert_allclose(qnn.forward(None, values)[0], expected, atol=1e-10)


def test_a_sampler_network_is_refused():
    with pytest.raises(TypeError, match="got a SamplerQNN"):
        StatevectorQNN.from_qnn(SamplerQNN(circuit=QuantumCircuit(1)))


def test_a_subclass_with_its_own_forward_pass_is_not_converted():
    class Doubled(EstimatorQNN):
        def _forward(self, input_data, weights):
            return 2 * super()._forward(input_data, weights)

    with pytest.raises(TypeError, match="its own _forward"):
        StatevectorQNN.from_qnn(Doubled(circuit=QuantumCircuit(1)))
