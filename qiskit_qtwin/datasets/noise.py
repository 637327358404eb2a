"""What sensors add to simulated readings."""

from dataclasses import replace

import numpy as np

from ..io.cases import CaseSet


def sensor_errors(
    readings: np.ndarray, share: float, seed: int | np.random.Generator | None
) -> np.ndarray:
    """Gaussian noise of that ``share`` of each column's standard deviation."""
    rng = np.random.default_rng(seed)
    return share * readings.std(axis=0) * rng.standard_normal(readings.shape)


def with_sensor_noise(cases: CaseSet, share: float, seed: int | None) -> CaseSet:
    """Return the cases with ``sensor_errors`` added to their readings."""
    readings = cases.sensors.values
    noisy = readings + sensor_errors(readings.to_numpy(), share, seed)
    return replace(cases, sensors=replace(cases.sensors, values=noisy))
