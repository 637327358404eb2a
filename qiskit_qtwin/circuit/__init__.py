"""Gates and circuit-building functions: feature maps, loaders and orthogonal layers."""

from .ansatz import ring_ansatz
from .feature_maps import (
    amplitude_feature_map,
    hilbert_schmidt_feature_map,
    hilbert_schmidt_state,
    spd_feature_map,
)
from .orthogonal import hamming_loader, hamming_state, orthogonal_layer, unary_loader, unary_state
from .rbs import RBSGate

__all__ = [
    "RBSGate",
    "amplitude_feature_map",
    "hamming_loader",
    "hamming_state",
    "hilbert_schmidt_feature_map",
    "hilbert_schmidt_state",
    "orthogonal_layer",
    "ring_ansatz",
    "spd_feature_map",
    "unary_loader",
    "unary_state",
]
