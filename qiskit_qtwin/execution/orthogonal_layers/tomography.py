"""Measuring the orthogonal matrices of many small circuits, side by side on a device.

Each matrix is probed with one input for each of its columns, in a few runs of one copy: the input
in X and in Y, which give the signs, and other inputs in Z, which give post-selected squares.
The inputs are spread over all qubits, so that small entries show in large counts rather than
drowning in errors. Each probe also renumbers and negates the outputs at random, which turns the
bias of a bad qubit into noise that averages out.
"""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.linalg import hadamard
from scipy.stats import ortho_group

from ...linalg.decomposition import brick_angles
from ...linalg.mitigation import error_floor
from ...linalg.tomography import Readings, fit_orthogonal
from ...transpiler.tallies import PhaseReference, Tallies, tally_runs
from ...transpiler.unary import UnaryTemplate

MIN_SHOTS_PER_QUBIT = 64
"""With fewer than n times this for a column, signs begin to go wrong."""
# From three times the least, the signs are safe with a smaller share of the shots.
_AMPLE_SHOTS_PER_QUBIT = 3 * MIN_SHOTS_PER_QUBIT
# Enough to find each qubit's phase to a tenth of a radian.
_REFERENCE_SHOTS = 2000
# The least ratio of signal to shot noise in an X and Y reading: on average, and on any one qubit.
_LEAST_MEAN_SIGNAL = 1.5
_LEAST_SIGNAL = 0.75


