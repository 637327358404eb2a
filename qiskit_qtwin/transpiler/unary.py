"""One ISA circuit that runs an orthogonal layer for any input, angles and measurement basis."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from qiskit import transpile
from qiskit.circuit import ClassicalRegister, ParameterVector, QuantumCircuit, QuantumRegister
from qiskit.providers import BackendV2
from qiskit.transpiler import CouplingMap, Target

from ..circuit import RBSGate
from ..linalg import Layout, loader_angles
from ..linalg.loaders import LINE_LOADER, loader_tree
from .isa import device_target, lower, to_isa
from .placement import Lines

_QUARTER_TURN = math.pi / 2
# The RY that starts the loader, then the RZ and the RY before the measurement.
_BASES = {
    "Z": (math.pi, 0, 0),
    "X": (_QUARTER_TURN, 0, -_QUARTER_TURN),
    "Y": (_QUARTER_TURN, -_QUARTER_TURN, -_QUARTER_TURN),
}
# Gates that a re-synthesised layer may add, since it can be renumbered to even out the noise.
_WORTH_OF_RENUMBERING = 1.25
# In these an RBS is four gates, not eighteen, and a simulator is that much quicker.
_COMPACT_GATES = ["h", "ry", "rz", "cz"]


def _one_copy(layout: Layout) -> QuantumCircuit:
    root, loader = loader_tree(layout.in_features, LINE_LOADER)
    pairs = [*loader, *layout.pairs.tolist()]
    start, phase, tilt, *angles = ParameterVector("p", 3 + len(pairs))
    qubits = range(layout.num_qubits)
    circuit = QuantumCircuit(len(qubits), len(qubits))
    circuit.ry(start, root)
    for pair, angle in zip(pairs, angles, strict=True):
        circuit.append(RBSGate(angle), pair)
    circuit.rz(phase, qubits)
    circuit.ry(tilt, qubits)
    circuit.measure(qubits, qubits)
    return circuit


def _lowered(layout: Layout, on_line: bool) -> QuantumCircuit:
    if not on_line or (np.abs(np.diff(layout.pairs)) == 1).all():
        return lower(_one_copy(layout))
    line = CouplingMap.from_line(layout.num_qubits)
    return lower(_one_copy(layout), coupling_map=line, optimization_level=3)


def _cheapest(layout: Layout, on_line: bool) -> tuple[Layout, bool]:
    """The layout itself, or the universal one of its shape (brick, or pyramid if not square)."""
    narrow, width = sorted((layout.in_features, layout.out_features))
    name = "brick" if narrow == width else "pyramid"
    rbs_gates = layout.in_features - 1 + narrow * (2 * width - narrow - 1) // 2
    if layout.name != name:
        own = _lowered(layout, on_line).num_nonlocal_gates()
        if 2 * rbs_gates > _WORTH_OF_RENUMBERING * own:
            return layout, False
    return Layout.of(name, layout.in_features, layout.out_features), True


def _takes_compact_gates(backend: BackendV2 | Target | None) -> bool:
    """A noise model names the gates that it acts on, so with one the usual gates must stay."""
    noise = getattr(getattr(backend, "options", None), "noise_model", True)
    return noise is None and set(_COMPACT_GATES) <= set(getattr(backend, "operation_names", ()))


def _side_by_side(single: QuantumCircuit, copies: int) -> QuantumCircuit:
    width = single.num_qubits
    each = single.num_parameters
    values = ParameterVector("p", copies * each)
    packed = QuantumCircuit(
        QuantumRegister(copies * width, "q"), ClassicalRegister(copies * width, "meas")
    )
    for copy in range(copies):
        wires = range(copy * width, (copy + 1) * width)
        own = single.assign_parameters(values[copy * each : (copy + 1) * each])
        packed.compose(own, wires, wires, inplace=True)
    return packed


def _best_lines(single: QuantumCircuit, target: Target, copies: int) -> list[list[int]]:
    links = Counter(
        min(single.find_bit(qubit).index for qubit in gate.qubits)
        for gate in single.data
        if len(gate.qubits) == 2
    )
    return Lines(target, [links[qubit] for qubit in range(single.num_qubits - 1)]).pack(copies)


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

    Raises:
        ValueError: If the backend has too few qubits, or no line of enough working ones.
    """

    def __init__(self, layout: Layout, backend: BackendV2 | Target | None, copies: int = 1) -> None:
        width = layout.num_qubits
        if width > (available := getattr(backend, "num_qubits", width)):
            raise ValueError(f"The layer needs {width} qubits; the backend has {available}.")
        target = device_target(backend)
        self.layout, self.universal = _cheapest(replace(layout, reflect=False), target is not None)
        if target is not None:
            single = _lowered(self.layout, on_line=True)
            lines = _best_lines(single, target, copies)
            qubits = [qubit for line in lines for qubit in line]
            self.circuit = to_isa(_side_by_side(single, len(lines)), backend, qubits)
        elif _takes_compact_gates(backend):
            single = _side_by_side(_one_copy(self.layout), 1)
            self.circuit = transpile(single, basis_gates=_COMPACT_GATES, optimization_level=1)
        else:
            self.circuit = to_isa(_side_by_side(_one_copy(self.layout), 1), backend)

    @property
    def copies(self) -> int:
        """How many fit."""
        return self.circuit.num_clbits // self.layout.num_qubits

    @property
    def columns(self) -> list[int]:
        """Those of the copies' joined ``values`` that the transpiled circuit still takes."""
        return [parameter.index for parameter in self.circuit.parameters]

    def values(self, basis: str, vectors: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """Return one copy's parameter values for each row of ``vectors``.

        Args:
            basis: ``"X"``, ``"Y"`` or ``"Z"``.
            vectors: The inputs, shape (rows, in_features).
            angles: Of ``layout``, shape (gates,) or (rows, gates).
        """
        count = len(vectors)
        return np.hstack(
            [
                np.tile(_BASES[basis], (count, 1)),
                loader_angles(vectors, LINE_LOADER),
                np.broadcast_to(angles, (count, angles.shape[-1])),
            ]
        )
