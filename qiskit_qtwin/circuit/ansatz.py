"""The trainable circuit of the QMLP."""

from qiskit.circuit import QuantumCircuit
from qiskit.circuit.library import n_local


def ring_ansatz(num_qubits: int, reps: int = 10, *, parameter_prefix: str = "θ") -> QuantumCircuit:
    """``reps`` layers, each RY and RZ on every qubit and then a CNOT from each qubit to the next.

    A layer's parameters are its RY angles followed by its RZ angles.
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
