"""Where to put the sensors."""

import numpy as np
from numpy.typing import ArrayLike

from ..model.reduction import pod_modes
from ..validation import check_same_rows
from .baselines import RidgePOD
from .metrics import nrmse


def rank_sensors(
    candidates: ArrayLike, fields: ArrayLike, count: int, *, noise: float = 0.01
) -> tuple[np.ndarray, np.ndarray]:
    """Pick, one by one, the candidate that most lowers the error of a linear estimate of the field.

    Args:
        candidates: What each possible sensor would read, shape (cases, candidates).
        fields: The field of each case.
        count: How many to pick.
        noise: A sensor's noise, as a share of the median candidate's standard deviation. It keeps
            the choice off places that hardly move, so give the candidates in one unit.

    Returns:
        The indices of the candidates, best first, and the NRMSE to expect after each.

    Raises:
        ValueError: If there are fewer candidates that vary than ``count``.
    """
    readings, outputs = (np.asarray(part, dtype=np.float64) for part in (candidates, fields))
    check_same_rows(readings, outputs)
    readings, outputs = (
        (part - part.mean(axis=0)).reshape(len(part), -1) for part in (readings, outputs)
    )
    variance = np.einsum("ij,ij->j", readings, readings)
    if not 1 <= count <= np.count_nonzero(variance) or not noise > 0:
        raise ValueError(
            f"Cannot pick {count} of {np.count_nonzero(variance)} candidates that move, "
            f"at noise {noise}."
        )
    floor, total = noise**2 * np.median(variance[variance > 0]), np.vdot(outputs, outputs)
    # Gaussian conditioning, one sensor at a time, on covariances that are never formed whole.
    shared = readings.T @ (outputs @ pod_modes(outputs, lost=1e-12).T)
    chosen: list[int] = []
    factors, left = np.zeros((count, readings.shape[1])), [total]
    for step in range(count):
        gains = np.square(shared).sum(axis=1) / (variance + floor)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        scale = np.sqrt(variance[best] + floor)
        factors[step] = (readings.T @ readings[:, best] - factors.T @ factors[:, best]) / scale
        shared -= np.outer(factors[step], shared[best] / scale)
        variance = (variance - factors[step] ** 2).clip(min=0)
        left.append(max(left[-1] - gains[best], 0))
    return np.array(chosen), np.sqrt(np.array(left[1:]) / total)


def errors_beside_random(
    chosen: np.ndarray,
    train: tuple[np.ndarray, np.ndarray],
    test: tuple[np.ndarray, np.ndarray],
    noise: float,
    seed: int,
) -> list[float]:
    """The NRMSE on ``test`` of ridge regression with noisy sensors: these, then 20 random sets."""
    rng, spread = np.random.default_rng(seed), train[0].std(axis=0)
    moving, errors = np.flatnonzero(spread), []
    size = noise * np.median(spread[moving])
    for choice in [chosen, *(rng.choice(moving, len(chosen), replace=False) for _ in range(20))]:
        fitted, tested = (rng.normal(part[0][:, choice], size) for part in (train, test))
        errors.append(nrmse(test[1], RidgePOD().fit(fitted, train[1]).predict(tested)))
    return errors
