"""The default network of file format 1, whose heads read the inputs beside six ⟨Z⟩."""

import numpy as np
import torch
from torch import Tensor, nn

from ...circuit import hilbert_schmidt_feature_map
from ..model.circuits import single_z_layer
from ..model.residual_network import ResidualNetwork

# The factor on the expectation values that such twins were trained with.
_CIRCUIT_GAIN = 0.08


class Version1Network(ResidualNetwork):
    """Only predicts; no new twin is built this way."""

    def _add_circuit(self) -> int:
        plan = self.architecture
        features = hilbert_schmidt_feature_map(1 << plan.num_qubits // 2)
        self.add_module("encoder", nn.Linear(plan.channels + 1, features.num_parameters))
        self.circuit = single_z_layer(features, plan)
        return plan.num_qubits + plan.channels

    def _features(self, directions: Tensor) -> Tensor:
        return directions

    def apply_heads(self, values: Tensor) -> Tensor:
        """Return each head's outputs for the inputs and the expectation values that they set."""
        assert self.circuit is not None
        expectations = self.circuit(self.get_submodule("encoder")(values))
        return super().apply_heads(torch.cat([_CIRCUIT_GAIN * expectations, values], dim=1))

    def predict(self, standardised: np.ndarray) -> np.ndarray:
        """Return ``forward`` of the encoded readings."""
        with torch.inference_mode():
            return self(torch.from_numpy(self.encode(standardised))).numpy()
