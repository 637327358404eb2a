"""The default network: heads that read a circuit's measurements and the size of the reading."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from ...nn import QuantumLayer
from .circuits import z_string_layer
from .reduction import whitening

if TYPE_CHECKING:
    from .networks import Architecture

# Added to a reading's mean square, so that its direction and log size stay smooth through zero.
_SOFTENING = 0.03
# Brings the log size to about the spread of the other inputs of the heads.
_LOG_GAIN = 0.3
# The all-zero reading lies among the data if its whitened mean square is under this: 2σ a channel.
_NEAR_ORIGIN = 4


class _Tanh(torch.autograd.Function):
    """tanh x = 2σ(2x) − 1, in place. torch's own is slower by a fifth of a whole training step."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        values.add_(values).sigmoid_()
        values.add_(values).sub_(1)
        ctx.mark_dirty(values)
        ctx.save_for_backward(values)
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, ctx.saved_tensors[0])


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "silu": nn.functional.silu,
    "tanh": _Tanh.apply,
}
_ARRAY_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda values: np.maximum(values, 0),
    "silu": lambda values: values * expit(values),
    "tanh": np.tanh,
}


class ResidualNetwork(nn.Module):
    """An ensemble of heads behind one shared circuit.

    A reading is split into its direction and its size. ``encoder`` turns the direction into the
    circuit's loading angles, and ``readout`` takes weighted sums of the measured Z strings. The
    heads get those and the size. With no circuit, they get the direction itself.

    In ``polar`` form the heads' output is scaled by the size: a linear structure under twice the
    load moves twice as far. In the other forms their input is.

    Attributes:
        heads: A matrix for each layer, shape (members, inputs + 1, outputs); the last row is the
            bias.
    """

    mixing: Tensor
    origin: Tensor
    encoder: Tensor
    readout: Tensor
    circuit: QuantumLayer | None

    def __init__(self, architecture: "Architecture") -> None:
        super().__init__()
        self.architecture = plan = architecture
        self.register_buffer("mixing", torch.eye(plan.channels))
        self.register_buffer("origin", torch.zeros(plan.channels))
        features = self._add_circuit()
        matrices = [
            torch.empty(plan.members, rows + 1, columns).uniform_(-1, 1) / math.sqrt(rows)
            for rows, columns in pairwise((features + 1, *plan.hidden, plan.modes))
        ]
        matrices[
            -1
        ].zero_()  # The heads start as the zero function, and the twin as the linear fit.
        self.heads = nn.ParameterList(matrices)

    def _add_circuit(self) -> int:
        """Build the circuit and the maps around it, and return how many values they give."""
        plan = self.architecture
        if not plan.encoding:
            self.circuit = None
            return plan.channels
        self.circuit = z_string_layer(plan)
        strings = self.circuit.out_features
        features = plan.channels + strings * (plan.registers > 1)
        # As in the heads, the last row is the bias.
        self.encoder = nn.Parameter(torch.zeros(plan.channels + 1, self.circuit.in_features))
        self.register_buffer("readout", torch.zeros(strings + 1, features))
        return features

    def adapt(self, standardised: np.ndarray, origin: np.ndarray) -> None:
        """Fit the whitening, and centre on the all-zero reading if that lies among the data."""
        if self.architecture.whiten:
            self.mixing.copy_(torch.from_numpy(whitening(standardised)))
        origin = origin @ self.mixing.numpy()
        if self.architecture.polar and np.square(origin).mean() < _NEAR_ORIGIN:
            self.origin.copy_(torch.from_numpy(origin))

    def encode(self, standardised: np.ndarray) -> np.ndarray:
        """Return each reading's direction and, in a last column, its size."""
        offsets = standardised @ self.mixing.numpy() - self.origin.numpy()
        sizes = np.sqrt(np.einsum("ij,ij->i", offsets, offsets) / len(offsets.T) + _SOFTENING)[
            :, None
        ]
        return np.concatenate([offsets / sizes, sizes], axis=1)

    def measure(self, directions: Tensor) -> Tensor:
        """Return the circuit's Z strings, shape (rows, strings)."""
        assert self.circuit is not None
        return self.circuit(torch.addmm(self.encoder[-1], directions, self.encoder[:-1]))

    def _features(self, directions: Tensor) -> Tensor:
        if self.circuit is None:
            return directions
        return torch.addmm(self.readout[-1], self.measure(directions), self.readout[:-1])

    def forward(self, encoded: Tensor) -> Tensor:
        """Return each member's POD coefficients, shape (members, rows, modes)."""
        features = self._features(encoded[:, :-1])
        sizes = encoded[:, -1:]
        if self.architecture.polar:
            return self.apply_heads(torch.cat([features, _LOG_GAIN * sizes.log()], 1)) * sizes
        return self.apply_heads(torch.cat([features * sizes, torch.zeros_like(sizes)], 1))

    def apply_heads(self, values: Tensor) -> Tensor:
        """Return each head's outputs for the same rows of inputs."""
        activation = _ACTIVATIONS[self.architecture.activation]
        values = values.expand(self.architecture.members, -1, -1)
        for depth, matrix in enumerate(self.heads.parameters()):
            weight, bias = matrix.split_with_sizes([matrix.shape[1] - 1, 1], dim=1)
            values = torch.baddbmm(bias, activation(values) if depth else values, weight)
        return values

    def predict(self, standardised: np.ndarray) -> np.ndarray:
        """Return ``forward`` of the encoded readings, in NumPy: for a few rows torch is slower."""
        plan = self.architecture
        values = self.encode(standardised)
        features = values[:, :-1]
        sizes = values[:, -1:]
        if (circuit := self.circuit) is not None:
            angles = torch.from_numpy(_affine(features, self.encoder))
            with torch.inference_mode():
                features = _affine(circuit(angles).numpy(), self.readout)
        if plan.polar:
            values = np.concatenate([features, _LOG_GAIN * np.log(sizes)], axis=1)
        else:
            values = np.concatenate([features * sizes, np.zeros_like(sizes)], axis=1)
        activation = _ARRAY_ACTIVATIONS[plan.activation]
        for depth, matrix in enumerate(self.heads.parameters(recurse=False)):
            values = _affine(activation(values) if depth else values, matrix)
        return values * sizes if plan.polar else values


def _affine(values: np.ndarray, matrix: Tensor) -> np.ndarray:
    """Apply a matrix, or a stack of them, whose last row is the bias."""
    array = matrix.detach().numpy()
    outputs = values @ array[..., :-1, :]
    outputs += array[..., -1:, :]
    return outputs
