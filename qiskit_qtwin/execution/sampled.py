"""Our networks on a sampler: what to run for their outputs and gradients, and how to read it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from ..linalg import Layout
from ..linalg.mitigation import readout_flips
from ..primitives.readout import readout_pub
from ..qnn.orthogonal_qnn import OrthogonalQNN
from ..qnn.statevector_qnn import StatevectorQNN
from ..simulator._cpu.tape import leaf_gradients, node_values
from ..transpiler.signed import SignedMeasurement
from ..transpiler.unary import UnaryTemplate
from .executor import Request
from .expectation_requests import ExpectationRequest, ExpectationTemplate

GRADIENTS = ("auto", "shift", "spsa")
# "auto" uses the shift rule up to this many angles; it costs two runs for each.
_MOST_SHIFTS = 64


@dataclass
class Settings:
    """How to measure. ``pin`` maps a name and a fresh ISA circuit to the one to use."""

    backend: Any
    shots: int
    mitigate: bool
    gradient: str
    copies: int
    pin: Callable[[object, QuantumCircuit], QuantumCircuit]
    rng: np.random.Generator
    acceptance: list[np.ndarray] = field(default_factory=list)

    def probes(self, count: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Shifts s and factors f, shape (probes, rows or 1, count): slope = Σ f·[y(+s) − y(−s)]."""
        if (
            self.gradient == "shift"
            or (self.gradient == "auto" and count <= _MOST_SHIFTS)
            or not count
        ):
            unit = np.eye(count)[:, None]
            return math.pi / 2 * unit, unit / 2
        # Large enough to stand out of the shot noise, small enough to stay nearly linear.
        size = min(0.3, 0.7 / math.sqrt(count))
        signs = self.rng.choice([-1.0, 1.0], (1, rows, count))
        return size * signs, signs / (2 * math.sin(size))


class Task(NamedTuple):
    """Requests, and the function that turns their runs into the answer."""

    requests: Sequence[Request]
    finish: Callable[[list[Iterator[np.ndarray]]], Any]


class SampledExpectations:
    """A ``StatevectorQNN`` on a sampler, with readout mitigation."""

    def __init__(self, network: StatevectorQNN, settings: Settings) -> None:
        self._settings, self._template = settings, ExpectationTemplate(network, settings.backend)
        self._template.circuit = settings.pin(self._template.name, self._template.circuit)
        circuit, bindings = readout_pub(self._template.circuit)
        self._readout = SimpleNamespace(
            circuit=circuit, bindings=bindings, num_runs=2, shots=max(settings.shots, 1000)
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
        request = ExpectationRequest(template, angles, np.zeros((1, 1, 1)), self._settings.shots)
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
            ExpectationRequest(template, angles, both_ways, self._settings.shots), finish
        )


class SampledAmplitudes:
    """An ``OrthogonalQNN`` on a sampler, with signed, post-selected outputs."""

    def __init__(self, network: OrthogonalQNN, settings: Settings) -> None:
        if network.subspace.weight != 1:
            raise ValueError(
                "Signed outputs can be measured only at Hamming weight 1. Sample this layer's "
                "neural_network.circuit with UnaryPostSelectionSampler(sampler, weight=k) instead."
            )
        self._settings, self._subspace = settings, network.subspace
        self._templates: dict[Layout, UnaryTemplate] = {}

    def _measurement(
        self, layout: Layout, angle_sets: np.ndarray, rows: np.ndarray
    ) -> SignedMeasurement:
        settings = self._settings
        if layout not in self._templates:
            self._templates[layout] = template = UnaryTemplate(
                layout, settings.backend, settings.copies
            )
            name = layout.pairs.tolist(), layout.in_features, layout.out_features, settings.copies
            template.circuit = settings.pin(name, template.circuit)
        return SignedMeasurement(
            self._templates[layout], layout, angle_sets, rows, settings.shots, settings.mitigate
        )

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task:
        """Gives shape (rows, outputs)."""
        measurement = self._measurement(self._subspace.layout, weights[None], inputs)

        def finish(runs: list[Iterator[np.ndarray]]) -> np.ndarray:
            outputs = measurement.decode(runs[0])[0]
            self._settings.acceptance.append(measurement.acceptance)
            return outputs

        return Task([measurement], finish)

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task:
        """Gives the gradients by inputs and by weights; one that is not ``wanted`` is zero."""
        layout = self._subspace.layout
        shifts, factors = (part[:, 0] for part in self._settings.probes(len(weights), 1))
        # Rows with no cotangent, and whole gradients that nobody wants, are zero and cost nothing.
        useful = inputs * cotangents.any(axis=1, keepdims=True) * wanted[1]
        shifted = self._measurement(layout, weights + np.concatenate([shifts, -shifts]), useful)
        requests = [shifted]
        if wanted[0]:  # The transpose is the circuit run backwards.
            requests.append(
                self._measurement(self._subspace.reversed.layout, -weights[None, ::-1], cotangents)
            )

        def finish(runs: list[Iterator[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
            plus, minus = np.split((shifted.decode(runs[0]) * cotangents).sum(axis=(1, 2)), 2)
            by_input = requests[1].decode(runs[1])[0] if wanted[0] else np.zeros_like(inputs)
            by_input[:, 0] *= -1 if layout.reflect else 1
            return by_input, (plus - minus) @ factors

        return Task(requests, finish)
