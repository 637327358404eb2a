"""A weight-preserving circuit as small matrices on patterns of its gates' qubits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qiskit.circuit import (
    ControlledGate,
    Gate,
    Operation,
    Parameter,
    ParameterExpression,
    QuantumCircuit,
)
from qiskit.circuit.parameterexpression import ParameterValueType
from qiskit.quantum_info import Operator

from ..circuit import RBSGate
from ..simulator._cpu.tape import node_values
from ..simulator.compilation.expressions import AngleCompiler

# A phase gate multiplies each pattern by exp(i·factor·angle).
_PHASES: dict[str, dict[int, float]] = {
    "p": {1: 1},
    "rz": {1: 1},
    "cp": {3: 1},
    "rzz": {1: 1, 2: 1},
    "crz": {1: -0.5, 3: 0.5},
}
# A gate on more qubits is opened by its definition, since its matrix would be large.
_MOST_MATRIX_QUBITS = 6
# Matrix entries between different weights up to this size pass as rounding.
_LEAK_TOLERANCE = 1e-12


class Block(NamedTuple):
    """``matrix``, shape (patterns, patterns, bindings or 1), mixes these states of ``qubits``."""

    qubits: tuple[int, ...]
    patterns: tuple[int, ...]
    matrix: np.ndarray


class WeightPreserving:
    """Reads a circuit for a batch of bindings.

    Attributes:
        excited: The qubits that an X flips before any other gate touches them.
        measured: The qubit that each classical bit records.
        blocks: All the other gates, up to a global phase.

    Raises:
        ValueError: If an instruction does not preserve Hamming weight; the message names it.
    """

    def __init__(self, circuit: QuantumCircuit, values: np.ndarray) -> None:
        self._columns = dict(zip(circuit.parameters, values.T, strict=True))
        self.excited: set[int] = set()
        self.measured: dict[int, int] = {}
        self.blocks: list[Block] = []
        self._touched: set[int] = set()
        self._read_out: set[int] = set()
        self._read(circuit, range(circuit.num_qubits), range(circuit.num_clbits), None)

    def _read(
        self,
        circuit: QuantumCircuit,
        qubits: Sequence[int],
        clbits: Sequence[int],
        outer: str | None,
    ) -> None:
        wires = dict(zip([*circuit.qubits, *circuit.clbits], [*qubits, *clbits], strict=True))
        for step in circuit.data:
            on = tuple(wires[qubit] for qubit in step.qubits)
            operation = step.operation
            name = step.name if step.is_standard_gate() or not isinstance(operation, Gate) else ""
            if name in ("barrier", "delay", "id", "global_phase"):
                continue
            if name == "measure":
                self.measured[wires[step.clbits[0]]] = on[0]
                self._read_out.update(on)
            elif self._read_out.intersection(on):
                raise ValueError(f"UnarySampler cannot apply '{step.name}' after a measurement.")
            elif name == "x" and on[0] not in self._touched:
                self.excited ^= set(on)
            elif (blocks := self._blocks(operation, name)) is not None:
                self.blocks += [Block(on, patterns, matrix) for patterns, matrix in blocks]
                self._touched.update(on)
            elif not step.is_standard_gate() and getattr(operation, "definition", None) is not None:
                self._read(
                    operation.definition, on, [wires[c] for c in step.clbits], outer or step.name
                )
            else:
                inside = f" (inside '{outer}')" if outer else ""
                raise ValueError(
                    f"UnarySampler takes only gates that preserve Hamming weight, after the first "
                    f"X gates; '{step.name}'{inside} does not. Give it the circuit untranspiled."
                )

    def _angle(self, value: ParameterValueType) -> np.ndarray:
        """Return a gate's angle for each binding, or only once if it is a constant."""
        if isinstance(value, Parameter):
            return self._columns[value]
        if isinstance(value, ParameterExpression) and (used := list(value.parameters)):
            compiler = AngleCompiler(used, weights=())
            node = compiler.node(value)
            inputs = np.stack([self._columns[parameter] for parameter in used], axis=1, dtype=float)
            return node_values(compiler.tape.build(), inputs, np.empty(0))[node]
        return np.array([float(value)])

    def _blocks(
        self, operation: Operation, name: str
    ) -> list[tuple[tuple[int, ...], np.ndarray]] | None:
        """Return the patterns that a gate mixes, with their matrices; None if it changes weight."""
        controls = operation.num_ctrl_qubits if isinstance(operation, ControlledGate) else 0
        if isinstance(operation.base_gate if controls else operation, RBSGate):
            angle = self._angle(operation.params[0])
            state = operation.ctrl_state if controls else 0
            cosine, sine = np.cos(angle), np.sin(angle)
            patterns = state | 1 << controls, state | 2 << controls
            return [(patterns, np.array([[cosine, -sine], [sine, cosine]]))]
        if name == "xx_plus_yy":
            angle, phase = np.broadcast_arrays(*map(self._angle, operation.params))
            cosine, sine = np.cos(angle / 2), -1j * np.sin(angle / 2)
            phasor = np.exp(1j * phase)
            return [((1, 2), np.array([[cosine, sine / phasor], [sine * phasor, cosine]]))]
        if name in _PHASES:
            angle = self._angle(operation.params[0])[None, None]
            return [((p,), np.exp(1j * factor * angle)) for p, factor in _PHASES[name].items()]
        if (
            isinstance(operation, Gate)
            and operation.num_qubits <= _MOST_MATRIX_QUBITS
            and not operation.is_parameterized()
            and (name or hasattr(operation, "__array__") or operation.definition is not None)
        ):
            matrix = Operator(operation).data
            weights = np.bitwise_count(np.arange(len(matrix)))
            if np.abs(matrix[weights[:, None] != weights]).max() < _LEAK_TOLERANCE:
                groups = (np.flatnonzero(weights == weight) for weight in np.unique(weights))
                return [(tuple(g.tolist()), matrix[np.ix_(g, g)][..., None]) for g in groups]
        return None
