"""From training cases to a fitted twin: the linear part, the network, and what trust needs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..nn.progress import Stages
from .model.cases import Cases
from .model.fitting import Recipe, validation_rows
from .model.networks import Architecture
from .model.quantities import Groups
from .model.surrogate_fit import SurrogateFit, fit_surrogate
from .sensor_errors import SensorErrors
from .uncertainty.bayesian_spread import fit_log_std
from .uncertainty.sensor_check import SensorCheck
from .uncertainty.trust import Trust

_MOST_CALIBRATION_CASES = 2048


def fit_twin(
    sensors: np.ndarray,
    fields: np.ndarray,
    plan: Architecture,
    recipe_for: Callable[[Cases], Recipe],
    stages: Stages,
    *,
    errors: SensorErrors,
    groups: Groups,
    stand_ins: bool,
    bayesian: bool,
) -> tuple[Trust, SurrogateFit]:
    """The twin, and the record of its fit."""
    fit = fit_surrogate(sensors, fields, plan, recipe_for, stages, errors, groups=groups)
    surrogate, recipe = fit.surrogate, fit.recipe
    inputs, targets = fit.cases.as_measured(slice(None), np.random.default_rng(0))
    cases = replace(fit.cases, inputs=inputs, targets=targets)

    held = validation_rows(len(sensors), plan.members, recipe).numpy()[
        :, : _MOST_CALIBRATION_CASES // plan.members
    ]
    rows, first = np.unique(held, return_index=True)
    trust = Trust(
        surrogate,
        SensorCheck.fit(
            sensors,
            mean=surrogate.mean,
            gain=surrogate.gain,
            errors=errors,
            nonlinear=stand_ins,
            seed=recipe.seed,
        ),
        cases.inputs[rows],
        np.c_[cases.inputs[rows], cases.targets[rows]],
        first // held.shape[1],
        fit.truncation_error,
        fit_log_std(surrogate.network, cases, fit.validation_loss, recipe.seed)
        if bayesian
        else np.empty(0),
    )
    return trust, fit
