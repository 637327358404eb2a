import copy
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Gate, ParameterVector, library
from qiskit.quantum_info import (
    Pauli,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_pauli_list,
    random_statevector,
    random_unitary,
)
from qiskit_aer.library import SaveStatevector, SetStatevector
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.exceptions import QiskitMachineLearningError
from qiskit_machine_learning.neural_networks import EffectiveDimension, EstimatorQNN, SamplerQNN

from qiskit_qtwin.circuit import RBSGate
from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.qnn import StatevectorQNN, StatevectorSamplerQNN, z_observables
from qiskit_qtwin.simulator import TooWideError, statevector, wide_states
from tests.oracles import bound

GATES = [
    gate for gate in library.get_standard_gate_name_mapping().values() if isinstance(gate, Gate)
]
x, w = ParameterVector("x", 2), ParameterVector("w", 3)


def random_circuit(num_qubits, size, rng):
    gates = [gate for gate in GATES if gate.num_qubits <= num_qubits]
    angles = [*x, *w, x[0] * w[1], 1 - 2 * w[0], 0.7, *(np.pi / 2 * np.arange(-4, 9))]
    circuit = QuantumCircuit(num_qubits, global_phase=angles[rng.integers(8)])
    for gate in (gates[i] for i in rng.integers(len(gates), size=size)):
        chosen = [angles[i] for i in rng.integers(len(angles), size=len(gate.params))]
        qubits = rng.permutation(num_qubits)[: gate.num_qubits].tolist()
        circuit.append(gate.base_class(*chosen), qubits)
    return circuit


def assert_layer(circuit, read, *, inputs=x, reference=None, batch=3, **options):
    """The layer gives ``read`` of Qiskit's state, and its gradients pass finite differences."""
    layer = QuantumLayer(circuit, inputs, w, dtype=torch.float64, **options)
    rows = torch.randn(batch, len(inputs), dtype=torch.float64, requires_grad=True)
    outputs = layer(rows).detach()
    for row in {0, batch - 1}:
        values = [*rows[row].tolist(), *layer.weight.tolist()]
        state = Statevector(bound(reference or circuit, [*inputs, *w], values))
        np.testing.assert_allclose(outputs[row], read(state), atol=1e-9)
    np.testing.assert_allclose(layer(rows.float()).detach(), outputs, atol=1e-4)
    assert torch.autograd.gradcheck(
        lambda rows, weight: torch.func.functional_call(layer, {"weight": weight}, rows),
        (rows, layer.weight),
        fast_mode=True,
    )