class MatrixMeasurement:
    """What to run to measure a stack of n × n circuits, and how to read it.

    Args:
        template: A square brick of n qubits, which can run any of them.
        matrices: What each circuit should do, shape (count, n, n). They are compiled to the brick's
            angles, and play no part in decoding.
        shots: For each column of each matrix, over all its runs.
        mitigate: Whether to subtract the errors that pass post-selection.

    Attributes:
        circuit: The template's ISA circuit.
        num_runs: How often the circuit is run, each time with other ``bindings``.
        shots: The shots of each run.
        acceptance: After ``decode``, each matrix's share of shots that passed post-selection.

    Raises:
        ValueError: If there are too few shots.
    """

    def __init__(
        self, template: UnaryTemplate, matrices: np.ndarray, shots: int, mitigate: bool = True
    ) -> None:
        self._count, self._size, _ = matrices.shape
        if shots < (least := MIN_SHOTS_PER_QUBIT * self._size):
            raise ValueError(
                f"The matrix of {self._size} qubits needs at least {least} shots for each column, "
                f"got {shots}."
            )
        self._template = template
        self._matrices = matrices
        self._mitigate = mitigate
        self._bases = "XYZZZZ" if shots >= _AMPLE_SHOTS_PER_QUBIT * self._size else "XYZZ"
        self.circuit = template.circuit
        self.shots = shots // len(self._bases)
        self._probe_runs = len(self._bases) * math.ceil(self._count * self._size / template.copies)
        self._references = math.ceil(_REFERENCE_SHOTS / self.shots) if self._count else 0
        self.num_runs = self._probe_runs + 2 * self._references
        self.acceptance = np.empty(0)

    @cached_property
    def _design(self) -> tuple[np.ndarray, np.ndarray]:
        """The inputs, shape (runs, count, probes, n); each probe's signed output permutation."""
        rng = np.random.default_rng(0)  # A rerun must ask for the same circuits.
        count = self._count
        size = self._size
        stack = len(self._bases), count
        if size.bit_count() == 1:
            inputs = hadamard(size) / math.sqrt(size) * rng.choice([-1, 1], (*stack, 1, size))
        else:
            inputs = ortho_group.rvs(size, math.prod(stack), rng).reshape(*stack, size, size)
        inputs[1] = inputs[0]
        order = rng.permuted(np.broadcast_to(np.arange(size), (count, size, size)), axis=-1)
        return inputs, np.eye(size, dtype=np.int8)[order] * rng.choice([-1, 1], (*order.shape, 1))

    @cached_property
    def bindings(self) -> np.ndarray:
        """The parameter values, a row for each run of the circuit."""
        template = self._template
        size = self._size
        inputs, permutations = self._design
        renumbered = permutations @ self._matrices[:, None]
        angles, reflects = brick_angles(renumbered.reshape(-1, size, size))
        loaded = inputs.reshape(len(self._bases), -1, size).copy()
        loaded[:, reflects, 0] *= -1
        probes = np.stack(
            [
                template.values(basis, vectors, angles)
                for basis, vectors in zip(self._bases, loaded, strict=True)
            ],
            axis=1,
        )
        # Copies that the last probes leave free repeat the first ones.
        filled = np.resize(
            probes, (self._probe_runs // len(self._bases), template.copies, *probes.shape[1:])
        )
        runs = filled.swapaxes(1, 2).reshape(self._probe_runs, -1)
        references = np.tile(PhaseReference(template).values(), (self._references, 1))
        return np.concatenate([runs, references])[:, template.columns]

    def decode(self, runs: Iterable[np.ndarray]) -> np.ndarray:
        """Return the measured matrices, shape (count, n, n), from each run's (shots, bits).

        Raises:
            ValueError: If noise has left too little signal to tell the signs.
        """
        if not self._count:
            return np.empty((0, self._size, self._size))
        tallies = tally_runs(runs, self._template, self.num_runs)
        squares, background = self._squares(tallies)
        return fit_orthogonal(self._linear(tallies), squares, background)

    def _by_probe(self, values: np.ndarray) -> np.ndarray:
        """From (runs, copies, …) to (the probe's runs, count, probes, …)."""
        grouped = values[: self._probe_runs].reshape(-1, len(self._bases), *values.shape[1:])
        probes = grouped.swapaxes(0, 1).reshape(len(self._bases), -1, values.shape[-1])
        return probes[:, : self._count * self._size].reshape(
            len(self._bases), self._count, self._size, -1
        )

    def _linear(self, tallies: Tallies) -> Readings:
        inputs, permutations = self._design
        references = tallies.z_means[self._probe_runs :]
        drift, damping = PhaseReference(self._template).decode(
            in_x=references[0::2].mean(axis=0), in_y=references[1::2].mean(axis=0)
        )
        signal = damping * math.sqrt(tallies.shots / self._size)
        if signal.mean() < _LEAST_MEAN_SIGNAL or signal.min() < _LEAST_SIGNAL:
            raise ValueError(
                f"Noise has drowned the signs of a measured matrix: the worst qubit keeps "
                f"{damping.min():.0%} of its signal, and the mean is {damping.mean():.0%}. Use "
                "more shots, fewer copies or a smaller piece_qubits."
            )
        in_x = self._by_probe(tallies.z_means * drift.real)[0]
        in_y = self._by_probe(tallies.z_means * drift.imag)[1]
        values = np.vecmat(in_x + in_y, permutations)
        shots = np.full((self._count, self._size, 1), tallies.shots)
        return Readings(inputs=inputs[0], values=values, shots=shots)

    def _squares(self, tallies: Tallies) -> tuple[Readings, np.ndarray]:
        inputs, permutations = self._design
        unary_shares = np.vecmat(self._by_probe(tallies.unary_shares)[2:], np.abs(permutations))
        self.acceptance = unary_shares.sum(axis=-1).mean(axis=(0, 2))

        # One run has too few rejected shots to show the floor, so each copy's runs are pooled.
        in_z = np.resize([basis == "Z" for basis in self._bases], self._probe_runs)
        pooled = tallies.weight_shares[: self._probe_runs][in_z].mean(axis=0)
        by_copy = error_floor(pooled, self._size) / pooled[:, 1].clip(min=1e-12)
        scrambled = np.resize(by_copy, (self._count, self._size, 1))
        subtracted = scrambled * self._mitigate

        kept = unary_shares.sum(axis=-1, keepdims=True).clip(min=0.1 / tallies.shots)
        values = (unary_shares / kept - subtracted / self._size) / (1 - subtracted)
        readings = Readings(
            inputs=np.hstack(list(inputs[2:])),
            values=np.hstack(list(values)),
            shots=np.hstack(list(kept * (1 - scrambled) * tallies.shots)),
        )
        return readings, np.tile(
            scrambled / (1 - scrambled) / self._size, (1, len(unary_shares), 1)
        )
