"""Torch layers over real circuits, encodings for their inputs, and posteriors over their weights.

Each circuit layer is a ``TorchConnector`` of Qiskit Machine Learning.
"""

from .layers.convolution import (
    OrthoConv1D,
    OrthoConv2D,
    OrthoConv3D,
    OrthoConvTranspose1D,
    OrthoConvTranspose2D,
    OrthoConvTranspose3D,
)
from .layers.encodings import AmplitudeEncoding, HilbertSchmidtEncoding
from .layers.orthogonal import HammingLinear, OrthoLinear
from .layers.quantum_layer import QuantumLayer
from .posteriors.base import Posterior, Prediction, gaussian_nll
from .posteriors.methods import METHODS, bayesian

__all__ = [
    "METHODS",
    "AmplitudeEncoding",
    "HammingLinear",
    "HilbertSchmidtEncoding",
    "OrthoConv1D",
    "OrthoConv2D",
    "OrthoConv3D",
    "OrthoConvTranspose1D",
    "OrthoConvTranspose2D",
    "OrthoConvTranspose3D",
    "OrthoLinear",
    "Posterior",
    "Prediction",
    "QuantumLayer",
    "bayesian",
    "gaussian_nll",
]
