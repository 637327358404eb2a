"""Time evolution as ``Statevector`` computes it, where a device would use a product formula."""

import warnings

import numpy as np
from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    Instruction,
    Operation,
    QuantumCircuit,
)
from qiskit.circuit.library import Initialize, PauliEvolutionGate, StatePreparation
from qiskit.circuit.parameterexpression import ParameterValueType
from qiskit.quantum_info import PauliList, SparseObservable, SparsePauliOp
from qiskit.synthesis import LieTrotter, SuzukiTrotter
from scipy.linalg import hadamard

from .unitary_part import RAW_FEATURES

MAX_EXACT_QUBITS = 6
"""The change of basis takes about 4ⁿ gates."""


def with_exact_evolutions(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace each ``PauliEvolutionGate`` of non-commuting terms by gates for exp(−itH) itself.

    Returns:
        A new circuit, or ``circuit`` if it has no such gate. A gate whose operator acts on more
        than ``MAX_EXACT_QUBITS`` qubits stays a product formula, with a warning.
    """
    replacements = [
        None if step.is_standard_gate() else _replacement(step.operation) for step in circuit.data
    ]
    if all(replacement is None for replacement in replacements):
        return circuit
    exact = circuit.copy_empty_like()
    for step, replacement in zip(circuit.data, replacements, strict=True):
        if replacement is None:
            exact.append(step)
        else:
            exact.compose(replacement, step.qubits, step.clbits, inplace=True)
    return exact


def _replacement(operation: Operation) -> QuantumCircuit | None:
    """Return the operation with exact evolutions, or None if it is to stay as it is."""
    if isinstance(operation, PauliEvolutionGate):
        return _exact_evolution(operation)
    if isinstance(operation, AnnotatedOperation):
        if (base := _replacement(operation.base_op)) is None:
            return None
        return as_circuit(AnnotatedOperation(base.to_gate(), operation.modifiers))
    body = _body(operation)
    inside = None if body is None else with_exact_evolutions(body)
    return None if inside is body else inside


def _body(operation: Operation) -> QuantumCircuit | None:
    """Return the circuit inside an operation, if that could hold an evolution."""
    if isinstance(operation, BoxOp):
        return operation.body
    is_state = (
        isinstance(operation, Initialize | StatePreparation) or operation.name == RAW_FEATURES
    )
    if is_state or hasattr(operation, "__array__") or not isinstance(operation, Instruction):
        return None
    return operation.definition


def as_circuit(operation: Operation) -> QuantumCircuit:
    """Return a circuit that holds only this operation."""
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return circuit


def _exact_evolution(gate: PauliEvolutionGate) -> QuantumCircuit | None:
    """Return gates for exp(−itH), or None if the gate's own definition is to be used."""
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    hamiltonian = SparsePauliOp.sum(
        [
            SparsePauliOp.from_sparse_observable(part)
            if isinstance(part, SparseObservable)
            else part
            for part in parts
        ]
    )
    paulis = hamiltonian.paulis
    if len(paulis.commutes_with_all(paulis)) == len(paulis):
        # One pass over commuting terms is exact, but a synthesis such as QDrift samples them.
        is_exact = isinstance(gate.synthesis, LieTrotter | SuzukiTrotter)
        return None if is_exact else as_circuit(PauliEvolutionGate(hamiltonian, gate.time))
    qubits = np.flatnonzero((paulis.x | paulis.z).any(axis=0)).tolist()
    if len(qubits) > MAX_EXACT_QUBITS:
        warnings.warn(
            f"A PauliEvolutionGate has non-commuting terms on {len(qubits)} qubits. Above "
            f"{MAX_EXACT_QUBITS} it is simulated as its product formula, as on a device, so the "
            "results differ from Statevector's. Give it a synthesis with more reps to get closer.",
            stacklevel=2,
        )
        return None
    narrow = PauliList.from_symplectic(paulis.z[:, qubits], paulis.x[:, qubits])
    matrix = SparsePauliOp(narrow, hamiltonian.coeffs).to_matrix()
    circuit = QuantumCircuit(gate.num_qubits)
    return circuit.compose(diagonalised_evolution(matrix, gate.time), qubits)


def diagonalised_evolution(hamiltonian: np.ndarray, time: ParameterValueType) -> QuantumCircuit:
    """Return exp(−itH) as V·exp(−itD)·V†, for the Hermitian matrix H = VDV†."""
    energies, basis = np.linalg.eigh(hamiltonian)
    qubits = range(len(energies).bit_length() - 1)
    z_masks = (np.arange(len(energies))[:, None] >> np.array(qubits) & 1).astype(bool)
    diagonal = SparsePauliOp(
        PauliList.from_symplectic(z_masks, np.zeros_like(z_masks)),
        hadamard(len(energies)) @ energies / len(energies),
    )
    circuit = QuantumCircuit(len(qubits))
    circuit.unitary(basis.conj().T, qubits)
    circuit.append(PauliEvolutionGate(diagonal, time), qubits)
    circuit.unitary(basis, qubits)
    return circuit
