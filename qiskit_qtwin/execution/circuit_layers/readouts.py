"""From a circuit's sampled bits to its outputs: expectation values, or probabilities."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from ...linalg.extrapolation import Estimate
from ...linalg.mitigation import parity_means

# Readout errors are undone on the whole distribution, which is 8 MB at this width.
_MOST_CORRECTED_BITS = 20
# An outcome is a 64-bit signed integer.
_MOST_BITS = 63
# The variance of a ±1 outcome is never taken below this, though every shot agreed.
_LEAST_VARIANCE = 0.05


class Readout(Protocol):
    """What to measure, and how to read it.

    Bits become statistics, which noise pulls towards zero, and statistics become outputs.

    Attributes:
        measured: The wire that each classical bit reads.
        rotated: The bits that are not always read in the Z basis.
        bases: The RZ and RY angle of each of those, a row for each basis.
    """

    measured: list[int]
    rotated: list[int]
    bases: np.ndarray

    def statistics(self, bits: np.ndarray, basis: int, flips: np.ndarray | None) -> Estimate:
        """Return what one run says, from its bits and the readout errors to undo, if any."""

    def outputs(self, statistics: np.ndarray, physical: bool) -> np.ndarray:
        """Return the outputs, from a row of the statistics of all bases for each.

        ``physical`` keeps them to what a state could give. That biases a difference of two.
        """


class PauliReadout:
    """Expectation values. The statistics are those of the observables' Pauli strings."""

    def __init__(self, observables: Sequence[SparsePauliOp]) -> None:
        strings = SparsePauliOp.sum([SparsePauliOp(one.paulis) for one in observables]).simplify()
        strings = SparsePauliOp(strings.paulis)
        acting = strings.paulis.x | strings.paulis.z
        self.measured = np.flatnonzero(acting.any(axis=0)).tolist() or [0]
        self.rotated = np.flatnonzero(strings.paulis.x[:, self.measured].any(axis=0)).tolist()
        self._supports = []
        bases = []
        labels = []
        for group in strings.group_commuting(qubit_wise=True):
            x, z = group.paulis.x[:, self.measured], group.paulis.z[:, self.measured]
            quarter_turns = np.stack([(x & z).any(axis=0), x.any(axis=0)], axis=1)
            bases.append(-math.pi / 2 * quarter_turns[self.rotated].ravel())
            self._supports.append(x | z)
            labels += group.paulis.to_labels()
        self.bases = np.array(bases)
        self._identity = ~np.concatenate(self._supports).any(axis=1)
        rows = {label: row for row, label in enumerate(labels)}
        self._coefficients = np.zeros((len(rows), len(observables)))
        for output, observable in enumerate(observables):
            for label, coefficient in observable.to_list():
                self._coefficients[rows[label], output] += coefficient.real

    def statistics(self, bits: np.ndarray, basis: int, flips: np.ndarray | None) -> Estimate:
        """Return the mean of each string of one basis, but for the identity."""
        supports = self._supports[basis]
        supports = supports[supports.any(axis=1)]
        if not len(supports):
            return Estimate(np.empty(0), np.empty(0))
        mean = parity_means(bits, supports, flips)
        gain = 1.0 if flips is None else np.exp(supports @ -np.log1p(-flips.sum(axis=1)))
        return Estimate(mean, (gain**2 - mean**2).clip(min=_LEAST_VARIANCE) / len(bits))

    def outputs(self, statistics: np.ndarray, physical: bool) -> np.ndarray:
        """Return the observables' values, shape (rows, observables)."""
        means = statistics.clip(-1, 1) if physical else statistics
        constant = self._coefficients[self._identity].sum(axis=0)
        return means @ self._coefficients[~self._identity] + constant


class ProbabilityReadout:
    """Probabilities. The statistics are their distances from those of a fully mixed state.

    Args:
        wires: The wire that each bit of an outcome reads.
        output_index: Maps an array of outcomes to the outputs that they count towards.
        num_outputs: The number of probabilities.

    Raises:
        ValueError: If an outcome has too many bits.
    """

    def __init__(
        self,
        wires: Sequence[int],
        output_index: Callable[[np.ndarray], np.ndarray],
        num_outputs: int,
    ) -> None:
        if len(wires) > _MOST_BITS:
            raise ValueError(f"Expected outcomes of at most {_MOST_BITS} bits, got {len(wires)}.")
        self.measured = list(dict.fromkeys(wires))
        self.rotated: list[int] = []
        self.bases = np.empty((1, 0))
        self._output_index = output_index
        self._num_outputs = num_outputs
        self._place_values = np.zeros(len(self.measured), np.int64)
        for place, wire in enumerate(wires):
            self._place_values[self.measured.index(wire)] += 1 << place
        self.correctable = len(self.measured) <= _MOST_CORRECTED_BITS
        self._mixed = np.zeros(num_outputs)
        if self.correctable:
            outcomes = np.zeros(1, np.int64)
            for value in self._place_values:
                outcomes = np.concatenate([outcomes, outcomes + value])
            self._index = output_index(outcomes)
            self._mixed = np.bincount(self._index, minlength=num_outputs) / len(outcomes)

    def statistics(self, bits: np.ndarray, basis: int, flips: np.ndarray | None) -> Estimate:
        """Return each output's share of the shots, less its share in a fully mixed state."""
        if flips is None:
            outcomes, counts = np.unique(bits @ self._place_values, return_counts=True)
            totals = np.bincount(self._output_index(outcomes), counts, self._num_outputs)
        else:
            totals = np.bincount(self._index, _corrected_counts(bits, flips), self._num_outputs)
        shares = totals / len(bits)
        # Halfway to the mixed state, since an output that no shot reached is not certain.
        smoothed = (shares.clip(0, 1) + self._mixed) / 2
        variance = (smoothed * (1 - smoothed)).clip(min=1 / len(bits)) / len(bits)
        return Estimate(shares - self._mixed, variance)

    def outputs(self, statistics: np.ndarray, physical: bool) -> np.ndarray:
        """Return the probabilities, shape (rows, outputs)."""
        shares = statistics + self._mixed
        if not (physical and self.correctable):
            return shares
        possible = self._mixed > 0
        nearest = np.zeros_like(shares)
        nearest[:, possible] = _nearest_distributions(shares[:, possible])
        return nearest


def _corrected_counts(bits: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """Return the count of every outcome, with each bit's confusion matrix inverted."""
    width = bits.shape[1]
    counts: np.ndarray = np.bincount(bits @ (1 << np.arange(width)), minlength=1 << width)
    for bit, (up, down) in enumerate(flips):
        inverse = np.linalg.inv([[1 - up, down], [up, 1 - down]])
        counts = inverse @ counts.reshape(-1, 2, 1 << bit)
    return counts.ravel()


def _nearest_distributions(shares: np.ndarray) -> np.ndarray:
    """Return each row's Euclidean projection on the probability simplex."""
    descending = -np.sort(-shares, axis=1)
    levels = (descending.cumsum(axis=1) - 1) / np.arange(1, shares.shape[1] + 1)
    return (shares - levels.max(axis=1, keepdims=True)).clip(min=0)
