"""Pricing the calls that torch's hooks do not see, such as ``model.forward(x)``.

Their arguments are not known, so they cannot be rehearsed. Their first circuit can still tell that
one has begun, and how many examples it has.
"""

import inspect
from collections.abc import Callable
from types import FrameType

import torch
from torch import nn

from ...qnn import OrthogonalQNN
from ..engines.evaluators import GivensEvaluator
from ..layers.circuit_layer import CircuitLayer
from ..layers.orthogonal import OrthogonalLayer

# Methods named so run the whole model. Others, such as ``encode``, may run only a part.
_WHOLE_MODEL_METHODS = ("forward", "fit", "predict", "transform")


class CallWatch:
    """Tells from the stack when a new call of a model is under way.

    Args:
        model: A module, or an estimator that wraps several.
        layers: Lists the circuit layers that a call goes through.
        unless: Says whether the call under way was rehearsed some other way.
    """

    def __init__(
        self,
        model: object,
        layers: Callable[[], list[CircuitLayer]],
        unless: Callable[[], bool] = lambda: False,
    ) -> None:
        self._model = model
        self.layers = layers
        self._unless = unless
        self._last_call: FrameType | None = None

    def is_new_call(self) -> bool:
        """Return True once for each call that no hook has rehearsed."""
        call = None if self._unless() else self._outermost_call()
        if call is None or call is self._last_call:
            return False
        self._last_call = call
        return True

    def _outermost_call(self) -> FrameType | None:
        call = None
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            is_hooked = frame.f_code is nn.Module.__call__.__code__
            is_whole = frame.f_code.co_name.startswith(_WHOLE_MODEL_METHODS)
            if (is_hooked or is_whole) and frame.f_locals.get("self") is self._model:
                if is_hooked:
                    return None
                call = frame
        return call


def plan_one_pass(layer: CircuitLayer, examples: int) -> None:
    """In a rehearsal, send a row for each example through a layer: the least that a call needs."""
    network = layer.neural_network
    weight = layer.weight.detach()
    rows = torch.rand(examples, network.num_inputs).to(weight)
    with torch.no_grad():
        if not (isinstance(layer, OrthogonalLayer) and isinstance(network, OrthogonalQNN)):
            layer.forward(rows)
        elif layer.engine.by_rows:
            layer.engine.run(network, GivensEvaluator(network.subspace), rows, weight)
        else:
            layer.matrix()
