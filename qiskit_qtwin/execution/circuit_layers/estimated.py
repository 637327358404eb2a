"""A circuit layer on a V2 Estimator."""

from collections.abc import Callable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import NeuralNetwork

from ..networks import gives_expectations
from ..tasks import Settings, Task
from .readouts import PauliReadout
from .sampled import CircuitRequest, ShiftedCircuit
from .template import CircuitTemplate


class EstimatedCircuit(ShiftedCircuit):
    """A circuit layer on an Estimator, which measures and mitigates as its own options say.

    Raises:
        ValueError: If the network's outputs are not expectation values.
    """

    def __init__(self, network: NeuralNetwork, settings: Settings) -> None:
        if not gives_expectations(network):
            raise ValueError(
                "An Estimator gives only expectation values, and this layer needs shots. Pass its "
                "backend, its session or a sampler."
            )
        readout = PauliReadout(network.observables)
        self._num_bases = len(readout.bases)
        # The rotations stay at zero. They keep the transpiler from dropping a last RZ.
        template = CircuitTemplate(network, settings.backend, readout.measured, readout.rotated)
        self._no_rotation = np.zeros_like(readout.bases[:1])
        template.circuit = _unmeasured(template.circuit)
        template.name += " unmeasured"
        super().__init__(template, settings)
        place = dict(zip(readout.measured, template.circuit.metadata["measured"], strict=True))
        self._observables = [
            SparsePauliOp.from_sparse_list(
                [
                    (axes, [place[wire] for wire in wires], coefficient.real)
                    for axes, wires, coefficient in observable.to_sparse_list()
                ],
                template.circuit.num_qubits,
            )
            for observable in network.observables
        ]

    def _measure(
        self, angles: Callable[[], np.ndarray], rows: int, shots: int, physical: bool
    ) -> Task[np.ndarray]:
        request = CircuitRequest(
            self._template.circuit,
            num_runs=rows,
            shots=max(shots // self._num_bases, 1),
            compute_bindings=lambda: self._template.bindings(angles(), self._no_rotation),
            observables=self._observables,
            num_bases=self._num_bases,
        )
        return Task([request], lambda runs: np.array(list(runs[0])))


def _unmeasured(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return an ISA circuit's gates, with the qubit that each bit read in its metadata."""
    gates = QuantumCircuit(circuit.num_qubits, metadata={"measured": [0] * circuit.num_clbits})
    for step in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        if step.clbits:
            gates.metadata["measured"][circuit.find_bit(step.clbits[0]).index] = qubits[0]
        else:
            gates.append(step.operation, qubits, copy=False)
    return gates
