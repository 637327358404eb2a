"""The cases that calibrate a twin's intervals, and how they are kept out of its training."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..model.surrogate import Surrogate
from ..model.surrogate_fit import SurrogateFit
from ..sensors.sensor_errors import SensorErrors

# The share of the cases that is held out. Past the cap, coverage varies by under one point from fit
# to fit, and further cases do more good in training.
_HELD_OUT_SHARE = 0.12
_MOST_HELD_OUT = 400
# A 95% interval needs 19 cases; a few more keep one odd case from setting its width.
_FEWEST_HELD_OUT = 40
# A twin that would lose more than this share of its cases is fitted again, on all of them.
_AFFORDABLE_SHARE = 0.2
# Each held-out case is read with several draws of the sensors' errors, up to this many rows in all.
_ROWS_WANTED = 640
_MOST_DRAWS = 8
_MOST_ROWS_OF_A_LOG = 2048
# Two to train on and two to calibrate on.
_FEWEST_TO_SPLIT = 4


@dataclass(frozen=True)
class Fold:
    """Rows to calibrate on, and the rows of the twin whose errors are measured there."""

    training: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Split:
    """What each row of the training data is used for.

    Attributes:
        training: The rows that the twin learns from.
        folds: A fold with other training rows than the twin's needs a trial twin of its own.
        is_log: Whether the rows follow each other in time.
    """

    training: np.ndarray
    folds: list[Fold]
    is_log: bool


@dataclass(frozen=True, eq=False)
class Calibration:
    """Held-out readings and their true fields.

    Where a trial twin made the errors, the fields are moved so that this twin makes the same ones.

    Attributes:
        readings: Standardised, and with the sensors' errors; shape (rows, channels). All the cases
            come once for each draw of those errors.
        truths: Their fields, as coefficients of the decoder; shape (rows, coefficients).
        groups: Rows with the same number here are too alike to judge each other: they are draws
            of one case, or one half of a log. Shape (rows,).
        truncation_error: Each output's RMS error outside the decoder's span, shape (outputs,).
        is_log: Whether the rows follow each other in time.
    """

    readings: np.ndarray
    truths: np.ndarray
    groups: np.ndarray
    truncation_error: np.ndarray
    is_log: bool

    @property
    def cases(self) -> int:
        """How many different cases the rows hold."""
        return len(self.groups) if self.is_log else int(self.groups.max(initial=-1)) + 1


def split_cases(count: int, is_log: bool, rng: np.random.Generator) -> Split:
    """Choose the rows that calibrate the intervals.

    A log is cut in two in time, and each half is predicted from the other. Rows picked at random
    would have near copies in training, and would show nothing of how a structure drifts.

    Args:
        count: How many cases there are.
        is_log: Whether they follow each other in time.
        rng: Picks among independent cases.
    """
    rows = np.arange(count)
    if is_log and count >= 2 * _FEWEST_HELD_OUT:
        step = math.ceil(count / _MOST_ROWS_OF_A_LOG)
        earlier, later = np.array_split(rows, 2)
        folds = [Fold(later, earlier[::step]), Fold(earlier, later[::step])]
        return Split(training=rows, folds=folds, is_log=True)
    if count < _FEWEST_TO_SPLIT:
        return Split(training=rows, folds=[], is_log=False)
    size = int(np.clip(_HELD_OUT_SHARE * count, _FEWEST_HELD_OUT, _MOST_HELD_OUT))
    size = min(size, max(count // 3, min(_FEWEST_HELD_OUT, count) // 2))
    held_out = np.sort(rng.permutation(count)[:size])
    fold = Fold(np.delete(rows, held_out), held_out)
    training = fold.training if size <= _AFFORDABLE_SHARE * count else rows
    return Split(training=training, folds=[fold], is_log=False)


def calibrate(
    fit: SurrogateFit,
    sensors: np.ndarray,
    fields: np.ndarray,
    *,
    split: Split,
    fit_trial: Callable[[np.ndarray], Surrogate],
    errors: SensorErrors,
    rng: np.random.Generator,
) -> Calibration:
    """Return the calibration cases of a twin that was fitted on ``split.training``.

    Args:
        fit: That twin.
        sensors: All the readings, shape (cases, channels).
        fields: Their outputs, shape (cases, outputs).
        split: The use of each row.
        fit_trial: Fits a twin of the same kind to the given rows.
        errors: Those to add to the readings. Assumed noise is taken at its upper bound.
        rng: Draws them.
    """
    surrogate = fit.surrogate
    cases = sum(len(fold.held_out) for fold in split.folds)
    draws = int(np.clip(_ROWS_WANTED // max(cases, 1), 1, _MOST_DRAWS)) if errors else 1
    readings = [np.empty((0, sensors.shape[1]))]
    truths = [np.empty((0, len(surrogate.decoder)))]
    groups = [np.empty(0, int)]
    squares_left = np.zeros(fields.shape[1])
    for number, fold in enumerate(split.folds):
        is_own = len(fold.training) == len(split.training)
        trial = None if is_own else fit_trial(fold.training)
        for _ in range(1 if split.is_log else draws):
            measured = errors.at_their_bound().perturb(sensors[fold.held_out], rng)
            true = fields[fold.held_out]
            if trial is not None:
                true = true + surrogate.predict(measured) - trial.predict(measured)
            readings.append(surrogate.standardise(measured))
            truths.append(fit.coefficients(measured, true))
            groups.append(np.full(len(true), number) if split.is_log else np.arange(len(true)))
            left = true - surrogate.offset - truths[-1] @ surrogate.decoder
            squares_left += np.einsum("ij,ij->j", left, left)
    return Calibration(
        readings=np.concatenate(readings),
        truths=np.concatenate(truths),
        groups=np.concatenate(groups),
        truncation_error=np.sqrt(squares_left / max(sum(map(len, groups)), 1)),
        is_log=split.is_log,
    )
