"""Qiskit circuits as programs of Pauli rotations."""

import math
from collections.abc import Sequence

import numpy as np
from qiskit.circuit import (
    CircuitInstruction,
    Parameter,
    ParameterExpression,
    QuantumCircuit,
)
from qiskit.circuit.library import StatePreparation
from qiskit.circuit.parameterexpression import ParameterValueType

from ...circuit.rbs import RBSGate
from .._cpu.planning.pauli_program import Rotation
from .._cpu.planning.pauli_strings import CliffordFrame, PauliString
from ..program import Program, StateLoad
from .definitions import exact_definition
from .expressions import AngleCompiler
from .unitary_part import RAW_FEATURES, unsupported

_AXES = {f"r{axes}": axes.upper() for axes in ("x", "y", "z", "xx", "yy", "zz", "zx")}
_POWERS_OF_S = {"s": 1, "z": 2, "sdg": 3}
_ROOTS_OF_X = {"sx": math.pi / 2, "sxdg": -math.pi / 2}
# A loaded qubit is always simulated, while a few gates may fall outside the light cone.
_FEWEST_LOADED_QUBITS = 3


def compile_circuit(
    circuit: QuantumCircuit, inputs: Sequence[Parameter], weights: Sequence[Parameter] = ()
) -> Program:
    """Compile a circuit of any width to a program that prepares its state, phase included.

    Args:
        circuit: Gates only, as ``unitary_part`` leaves them.
        inputs: The parameters that differ from row to row, in order.
        weights: The parameters that all rows share, in order.

    Raises:
        ValueError: If a gate has no definition, or an angle is not real.
    """
    lowering = _Lowering(circuit.num_qubits, inputs, weights)
    lowering.add_circuit(circuit, range(circuit.num_qubits))
    return Program(
        num_qubits=circuit.num_qubits,
        loads=tuple(lowering.loads),
        rotations=tuple(lowering.rotations),
        clifford=lowering.frame,
        phase=lowering.phase,
        phase_rotations=tuple(lowering.phase_rotations),
        tape=lowering.angles.tape.build(),
    )


