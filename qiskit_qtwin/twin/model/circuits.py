"""The circuit layers of the twins: a feature map, ring layers, and what is measured."""

from typing import TYPE_CHECKING

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PauliList, SparsePauliOp

from ...circuit import amplitude_feature_map, ring_ansatz
from ...nn import QuantumLayer
from ...qnn import z_observables

if TYPE_CHECKING:
    from .networks import Architecture

# Their 255 Z strings can carry all that the 4 × 64 units of the heads' first layers take in.
MOST_READ_QUBITS = 8


def single_z_layer(features: QuantumCircuit, plan: "Architecture") -> QuantumLayer:
    """Return the paper's layer, which gives ⟨Z⟩ of each qubit."""
    return _layer(features, z_observables(features.num_qubits), plan)


def z_string_layer(plan: "Architecture") -> QuantumLayer:
    """Return the default's layer.

    Its inputs are the angles that load a real unit vector z into each register. Two registers hold
    z ⊗ z = vec(zzᵀ), which is the Hilbert–Schmidt state of zzᵀ + εI as ε goes to 0.

    Output k − 1 is the mean product of Z on the qubits whose bits are set in k. All of these Z
    strings come from the same shots, since they are the Walsh transform of the probabilities.
    """
    width = plan.num_qubits // plan.registers
    loader = amplitude_feature_map(1 << width)
    features = QuantumCircuit(plan.num_qubits)
    for first in range(0, plan.num_qubits, width):
        features.compose(loader, range(first, first + width), inplace=True)
    numbers = np.arange(1, 1 << min(plan.num_qubits, MOST_READ_QUBITS))
    has_z = (numbers[:, None] >> np.arange(plan.num_qubits) & 1).astype(bool)
    strings = PauliList.from_symplectic(has_z, np.zeros_like(has_z))
    return _layer(features, [SparsePauliOp(string) for string in strings], plan)


def _layer(
    features: QuantumCircuit, observables: list[SparsePauliOp], plan: "Architecture"
) -> QuantumLayer:
    ansatz = ring_ansatz(features.num_qubits, plan.reps)
    circuit = features.compose(ansatz)
    layer = QuantumLayer(circuit, features.parameters, ansatz.parameters, observables)
    if plan.fitted_for_noise:
        layer.trained_mitigation = "readout"
    return layer
