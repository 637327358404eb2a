"""Time evolution as ``Statevector`` computes it, where a device would use a product formula."""

import warnings

import numpy as np
from qiskit.circuit import CircuitInstruction, Gate, Instruction, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import PauliList, SparseObservable, SparsePauliOp
from scipy.linalg import hadamard

MAX_EXACT_QUBITS = 6
"""The change of basis takes about 4ⁿ gates."""


def with_exact_evolutions(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace each ``PauliEvolutionGate`` of non-commuting terms by gates for exp(−itH) itself.

    Returns:
        A new circuit, or ``circuit`` if it has no such gate. A gate whose operator acts on more
        than ``MAX_EXACT_QUBITS`` qubits stays a product formula, with a warning.
    """
    replacements = [_replacement(step) for step in circuit.data]
    if all(replacement is None for replacement in replacements):
        return circuit
    exact = circuit.copy_empty_like()
    for step, replacement in zip(circuit.data, replacements, strict=True):
        if replacement is None:
            exact.append(step)
        else:
            exact.compose(replacement, step.qubits, step.clbits, inplace=True)
    return exact


def _replacement(step: CircuitInstruction) -> QuantumCircuit | None:
    if step.is_standard_gate():
        return None
    operation = step.operation
    if isinstance(operation, PauliEvolutionGate):
        return _diagonalised(operation)
    if type(operation) in (Gate, Instruction) and operation.definition is not None:
        inside = with_exact_evolutions(operation.definition)
        return None if inside is operation.definition else inside
    return None


def _diagonalised(gate: PauliEvolutionGate) -> QuantumCircuit | None:
    """V·exp(−itD)·V† for H = VDV†, or None if the gate's own definition is to be used."""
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
        return None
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
    energies, basis = np.linalg.eigh(SparsePauliOp(narrow, hamiltonian.coeffs).to_matrix())
    z_masks = (np.arange(len(energies))[:, None] >> np.arange(len(qubits)) & 1).astype(bool)
    diagonal = SparsePauliOp(
        PauliList.from_symplectic(z_masks, np.zeros_like(z_masks)),
        hadamard(len(energies)) @ energies / len(energies),
    )
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.unitary(basis.conj().T, qubits)
    circuit.append(PauliEvolutionGate(diagonal, gate.time), qubits)
    circuit.unitary(basis, qubits)
    return circuit
