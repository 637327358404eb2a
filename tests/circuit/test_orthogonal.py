import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import Operator, Statevector
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeFez, FakeManilaV2

from qiskit_qtwin import circuit as circuits
from qiskit_qtwin.circuit import RBSGate
from qiskit_qtwin.linalg.loaders import LOADERS
from tests.oracles import states_of_weight

entries = st.one_of(st.just(0.0), st.floats(-3, 3, allow_subnormal=False))


@given(st.floats(-7, 7), st.floats(-2, 2))
def test_gate(theta, exponent):
    gate, c, s = RBSGate(theta), math.cos(theta), math.sin(theta)
    matrix = [[1, 0, 0, 0], [0, c, -s, 0], [0, s, c, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(gate.to_matrix(), matrix)
    assert (
        Operator(gate) == Operator(gate.definition) == Operator(XXPlusYYGate(2 * theta, np.pi / 2))
    )
    assert gate.definition.count_ops()["cz"] == gate.definition.num_nonlocal_gates() == 2
    assert Operator(gate.inverse()) == Operator(gate).adjoint()
    assert Operator(gate.power(exponent)) == Operator(RBSGate(theta * exponent))


def test_gates_are_equal_if_their_angles_are():
    a = Parameter("a")
    assert [RBSGate(2 * a), RBSGate(0.3)] == [RBSGate(2 * a), RBSGate(0.1 + 0.2)]
    assert RBSGate(0.3) not in (RBSGate(0.4), RBSGate(a), None)


def through_qpy(circuit):
    qpy.dump(circuit, file := io.BytesIO())
    return qpy.load(io.BytesIO(file.getvalue()))[0]


@pytest.mark.parametrize("trip", [through_qpy, lambda circuit: qasm3.loads(qasm3.dumps(circuit))])
@pytest.mark.parametrize("bind_first", [False, True])
def test_round_trips(trip, bind_first):
    a, b = Parameter("a"), Parameter("b")
    circuit = QuantumCircuit(3)
    for index, angle in enumerate([a, 2 * a, 0.3, a - b, b, 0.9]):
        circuit.append(RBSGate(angle), [index % 3, (index + 1) % 3])
    values = {"a": 0.4, "b": -1.1}
    bound = circuit.assign_parameters(values)
    returned = trip(bound) if bind_first else trip(circuit).assign_parameters(values)
    assert Operator(returned).equiv(Operator(bound))


@pytest.mark.parametrize("device", [FakeBrisbane, FakeFez, FakeManilaV2])
def test_it_transpiles_to_ibm_targets(device):
    backend, angles = device(), np.linspace(0.3, 2, 6)
    layer = circuits.orthogonal_layer(4)
    routed = transpile(layer, backend, seed_transpiler=0).assign_parameters(angles)
    places = routed.layout.final_index_layout()
    small = QuantumCircuit(4)
    for instruction in routed.data:
        qubits = tuple(routed.find_bit(qubit).index for qubit in instruction.qubits)
        assert backend.target.instruction_supported(instruction.name, qubits)
        small.append(instruction.operation, [places.index(qubit) for qubit in qubits])
    assert small.num_nonlocal_gates() == 12
    assert Operator(small).equiv(Operator(layer.assign_parameters(angles)))


def test_it_draws():
    assert "Rbs(θ[2])" in str(circuits.orthogonal_layer(3).draw())


@given(st.lists(entries, min_size=1, max_size=9), st.sampled_from(LOADERS), st.integers(-900, 900))
def test_unary_state_is_exact(vector, loader, exponent):
    scaled = np.ldexp(vector, exponent)
    state = Statevector(circuits.unary_state(scaled, loader)).data
    largest = np.abs(scaled).max()
    expected = scaled / largest if largest else np.eye(len(vector))[0]
    unary = state[1 << np.arange(len(vector))]
    np.testing.assert_allclose(unary, expected / np.linalg.norm(expected), atol=1e-12)


@pytest.mark.parametrize(("loader", "depth"), list(zip(LOADERS, [4, 15, 8], strict=True)))
def test_loader_depths(loader, depth):
    assert circuits.unary_loader(16, loader).depth() == 1 + depth


@pytest.mark.parametrize(("n", "k"), [(3, 1), (4, 2), (5, 2), (6, 3), (5, 4), (3, 3)])
def test_hamming_state_is_exact(n, k):
    vector = -np.cos(np.arange(math.comb(n, k))) * (np.arange(math.comb(n, k)) % 4 != 2)
    state = Statevector(circuits.hamming_state(vector, n, k)).data
    expected = vector / np.linalg.norm(vector)
    np.testing.assert_allclose(state[states_of_weight(n, k)], expected, atol=1e-10)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="Unknown loader 'tree'"):
        circuits.unary_loader(4, "tree")
    with pytest.raises(ValueError, match="Expected 6 amplitudes"):
        circuits.hamming_state([1, 2], 4, 2)
    with pytest.raises(ValueError, match="finite"):
        circuits.unary_state([1, np.nan])
