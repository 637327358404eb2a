"""Trying a call of a model without changing the model."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin

from ...execution.dispatcher import Dispatcher
from ..devices import gpus_in_use

_Model = TypeVar("_Model")


@contextmanager
def rehearsal(dispatcher: Dispatcher) -> Iterator[None]:
    """Plan the circuits of a block, check their cost, and put torch's generators back."""
    with dispatcher.rehearsal(), torch.random.fork_rng(devices=gpus_in_use()):
        yield


@contextmanager
def _state_put_back(module: nn.Module) -> Iterator[None]:
    """Undo what a module assigns to itself or adds to its lists, such as a hidden state."""
    attributes = dict(vars(module))
    buffers = dict(module.named_buffers(recurse=False))
    lists = [(value, value.copy()) for value in attributes.values() if isinstance(value, list)]
    try:
        yield
    finally:
        for name in vars(module).keys() - attributes.keys():
            delattr(module, name)
        vars(module).update(attributes)
        for name, buffer in buffers.items():
            setattr(module, name, buffer)
        for value, items in lists:
            value[:] = items


def rehearse(
    dispatcher: Dispatcher, model: _Model, method: Callable[[_Model], object], trains: bool
) -> None:
    """Plan ``method(model)``, and raise ``BudgetError`` unless all its circuits fit the budget.

    The attributes that the method sets land on a shallow copy. A module's buffers and the state of
    its parts are put back, and if the method ``trains``, so are its parameters and their gradients.
    """
    duplicate = object.__new__(type(model))
    for name, value in vars(model).items():
        is_generator = isinstance(value, np.random.RandomState | np.random.Generator)
        vars(duplicate)[name] = copy.deepcopy(value) if is_generator else value
    tensors: list[Tensor] = []
    if isinstance(model, nn.Module):
        tensors = [*model.buffers(), *(model.parameters() if trains else ())]
    saved = [
        (tensor, tensor.detach().clone(), tensor.grad)
        for tensor in tensors
        if tensor.is_leaf and not nn.parameter.is_lazy(tensor)
    ]
    for tensor, _, _ in saved:
        tensor.grad = None
    try:
        with rehearsal(dispatcher), ExitStack() as states:
            for part in model.modules() if isinstance(model, nn.Module) else ():
                if not isinstance(part, LazyModuleMixin):  # It takes its shape only once.
                    states.enter_context(_state_put_back(part))
            method(duplicate)
    finally:
        for tensor, value, gradient in saved:
            tensor.data.copy_(value)
            tensor.grad = gradient


def _copied(value: object) -> object:
    return value.clone() if isinstance(value, Tensor) else value


class RehearseForward:
    """A forward pre-hook that rehearses each call of a module. In a copy or pickle it is idle."""

    def __init__(self, check: Callable[[nn.Module, Callable], None] | None = None) -> None:
        self._check = check

    def __call__(self, module: nn.Module, arguments: tuple, options: dict[str, object]) -> None:
        """Raise ``BudgetError`` if the call would pass the budget."""

        def forward(duplicate: nn.Module) -> None:
            # The module may change its inputs in place.
            named = {name: _copied(value) for name, value in options.items()}
            duplicate.forward(*map(_copied, arguments), **named)

        if self._check:
            self._check(module, forward)

    def __reduce__(self) -> tuple[type, tuple]:
        return RehearseForward, ()
