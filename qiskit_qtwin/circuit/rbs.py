"""The reconfigurable beam splitter."""

import math
from typing import Any

import numpy as np
from qiskit.circuit import ControlledGate, Gate, QuantumCircuit
from qiskit.circuit.library import RYGate, XXPlusYYGate
from qiskit.circuit.parameterexpression import ParameterValueType


class RBSGate(Gate):
    """A Givens rotation between the excitations of two qubits; ``XXPlusYYGate(2θ, π/2)``.

    Its matrix is ``[[1, 0, 0, 0], [0, c, −s, 0], [0, s, c, 0], [0, 0, 0, 1]]`` with c = cos θ and
    s = sin θ, so an excitation of the first qubit moves to the second with amplitude sin θ.
    """

    def __init__(self, theta: ParameterValueType, label: str | None = None) -> None:
        super().__init__("rbs", 2, [theta], label=label)

    def _define(self) -> None:
        definition = QuantumCircuit(2)
        definition.h([0, 1])
        definition.cz(0, 1)
        definition.ry(self.params[0], 0)
        definition.ry(-self.params[0], 1)
        definition.cz(0, 1)
        definition.h([0, 1])
        self.definition = definition

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("The matrix of an RBS gate is computed, so it cannot be a view.")
        c, s = math.cos(self.params[0]), math.sin(self.params[0])
        return np.array([[1, 0, 0, 0], [0, c, -s, 0], [0, s, c, 0], [0, 0, 0, 1]], dtype or complex)

    def __eq__(self, other: object) -> bool:
        # The stock comparison builds both definitions, and the transpiler compares often.
        return isinstance(other, RBSGate) and RYGate(*self.params) == RYGate(*other.params)

    def inverse(self, annotated: bool = False) -> "RBSGate":
        """RBS(−θ)."""
        return RBSGate(-self.params[0])

    def power(self, exponent: float, annotated: bool = False) -> "RBSGate":
        """RBS(exponent·θ)."""
        return RBSGate(exponent * self.params[0])

    def control(
        self,
        num_ctrl_qubits: int = 1,
        label: str | None = None,
        ctrl_state: int | str | None = None,
        annotated: bool | None = None,
    ) -> Gate:
        """The controlled gate, defined as one controlled RY between two CNOTs."""
        if annotated or not num_ctrl_qubits:
            return super().control(num_ctrl_qubits, label, ctrl_state, annotated)
        definition = QuantumCircuit(width := num_ctrl_qubits + 2)
        definition.cx(width - 1, width - 2)
        turn = RYGate(2 * self.params[0]).control(width - 1, annotated=False)
        definition.append(turn, range(width))
        definition.cx(width - 1, width - 2)
        name = f"c{num_ctrl_qubits}rbs"
        return ControlledGate(
            name, width, self.params, label, num_ctrl_qubits, definition, ctrl_state, self
        )

    def _qasm_decomposition(self) -> Gate:
        # OpenQASM export applies a custom gate's parameter expression twice, but not this one's.
        return XXPlusYYGate(2 * self.params[0], math.pi / 2)
