"""The basis states of one Hamming weight, in the order of their index in a statevector."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .loaders import tree_angles
from .spd import real_array

MAX_DIMENSION = 1 << 24
"""Enough for 26 qubits at half filling."""
_MAX_INDEX_BYTES = 4 << 30


def subspace_dimension(num_qubits: int, weight: int) -> int:
    """Return C(n, k), the number of basis states of n qubits with exactly k ones.

    Raises:
        ValueError: If the weight is impossible or the subspace is too large to simulate.
    """
    if not 1 <= weight <= num_qubits:
        raise ValueError(f"Expected a Hamming weight from 1 to {num_qubits}, got {weight}.")
    # Past 32 the answer is huge, and so slow to compute, whatever the number of qubits.
    if math.comb(num_qubits, min(weight, num_qubits - weight, 32)) > MAX_DIMENSION:
        raise ValueError(
            f"The subspace of weight {weight} on {num_qubits} qubits is too large: "
            f"the limit is {MAX_DIMENSION:,} amplitudes."
        )
    return math.comb(num_qubits, weight)


def _subsets(size: int, count: int) -> np.ndarray:
    """Rows of ``count`` rising numbers below ``size``, ordered by their largest ones first."""
    rows = np.zeros((1, 0), np.int32)
    for place in range(count):
        tops = np.arange(place, size - count + place + 1)
        counts = np.array([math.comb(top, place) for top in tops])
        earlier = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        rows = np.c_[rows[earlier], np.repeat(tops, counts).astype(np.int32)]
    return rows


def subspace_basis(num_qubits: int, weight: int) -> np.ndarray:
    """Return the basis states of one Hamming weight, in the order of their statevector indices.

    Args:
        num_qubits: The number n of qubits.
        weight: The number k of ones in each state.

    Returns:
        The excited qubits of each state, in rising order, shape (C(n, k), k).

    Raises:
        ValueError: If the weight is impossible, or there are over 2²⁴ states.

    Examples:
        >>> subspace_basis(3, 2).tolist()
        [[0, 1], [0, 2], [1, 2]]
    """
    subspace_dimension(num_qubits, weight)
    return _subsets(num_qubits, weight)


def basis_index(excited: np.ndarray) -> np.ndarray:
    """Return the place in ``subspace_basis`` of each row of rising qubit numbers."""
    index = np.zeros(len(excited), np.int64)
    for place, qubits in enumerate(excited.T):
        counts = [math.comb(qubit, place + 1) for qubit in range(qubits.max(initial=0) + 1)]
        index += np.array(counts)[qubits]
    return index


def coupled_states(num_qubits: int, weight: int, pairs: np.ndarray) -> np.ndarray:
    """For each pair (a, b), the states with a but not b, beside those with b in place of a.

    Returns:
        Indices into the basis, shape (pairs, C(n − 2, k − 1), 2).

    Raises:
        ValueError: If they would take more than 4 GiB.
    """
    count = math.comb(max(num_qubits - 2, 0), weight - 1)
    if (size := 8 * count * len(pairs)) > _MAX_INDEX_BYTES:
        raise ValueError(
            f"The subspace is too large for this layout: its index takes {size >> 30} GiB, "
            f"and the limit is {_MAX_INDEX_BYTES >> 30}."
        )
    basis = subspace_basis(num_qubits, weight)
    order = np.argsort(basis, axis=None, kind="stable") // weight
    holding = order.astype(np.int32).reshape(num_qubits, -1)
    coupled = np.empty((len(pairs), count, 2), np.int32)
    # Moving an excitation from a to b keeps the order of the states, so the two lists line up.
    for index, (a, b) in enumerate(pairs):
        coupled[index, :, 0] = np.setdiff1d(holding[a], holding[b], assume_unique=True)
        coupled[index, :, 1] = np.setdiff1d(holding[b], holding[a], assume_unique=True)
    return coupled


@lru_cache(maxsize=64)
def revolving_door(num_qubits: int, weight: int) -> tuple[tuple[int, ...], ...]:
    """Return every basis state, in an order in which one excitation moves at each step."""
    if weight == 0:
        return ((),)
    return tuple(
        (*rest, top)
        for top in range(weight - 1, num_qubits)
        for rest in reversed(revolving_door(top, weight - 1))
    )


def hamming_loader_angles(vector: ArrayLike, num_qubits: int, weight: int) -> np.ndarray:
    """Return the parameter values of ``hamming_loader`` that prepare vector/‖vector‖.

    Args:
        vector: Amplitudes in the order of ``subspace_basis``, shape (…, C(n, k)).
        num_qubits: The number n of qubits.
        weight: The Hamming weight k, the number of ones in each basis state.

    Returns:
        Angles in radians, shape (…, C(n, k) − 1).

    Raises:
        ValueError: If the last axis does not have C(n, k) finite entries.
    """
    vector = real_array(vector, "amplitudes")
    dimension = subspace_dimension(num_qubits, weight)
    if vector.shape[-1] != dimension:
        raise ValueError(f"Expected {dimension} amplitudes, got {vector.shape[-1]}.")
    path = basis_index(np.array(revolving_door(num_qubits, weight))).tolist()
    return tree_angles(vector, list(pairwise(path)))
