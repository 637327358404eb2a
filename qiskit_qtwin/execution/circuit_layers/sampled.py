"""A circuit layer on a backend: what to run for its outputs and gradients, and how to read it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import cycle

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import NeuralNetwork

from ...linalg.extrapolation import Estimate, extrapolate_to_zero_noise
from ...linalg.mitigation import readout_flips
from ...primitives.readout_errors import readout_pub
from ...simulator._cpu.tape import leaf_gradients, node_values
from ...transpiler.calibration import expected_gate_errors
from ...transpiler.folding import fold_gates
from ..networks import gives_expectations, gives_probabilities
from ..tasks import Gradients, Settings, Task
from .readouts import PauliReadout, ProbabilityReadout, Readout
from .template import CircuitTemplate

# This finds a readout error of 1% to within 0.3%.
_FEWEST_CALIBRATION_SHOTS = 1000
# The next four were chosen on density-matrix simulations of 3 to 6 qubits with FakeFez's noise.
_FOLDED_SHARE = 0.25
# Extrapolation adds more noise than it removes bias, below this many errors × √shots.
_WORTH_EXTRAPOLATING = 2.0
# Past this many errors a qubit, tripled noise leaves too little to measure, so it is doubled.
_MOST_ERRORS_TO_TRIPLE = 0.1
# An output decays by about the errors of this many qubits.
_QUBITS_FELT = 3
# The guess at that decay stops here, so that it never comes near zero, where the gain is unbounded.
_MOST_ERRORS_FELT = 2


@dataclass(eq=False)
class CircuitRequest:
    """A ``Request`` whose bindings are computed when they are first read.

    Attributes:
        observables: What an Estimator is to measure, on the device's qubits.
        num_bases: The number of measurement bases that those need.
    """

    circuit: QuantumCircuit
    num_runs: int
    shots: int
    compute_bindings: Callable[[], np.ndarray]
    observables: Sequence[SparsePauliOp] = ()
    num_bases: int = 1

    @property
    def bindings(self) -> np.ndarray:
        """The parameter values, a row for each run."""
        return self.compute_bindings()


class ShiftedCircuit(ABC):
    """Outputs and shift-rule gradients, given a way to measure a template at any angles."""

    def __init__(self, template: CircuitTemplate, settings: Settings) -> None:
        template.circuit = settings.pin(template.name, template.circuit)
        self._template = template
        self._settings = settings

    @abstractmethod
    def _measure(
        self, angles: Callable[[], np.ndarray], rows: int, shots: int, physical: bool
    ) -> Task[np.ndarray]:
        """Return the task that gives the outputs at each of the rows that ``angles`` computes."""

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the outputs, shape (rows, outputs)."""
        template = self._template

        def angles() -> np.ndarray:
            return _finite(node_values(template.tape, inputs, weights)[template.nodes].T)

        return self._measure(angles, len(inputs), self._settings.row_shots, physical=True)

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task[Gradients]:
        """Return the task that gives the gradients by the inputs and by the weights."""
        template = self._template
        values = node_values(template.tape, inputs, weights)
        slots = np.flatnonzero(template.by_inputs & wanted[0] | template.by_weights & wanted[1])
        probes, factors = self._settings.probes(len(slots), len(inputs))

        def angles() -> np.ndarray:
            shifts = np.zeros((*probes.shape[:2], len(template.nodes)))
            shifts[..., slots] = probes
            return np.concatenate(values[template.nodes].T + np.concatenate([shifts, -shifts]))

        rows = 2 * len(probes) * len(inputs)
        shots = self._settings.probe_shots(len(slots))
        shifted = self._measure(angles, rows, shots, physical=False) if rows else None

        def finish(runs: list[Iterator[np.ndarray]]) -> Gradients:
            by_node = np.zeros_like(values)
            if shifted:
                outputs = np.asarray(shifted.finish(runs)).reshape(
                    2, len(probes), *cotangents.shape
                )
                plus, minus = (outputs * cotangents).sum(axis=-1, keepdims=True)
                np.add.at(by_node, template.nodes[slots], (factors * (plus - minus)).sum(axis=0).T)
            return leaf_gradients(template.tape, values, by_node, inputs.shape[1], len(weights))

        return Task(shifted.requests if shifted else [], finish)