@settings(max_examples=60)
@given(st.integers(1, 10), st.integers(0, 40), st.integers(1, 19), st.integers(0, 10**6))
def test_random_circuits(num_qubits, size, batch, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    circuit = random_circuit(num_qubits, size, rng)
    qubits = rng.permutation(num_qubits)[: rng.integers(1, num_qubits + 1)].tolist()
    assert_layer(circuit, lambda state: state.data, readout="state", batch=batch)
    assert_layer(circuit, Statevector.probabilities, readout="probabilities", batch=batch)
    assert_layer(circuit, lambda s: s.probabilities(qubits), readout="probabilities", qubits=qubits)


@pytest.mark.parametrize(
    "operation",
    [
        library.UnitaryGate(random_unitary(8, seed=0)),
        library.StatePreparation(random_statevector(8, seed=0)),
        library.StatePreparation(random_statevector(8, seed=0)).inverse(),
        library.PauliEvolutionGate(SparsePauliOp(["XYZ", "III"], [1, 0.3]), w[1]),
        library.SXGate().control(2, annotated=True),
        RBSGate(w[0] * x[0]),
        random_clifford(3, seed=0).to_instruction(),
    ],
    ids=lambda operation: operation.name,
)
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_composite_gates_keep_their_phase(operation):
    circuit = QuantumCircuit(4)
    for qubits in ([3, 0, 1], [2, 1, 0]):
        circuit.append(operation, qubits[: operation.num_qubits])
        circuit.u(x[0], w[0], x[1], range(4))
    assert_layer(circuit, lambda state: state.data, readout="state")


def body(num_qubits):
    return random_circuit(num_qubits, 25, np.random.default_rng(num_qubits))


def test_interpret_with_a_shape_of_two_axes():
    def read(state):
        totals = np.zeros((2, 3))
        for outcome, chance in enumerate(state.probabilities()):
            totals[outcome.bit_count() % 2, outcome % 3] += chance
        return totals

    options = {"interpret": lambda k: (k.bit_count() % 2, k % 3), "output_shape": (2, 3)}
    assert_layer(body(5), read, readout="probabilities", **options)


def test_final_measurements_choose_the_bits():
    circuit = body(4)
    circuit.add_register(ClassicalRegister(3))
    circuit.measure([3, 1], [0, 2])

    def read(state):
        chances = np.zeros(8)
        chances[[0, 1, 4, 5]] = state.probabilities([3, 1])
        return chances

    assert_layer(circuit, read, reference=body(4), readout="probabilities")
    assert_layer(circuit, lambda s: [s.expectation_value(Pauli("ZZZZ")).real], reference=body(4))


@pytest.mark.parametrize("num_qubits", [3, 5])
@pytest.mark.parametrize("measured", ["never", "before", "after"])
def test_probabilities_follow_the_layout(num_qubits, measured):
    logical = body(num_qubits)
    circuit = logical.measure_all(inplace=False) if measured == "before" else logical
    layout = [4, 1, 3, 0, 2][:num_qubits]
    circuit = transpile(circuit, FakeManilaV2(), initial_layout=layout, seed_transpiler=0)
    if measured == "after":
        circuit.measure_all()
    assert_layer(circuit, Statevector.probabilities, reference=logical, readout="probabilities")


@pytest.mark.parametrize(
    ("state", "qubits"),
    [
        (random_statevector(8, seed=1), [3, 0, 2]),
        (random_statevector(4, seed=1), [2, 1]),
        ("+r1", [0, 1, 3]),
        (5, [1, 2, 3]),
    ],
)
def test_a_leading_initialize(state, qubits):
    circuit = QuantumCircuit(4)
    circuit.initialize(state, qubits)
    assert_layer(circuit.compose(body(4)), lambda state: state.data, readout="state")


def test_boxes_and_aer_instructions():
    start = random_statevector(8, seed=2)
    circuit, reference = QuantumCircuit(3), QuantumCircuit(3)
    circuit.append(SetStatevector(start), range(3))
    circuit.box(body(3), [2, 0, 1], [])
    circuit.append(SaveStatevector(3), range(3))
    reference.initialize(start)
    reference.compose(body(3), [2, 0, 1], inplace=True)
    assert_layer(circuit, lambda state: state.data, reference=reference, readout="state")
    circuit.append(SetStatevector(start), range(3))
    with pytest.raises(ValueError, match=r"'set_statevector'.*before any gate"):
        QuantumLayer(circuit, x, w)


@pytest.mark.parametrize("batch", [1, 19])
def test_raw_feature_vectors_are_loaded_and_differentiated(batch):
    amplitudes = ParameterVector("a", 9)
    circuit = QuantumCircuit(6)
    circuit.ry(x[0], 2)
    circuit.append(raw_feature_vector(8).assign_parameters(amplitudes[:8]), [4, 0, 3])
    second = raw_feature_vector(4).assign_parameters([amplitudes[8], 0.5, w[0], amplitudes[0]])
    circuit.compose(second, [5, 1], inplace=True)
    circuit.compose(body(6), inplace=True)
    options = {"inputs": [*x, *amplitudes], "batch": batch}
    assert_layer(circuit, lambda state: state.data, readout="state", **options)
    assert_layer(circuit, lambda s: [s.expectation_value(Pauli("Z" * 6)).real], **options)


def test_a_zero_vector_cannot_be_loaded():
    circuit = raw_feature_vector(4)
    with pytest.raises(ValueError, match=r"row 1 .* all zero"):
        QuantumLayer(circuit, circuit.parameters)(torch.tensor([[1.0] * 4, [0.0] * 4]))


def test_a_few_qubits_of_a_wide_circuit():
    circuit = QuantumCircuit(40)
    circuit.ry(x[0], range(40))
    marginal = QuantumLayer(circuit, x[:1], readout="probabilities", qubits=[39])
    torch.testing.assert_close(marginal(torch.tensor([torch.pi / 3])), torch.tensor([0.75, 0.25]))
    for readout in ("probabilities", "state"):
        layer = QuantumLayer(circuit, x[:1], readout=readout)
        with pytest.raises(TooWideError):
            layer(torch.ones(1))


def stock_parts():
    features, ansatz = library.zz_feature_map(3), library.real_amplitudes(3, reps=1)
    return {
        "circuit": features.compose(ansatz),
        "input_params": features.parameters,
        "weight_params": ansatz.parameters,
        "input_gradients": True,
    }


@pytest.mark.parametrize("options", [{}, {"interpret": lambda k: k % 3, "output_shape": 3}])
def test_a_stock_sampler_network_and_its_checkpoint(options):
    stock = SamplerQNN(**stock_parts(), **options)
    exact = StatevectorSamplerQNN.from_qnn(stock)
    values = np.linspace(0, 1, 6).reshape(2, 3), np.linspace(1, 2, 6)
    np.testing.assert_allclose(exact.forward(*values), stock.forward(*values), atol=1e-9)
    for ours, theirs in zip(exact.backward(*values), stock.backward(*values), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    old = torch.nn.Sequential(TorchConnector(stock))
    new = torch.nn.Sequential(QuantumLayer.from_qnn(stock))
    new.load_state_dict(old.state_dict())
    torch.testing.assert_close(new(torch.ones(1, 3)), old(torch.ones(1, 3)))


def test_copies_of_a_layer_that_has_run():
    layer = QuantumLayer(body(3), x, w, readout="probabilities", interpret=bool, output_shape=2)
    expected = layer(torch.ones(2))
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        twin.load_state_dict(layer.state_dict())
        torch.testing.assert_close(twin(torch.ones(2)), expected)


def test_the_effective_dimension_is_the_stock_one():
    stock = EstimatorQNN(**stock_parts())
    samples = np.random.default_rng(0).uniform(size=(2, 6)), np.eye(3)[:2]
    ours, theirs = (
        EffectiveDimension(network, *samples).get_effective_dimension(5000)
        for network in (StatevectorQNN.from_qnn(stock), stock)
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_from_qnn_keeps_an_exact_evolution_or_warns():
    def network(*labels):
        inner = QuantumCircuit(len(labels[0]))
        inner.append(library.PauliEvolutionGate(SparsePauliOp(labels), x[0]), inner.qubits)
        circuit = QuantumCircuit(inner.num_qubits)
        circuit.ry(0.4, circuit.qubits)
        circuit.append(inner, circuit.qubits)
        return EstimatorQNN(circuit=circuit, input_params=x[:1])

    stock, times = network("XIYX", "ZIIZ", "IIZI", "YIII"), [[0.3], [1.7]]
    exact = StatevectorQNN.from_qnn(stock)
    np.testing.assert_allclose(exact.forward(times, None), stock.forward(times, None), atol=1e-8)
    with pytest.warns(UserWarning, match="product formula"):
        StatevectorQNN.from_qnn(network("X" * 7, "Z" * 7))


@pytest.mark.parametrize(("bit", "message"), [(1, "no measurement writes"), (2, "drops")])
def test_from_qnn_warns_of_bits_that_the_stock_network_misplaces(bit, message):
    circuit = QuantumCircuit(2)
    circuit.add_register(ClassicalRegister(3, "meas"))
    circuit.x(0)
    circuit.measure(0, bit)
    stock = SamplerQNN(circuit=circuit, interpret=int, output_shape=8)
    with pytest.warns(UserWarning, match=message):
        exact = StatevectorSamplerQNN.from_qnn(stock)
    np.testing.assert_allclose(exact.forward(None, None)[0], np.eye(8)[1 << bit])


def test_crossed_measurements_are_kept_when_the_layout_uncrosses_them():
    circuit = QuantumCircuit(2, 2)
    circuit.x(0)
    circuit.measure([0, 1], [1, 0])
    routed = transpile(
        circuit, coupling_map=[[0, 1], [1, 0]], initial_layout=[1, 0], seed_transpiler=0
    )
    assert QuantumLayer(routed, readout="probabilities")().tolist() == [0, 0, 1, 0]


def test_from_qnn_warns_where_the_stock_sampler_network_is_wrong():
    circuit = QuantumCircuit(2, 2)
    circuit.measure([0, 1], [0, 1])
    with pytest.warns(UserWarning, match="mean of its batch"):
        StatevectorSamplerQNN.from_qnn(SamplerQNN(circuit=circuit))
    circuit = QuantumCircuit(2)
    circuit.measure_all()
    routed = transpile(circuit, FakeManilaV2(), initial_layout=[3, 2], seed_transpiler=0)
    with pytest.warns(UserWarning, match="wrong bits"):
        StatevectorSamplerQNN.from_qnn(SamplerQNN(circuit=routed))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"readout": "counts"}, ValueError, "one of the readouts"),
        ({"observables": "ZZ"}, ValueError, "observables does not go with"),
        ({"qubits": [0, 2]}, ValueError, "distinct qubits from 0 to 1"),
        ({"interpret": abs}, QiskitMachineLearningError, "output_shape"),
        ({"interpret": abs, "output_shape": 2}, ValueError, "outcome 2 to .2., outside"),
        ({"output_shape": 3}, ValueError, "Without interpret"),
        ({"interpret": float, "output_shape": 4}, ValueError, "integer"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        QuantumLayer(QuantumCircuit(2), **{"readout": "probabilities"} | options)()


@pytest.mark.parametrize("seed", range(6))
def test_large_states_in_stages(seed, monkeypatch, two_threads):
    """Blocks are made tiny here, so that nine qubits take many stages."""
    monkeypatch.setattr(statevector, "_WIDE_BYTES", 2048)
    monkeypatch.setattr(wide_states, "_BLOCK_BYTES", 512)
    monkeypatch.setattr(wide_states, "_CHUNK_BYTES", 128)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    amplitudes = ParameterVector("a", [0, 2, 32][seed % 3])
    circuit = QuantumCircuit(10)
    if amplitudes:
        loader = raw_feature_vector(len(amplitudes)).assign_parameters(amplitudes)
        circuit.compose(loader, range(3, 3 + loader.num_qubits), inplace=True)
    circuit.u(x[0], w[0], w[1], range(9))
    circuit.compose(random_circuit(9, 40, rng), range(9), inplace=True)
    circuit.rx(x[1], range(9))
    strings = random_pauli_list(10, 30, seed=seed, phase=False)
    observables = [SparsePauliOp(strings, rng.normal(size=30)), *z_observables(10)]
    for read, options in [
        (
            lambda s: [s.expectation_value(o).real for o in observables],
            {"observables": observables},
        ),
        (lambda s: s.data, {"readout": "state"}),
        (Statevector.probabilities, {"readout": "probabilities"}),
        (lambda s: s.probabilities(range(9)), {"readout": "probabilities", "qubits": range(9)}),
    ]:
        assert_layer(circuit, read, inputs=[*x, *amplitudes], batch=2, **options)
