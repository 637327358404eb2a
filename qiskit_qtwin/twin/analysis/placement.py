"""Where to put the sensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...io.cases import CaseSet, Side
from ...io.cases.annotated import annotated_tables, stated_layout, stated_sensors
from ..model.quantities import quantity_groups
from ..model.reduction import centre_and_gain, pod_modes, ridge
from ..sensors.assumed_errors import StatedErrors, stated_deviations
from ..sensors.written_errors import channel_names
from ..validation import check_same_rows
from .comparison import FEWEST_TO_SPLIT, split_cases

_RANDOM_CHOICES = 20
# The share of a field's variance that its modes may leave out, which is rounding.
_LOST = 1e-12
# The least noise of any sensor, as a share of the median candidate's standard deviation.
_FINEST = 1e-5


def rank_sensors(
    candidates: ArrayLike,
    fields: ArrayLike,
    count: int,
    *,
    noise: float = 0.01,
    sensor_errors: StatedErrors | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Pick, one by one, the candidate that most lowers the error of a linear estimate of the field.

    Each candidate's errors count against it, which keeps the choice off places that hardly move.
    Several quantities in the field count alike, whatever their units.

    Args:
        candidates: What each possible sensor would read, shape (cases, candidates). A table from
            ``read_cases`` also tells their kinds, and the errors that its sensor list states.
        fields: The field of each case, shape (cases, outputs).
        count: How many to pick.
        noise: The noise of a sensor for which none is stated, as a share of the median standard
            deviation among the candidates of its kind or unit.
        sensor_errors: The candidates' ``noise``, ``gain`` and ``offset``, as for ``QMLPRegressor``.

    Returns:
        The indices of the candidates, best first, and the NRMSE to expect after each; both of shape
        (count,).

    Raises:
        ValueError: If there are fewer candidates that vary than ``count``, or a value is missing.
    """
    check_same_rows(np.asarray(candidates), np.asarray(fields))
    deviations = _error_deviations(candidates, noise, sensor_errors)
    return _rank(_as_rows(candidates), _quantities(fields), deviations, count)


def _as_rows(table: ArrayLike) -> np.ndarray:
    values = np.asarray(table, dtype=np.float64)
    if not np.isfinite(values.sum()):
        raise ValueError("The candidates and the fields must be finite, but hold NaN or infinity.")
    return values.reshape(len(values), -1)


def _quantities(fields: ArrayLike) -> list[np.ndarray]:
    """Return the columns of each quantity that varies."""
    values = _as_rows(fields)
    groups = quantity_groups(fields).values()
    parts = [values[:, group] for group in groups] if len(groups) > 1 else [values]
    if varying := [part for part in parts if (part != part[0]).any()]:
        return varying
    raise ValueError("The fields are the same in every case, so no sensor helps.")


def _error_deviations(
    candidates: ArrayLike, noise: float, sensor_errors: StatedErrors | None
) -> np.ndarray:
    """Return the standard deviation of each candidate's whole error."""
    if not noise > 0:
        raise ValueError(f"Expected a noise above 0, got {noise}.")
    readings = _as_rows(candidates)
    spread = readings.std(axis=0)
    usual = np.zeros(len(spread))
    for kind in stated_layout(candidates).groups.values():
        if len(moving := spread[kind][spread[kind] > 0]):
            usual[kind] = noise * np.sqrt(np.median(moving**2))
    table = candidates if isinstance(candidates, pd.DataFrame) else pd.DataFrame(readings[:1])
    stated = stated_deviations(sensor_errors, stated_sensors(table), channel_names(Side(table)))
    variance = (
        np.where(np.isnan(stated["noise"]), usual, stated["noise"]) ** 2
        + stated["offset"] ** 2
        + stated["gain"] ** 2 * (spread**2 + readings.mean(axis=0) ** 2)
    )
    # Even an exact sensor cannot tell more than the digits that a solver prints.
    return np.maximum(np.sqrt(variance), _FINEST * usual / noise)


