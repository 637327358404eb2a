"""Expectation values of any circuit from sampled bits."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import cycle
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from qiskit.circuit import (
    ClassicalRegister,
    Parameter,
    ParameterVector,
    QuantumCircuit,
    QuantumRegister,
)
from qiskit.quantum_info import SparsePauliOp

from ..linalg.mitigation import parity_means, readout_flips
from ..primitives.readout import readout_pub
from ..simulator._cpu.tape import leaf_gradients, node_values
from ..simulator.expressions import AngleCompiler
from ..transpiler.isa import lower, to_isa
from .journal import circuit_digest
from .tasks import Settings, Task


class CircuitNetwork(Protocol):
    """A circuit with inputs and weights, and the observables that it is read by."""

    @property
    def unitary_circuit(self) -> QuantumCircuit:
        """The circuit, without measurements."""

    @property
    def input_params(self) -> list[Parameter]:
        """The parameters that take the inputs."""

    @property
    def weight_params(self) -> list[Parameter]:
        """The trainable parameters."""

    @property
    def observables(self) -> list[SparsePauliOp]:
        """The observable of each output."""


class ExpectationTemplate:
    """A network's circuit, transpiled once, with a parameter for each rotation and each basis.

    Every rotation that depends on an input or a weight is an RZ with its own slot, so the ±π/2
    shift rule is exact whatever the gates, the sharing and the expressions were.

    Attributes:
        circuit: The ISA circuit.
        name: Stands for the circuit before it was placed on the device.
        tape: Computes the slots' angles; ``nodes`` holds the node of each.
        by_weights: Whether each slot depends on a weight.
        groups: For each set of Pauli strings that one basis measures: that basis's angles, the
            strings' supports, and their coefficients in each output.
    """

    def __init__(self, network: CircuitNetwork, backend: Any) -> None:
        source, observables = network.unitary_circuit, network.observables
        strings = SparsePauliOp.sum([SparsePauliOp(o.paulis) for o in observables]).simplify()
        read = np.flatnonzero((strings.paulis.x | strings.paulis.z).any(axis=0)).tolist() or [0]
        self.groups = [_group(group, observables, read) for group in strings.group_commuting(True)]

        # The measurements are in place first, so that they follow any qubit that is moved.
        measured = QuantumCircuit(source.qubits, ClassicalRegister(len(read), "meas"))
        for step in source.data:
            if step.name not in ("barrier", "delay"):
                measured.append(step)
        measured.measure(read, range(len(read)))
        logical = self._with_slots(lower(measured), network)
        self.name, self.circuit = circuit_digest(logical), to_isa(logical, backend)

    def _with_slots(self, lowered: QuantumCircuit, network: CircuitNetwork) -> QuantumCircuit:
        used = {qubit for step in lowered.data for qubit in step.qubits}
        wires = {qubit: index for index, qubit in enumerate(q for q in lowered.qubits if q in used)}
        varying = [step.params[0] for step in lowered.data if step.is_parameterized()]
        compiler, weights = (
            AngleCompiler(network.input_params, network.weight_params),
            set(network.weight_params),
        )
        self.nodes = np.array([compiler.node(angle) for angle in varying], dtype=np.intp)
        self.by_weights = np.array(
            [not weights.isdisjoint(a.parameters) for a in varying], dtype=bool
        )
        self.tape = compiler.tape.build()

        values = ParameterVector("p", len(varying) + 2 * lowered.num_clbits)
        slots, bases = iter(values[: len(varying)]), values[len(varying) :]
        circuit = QuantumCircuit(QuantumRegister(len(wires), "q"), *lowered.cregs)
        for step in lowered.data:
            qubits = [wires[qubit] for qubit in step.qubits]
            if step.is_parameterized():
                circuit.rz(next(slots), qubits)
                continue
            if step.clbits:
                bit = lowered.find_bit(step.clbits[0]).index
                circuit.rz(bases[2 * bit], qubits)
                circuit.ry(bases[2 * bit + 1], qubits)
            circuit.append(step.operation, qubits, step.clbits)
        return circuit


def _group(
    strings: SparsePauliOp, observables: list[SparsePauliOp], read: list[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, z = strings.paulis.x[:, read], strings.paulis.z[:, read]
    basis = -math.pi / 2 * np.stack([(x & z).any(axis=0), x.any(axis=0)], axis=1).ravel()
    rows = {label: row for row, label in enumerate(strings.paulis.to_labels())}
    coefficients = np.zeros((len(rows), len(observables)))
    for output, observable in enumerate(observables):
        for label, coefficient in observable.to_list():
            if label in rows:
                coefficients[rows[label], output] += coefficient.real
    return basis, x | z, coefficients


class ExpectationRequest:
    """The runs for each row of slot angles plus each row of ``shifts``, in every basis.

    ``shifts`` has shape (sets, rows or 1, slots); ``shots`` is shared among the bases.
    """

    def __init__(
        self, template: ExpectationTemplate, angles: np.ndarray, shifts: np.ndarray, shots: int
    ) -> None:
        self._template, self._angles, self._shifts = template, angles, shifts
        self.circuit = template.circuit
        self.num_runs = len(shifts) * len(angles) * len(template.groups)
        self.shots = max(shots // len(template.groups), 1)

    @cached_property
    def bindings(self) -> np.ndarray:
        """The parameter values, a row for each run."""
        slots = np.concatenate(self._angles + self._shifts)
        bases = np.array([basis for basis, _, _ in self._template.groups])
        values = np.hstack([slots.repeat(len(bases), axis=0), np.tile(bases, (len(slots), 1))])
        return values[:, [parameter.index for parameter in self.circuit.parameters]]

    def decode(self, runs: Iterable[np.ndarray], flips: np.ndarray | None) -> np.ndarray:
        """The expectation values, shape (sets, rows, outputs)."""
        groups = self._template.groups
        parts = [
            parity_means(bits, supports, flips) @ coefficients
            for bits, (_, supports, coefficients) in zip(runs, cycle(groups))
        ]
        shape = len(self._shifts), len(self._angles), len(groups), groups[0][2].shape[1]
        return np.reshape(parts, shape).sum(axis=2)


class SampledExpectations:
    """A circuit layer on a sampler, with readout mitigation."""

    def __init__(self, network: CircuitNetwork, settings: Settings) -> None:
        self._settings, self._template = settings, ExpectationTemplate(network, settings.backend)
        self._template.circuit = settings.pin(self._template.name, self._template.circuit)
        circuit, bindings = readout_pub(self._template.circuit)
        self._readout = SimpleNamespace(
            circuit=circuit, bindings=bindings, num_runs=2, shots=max(settings.row_shots, 1000)
        )

    def _task(self, request: ExpectationRequest, finish: Callable[[np.ndarray], Any]) -> Task:
        # Readout drifts, so it is measured anew beside each batch.
        if not (self._settings.mitigate and request.num_runs):
            return Task([request], lambda runs: finish(request.decode(runs[0], None)))
        return Task(
            [request, self._readout],
            lambda runs: finish(request.decode(runs[0], readout_flips(*runs[1]))),
        )

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task:
        """Gives shape (rows, outputs)."""
        template = self._template
        angles = node_values(template.tape, inputs, weights)[template.nodes].T
        request = ExpectationRequest(
            template, angles, np.zeros((1, 1, 1)), self._settings.row_shots
        )
        return self._task(request, lambda values: values[0])

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task:
        """Gives the gradients by inputs and by weights; one that is not ``wanted`` is arbitrary."""
        template = self._template
        values = node_values(template.tape, inputs, weights)
        slots = np.flatnonzero(template.by_weights | wanted[0])
        probes, factors = self._settings.probes(len(slots), len(inputs))
        shifts = np.zeros((*probes.shape[:2], len(template.nodes)))
        shifts[..., slots] = probes
        angles, both_ways = values[template.nodes].T, np.concatenate([shifts, -shifts])

        def finish(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            plus, minus = np.split((outputs * cotangents).sum(axis=-1, keepdims=True), 2)
            slopes = np.zeros_like(values)
            np.add.at(slopes, template.nodes[slots], (factors * (plus - minus)).sum(axis=0).T)
            return leaf_gradients(template.tape, values, slopes, inputs.shape[1], len(weights))

        return self._task(
            ExpectationRequest(template, angles, both_ways, self._settings.probe_shots(len(slots))),
            finish,
        )
