"""Error mitigation on measured bits. ``bits`` has shape (…, shots, qubits), qubit j in column j.

``flips`` has shape (qubits, 2): the probability of misreading a 0, and of misreading a 1.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .subspace import basis_index

# No more than this share of the kept shots is ever put down to errors.
_LARGEST_FLOOR = 0.8
# A qubit's two misreading probabilities sum to 1 for a coin; this near it, undoing them fails.
_MOST_FLIPS = 0.95
# Up to this many bits, shots are counted by outcome; single precision holds the index exactly.
_MOST_TABULATED_BITS = 16
# The prior on the damping counts as this many variances of the linear estimate.
_DAMPING_PRIOR_WEIGHT = 10


def readout_flips(zeros: np.ndarray, ones: np.ndarray) -> np.ndarray:
    """Return each qubit's probabilities of misreading a 0 and a 1, shape (qubits, 2).

    Args:
        zeros: The bits of a circuit that prepared all 0, shape (shots, qubits).
        ones: Those of one that prepared all 1.

    Raises:
        ValueError: If a qubit's readout is no better than a coin.
    """
    flips = np.stack([zeros.mean(axis=0), 1 - ones.mean(axis=0)], axis=1)
    if (useless := flips.sum(axis=1) > _MOST_FLIPS).any():
        raise ValueError(f"The readout of bit {useless.argmax()} does not tell 0 from 1.")
    return flips


def _unbiased_bits(bits: np.ndarray, flips: np.ndarray | None) -> np.ndarray:
    """For each bit, a number whose mean is its true value. Products of them are unbiased too."""
    return bits * 1.0 if flips is None else (bits - flips[:, 0]) / (1 - flips.sum(axis=1))


def _mean_over_shots(statistic: Callable[[np.ndarray], np.ndarray], bits: np.ndarray) -> np.ndarray:
    """``statistic`` maps rows of bits to rows of numbers; for few bits, once for each outcome."""
    shots, width = bits.shape[-2:]
    runs = bits.reshape(-1, shots, width)
    if width > _MOST_TABULATED_BITS or 1 << width > shots:
        means = np.array([statistic(run).mean(axis=0) for run in runs])
    else:
        places = np.float32(2) ** np.arange(width, dtype=np.float32)
        values = statistic(np.arange(1 << width)[:, None] >> np.arange(width) & 1 == 1) / shots
        counts = (np.bincount((run @ places).astype(int), minlength=len(values)) for run in runs)
        means = np.array([count @ values for count in counts])
    return means.reshape(*bits.shape[:-2], -1)


def parity_means(bits: np.ndarray, supports: np.ndarray, flips: np.ndarray | None) -> np.ndarray:
    """Return ⟨Z…Z⟩ on several sets of qubits.

    Args:
        bits: Shape (…, shots, qubits).
        supports: Booleans that mark each set's qubits, shape (sets, qubits).
        flips: The readout errors to undo, if any.

    Returns:
        Shape (…, sets).
    """

    def parities(outcomes: np.ndarray) -> np.ndarray:
        signs = 1 - 2 * _unbiased_bits(outcomes, flips)
        return np.stack([signs[:, row].prod(axis=-1) for row in supports], axis=-1)

    return _mean_over_shots(parities, bits)


def _tallies(flips: np.ndarray | None, outcomes: np.ndarray) -> np.ndarray:
    """Return what each outcome adds to the two results of ``unary_tallies``, side by side."""
    if flips is None:
        weights = outcomes.sum(axis=-1, keepdims=True, dtype=np.int32)
        return np.hstack([outcomes & (weights == 1), weights == np.arange(4)])
    one = _unbiased_bits(outcomes, flips)
    zero = np.where(one == 1, 1e-30, 1 - one)
    # The coefficients of Π (zero + t·one), one qubit at a time.
    powers = np.zeros((4, len(outcomes)))
    powers[0] = 1
    for qubit in range(outcomes.shape[1]):
        powers[1:] = powers[1:] * zero[:, qubit] + powers[:-1] * one[:, qubit]
        powers[0] *= zero[:, qubit]
    return np.hstack([powers[0][:, None] * one / zero, powers.T])


def unary_tallies(
    bits: np.ndarray, flips: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of shots that excite only qubit j, and the shares of Hamming weight 0 to 3.

    Args:
        bits: Shape (…, shots, qubits).
        flips: The readout errors to undo, if any.

    Returns:
        Shapes (…, qubits) and (…, 4).
    """
    means = _mean_over_shots(partial(_tallies, flips), bits)
    return means[..., :-4], means[..., -4:]


