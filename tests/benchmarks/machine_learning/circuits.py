"""The circuits of these benchmarks."""

import numpy as np
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import real_amplitudes, z_feature_map


def full(n):
    """Qiskit's Z feature map, then two layers of RY and CNOTs between all pairs."""
    features, ansatz = z_feature_map(n, reps=1), real_amplitudes(n, entanglement="full", reps=2)
    return features.compose(ansatz), list(features.parameters), list(ansatz.parameters)


def random_pairs(n, layers=6):
    """RY encoding, then layers of CNOTs on a random pairing, with RZ and RY on every qubit."""
    rng = np.random.default_rng(n)
    x, w = ParameterVector("x", n), ParameterVector("w", 2 * n * layers)
    circuit, weights = QuantumCircuit(n), iter(w)
    for qubit in range(n):
        circuit.ry(x[qubit], qubit)
    for _ in range(layers):
        for pair in rng.permutation(n)[: n // 2 * 2].reshape(-1, 2).tolist():
            circuit.cx(*pair)
        for qubit in range(n):
            circuit.rz(next(weights), qubit)
            circuit.ry(next(weights), qubit)
    return circuit, list(x), list(w)


def chosen(specifications, usual_sizes):
    """(name, qubits, (circuit, inputs, weights)) for each NAME:QUBITS, or for the usual ones."""
    builders = {"full": full, "random_pairs": random_pairs}
    pairs = [text.split(":") for text in specifications]
    for name, n in pairs or [(name, n) for name in builders for n in usual_sizes]:
        yield name, int(n), builders[name](int(n))
