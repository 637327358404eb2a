"""Any unitary operation as a circuit of simpler gates."""

from qiskit.circuit import Gate, Instruction, Operation, QuantumCircuit
from qiskit.circuit.library import HamiltonianGate, PermutationGate, UnitaryGate
from qiskit.synthesis import TwoQubitWeylDecomposition
from qiskit.transpiler.passes import HighLevelSynthesis

from .evolution import as_circuit, diagonalised_evolution
from .unitary_part import unsupported


def exact_definition(operation: Operation, within: str) -> QuantumCircuit:
    """Return a circuit that does what ``operation`` does, global phase included.

    Args:
        operation: What to open.
        within: The name of the gate that holds it, or "", for the error message.

    Raises:
        ValueError: If it has neither a definition nor a matrix.
    """
    if not isinstance(operation, Instruction) or isinstance(operation, PermutationGate):
        # Cliffords, annotated operations and permutations leave their gates to the transpiler.
        return HighLevelSynthesis(qubits_initially_zero=False)(as_circuit(operation))
    if isinstance(operation, HamiltonianGate) and operation.is_parameterized():
        hamiltonian, time = operation.params
        return diagonalised_evolution(hamiltonian, time)
    if isinstance(operation, UnitaryGate) and operation.num_qubits == 2:
        # Its own definition rounds to a simpler gate nearby, which moves amplitudes by 10⁻⁵.
        return TwoQubitWeylDecomposition(operation.to_matrix(), fidelity=None).circuit(atol=0)
    if operation.definition is not None:
        return operation.definition
    has_matrix = isinstance(operation, Gate) and hasattr(operation, "__array__")
    if has_matrix and not operation.is_parameterized():
        return exact_definition(UnitaryGate(operation.to_matrix()), within)
    reason = "only unitary gates with a definition can be simulated and differentiated"
    raise unsupported(operation.name, within, reason)
