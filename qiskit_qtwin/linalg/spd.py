"""From sensor readings to SPD matrices, density matrices and Hilbert–Schmidt vectors.

Functions of a feature vector z take any leading batch shape.
"""

import math
from functools import cache, reduce
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

MAX_TERMS = 1 << 16
_IN_CACHE = 1 << 14

AMBIGUOUS_MATRIX = (
    "The data is symmetric and positive definite, so it may be matrices and not rows of vectors. "
    "Say which, with matrices=True or matrices=False."
)


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    """``values`` as float64 with a last axis that is not empty.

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
    """Qubits whose amplitudes hold ``size`` numbers; at least one."""
    return max((int(size) - 1).bit_length(), 1)


def pad_to_power_of_two(z: np.ndarray) -> np.ndarray:
    """``z`` with zeros appended along its last axis, up to a power of two of at least 2."""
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
    """All monomials of ``x`` from ``min_degree`` to ``degree``: z = (1, x₁, …, x₁², x₁x₂, …).

    Raises:
        ValueError: If there would be more than ``MAX_TERMS`` of them.
    """
    x = real_array(x, "inputs")
    factors = _monomials(x.shape[-1], degree, min_degree)
    rows = x.reshape(-1, x.shape[-1])
    z, step = np.empty((len(factors), len(rows))), max(_IN_CACHE // len(factors), 16)
    for start in range(0, len(rows), step):
        part = rows[start : start + step].T
        extended = np.concatenate([part, np.ones((1, part.shape[1]))])
        z[:, start : start + step] = reduce(np.multiply, (extended[which] for which in factors.T))
    return z.T.reshape(*x.shape[:-1], len(factors))


def spd_matrix(z: ArrayLike, epsilon: float = 1e-6) -> np.ndarray:
    """K = zzᵀ + εI, with z padded to a power of two."""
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
    """The a and b in √K ∝ a·I + b·ẑẑᵀ, scaled to a + b = 1.

    Raises:
        ValueError: If ``epsilon`` is not positive.
    """
    check_epsilon(epsilon)
    floor = math.sqrt(epsilon)
    a = floor / np.hypot(np.hypot.reduce(z, axis=-1), floor)
    return a, 1 - a


def density_matrix(z: ArrayLike, epsilon: float = 1e-6) -> np.ndarray:
    """ρ = √K / Tr √K for K = zzᵀ + εI, with z padded to a power of two.

    It needs no eigendecomposition: √K = √ε·I + (√(‖z‖² + ε) − √ε)·ẑẑᵀ.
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
        return bool((_spd(data) != data[..., :1, :]).any())
    except ValueError:
        return False


def _spd(matrix: ArrayLike) -> np.ndarray:
    matrix = real_array(matrix, "matrix")
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError(f"Expected a square matrix, got shape {matrix.shape}.")
    tolerance = 1e-6 * np.abs(matrix).max(axis=(-2, -1), keepdims=True)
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
    """ρ = √K / Tr √K for any SPD matrix K, such as a covariance, zero-padded to a power of two.

    Raises:
        ValueError: If the matrix is not symmetric, is zero or has a negative eigenvalue.
    """
    values, vectors = np.linalg.eigh(_spd(matrix))
    roots = np.sqrt(values.clip(min=0))
    roots /= roots.sum(axis=-1, keepdims=True)
    rho = (vectors * roots[..., None, :]) @ vectors.swapaxes(-2, -1)
    return pad_to_power_of_two(pad_to_power_of_two(rho).swapaxes(-2, -1))


def hilbert_schmidt_vector(rho: ArrayLike) -> np.ndarray:
    """The unit vector vec(ρ)/‖ρ‖ of a density matrix."""
    rho = real_array(rho, "density matrix")
    vector = rho.reshape(*rho.shape[:-2], rho.shape[-1] ** 2)
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def top_eigenvectors(matrix: ArrayLike, k: int) -> np.ndarray:
    """The k leading eigenvectors Vₖ of an SPD matrix as columns, so that ``z @ V`` projects.

    Pass a matrix of the whole data set, such as the mean of K: one reading's K has ẑ as its only
    leading eigenvector. The largest entry of each column is positive.

    Raises:
        ValueError: If the matrix is not SPD or has fewer than k rows.
    """
    from scipy.linalg import eigh  # Slow to import, and the transpiler plugin loads this module.

    matrix = _spd(matrix)
    if matrix.ndim != 2 or not 1 <= k <= (size := len(matrix)):
        raise ValueError(f"Cannot take {k} eigenvectors of a matrix of shape {matrix.shape}.")
    leading = eigh(matrix, subset_by_index=[size - k, size - 1], check_finite=False)[1][:, ::-1]
    return leading * np.sign(leading[np.abs(leading).argmax(axis=0), range(k)])
