"""From training cases to a fitted twin: the linear part, the network, and what trust needs."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..nn.progress import Stages
from .model.fitting import Cases, Recipe, best_form, fit_network, validation_rows
from .model.networks import Architecture
from .model.reduction import centre_and_gain, pod_modes, ridge
from .model.surrogate import Surrogate
from .sensor_errors import SensorErrors
from .uncertainty.bayesian_spread import fit_log_std
from .uncertainty.sensor_check import SensorCheck
from .uncertainty.trust import Trust

_MOST_CALIBRATION_CASES = 2048


class Reduced(NamedTuple):
    """Cases for a network, and the arrays of the surrogate around it."""

    cases: Cases
    mean: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    decoder: np.ndarray
    beyond: np.ndarray


def reduce_cases(sensors: np.ndarray, fields: np.ndarray, with_linear_fit: bool) -> Reduced:
    """Standardise the sensors, and express what is left of the fields in POD modes."""
    mean, gain = centre_and_gain(sensors)
    inputs, offset = (sensors - mean) * gain, np.array(fields.mean(axis=0))
    rest = (fields - offset).reshape(len(fields), -1)
    linear = np.zeros((inputs.shape[1], rest.shape[1]))
    if with_linear_fit:
        linear, _ = ridge(inputs, rest)
        rest -= inputs @ linear
    modes = pod_modes(rest, lost=1e-6 if with_linear_fit else 1e-9)
    targets = rest @ modes.T
    rest -= targets @ modes
    size = np.linalg.norm(targets) / math.sqrt(len(targets))
    beyond = np.sqrt(np.einsum("ij,ij->j", rest, rest) / len(rest))
    cases = Cases(inputs, targets / (size or 1), -mean * gain)
    return Reduced(cases, mean, gain, offset, np.r_[linear, size * modes], beyond)


def fit_twin(
    sensors: np.ndarray,
    fields: np.ndarray,
    plan: Architecture,
    recipe_for: Callable[[Cases], Recipe],
    stages: Stages,
    *,
    errors: SensorErrors,
    stand_ins: bool,
    bayesian: bool,
) -> tuple[Trust, np.ndarray, int]:
    """The twin; rows of a training step and its validation NRMSE; and the step that was kept."""
    exact = sensors
    sensors = errors.perturb(sensors, np.random.default_rng(0))
    reduced = reduce_cases(sensors, fields, plan.residual)
    cases, recipe = reduced.cases, recipe_for(reduced.cases)
    plan = replace(plan, modes=cases.targets.shape[1])
    if plan.residual:
        plan = best_form(plan, cases, recipe, stages)
    network, history = fit_network(plan, cases, recipe, stages)

    held = validation_rows(len(sensors), plan.members, recipe).numpy()[
        :, : _MOST_CALIBRATION_CASES // plan.members
    ]
    rows, first = np.unique(held, return_index=True)
    variance = max(min(history.losses), 1e-12)
    trust = Trust(
        Surrogate(*reduced[1:5], network),
        SensorCheck.fit(
            exact,
            mean=reduced.mean,
            gain=reduced.gain,
            errors=errors,
            nonlinear=stand_ins,
            seed=recipe.seed,
        ),
        cases.inputs[rows],
        np.c_[cases.inputs[rows], cases.targets[rows]],
        first // held.shape[1],
        reduced.beyond,
        fit_log_std(network, cases, variance, recipe.seed) if bayesian else np.empty(0),
    )
    errors = (
        np.square(reduced.decoder[-1]).sum() * np.array(history.losses)
        + reduced.beyond @ reduced.beyond
    )
    curve = np.sqrt(errors / (np.sum(fields.var(axis=0)) or 1))
    return trust, np.c_[history.steps, curve], history.kept_step
