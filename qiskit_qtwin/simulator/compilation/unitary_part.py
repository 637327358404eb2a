"""A user's circuit split into its gates and its final measurements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qiskit.circuit import (
    BoxOp,
    CircuitInstruction,
    Clbit,
    Gate,
    Instruction,
    QuantumCircuit,
    Qubit,
)
from qiskit.circuit.library import Initialize, StatePreparation

RAW_FEATURES = "ParameterizedInitialize"
"""The name of the instruction in Qiskit Machine Learning's ``raw_feature_vector``."""
_PREPARATIONS = (RAW_FEATURES, "set_statevector", "reset")


class UnitaryPart(NamedTuple):
    """A circuit without its measurements, and the qubit that each classical bit reads."""

    circuit: QuantumCircuit
    measurements: dict[Clbit, int]


def unitary_part(circuit: QuantumCircuit) -> UnitaryPart:
    """Split off the final measurements, and rewrite what else is not a gate.

    Boxes and wrapped circuits are opened. A leading ``initialize`` or ``set_statevector`` becomes
    a ``StatePreparation``. Leading resets, barriers, delays and Aer's ``save_*`` are dropped.

    Raises:
        ValueError: If an instruction cannot be written as gates, such as a measurement or a reset
            in mid-circuit, or control flow.
    """
    splitter = _Splitter(circuit)
    splitter.add_circuit(circuit, circuit.qubits, circuit.clbits)
    return UnitaryPart(splitter.gates, splitter.measurements)


def active_qubits(circuit: QuantumCircuit) -> list[int]:
    """Return the qubits that some instruction acts on, in order."""
    used = {qubit for step in circuit.data for qubit in step.qubits}
    return [index for index, qubit in enumerate(circuit.qubits) if qubit in used]


def unsupported(name: str, within: str, reason: str) -> ValueError:
    """Return the error for the instruction ``name``, found inside ``within`` unless that is ""."""
    place = f" (inside '{within}')" if within else ""
    return ValueError(f"Unsupported instruction '{name}'{place}: {reason}.")


class _Splitter:
    def __init__(self, circuit: QuantumCircuit) -> None:
        self.gates = QuantumCircuit(circuit.qubits, name=circuit.name)
        self.measurements: dict[Clbit, int] = {}
        self._used: set[Qubit] = set()
        self._measured: set[Qubit] = set()

    def add_circuit(
        self,
        circuit: QuantumCircuit,
        qubits: Sequence[Qubit],
        clbits: Sequence[Clbit],
        within: str = "",
    ) -> None:
        self.gates.global_phase += circuit.global_phase
        qubit_of = dict(zip(circuit.qubits, qubits, strict=True))
        clbit_of = dict(zip(circuit.clbits, clbits, strict=True))
        for step in circuit.data:
            placed = step.replace(
                qubits=[qubit_of[qubit] for qubit in step.qubits],
                clbits=[clbit_of[clbit] for clbit in step.clbits],
            )
            if step.is_standard_gate() or not isinstance(step.operation, Instruction):
                self._add_gate(placed, within)
            else:
                self._add_instruction(placed, within)

    def _add_gate(self, step: CircuitInstruction, within: str) -> None:
        if not self._measured.isdisjoint(step.qubits):
            reason = f"a '{step.name}' follows it, and only final measurements can be simulated"
            raise unsupported("measure", within, reason)
        self._used.update(step.qubits)
        self.gates._append(step)  # Qiskit's documented fast path for checked instructions.

    def _add_instruction(self, step: CircuitInstruction, within: str) -> None:
        operation = step.operation
        name = step.name
        if isinstance(operation, Gate):
            self._add_gate(step, within)
        elif name in ("barrier", "delay") or (step.is_directive() and name.startswith("save_")):
            return
        elif name == "measure":
            self._measured.update(step.qubits)
            self.measurements[step.clbits[0]] = self.gates.find_bit(step.qubits[0]).index
        elif isinstance(operation, Initialize) or name in _PREPARATIONS:
            if not self._used.isdisjoint(step.qubits):
                raise unsupported(name, within, "it must come before any gate on its qubits")
            if name != "reset":
                self._add_gate(step.replace(operation=_preparation(operation)), within)
        elif isinstance(operation, BoxOp):
            self.add_circuit(operation.body, step.qubits, step.clbits, within)
        elif step.is_control_flow() or step.is_directive() or operation.definition is None:
            raise unsupported(
                name, within, "only unitary gates can be simulated and differentiated"
            )
        else:
            self.add_circuit(operation.definition, step.qubits, step.clbits, within or name)


def _preparation(operation: Instruction) -> Instruction:
    """What prepares the operation's state from |0…0⟩."""
    if isinstance(operation, Initialize):
        return operation.definition.data[-1].operation  # The resets come first.
    if operation.name == "set_statevector":
        return StatePreparation(np.asarray(operation.params[0]))
    if operation.is_parameterized():
        return operation
    return StatePreparation([complex(value) for value in operation.params], normalize=True)
