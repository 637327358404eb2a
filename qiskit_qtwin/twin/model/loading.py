"""Which directions of a reading to load into the default's circuit, and how to read them back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .reduction import LEAST_VARIANCE
from .residual_network import ResidualNetwork

# New readings stray from the training ones, so the readout is also fitted on copies that are moved
# by this many standard deviations.
_STRAY = 0.5


@dataclass(frozen=True)
class ActiveSubspace:
    """Uncorrelated coordinates of a direction, in order of how much the heads depend on them.

    They are the eigenvectors of the mean outer product of the heads' gradients.

    Attributes:
        axes: From a direction to its coordinates, shape (channels, channels).
        inverse: From the coordinates back to the direction.
        importance: Each coordinate's share of the mean squared gradient.
    """

    axes: Tensor
    inverse: Tensor
    importance: Tensor

    @classmethod
    def of(cls, heads: ResidualNetwork, encoded: Tensor) -> Self:
        """Return that of a network with no circuit, over these encoded readings."""
        encoded = encoded.clone().requires_grad_()
        with torch.enable_grad():
            outputs = heads(encoded).mean(0)
            (gradients,) = torch.autograd.grad(outputs, encoded, torch.randn_like(outputs))
        directions = encoded.detach()[:, :-1]
        variances, principal = torch.linalg.eigh(directions.T @ directions / len(directions))
        deviations = variances.clamp(min=LEAST_VARIANCE).sqrt()
        whitened = gradients[:, :-1] @ (principal * deviations)
        # The second term orders the coordinates by their variance, where the heads have no say.
        moments = whitened.T @ whitened
        moments += torch.diag(deviations) * (moments.trace() + 1) * torch.finfo(torch.float32).eps
        squares, turn = (part.flip(-1) for part in torch.linalg.eigh(moments))
        return cls(
            axes=(principal / deviations @ turn),
            inverse=(principal * deviations @ turn).T,
            importance=(squares / squares.sum()).clamp(min=0),
        )

    def leading(self, count: int) -> Self:
        """Return the subspace of the first ``count`` coordinates."""
        return type(self)(self.axes[:, :count], self.inverse[:count], self.importance[:count])

    def project(self, directions: Tensor) -> Tensor:
        """Return what the coordinates say of these directions."""
        return directions @ self.axes @ self.inverse

    def around(self, directions: Tensor, count: int) -> Tensor:
        """Return ``count`` of these directions, repeated if need be; every other one is moved."""
        rows = directions[np.arange(count) % len(directions)]
        steps = torch.randn(count // 2, len(self.inverse), dtype=rows.dtype)
        moved = rows[1::2] + _STRAY * steps @ self.inverse
        rows[1::2] = rows[1::2].norm(dim=1, keepdim=True) * torch.nn.functional.normalize(moved)
        return rows


def linear_readout(strings: Tensor, wanted: Tensor, noise: float) -> Tensor:
    """Return the best linear estimate of ``wanted`` from Z strings that will have this much noise.

    Args:
        strings: Exact values, shape (rows, strings).
        wanted: Shape (rows, values).
        noise: The standard deviation of each measured string.

    Returns:
        Shape (strings + 1, values); the last row is the bias.
    """
    centre = strings.mean(0)
    centred = strings - centre
    covariance = centred.T @ centred / len(strings) + noise**2 * torch.eye(len(centre)).to(centre)
    weights = torch.linalg.solve(covariance, centred.T @ wanted / len(strings))
    return torch.vstack([weights, wanted.mean(0) - centre @ weights])
