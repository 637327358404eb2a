"""The settings that measure an orthogonal layer's signed outputs, and their decoding.

In a Z setting the loader starts with X, and post-selection gives y². In an X or Y setting it
starts with H: the state is then (|0…0⟩ + Σ yⱼ|eⱼ⟩)/√2, so ⟨Xⱼ⟩ + i⟨Yⱼ⟩ is yⱼ times the phase that
qubit j drifted by. A reference circuit with a known output measures those phases. Each setting
also numbers the qubits anew, which spreads the device's errors evenly over the outputs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..linalg import Layout, angles_from_matrix
from ..linalg.mitigation import error_floor, signed_amplitudes, unary_tallies
from .unary import UnaryTemplate

# How uneven the error floor is over the outputs, as a share of it.
_FLOOR_SPREAD = 0.25


@dataclass(frozen=True, eq=False)
class _Numbering:
    """Qubit j loads ``signs[j]·x[inputs[j]]`` and ends up with ``y[outputs[j]]``."""

    inputs: np.ndarray
    signs: np.ndarray
    outputs: np.ndarray
    angles: np.ndarray


def _matrix(layout: Layout, angles: np.ndarray) -> np.ndarray:
    from ..simulator.givens import orthogonal_matrix  # Loads numba, which is slow.

    return orthogonal_matrix(layout, angles)


def _numbering(
    template: UnaryTemplate, layout: Layout, angles: np.ndarray, seed: int
) -> _Numbering:
    inputs, outputs = np.arange(layout.in_features), np.arange(layout.out_features)
    signs, reflect = np.ones(len(inputs)), layout.reflect
    if template.universal:
        rng = np.random.default_rng(seed)
        inputs, outputs = rng.permutation(inputs), rng.permutation(outputs)
        signs = rng.choice([-1.0, 1.0], len(inputs))
        renumbered = _matrix(layout, angles)[np.ix_(outputs, inputs)] * signs
        found, angles = angles_from_matrix(renumbered, template.layout.name)
        reflect = found.reflect
    signs[0] *= -1 if reflect else 1
    return _Numbering(inputs, signs, outputs, angles)


def _directions(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct unit vectors up to sign; each row's index among them; and its signed length."""
    lengths = np.hypot.reduce(rows, axis=1, initial=0)
    lengths *= np.sign(rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)])
    live = lengths != 0
    units, index = rows[live] / lengths[live, None], np.full(len(rows), -1)
    _, firsts, index[live] = np.unique(
        units.round(6) + 0.0, axis=0, return_index=True, return_inverse=True
    )
    return units[firsts], index, lengths


