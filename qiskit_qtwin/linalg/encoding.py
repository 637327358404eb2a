"""The gate angles that load data into the feature-map circuits."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .spd import pad_to_power_of_two, qubits_for, real_array, root_spectrum


def _walsh_mean(values: np.ndarray) -> np.ndarray:
    """The Walsh–Hadamard transform of the last axis, divided by its length."""
    half = values.shape[-1] // 2
    for _ in range(half.bit_length()):
        even, odd = values[..., ::2], values[..., 1::2]
        values = np.concatenate([even + odd, even - odd], axis=-1) / 2
    return values


def amplitude_angles(vector: ArrayLike) -> np.ndarray:
    """Parameter values of ``amplitude_feature_map`` that prepare vector/‖vector‖, signs included.

    The vector is padded with zeros to a power of two. A zero vector gives ``|0…0⟩``.
    """
    amplitudes = pad_to_power_of_two(real_array(vector, "amplitudes")) + 0.0  # No −0.0.
    levels = []
    while (count := amplitudes.shape[-1] // 2) > 0:
        even, odd = amplitudes[..., ::2], amplitudes[..., 1::2]
        angles = 2 * np.arctan2(odd, even)
        if count > 1:
            # The circuit leaves out each level's last CNOT, which flips these targets.
            angles[..., count // 2 :] = math.pi - angles[..., count // 2 :]
        steps = np.arange(count)
        levels.append(_walsh_mean(angles)[..., steps ^ (steps >> 1)])
        amplitudes = np.hypot(even, odd)
    return np.concatenate(levels[::-1], axis=-1)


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


def hilbert_schmidt_angles(z: ArrayLike, epsilon: float = 1e-6) -> np.ndarray:
    """Parameter values of ``hilbert_schmidt_feature_map`` for the features ``z``.

    The first sets the Schmidt coefficients, and the rest are the ``amplitude_angles`` of z.
    """
    z = real_array(z, "features")
    num_qubits = qubits_for(z.shape[-1])
    floor, peak = root_spectrum(z, epsilon)
    uniform = floor * 2 ** (num_qubits / 2)
    even, odd = _parity_norms(num_qubits)
    first = 2 * np.arctan2((uniform - peak) * odd, (uniform + peak) * even)
    return np.concatenate([first[..., None], amplitude_angles(z)], axis=-1)
