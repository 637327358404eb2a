"""The torch networks, from standardised readings to POD coefficients.

Each takes the rows that its ``encode`` made, and returns shape (members, rows, modes).
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from qiskit import QuantumCircuit
from torch import Tensor, nn

from ...circuit import hilbert_schmidt_feature_map, ring_ansatz, spd_feature_map
from ...linalg import hilbert_schmidt_angles, polynomial_features, top_eigenvectors
from ...nn import QuantumLayer
from ...qnn import z_observables
from .reduction import whitening

MAX_QUBITS = 20
MAX_TERMS = 4096


class SizeError(ValueError):
    """The model would be too large to train."""


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a network again; a model file holds it."""

    channels: int
    modes: int
    hidden: tuple[int, ...]
    encoding: str | None
    num_qubits: int
    reps: int
    degree: int
    epsilon: float
    residual: bool
    members: int = 1
    polar: bool = False
    whiten: bool = False
    activation: str = "silu"

    def __post_init__(self) -> None:
        if self.activation not in ("relu", "silu", "tanh"):
            raise ValueError(f"Unknown activation {self.activation!r}.")
        if self.encoding and self.num_qubits > MAX_QUBITS:
            raise SizeError(
                f"Too many qubits: this model needs {self.num_qubits}, and the limit for training "
                f"is {MAX_QUBITS}."
            )
        if self.encoding in ("learned", "hilbert_schmidt") and self.num_qubits % 2:
            raise ValueError(
                f"A Hilbert–Schmidt state needs an even number of qubits, got {self.num_qubits}."
            )
        if self.encoding in ("spd", "hilbert_schmidt") and self.terms > MAX_TERMS:
            raise SizeError(
                f"{self.channels} channels at degree {self.degree} give {self.terms:,} polynomial "
                f"terms; the limit is {MAX_TERMS:,}."
            )

    @property
    def terms(self) -> int:
        """The length of the polynomial expansion z."""
        return math.comb(self.channels + self.degree, self.degree)

    def build(self) -> "Network":
        """A network with fresh weights."""
        return ResidualNetwork(self) if self.residual else PaperNetwork(self)


def _circuit_layer(features: QuantumCircuit, reps: int) -> QuantumLayer:
    ansatz = ring_ansatz(features.num_qubits, reps)
    observables = z_observables(features.num_qubits)
    return QuantumLayer(
        features.compose(ansatz), features.parameters, ansatz.parameters, observables
    )


def _relu_layers(*widths: int) -> list[nn.Module]:
    return [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]


class PaperNetwork(nn.Module):
    """A model of the paper's Table 1."""

    projection: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = plan = architecture
        qubits, hidden = plan.num_qubits, plan.hidden
        loaded = 1 << qubits // 2 if plan.encoding == "hilbert_schmidt" else qubits
        if plan.encoding in ("spd", "hilbert_schmidt"):
            self.register_buffer("projection", torch.zeros(plan.terms, loaded))
        if plan.encoding is None:
            layers, width = _relu_layers(plan.channels, *hidden), hidden[-1]
        elif plan.encoding == "hidden":
            layers, width = _relu_layers(plan.channels, *hidden), qubits
            layers += [
                nn.Linear(hidden[-1], qubits),
                _circuit_layer(spd_feature_map(qubits), plan.reps),
            ]
        else:
            by_state = plan.encoding == "hilbert_schmidt"
            features = (hilbert_schmidt_feature_map if by_state else spd_feature_map)(loaded)
            layers = [_circuit_layer(features, plan.reps), *_relu_layers(qubits, *hidden)]
            width = hidden[-1]
        if plan.encoding != "hidden" and width < 16:
            nn.init.ones_(
                layers[-2].get_parameter("bias")
            )  # A narrow layer cannot spare a dead unit.
        self.layers = nn.Sequential(*layers, nn.Linear(width, plan.modes))

    def _expand(self, standardised: np.ndarray) -> np.ndarray:
        # Readings within about ±1 keep the linear terms, which carry the signs, above the others.
        return polynomial_features(standardised / 3, self.architecture.degree)

    def adapt(self, standardised: np.ndarray, origin: np.ndarray) -> None:
        """Find the top eigenvectors of the mean of K = zzᵀ + εI over the training data."""
        plan = self.architecture
        if plan.encoding in ("spd", "hilbert_schmidt"):
            z = self._expand(standardised)
            kept = min(self.projection.shape)
            axes = top_eigenvectors(z.T @ z / len(z) + plan.epsilon * np.eye(plan.terms), kept)
            if plan.encoding == "spd":
                axes /= np.sqrt(np.square(z @ axes[:, 0]).mean())
            self.projection[:, :kept] = torch.from_numpy(axes)

    def encode(self, standardised: np.ndarray) -> np.ndarray:
        """The part of the model that has nothing to train."""
        plan = self.architecture
        if plan.encoding == "sensors":
            return standardised / 2  # Six standard deviations either way stay within one turn.
        if plan.encoding not in ("spd", "hilbert_schmidt"):
            return standardised
        y = self._expand(standardised) @ self.projection.numpy()
        if plan.encoding == "spd":
            return y
        return hilbert_schmidt_angles(y, plan.epsilon, matrices=False)

    def forward(self, encoded: Tensor) -> Tensor:
        """The POD coefficients."""
        return self.layers(encoded)[None]