def _finite(angles: np.ndarray) -> np.ndarray:
    if not np.isfinite(angles).all():
        raise ValueError("An expression in the circuit gives an angle of NaN or infinity.")
    return angles


class SampledCircuit(ShiftedCircuit):
    """A circuit layer on a sampler, with its readout and gate errors mitigated.

    Raises:
        ValueError: If the network's outputs are a state.
    """

    def __init__(self, network: NeuralNetwork, settings: Settings) -> None:
        self._corrects_readout = settings.mitigate
        self._readout: Readout
        if gives_expectations(network):
            self._readout = PauliReadout(network.observables)
        elif gives_probabilities(network):
            self._readout = ProbabilityReadout(
                network.measured_qubits, network.output_index, math.prod(network.output_shape)
            )
            self._corrects_readout &= self._readout.correctable
        else:
            raise ValueError(
                "A backend cannot give a state. Read expectations or probabilities instead."
            )
        readout = self._readout
        template = CircuitTemplate(network, settings.backend, readout.measured, readout.rotated)
        super().__init__(template, settings)
        circuit = self._template.circuit

        probe, bindings = readout_pub(circuit)
        shots = max(settings.row_shots, _FEWEST_CALIBRATION_SHOTS)
        self._calibration = CircuitRequest(probe, len(bindings), shots, lambda: bindings)

        extrapolates = settings.extrapolate and self._corrects_readout
        self._errors = expected_gate_errors(circuit, settings.backend) if extrapolates else 0.0
        qubits = len({qubit for step in circuit.data for qubit in step.qubits})
        self._noise_factor = 3 if self._errors / qubits < _MOST_ERRORS_TO_TRIPLE else 2
        felt = self._errors * min(_QUBITS_FELT / qubits, 1)
        self._expected_ratio = math.exp(-(self._noise_factor - 1) * min(felt, _MOST_ERRORS_FELT))

    @cached_property
    def _folded(self) -> QuantumCircuit:
        return fold_gates(self._template.circuit, self._noise_factor)

    def _measure(
        self, angles: Callable[[], np.ndarray], rows: int, shots: int, physical: bool
    ) -> Task[np.ndarray]:
        bases = self._readout.bases
        num_runs = rows * len(bases)
        shots = max(shots // len(bases), 1)
        extrapolates = self._errors * math.sqrt(shots) > _WORTH_EXTRAPOLATING
        folded_shots = int(_FOLDED_SHARE * shots) if extrapolates else 0
        bindings = cache(lambda: self._template.bindings(angles(), bases))
        requests = [
            CircuitRequest(self._template.circuit, num_runs, shots - folded_shots, bindings)
        ]
        if folded_shots:
            requests.append(CircuitRequest(self._folded, num_runs, folded_shots, bindings))
        if self._corrects_readout:  # Readout drifts, so it is measured anew beside each batch.
            requests.append(self._calibration)

        def finish(runs: list[Iterator[np.ndarray]]) -> np.ndarray:
            flips = None
            if self._corrects_readout:
                zeros, ones = runs[-1]
                flips = readout_flips(zeros, ones)
            plain = self._statistics(runs[0], rows, flips)
            statistics = plain.mean
            if folded_shots and statistics.size:
                folded = self._statistics(runs[1], rows, flips)
                statistics = extrapolate_to_zero_noise(
                    plain, folded, self._noise_factor, self._expected_ratio
                )
            return self._readout.outputs(statistics, physical)

        return Task(requests, finish)

    def _statistics(
        self, runs: Iterator[np.ndarray], rows: int, flips: np.ndarray | None
    ) -> Estimate:
        bases = cycle(range(len(self._readout.bases)))
        estimates = [self._readout.statistics(bits, next(bases), flips) for bits in runs]
        return Estimate(
            mean=np.concatenate([one.mean for one in estimates]).reshape(rows, -1),
            variance=np.concatenate([one.variance for one in estimates]).reshape(rows, -1),
        )
