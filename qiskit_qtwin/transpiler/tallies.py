"""What is kept of the shots of a circuit of packed copies, and the phases its qubits drift by."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..linalg.mitigation import unary_tallies
from .unary import UnaryTemplate

_BITS_AT_ONCE = 1 << 22
# A qubit with little amplitude in the reference leans this much on the phase of the others.
_SHARED_PHASE = 0.2


@dataclass(frozen=True)
class Tallies:
    """Means over the shots. Each array has the shape (runs, copies, …).

    Attributes:
        z_means: ⟨Z⟩ of each qubit.
        unary_shares: For each qubit, the share of shots that excite only it.
        weight_shares: The shares of Hamming weight 0 to 3.
        shots: The shots of each run.
    """

    z_means: np.ndarray
    unary_shares: np.ndarray
    weight_shares: np.ndarray
    shots: int


def _stacked(runs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    batch: list[np.ndarray] = []
    for bits in runs:
        if batch and (bits.shape != batch[0].shape or len(batch) * bits.size > _BITS_AT_ONCE):
            yield np.stack(batch)
            batch = []
        batch.append(bits)
    if batch:
        yield np.stack(batch)


def tally_runs(runs: Iterable[np.ndarray], template: UnaryTemplate, num_runs: int) -> Tallies:
    """Return the tallies of each copy in each run.

    Args:
        runs: The bits of each run of the template's circuit, shape (shots, bits).
        template: The circuit.
        num_runs: How many runs there must be; at least 1.

    Raises:
        ValueError: If there are more or fewer.
    """
    z_means, unary_shares, weight_shares = [], [], []
    shots = 0
    for bits in _stacked(runs):
        count, shots, _ = bits.shape
        ones = np.ones(shots, np.float32) @ bits
        z_means.append(1 - 2 * ones.reshape(count, template.copies, -1).astype(float) / shots)
        by_copy = bits.reshape(count, shots, template.copies, -1).swapaxes(1, 2)
        excited, weights = unary_tallies(by_copy)
        unary_shares.append(excited)
        weight_shares.append(weights)
    if (given := sum(map(len, z_means))) != num_runs:
        raise ValueError(f"Expected the results of {num_runs} runs, got {given}.")
    return Tallies(
        z_means=np.concatenate(z_means),
        unary_shares=np.concatenate(unary_shares),
        weight_shares=np.concatenate(weight_shares),
        shots=shots,
    )


class PhaseReference:
    """An X and a Y run with a known output, which owes nothing to any layer's angles.

    Args:
        template: The circuit that they run on.
    """

    def __init__(self, template: UnaryTemplate) -> None:
        self._template = template
        layout = template.layout
        self._vector = np.full((1, layout.in_features), layout.in_features**-0.5)
        # A widening layer must turn, or some outputs would stay empty.
        self._angles = np.full(layout.num_gates, 1.0 * (layout.in_features < layout.out_features))

    def values(self) -> np.ndarray:
        """Return the joined values of all copies, for the X run and then for the Y run."""
        template = self._template
        one_copy = [template.values(basis, self._vector, self._angles) for basis in "XY"]
        return np.tile(np.concatenate(one_copy), template.copies)

    def decode(self, in_x: np.ndarray, in_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return exp(iφ) for the phase φ that each output drifts by, and its share of signal left.

        Args:
            in_x: ⟨Z⟩ in the X run, shape (copies, qubits).
            in_y: Those of the Y run.

        Returns:
            Two arrays of shape (copies, outputs).
        """
        from ..simulator.givens import orthogonal_matrix  # Loads numba, which is slow.

        output = orthogonal_matrix(self._template.layout, self._angles) @ self._vector[0]
        seen = (in_x + 1j * in_y)[:, : len(output)] * output
        phases = np.angle(seen + _SHARED_PHASE * seen.mean(axis=1, keepdims=True))
        return np.exp(1j * phases), np.abs(seen) / np.square(output).clip(min=1e-12)