class ResidualNetwork(nn.Module):
    """The default: an ensemble of heads that read the inputs and one shared circuit.

    A linear encoder sets the angles of the Hilbert–Schmidt feature map, so it learns z in spherical
    coordinates. In ``polar`` form the heads see the direction and log size of the reading, and
    their output is scaled by its size: a linear structure under twice the load moves twice as far.
    """

    mixing: Tensor
    origin: Tensor
    _SOFTENING = 0.03
    _LOG_GAIN = 0.3
    # Damps the expectation values, so that the L2 penalty keeps them out until they earn a place.
    _CIRCUIT_GAIN = 0.08

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = plan = architecture
        self.register_buffer("mixing", torch.eye(plan.channels))
        self.register_buffer("origin", torch.zeros(plan.channels))
        self._activation = getattr(nn.functional, plan.activation)
        inputs = plan.channels + 1
        # The last row of each matrix is its bias. The heads start as the zero function.
        matrices = [
            torch.empty(plan.members, rows + 1, columns).uniform_(-1, 1) / math.sqrt(rows)
            for rows, columns in pairwise((inputs, *plan.hidden, plan.modes))
        ]
        matrices[-1].zero_()
        self.circuit = None
        if plan.encoding:
            features = hilbert_schmidt_feature_map(1 << plan.num_qubits // 2)
            self.encoder = nn.Linear(inputs, features.num_parameters)
            self.circuit = _circuit_layer(features, plan.reps)
            unread = torch.zeros(plan.members, plan.num_qubits, plan.hidden[0])
            matrices[0] = torch.cat([unread, matrices[0]], dim=1)
        self.heads = nn.ParameterList(matrices)

    def adapt(self, standardised: np.ndarray, origin: np.ndarray) -> None:
        """Fit the whitening, and centre on the all-zero reading if that lies among the data."""
        if self.architecture.whiten:
            self.mixing.copy_(torch.from_numpy(whitening(standardised)))
        origin = origin @ self.mixing.numpy()
        if self.architecture.polar and np.square(origin).mean() < 4:
            self.origin.copy_(torch.from_numpy(origin))

    def encode(self, standardised: np.ndarray) -> np.ndarray:
        """The part of the model that has nothing to train. The last column is the log size."""
        offsets = standardised @ self.mixing.numpy() - self.origin.numpy()
        encoded = np.zeros((len(offsets), offsets.shape[1] + 1))
        if self.architecture.polar:
            squares = np.einsum("ij,ij->i", offsets, offsets) / offsets.shape[1] + self._SOFTENING
            offsets /= np.sqrt(squares)[:, None]
            encoded[:, -1] = self._LOG_GAIN / 2 * np.log(squares)
        encoded[:, :-1] = offsets
        return encoded

    def forward(self, encoded: Tensor) -> Tensor:
        """Each member's POD coefficients."""
        values = encoded
        if self.circuit is not None:
            expectations = self.circuit(self.encoder(encoded))
            values = torch.cat([self._CIRCUIT_GAIN * expectations, encoded], dim=1)
        values = values.expand(self.architecture.members, -1, -1)
        for depth, matrix in enumerate(self.heads.parameters()):
            weight, bias = matrix.split_with_sizes([matrix.shape[1] - 1, 1], dim=1)
            values = torch.baddbmm(bias, self._activation(values) if depth else values, weight)
        return values * (encoded[:, -1:] / self._LOG_GAIN).exp()


Network = PaperNetwork | ResidualNetwork
