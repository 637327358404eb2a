"""Reference results from Qiskit alone."""

import numpy as np
from qiskit.quantum_info import Statevector


def bound(circuit, parameters, values):
    return circuit.assign_parameters(
        dict(zip(parameters, map(float, values), strict=True)), strict=False
    )


def expectations(circuit, parameters, values, observables):
    state = Statevector(bound(circuit, parameters, values))
    return np.array([state.expectation_value(observable).real for observable in observables])


def jacobian(function, point, step=1e-6):
    """Central differences; the last axis is that of ``point``."""
    shifts = step * np.eye(len(point))
    return np.stack([function(point + s) - function(point - s) for s in shifts], -1) / (2 * step)


def states_of_weight(num_qubits, weight):
    return [index for index in range(1 << num_qubits) if index.bit_count() == weight]


def assert_isa(circuit, target):
    """Runtime's local mode runs gates on uncoupled qubits, so it cannot be the judge of this."""
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        assert step.name == "barrier" or target.instruction_supported(step.name, qubits)
