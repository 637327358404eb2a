"""Trees of RBS gates that spread one excitation into a chosen unit vector, and their angles."""

import numpy as np
from numpy.typing import ArrayLike

from .spd import real_array

LOADERS = ("parallel", "diagonal", "semi_diagonal")
LINE_LOADER = "semi_diagonal"
"""The shallowest loader that needs only a line of qubits, and so the one sent to a device."""


def loader_tree(size: int, loader: str = "parallel") -> tuple[int, list[tuple[int, int]]]:
    """Return the qubit that is excited first, and each gate as (excited qubit, fresh qubit).

    ``parallel`` has depth ⌈log₂ n⌉. ``diagonal`` has depth n − 1 and ``semi_diagonal`` half of
    that, both on neighbouring qubits only.

    Raises:
        ValueError: If the loader is unknown or the size is not positive.
    """
    loader = loader.lower().replace("-", "_")
    if loader not in LOADERS:
        raise ValueError(f"Unknown loader {loader!r}; choose from {', '.join(LOADERS)}.")
    if size < 1:
        raise ValueError(f"Expected at least one qubit, got {size}.")
    if loader == "parallel":
        strides = [1 << level for level in reversed(range((int(size) - 1).bit_length()))]
        return 0, [
            (q, q + stride) for stride in strides for q in range(0, size - stride, 2 * stride)
        ]
    root = 0 if loader == "diagonal" else (size - 1) // 2
    fresh = sorted(range(size), key=lambda qubit: (abs(qubit - root), -qubit))[1:]
    return root, [(qubit - 1 if qubit > root else qubit + 1, qubit) for qubit in fresh]


def tree_angles(vector: np.ndarray, gates: list[tuple[int, int]]) -> np.ndarray:
    """Return the angle of each gate of a tree, for the last axis of ``vector``; zero is e₀."""
    largest = np.abs(vector).max(axis=-1, keepdims=True)
    scaled = vector / np.where(largest > 0, largest, 1) + 0.0  # No −0.0.
    scaled[..., :1] += largest == 0
    amplitudes = scaled.T.copy()
    angles = np.empty((len(gates), *amplitudes.shape[1:]))
    for index, (excited, fresh) in reversed(list(enumerate(gates))):
        moved, stayed = amplitudes[fresh], amplitudes[excited]
        angles[index] = np.arctan2(moved, stayed)
        amplitudes[excited] = np.sqrt(moved * moved + stayed * stayed)
    return angles.T


def loader_angles(vector: ArrayLike, loader: str = "parallel") -> np.ndarray:
    """Return the parameter values of ``unary_loader`` that put the amplitude xⱼ/‖x‖ on qubit j.

    A zero vector loads as e₀. One qubit has no angle, so its sign is not loaded.

    Args:
        vector: The vectors x, shape (…, n).
        loader: ``"parallel"``, ``"diagonal"`` or ``"semi_diagonal"``, as given to the circuit.

    Returns:
        Angles in radians, shape (…, n − 1).

    Raises:
        ValueError: If the loader is unknown, or the vector is empty, complex or not finite.

    Examples:
        >>> np.degrees(loader_angles([1, 1])).round().tolist()
        [45.0]
    """
    vector = real_array(vector, "amplitudes")
    return tree_angles(vector, loader_tree(vector.shape[-1], loader)[1])
