"""Statistics of groups of voxels."""

import numpy as np

from ...linalg.jit import kernel


def group_maximum(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return the largest value in each of ``count`` groups, and −inf for an empty one."""
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, labels, values.astype(float))
    return largest


@kernel
def _moments(
    positions: np.ndarray, spans: np.ndarray, labels: np.ndarray, count: int
) -> np.ndarray:
    sums = np.zeros((count, 4, 4))
    for row in range(len(labels)):
        z, y, x, span = positions[row, 0], positions[row, 1], positions[row, 2], float(spans[row])
        centre = (1.0, float(z), float(y), x + (span - 1) / 2)
        for i in range(4):
            for j in range(4):
                sums[labels[row], i, j] += span * centre[i] * centre[j]
        sums[labels[row], 3, 3] += span * (span**2 - 1) / 12
    return sums


def principal_spreads(
    positions: np.ndarray, spans: np.ndarray, labels: np.ndarray, count: int, metric: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's centre in voxels, and its standard deviations along its own axes.

    Args:
        positions: Shape (voxels, 3).
        spans: How many voxels along x each stands for.
        labels: Each voxel's group.
        count: The number of groups.
        metric: Row i is the vector of one step along array axis i.

    Returns:
        Two arrays of shape (groups, 3). The deviations are in the metric's units, smallest first.
    """
    sums = _moments(np.ascontiguousarray(positions), spans, labels.astype(np.int64), count)
    means = sums / sums[:, :1, :1]
    # A voxel is a cube, whose own variance is 1/12.
    covariance = means[:, 1:, 1:] - means[:, 1:, :1] * means[:, :1, 1:] + np.eye(3) / 12
    return means[:, 0, 1:], np.sqrt(np.linalg.eigvalsh(metric.T @ covariance @ metric))
