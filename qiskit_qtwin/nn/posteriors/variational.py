"""Gaussian posteriors, trained on the evidence lower bound. The model's weights are the mean."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .base import BatchLoss, Posterior, flatten


class _DrawWithPrior(torch.autograd.Function):
    """A mean-field draw and the weighted KL term as one node, which halves a small model's step."""

    @staticmethod
    def forward(ctx: Any, posterior: Any, share: float, log_std: Tensor, *means: Tensor) -> Any:
        mean, std = flatten(means), log_std.exp()
        offset = torch.randn_like(std).mul_(std)
        precision = posterior.prior_std**-2
        ctx.kept = posterior, share, precision, mean, std, offset
        squares = mean.dot(mean).item() + std.dot(std).item()
        kl = (precision * squares - len(std) * (1 + math.log(precision))) / 2 - log_std.sum().item()
        return std.new_full((), share * kl), *posterior._unflatten(mean + offset)

    @staticmethod
    def backward(ctx: Any, by_kl: Tensor, *by_draws: Tensor) -> Any:
        posterior, share, precision, mean, std, offset = ctx.kept
        by_mean, weight = flatten(by_draws), share * by_kl.item()
        by_log_std = torch.full_like(std, -weight).addcmul_(by_mean, offset)
        by_log_std.addcmul_(std, std, value=weight * precision)
        by_mean.add_(mean, alpha=weight * precision)
        return None, None, by_log_std, *posterior._unflatten(by_mean)


class MeanField(Posterior):
    """An independent Gaussian on each weight: the paper's posterior.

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

    def drawn(self, index: int | None = None) -> Any:
        """A context in which the model holds fresh weights from the Gaussian."""
        return self._holding(self._unflatten(self.flat_parameters() + self._offset()))

    def count_draws(self, wanted: int) -> int:
        """There is no end to them."""
        return wanted

    def penalty(self) -> Tensor:
        """KL(posterior ‖ prior); for the N(0, 1) prior, ½ Σ (σ² + μ² − log σ² − 1)."""
        log_ratio = 2 * (self.log_std - math.log(self.prior_std))
        return super().penalty() + (log_ratio.exp() - log_ratio - 1).sum() / 2

    def loss(self, batch_loss: BatchLoss, num_data: int) -> Tensor:
        """−ELBO / ``num_data``, where that is the size of the whole training set."""
        means = self.uncertain_parameters()
        kl, *values = _DrawWithPrior.apply(self, 1 / num_data, self.log_std, *means)
        with self._holding(values) as model:
            return batch_loss(model) + kl


class LowRank(MeanField):
    """A Gaussian of covariance diag(σ²) + FFᵀ, in which weights can make up for each other.

    ``rank`` is the number of columns of F; the other arguments are those of ``MeanField``.
    """

    def __init__(self, model: nn.Module, *, rank: int = 4, **options: float) -> None:
        super().__init__(model, **options)
        if rank < 1:
            raise ValueError(f"Expected a rank of at least 1, got {rank}.")
        # F = σ·factor, so that one learning rate suits both.
        self.factor = nn.Parameter(0.01 * self.log_std.new_empty(len(self.log_std), rank).normal_())

    def _offset(self) -> Tensor:
        shared = self.factor @ torch.randn_like(self.factor[0])
        return self.log_std.exp() * (torch.randn_like(shared) + shared)

    def penalty(self) -> Tensor:
        """KL(posterior ‖ prior), by the matrix determinant lemma."""
        gram = self.factor.T @ self.factor
        volume = torch.logdet(gram + torch.eye(len(gram)).to(gram))
        spread = (self.log_std.exp()[:, None] * self.factor / self.prior_std).square().sum()
        return super().penalty() + (spread - volume) / 2

    loss = Posterior.loss
