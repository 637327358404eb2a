"""What all our layers share: a ``TorchConnector`` that behaves as any torch module does."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

import torch
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import NeuralNetwork
from torch import Tensor

from .autograd import Evaluator, apply_kernel

# Set by ``run_on``: the router of a module's layers, and of whatever an estimator's method reaches.
ROUTED_LAYERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
ROUTED_CALL: ContextVar[Any] = ContextVar("router", default=None)


@contextmanager
def exactly() -> Iterator[None]:
    """Keep an estimator's own bookkeeping off the backend that ``run_on`` sends its calls to."""
    token = ROUTED_CALL.set(None)
    try:
        yield
    finally:
        ROUTED_CALL.reset(token)


class _OrdinaryAttribute:
    """Hides ``TorchConnector.weight``, a read-only alias that torch's utilities cannot replace."""

    def __get__(self, module: Any, owner: type | None = None) -> Any:
        return self if module is None else torch.nn.Module.__getattr__(module, "weight")


class CircuitLayer(TorchConnector):
    """A layer whose ``weight`` holds the angles of the circuit in ``neural_network``."""

    weight: Any = _OrdinaryAttribute()
    _sparse = False

    def __init__(self, network: NeuralNetwork) -> None:
        # The stock initialiser registers the weights twice, and always in single precision.
        torch.nn.Module.__init__(self)
        self._neural_network = network
        self._input_shape, self._weight_shape = (network.num_inputs,), (network.num_weights,)

    def _router(self) -> Any:
        router = ROUTED_CALL.get() or (ROUTED_LAYERS.get(self) if ROUTED_LAYERS else None)
        return router if router and router.takes(self._neural_network) else None

    def _run(self, exact: Evaluator, inputs: Tensor) -> Tensor:
        """The circuit on the last axis of ``inputs``: on the kernel, or where ``run_on`` says."""
        weight = self._checked_weight()
        if router := self._router():
            wanted = inputs.requires_grad, weight.requires_grad
            exact = router.evaluator(self._neural_network, exact, wanted)
        return apply_kernel(exact, inputs, weight)

    # The kernels do not check bounds, so every call goes through these two.
    def _check_inputs(self, inputs: Tensor) -> None:
        if inputs.shape[-1:] != self._input_shape:
            raise ValueError(
                f"Expected inputs of shape (…, {self._input_shape[0]}), got {tuple(inputs.shape)}."
            )

    def _checked_weight(self) -> Tensor:
        weight = self.weight
        if weight.shape != self._weight_shape:
            raise ValueError(
                f"Expected weights of shape {self._weight_shape}, got {tuple(weight.shape)}."
            )
        return weight


def is_intercepted(layer: torch.nn.Module) -> bool:
    """Whether using a layer's weights without calling it would skip dropout or ``run_on``."""
    return bool(layer._forward_pre_hooks or (isinstance(layer, CircuitLayer) and layer._router()))
