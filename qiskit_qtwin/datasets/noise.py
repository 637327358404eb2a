"""What sensors add to simulated readings."""

import numpy as np


def sensor_errors(
    readings: np.ndarray, share: float, seed: int | np.random.Generator | None
) -> np.ndarray:
    """Gaussian noise of that ``share`` of each column's standard deviation."""
    rng = np.random.default_rng(seed)
    return share * readings.std(axis=0) * rng.standard_normal(readings.shape)
