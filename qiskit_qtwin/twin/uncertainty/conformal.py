"""Split conformal prediction: a quantile of the errors on cases that the twin never saw."""

import math

import numpy as np

_FEWEST_CASES = 2  # Each needs a neighbour.


def conformal_rank(cases: int, coverage: float) -> int:
    """Return which of the held-out cases' errors, from the smallest, bounds that share of new ones.

    Args:
        cases: How many cases were held out.
        coverage: Between 0 and 1.

    Returns:
        ⌈(cases + 1) · coverage⌉.

    Raises:
        ValueError: If there are too few cases for that coverage.
    """
    if not 0 < coverage < 1:
        raise ValueError(f"Expected a coverage between 0 and 1, got {coverage}.")
    rank = math.ceil((cases + 1) * coverage - 1e-9)
    if cases < max(rank, _FEWEST_CASES):
        raise ValueError(
            f"A coverage of {coverage} needs {max(coverage / (1 - coverage), _FEWEST_CASES):.0f} "
            f"held-out cases, and this twin has {cases}. Ask for less, or fit it on more; for a "
            "linear structure, superpose_cases and --load-range make them from unit loads."
        )
    return rank


def conformal_quantiles(
    scores: np.ndarray, cases: int, coverage: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return, for each output, the score that a new case keeps under in that share of cases.

    Args:
        scores: Shape (outputs, rows). Each case has the same number of rows.
        cases: How many cases the rows stand for.
        coverage: Between 0 and 1.
        weights: If given, shape (rows,); the share is then reached with these weights too.

    Returns:
        Shape (outputs,).
    """
    conformal_rank(cases, coverage)
    share = min((cases + 1) * coverage / cases, 1)
    index = math.ceil(share * scores.shape[1] - 1e-9) - 1
    quantiles = np.partition(scores, index, axis=1)[:, index]
    if weights is None:
        return quantiles
    weighted = np.quantile(scores, share, axis=1, weights=weights, method="inverted_cdf")
    return np.maximum(quantiles, weighted)
