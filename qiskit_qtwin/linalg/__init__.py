"""Arrays in, arrays out: the maths and the kernels, with no knowledge of Qiskit or torch.

The kernels are imported from their own modules, so that importing this one does not load numba.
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
