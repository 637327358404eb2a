"""An orthogonal layer on a sampler: what to run for its outputs and gradients."""

from collections.abc import Iterator

import numpy as np

from ..linalg import Layout
from ..simulator.givens import Subspace
from ..transpiler.signed import SignedMeasurement
from ..transpiler.unary import UnaryTemplate
from .tasks import Settings, Task


class SampledAmplitudes:
    """An orthogonal layer on a sampler, with signed, post-selected outputs."""

    def __init__(self, subspace: Subspace, settings: Settings) -> None:
        if subspace.weight != 1:
            raise ValueError(
                "Signed outputs can be measured only at Hamming weight 1. Sample this layer's "
                "neural_network.circuit with UnaryPostSelectionSampler(sampler, weight=k) instead."
            )
        self._settings, self._subspace = settings, subspace
        self._templates: dict[Layout, UnaryTemplate] = {}

    def _measurement(
        self, layout: Layout, angle_sets: np.ndarray, rows: np.ndarray, shots: int | None = None
    ) -> SignedMeasurement:
        settings = self._settings
        if layout not in self._templates:
            self._templates[layout] = template = UnaryTemplate(
                layout, settings.backend, settings.copies or 1
            )
            name = layout.pairs.tolist(), layout.in_features, layout.out_features, settings.copies
            template.circuit = settings.pin(name, template.circuit)
        return SignedMeasurement(
            self._templates[layout],
            layout,
            angle_sets,
            rows,
            shots or settings.row_shots,
            settings.mitigate,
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
        angle_sets = weights + np.concatenate([shifts, -shifts])
        shots = self._settings.probe_shots(len(weights))
        shifted = self._measurement(layout, angle_sets, useful, shots)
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

    def matrix(self, weights: np.ndarray) -> Task:
        """Return the task that gives the layer's matrix, shape (outputs, inputs)."""
        columns = self.outputs(np.eye(self._subspace.in_features), weights)
        return Task(columns.requests, lambda runs: columns.finish(runs).T)

    def matrix_gradient(self, weights: np.ndarray, cotangent: np.ndarray) -> Task:
        """Return the task that gives the gradient of ``(cotangent * matrix).sum()``."""
        unit = np.eye(self._subspace.in_features)
        both = self.gradients(unit, weights, cotangent.T, (False, True))
        return Task(both.requests, lambda runs: both.finish(runs)[1])
