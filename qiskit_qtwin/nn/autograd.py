"""The bridge from the NumPy kernels to torch's autograd."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor


class Evaluation(Protocol):
    """A finished forward pass that can give vector–Jacobian products."""

    outputs: np.ndarray

    def gradients(self, cotangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gradients of ``(cotangents * outputs).sum()`` by the inputs and by the weights."""


Evaluator = Callable[[np.ndarray, np.ndarray, bool], Evaluation]
"""Called with rows of inputs, the weights, and whether gradients will be asked for."""


class _Final(torch.autograd.Function):
    """Marks a gradient as depending on the operands, so that it cannot pass for a constant."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *operands: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise NotImplementedError("Circuit layers have no second derivatives.")


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, evaluator: Evaluator) -> Tensor:
        ctx.evaluation = evaluator(inputs.numpy(), weight.numpy(), True)
        ctx.save_for_backward(inputs, weight)
        return torch.from_numpy(ctx.evaluation.outputs)

    @staticmethod
    def backward(ctx: Any, cotangents: Tensor) -> tuple[Tensor, Tensor, None]:
        operands = ctx.saved_tensors  # Raises if one was changed in place since.
        by_input, by_weight = ctx.evaluation.gradients(cotangents.numpy(force=True))
        by_input, by_weight = torch.from_numpy(by_input), torch.from_numpy(by_weight)
        if torch.is_grad_enabled():
            by_input = _Final.apply(by_input, cotangents, *operands)
            by_weight = _Final.apply(by_weight, cotangents, *operands)
        return by_input, by_weight, None


def uncompiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Keep ``torch.compile`` out of a function, without the second it takes to import it."""
    disabled = None

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Tensor:
        nonlocal disabled
        if "torch._dynamo" not in sys.modules:
            return function(*arguments, **options)
        disabled = disabled or torch.compiler.disable(function)
        return disabled(*arguments, **options)

    return call


def apply_kernel(evaluator: Evaluator, inputs: Tensor, weight: Tensor) -> Tensor:
    """Run a CPU kernel on the last axis of ``inputs``, differentiably.

    Call it from an ``uncompiled`` function. The result has the leading shape, the device and
    the floating-point dtype of ``inputs``.
    """
    dtype = inputs.dtype
    if not (inputs.is_cpu and (dtype is torch.float32 or dtype is torch.float64)):
        if dtype.is_complex:
            raise TypeError(f"Expected real inputs, got {dtype}.")
        dtype = dtype if dtype.is_floating_point else weight.dtype
        on_cpu = inputs.to("cpu", torch.promote_types(dtype, torch.float32))
        return apply_kernel(evaluator, on_cpu, weight).to(inputs.device, dtype)
    if inputs.ndim != 2:
        leading = inputs.shape[:-1]
        rows = apply_kernel(evaluator, inputs.reshape(leading.numel(), inputs.shape[-1]), weight)
        return rows.reshape(*leading, rows.shape[-1])
    if weight.dtype is not dtype or not weight.is_cpu:
        weight = weight.to("cpu", dtype)
    inputs, weight = inputs.contiguous(), weight.contiguous()
    if torch.is_grad_enabled() and (weight.requires_grad or inputs.requires_grad):
        return _Kernel.apply(inputs, weight, evaluator)
    arrays = inputs.numpy(force=True), weight.numpy(force=True)
    return torch.from_numpy(evaluator(*arrays, False).outputs)
