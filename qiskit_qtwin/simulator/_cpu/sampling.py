"""Drawing shots from known probabilities."""

import numpy as np

from ...linalg.jit import kernel

# The fewest slices of [0, 1) in the guide table that starts each search.
_MIN_SLICES = 1024


@kernel
def draw_outcomes(
    cumulative: np.ndarray, outcomes: np.ndarray, rng: np.random.Generator, drawn: np.ndarray
) -> None:
    """Fill ``drawn[row, shot]`` with rows of ``outcomes``, by ``cumulative`` probabilities."""
    last = cumulative.shape[1] - 1
    size = max(_MIN_SLICES, last + 1)
    guide = np.empty(size, np.int64)
    for row in range(len(cumulative)):
        # Where the search starts in each equal slice of [0, 1); it then seldom takes a step.
        index = 0
        scale = cumulative[row, last]
        for part in range(size):
            while index < last and cumulative[row, index] <= part / size * scale:
                index += 1
            guide[part] = index
        for shot in range(drawn.shape[1]):
            uniform = rng.random()
            index = guide[min(int(uniform * size), size - 1)]
            while index < last and cumulative[row, index] <= uniform * scale:
                index += 1
            for byte in range(outcomes.shape[1]):
                drawn[row, shot, byte] = outcomes[index, byte]
