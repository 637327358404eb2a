"""An orthogonal layer above Hamming weight 1 on a sampler, which gives the outputs' magnitudes."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from qiskit.circuit import ParameterVector, QuantumCircuit

from ...circuit import hamming_loader, orthogonal_layer
from ...linalg.mitigation import weight_probabilities
from ...linalg.subspace import hamming_loader_angles
from ...simulator.givens import Subspace
from ...transpiler.isa import to_isa
from ...transpiler.signed import Directions
from ..tasks import Gradients, Settings, Task

MAX_AMPLITUDES = 2048
"""Loading so many takes over ten thousand two-qubit gates, far past what a device can run."""
# A probability has twice an amplitude's frequency, so its shift rule has two terms. With
# D(s) = p(θ + s) − p(θ − s), p′ = D(π/4) − (√2 − 1)/2 · D(π/2).
_SHIFT_RULE = {math.pi / 4: 1.0, math.pi / 2: (1 - math.sqrt(2)) / 2}


class _Squares:
    """A request for y², for each row of ``rows`` under each set of angles."""

    def __init__(
        self, layer: "SampledMagnitudes", angle_sets: np.ndarray, rows: np.ndarray, shots: int
    ) -> None:
        self._layer = layer
        self._angle_sets = angle_sets
        self._directions = Directions(rows)
        self.circuit = layer.circuit
        self.num_runs = len(angle_sets) * len(self._directions.units)
        self.shots = shots
        self.acceptance = np.empty(0)

    @cached_property
    def bindings(self) -> np.ndarray:
        subspace = self._layer.subspace
        units = self._directions.units
        loaders = hamming_loader_angles(units, subspace.layout.in_features, subspace.weight)
        values = np.hstack(
            [np.tile(loaders, (len(self._angle_sets), 1)), self._angle_sets.repeat(len(units), 0)]
        )
        return values[:, [parameter.index for parameter in self.circuit.parameters]]

    def decode(self, runs: Iterable[np.ndarray]) -> np.ndarray:
        """Return y², shape (angle sets, rows, outputs), from each run's bits."""
        subspace = self._layer.subspace
        directions = self._directions
        probabilities = np.empty((self.num_runs, subspace.dimension))
        self.acceptance = np.empty(self.num_runs)
        for run, bits in enumerate(runs):
            probabilities[run], self.acceptance[run] = weight_probabilities(
                bits, subspace.weight, subtract_floor=self._layer.settings.mitigate
            )
        shape = len(self._angle_sets), len(directions.units), subspace.dimension
        outputs = probabilities.reshape(shape)[..., : subspace.out_features]
        return directions.to_rows(outputs) * directions.lengths[:, None]


class SampledMagnitudes:
    """Loads each row, applies the layer, and keeps the shots of the layer's Hamming weight.

    Counts hold no signs, so the outputs are |y|, and the gradients are those of |y|.

    Args:
        subspace: The layer's gates and weight.
        settings: Where and how to measure.

    Raises:
        ValueError: If there are over 2,048 amplitudes, or the backend has too few qubits.
    """

    def __init__(self, subspace: Subspace, settings: Settings) -> None:
        if subspace.dimension > MAX_AMPLITUDES:
            raise ValueError(
                f"A layer of {subspace.dimension:,} amplitudes is too deep to load on a backend; "
                f"the limit is {MAX_AMPLITUDES:,}."
            )
        self.subspace = subspace
        self.settings = settings
        layout = subspace.layout
        loader = hamming_loader(layout.in_features, subspace.weight)
        layer = orthogonal_layer(layout.num_qubits, layout)
        values = ParameterVector("p", loader.num_parameters + layer.num_parameters)
        circuit = QuantumCircuit(layout.num_qubits)
        circuit.compose(loader.assign_parameters(values[: loader.num_parameters]), inplace=True)
        circuit.compose(layer.assign_parameters(values[loader.num_parameters :]), inplace=True)
        circuit.measure_all()
        name = layout.pairs.tolist(), layout.in_features, layout.reflect, "weight", subspace.weight
        self.circuit = settings.pin(name, to_isa(circuit, settings.backend))

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the outputs' magnitudes, shape (rows, outputs)."""
        request = _Squares(self, weights[None], inputs, self.settings.row_shots)

        def finish(runs: list[Iterator[np.ndarray]]) -> np.ndarray:
            squares = request.decode(runs[0])[0]
            self.settings.acceptance.append(request.acceptance)
            return np.sqrt(squares)

        return Task([request], finish)

    def _probes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Shifts s and factors f, shape (probes, count), with gradient of p = Σ f·p(θ + s)."""
        if self.settings.gradient == "spsa":
            shifts, factors = (part[:, 0] for part in self.settings.probes(count, 1))
        else:
            shifts = np.concatenate([shift * np.eye(count) for shift in _SHIFT_RULE])
            factors = np.concatenate([factor * np.eye(count) for factor in _SHIFT_RULE.values()])
        return np.concatenate([shifts, -shifts]), np.concatenate([factors, -factors])

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task[Gradients]:
        """Return the task that gives the gradients by inputs and weights; zero if not wanted."""
        shots = self.settings.row_shots
        size = inputs.shape[1]
        rows = inputs * cotangents.any(axis=1, keepdims=True)  # Rows of zeros cost nothing.
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        shifts, factors = self._probes(len(weights))
        # y² is quadratic in the input, so a central difference is exact at any step.
        steps = np.multiply.outer([1, -1], np.eye(size if wanted[0] else 0, size))
        stepped = rows + steps[:, :, None] * lengths
        requests = [
            _Squares(self, weights[None], rows, shots),
            _Squares(
                self, weights + shifts, rows * wanted[1], self.settings.probe_shots(len(weights))
            ),
            _Squares(self, weights[None], stepped.reshape(-1, size), shots),
        ]

        def finish(runs: list[Iterator[np.ndarray]]) -> Gradients:
            plain, shifted, moved = (r.decode(own) for r, own in zip(requests, runs, strict=True))
            scale = np.where(lengths > 0, lengths, 1)
            # d|y| = d(y²) / 2|y|, where no |y| is known to be below what one shot resolves.
            by_squares = cotangents / (2 * np.sqrt(np.maximum(plain[0], scale**2 / shots)))
            by_weight = (shifted * by_squares).sum(axis=(1, 2)) @ factors
            if not wanted[0]:
                return np.zeros_like(inputs), by_weight
            plus, minus = (moved.reshape(2, size, *by_squares.shape) * by_squares).sum(axis=-1)
            return (plus - minus).T / (2 * scale), by_weight

        return Task(requests, finish)
