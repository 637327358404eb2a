"""Circuits compiled once, and recognised when they come again."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

import numpy as np
from qiskit.circuit import CircuitInstruction, Instruction, QuantumCircuit
from qiskit.circuit.library import (
    HamiltonianGate,
    Initialize,
    PauliEvolutionGate,
    StatePreparation,
    UnitaryGate,
)
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from ..simulator.compilation.compiler import compile_circuit
from ..simulator.compilation.evolution import with_exact_evolutions
from ..simulator.compilation.unitary_part import RAW_FEATURES, active_qubits, unitary_part
from ..simulator.readouts import Executable, Expectations, Probabilities

KEPT_CIRCUITS = 64
"""How many of the latest circuits stay compiled, for all primitives together."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class Keyed(Generic[Value]):
    """A mutable value as an argument of a cached function, which compares only ``key``."""

    key: Hashable
    value: Value = field(compare=False)


class CompiledCircuit:
    """A PUB's circuit as a program whose inputs are ``circuit.parameters``.

    Attributes:
        program: The gates.
        measurements: The qubit that each classical bit reads.
        measured_qubits: Those qubits in order, without any that no gate touches.
    """

    def __init__(self, circuit: QuantumCircuit) -> None:
        gates, self.measurements = unitary_part(circuit)
        self.program = compile_circuit(with_exact_evolutions(gates), circuit.parameters)
        self.measured_qubits = sorted(set(self.measurements.values()) & set(active_qubits(gates)))

    @cached_property
    def probabilities(self) -> Executable:
        """The probability of each outcome of ``measured_qubits``."""
        qubits = self.measured_qubits
        return Executable(self.program, Probabilities(qubits, 1 << len(qubits)))

    def expectations(self, observables: Keyed[Sequence[SparseObservable]]) -> Executable:
        """Return the program with one output for each observable; see ``keyed_observables``."""
        return _expectations(self, observables)


def compiled(circuit: QuantumCircuit) -> CompiledCircuit:
    """Compile ``circuit``, unless one with the same contents was compiled lately."""
    return _compiled(keyed_circuit(circuit))


def keyed_circuit(circuit: QuantumCircuit) -> Keyed[QuantumCircuit]:
    """Pair a circuit with a key that changes with any change to its gates, however small."""
    return Keyed(_circuit_key(circuit), circuit)


def keyed_observables(observables: Sequence[SparseObservable]) -> Keyed[Sequence[SparseObservable]]:
    """Pair observables with a key that holds their terms."""
    return Keyed(tuple(map(_terms, observables)), observables)


def _terms(operator: SparseObservable | SparsePauliOp) -> Hashable:
    return tuple((axes, *qubits, factor) for axes, qubits, factor in operator.to_sparse_list())


@lru_cache(KEPT_CIRCUITS)
def _compiled(circuit: Keyed[QuantumCircuit]) -> CompiledCircuit:
    return CompiledCircuit(circuit.value)


@lru_cache(4 * KEPT_CIRCUITS)
def _expectations(
    circuit: CompiledCircuit, observables: Keyed[Sequence[SparseObservable]]
) -> Executable:
    sums = [SparsePauliOp.from_sparse_observable(observable) for observable in observables.value]
    return Executable(circuit.program, Expectations(sums))


def _circuit_key(circuit: QuantumCircuit) -> Hashable:
    # Qiskit's own comparison is slow, and takes nearby angles and matrices for equal.
    steps = tuple(
        (step.name, step.qubits, *step.params) if step.is_standard_gate() else _step_key(step)
        for step in circuit.data
    )
    return tuple(circuit.qubits), tuple(circuit.clbits), tuple(circuit.parameters), steps


def _step_key(step: CircuitInstruction) -> Hashable:
    operation = step.operation
    if not isinstance(operation, Instruction):
        return object()  # A Clifford or an annotated operation: never taken for another.
    parts = list(operation.params)  # The step has none for a UnitaryGate.
    # The parameters say all about these, and their definitions take long to work out.
    plain = isinstance(operation, Initialize | StatePreparation | UnitaryGate | HamiltonianGate)
    if not plain and step.name != RAW_FEATURES:
        if (definition := operation.definition) is not None:
            parts += [definition, definition.global_phase]
        elif hasattr(operation, "__array__") and not operation.is_parameterized():
            parts.append(operation)  # For its matrix.
    if isinstance(operation, PauliEvolutionGate):  # Its definition may hold only some of its terms.
        sums = operation.operator if isinstance(operation.operator, list) else [operation.operator]
        parts += [_terms(pauli_sum) for pauli_sum in sums]
    values = tuple(map(_value_key, parts))
    key: tuple[object, ...] = type(operation), step.name, step.qubits, step.clbits, values
    return key


def _value_key(value: object) -> Hashable:
    if isinstance(value, QuantumCircuit):
        return _circuit_key(value)
    if isinstance(value, np.ndarray) or hasattr(value, "__array__"):
        return np.asarray(value).tobytes()
    return value if isinstance(value, Hashable) else object()
