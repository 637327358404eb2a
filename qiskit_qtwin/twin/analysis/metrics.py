"""Errors of a predicted field."""

import numpy as np
from numpy.typing import ArrayLike

from ..model.quantities import Groups, quantity_groups

# An output whose range is under this share of the largest holds rounding errors, as at a node that
# cannot move, and has no meaningful R².
_ROUNDING = 1e-9
_WITH_UNITS = ("mse", "rmse")

Metrics = dict[str, float]


def error_metrics(true: ArrayLike, predicted: ArrayLike) -> Metrics:
    """Return the NRMSE, and the measures of error in the paper's table.

    With several quantities, each measure that has no unit is the mean of those of the quantities.

    Args:
        true: Shape (cases,) or (cases, outputs). A table's names and units tell its quantities.
        predicted: The same shape.

    Returns:
        ``nrmse``; ``mse`` and ``rmse``, over all outputs and in their units; ``r2``, the mean R² of
        the outputs that vary; and ``nrmse_range`` and ``nrmse_std``, which divide the RMSE by the
        range and the standard deviation of all values together.

    Raises:
        ValueError: If the shapes differ.
    """
    return score_quantities(true, predicted)[0]


def nrmse(true: ArrayLike, predicted: ArrayLike) -> float:
    """Return the RMS error over all outputs, over the RMS deviation of each from its own mean.

    With several quantities, such as displacement and stress, it is the mean of their NRMSEs.

    Args:
        true: Shape (cases,) or (cases, outputs). A table's names and units tell its quantities.
        predicted: The same shape.

    Returns:
        0 for an exact prediction, and 1 for one no better than each output's mean.

    Raises:
        ValueError: If the shapes differ.

    Example:
        >>> nrmse([[0, 10], [2, 12]], [[0.5, 10.5], [1.5, 11.5]])
        0.5
    """
    return error_metrics(true, predicted)["nrmse"]


def nrmse_by_quantity(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Return the ``nrmse`` of each quantity on its own.

    Args:
        true: Shape (cases,) or (cases, outputs). A table's names and units tell its quantities.
            Other outputs are parted where their sizes leave a hundredfold gap.
        predicted: The same shape.

    Returns:
        By a name such as ``"stress"``, by a unit, or else as ``"field"``, ``"field 1"`` and so on.

    Raises:
        ValueError: If the shapes differ.
    """
    return {name: own["nrmse"] for name, own in score_quantities(true, predicted)[1].items()}


def score_quantities(
    true: ArrayLike, predicted: ArrayLike, groups: Groups | None = None
) -> tuple[Metrics, dict[str, Metrics]]:
    """Return ``error_metrics``, and those of each quantity; ``true`` tells them by default."""
    values = np.asarray(true, dtype=np.float64)
    predicted = np.asarray(predicted)
    if values.shape != predicted.shape:
        raise ValueError(f"Expected predictions of shape {values.shape}, got {predicted.shape}.")
    outputs = _Outputs(values.reshape(len(values), -1), predicted.reshape(len(values), -1))
    groups = groups or quantity_groups(true, np.sqrt(outputs.variances))
    by_quantity = {name: outputs.metrics(own) for name, own in groups.items()}
    # A quantity that never changes has no relative error.
    varying = [by_quantity[name] for name, own in groups.items() if outputs.ranges[own].any()]
    summary = outputs.metrics(slice(None))
    for measure in [name for name in summary if name not in _WITH_UNITS] if varying else ():
        summary[measure] = float(np.mean([own[measure] for own in varying]))
    return summary, by_quantity


class _Outputs:
    """Each output's statistics, from which those of any set of outputs follow."""

    def __init__(self, true: np.ndarray, predicted: np.ndarray) -> None:
        work = true - predicted
        self.squared_errors = _mean_squares(work)
        self.means = true.mean(axis=0)
        self.variances = _mean_squares(np.subtract(true, self.means, out=work))
        self.lows = true.min(axis=0)
        self.highs = true.max(axis=0)
        self.ranges = self.highs - self.lows

    def metrics(self, chosen: np.ndarray | slice) -> Metrics:
        errors = self.squared_errors[chosen]
        variances = self.variances[chosen]
        varies = self.ranges[chosen] > _ROUNDING * self.ranges[chosen].max()
        mse = float(errors.mean())
        whole_range = self.highs[chosen].max() - self.lows[chosen].min()
        unexplained = errors[varies] / variances[varies]
        return {
            "nrmse": _relative(mse, variances.mean()) ** 0.5,
            "mse": mse,
            "rmse": mse**0.5,
            "r2": float(1 - unexplained.mean()) if varies.any() else np.nan,
            "nrmse_range": _relative(mse**0.5, whole_range),
            "nrmse_std": _relative(mse, variances.mean() + self.means[chosen].var()) ** 0.5,
        }


def _mean_squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns) / len(columns)


def _relative(error: float, scale: float) -> float:
    if scale:
        return float(error / scale)
    return np.inf if error else 0.0
