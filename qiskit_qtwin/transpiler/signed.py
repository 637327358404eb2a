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
from ..linalg.mitigation import error_floor, signed_amplitudes
from .tallies import PhaseReference, Tallies, tally_runs
from .unary import UnaryTemplate

# How uneven the error floor is over the outputs, as a share of it.
_FLOOR_SPREAD = 0.25
# From this many shots, a row is measured in twice as many settings.
_AMPLE_SHOTS = 4000
# Unit vectors that agree to this many decimals share a circuit; shots could never tell them apart.
_DISTINCT_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class _Numbering:
    """Qubit j loads ``signs[j]·x[inputs[j]]`` and ends up with ``y[outputs[j]]``."""

    inputs: np.ndarray
    signs: np.ndarray
    outputs: np.ndarray
    angles: np.ndarray


def _numbering(
    template: UnaryTemplate, layout: Layout, angles: np.ndarray, seed: int
) -> _Numbering:
    from ..simulator.givens import orthogonal_matrix  # Loads numba, which is slow.

    inputs = np.arange(layout.in_features)
    outputs = np.arange(layout.out_features)
    signs = np.ones(len(inputs))
    reflect = layout.reflect
    if template.universal:
        rng = np.random.default_rng(seed)
        inputs = rng.permutation(inputs)
        outputs = rng.permutation(outputs)
        signs = rng.choice([-1.0, 1.0], len(inputs))
        renumbered = orthogonal_matrix(layout, angles)[np.ix_(outputs, inputs)] * signs
        found, angles = angles_from_matrix(renumbered, template.layout.name)
        reflect = found.reflect
    signs[0] *= -1 if reflect else 1
    return _Numbering(inputs=inputs, signs=signs, outputs=outputs, angles=angles)


class Directions:
    """Rows as multiples of distinct unit vectors, which are all that a circuit has to load.

    Args:
        rows: Shape (rows, features).

    Attributes:
        units: The unit vectors, distinct up to sign. Rows of zeros have none.
        index: Each row's place among them; −1 for a row of zeros.
        lengths: Each row's signed length.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.lengths = np.hypot.reduce(rows, axis=1, initial=0)
        self.lengths *= np.sign(rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)])
        live = self.lengths != 0
        units = rows[live] / self.lengths[live, None]
        self.index = np.full(len(rows), -1)
        _, firsts, self.index[live] = np.unique(
            units.round(_DISTINCT_DECIMALS) + 0.0, axis=0, return_index=True, return_inverse=True
        )
        self.units = units[firsts]

    def to_rows(self, outputs: np.ndarray) -> np.ndarray:
        """Return a linear map's outputs for the rows, from those for the units on axis −2."""
        zeros = np.zeros((*outputs.shape[:-2], 1, outputs.shape[-1]))
        return np.concatenate([outputs, zeros], axis=-2)[..., self.index, :] * self.lengths[:, None]


