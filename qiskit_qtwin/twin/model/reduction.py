"""The linear algebra around the network: scaling, ridge regression and POD.

The proper orthogonal decomposition (POD) of a set of fields is their principal components.
"""

import numpy as np
from sklearn.utils.extmath import randomized_svd

# For each quantity. A few sensors cannot tell more modes apart.
MAX_MODES = 128
# Whitening amplifies no direction over 100-fold: the weaker ones hold rounding, not loads.
LEAST_VARIANCE = 1e-4
# A spread or singular value under this share of its scale is the rounding of double precision.
_CONSTANT = 1e-12
_RANK_TOLERANCE = 1e-10
# For each case: four to a decade, from no effect at all to a fit of nearly zero.
_PENALTIES = np.logspace(-16, 3, 77)
# With as many inputs as cases, generalised cross-validation is 0/0 near interpolation.
_LEAST_FREEDOM = 1e-3
# Rows that correlate less than this with their neighbours count as independent. Closer ones count
# as repeats only up to a point, since a log's rare events do not repeat.
_LEAST_CORRELATION = 0.5
_MOST_REPEATS = 8


def centre_and_gain(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and 1/σ. The gain of a constant column is 0, so it is ignored."""
    mean = values.mean(axis=0)
    spread = values.std(axis=0)
    varies = spread > _CONSTANT * np.abs(mean)
    return mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def whitening(standardised: np.ndarray) -> np.ndarray:
    """Return the symmetric map that decorrelates the columns."""
    values, vectors = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    return vectors / np.sqrt(values.clip(min=LEAST_VARIANCE)) @ vectors.T


def ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the coefficients for centred data, and their penalty.

    The penalty is chosen by generalised cross-validation, which passes over the targets once.
    scikit-learn's ``RidgeCV`` does so for each penalty, and takes minutes on a large field.
    """
    left, singular, right = np.linalg.svd(inputs, full_matrices=False)
    rank = np.count_nonzero(singular > _RANK_TOLERANCE * singular[0])
    singular = singular[:rank]
    projected = left[:, :rank].T @ targets
    energy = np.square(projected).sum(axis=1)
    unexplained = max(np.einsum("ij,ij", targets, targets) - energy.sum(), 0)
    penalties = len(inputs) * _PENALTIES[:, None]
    shrinkage = penalties / (singular**2 + penalties)
    freedom = len(inputs) - 1 - rank + shrinkage.sum(axis=1)
    scores = (unexplained + shrinkage**2 @ energy) / np.maximum(freedom, _LEAST_FREEDOM) ** 2
    penalty = float(penalties[np.where(freedom > _LEAST_FREEDOM, scores, np.inf).argmin(), 0])
    return right[:rank].T * (singular / (singular**2 + penalty)) @ projected, penalty


def rows_per_case(inputs: np.ndarray, residuals: np.ndarray) -> int:
    """Return how many neighbouring rows say about as much as one independent case.

    A fast logger repeats itself, in its readings and in what a linear fit leaves of its outputs.
    For a correlation r between neighbours, the count is (1 + r) / (1 − r).
    """
    correlation = min(
        np.vdot(rows[1:], rows[:-1]) / (np.vdot(rows, rows) or 1) for rows in (inputs, residuals)
    )
    if correlation < _LEAST_CORRELATION:
        return 1
    return round((1 + correlation) / max(1 - correlation, (1 + correlation) / _MOST_REPEATS))


def pod_modes(centred: np.ndarray, *, lost: float) -> np.ndarray:
    """Return orthonormal rows that hold all but the share ``lost`` of the energy; at least one."""
    count = min(MAX_MODES, len(centred), centred.shape[1])
    _, singular, modes = randomized_svd(centred, count, n_iter=2, random_state=0)
    tail = np.cumsum(singular[::-1] ** 2)[::-1]
    modes[:, ~centred.any(axis=0)] = 0  # So that a fixed node stays exactly still.
    return modes[: max(np.count_nonzero(tail > lost * tail[0]), 1)]
