"""Errors of a predicted field."""

import numpy as np
from numpy.typing import ArrayLike


def _mean_squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns) / len(columns)


def _relative(error: float, scale: float) -> float:
    return float(error / scale) if scale else np.inf if error else 0.0


def error_metrics(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """``nrmse`` and the paper's columns.

    ``nrmse_range`` and ``nrmse_std`` divide the RMSE by the range and the standard deviation of
    all values together; ``r2`` is the mean of each output's R², over those that vary.

    Raises:
        ValueError: If the shapes differ.
    """
    true, predicted = np.asarray(true, dtype=np.float64), np.asarray(predicted)
    if true.shape != predicted.shape:
        raise ValueError(f"Expected predictions of shape {true.shape}, got {predicted.shape}.")
    columns = true.reshape(len(true), -1)
    errors = _mean_squares(work := columns - predicted.reshape(columns.shape))
    means, low, high = columns.mean(axis=0), columns.min(axis=0), columns.max(axis=0)
    variances, mse = _mean_squares(np.subtract(columns, means, out=work)), float(errors.mean())
    # A column of rounding errors, such as a node that cannot move, has no meaningful R².
    varies = high - low > 1e-9 * (high - low).max()
    return {
        "nrmse": _relative(mse, variances.mean()) ** 0.5,
        "mse": mse,
        "rmse": mse**0.5,
        "r2": float(1 - np.mean(errors[varies] / variances[varies])) if varies.any() else np.nan,
        "nrmse_range": _relative(mse**0.5, high.max() - low.min()),
        "nrmse_std": _relative(mse, variances.mean() + means.var()) ** 0.5,
    }


def nrmse(true: ArrayLike, predicted: ArrayLike) -> float:
    """The RMS error over all outputs, over the RMS deviation of each output from its own mean."""
    return error_metrics(true, predicted)["nrmse"]
