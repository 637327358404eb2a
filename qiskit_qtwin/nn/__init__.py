"""Torch layers, each a ``TorchConnector`` over a real circuit."""

from .quantum_layer import QuantumLayer

__all__ = ["QuantumLayer"]
