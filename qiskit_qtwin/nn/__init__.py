"""Torch layers, each a ``TorchConnector`` over a real circuit, and posteriors over them."""

from .bayesian import METHODS, bayesian
from .convolution import (
    OrthoConv1D,
    OrthoConv2D,
    OrthoConv3D,
    OrthoConvTranspose1D,
    OrthoConvTranspose2D,
    OrthoConvTranspose3D,
)
from .encodings import AmplitudeEncoding, HilbertSchmidtEncoding
from .orthogonal import HammingLinear, OrthoLinear
from .posterior import Posterior, Prediction, gaussian_nll
from .quantum_layer import QuantumLayer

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
