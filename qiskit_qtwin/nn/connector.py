"""What all our layers share: a ``TorchConnector`` that behaves as any torch module does."""

from typing import Any

import torch
from qiskit_machine_learning.connectors import TorchConnector


class _OrdinaryAttribute:
    """Hides ``TorchConnector.weight``, a read-only alias that torch's utilities cannot replace."""

    def __get__(self, module: Any, owner: type | None = None) -> Any:
        return self if module is None else torch.nn.Module.__getattr__(module, "weight")


class CircuitLayer(TorchConnector):
    """A layer whose ``weight`` holds the angles of the circuit in ``neural_network``."""

    weight: Any = _OrdinaryAttribute()
    _sparse = False

    def __init__(self) -> None:
        # The stock initialiser needs the network at once, and registers the weights twice.
        torch.nn.Module.__init__(self)
