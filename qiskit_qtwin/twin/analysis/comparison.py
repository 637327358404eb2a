"""The default beside its ablations, the paper's models and ridge regression."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...io.cases.annotated import in_units, stated_units
from ..model.fitting import held_out_rows
from ..model.networks import SizeError
from ..model.presets import PRESETS
from ..model.quantities import quantity_groups
from ..regressor import QMLPRegressor
from ..validation import check_same_rows, readings, rows_without_wild_values
from .baselines import RidgePOD
from .metrics import Metrics, score_quantities

# A fifth of these is two cases, the fewest that an NRMSE can be taken on.
FEWEST_TO_SPLIT = 10
_TIMED_CALLS = 50

MODELS: dict[str, dict[str, Any] | None] = {
    "default": {},
    "circuit_frozen": {"circuit": "frozen", "learn_dead_channels": False},
    "circuit_removed": {"circuit": "removed", "learn_dead_channels": False},
    "ridge_pod": None,
    **{name: {"preset": name} for name in PRESETS if name != "default"},
}


@dataclass(frozen=True)
class Score:
    """How one model did on the test cases.

    Attributes:
        name: Its key in ``MODELS``.
        model: The fitted estimator.
        metrics: Its ``error_metrics``.
        fit_seconds: How long it took to fit.
        predict_seconds: How long it takes for one reading.
        refusal: Why it cannot take this data, in which case it has no scores.
        by_quantity: The ``error_metrics`` of each quantity.
    """

    name: str
    model: QMLPRegressor | RidgePOD
    metrics: Metrics = field(default_factory=dict)
    fit_seconds: float = np.nan
    predict_seconds: float = np.nan
    refusal: str | None = None
    by_quantity: dict[str, Metrics] = field(default_factory=dict)


def split_cases(
    sensors: pd.DataFrame, fields: pd.DataFrame, *, seed: int = 0
) -> tuple[tuple[pd.DataFrame, pd.DataFrame], tuple[pd.DataFrame, pd.DataFrame]]:
    """Return four fifths of the cases to fit on, and a fifth, in runs of rows, to test on."""
    check_same_rows(sensors, fields)
    tested = np.isin(range(len(sensors)), held_out_rows(len(sensors), 1, len(sensors) // 5, seed))
    return (sensors[~tested], fields[~tested]), (sensors[tested], fields[tested])


def _rows(table: ArrayLike, rows: np.ndarray | slice) -> ArrayLike:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else np.asarray(table)[rows]


def _latency(model: QMLPRegressor | RidgePOD, row: np.ndarray) -> float:
    seconds = []
    for _ in range(_TIMED_CALLS):
        start = time.perf_counter()
        model.predict(row)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def compare_models(
    train: tuple[ArrayLike, ArrayLike],
    test: tuple[ArrayLike, ArrayLike],
    names: Iterable[str] = MODELS,
    **options: Any,
) -> Iterator[Score]:
    """Fit each named model on ``train``, and yield its score on ``test`` as it finishes.

    Args:
        train: Sensors and fields to fit on.
        test: Sensors and fields that no model sees until it is fitted.
        names: Keys of ``MODELS``; by default all ten.
        **options: Given to every ``QMLPRegressor``.

    Yields:
        A ``Score`` for each name.

    Raises:
        ValueError: If a name is unknown or the data is unusable.
    """
    names = list(names)
    if unknown := [name for name in names if name not in MODELS]:
        raise ValueError(f"Unknown model {unknown[0]!r}; choose from {', '.join(MODELS)}.")
    # The quickest model meets any fault of the data, before minutes are spent on the others.
    probe = RidgePOD().fit(*train)
    sensors, fields = (
        in_units(table, stated_units(like)) if isinstance(table, pd.DataFrame) else table
        for table, like in zip(test, train, strict=True)
    )
    sensors = readings(probe, sensors)
    if isinstance(train[1], pd.DataFrame) and isinstance(fields, pd.DataFrame):
        if len(missing := train[1].columns.difference(fields.columns)):
            raise ValueError(f"The test fields lack the column {missing[0]!r}.")
        fields = fields[train[1].columns]
    score_quantities(fields, probe.predict(sensors))
    if not options.get("keep_wild_values"):
        # Here and not in each fit, so that the baseline gets the same cases.
        kept = rows_without_wild_values(*train)
        train = (_rows(train[0], kept), _rows(train[1], kept))
    options["keep_wild_values"] = True
    groups = quantity_groups(train[1])
    for name in names:
        preset = MODELS[name]
        model = RidgePOD() if preset is None else QMLPRegressor(**options | preset)
        start = time.perf_counter()
        try:
            model.fit(*train)
        except SizeError as error:
            yield Score(name, model, refusal=str(error))
            continue
        seconds = time.perf_counter() - start
        metrics, by_quantity = score_quantities(fields, model.predict(sensors), groups)
        yield Score(
            name=name,
            model=model,
            metrics=metrics,
            fit_seconds=seconds,
            predict_seconds=_latency(model, sensors[:1]),
            by_quantity=by_quantity,
        )
