"""Plain maths on NumPy arrays: layouts, gate angles and symmetric positive definite (SPD) maps.

Nothing here knows of Qiskit or torch, and importing the package does not load numba.
"""

from .decomposition import angles_from_matrix
from .encoding import amplitude_angles, hilbert_schmidt_angles
from .layout import LAYOUTS, Layout
from .loaders import loader_angles
from .spd import (
    density_matrix,
    density_matrix_of,
    hilbert_schmidt_vector,
    polynomial_features,
    spd_matrix,
    top_eigenvectors,
)
from .subspace import hamming_loader_angles, subspace_basis

__all__ = [
    "LAYOUTS",
    "Layout",
    "amplitude_angles",
    "angles_from_matrix",
    "density_matrix",
    "density_matrix_of",
    "hamming_loader_angles",
    "hilbert_schmidt_angles",
    "hilbert_schmidt_vector",
    "loader_angles",
    "polynomial_features",
    "spd_matrix",
    "subspace_basis",
    "top_eigenvectors",
]
