"""The default network: heads that read a circuit's measurements and the size of the reading."""

import math
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from ...nn import QuantumLayer
from .circuits import z_string_layer
from .reduction import whitening
from .row_kernels import ACTIVATIONS, LOG_GAIN, SOFTENING, load_rows, read_rows

if TYPE_CHECKING:
    from .networks import Architecture

# Past this many rows, torch's matrix products are faster than the kernels.
_FEW_ROWS = 8
# The all-zero reading lies among the data if its whitened mean square is under this: 2σ a channel.
_NEAR_ORIGIN = 4
# A direction's RMS is at most 1; this leaves room for the readout's distortion.
_LONGEST_DIRECTION = 1.25
# Past this, the noise of 4,096 shots is as large as the direction that they measure.
_MOST_AMPLIFICATION = 64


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
        sizes = np.sqrt(np.einsum("ij,ij->i", offsets, offsets) / len(offsets.T) + SOFTENING)[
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
        features = torch.addmm(self.readout[-1], self.measure(directions), self.readout[:-1])
        if self.circuit.engine.exact or self.architecture.fitted_for_noise or self.training:
            return features
        return self._contained(features)

    def forward(self, encoded: Tensor) -> Tensor:
        """Return each member's POD coefficients, shape (members, rows, modes)."""
        features = self._features(encoded[:, :-1])
        sizes = encoded[:, -1:]
        if self.architecture.polar:
            return self.apply_heads(torch.cat([features, LOG_GAIN * sizes.log()], 1)) * sizes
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
        """Return ``forward`` of the encoded readings."""
        with torch.inference_mode():
            circuit = self.circuit
            if len(standardised) > _FEW_ROWS or not (circuit is None or circuit.engine.exact):
                return self(torch.from_numpy(self.encode(standardised))).numpy()
            if circuit is None:  # The direction reaches the heads as it is.
                encoder = readout = np.eye(len(self.origin) + 1, len(self.origin))
            else:
                encoder = self.encoder.numpy()
                readout = self.readout.numpy()
            loaded, sizes = load_rows(
                np.ascontiguousarray(standardised),
                self.mixing.numpy(),
                self.origin.numpy(),
                encoder,
            )
            return read_rows(
                loaded if circuit is None else circuit(torch.from_numpy(loaded)).numpy(),
                sizes,
                readout,
                tuple(matrix.numpy() for matrix in self.heads.parameters(recurse=False)),
                self.architecture.polar,
                ACTIVATIONS.index(self.architecture.activation),
            )

    def _contained(self, features: Tensor) -> Tensor:
        """Shorten measured directions that no reading has, which the heads would extrapolate."""
        channels = self.architecture.channels
        amplification = self.readout[:-1, :channels].norm().item() / math.sqrt(channels)
        if amplification > _MOST_AMPLIFICATION:
            warnings.warn(
                "This twin was fitted for an exact circuit, and its readout amplifies shot noise "
                f"{amplification:,.0f}-fold. For a backend, fit it with circuit_noise.",
                stacklevel=2,
            )
        lengths = features[:, :channels].square().mean(1, keepdim=True).sqrt()
        return features / (lengths / _LONGEST_DIRECTION).clamp(min=1)
