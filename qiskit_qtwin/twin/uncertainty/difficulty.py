"""How large an error to expect of a reading, up to a factor that calibration finds."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from ..model.reduction import whitening
from .calibration import Calibration

_NEIGHBOURS = 16
# The share of the calibration cases, the farthest from the others, that show how the error grows
# with distance.
_FARTHEST_SHARE = 0.1
# No reading is taken to be easier than this share of the median one.
_EASIEST = 0.1
_REWEIGHTINGS = 8
_DISTANCES_AT_ONCE = 1 << 19

Spread = Callable[[np.ndarray], np.ndarray]
"""Maps standardised readings, shape (rows, channels), to a posterior's spread, shape (rows,)."""


class Difficulty:
    """The size of the error to expect of a reading, as a sum of four parts.

    They are a constant, the reading's own size, its distance from the nearest calibration case, and
    either its neighbours' errors or a posterior's spread. Their weights are fitted, and none is
    negative. So the difficulty grows no faster than the reading, however quiet most cases were.

    Args:
        calibration: The cases that the twin did not learn from.
        error_sizes: The size of the twin's error on each of its rows.
        spread: Stands in for the neighbours' errors, if it is given.

    Attributes:
        own: The difficulty of each calibration row, from the other groups alone.
    """

    def __init__(
        self,
        calibration: Calibration,
        error_sizes: np.ndarray,
        spread: Spread | None = None,
    ) -> None:
        readings = calibration.readings
        groups = self._groups = calibration.groups
        # A new reading lies outside both halves of a log, as each half lay outside the other.
        second_half = int(np.searchsorted(groups, 1))
        halves = [slice(0, second_half), slice(second_half, None)]
        self._references = halves if calibration.is_log else [slice(None)]
        self._spread = spread
        self._sizes = error_sizes / error_sizes.mean() if error_sizes.any() else error_sizes + 1
        # A case is one neighbour, however many draws of the sensors' errors it has.
        cases = calibration.cases
        self._sizes_and_ones = np.c_[self._sizes.reshape(-1, cases).mean(axis=0), np.ones(cases)]
        self._centre = np.median(readings, axis=0)
        self._whitening = whitening(readings)
        self._points = (readings[:cases] - self._centre) @ self._whitening
        self._squared_norms = np.einsum("ij,ij->i", self._points, self._points)
        self._count = min(_NEIGHBOURS, cases - np.bincount(groups[:cases]).max())

        parts = self._parts(readings, groups)
        self._least = _EASIEST * (np.median(self._sizes) or 1)
        self._weights = _fit_weights(parts, self._sizes, self._least)
        distances = parts[:, 0]
        farthest = distances >= np.quantile(distances, 1 - _FARTHEST_SHARE)
        self._growth = self._sizes[farthest].mean() / (distances[farthest].mean() or 1)
        self.own = self._combine(parts)
        # In a log, distance and elapsed time go together, and either may have caused an error. So
        # a reading that comes back to familiar values may still have drifted.
        self._least_of_new = np.median(self.own) if calibration.is_log else 0.0

    def __call__(self, readings: np.ndarray) -> np.ndarray:
        """Return the difficulty of standardised readings, shape (rows,)."""
        return self._combine(self._parts(readings, None)).clip(min=self._least_of_new)

    def of_altered_cases(self, readings: np.ndarray) -> np.ndarray:
        """Return ``own`` for other readings of the first calibration rows, such as imputed."""
        return self._combine(self._parts(readings, self._groups[: len(readings)]))

    def _combine(self, parts: np.ndarray) -> np.ndarray:
        # The fit may give distance no weight, and yet nothing is known far from every case.
        return np.maximum(parts @ self._weights + self._least, self._growth * parts[:, 0])

    def _parts(self, readings: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        """Return the distance, the neighbours' error or the spread, the size, and 1."""
        centred = readings - self._centre
        points = centred @ self._whitening
        parts = np.ones((len(points), 4))
        step = _DISTANCES_AT_ONCE // len(self._points)
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            # The squared distances, less each point's own squared norm.
            ranking = points[rows] @ self._points.T
            ranking *= -2
            ranking += self._squared_norms
            if groups is not None:
                ranking[groups[rows, None] == self._groups[: len(self._points)]] = np.inf
            distances = [
                np.linalg.norm(points[rows] - self._points[own][ranking[:, own].argmin(1)], axis=1)
                for own in (self._references if groups is None else [slice(None)])
            ]
            parts[rows, 0] = sum(distances) / len(distances)
            if self._spread is None:
                # Faster than argpartition, and it takes in every tie.
                reach = np.partition(ranking, self._count - 1, axis=1)[:, self._count - 1, None]
                is_neighbour = np.less_equal(ranking, reach, out=ranking)
                totals, counts = (is_neighbour @ self._sizes_and_ones).T
                parts[rows, 1] = totals / counts
        if self._spread is not None:
            parts[:, 1] = self._spread(readings)
        parts[:, 2] = np.linalg.norm(centred, axis=1)
        return parts


def _fit_weights(parts: np.ndarray, sizes: np.ndarray, least: float) -> np.ndarray:
    """Return the weights of a gamma regression, which judges each row by its relative misfit."""
    scales = parts.mean(axis=0)
    scales[scales == 0] = 1
    expected = np.ones(len(sizes))
    weights = np.zeros(parts.shape[1])
    for _ in range(_REWEIGHTINGS):
        weights, _ = nnls(parts / scales / expected[:, None], (sizes - least) / expected)
        # Half a step, since a whole one can swing between two answers.
        expected = np.sqrt(expected * (parts / scales @ weights + least))
    return weights / scales
