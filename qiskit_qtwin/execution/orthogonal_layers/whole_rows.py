"""Rows through an orthogonal layer that runs as one circuit, with signed outputs."""

from collections.abc import Iterator

import numpy as np

from ...linalg import Layout
from ...simulator.givens import Subspace
from ...transpiler.signed import SignedMeasurement
from ...transpiler.unary import UnaryTemplate
from ..tasks import Gradients, Settings, Task
from .cut_layer import pinned_template


class WholeRows:
    """Sends every distinct row through the layer's own circuit.

    Args:
        subspace: The layer's gates, at Hamming weight 1.
        settings: Where and how to measure. There is one copy unless it asks for more.
    """

    def __init__(self, subspace: Subspace, settings: Settings) -> None:
        self._subspace = subspace
        self._settings = settings
        self._templates: dict[Layout, UnaryTemplate] = {}

    def _measurement(
        self, layout: Layout, angle_sets: np.ndarray, rows: np.ndarray, shots: int
    ) -> SignedMeasurement:
        settings = self._settings
        if layout not in self._templates:
            self._templates[layout] = pinned_template(layout, settings, settings.copies or 1)
        template = self._templates[layout]
        return SignedMeasurement(template, layout, angle_sets, rows, shots, settings.mitigate)

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the outputs, shape (rows, outputs)."""
        shots = self._settings.row_shots
        measurement = self._measurement(self._subspace.layout, weights[None], inputs, shots)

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
    ) -> Task[Gradients]:
        """Return the task that gives the gradients by inputs and weights; zero if not wanted."""
        layout = self._subspace.layout
        settings = self._settings
        shifts, factors = (part[:, 0] for part in settings.probes(len(weights), 1))
        # Rows with no cotangent, and whole gradients that nobody wants, are zero and cost nothing.
        useful = inputs * cotangents.any(axis=1, keepdims=True) * wanted[1]
        angle_sets = weights + np.concatenate([shifts, -shifts])
        shifted = self._measurement(layout, angle_sets, useful, settings.probe_shots(len(weights)))
        requests = [shifted]
        if wanted[0]:  # The transpose is the circuit run backwards.
            backwards = self._subspace.reversed.layout
            requests.append(
                self._measurement(backwards, -weights[None, ::-1], cotangents, settings.row_shots)
            )

        def finish(runs: list[Iterator[np.ndarray]]) -> Gradients:
            plus, minus = np.split((shifted.decode(runs[0]) * cotangents).sum(axis=(1, 2)), 2)
            by_input = requests[1].decode(runs[1])[0] if wanted[0] else np.zeros_like(inputs)
            by_input[:, 0] *= -1 if layout.reflect else 1
            return by_input, (plus - minus) @ factors

        return Task(requests, finish)
