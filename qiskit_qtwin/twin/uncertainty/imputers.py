"""Estimates of each channel from the others: they bridge a dead one, and expose a faulty one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..model.surrogate import Surrogate


@dataclass(eq=False)
class StandIns:
    """All in standardised readings.

    Attributes:
        covariance: That of the training readings; it gives linear estimates for any dead channels.
        networks: If there are any, one for each channel, for when it alone is dead.
    """

    covariance: np.ndarray
    networks: list[Surrogate]

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse covariance, kept finite where channels are collinear."""
        return np.linalg.inv(self.covariance + 1e-6 * np.eye(len(self.covariance)))

    def fill(
        self, readings: np.ndarray, dead: np.ndarray, members: np.ndarray | None = None
    ) -> np.ndarray:
        """A copy of ``readings`` with the channels that ``dead`` marks estimated from the rest.

        ``members`` picks one member of the networks for each row; by default they are averaged.
        """
        filled, others = readings.copy(), readings[:, ~dead]
        if dead.sum() == 1 and self.networks:
            network = self.networks[dead.argmax()]
            filled[:, dead] = (
                network.offset
                + network.latent(network.standardise(others), members) @ network.decoder
            )
        elif dead.any():
            own, shared = self.precision[np.ix_(dead, dead)], self.precision[np.ix_(dead, ~dead)]
            filled[:, dead] = -others @ np.linalg.solve(own, shared).T
        return filled

    def residuals(self, readings: np.ndarray, members: np.ndarray | None = None) -> np.ndarray:
        """How far each channel is from what the others say it should be."""
        if not self.networks:
            return readings @ self.precision / np.diag(self.precision)
        alone = np.eye(readings.shape[1], dtype=bool)
        estimates = [self.fill(readings, dead, members)[:, dead] for dead in alone]
        return readings - np.hstack(estimates)
