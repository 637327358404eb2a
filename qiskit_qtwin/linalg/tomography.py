"""The orthogonal matrices that best explain measured amplitudes and their squares."""

from dataclasses import dataclass

import numpy as np

# The squares tell nothing of signs, so the first steps trust them only where they are large.
_SIZES_IN_DOUBT = (4.0, 1.0, 0.25, 0.0, 0.0)


@dataclass(frozen=True)
class Readings:
    """What was measured of y = Mx, for each of a stack of n × n matrices M.

    Attributes:
        inputs: The unit vectors x, shape (matrices, readings, n).
        values: Estimates of y, or of y², in the same shape.
        shots: How many shots each reading is worth, shape (matrices, readings, 1).
    """

    inputs: np.ndarray
    values: np.ndarray
    shots: np.ndarray


def nearest_orthogonal(matrices: np.ndarray) -> np.ndarray:
    """Return the orthogonal factor UVᵀ of each matrix UΣVᵀ, the nearest in the Frobenius norm."""
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    return left @ right


def fit_orthogonal(linear: Readings, squares: Readings, background: np.ndarray) -> np.ndarray:
    """Return the orthogonal matrices that fit both kinds of reading, by weighted least squares.

    The linear readings give the signs and a first estimate. Gauss-Newton steps on the orthogonal
    group then bring in the squares, which are up to four times as precise for a shot.

    Args:
        linear: Estimates of ηy for an unknown damping η, each of variance 1/shots. The inputs of
            each matrix are an orthonormal basis.
        squares: Estimates of y², each of variance (y² + background)/shots.
        background: The share of counts that errors add to each output, shaped as ``squares.shots``.

    Returns:
        Shape (matrices, n, n).
    """
    size = linear.inputs.shape[-1]
    estimate = linear.values.mT @ linear.inputs
    matrices = nearest_orthogonal(estimate)
    damping = (matrices * estimate).sum(axis=(1, 2), keepdims=True).clip(min=1e-6) / size
    amplitudes = linear.values / damping
    linear_weights = np.broadcast_to(linear.shots * damping**2, amplitudes.shape)
    first_variance = 1 / linear_weights.mean(axis=(1, 2), keepdims=True)
    inputs = np.concatenate([linear.inputs, squares.inputs], axis=1)
    for doubt in _SIZES_IN_DOUBT:
        outputs = inputs @ matrices.mT
        by_linear, by_squares = np.split(outputs, [size], axis=1)
        counts = by_squares**2 + background + 1 / squares.shots + doubt * first_variance
        square_weights = squares.shots / counts
        # Each reading's weight, and weighted residual, as a reading of the amplitude itself.
        weights = [linear_weights, 4 * by_squares**2 * square_weights]
        residuals = [
            linear_weights * (amplitudes - by_linear),
            2 * by_squares * square_weights * (squares.values - by_squares**2),
        ]
        generator = _best_generator(outputs, np.hstack(weights), np.hstack(residuals))
        # Cayley's transform keeps the matrices exactly orthogonal.
        matrices = np.linalg.solve(
            np.eye(size) - generator / 2, matrices + generator @ matrices / 2
        )
    return matrices


def _best_generator(outputs: np.ndarray, weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The antisymmetric A for which the change Ay of the outputs best removes the residuals."""
    count, _, size = outputs.shape
    rows, columns = np.triu_indices(size, 1)
    generators = np.zeros((len(rows), size, size))
    generators[np.arange(len(rows)), rows, columns] = 1
    generators -= generators.mT.copy()
    curvature = np.zeros((count, len(rows), len(rows)))
    for output in range(size):
        moments = (outputs * weights[..., output, None]).mT @ outputs
        curvature += generators[:, output] @ moments @ generators[:, output].T
    gradient = np.tensordot(residuals.mT @ outputs, generators, axes=([1, 2], [1, 2]))
    return np.tensordot(np.linalg.solve(curvature, gradient[..., None])[..., 0], generators, 1)
