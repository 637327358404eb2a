"""Errors of a predicted field."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score


def _mse(true: np.ndarray, predicted: ArrayLike) -> float:
    if true.shape != np.shape(predicted):
        raise ValueError(f"Expected predictions of shape {true.shape}, got {np.shape(predicted)}.")
    return float(np.mean(np.square(true - np.asarray(predicted))))


def _relative(error: float, scale: float) -> float:
    return float(error / scale) if scale else np.inf if error else 0.0


def nrmse(true: ArrayLike, predicted: ArrayLike) -> float:
    """The RMS error over all outputs, over the RMS deviation of each output from its own mean."""
    true = np.asarray(true, dtype=np.float64)
    return _relative(_mse(true, predicted), true.var(axis=0).mean()) ** 0.5


def error_metrics(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """``nrmse`` and the paper's columns.

    ``nrmse_range`` and ``nrmse_std`` divide the RMSE by the range and the standard deviation of
    all values together; ``r2`` is the mean of each output's R², over those that vary.
    """
    true, predicted = np.asarray(true, dtype=np.float64), np.asarray(predicted)
    mse = _mse(true, predicted)
    columns, guesses = true.reshape(len(true), -1), predicted.reshape(len(true), -1)
    # A column of rounding errors, such as a node that cannot move, has no meaningful R².
    varies = np.ptp(columns, axis=0) > 1e-9 * np.ptp(columns, axis=0).max()
    return {
        "nrmse": nrmse(true, predicted),
        "mse": mse,
        "rmse": mse**0.5,
        "r2": r2_score(columns[:, varies], guesses[:, varies]) if varies.any() else np.nan,
        "nrmse_range": _relative(mse**0.5, np.ptp(true)),
        "nrmse_std": _relative(mse**0.5, true.std()),
    }
