"""The six models of the paper's Table 1."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from ...circuit import hilbert_schmidt_feature_map, spd_feature_map
from ...linalg import hilbert_schmidt_angles, polynomial_features, top_eigenvectors
from .circuits import single_z_layer

if TYPE_CHECKING:
    from .networks import Architecture

# A last hidden layer narrower than this cannot spare a dead unit, so its units start switched on.
_NARROW_LAYER = 16
# Readings within about ±1 keep the linear terms, which carry the signs, above the others.
_DEVIATIONS_PER_UNIT = 3
# Six standard deviations either way stay within one turn.
_DEVIATIONS_PER_RADIAN = 2


def _relu_layers(widths: tuple[int, ...]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return layers


class PaperNetwork(nn.Module):
    """An MLP with a circuit before it, after it, or none."""

    projection: Tensor

    def __init__(self, architecture: "Architecture") -> None:
        super().__init__()
        self.architecture = plan = architecture
        qubits = plan.num_qubits
        loaded = 1 << qubits // 2 if plan.encoding == "hilbert_schmidt" else qubits
        if plan.encoding in ("spd", "hilbert_schmidt"):
            self.register_buffer("projection", torch.zeros(plan.terms, loaded))
        width = plan.hidden[-1]
        if plan.encoding is None:
            layers = _relu_layers((plan.channels, *plan.hidden))
        elif plan.encoding == "hidden":
            layers = _relu_layers((plan.channels, *plan.hidden))
            layers += [nn.Linear(width, qubits), single_z_layer(spd_feature_map(qubits), plan)]
            width = qubits
        else:
            by_state = plan.encoding == "hilbert_schmidt"
            features = (hilbert_schmidt_feature_map if by_state else spd_feature_map)(loaded)
            layers = [single_z_layer(features, plan), *_relu_layers((qubits, *plan.hidden))]
        if plan.encoding != "hidden" and width < _NARROW_LAYER:
            nn.init.ones_(layers[-2].get_parameter("bias"))
        self.layers = nn.Sequential(*layers, nn.Linear(width, plan.modes))

    def _expand(self, standardised: np.ndarray) -> np.ndarray:
        return polynomial_features(standardised / _DEVIATIONS_PER_UNIT, self.architecture.degree)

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
        """Return the inputs of the first layer."""
        plan = self.architecture
        if plan.encoding == "sensors":
            return standardised / _DEVIATIONS_PER_RADIAN
        if plan.encoding not in ("spd", "hilbert_schmidt"):
            return standardised
        projected = self._expand(standardised) @ self.projection.numpy()
        if plan.encoding == "spd":
            return projected
        return hilbert_schmidt_angles(projected, plan.epsilon, matrices=False)

    def forward(self, encoded: Tensor) -> Tensor:
        """Return the POD coefficients, shape (1, rows, modes)."""
        return self.layers(encoded)[None]

    def predict(self, standardised: np.ndarray) -> np.ndarray:
        """Return ``forward`` of the encoded readings."""
        with torch.inference_mode():
            return self(torch.from_numpy(self.encode(standardised))).numpy()
