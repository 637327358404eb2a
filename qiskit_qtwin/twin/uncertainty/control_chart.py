"""A control chart on the channels' residuals: it notices a small change that lasts."""

import numpy as np
from scipy.signal import lfilter

ChartState = dict[str, list[float]]
"""A chart's memory of a log, as plain data that ``json`` can write."""

_WEIGHT = 0.02
_LIMIT = 6.0


def advance(scores: np.ndarray, state: ChartState | None) -> tuple[np.ndarray, ChartState]:
    """Return the statistic as a share of its limit for each row of scores, and the new state."""
    start = np.array(state["means"]) if state else np.zeros(scores.shape[1])
    steps = np.nan_to_num(scores).clip(-3, 3)
    means, _ = lfilter([_WEIGHT], [1, _WEIGHT - 1], steps, axis=0, zi=(1 - _WEIGHT) * start[None])
    spread = (_WEIGHT / (2 - _WEIGHT)) ** 0.5
    return np.abs(means).max(axis=1) / (_LIMIT * spread), {"means": means[-1].tolist()}
