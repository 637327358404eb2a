"""The trainable circuit of the quantum multilayer perceptron (QMLP)."""

from qiskit.circuit import QuantumCircuit
from qiskit.circuit.library import n_local


def ring_ansatz(num_qubits: int, reps: int = 10, *, parameter_prefix: str = "θ") -> QuantumCircuit:
    """Return a trainable circuit of single-qubit rotations and rings of CNOTs.

    Each layer is RY and RZ on every qubit, and then a CNOT from each qubit to the next.

    Args:
        num_qubits: The width.
        reps: The number of layers.
        parameter_prefix: The name of the parameter vector.

    Returns:
        A circuit of 2 × num_qubits × reps parameters: for each layer its RY angles, then its RZ
        angles.

    Examples:
        >>> ring_ansatz(3, reps=2).num_parameters
        12
    """
    ring = [(qubit, (qubit + 1) % num_qubits) for qubit in range(num_qubits)]
    return n_local(
        num_qubits,
        ["ry", "rz"],
        "cx" if num_qubits > 1 else [],
        ring if num_qubits > 1 else "linear",
        reps=reps,
        parameter_prefix=parameter_prefix,
        skip_final_rotation_layer=True,
        name="ring_ansatz",
    )
