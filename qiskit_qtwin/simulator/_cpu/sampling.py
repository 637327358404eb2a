"""Drawing shots from known probabilities."""

import numpy as np

from ...linalg.jit import kernel

_GUIDE = 1024


@kernel
def draw_outcomes(
    totals: np.ndarray, outcomes: np.ndarray, rng: np.random.Generator, drawn: np.ndarray
) -> None:
    """Fill ``drawn[row, shot]`` with rows of ``outcomes``, by the cumulative chances ``totals``."""
    last = totals.shape[1] - 1
    size = max(_GUIDE, last + 1)
    guide = np.empty(size, np.int64)
    for row in range(len(totals)):
        # Where the search starts in each equal slice of [0, 1); it then seldom takes a step.
        index, scale = 0, totals[row, last]
        for part in range(size):
            while index < last and totals[row, index] <= part / size * scale:
                index += 1
            guide[part] = index
        for shot in range(drawn.shape[1]):
            chance = rng.random()
            index = guide[min(int(chance * size), size - 1)]
            while index < last and totals[row, index] <= chance * scale:
                index += 1
            for byte in range(outcomes.shape[1]):
                drawn[row, shot, byte] = outcomes[index, byte]
