"""Measuring how often a device misreads its qubits."""

import math

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives import BaseSamplerV2

from ..linalg.mitigation import readout_flips
from .bits import bits_of


def readout_pub(circuit: QuantumCircuit) -> tuple[QuantumCircuit, np.ndarray]:
    """The measurements of an ISA circuit, bound first to all 0 and then to all 1."""
    probe, angle = circuit.copy_empty_like(), Parameter("angle")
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
    """For each bit that an ISA circuit measures, the chances of misreading a 0 and a 1."""
    return readout_flips(*bits_of(sampler.run([readout_pub(circuit)], shots=shots).result()[0]))
