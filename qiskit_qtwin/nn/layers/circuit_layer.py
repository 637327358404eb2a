"""What all our layers share: a ``TorchConnector`` that behaves as any torch module does."""

from typing import Literal

import numpy as np
import torch
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import NeuralNetwork
from torch import Tensor

from ...qnn.errors import NetworkError
from ..engines.autograd import Evaluator
from ..engines.base import KERNELS, Engine


class _OrdinaryAttribute:
    """Hides ``TorchConnector.weight``, a read-only alias that torch's utilities cannot replace."""

    def __get__(self, module: torch.nn.Module | None, owner: type | None = None) -> object:
        return self if module is None else torch.nn.Module.__getattr__(module, "weight")


class CircuitLayer(TorchConnector):
    """A layer whose ``weight`` holds the angles of the circuit in ``neural_network``.

    Attributes:
        engine: What runs the circuit. ``run_on`` swaps it.
        trained_mitigation: What ``run_on`` mitigates by default, if the layer was trained for a
            device's errors. A layer that simulates noise goes by that simulation instead.
    """

    engine: Engine = KERNELS
    trained_mitigation: Literal[False, "readout"] | None = None
    weight: torch.nn.Parameter = _OrdinaryAttribute()  # type: ignore[assignment]
    _sparse = False

    def __init__(self, network: NeuralNetwork) -> None:
        # The stock initialiser registers the weights twice, and always in single precision.
        torch.nn.Module.__init__(self)
        self._neural_network = network
        self._input_shape = (network.num_inputs,)
        self._weight_shape = (network.num_weights,)

    @property
    def neural_network(self) -> NeuralNetwork:
        """The circuit and its readout, as a network of Qiskit Machine Learning."""
        return self._neural_network

    @property
    def sparse(self) -> bool:
        """Whether the outputs are sparse tensors."""
        return self._sparse

    def _run(self, kernel: Evaluator, inputs: Tensor) -> Tensor:
        """Return the circuit's outputs for the last axis of ``inputs``, by the layer's engine."""
        return self.engine.run(self._neural_network, kernel, inputs, self._checked_weight())

    # The kernels do not check bounds, so every call goes through these two.
    def _check_inputs(self, inputs: Tensor) -> None:
        if isinstance(inputs, np.ndarray | list | tuple):
            raise TypeError(
                f"Expected a tensor, got a {type(inputs).__name__}; use torch.as_tensor on it."
            )
        if inputs.shape[-1:] != self._input_shape:
            raise NetworkError(
                f"Expected inputs of shape (…, {self._input_shape[0]}), got {tuple(inputs.shape)}."
            )

    def _checked_weight(self) -> Tensor:
        weight = self.weight
        if weight.shape != self._weight_shape:
            raise ValueError(
                f"Expected weights of shape {self._weight_shape}, got {tuple(weight.shape)}."
            )
        return weight


def circuit_layers(module: torch.nn.Module) -> list[CircuitLayer]:
    """Return the circuit layers of a module, itself included."""
    return [layer for layer in module.modules() if isinstance(layer, CircuitLayer)]


def is_intercepted(layer: torch.nn.Module) -> bool:
    """Return whether using a layer's weights without calling it would skip dropout or an engine."""
    has_engine = isinstance(layer, CircuitLayer) and not layer.engine.exact
    # torch has no public list of a module's hooks.
    return has_engine or bool(layer._forward_pre_hooks)
