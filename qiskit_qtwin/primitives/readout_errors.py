"""Measuring how often a device misreads its qubits."""

import math

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives import BaseSamplerV2

from ..linalg.mitigation import readout_flips
from .bits import bits_of


def readout_pub(circuit: QuantumCircuit) -> tuple[QuantumCircuit, np.ndarray]:
    """Return the measurements of an ISA circuit, bound first to all 0 and then to all 1."""
    angle = Parameter("angle")
    probe = circuit.copy_empty_like()
    probe.global_phase = 0
    for step in circuit.data:
        if step.name == "measure":
            probe.sx(step.qubits)
            probe.rz(angle, step.qubits)
            probe.sx(step.qubits)
            probe.append(step)
    return probe, np.array([[math.pi], [0.0]])


def measure_readout(
    sampler: BaseSamplerV2, circuit: QuantumCircuit, shots: int = 4096
) -> np.ndarray:
    """Measure how often a device misreads each bit of a circuit, in one job of two runs.

    Args:
        sampler: Where to run.
        circuit: A circuit transpiled for that device. Only its measurements are used.
        shots: The shots with all qubits in 0, and again with all in 1.

    Returns:
        Each bit's probabilities of misreading a 0 and a 1, shape (bits, 2). Pass them to
        ``unary_probabilities``.

    Raises:
        ValueError: If a qubit's readout is no better than a coin.
    """
    zeros, ones = bits_of(sampler.run([readout_pub(circuit)], shots=shots).result()[0])
    return readout_flips(zeros, ones)
