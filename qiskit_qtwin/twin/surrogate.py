"""A fitted twin: scaling, network and decoder."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch

from ..nn.training import seeded
from .networks import Architecture, Network

_ROWS_AT_ONCE = 4096
_ARRAYS = ("mean", "gain", "offset", "decoder")


@dataclass(eq=False)
class Surrogate:
    """field = offset + [s, network(s)] · decoder, where s = (reading − mean) · gain.

    The decoder's first rows are the linear fit, and the rest are POD modes.
    """

    mean: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    decoder: np.ndarray
    network: Network

    def predict(self, readings: np.ndarray) -> np.ndarray:
        """A row of outputs for each row of readings."""
        fields = np.empty((len(readings), self.decoder.shape[1]))
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            standardised = (readings[rows] - self.mean) * self.gain
            with torch.inference_mode():
                members = self.network(torch.from_numpy(self.network.encode(standardised))).numpy()
            latent = np.concatenate([standardised, members.sum(axis=0) / len(members)], axis=1)
            np.matmul(latent, self.decoder, out=fields[rows])
            fields[rows] += self.offset
        return fields

    def to_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The architecture as plain values, and every array by name."""
        weights = {f"network.{k}": v.numpy() for k, v in self.network.state_dict().items()}
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return asdict(self.network.architecture), arrays | weights

    @classmethod
    def from_parts(cls, architecture: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of ``to_parts``."""
        plan = Architecture(**{**architecture, "hidden": tuple(architecture["hidden"])})
        with seeded(0):
            network = plan.build().double().eval()
        network.load_state_dict(
            {name: torch.from_numpy(arrays[f"network.{name}"]) for name in network.state_dict()}
        )
        return cls(**{name: arrays[name] for name in _ARRAYS}, network=network)
