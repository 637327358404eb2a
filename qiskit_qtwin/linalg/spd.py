"""From readings to symmetric positive definite (SPD) matrices and their quantum states.

Functions of a feature vector z take any leading batch shape.
"""

import math
from functools import cache, reduce
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

MAX_TERMS = 1 << 16
"""The most polynomial terms of one sample."""
# Terms are computed this many at a time (128 KiB), so that they stay in the cache,
_TERMS_AT_ONCE = 1 << 14
# but for at least this many rows, so that NumPy's overhead does not take over.
_FEWEST_ROWS_AT_ONCE = 16
# Asymmetry and negative eigenvalues up to this share of the largest entry pass as rounding.
_SPD_TOLERANCE = 1e-6

AMBIGUOUS_MATRIX = (
    "The data is symmetric and positive definite, so it may be matrices and not rows of vectors. "
    "Say which, with matrices=True or matrices=False."
)


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    """Return ``values`` as float64 with a last axis that is not empty; errors call them ``name``.

    Raises:
        ValueError: If they are complex, not finite, a scalar or empty.
    """
    if np.iscomplexobj(values):
        raise ValueError(f"Expected real {name}, got complex numbers.")
    array = np.asarray(values, dtype=np.float64)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(f"Expected {name} with at least one entry, got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"Expected finite {name}, got NaN or infinity.")
    return array


def qubits_for(size: int) -> int:
    """Return the number of qubits whose amplitudes hold ``size`` numbers; at least one."""
    return max((int(size) - 1).bit_length(), 1)


def pad_to_power_of_two(z: np.ndarray) -> np.ndarray:
    """Return ``z`` with zeros appended along its last axis, up to a power of two of at least 2."""
    padded = np.zeros((*z.shape[:-1], 1 << qubits_for(z.shape[-1])))
    padded[..., : z.shape[-1]] = z
    return padded


@cache
def _monomials(num_inputs: int, degree: int, min_degree: int) -> np.ndarray:
    """A row of factors for each term; the index ``num_inputs`` stands for 1."""
    if not 0 <= min_degree <= degree or degree < 1:
        raise ValueError(f"Expected 0 <= min_degree <= degree, got {min_degree} and {degree}.")
    powers = range(min_degree, degree + 1)
    count = sum(math.comb(num_inputs + power - 1, power) for power in powers)
    if count > MAX_TERMS:
        raise ValueError(
            f"{num_inputs} inputs at degree {degree} give {count:,} terms; "
            f"the limit is {MAX_TERMS:,}."
        )
    return np.array(
        [
            factors + (num_inputs,) * (degree - power)
            for power in powers
            for factors in combinations_with_replacement(range(num_inputs), power)
        ]
    )


def polynomial_features(x: ArrayLike, degree: int = 2, *, min_degree: int = 0) -> np.ndarray:
    """Return all monomials of each sample, z = (1, x₁, …, x₁², x₁x₂, …), lowest degree first.

    Args:
        x: Samples of shape (…, d).
        degree: The highest total degree.
        min_degree: The lowest total degree; 0 includes the constant 1.

    Returns:
        Shape (…, terms). There are C(d + p − 1, p) terms of degree p.

    Raises:
        ValueError: If ``x`` is not finite, the degrees are out of order, or there would be over
            65,536 terms.

    Examples:
        >>> polynomial_features([2, 3]).tolist()
        [1.0, 2.0, 3.0, 4.0, 6.0, 9.0]
    """
    x = real_array(x, "inputs")
    factors = _monomials(x.shape[-1], degree, min_degree)
    rows = x.reshape(-1, x.shape[-1])
    z = np.empty((len(factors), len(rows)))
    step = max(_TERMS_AT_ONCE // len(factors), _FEWEST_ROWS_AT_ONCE)
    for start in range(0, len(rows), step):
        part = rows[start : start + step].T
        extended = np.concatenate([part, np.ones((1, part.shape[1]))])
        z[:, start : start + step] = reduce(np.multiply, (extended[which] for which in factors.T))
    return z.T.reshape(*x.shape[:-1], len(factors))


def spd_matrix(z: ArrayLike, epsilon: float = 1e-6) -> np.ndarray:
    """Return the symmetric positive definite (SPD) matrix K = zzᵀ + εI of each feature vector.

    Args:
        z: Feature vectors, shape (…, d). They are padded with zeros to a power of two, D.
        epsilon: The ε, which makes K definite.

    Returns:
        Shape (…, D, D).

    Raises:
        ValueError: If ``z`` is empty, complex or not finite.
    """
    z = pad_to_power_of_two(real_array(z, "features"))
    return z[..., :, None] * z[..., None, :] + epsilon * np.eye(z.shape[-1])


def check_epsilon(epsilon: float) -> None:
    """Refuse an ε that would not make zzᵀ + εI positive definite.

    Raises:
        ValueError: If it is not positive and finite.
    """
    if not 0 < epsilon < math.inf:
        raise ValueError(f"Expected a positive epsilon, got {epsilon}.")


def root_spectrum(z: np.ndarray, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the a and b in √K ∝ a·I + b·ẑẑᵀ, where K = zzᵀ + εI, scaled to a + b = 1.

    Raises:
        ValueError: If ``epsilon`` is not positive.
    """
    check_epsilon(epsilon)
    floor = math.sqrt(epsilon)
    a = floor / np.hypot(np.hypot.reduce(z, axis=-1), floor)
    return a, 1 - a


def density_matrix(z: ArrayLike, epsilon: float = 1e-6) -> np.ndarray:
    """Return the density matrix ρ = √K / Tr √K of each feature vector z, where K = zzᵀ + εI.

    It needs no eigendecomposition: √K = √ε·I + (√(‖z‖² + ε) − √ε)·ẑẑᵀ.

    Args:
        z: Feature vectors, shape (…, d). They are padded with zeros to a power of two, D.
        epsilon: The ε, in the units of z².

    Returns:
        Symmetric matrices of trace 1, shape (…, D, D).

    Raises:
        ValueError: If ``z`` is not finite, or ``epsilon`` is not positive.

    Examples:
        >>> density_matrix([3, 4]).round(2).tolist()
        [[0.36, 0.48], [0.48, 0.64]]
    """
    z = pad_to_power_of_two(real_array(z, "features"))
    a, b = (part[..., None, None] for part in root_spectrum(z, epsilon))
    unit = _direction(z)
    size = z.shape[-1]
    return (a * np.eye(size) + b * unit[..., :, None] * unit[..., None, :]) / (a * size + b)


def _direction(z: np.ndarray) -> np.ndarray:
    norm = np.hypot.reduce(z, axis=-1, keepdims=True)
    return z / np.where(norm > 0, norm, 1)


def hilbert_schmidt_overlaps(left: np.ndarray, right: np.ndarray, epsilon: float) -> np.ndarray:
    """Return Tr(ρσ) / (‖ρ‖·‖σ‖) for the ``density_matrix`` of each pair of feature vectors.

    Args:
        left: Shape (m, d).
        right: Shape (n, d).
        epsilon: The ε in zzᵀ + εI.

    Returns:
        Shape (m, n). It takes d operations an entry, where the matrices would take d².
    """
    size = 1 << qubits_for(left.shape[-1])

    def normalised_spectrum(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floor, peak = root_spectrum(z, epsilon)
        norm = np.sqrt(size * floor**2 + 2 * floor * peak + peak**2)
        return floor / norm, peak / norm

    a, b = normalised_spectrum(left)
    c, d = normalised_spectrum(right)
    cosines = _direction(left) @ _direction(right).T
    return np.outer(a, size * c + d) + b[:, None] * (c + d * cosines**2)


def looks_like_spd(data: ArrayLike) -> bool:
    """Return whether the last two axes hold SPD matrices, which rows of data seldom form by chance.

    Diagonal ones, as the unit vectors form, do not count; nor does one row repeated.
    """
    data = np.asarray(data, dtype=np.float64)
    if data.ndim < 2 or data.shape[-1] != data.shape[-2] or not np.triu(data, 1).any():
        return False
    try:
        return bool((_checked_spd(data) != data[..., :1, :]).any())
    except ValueError:
        return False


def _checked_spd(matrix: ArrayLike) -> np.ndarray:
    matrix = real_array(matrix, "matrix")
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError(f"Expected a square matrix, got shape {matrix.shape}.")
    tolerance = _SPD_TOLERANCE * np.abs(matrix).max(axis=(-2, -1), keepdims=True)
    if (np.abs(matrix - matrix.swapaxes(-2, -1)) > tolerance).any():
        raise ValueError("Expected a symmetric matrix, but it differs from its transpose.")
    try:
        np.linalg.cholesky(matrix + tolerance * np.eye(matrix.shape[-1]))
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(matrix).min()
        raise ValueError(
            f"Expected a positive definite matrix, got an eigenvalue of {least:.3g}."
        ) from None
    return matrix


def density_matrix_of(matrix: ArrayLike) -> np.ndarray:
    """Return the density matrix ρ = √K / Tr √K of a symmetric positive definite matrix K.

    Args:
        matrix: Any such K, a covariance for instance, of shape (…, d, d).

    Returns:
        Matrices of trace 1, padded with zeros to a power of two, D: shape (…, D, D).

    Raises:
        ValueError: If the matrix is not symmetric, is zero or has a negative eigenvalue.

    Examples:
        >>> density_matrix_of([[9, 0], [0, 1]]).tolist()
        [[0.75, 0.0], [0.0, 0.25]]
    """
    values, vectors = np.linalg.eigh(_checked_spd(matrix))
    roots = np.sqrt(values.clip(min=0))
    roots /= roots.sum(axis=-1, keepdims=True)
    rho = (vectors * roots[..., None, :]) @ vectors.swapaxes(-2, -1)
    return pad_to_power_of_two(pad_to_power_of_two(rho).swapaxes(-2, -1))


def hilbert_schmidt_vector(rho: ArrayLike) -> np.ndarray:
    """Return the unit vector vec(ρ)/‖ρ‖ of a density matrix: its rows, one after another.

    The inner product of two such vectors is the Hilbert–Schmidt product Tr(ρσ) / (‖ρ‖·‖σ‖).

    Args:
        rho: Real density matrices, shape (…, D, D).

    Returns:
        Shape (…, D²).

    Raises:
        ValueError: If ``rho`` is complex or not finite.
    """
    rho = real_array(rho, "density matrix")
    vector = rho.reshape(*rho.shape[:-2], rho.shape[-1] ** 2)
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def top_eigenvectors(matrix: ArrayLike, k: int) -> np.ndarray:
    """Return the k leading eigenvectors V of a symmetric positive definite matrix.

    ``z @ V`` then projects feature vectors on them.

    Args:
        matrix: Shape (d, d). Pass a matrix of the whole data set, such as the mean of
            ``spd_matrix``: one reading's matrix has ẑ as its only leading eigenvector.
        k: How many to keep.

    Returns:
        Orthonormal columns by falling eigenvalue, shape (d, k). The largest entry of each column
        is positive.

    Raises:
        ValueError: If the matrix is not symmetric positive definite, or has fewer than k rows.
    """
    from scipy.linalg import eigh  # Slow to import, and the transpiler plugin loads this module.

    matrix = _checked_spd(matrix)
    if matrix.ndim != 2 or not 1 <= k <= (size := len(matrix)):
        raise ValueError(f"Cannot take {k} eigenvectors of a matrix of shape {matrix.shape}.")
    leading = eigh(matrix, subset_by_index=[size - k, size - 1], check_finite=False)[1][:, ::-1]
    return leading * np.sign(leading[np.abs(leading).argmax(axis=0), range(k)])
