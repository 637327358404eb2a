"""Gates whose own definitions are missing or only close, against ``Statevector``."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, ControlModifier, Gate, InverseModifier, Parameter
from qiskit.circuit.library import HamiltonianGate, PauliEvolutionGate, RXXGate, UnitaryGate
from qiskit.quantum_info import SparsePauliOp, Statevector, random_hermitian, random_unitary
from qiskit.synthesis import MatrixExponential, QDrift
from qiskit_machine_learning.neural_networks import EstimatorQNN

from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.primitives import CompiledEstimator
from qiskit_qtwin.qnn import StatevectorQNN

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

t = Parameter("t")
TANGLED = SparsePauliOp(["XI", "ZZ", "II"], [0.5, 0.8, 0.3])
COMMUTING = SparsePauliOp(["XX", "ZZ"], [0.5, 0.8])
OBSERVABLE = SparsePauliOp(["XYZ", "IZX", "YII", "ZXI"], [1, 2, 3, 4])


class MatrixOnly(Gate):
    def __init__(self, seed):
        super().__init__("matrix_only", 2, [])
        self.matrix = random_unitary(4, seed=seed).data

    def __array__(self, dtype=None, copy=None):
        return self.matrix


class Evolves(Gate):
    def __init__(self):
        super().__init__("evolves", 2, [])

    def _define(self):
        self.definition = QuantumCircuit(2)
        self.definition.append(PauliEvolutionGate(TANGLED, 0.9), [0, 1])


def circuit_with(gate):
    circuit = QuantumCircuit(3)
    for qubit in range(3):
        circuit.u(t + qubit, 0.4 * qubit + 0.2, 0, qubit)
    circuit.append(gate, [2, 0, 1][: gate.num_qubits])
    return circuit


def expectation(circuit, time):
    return Statevector(circuit.assign_parameters([time])).expectation_value(OBSERVABLE).real


EXACT_EVERYWHERE = {
    "nearly the identity": UnitaryGate(RXXGate(4e-5).to_matrix()),
    "a matrix alone": MatrixOnly(0),
    "another of that name": MatrixOnly(1),
    "a Hamiltonian": HamiltonianGate(random_hermitian(8, seed=0).data, 2 * t),
    "a one-qubit Hamiltonian": HamiltonianGate(random_hermitian(2, seed=0).data, t),
    "a matrix exponential": PauliEvolutionGate(TANGLED, t, synthesis=MatrixExponential()),
}
EVOLUTIONS = {
    "sampled": PauliEvolutionGate(COMMUTING, 0.7, synthesis=QDrift(seed=1)),
    "inverted": AnnotatedOperation(PauliEvolutionGate(TANGLED, 0.8), InverseModifier()),
    "controlled": AnnotatedOperation(PauliEvolutionGate(TANGLED, 0.8), ControlModifier(1)),
    "in a subclass": Evolves(),
}


@pytest.mark.parametrize("gate", EXACT_EVERYWHERE.values(), ids=EXACT_EVERYWHERE)
def test_the_state_is_statevectors(gate):
    circuit = circuit_with(gate)
    layer = QuantumLayer(circuit, [], [t], readout="state", initial_weights=np.array([0.6]))
    expected = Statevector(circuit.assign_parameters([0.6]))
    np.testing.assert_allclose(layer().detach(), expected, atol=1e-10)


def test_the_estimator_and_from_qnn_keep_the_stock_results():
    for name, gate in (EXACT_EVERYWHERE | EVOLUTIONS).items():
        circuit = circuit_with(gate)
        expected = pytest.approx(expectation(circuit, 0.6), abs=1e-8)
        (result,) = CompiledEstimator().run([(circuit, OBSERVABLE, [0.6])]).result()
        assert result.data.evs == expected, name
        stock = EstimatorQNN(circuit=circuit, observables=OBSERVABLE, weight_params=[t])
        exact = StatevectorQNN.from_qnn(stock)
        assert exact.forward(None, [0.6]).item() == expected, name
        slope = (expectation(circuit, 0.6 + 1e-5) - expectation(circuit, 0.6 - 1e-5)) / 2e-5
        assert exact.backward(None, [0.6])[1].item() == pytest.approx(slope, abs=1e-5), name


def test_from_qnn_finds_an_evolution_in_a_box():
    gate = PauliEvolutionGate(TANGLED, 0.9)
    plain = circuit_with(gate)
    boxed = QuantumCircuit(3)
    with boxed.box():
        boxed.compose(plain, inplace=True)
    stock = EstimatorQNN(
        circuit=boxed, observables=OBSERVABLE, weight_params=[t], estimator=CompiledEstimator()
    )
    output = StatevectorQNN.from_qnn(stock).forward(None, [0.6])
    assert output.item() == pytest.approx(expectation(plain, 0.6))