def error_floor(weight_shares: np.ndarray, num_qubits: int) -> np.ndarray:
    """Return the share of all shots that pass post-selection although an error scrambled them.

    It follows from the rejected shots. A depolarised gate holds the excitation with probability
    w = 2/n: it then scrambles a share 3w/4 within weight 1, and sends (1 − w)/4 to weight 3.
    Two separate flips end in weight 1 or 3 in the ratio 3n − 2 to (n − 1)(n − 2), and how often
    they happen follows from the single flips in weights 0 and 2.

    Args:
        weight_shares: The shares of Hamming weight 0 to 3, shape (…, 4).
        num_qubits: The number n of measured qubits.

    Returns:
        Shape (…).
    """
    n = num_qubits
    empty, kept, double, triple = np.moveaxis(weight_shares.clip(min=0), -1, 0)
    if n < 3:
        return np.zeros_like(kept)
    two_flips = (empty + double) ** 2 / (2 * kept.clip(min=1e-12))
    by_flips = np.minimum(triple, two_flips * (n - 1) * (n - 2) / n**2)
    floor = (triple - by_flips) * 6 / (n - 2) + by_flips * (3 * n - 2) / ((n - 1) * (n - 2))
    return np.minimum(floor, _LARGEST_FLOOR * kept)


def weight_probabilities(
    bits: np.ndarray, weight: int, *, subtract_floor: bool = True
) -> tuple[np.ndarray, float]:
    """Return the probability of each state of one Hamming weight, among the shots of that weight.

    Args:
        bits: One run, shape (shots, qubits).
        weight: The number of ones to keep.
        subtract_floor: Whether to remove the errors that land back in this weight. Each of its
            states is taken to get as many as a state that has two ones more or fewer.

    Returns:
        The probabilities in the order of ``subspace_basis``, and the share of shots that were kept.

    Raises:
        ValueError: If no shot has the weight.
    """
    width = bits.shape[1]
    weights = bits.sum(axis=1)
    if not len(kept := bits[weights == weight]):
        raise ValueError(f"No shot of a row has Hamming weight {weight}; it needs more shots.")
    states = basis_index(kept.nonzero()[1].reshape(-1, weight))
    counts = np.bincount(states, minlength=math.comb(width, weight)).astype(float)
    if subtract_floor:
        strays = np.count_nonzero(np.abs(weights - weight) == 2)
        places = sum(math.comb(width, other) for other in (weight - 2, weight + 2) if other >= 0)
        level = min(strays / max(places, 1), _LARGEST_FLOOR * counts.mean())
        counts = (counts - level).clip(min=0)
    return counts / counts.sum(), len(kept) / len(bits)


def signed_amplitudes(
    squares: np.ndarray, square_error: np.ndarray, linear: np.ndarray, linear_error: np.ndarray
) -> np.ndarray:
    """Return the best estimate of y from estimates of y², and of ηy for an unknown damping η.

    Squares pin down the large entries. The linear estimate gives the signs, and the entries so
    small that their squares drown in noise.

    Args:
        squares: Estimates of y², shape (…, outputs), as are the other arguments and the result.
        square_error: Their standard deviations.
        linear: Estimates of ηy.
        linear_error: Their standard deviations.
    """
    sizes = np.sqrt(squares.clip(min=0))
    size_variance = square_error**2 / (4 * np.maximum(squares, square_error))
    # Shrunk towards ½, in case the outputs are too small to show it.
    prior = _DAMPING_PRIOR_WEIGHT * np.median(linear_error, axis=-1) ** 2
    damping = ((np.abs(linear) * sizes).sum(-1) + prior / 2) / ((sizes**2).sum(-1) + prior)
    guess = linear / damping[..., None]
    guess_variance = (linear_error / damping[..., None]) ** 2
    variance = size_variance + guess_variance
    signed = sizes * np.tanh(sizes * guess / variance)
    return (signed * guess_variance + guess * size_variance) / variance
