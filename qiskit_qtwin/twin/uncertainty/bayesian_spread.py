"""The Bayesian QMLP as the measure of how hard a reading is.

The posterior is a Gaussian about the trained weights, with a width for each weight of the heads,
the encoder and the circuit. It is the Laplace approximation, with a diagonal Gauss–Newton matrix.
"""

import copy

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from ..model.networks import Network

# Each probe is one backward pass. This many give a width to about a tenth.
_PROBES = 48
_ROWS_IN_A_PROBE = 256
_DRAWS = 12
_ROWS_AT_ONCE = 2048
# For a tensor that training left at zero, and for a network that makes no error.
_LEAST_VARIANCE = 1e-12


def fit_posterior_std(
    network: Network, readings: np.ndarray, variance: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the posterior standard deviation of each weight of a trained network.

    The prior of each tensor is a Gaussian as wide as its own weights.

    Args:
        network: It is left as it is.
        readings: The standardised training readings, shape (cases, channels).
        variance: That of the network's error on held-out cases, summed over its outputs.
        rng: Draws the probes.

    Returns:
        Shape (weights,), in the order of ``network.parameters()``.
    """
    network = copy.deepcopy(network).requires_grad_()
    weights = list(network.parameters())
    curvatures = [torch.zeros_like(weight) for weight in weights]
    for _ in range(_PROBES):
        rows = rng.integers(len(readings), size=_ROWS_IN_A_PROBE)
        with torch.enable_grad():
            outputs = network(torch.from_numpy(network.encode(readings[rows])))
        # With random signs, a gradient's square is on average the sum of each output's own.
        signs = torch.from_numpy(rng.choice([-1.0, 1.0], outputs.shape))
        gradients = torch.autograd.grad(outputs, weights, signs, materialize_grads=True)
        for curvature, gradient in zip(curvatures, gradients, strict=True):
            curvature += gradient.square()
    scale = len(readings) / (_PROBES * _ROWS_IN_A_PROBE * max(variance, _LEAST_VARIANCE))
    precisions = [
        scale * curvature + 1 / weight.detach().square().mean().clamp(min=_LEAST_VARIANCE)
        for curvature, weight in zip(curvatures, weights, strict=True)
    ]
    return parameters_to_vector(precisions).rsqrt().numpy()


class PosteriorSpread:
    """How far the network's outputs scatter over a fixed set of draws from the posterior.

    Args:
        network: Holds the posterior's mean.
        posterior_std: What ``fit_posterior_std`` gave.
        metric: The scatter is measured after this map of the outputs, shape (modes, any).
    """

    def __init__(self, network: Network, posterior_std: np.ndarray, metric: np.ndarray) -> None:
        self._metric = metric
        mean = parameters_to_vector(network.parameters()).detach()
        deviations = posterior_std * np.random.default_rng(0).standard_normal((_DRAWS, len(mean)))
        self._networks = [copy.deepcopy(network) for _ in deviations]
        for drawn, deviation in zip(self._networks, torch.from_numpy(deviations), strict=True):
            vector_to_parameters(mean + deviation, drawn.parameters())

    def __call__(self, standardised: np.ndarray) -> np.ndarray:
        """Return the standard deviation for each reading, shape (rows,)."""
        spreads = []
        for start in range(0, len(standardised), _ROWS_AT_ONCE):
            rows = standardised[start : start + _ROWS_AT_ONCE]
            encoded = torch.from_numpy(self._networks[0].encode(rows))
            with torch.inference_mode():
                draws = np.array([drawn(encoded).mean(0).numpy() for drawn in self._networks])
            spreads.append(np.sqrt((draws @ self._metric).var(axis=0).sum(axis=1)))
        return np.concatenate(spreads)
