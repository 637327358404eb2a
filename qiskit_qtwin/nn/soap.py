"""Adam in the eigenbasis of each weight matrix's gradient covariances."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Soap(torch.optim.Optimizer):
    """The SOAP optimiser (Vyas et al., 2024): second-order convergence at nearly Adam's cost.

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
                    self._update(parameter, parameter.grad, self.state[parameter], group)

    def _update(self, parameter: Tensor, grad: Tensor, state: Any, group: dict[str, Any]) -> None:
        first, second = group["betas"]
        grad = grad.add(parameter, alpha=group["weight_decay"])
        if not state:
            state.update(step=0, mean=torch.zeros_like(grad), power=torch.zeros_like(grad))
        state["step"] = step = state["step"] + 1
        mean = state["mean"].lerp_(grad, 1 - first)
        if grad.ndim > 1:
            left, right = _bases(grad, state, second, step % group["refresh"] == 1)
            grad, mean = left.mT @ torch.stack([grad, mean]) @ right
        power = state["power"].lerp_(grad * grad, 1 - second)
        direction = mean / power.sqrt().add_(1e-10)
        if grad.ndim > 1:
            direction = left @ direction @ right.mT
        correction = math.sqrt(1 - second**step) / (1 - first**step)
        parameter.add_(direction.clamp_(-10, 10), alpha=-group["lr"] * correction)


def _bases(grad: Tensor, state: Any, memory: float, refresh: bool) -> list[Tensor]:
    """Track both covariances of ``grad``, and return their eigenvectors."""
    sides = grad, grad.mT
    if "bases" not in state:
        state["covariances"] = [side @ side.mT for side in sides]
        state["bases"] = [
            torch.linalg.eigh(c.double())[1].flip(-1).to(c) for c in state["covariances"]
        ]
    elif state["step"] % 2:
        for covariance, side in zip(state["covariances"], sides, strict=True):
            covariance.lerp_(side @ side.mT, 1 - memory**2)
    if refresh:
        # One power iteration; the second moments follow the eigenvectors as their order changes.
        for axis, covariance in enumerate(state["covariances"]):
            image = covariance @ state["bases"][axis]
            order = (image * state["bases"][axis]).sum(-2, keepdim=True).argsort(descending=True)
            state["bases"][axis] = torch.linalg.qr(image.take_along_dim(order, -1)).Q
            state["power"] = state["power"].take_along_dim(order if axis else order.mT, axis - 2)
    return state["bases"]