class SignedMeasurement:
    """What to run for rows through a layer, under one or more sets of angles, and how to read it.

    Args:
        template: The circuit.
        layout: The layer's own gates.
        angle_sets: The angles to try; the first set is decoded as ``outputs[0]``, and so on.
        rows: The inputs, shape (rows, in_features); rows of zeros then need no circuit, and rows
            that are multiples of each other share one. Or each set's own inputs, shape
            (sets, rows, in_features), whose values then have no bearing on the cost.
        shots: For each row and set of angles, over all its settings.
        mitigate: Whether to subtract the errors that pass post-selection.

    Attributes:
        circuit: The template's ISA circuit.
        num_runs: How often the circuit is run, each time with other ``bindings``.
        shots: The shots of each run.
        acceptance: After ``decode``, each distinct row's share of shots that passed post-selection.

    Raises:
        ValueError: If there are fewer than 4 shots.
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
        self._template = template
        self._layout = layout
        self._angle_sets = angle_sets
        self._mitigate = mitigate
        self._shared = Directions(rows) if rows.ndim == 2 else None
        vectors = self._shared.units if self._shared else rows
        self._vectors = np.broadcast_to(vectors, (len(angle_sets), *vectors.shape[-2:]))
        self._bases = "ZXZYZXZY" if shots >= _AMPLE_SHOTS else "ZXZY"
        self._shape = len(angle_sets), len(self._bases), vectors.shape[-2]
        self._count = math.prod(self._shape)
        self.circuit = template.circuit
        self.shots = shots // len(self._bases)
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
    def bindings(self) -> np.ndarray:
        """The parameter values, a row for each run of the circuit."""
        template = self._template
        if not self._count:
            return np.empty((0, len(template.columns)))
        settings = np.concatenate(
            [
                template.values(
                    basis, vectors[:, numbering.inputs] * numbering.signs, numbering.angles
                )
                for vectors, numberings in zip(self._vectors, self._numberings, strict=True)
                for basis, numbering in zip(self._bases, numberings, strict=True)
            ]
        )
        runs = np.resize(settings, (self.num_runs - 2, template.copies * settings.shape[1]))
        return np.concatenate([runs, PhaseReference(template).values()])[:, template.columns]

    def decode(self, runs: Iterable[np.ndarray]) -> np.ndarray:
        """Return the outputs, shape (angle sets, rows, out_features), from each run's bits.

        Raises:
            ValueError: If no shot of some row passed post-selection.
        """
        outputs = np.zeros((*self._vectors.shape[:2], self._layout.out_features))
        if self._count:
            outputs = self._unit_outputs(tally_runs(runs, self._template, self.num_runs))
        if self._shared:
            return self._shared.to_rows(outputs)
        return outputs * np.linalg.norm(self._vectors, axis=-1, keepdims=True)

    def _by_setting(self, values: np.ndarray) -> np.ndarray:
        """From (runs, copies, …) to (sets, settings, rows, …)."""
        return values.reshape(-1, values.shape[-1])[: self._count].reshape(*self._shape, -1)

    def _by_output(self, values: np.ndarray) -> np.ndarray:
        """As ``_by_setting``, with the qubits back in the order of the layer's outputs."""
        back = np.array(
            [
                [np.argsort(numbering.outputs) for numbering in numberings]
                for numberings in self._numberings
            ]
        )
        return np.take_along_axis(self._by_setting(values), back[:, :, None], axis=-1)

    def _unit_outputs(self, tallies: Tallies) -> np.ndarray:
        squares, square_error = self._squares(tallies)
        linear, linear_error = self._linear(tallies)
        outputs = signed_amplitudes(squares, square_error, linear, linear_error)
        norm = np.linalg.norm(outputs, axis=-1, keepdims=True)
        keeps_length = self._layout.out_features == self._layout.num_qubits
        return outputs / norm.clip(min=1e-12 if keeps_length else 1)

    def _squares(self, tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
        """Estimates of y² from the Z settings, and their standard deviations."""
        in_z = np.array(list(self._bases)) == "Z"
        width = self._layout.num_qubits
        weight_shares = self._by_setting(tallies.weight_shares)[:, in_z]
        kept = weight_shares[..., 1].mean(axis=1)
        self.acceptance = kept[0] if self._shared else kept.mean(axis=0)
        if not kept.all():
            lost = kept.min(axis=0).argmin()
            row = np.argmax(self._shared.index == lost) if self._shared else lost
            raise ValueError(f"No shot of row {row} survived post-selection.")
        floor = error_floor(weight_shares, width).mean(axis=1) * self._mitigate
        level = (floor / width)[..., None]
        clean = (kept - floor)[..., None]
        seen = self._by_output(tallies.unary_shares)[:, in_z].mean(axis=1)
        shot_variance = (seen + 1 / tallies.shots) / (in_z.sum() * tallies.shots)
        return (seen - level) / clean, np.sqrt(shot_variance + (_FLOOR_SPREAD * level) ** 2) / clean

    def _linear(self, tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
        """Estimates of damped y from the X and Y settings, and their standard deviations."""
        bases = np.array(list(self._bases))
        drift, _ = PhaseReference(self._template).decode(tallies.z_means[-2], tallies.z_means[-1])
        drift = self._by_output(np.broadcast_to(drift, (self.num_runs, *drift.shape)))
        share = np.where((bases == "X")[:, None, None], drift.real, drift.imag)[:, bases != "Z"]
        power = np.square(share).sum(axis=1) + 1e-9
        z_means = self._by_output(tallies.z_means)[:, bases != "Z"]
        return (z_means * share).sum(axis=1) / power, (power * tallies.shots) ** -0.5