class _Lowering:
    """Rewrites gates as rotations behind a Clifford frame."""

    def __init__(
        self, num_qubits: int, inputs: Sequence[Parameter], weights: Sequence[Parameter]
    ) -> None:
        self.angles = AngleCompiler(inputs, weights)
        self.frame = CliffordFrame(num_qubits)
        self.loads: list[StateLoad] = []
        self.rotations: list[Rotation] = []
        self.phase = 0.0
        self.phase_rotations: list[Rotation] = []
        self._parameters = [*inputs, *weights]
        self._used: set[int] = set()

    def add_circuit(self, circuit: QuantumCircuit, qubits: Sequence[int], within: str = "") -> None:
        self._add_phase(circuit.global_phase, 1)
        place = dict(zip(circuit.qubits, qubits, strict=True))
        for step in circuit.data:
            targets = [place[qubit] for qubit in step.qubits]
            # A user's own gate may carry the name of a standard one.
            add = self._add_standard if step.is_standard_gate() else self._add_special
            if not add(step, targets):
                inside = exact_definition(step.operation, within)
                self.add_circuit(inside, targets, within or step.name)
            self._used.update(targets)

    def _add_standard(self, step: CircuitInstruction, qubits: list[int]) -> bool:
        """Add a standard gate, or return False to leave it to its definition."""
        name = step.name
        if name in _AXES:
            self._rotate(_AXES[name], qubits, step.params[0])
        elif name in ("x", "cx", "cz"):
            getattr(self.frame, name)(*qubits)
        elif name in _POWERS_OF_S:
            self.frame.s(qubits[0], _POWERS_OF_S[name])
        elif name in _ROOTS_OF_X:
            self._rotate("X", qubits, _ROOTS_OF_X[name])
            self._add_phase(_ROOTS_OF_X[name], 1 / 2)
        elif name in ("p", "u1"):
            self._rotate("Z", qubits, step.params[0])
            self._add_phase(step.params[0], 1 / 2)
        elif name == "h":
            self.frame.s(qubits[0], 2)
            self._rotate("Y", qubits, math.pi / 2)
        elif name in ("u", "u3"):
            theta, phi, lam = step.params
            for axis, angle in zip("ZYZ", (lam, theta, phi), strict=True):
                self._rotate(axis, qubits, angle)
            self._add_phase(phi, 1 / 2)
            self._add_phase(lam, 1 / 2)
        elif name == "global_phase":
            self._add_phase(step.params[0], 1)
        else:
            return name == "id"
        return True

    def _add_special(self, step: CircuitInstruction, qubits: list[int]) -> bool:
        """Add one of the other operations that need no definition, or return False."""
        if isinstance(step.operation, RBSGate):
            self._rotate("YX", qubits, -step.params[0])
            self._rotate("XY", qubits, step.params[0])
        elif step.name == RAW_FEATURES or (_loads_vector(step) and self._used.isdisjoint(qubits)):
            self._load(step.params, qubits)
        else:
            return step.name in ("barrier", "delay")
        return True

    def _load(self, amplitudes: Sequence[ParameterExpression | complex], qubits: list[int]) -> None:
        column_of = {parameter: column for column, parameter in enumerate(self._parameters)}
        constants = np.zeros(len(amplitudes), complex)
        columns = {}
        for position, amplitude in enumerate(amplitudes):
            if not isinstance(amplitude, ParameterExpression) or not amplitude.parameters:
                constants[position] = complex(amplitude)
            elif amplitude.is_symbol():
                columns[position] = column_of[next(iter(amplitude.parameters))]
            else:
                reason = f"each amplitude must be a number or a parameter, but one is {amplitude}"
                raise unsupported(RAW_FEATURES, "", reason)
        self.loads.append(
            StateLoad(
                qubits=tuple(qubits),
                constants=constants,
                positions=np.array(list(columns), np.intp),
                columns=np.array(list(columns.values()), np.intp),
            )
        )

    def _add_phase(self, angle: ParameterValueType, factor: float) -> None:
        """Multiply the state by exp(i·factor·angle)."""
        if isinstance(angle, ParameterExpression):
            node = self.angles.node(angle)
            self.phase_rotations.append(Rotation(PauliString(), node, scale=-2 * factor))
        else:
            self.phase += factor * angle

    def _rotate(self, axes: str, qubits: list[int], angle: ParameterValueType) -> None:
        if isinstance(angle, float | int) and self._absorb(axes, qubits[0], angle):
            self.phase -= angle / 2
        else:
            pauli = self.frame.image(axes, qubits)
            self.rotations.append(Rotation(pauli, self.angles.node(angle), scale=1.0))

    def _absorb(self, axes: str, qubit: int, angle: float) -> bool:
        """Put exp(i·angle/2) times the rotation into the frame, if the frame can hold it."""
        if not (2 * angle / math.pi).is_integer():
            return False
        quarter_turns = round(2 * angle / math.pi) % 4
        if axes == "Z":
            self.frame.s(qubit, quarter_turns)
        elif quarter_turns == 2 and axes == "X":
            self.frame.x(qubit)
        elif quarter_turns == 2 and axes == "Y":  # Y = iXZ.
            self.frame.s(qubit, 2)
            self.frame.x(qubit)
            self.phase += math.pi / 2
        else:
            return quarter_turns == 0
        return True


def _loads_vector(step: CircuitInstruction) -> bool:
    """Whether this prepares a listed state, large enough to be worth loading directly."""
    return (
        isinstance(step.operation, StatePreparation)
        and step.name == "state_preparation"  # Its inverse has the same class.
        and len(step.qubits) >= _FEWEST_LOADED_QUBITS
        and len(step.params) == 1 << len(step.qubits)
    )
