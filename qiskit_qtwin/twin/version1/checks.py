"""The imputers and the fault check of twins in file format 1, which must answer as they did."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..files.surrogate_arrays import (
    Arrays,
    surrogate_from_arrays,
    surrogate_to_arrays,
    under_prefix,
    with_prefix,
)
from ..model.surrogate import Surrogate
from ..uncertainty.checks.faults import usual_limits

_MOST_SUSPECTS = 8
_RIDGE = 1e-6


def _patterns(dead: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each distinct row of ``dead`` that marks a channel, and the rows that have it."""
    rows: dict[bytes, list[int]] = {}
    for index in np.flatnonzero(dead.any(axis=1)).tolist():
        rows.setdefault(dead[index].tobytes(), []).append(index)
    return ((dead[own[0]], np.array(own)) for own in rows.values())


@dataclass(eq=False)
class Format1Check:
    """Works on standardised readings.

    Attributes:
        covariance: That of the training readings; it gives linear estimates for any dead channels.
        networks: If there are any, one for each channel, for when it alone is dead.
        readings: Those of the calibration cases.
        members: For each of them, the member of the networks that did not train on it.
    """

    covariance: np.ndarray
    networks: list[Surrogate]
    readings: np.ndarray
    members: np.ndarray

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        """Read it from a file of format 1, or from what ``to_parts`` gave."""
        # Network 0 is the twin's own.
        plans = enumerate(header["architectures"][1:], 1)
        return cls(
            covariance=arrays["covariance"],
            networks=[surrogate_from_arrays(p, under_prefix(str(i), arrays)) for i, p in plans],
            readings=arrays["calibration.readings"],
            members=arrays["calibration.members"],
        )

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """Return a header and arrays, laid out as in format 1."""
        arrays = {
            "covariance": self.covariance,
            "calibration.readings": self.readings,
            "calibration.members": self.members,
        }
        for index, network in enumerate(self.networks, 1):
            arrays |= with_prefix(str(index), surrogate_to_arrays(network))
        plans = [asdict(network.network.architecture) for network in self.networks]
        return {"architectures": [None, *plans]}, arrays

    @cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.inv(self.covariance + _RIDGE * np.eye(len(self.covariance)))

    def impute(
        self, readings: np.ndarray, dead: np.ndarray, members: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a copy of ``readings`` with the channels that ``dead`` marks estimated.

        ``members`` picks one member of the networks for each row; by default they are averaged.
        """
        filled = readings.copy()
        others = readings[:, ~dead]
        if dead.sum() == 1 and self.networks:
            network = self.networks[dead.argmax()]
            latent = network.latent(network.standardise(others), members)
            filled[:, dead] = network.offset + latent @ network.decoder
        elif dead.any():
            own = self._precision[np.ix_(dead, dead)]
            shared = self._precision[np.ix_(dead, ~dead)]
            filled[:, dead] = -others @ np.linalg.solve(own, shared).T
        return filled

    def filled(self, readings: np.ndarray) -> np.ndarray:
        """Return a copy of ``readings`` with each NaN estimated from the rest of its row."""
        filled = readings.copy()
        for pattern, rows in _patterns(np.isnan(readings)):
            filled[rows] = self.impute(readings[rows], pattern)
        return filled

    def _measures(self, readings: np.ndarray, members: np.ndarray | None = None) -> np.ndarray:
        """Return the size of each channel's residual, and the Mahalanobis distance."""
        gradients = readings @ self._precision
        if self.networks:
            alone = np.eye(readings.shape[1], dtype=bool)
            estimates = [self.impute(readings, dead, members)[:, dead] for dead in alone]
            residuals = readings - np.hstack(estimates)
        else:
            residuals = gradients / np.diag(self._precision)
        distances = np.einsum("ij,ij->i", gradients, readings).clip(min=0) ** 0.5
        return np.c_[np.abs(residuals), distances]

    @cached_property
    def _limits(self) -> np.ndarray:
        return usual_limits(self._measures(self.readings, self.members), caps_lone_case=False)

    def judge(self, filled: np.ndarray, dead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which readings are unusual, and the suspect channel of each, or −1."""
        excess = self._measures(filled) / self._limits
        # An estimated channel does not agree with the others as closely as a measured one.
        excess[dead.any(axis=1), :-1] = 0
        unusual = (excess > 1).any(axis=1)
        suspect = np.full(len(filled), -1)
        rows = np.flatnonzero(unusual & ~dead.any(axis=1))
        channels = filled.shape[1]
        if len(rows) and channels > 2:
            candidates = np.argsort(-excess[rows, :-1], axis=1)[:, :_MOST_SUSPECTS]
            left = np.full((len(rows), channels), np.inf)
            for channel in np.unique(candidates):
                tried = (candidates == channel).any(axis=1)
                mended = self.impute(filled[rows[tried]], np.arange(channels) == channel)
                left[tried, channel] = (self._measures(mended) / self._limits).max(axis=1)
            best, second = np.sort(left, axis=1)[:, :2].T
            suspect[rows] = np.where((best < 1) & (second > 2 * best), left.argmin(axis=1), -1)
        return unusual, suspect
