"""The reconfigurable beam splitter."""

import math

import numpy as np
from numpy.typing import DTypeLike
from qiskit.circuit import ControlledGate, Gate, QuantumCircuit
from qiskit.circuit.library import RYGate, XXPlusYYGate
from qiskit.circuit.parameterexpression import ParameterValueType


class RBSGate(Gate):
    """The reconfigurable beam splitter (RBS): a rotation between the excitations of two qubits.

    Its matrix is ``[[1, 0, 0, 0], [0, c, −s, 0], [0, s, c, 0], [0, 0, 0, 1]]`` with c = cos θ and
    s = sin θ, so an excitation of the first qubit moves to the second with amplitude sin θ. It
    equals ``XXPlusYYGate(2θ, π/2)``.

    Args:
        theta: The angle θ in radians: a number, a parameter or an expression.
        label: The gate's name in drawings.

    Examples:
        >>> RBSGate(math.pi / 6).to_matrix().real[1:3, 1:3].round(2).tolist()
        [[0.87, -0.5], [0.5, 0.87]]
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

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("The matrix of an RBS gate is computed, so it cannot be a view.")
        c, s = math.cos(self.params[0]), math.sin(self.params[0])
        return np.array([[1, 0, 0, 0], [0, c, -s, 0], [0, s, c, 0], [0, 0, 0, 1]], dtype or complex)

    def __eq__(self, other: object) -> bool:
        # The stock comparison builds both definitions, and the transpiler compares often.
        return isinstance(other, RBSGate) and RYGate(*self.params) == RYGate(*other.params)

    def inverse(self, annotated: bool = False) -> "RBSGate":
        """Return the gate that undoes this one.

        Args:
            annotated: Ignored, since the inverse is a gate of this class.

        Returns:
            RBS(−θ).
        """
        return RBSGate(-self.params[0])

    def power(self, exponent: float, annotated: bool = False) -> "RBSGate":
        """Return this gate raised to a power.

        Args:
            exponent: Any real number.
            annotated: Ignored, since the power is a gate of this class.

        Returns:
            RBS(exponent·θ).
        """
        return RBSGate(exponent * self.params[0])

    def control(
        self,
        num_ctrl_qubits: int = 1,
        label: str | None = None,
        ctrl_state: int | str | None = None,
        annotated: bool | None = None,
    ) -> Gate:
        """Return this gate with control qubits, which come before its own two.

        Args:
            num_ctrl_qubits: The number of controls.
            label: The new gate's name in drawings.
            ctrl_state: The controls' value that turns the gate on; by default all ones.
            annotated: Whether to leave the synthesis to the transpiler.

        Returns:
            Unless ``annotated``, a gate defined as one controlled RY between two CNOTs.
        """
        if annotated or not num_ctrl_qubits:
            return super().control(num_ctrl_qubits, label, ctrl_state, annotated)
        definition = QuantumCircuit(width := num_ctrl_qubits + 2)
        definition.cx(width - 1, width - 2)
        rotation = RYGate(2 * self.params[0]).control(width - 1, annotated=False)
        definition.append(rotation, range(width))
        definition.cx(width - 1, width - 2)
        name = f"c{num_ctrl_qubits}rbs"
        return ControlledGate(
            name=name,
            num_qubits=width,
            params=self.params,
            label=label,
            num_ctrl_qubits=num_ctrl_qubits,
            definition=definition,
            ctrl_state=ctrl_state,
            base_gate=self,
        )

    def _qasm_decomposition(self) -> Gate:
        # OpenQASM export applies a custom gate's parameter expression twice, but not this one's.
        return XXPlusYYGate(2 * self.params[0], math.pi / 2)
