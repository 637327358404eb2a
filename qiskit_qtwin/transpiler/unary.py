"""One ISA circuit that runs an orthogonal layer for any input, angles and measurement basis."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.circuit import ClassicalRegister, ParameterVector, QuantumCircuit, QuantumRegister
from qiskit.transpiler import CouplingMap

from ..circuit import RBSGate
from ..linalg import Layout, loader_angles
from ..linalg.loaders import loader_tree
from .isa import device_target, lower, to_isa
from .placement import Lines

_LOADER = "semi_diagonal"
_QUARTER = math.pi / 2
# The RY that starts the loader, then the RZ and the RY before the measurement.
_BASES = {
    "Z": (math.pi, 0, 0),
    "X": (_QUARTER, 0, -_QUARTER),
    "Y": (_QUARTER, -_QUARTER, -_QUARTER),
}
# Gates that a re-synthesised layer may add, since it can be renumbered to even out the noise.
_WORTH_OF_RENUMBERING = 1.25


def _one_copy(layout: Layout, on_line: bool) -> QuantumCircuit:
    root, loader = loader_tree(layout.in_features, _LOADER)
    pairs = [*loader, *layout.pairs.tolist()]
    start, phase, tilt, *angles = ParameterVector("p", 3 + len(pairs))
    circuit = QuantumCircuit(width := layout.num_qubits, width)
    circuit.ry(start, root)
    for pair, angle in zip(pairs, angles, strict=True):
        circuit.append(RBSGate(angle), pair)
    circuit.rz(phase, range(width))
    circuit.ry(tilt, range(width))
    circuit.measure(range(width), range(width))
    if not on_line or all(abs(a - b) == 1 for a, b in pairs):
        return lower(circuit)
    return lower(circuit, coupling_map=CouplingMap.from_line(width), optimization_level=3)


def _cheapest(layout: Layout, on_line: bool) -> tuple[Layout, QuantumCircuit, bool]:
    """The layout itself, or the universal one of its shape: brick, or pyramid if not square."""
    own = _one_copy(layout, on_line)
    narrow, width = sorted((layout.in_features, layout.out_features))
    gates = layout.in_features - 1 + narrow * (2 * width - narrow - 1) // 2
    if 2 * gates > _WORTH_OF_RENUMBERING * own.num_nonlocal_gates():
        return layout, own, False
    name = "brick" if narrow == width else "pyramid"
    universal = Layout.of(name, layout.in_features, layout.out_features)
    return universal, _one_copy(universal, on_line), True


class UnaryTemplate:
    """The loader and the layer, transpiled once, in side-by-side copies on a device's best qubits.

    Args:
        layout: The layer's gates.
        backend: A backend or target; None for a simulator.
        copies: The most copies. There is one unless the backend has a coupling map.

    Attributes:
        circuit: The ISA circuit. Copy c measures into the bits from c·n on, of the register "meas".
        layout: The gates that are run, which may not be those that were given.
        universal: Whether they can make any orthogonal matrix.
    """

    def __init__(self, layout: Layout, backend: Any, copies: int = 1) -> None:
        target, width = device_target(backend), layout.num_qubits
        if width > getattr(backend, "num_qubits", width):
            raise ValueError(
                f"The layer needs {width} qubits; the backend has {backend.num_qubits}."
            )
        self.layout, single, self.universal = _cheapest(
            replace(layout, reflect=False), target is not None
        )
        lines = [list(range(width))]
        if target is not None:
            links = Counter(
                min(single.find_bit(qubit).index for qubit in gate.qubits)
                for gate in single.data
                if len(gate.qubits) == 2
            )
            lines = Lines(target, [links[qubit] for qubit in range(width - 1)]).pack(copies)
        each = single.num_parameters
        values = ParameterVector("p", len(lines) * each)
        packed = QuantumCircuit(
            QuantumRegister(len(lines) * width, "q"), ClassicalRegister(len(lines) * width, "meas")
        )
        for copy in range(len(lines)):
            wires = range(copy * width, (copy + 1) * width)
            own = single.assign_parameters(values[copy * each : (copy + 1) * each])
            packed.compose(own, wires, wires, inplace=True)
        self.circuit = to_isa(packed, backend, [qubit for line in lines for qubit in line])

    @property
    def copies(self) -> int:
        """How many fit."""
        return self.circuit.num_clbits // self.layout.num_qubits

    @property
    def columns(self) -> list[int]:
        """Those of the copies' joined ``values`` that the transpiled circuit still takes."""
        return [parameter.index for parameter in self.circuit.parameters]

    def values(self, basis: str, vectors: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """One copy's parameter values for each row of ``vectors``."""
        count = len(vectors)
        return np.hstack(
            [
                np.tile(_BASES[basis], (count, 1)),
                loader_angles(vectors, _LOADER),
                np.tile(angles, (count, 1)),
            ]
        )
