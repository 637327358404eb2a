"""A fitted map from readings to outputs: scaling, network and decoder."""

from dataclasses import dataclass

import numpy as np

from .networks import Network

# The heads' activations then take about 8 MB.
_ROWS_AT_ONCE = 4096


@dataclass(eq=False)
class Surrogate:
    """field = offset + [s, network(s)] · decoder, where s = (reading − mean) · gain.

    Attributes:
        mean: Each channel's, shape (channels,).
        gain: Each channel's 1/σ, or 0 if it is constant.
        offset: Each output's mean, shape (outputs,) or ().
        decoder: The linear fit, then the POD modes; shape (channels + modes, outputs).
        network: From s to the modes' coefficients.
    """

    mean: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    decoder: np.ndarray
    network: Network

    def standardise(self, readings: np.ndarray) -> np.ndarray:
        """Return the s of each reading."""
        return (readings - self.mean) * self.gain

    def latent(self, standardised: np.ndarray, members: np.ndarray | None = None) -> np.ndarray:
        """Return [s, network(s)], by the members' mean or by the member given for each row."""
        outputs = self.network.predict(standardised)
        chosen = (
            outputs.sum(axis=0) / len(outputs)
            if members is None
            else outputs[members, range(len(members))]
        )
        return np.concatenate([standardised, chosen], axis=1)

    def predict(self, readings: np.ndarray) -> np.ndarray:
        """Return a row of outputs for each row of readings."""
        fields = np.empty((len(readings), self.decoder.shape[1]))
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            np.matmul(self.latent(self.standardise(readings[rows])), self.decoder, out=fields[rows])
            fields[rows] += self.offset
        return fields
