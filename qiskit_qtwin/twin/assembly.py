"""From training cases to a fitted twin: the surrogate, the sensor check and the intervals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..nn.progress import Stages
from .model.cases import Cases
from .model.fitting import Recipe
from .model.networks import Architecture
from .model.quantities import Groups
from .model.surrogate import Surrogate
from .model.surrogate_fit import SurrogateFit, fit_surrogate
from .sensors.reading_noise import is_log
from .sensors.sensor_errors import SensorErrors
from .uncertainty.bayesian_spread import fit_posterior_std
from .uncertainty.calibration import calibrate, split_cases
from .uncertainty.checks.sensor_check import SensorCheck
from .uncertainty.intervals import Intervals
from .uncertainty.trust import Trust

# A trial twin of the default only shows how large errors are, which longer training barely changes.
_MOST_TRIAL_STEPS = 3000


def fit_twin(
    sensors: np.ndarray,
    fields: np.ndarray,
    plan: Architecture,
    recipe_for: Callable[[Cases], Recipe],
    stages: Stages,
    *,
    errors: SensorErrors,
    groups: Groups,
    nonlinear_imputers: bool,
    bayesian: bool,
    rng: np.random.Generator,
) -> tuple[Trust, SurrogateFit]:
    """Fit a twin, and calibrate it on cases that chose neither its form nor its stopping step.

    Args:
        sensors: Shape (cases, channels).
        fields: Shape (cases,) or (cases, outputs).
        plan: The network.
        recipe_for: Gives the way to train on the reduced cases.
        stages: Where to report progress.
        errors: Those that real readings will have and ``sensors`` lack.
        groups: The outputs of each quantity.
        nonlinear_imputers: Whether a dead channel may be estimated other than linearly.
        bayesian: Whether a posterior gives the spread, in place of the neighbours' errors.
        rng: Picks the calibration cases, and draws their sensor errors.

    Returns:
        The twin, and the record of its training.
    """
    table = fields.reshape(len(fields), -1)
    split = split_cases(len(sensors), is_log(sensors, table), rng)
    own_rows = split.training if len(split.training) < len(sensors) else slice(None)
    fit = fit_surrogate(
        sensors[own_rows], fields[own_rows], plan, recipe_for, stages, errors, groups=groups
    )
    check = SensorCheck.fit(
        sensors[own_rows],
        mean=fit.surrogate.mean,
        gain=fit.surrogate.gain,
        errors=errors,
        nonlinear=nonlinear_imputers,
        seed=fit.recipe.seed,
    )

    def trial_recipe(cases: Cases) -> Recipe:
        recipe = recipe_for(cases)
        if plan.residual and recipe.steps > _MOST_TRIAL_STEPS:
            return replace(recipe, steps=_MOST_TRIAL_STEPS)
        return recipe

    def fit_trial(rows: np.ndarray) -> Surrogate:
        return fit_surrogate(
            sensors[rows],
            fields[rows],
            _trial_plan(plan, fit.recipe),
            trial_recipe,
            lambda stage: stages(f"Calibrating: {stage.lower()}"),
            errors,
            groups=groups,
        ).surrogate

    posterior_std = np.empty(0)
    with fit.recipe.engine.exactly():
        calibration = calibrate(
            fit, sensors, table, split=split, fit_trial=fit_trial, errors=errors, rng=rng
        )
        if bayesian:
            posterior_std = fit_posterior_std(
                fit.surrogate.network, fit.cases.inputs, fit.validation_loss, rng
            )
    intervals = Intervals(
        surrogate=fit.surrogate, check=check, calibration=calibration, posterior_std=posterior_std
    )
    return Trust(surrogate=fit.surrogate, check=check, intervals=intervals), fit


def _trial_plan(plan: Architecture, recipe: Recipe) -> Architecture:
    """Return the default's classical counterpart where that is as accurate, since it is quicker."""
    is_as_accurate = plan.residual and not (recipe.frozen or recipe.noise)
    return replace(plan, encoding=None) if is_as_accurate else plan
