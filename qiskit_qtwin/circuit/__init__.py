"""Gates and circuit-building functions."""

from .ansatz import ring_ansatz
from .feature_maps import (
    amplitude_feature_map,
    hilbert_schmidt_feature_map,
    hilbert_schmidt_state,
    spd_feature_map,
)

__all__ = [
    "amplitude_feature_map",
    "hilbert_schmidt_feature_map",
    "hilbert_schmidt_state",
    "ring_ansatz",
    "spd_feature_map",
]
