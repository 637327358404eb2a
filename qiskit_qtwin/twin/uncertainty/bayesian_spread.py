"""The Bayesian QMLP as the measure of how hard a reading is."""

import copy

import numpy as np
import torch

from ...nn import bayesian
from ...nn.training import minibatches, seeded, train
from ..model.cases import Cases
from ..model.networks import Network

_STEPS = 600
_DRAWS = 16


def fit_log_std(network: Network, cases: Cases, variance: float, seed: int) -> np.ndarray:
    """The widths of a mean-field posterior about the weights, under noise of ``variance``."""
    posterior = bayesian(copy.deepcopy(network).requires_grad_())
    inputs, targets = (
        torch.from_numpy(network.encode(cases.inputs)),
        torch.from_numpy(cases.targets),
    )
    batches = minibatches(len(inputs), 128)

    def misfit(model: torch.nn.Module) -> torch.Tensor:
        rows = next(batches)
        return (model(inputs[rows]).mean(0) - targets[rows]).square().sum(-1).mean() / (
            2 * variance
        )

    with seeded(seed), torch.enable_grad():
        optimizer = torch.optim.Adam([posterior.get_parameter("log_std")], 0.05)
        train(posterior, optimizer, lambda: posterior.loss(misfit, len(inputs)), _STEPS)
    return posterior.get_parameter("log_std").detach().numpy()


def posterior_spread(network: Network, log_std: np.ndarray, standardised: np.ndarray) -> np.ndarray:
    """The size of the outputs' standard deviation over a fixed set of draws."""
    posterior = bayesian(copy.deepcopy(network).requires_grad_())
    posterior.get_parameter("log_std").data = torch.tensor(log_std)
    draws = posterior.predict(
        torch.from_numpy(network.encode(standardised)), samples=_DRAWS, seed=0
    )
    return draws.samples.mean(1).var(0).sum(-1).sqrt().numpy() + 1e-300
