"""Gaussian posteriors, trained on the evidence lower bound. The model's weights are the mean."""

import math
from contextlib import AbstractContextManager
from typing import TypeVar

import torch
from torch import Tensor, nn

from ..engines.autograd import Context
from .base import BatchLoss, Posterior, flatten

# The low-rank part starts at this share of σ: negligible, but not zero, where it has no gradient.
_INITIAL_FACTOR = 0.01


_Scalar = TypeVar("_Scalar", float, Tensor)


def _kl_divergence(squares: _Scalar, log_stds: _Scalar, count: int, prior_std: float) -> _Scalar:
    """Return the Kullback–Leibler (KL) divergence of independent Gaussians from the prior.

    For a prior N(0, s²) it is Σ (μ² + σ²) / 2s² − log(σ/s) − ½.

    Args:
        squares: Σ μ² + σ².
        log_stds: Σ log σ.
        count: The number of weights.
        prior_std: The s.
    """
    return squares / (2 * prior_std**2) - log_stds + count * (math.log(prior_std) - 0.5)


class _DrawWithPrior(torch.autograd.Function):
    """A draw and each example's share of the KL divergence as one node, which halves a step."""

    @staticmethod
    def forward(
        ctx: Context, posterior: "MeanField", num_data: int, log_std: Tensor, *means: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.posterior = posterior
        ctx.mean = mean = flatten(means)
        ctx.std = std = log_std.exp()
        ctx.offset = torch.randn_like(std).mul_(std)
        ctx.num_data = num_data
        squares = mean.dot(mean).item() + std.dot(std).item()
        divergence = _kl_divergence(squares, log_std.sum().item(), len(std), posterior.prior_std)
        return std.new_full((), divergence / num_data), *posterior._unflatten(mean + ctx.offset)

    @staticmethod
    def backward(ctx: Context, by_kl: Tensor, *by_draws: Tensor) -> tuple[Tensor | None, ...]:
        kl_weight = by_kl.item() / ctx.num_data
        prior_weight = kl_weight / ctx.posterior.prior_std**2
        by_mean = flatten(by_draws)
        by_log_std = torch.full_like(ctx.std, -kl_weight).addcmul_(by_mean, ctx.offset)
        by_log_std.addcmul_(ctx.std, ctx.std, value=prior_weight)
        by_mean.add_(ctx.mean, alpha=prior_weight)
        return None, None, by_log_std, *ctx.posterior._unflatten(by_mean)


class MeanField(Posterior):
    """An independent Gaussian on each weight.

    Args:
        model: Its weights are the means.
        prior_std: The width of the prior.
        initial_std: The first width of every weight.
    """

    def __init__(
        self, model: nn.Module, *, prior_std: float = 1.0, initial_std: float = 0.01
    ) -> None:
        super().__init__(model, prior_std=prior_std)
        if not initial_std > 0:
            raise ValueError(f"Expected a positive initial_std, got {initial_std}.")
        self.log_std = nn.Parameter(torch.full_like(self.flat_parameters(), math.log(initial_std)))

    def _offset(self) -> Tensor:
        return self.log_std.exp() * torch.randn_like(self.log_std)

    def drawn(self, index: int | None = None) -> AbstractContextManager[nn.Module]:
        """Return a context in which the model holds fresh weights from the Gaussian."""
        return self._holding(self._unflatten(self.flat_parameters() + self._offset()))

    def count_draws(self, wanted: int) -> int:
        """Return ``wanted``, since every draw is new."""
        return wanted

    def penalty(self) -> Tensor:
        """Return the KL divergence of the posterior from the prior."""
        squares = (self.flat_parameters().square() + (2 * self.log_std).exp()).sum()
        return _kl_divergence(squares, self.log_std.sum(), len(self.log_std), self.prior_std)

    def loss(self, batch_loss: BatchLoss, num_data: int) -> Tensor:
        """Return minus the evidence lower bound, for each of the ``num_data`` examples."""
        means = self.uncertain_parameters()
        divergence, *values = _DrawWithPrior.apply(self, num_data, self.log_std, *means)
        with self._holding(values) as model:
            return batch_loss(model) + divergence


class LowRank(MeanField):
    """A Gaussian of covariance diag(σ²) + FFᵀ, in which weights can make up for each other.

    Args:
        model: Its weights are the means.
        rank: The number of columns of F.
        **options: ``prior_std`` and ``initial_std``, as for ``MeanField``.
    """

    def __init__(self, model: nn.Module, *, rank: int = 4, **options: float) -> None:
        super().__init__(model, **options)
        if rank < 1:
            raise ValueError(f"Expected a rank of at least 1, got {rank}.")
        # F = σ·factor, so that one learning rate suits both.
        directions = self.log_std.new_empty(len(self.log_std), rank).normal_()
        self.factor = nn.Parameter(_INITIAL_FACTOR * directions)

    def _offset(self) -> Tensor:
        shared = self.factor @ torch.randn_like(self.factor[0])
        return self.log_std.exp() * (torch.randn_like(shared) + shared)

    def penalty(self) -> Tensor:
        """Return the KL divergence from the prior, by the matrix determinant lemma."""
        gram = self.factor.T @ self.factor
        volume = torch.logdet(gram + torch.eye(len(gram)).to(gram))
        spread = (self.log_std.exp()[:, None] * self.factor / self.prior_std).square().sum()
        return super().penalty() + (spread - volume) / 2

    loss = Posterior.loss