def _rank(
    readings: np.ndarray, quantities: list[np.ndarray], deviations: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Condition a Gaussian on one sensor at a time, without forming its covariance whole."""
    moving = (readings != readings[0]).any(axis=0)
    if not 1 <= count <= moving.sum():
        raise ValueError(f"Cannot pick {count} of {moving.sum()} candidates that move.")
    readings = readings - readings.mean(axis=0)
    variance = np.einsum("ij,ij->j", readings, readings)
    error_variance = np.where(moving, len(readings) * deviations**2, np.inf)
    # For each quantity, the covariance of each candidate with its modes, and the variance left.
    covariances = [readings.T @ _unit_modes(quantity) for quantity in quantities]
    left = np.ones((len(quantities), 1))
    factors = np.zeros((count, readings.shape[1]))
    chosen: list[int] = []
    errors = []
    for step in range(count):
        explained = np.array([np.einsum("ij,ij->i", shared, shared) for shared in covariances])
        left_after = (left - explained / (variance + error_variance)).clip(min=0)
        error_after = np.where(moving, np.sqrt(left_after).mean(axis=0), np.inf)
        error_after[chosen] = np.inf
        best = int(error_after.argmin())
        chosen.append(best)
        errors.append(error_after[best])
        left = left_after[:, [best]]
        scale = np.sqrt(variance[best] + error_variance[best])
        factors[step] = (readings.T @ readings[:, best] - factors.T @ factors[:, best]) / scale
        for shared in covariances:
            shared -= np.outer(factors[step], shared[best] / scale)
        variance = (variance - factors[step] ** 2).clip(min=0)
    return np.array(chosen), np.array(errors)


def _unit_modes(quantity: np.ndarray) -> np.ndarray:
    """Return a quantity's POD coefficients, scaled so that its variance sums to 1."""
    centred = quantity - quantity.mean(axis=0)
    return centred @ pod_modes(centred, lost=_LOST).T / np.linalg.norm(centred)


def _in_fewest_columns(quantity: np.ndarray) -> np.ndarray:
    """Return a quantity in its principal axes, if it has more outputs than cases.

    That is a rotation, which changes no linear fit and no error.
    """
    if quantity.shape[1] <= len(quantity):
        return quantity
    centred = quantity - quantity.mean(axis=0)
    energies, patterns = np.linalg.eigh(centred @ centred.T)
    kept = energies > _LOST * energies[-1]
    return patterns[:, kept] * np.sqrt(energies[kept])


def _ridge_nrmse(
    readings: np.ndarray, quantity: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    """Return the NRMSE on the rows ``test`` of ridge regression on the rows ``train``."""
    mean, gain = centre_and_gain(readings[train])
    inputs = (readings - mean) * gain
    targets = quantity - quantity[train].mean(axis=0)
    coefficients, _ = ridge(inputs[train], targets[train])
    error = np.linalg.norm(targets[test] - inputs[test] @ coefficients)
    spread = np.linalg.norm(quantity[test] - quantity[test].mean(axis=0))
    return float(error / spread) if spread else np.inf


@dataclass(frozen=True)
class Placement:
    """A choice of sensors, and how it did.

    Attributes:
        names: The chosen candidates, best first.
        expected: The NRMSE to expect with each and those before it.
        case_count: The number of cases.
        held_out: The NRMSE of ridge regression on noisy held-out cases; None if there were too few.
        random: The same for random choices of as many candidates.
    """

    names: list[str]
    expected: list[float]
    case_count: int
    held_out: float | None = None
    random: tuple[float, ...] = ()

    def lines(self) -> Iterator[str]:
        """Yield it as a table for a terminal."""
        yield f"rank  {'sensor':<24}NRMSE with all so far"
        for rank, (name, error) in enumerate(zip(self.names, self.expected, strict=True), start=1):
            yield f"{rank:>4}  {name:<23} {error:.3g}"
        if self.held_out is None:
            yield f"{self.case_count} cases are too few to hold any out; this choice is untested."
        else:
            yield (
                f"Held-out NRMSE {self.held_out:.3g}; {len(self.random)} random choices: median "
                f"{median(self.random):.3g}, best {min(self.random):.3g}"
            )


def place_sensors(
    cases: CaseSet, count: int, *, noise: float, sensor_errors: StatedErrors | None, seed: int
) -> Placement:
    """Rank the sensors of some cases on four fifths of them, and test the choice on the rest.

    ``rank_sensors`` describes the arguments; ``seed`` seeds the split and the random choices.
    """
    candidates, fields = annotated_tables(cases)
    deviations = _error_deviations(candidates, noise, sensor_errors)
    readings = _as_rows(candidates)
    quantities = [_in_fewest_columns(quantity) for quantity in _quantities(fields)]
    rows = pd.DataFrame(np.arange(len(cases)))
    can_test = len(cases) >= FEWEST_TO_SPLIT
    splits = split_cases(rows, rows, seed=seed) if can_test else [(rows, rows)] * 2
    train, test = (split[0][0].to_numpy() for split in splits)
    chosen, expected = _rank(readings[train], [q[train] for q in quantities], deviations, count)
    names = [str(name) for name in candidates.columns[chosen]]
    if not can_test:
        return Placement(names, expected.tolist(), len(cases))
    rng = np.random.default_rng(seed)

    def held_out_error(choice: np.ndarray) -> float:
        noisy = rng.normal(readings[:, choice], deviations[choice])
        return float(np.mean([_ridge_nrmse(noisy, q, train, test) for q in quantities]))

    moving = np.flatnonzero(readings[train].std(axis=0))
    others = [rng.choice(moving, count, replace=False) for _ in range(_RANDOM_CHOICES)]
    return Placement(
        names=names,
        expected=expected.tolist(),
        case_count=len(cases),
        held_out=held_out_error(chosen),
        random=tuple(map(held_out_error, others)),
    )
