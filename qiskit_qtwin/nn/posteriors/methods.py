"""One call that puts a posterior on a whole model."""

from typing import Any

from torch import nn

from .base import Posterior
from .sampled import Dropout, Ensemble, Langevin
from .variational import LowRank, MeanField

METHODS: dict[str, type[Posterior]] = {
    "mean_field": MeanField,
    "low_rank": LowRank,
    "langevin": Langevin,
    "dropout": Dropout,
    "ensemble": Ensemble,
    "point": Posterior,
}


def bayesian(model: nn.Module, method: str = "mean_field", **options: Any) -> Posterior:
    """A posterior over the angles and weights of every circuit, linear and convolution layer.

    Angles are drawn, never matrices, so every draw of an orthogonal layer is exactly orthogonal.

    Args:
        model: Any module. It is not copied: training the posterior trains it.
        method: A key of ``METHODS``.
        **options: ``prior_std``, and those of the method's class.

    Raises:
        ValueError: If the method is unknown, or the model has no such layer.
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}; choose from {', '.join(METHODS)}.")
    return METHODS[method](model, **options)
