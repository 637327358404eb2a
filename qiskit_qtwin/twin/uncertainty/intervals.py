"""Conformal intervals, from the errors on cases that the network did not train on."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

_NEIGHBOURS = 16
_FEWEST_CASES = 2  # Each needs a neighbour.
_OUTPUTS_AT_ONCE = 2048

Difficulty = Callable[[np.ndarray], np.ndarray]
"""Maps standardised readings to a number proportional to the error to expect."""


def difficulty_by_neighbours(
    readings: np.ndarray, errors: np.ndarray, mixing: np.ndarray
) -> tuple[Difficulty, np.ndarray]:
    """The mean error of the nearest calibration cases, raised where they are far away.

    Returns:
        That function, and its value for each calibration case, from the other cases alone.
    """
    tree, count = KDTree(readings @ mixing), min(_NEIGHBOURS, len(readings) - 1)
    distances, nearest = tree.query(tree.data, range(2, count + 2))
    usual = np.quantile(distances[:, 0], 0.9) or 1

    def combine(distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        local = errors[nearest].mean(axis=1) + 0.05 * errors.mean() + 1e-300
        return local * np.hypot(1, distances[:, 0] / usual)

    return lambda new: combine(*tree.query(new @ mixing, range(1, count + 1))), combine(
        distances, nearest
    )


def conformal_rank(cases: int, coverage: float) -> int:
    """Return which of the held-out cases' errors, from the smallest, bounds that share of new ones.

    Raises:
        ValueError: If there are too few cases for that coverage.
    """
    if not 0 < coverage < 1:
        raise ValueError(f"Expected a coverage between 0 and 1, got {coverage}.")
    rank = math.ceil((cases + 1) * coverage - 1e-9)
    if cases < max(rank, _FEWEST_CASES):
        raise ValueError(
            f"A coverage of {coverage} needs {max(coverage / (1 - coverage), _FEWEST_CASES):.0f} "
            f"held-out cases, and this twin has {cases}. Fit it on more, or ask for less."
        )
    return rank


def conformal_widths(
    errors: np.ndarray,
    decoder: np.ndarray,
    beyond: np.ndarray,
    difficulty: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """For each output, the half-width at difficulty 1 that covers the share ``coverage`` of cases.

    Args:
        errors: Those of the calibration cases, as coefficients of ``decoder``.
        decoder: Shape (coefficients, outputs).
        beyond: Each output's standard deviation outside the decoder's span, taken as Gaussian.
        difficulty: That of each calibration case.
        coverage: Between 0 and 1.

    Raises:
        ValueError: If there are too few cases for that coverage.
    """
    rank = conformal_rank(len(errors), coverage)
    rng, widths = np.random.default_rng(0), []
    for start in range(0, len(beyond), _OUTPUTS_AT_ONCE):
        part = slice(start, start + _OUTPUTS_AT_ONCE)
        residuals = errors @ decoder[:, part]
        residuals += beyond[part] * rng.standard_normal(residuals.shape)
        widths.append(
            np.partition(np.abs(residuals) / difficulty[:, None], rank - 1, axis=0)[rank - 1]
        )
    return np.concatenate(widths)
