"""A compiled circuit, in a form that any exact engine can run."""

from dataclasses import dataclass

import numpy as np

from ._cpu.planning.pauli_program import Rotation
from ._cpu.planning.pauli_strings import CliffordFrame
from ._cpu.tape import Tape


@dataclass(frozen=True)
class StateLoad:
    """Qubits that start in a given state, which is normalised first.

    Attributes:
        qubits: Bit j of an amplitude's index is ``qubits[j]``.
        constants: The complex amplitudes, with zero where a parameter stands.
        positions: The amplitudes that are parameters.
        columns: The place of each such parameter in a row of inputs followed by the weights.
    """

    qubits: tuple[int, ...]
    constants: np.ndarray
    positions: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True)
class Program:
    """The state exp(iφ) · C · Rₘ ⋯ R₁ |start⟩, where each R is a rotation about a Pauli string.

    Attributes:
        num_qubits: The width of the circuit.
        loads: The start is their product, with |0⟩ on all other qubits.
        rotations: R₁ to Rₘ.
        clifford: C, which is made of X, S, CNOT and CZ gates.
        phase: The constant part of φ.
        phase_rotations: The rest of exp(iφ), as rotations about the identity.
        tape: Computes the angles from the inputs and the weights.
    """

    num_qubits: int
    loads: tuple[StateLoad, ...]
    rotations: tuple[Rotation, ...]
    clifford: CliffordFrame
    phase: float
    phase_rotations: tuple[Rotation, ...]
    tape: Tape

    @property
    def parameter_loads(self) -> list[StateLoad]:
        """The loads that depend on the inputs or the weights."""
        return [load for load in self.loads if len(load.columns)]
