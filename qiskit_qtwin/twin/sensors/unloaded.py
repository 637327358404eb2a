"""What the sensors read on the unloaded structure."""

import numpy as np
import pandas as pd

# In interquartile ranges from the median. For Gaussian noise it is 13 standard deviations.
_FARTHEST = 10


def unloaded_means(readings: np.ndarray) -> np.ndarray:
    """Return each column's mean without its gaps and spikes, or NaN for an empty one.

    A baseline goes into every later reading, and no check can see an offset that a load would give
    too. So one glitch must not move it.

    Args:
        readings: Shape (rows, columns).
    """
    table = pd.DataFrame(readings)
    reach = _FARTHEST * (table.quantile(0.75) - table.quantile(0.25))
    is_spike = (table - table.median()).abs() > reach
    return table.mask(is_spike).mean().to_numpy(float)
