"""The gate angles that load data into the feature-map circuits."""

import math
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .spd import (
    AMBIGUOUS_MATRIX,
    density_matrix_of,
    hilbert_schmidt_vector,
    looks_like_spd,
    pad_to_power_of_two,
    qubits_for,
    real_array,
    root_spectrum,
)

Array = TypeVar("Array", bound=Any)
"""A NumPy array or a torch tensor, which this package cannot name. A function that takes either
is given its library too."""


def _walsh_mean(values: Array, library: ModuleType) -> Array:
    """The Walsh–Hadamard transform of the last axis, divided by its length."""
    half = int(values.shape[-1]) // 2  # A size is a tensor while torch traces.
    for _ in range(half.bit_length()):
        even, odd = values[..., ::2], values[..., 1::2]
        values = library.concatenate([even + odd, even - odd], axis=-1) / 2
    return values


def amplitude_angles(vector: ArrayLike) -> np.ndarray:
    """Return the parameter values of ``amplitude_feature_map`` that prepare vector/‖vector‖.

    The vector is padded with zeros to a power of two, and its signs are kept. A zero vector gives
    ``|0…0⟩``. ``nn.AmplitudeEncoding`` does the same in torch, with gradients.

    Args:
        vector: Shape (…, d).

    Returns:
        Angles in radians, shape (…, 2ⁿ − 1), for n = ⌈log₂ d⌉.

    Raises:
        ValueError: If the vector is empty, complex or not finite.

    Examples:
        >>> np.degrees(amplitude_angles([1, 1])).round().tolist()
        [90.0]
    """
    return loading_angles(pad_to_power_of_two(real_array(vector, "amplitudes")), np)


def loading_angles(amplitudes: Array, library: ModuleType) -> Array:
    """Return ``amplitude_angles`` of vectors whose length is a power of two already."""
    levels = []
    while (count := int(amplitudes.shape[-1]) // 2) > 0:
        even, odd = amplitudes[..., ::2], amplitudes[..., 1::2]
        # Two zeros have no angle; they get 0, and a gradient of 0 in place of NaN.
        empty = (even == 0) & (odd == 0)
        even = library.where(empty, 1, even)
        angles = 2 * library.arctan2(odd, even)
        if count > 1:
            # The circuit leaves out each level's last CNOT, which flips these targets.
            flipped = math.pi - angles[..., count // 2 :]
            angles = library.concatenate([angles[..., : count // 2], flipped], axis=-1)
        steps = np.arange(count)
        levels.append(_walsh_mean(angles, library)[..., steps ^ (steps >> 1)])
        amplitudes = library.where(empty, 0, library.hypot(even, odd))
    return library.concatenate(levels[::-1], axis=-1)


def _parity_norms(num_qubits: int) -> tuple[float, float]:
    """Norms of the even and odd parts of (cos π/8 |0⟩ + sin π/8 |1⟩)^⊗n."""
    overlap = 2 ** (-num_qubits / 2)
    return math.sqrt((1 + overlap) / 2), math.sqrt((1 - overlap) / 2)


def schmidt_chain_angles(remaining: int) -> tuple[float, float]:
    """RY angles that draw the parity of the ``remaining`` qubits, given the parity with one more.

    Turned by RY(−π/4) on each qubit, |0…0⟩ and |+…+⟩ differ only in the sign of their odd part.
    So any sum of them is a Markov chain of parities, in which only the first link depends on data.
    """
    even, odd = _parity_norms(remaining)
    cosine, sine = math.cos(math.pi / 8), math.sin(math.pi / 8)
    return 2 * math.atan2(sine * odd, cosine * even), 2 * math.atan2(cosine * odd, sine * even)


def hilbert_schmidt_angles(
    z: ArrayLike, epsilon: float = 1e-6, *, matrices: bool | None = None
) -> np.ndarray:
    """Return the parameter values that prepare the Hilbert–Schmidt state of each sample.

    That state is vec(ρ)/‖ρ‖ for ρ = √K / Tr √K. The values are angles in radians, and
    n = ⌈log₂ d⌉.

    Args:
        z: Feature vectors (…, d), or symmetric positive definite (SPD) matrices K (…, d, d).
        epsilon: The ε in the matrix K = zzᵀ + εI that a feature vector stands for.
        matrices: Whether ``z`` holds matrices. None takes it for vectors, and refuses them if
            they form SPD matrices.

    Returns:
        For vectors, shape (…, 2ⁿ), for ``hilbert_schmidt_feature_map(d)``: the first value sets the
        Schmidt coefficients, and the rest are the ``amplitude_angles`` of z. For matrices, shape
        (…, 4ⁿ − 1), for ``amplitude_feature_map(4**n)``.

    Raises:
        ValueError: If the data is not finite, a matrix is not SPD, or vectors may be matrices.
    """
    z = real_array(z, "features")
    if matrices:
        return amplitude_angles(hilbert_schmidt_vector(density_matrix_of(z)))
    if matrices is None and looks_like_spd(z):
        raise ValueError(AMBIGUOUS_MATRIX)
    floor, _ = root_spectrum(z, epsilon)
    return schmidt_and_loading_angles(pad_to_power_of_two(z), floor, np)


def schmidt_and_loading_angles(z: Array, floor: Array, library: ModuleType) -> Array:
    """Return ``hilbert_schmidt_angles`` of padded vectors, given the a of ``root_spectrum``."""
    num_qubits = qubits_for(z.shape[-1])
    peak = 1 - floor
    uniform = floor * 2 ** (num_qubits / 2)
    even, odd = _parity_norms(num_qubits)
    first = 2 * library.arctan2((uniform - peak) * odd, (uniform + peak) * even)
    return library.concatenate([first[..., None], loading_angles(z, library)], axis=-1)
