"""Adam in the eigenbasis of each weight matrix's gradient covariances."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

# Keeps the step finite where a gradient has always been zero.
_LEAST_DEVIATION = 1e-10
# In learning rates. A turn of the bases can leave a second moment far too small for a few steps.
_LONGEST_STEP = 10
# The covariances change slowly, so only one gradient in this many is added to them.
_STEPS_PER_COVARIANCE = 2


class Soap(torch.optim.Optimizer):
    """SOAP, or Shampoo with Adam in the Preconditioner's eigenbasis (Vyas et al., 2024).

    It converges much as a second-order method does, at nearly the cost of Adam.

    A parameter of two or more axes is a stack of matrices in its last two. Vectors get plain Adam.

    Args:
        params: The parameters to train.
        lr: The learning rate.
        betas: How slowly the mean, and the second moments, of the gradient are forgotten.
        weight_decay: An L2 penalty, added to the gradient as in ``torch.optim.Adam``.
        refresh: Steps between updates of the eigenbases.
    """

    def __init__(
        self,
        params: Iterable[Tensor] | Iterable[dict[str, Any]],
        lr: float = 1e-2,
        betas: tuple[float, float] = (0.95, 0.99),
        weight_decay: float = 0.0,
        refresh: int = 40,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "refresh": refresh}
        super().__init__(params, defaults)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Take one step along the stored gradients."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    _update(parameter, parameter.grad, self.state[parameter], group)


def _update(parameter: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
    """Take Adam's step. A matrix's ``mean`` and ``power`` are kept in its eigenbases."""
    first, second = group["betas"]
    grad = grad.add(parameter, alpha=group["weight_decay"])
    is_matrix = grad.ndim > 1
    if is_matrix:
        grad = grad.reshape(-1, *grad.shape[-2:])
    if not state:
        state.update(step=0, mean=torch.zeros_like(grad), power=torch.zeros_like(grad))
    state["step"] = step = state["step"] + 1
    if is_matrix:
        _track_covariances(grad, state, second)
        if step % group["refresh"] == 1:
            _refresh_bases(state)
        left, right = state["bases"]
        grad = left.mT.bmm(grad).bmm(right)
    mean = state["mean"].lerp_(grad, 1 - first)
    power = state["power"].lerp_(grad.square_(), 1 - second)
    direction = mean / power.sqrt().add_(_LEAST_DEVIATION)
    if is_matrix:
        direction = left.bmm(direction).bmm(right.mT).view_as(parameter)
    correction = math.sqrt(1 - second**step) / (1 - first**step)
    parameter.add_(direction.clamp_(-_LONGEST_STEP, _LONGEST_STEP), alpha=-group["lr"] * correction)


def _track_covariances(grad: Tensor, state: dict[str, Any], memory: float) -> None:
    if "bases" not in state:
        state["covariances"] = [side @ side.mT for side in (grad, grad.mT)]
        state["bases"] = [
            torch.linalg.eigh(covariance.double())[1].flip(-1).to(covariance)
            for covariance in state["covariances"]
        ]
    elif (state["step"] - 1) % _STEPS_PER_COVARIANCE == 0:
        kept = memory**_STEPS_PER_COVARIANCE
        for covariance, side in zip(state["covariances"], (grad, grad.mT), strict=True):
            covariance.baddbmm_(side, side.mT, beta=kept, alpha=1 - kept)


def _refresh_bases(state: dict[str, Any]) -> None:
    """Do one power iteration. The second moments follow the eigenvectors as their order changes."""
    bases = state["bases"]
    mean = bases[0] @ state["mean"] @ bases[1].mT
    for axis, covariance in enumerate(state["covariances"]):
        image = covariance @ bases[axis]
        order = (image * bases[axis]).sum(-2, keepdim=True).argsort(descending=True)
        bases[axis] = torch.linalg.qr(image.take_along_dim(order, -1)).Q
        state["power"] = state["power"].take_along_dim(order if axis else order.mT, axis - 2)
    state["mean"] = bases[0].mT @ mean @ bases[1]
