"""Arrays in, arrays out: the maths and the kernels, with no knowledge of Qiskit or torch.

The kernels are imported from their own modules, so that importing this one does not load numba.
"""

from .encoding import amplitude_angles, hilbert_schmidt_angles
from .spd import (
    density_matrix,
    density_matrix_of,
    hilbert_schmidt_vector,
    polynomial_features,
    spd_matrix,
    top_eigenvectors,
)

__all__ = [
    "amplitude_angles",
    "density_matrix",
    "density_matrix_of",
    "hilbert_schmidt_angles",
    "hilbert_schmidt_vector",
    "polynomial_features",
    "spd_matrix",
    "top_eigenvectors",
]
