"""One call that puts a posterior on a whole model."""

from collections.abc import Callable

from torch import nn

from .base import Posterior
from .sampled import Dropout, Ensemble, Langevin
from .variational import LowRank, MeanField

METHODS: dict[str, Callable[..., Posterior]] = {
    "mean_field": MeanField,
    "low_rank": LowRank,
    "langevin": Langevin,
    "dropout": Dropout,
    "ensemble": Ensemble,
    "point": Posterior,
}
"""The class of each method that ``bayesian`` takes."""


def bayesian(model: nn.Module, method: str = "mean_field", **options: float) -> Posterior:
    """Put a posterior on the weights of a model's circuit, linear and convolution layers.

    Angles are drawn, never matrices, so every draw of an orthogonal layer is exactly orthogonal.

    Args:
        model: Any module. It is not copied: training the posterior trains it.
        method: ``"mean_field"`` or ``"low_rank"`` for a Gaussian, ``"langevin"`` for samples,
            ``"ensemble"``, ``"dropout"``, or ``"point"`` for the mode alone.
        **options: ``prior_std``; and ``initial_std`` for the Gaussians, ``rank`` for the low-rank
            one, ``size`` for samples and ensembles, ``step_size`` for Langevin, or dropout's
            ``rate``.

    Returns:
        The posterior, not yet trained; see its ``fit`` and ``predict``.

    Raises:
        ValueError: If the method is unknown, or the model has no such layer.

    Examples:
        >>> import torch
        >>> from qiskit_qtwin.nn import gaussian_nll
        >>> x = torch.linspace(-1, 1, 50)[:, None]
        >>> posterior = bayesian(nn.Linear(1, 1))
        >>> _ = posterior.fit(x, 2 * x, gaussian_nll(0.1), steps=200, lr=0.1, seed=0)
        >>> round(posterior.predict(torch.ones(1, 1), seed=0).mean.item())
        2
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}; choose from {', '.join(METHODS)}.")
    return METHODS[method](model, **options)
