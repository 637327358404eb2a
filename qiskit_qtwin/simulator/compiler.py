"""Qiskit circuits and observables as Pauli programs."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from qiskit.circuit import CircuitInstruction, Instruction, Parameter, QuantumCircuit
from qiskit.circuit.library import PermutationGate
from qiskit.circuit.parameterexpression import ParameterValueType
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler.passes import HighLevelSynthesis

from ..circuit.rbs import RBSGate
from ._cpu.pauli import CliffordFrame
from ._cpu.pauli_program import PauliProgram, Rotation, Term, build_program
from .expressions import AngleCompiler

_AXES = {"p": "Z", "u1": "Z"} | {
    f"r{axes}": axes.upper() for axes in ("x", "y", "z", "xx", "yy", "zz", "zx")
}
_FIXED = {
    "z": ("Z", math.pi),
    "s": ("Z", math.pi / 2),
    "sdg": ("Z", -math.pi / 2),
    "sx": ("X", math.pi / 2),
    "sxdg": ("X", -math.pi / 2),
}


class _Lowering:
    """Rewrites instructions as rotations behind a Clifford frame. Global phases are dropped."""

    def __init__(self, num_qubits: int, angles: AngleCompiler) -> None:
        self.frame = CliffordFrame(num_qubits)
        self.rotations: list[Rotation] = []
        self._angles = angles

    def add_circuit(self, circuit: QuantumCircuit, qubits: Sequence[int], within: str = "") -> None:
        place = dict(zip(circuit.qubits, qubits, strict=True))
        for instruction in circuit.data:
            targets = [place[qubit] for qubit in instruction.qubits]
            # A user's own gate may carry the name of a standard one.
            if instruction.is_standard_gate() and self._add_standard(instruction, targets):
                continue
            if instruction.name == "rbs" and isinstance(instruction.operation, RBSGate):
                self._rotate("YX", targets, -instruction.params[0])
                self._rotate("XY", targets, instruction.params[0])
            elif not instruction.name.startswith(("barrier", "delay", "save_")) or (
                not instruction.is_directive() and instruction.name != "delay"
            ):
                inside = within or f" (inside '{instruction.name}')"
                self.add_circuit(_definition(instruction, within), targets, inside)

    def _add_standard(self, instruction: CircuitInstruction, qubits: list[int]) -> bool:
        name = instruction.name
        if name in _AXES:
            self._rotate(_AXES[name], qubits, instruction.params[0])
        elif name in _FIXED:
            self._rotate(_FIXED[name][0], qubits, _FIXED[name][1])
        elif name in ("x", "cx", "cz"):
            getattr(self.frame, name)(*qubits)
        elif name == "h":
            self._rotate("Z", qubits, math.pi)
            self._rotate("Y", qubits, math.pi / 2)
        elif name in ("u", "u3"):
            theta, phi, lam = instruction.params
            for axis, angle in zip("ZYZ", (lam, theta, phi), strict=True):
                self._rotate(axis, qubits, angle)
        else:
            return name in ("id", "global_phase")
        return True

    def _rotate(self, axes: str, qubits: list[int], angle: ParameterValueType) -> None:
        if isinstance(angle, float | int) and (2 * angle / math.pi).is_integer():
            quarters = round(2 * angle / math.pi) % 4
            if axes == "Z":
                self.frame.s(qubits[0], quarters)
                return
            if quarters == 2 and axes in ("X", "Y"):
                self.frame.s(qubits[0], 2 * (axes == "Y"))
                self.frame.x(qubits[0])
                return
            if quarters == 0:
                return
        pauli = self.frame.image(axes, qubits)
        self.rotations.append(Rotation(pauli, self._angles.node(angle), 1.0))


def _definition(instruction: CircuitInstruction, within: str) -> QuantumCircuit:
    operation = instruction.operation
    if not isinstance(operation, Instruction) or isinstance(operation, PermutationGate):
        # Cliffords, annotated operations and permutations leave their gates to the transpiler.
        alone = QuantumCircuit(operation.num_qubits)
        alone.append(operation, alone.qubits)
        return HighLevelSynthesis(qubits_initially_zero=False)(alone)
    if operation.name == "ParameterizedInitialize":
        reason = "it has no gates until bound; use qiskit_qtwin.circuit.amplitude_feature_map"
    elif operation.definition is None:
        reason = "only unitary gates with a definition can be simulated and differentiated"
    else:
        return operation.definition
    raise ValueError(f"Unsupported instruction '{operation.name}'{within}: {reason}.")


def compile_circuit(
    circuit: QuantumCircuit,
    inputs: Sequence[Parameter],
    weights: Sequence[Parameter],
    observables: Sequence[SparsePauliOp],
) -> Callable[[], PauliProgram]:
    """A builder of the program that gives each observable's expectation value after ``circuit``.

    Raises:
        ValueError: If an instruction is not unitary, or the state is too large to simulate.
    """
    angles = AngleCompiler(inputs, weights)
    lowering = _Lowering(circuit.num_qubits, angles)
    lowering.add_circuit(circuit, range(circuit.num_qubits))
    terms = [
        Term(lowering.frame.image(axes, qubits), float(np.real(coefficient)), output)
        for output, observable in enumerate(observables)
        for axes, qubits, coefficient in observable.to_sparse_list()
    ]
    return partial(build_program, lowering.rotations, terms, len(observables), angles.tape)
