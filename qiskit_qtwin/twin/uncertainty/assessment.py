"""What ``QMLPRegressor.assess`` returns."""

from dataclasses import dataclass

import numpy as np

from .checks.control_chart import ChartState


@dataclass(frozen=True, eq=False)
class Assessment:
    """Predictions, a row for each reading, and what is known of their quality.

    Attributes:
        field: The prediction, shape (readings, outputs), in the outputs' units.
        half_width: Half the width of its interval, of the same shape and units.
        dead: Whether a channel was missing and had to be estimated from the others, shape
            (readings, channels).
        unusual: Whether the reading is unlike the training data, shape (readings,). Its interval
            is then no promise.
        suspect: The one channel that would explain an unusual reading, or −1.
        residuals: Each channel's reading less its estimate from the other channels, shape
            (readings, channels), in the sensors' units; NaN where it is dead.
        scores: The residuals in standard deviations of those of healthy readings.
        changed: Whether the readings up to this one, taken as a log in time order, no longer fit
            the model, shape (readings,). The structure or a sensor has then changed.
        change_statistic: The control chart's statistic as a share of its limit, shape
            (readings,). ``changed`` is true where it passes 1.
        changed_channel: Where ``changed``, the channel whose residuals show it most; else −1.
            It is a hint of the place, and need not be at fault itself.
        chart: The control chart after the last reading; pass it on with the log's next rows.
    """

    field: np.ndarray
    half_width: np.ndarray
    dead: np.ndarray
    unusual: np.ndarray
    suspect: np.ndarray
    residuals: np.ndarray
    scores: np.ndarray
    changed: np.ndarray
    change_statistic: np.ndarray
    changed_channel: np.ndarray
    chart: ChartState
