"""The linear algebra around the network: scaling, ridge regression and POD."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

MAX_MODES = 128
# Whitening amplifies no direction over 100-fold: the weaker ones hold rounding, not loads.
LEAST_VARIANCE = 1e-4


def centre_and_gain(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and 1/σ. The gain of a constant column is 0, so it is ignored."""
    mean, spread = values.mean(axis=0), values.std(axis=0)
    varies = spread > 1e-12 * np.abs(mean)
    return mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def whitening(standardised: np.ndarray) -> np.ndarray:
    """The symmetric map that decorrelates the columns, amplifying no direction over 100-fold."""
    values, vectors = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    return vectors / np.sqrt(values.clip(min=LEAST_VARIANCE)) @ vectors.T


def ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """Coefficients for centred data, and their penalty, chosen by generalised cross-validation."""
    left, singular, right = np.linalg.svd(inputs, full_matrices=False)
    rank = np.count_nonzero(singular > 1e-10 * singular[0])
    left, singular, right = left[:, :rank], singular[:rank], right[:rank]
    projected = left.T @ targets
    energy = np.square(projected).sum(axis=1)
    unexplained = max(np.einsum("ij,ij", targets, targets) - energy.sum(), 0)
    penalties = len(inputs) * np.logspace(-16, 3, 77)[:, None]
    lost = penalties / (singular**2 + penalties)
    freedom = len(inputs) - 1 - rank + lost.sum(axis=1)
    # With as many inputs as cases, the criterion is 0/0 near interpolation.
    scores = (unexplained + lost**2 @ energy) / np.maximum(freedom, 1e-9) ** 2
    penalty = float(penalties[np.where(freedom > 1e-3, scores, np.inf).argmin(), 0])
    return right.T * (singular / (singular**2 + penalty)) @ projected, penalty


def rows_per_case(inputs: np.ndarray, residuals: np.ndarray) -> int:
    """How many neighbouring rows say about as much as one independent case, from 1 to 8.

    A fast logger repeats itself, in its readings and in what a linear fit leaves of its outputs.
    """
    likeness = min(np.vdot(v[1:], v[:-1]) / (np.vdot(v, v) or 1) for v in (inputs, residuals))
    return 1 if likeness < 0.5 else min(round((1 + likeness) / max(1 - likeness, 1e-9)), 8)


def pod_modes(centred: np.ndarray, *, lost: float) -> np.ndarray:
    """Orthonormal rows that hold all but the share ``lost`` of the energy; at least one."""
    _, singular, modes = randomized_svd(
        centred, min(MAX_MODES, *centred.shape), n_iter=2, random_state=0
    )
    tail = np.cumsum(singular[::-1] ** 2)[::-1]
    modes[:, ~centred.any(axis=0)] = 0  # So that a fixed node stays exactly still.
    return modes[: max(np.count_nonzero(tail > lost * tail[0]), 1)]
