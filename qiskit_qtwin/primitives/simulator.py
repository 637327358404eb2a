"""Aer, with a device's noise, on circuits that hold many separate copies."""

from typing import Any

import numpy as np
import rustworkx as rx
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target

from .local import LocalSampler

_BINDINGS_AT_ONCE = 256
# Aer binds the parameters of these wrongly.
_MISBOUND = {"crx", "cry", "crz", "cp", "cu", "cu1", "cu3"}


class _Part(BackendV2):
    """A device with only the calibration of some qubits; Aer takes seconds over a whole one's."""

    max_circuits = None

    def __init__(self, whole: Target, qubits: set[int]) -> None:
        super().__init__(name="part")
        self._part = Target(
            num_qubits=whole.num_qubits, dt=whole.dt, qubit_properties=whole.qubit_properties
        )
        for name in whole.operation_names:
            if kept := {on: p for on, p in whole[name].items() if on and qubits.issuperset(on)}:
                self._part.add_instruction(whole.operation_from_name(name), kept)

    @property
    def target(self) -> Target:
        return self._part

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, run_input: Any, **options: Any) -> None:
        raise NotImplementedError("This backend only describes noise.")


def _separate(circuit: QuantumCircuit) -> list[tuple[set[int], list[int], QuantumCircuit]]:
    """The qubits, the measured bits and the instructions of each group of linked qubits."""
    wires = {bit: index for index, bit in enumerate([*circuit.qubits, *circuit.clbits])}
    steps = [
        (s, [wires[bit] for bit in (*s.qubits, *s.clbits)])
        for s in circuit.data
        if s.name != "barrier"
    ]
    graph = rx.PyGraph()
    graph.add_nodes_from(range(len(wires)))
    graph.add_edges_from_no_data([(on[0], other) for _, on in steps for other in on[1:]])
    parts = []
    for linked in rx.connected_components(graph):
        clbits = sorted(wire - circuit.num_qubits for wire in linked if wire >= circuit.num_qubits)
        if 0 < len(clbits) < len(linked):
            part = QuantumCircuit(circuit.qubits, [circuit.clbits[index] for index in clbits])
            for step, on in steps:
                if on and on[0] in linked:
                    part._append(step)
            parts.append(({wire for wire in linked if wire < circuit.num_qubits}, clbits, part))
    return parts


class SimulatorSampler(LocalSampler):
    """Simulates ISA circuits on Aer, one group of linked qubits at a time.

    So a circuit of packed copies fits in memory, and only its own qubits' noise is built.

    Args:
        backend: An ``AerSimulator``, used as it is; or a device or fake, whose noise is modelled.
        default_shots: The shots of a PUB that names none.
        seed: Seeds the noise.
    """

    def __init__(
        self, backend: BackendV2, *, default_shots: int = 1024, seed: int | None = None
    ) -> None:
        super().__init__(default_shots=default_shots, seed=seed)
        self.backend = backend
        self._simulators: dict[frozenset[int], Any] = {}

    def _simulator(self, qubits: set[int]) -> Any:
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel

        if isinstance(self.backend, AerSimulator):
            return self.backend
        if (key := frozenset(qubits)) not in self._simulators:
            noise = NoiseModel.from_backend(_Part(self.backend.target, qubits))
            self._simulators[key] = AerSimulator(noise_model=noise)
        return self._simulators[key]

    def _sample(
        self, circuit: QuantumCircuit, values: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        if misbound := list(_MISBOUND & circuit.count_ops().keys()):
            circuit = circuit.decompose(misbound)
        bits = np.zeros((len(values), shots, circuit.num_clbits), dtype=bool)
        columns = dict(zip(circuit.parameters, values.T, strict=True))
        for qubits, clbits, part in _separate(circuit):
            for start in range(0, len(values), _BINDINGS_AT_ONCE):
                rows = range(start, min(start + _BINDINGS_AT_ONCE, len(values)))
                binds = {p: columns[p][rows].tolist() for p in part.parameters}
                result = (
                    self._simulator(qubits)
                    .run(
                        part if binds else [part] * len(rows),
                        parameter_binds=[binds] if binds else None,
                        shots=shots,
                        seed_simulator=int(rng.integers(2**62)),
                    )
                    .result()
                )
                if not result.success:
                    raise RuntimeError(
                        f"Aer could not run {len(qubits)} linked qubits: {result.status}"
                    )
                for row, outcome in zip(rows, result.results, strict=True):
                    counts = outcome.data.counts
                    outcomes = BitArray.from_samples(counts, len(clbits)).to_bool_array("little")
                    order = rng.permutation(np.repeat(np.arange(len(counts)), [*counts.values()]))
                    bits[row][:, clbits] = outcomes[order]
        return np.packbits(bits, axis=-1, bitorder="little")
