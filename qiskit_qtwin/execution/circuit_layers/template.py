"""Any parameterised circuit as one ISA circuit, for every input, weight, shift and basis."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from qiskit.circuit import (
    ClassicalRegister,
    Parameter,
    ParameterVector,
    QuantumCircuit,
    QuantumRegister,
)
from qiskit.providers import BackendV2

from ...simulator.compilation.expressions import AngleCompiler
from ...transpiler.isa import lower, to_isa
from ..jobs.journal import circuit_digest
from ..networks import CircuitNetwork


class CircuitTemplate:
    """A network's circuit, transpiled once, with a slot for each angle that varies.

    Every rotation that depends on an input or a weight is an RZ, or on a device with fractional
    gates an RZZ, with its own slot. So the ±π/2 shift rule is exact whatever the gates, the
    sharing and the expressions were.

    Args:
        network: The circuit.
        backend: What to transpile for.
        measured: The wire that each classical bit reads.
        rotated: The bits that get an RZ and an RY before their measurement, to choose its basis.

    Attributes:
        circuit: The ISA circuit.
        name: Stands for the circuit before it was placed on the device.
        tape: Computes the slots' angles; ``nodes`` holds the node of each.
        by_inputs: Whether each slot depends on an input.
        by_weights: Whether each slot depends on a weight.
    """

    def __init__(
        self,
        network: CircuitNetwork,
        backend: BackendV2 | None,
        measured: Sequence[int],
        rotated: Sequence[int] = (),
    ) -> None:
        source = network.unitary_circuit
        # The measurements are in place first, so that they follow any qubit that is moved.
        circuit = QuantumCircuit(source.qubits, ClassicalRegister(len(measured), "meas"))
        for step in source.data:
            circuit.append(step, copy=False)
        circuit.measure(measured, range(len(measured)))
        lowered = lower(circuit, backend, for_placement=True)

        varying = [step for step in lowered.data if step.is_parameterized()]
        angles = [step.params[0] for step in varying]
        compiler = AngleCompiler(network.input_params, network.weight_params)
        inputs = set(network.input_params)
        weights = set(network.weight_params)
        self.nodes = np.array([compiler.node(angle) for angle in angles], dtype=np.intp)
        self.by_inputs = np.array([not inputs.isdisjoint(a.parameters) for a in angles], bool)
        self.by_weights = np.array([not weights.isdisjoint(a.parameters) for a in angles], bool)
        self.tape = compiler.tape.build()
        self._rzz_slots = [slot for slot, step in enumerate(varying) if step.name == "rzz"]

        logical = self._with_slots(lowered, list(rotated))
        self.name = circuit_digest(logical)
        self.circuit = to_isa(logical, backend)

    def _with_slots(self, lowered: QuantumCircuit, rotated: list[int]) -> QuantumCircuit:
        """The parameters are the slots, two more for each RZZ, and two for each rotated bit."""
        used = {qubit for step in lowered.data for qubit in step.qubits}
        wires = {qubit: index for index, qubit in enumerate(q for q in lowered.qubits if q in used)}
        first_basis = len(self.nodes) + 2 * len(self._rzz_slots)
        values = ParameterVector("p", first_basis + 2 * len(rotated))
        slots = iter(values[: len(self.nodes)])
        paulis = iter(values[len(self.nodes) : first_basis])
        circuit = QuantumCircuit(QuantumRegister(len(wires), "q"), *lowered.cregs)
        for step in lowered.data:
            qubits = [wires[qubit] for qubit in step.qubits]
            if step.is_parameterized():
                if step.name == "rzz":
                    _append_bounded_rzz(circuit, qubits, next(slots), paulis)
                else:
                    circuit.rz(next(slots), qubits)
                continue
            if step.clbits and (bit := lowered.find_bit(step.clbits[0]).index) in rotated:
                basis = first_basis + 2 * rotated.index(bit)
                circuit.rz(values[basis], qubits)
                circuit.ry(values[basis + 1], qubits)
            circuit.append(step.operation, qubits, step.clbits, copy=False)
        return circuit

    def bindings(self, angles: np.ndarray, bases: np.ndarray) -> np.ndarray:
        """Return the values of the circuit's parameters for each row of angles in each basis.

        Args:
            angles: Shape (rows, slots).
            bases: The RZ and RY angle of each rotated bit, shape (bases, 2 × rotated bits).

        Returns:
            Shape (rows × bases, parameters).
        """
        half_turns = np.round(angles[:, self._rzz_slots] / math.pi)
        rest = angles[:, self._rzz_slots] - math.pi * half_turns
        paulis = math.pi * np.stack([rest < 0, half_turns % 2], axis=-1)
        values = np.hstack([angles, paulis.reshape(len(angles), -1)])
        values[:, self._rzz_slots] = np.abs(rest).clip(max=math.pi / 2)
        values = np.hstack([values.repeat(len(bases), axis=0), np.tile(bases, (len(angles), 1))])
        return values[:, [parameter.index for parameter in self.circuit.parameters]]


def _append_bounded_rzz(
    circuit: QuantumCircuit, qubits: list[int], angle: Parameter, paulis: Iterator[Parameter]
) -> None:
    """Append any RZZ, with an angle from 0 to π/2, which is all that a device accepts.

    An X on either side reverses the rotation, and Z ⊗ Z adds π to it.
    """
    reverse = next(paulis)
    circuit.rx(reverse, qubits[0])
    circuit.rzz(angle, qubits[0], qubits[1])
    circuit.rx(reverse, qubits[0])
    circuit.rz(next(paulis), qubits)
