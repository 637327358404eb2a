"""The choice between the CPU kernels and the torch engine, and the kernels' bridge to autograd.

The kernels give values and first-order gradients of ordinary CPU tensors. All else goes to torch.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.func import debug_unwrap

# On an accelerator, a gradient that would keep more reals than this (4 GiB in single precision)
# is left to the kernels, whose adjoint method keeps next to none.
_MOST_SAVED_VALUES = 1 << 30

Context = Any
"""The ``ctx`` of a ``torch.autograd.Function``, which takes any attribute that we set on it."""

_Arguments = ParamSpec("_Arguments")


class Evaluation(Protocol):
    """A finished forward pass that can give vector–Jacobian products."""

    outputs: np.ndarray

    def gradients(self, cotangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gradients of ``(cotangents * outputs).sum()`` by the inputs and by the weights."""


class Evaluator(Protocol):
    """A circuit that both engines can run."""

    def on_kernels(self, inputs: np.ndarray, weights: np.ndarray, gradients: bool) -> Evaluation:
        """Run rows on the CPU kernels; ``gradients`` says whether those will be asked for."""

    def in_torch(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Run the last axis of ``inputs`` in plain torch; both have one dtype and device."""

    def saved_values(self) -> int:
        """Return about how many reals autograd keeps for each row of ``in_torch``."""


def _is_transformed(tensor: Tensor) -> bool:
    """Return whether NumPy would drop a part of it: a ``torch.func`` wrapper, or a tangent."""
    wrapped = debug_unwrap(tensor, recurse=False) is not tensor
    return wrapped or unpack_dual(tensor).tangent is not None


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, inputs: Tensor, weight: Tensor, evaluator: Evaluator) -> Tensor:
        ctx.evaluator = evaluator
        ctx.evaluation = evaluator.on_kernels(inputs.numpy(), weight.numpy(), gradients=True)
        ctx.save_for_backward(inputs, weight)
        return torch.from_numpy(ctx.evaluation.outputs)

    @staticmethod
    def backward(ctx: Context, cotangents: Tensor) -> tuple[Tensor | None, ...]:
        operands = ctx.saved_tensors  # Raises if one was changed in place since.
        if not torch.is_grad_enabled():
            try:
                array = None if _is_transformed(cotangents) else cotangents.numpy(force=True)
            except RuntimeError:  # Many cotangents at once, under vmap.
                array = None
            if array is not None:
                by_input, by_weight = ctx.evaluation.gradients(array)
                return torch.from_numpy(by_input), torch.from_numpy(by_weight), None
        return *_gradients_in_torch(ctx.evaluator, operands, cotangents), None


def _gradients_in_torch(
    evaluator: Evaluator, operands: tuple[Tensor, ...], cotangents: Tensor
) -> list[Tensor | None]:
    """Run the circuit again in torch, for gradients that can be differentiated or batched."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views, or inputs that came from these same weights would count towards them twice.
        views = [operand.view_as(operand) for operand in operands]
        inputs, weight = views
        outputs = evaluator.in_torch(inputs, weight)
    wanted = [view for view in views if view.requires_grad]
    found = iter(torch.autograd.grad(outputs, wanted, cotangents, create_graph=create_graph))
    return [next(found) if view.requires_grad else None for view in views]


def uncompiled(function: Callable[_Arguments, Tensor]) -> Callable[_Arguments, Tensor]:
    """Keep ``torch.compile`` out of a function, without the second it takes to import it."""
    disabled = None

    @wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Tensor:
        nonlocal disabled
        if "torch._dynamo" not in sys.modules:
            return function(*arguments, **options)
        disabled = disabled or torch.compiler.disable(function)
        return disabled(*arguments, **options)

    return call


def output_dtype(inputs: Tensor, weight: Tensor) -> torch.dtype:
    """Return the dtype of a layer's outputs: that of the inputs, or for integers the weights'.

    Raises:
        TypeError: If the inputs are complex.
    """
    if inputs.is_complex():
        raise TypeError(f"Expected real inputs, got {inputs.dtype}.")
    return inputs.dtype if inputs.is_floating_point() else weight.dtype


def apply_kernel(evaluator: Evaluator, inputs: Tensor, weight: Tensor) -> Tensor:
    """Run a circuit on the last axis of ``inputs``, differentiably, by the engine that suits.

    Call it from an ``uncompiled`` function. The result has the leading shape, the device and
    the floating-point dtype of ``inputs``.

    Raises:
        TypeError: If the inputs are complex.
    """
    dtype = inputs.dtype
    if not (dtype is torch.float32 or dtype is torch.float64):
        dtype = output_dtype(inputs, weight)
        widened = inputs.to(torch.promote_types(dtype, torch.float32))
        return apply_kernel(evaluator, widened, weight).to(dtype)
    differentiable = torch.is_grad_enabled() and (weight.requires_grad or inputs.requires_grad)
    if not inputs.is_cpu:
        saved = differentiable and inputs.shape[:-1].numel() * evaluator.saved_values()
        if saved > _MOST_SAVED_VALUES and not inputs.is_meta:
            return apply_kernel(evaluator, inputs.cpu(), weight).to(inputs.device)
        return _in_torch(evaluator, inputs, weight.to(inputs))
    if weight.dtype is not dtype or not weight.is_cpu:
        weight = weight.to("cpu", dtype)
    try:
        if not (torch.jit.is_tracing() or _is_transformed(inputs) or _is_transformed(weight)):
            return _on_kernels(evaluator, inputs, weight, differentiable)
    except RuntimeError:
        # Inside torch.export, or a torch.func transform of other tensors. torch has no public test
        # for these, but it refuses NumPy's view of the tensor or our autograd function.
        pass
    return _in_torch(evaluator, inputs, weight)


def _in_torch(evaluator: Evaluator, inputs: Tensor, weight: Tensor) -> Tensor:
    if not torch.amp.is_autocast_available(inputs.device.type):
        return evaluator.in_torch(inputs, weight)
    with torch.autocast(inputs.device.type, enabled=False):  # Rounding adds up over the gates.
        return evaluator.in_torch(inputs, weight)


def _on_kernels(
    evaluator: Evaluator, inputs: Tensor, weight: Tensor, differentiable: bool
) -> Tensor:
    if inputs.ndim != 2:
        leading = inputs.shape[:-1]
        rows = inputs.reshape(leading.numel(), inputs.shape[-1])
        outputs = _on_kernels(evaluator, rows, weight, differentiable)
        return outputs.reshape(*leading, outputs.shape[-1])
    inputs = inputs.contiguous()
    weight = weight.contiguous()
    if differentiable:
        return _Kernel.apply(inputs, weight, evaluator)
    evaluation = evaluator.on_kernels(
        inputs.numpy(force=True), weight.numpy(force=True), gradients=False
    )
    return torch.from_numpy(evaluation.outputs)