class SignedMeasurement:
    """What to run for rows through a layer, under one or more sets of angles, and how to read it.

    Rows of zeros need no circuit, and rows that are multiples of each other share one.

    Args:
        template: The circuit.
        layout: The layer's own gates.
        angle_sets: The angles to try; the first set is decoded as ``outputs[0]``, and so on.
        rows: The inputs, shape (rows, in_features).
        shots: For each row and set of angles, over all its settings.
        mitigate: Whether to subtract the errors that pass post-selection.

    Attributes:
        circuit: The template's ISA circuit.
        num_runs: How often the circuit is run, each time with other ``bindings``.
        shots: The shots of each run.
        acceptance: After ``decode``, each distinct row's share of shots that passed post-selection.
    """

    def __init__(
        self,
        template: UnaryTemplate,
        layout: Layout,
        angle_sets: Sequence[np.ndarray] | np.ndarray,
        rows: np.ndarray,
        shots: int,
        mitigate: bool = True,
    ) -> None:
        if shots < 4:
            raise ValueError(f"A signed output needs at least 4 shots, got {shots}.")
        self._template, self._mitigate = template, mitigate
        self.circuit = template.circuit
        self._units, self._index, self._lengths = _directions(rows)
        self._bases = "ZXZYZXZY" if shots >= 4000 else "ZXZY"
        self._layout, self._angle_sets = layout, angle_sets
        self.shots = shots // len(self._bases)
        self._count = len(angle_sets) * len(self._bases) * len(self._units)
        # Runs are filled copy by copy; two more are the reference.
        self.num_runs = math.ceil(self._count / template.copies) + 2 * bool(self._count)
        self.acceptance = np.empty(0)

    @cached_property
    def _numberings(self) -> list[list[_Numbering]]:
        return [
            [
                _numbering(self._template, self._layout, angles, seed)
                for seed in range(len(self._bases))
            ]
            for angles in self._angle_sets
        ]

    @cached_property
    def _reference(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An input, angles that owe nothing to the layer's, and the output, on every qubit."""
        layout = self._template.layout
        vector = np.full((1, layout.in_features), layout.in_features**-0.5)
        angles = np.full(layout.num_gates, 1.0 * (layout.in_features < layout.out_features))
        return vector, angles, _matrix(layout, angles) @ vector[0]

    @cached_property
    def bindings(self) -> np.ndarray:
        """The parameter values, a row for each run of the circuit."""
        template = self._template
        if not self._count:
            return np.empty((0, len(template.columns)))
        settings = np.concatenate(
            [
                template.values(basis, self._units[:, way.inputs] * way.signs, way.angles)
                for ways in self._numberings
                for basis, way in zip(self._bases, ways, strict=True)
            ]
        )
        runs = np.resize(settings, (self.num_runs - 2, template.copies * settings.shape[1]))
        references = [
            np.tile(template.values(b, *self._reference[:2]), template.copies) for b in "XY"
        ]
        return np.concatenate([runs, *references])[:, template.columns]

    def decode(self, runs: Iterable[np.ndarray]) -> np.ndarray:
        """The outputs, shape (angle sets, rows, out_features), from each run's (shots, bits).

        Raises:
            ValueError: If no shot of some row passed post-selection.
        """
        layout, copies = self._template.layout, self._template.copies
        width, size = layout.num_qubits, layout.out_features
        outputs = np.zeros((len(self._angle_sets), len(self._units) + 1, size))
        if self._count:
            tallies, shots = [], 0
            for bits in runs:
                by_copy, shots = bits.reshape(len(bits), copies, width).swapaxes(0, 1), len(bits)
                tallies.append(np.hstack([1 - 2 * by_copy.mean(axis=1), *unary_tallies(by_copy)]))
            if len(tallies) != self.num_runs:
                raise ValueError(
                    f"Expected the results of {self.num_runs} runs, got {len(tallies)}."
                )
            outputs[:, :-1] = self._estimate(np.array(tallies), shots)
        return outputs[:, self._index] * self._lengths[:, None]

    def _estimate(self, tallies: np.ndarray, shots: int) -> np.ndarray:
        layout, bases = self._template.layout, np.array(list(self._bases))
        width, size = layout.num_qubits, layout.out_features
        drift = (tallies[-2, :, :size] + 1j * tallies[-1, :, :size]) * self._reference[2]
        # A qubit with little amplitude in the reference takes the phase of the others.
        drift = np.exp(1j * np.angle(drift + 0.2 * drift.mean(axis=1, keepdims=True)))
        shape = len(self._angle_sets), len(bases), len(self._units), -1
        drift = np.resize(drift, (self._count, size)).reshape(shape)
        flat = tallies[:-2].reshape(-1, tallies.shape[-1])[: self._count].reshape(shape)
        spins, alone, sectors = np.split(flat, [width, 2 * width], axis=-1)
        back = np.array([[np.argsort(way.outputs) for way in ways] for ways in self._numberings])

        def by_output(values: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values[..., :size], back[:, :, None], axis=-1)

        in_z = bases == "Z"
        kept = sectors[..., 1][:, in_z].mean(axis=1)
        self.acceptance = kept[0]
        if not kept.all():
            row = np.argmax(self._index == kept.min(axis=0).argmin())
            raise ValueError(f"No shot of row {row} survived post-selection.")
        floor = error_floor(sectors[:, in_z], width).mean(axis=1) * self._mitigate
        level, clean = (floor / width)[..., None], (kept - floor)[..., None]
        seen = by_output(alone)[:, in_z].mean(axis=1)
        variance = (seen + 1 / shots) / (in_z.sum() * shots) + (_FLOOR_SPREAD * level) ** 2

        share = np.where((bases == "X")[:, None, None], drift.real, drift.imag)
        share = by_output(share)[:, ~in_z]
        power = np.square(share).sum(axis=1) + 1e-9
        linear = (by_output(spins)[:, ~in_z] * share).sum(axis=1) / power
        y = signed_amplitudes(
            (seen - level) / clean, variance**0.5 / clean, linear, (power * shots) ** -0.5
        )
        norm = np.linalg.norm(y, axis=-1, keepdims=True)
        return y / (norm.clip(min=1e-12) if size == width else norm.clip(min=1))
