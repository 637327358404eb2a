"""Choosing the form of the default's heads, and training them with no circuit."""

import math
from dataclasses import replace

import numpy as np

from ...nn.progress import Stages
from .cases import Cases
from .fitting import Recipe, Trained, fit_network, train_afresh
from .networks import Architecture

# The forms of the default that a short trial chooses among: (polar, whiten, activation).
_FORMS = (
    (True, True, "tanh"),
    (False, True, "silu"),
    (False, True, "relu"),
    (False, False, "relu"),
)
# The first form starts slowest: in a trial it shows about this much less of its final lead.
_HEAD_START = 0.8
# A trial takes this share of the steps, within these bounds unless the fit itself is tiny.
_TRIAL_SHARE = 1 / 12
_FEWEST_TRIAL_STEPS = 200
_MOST_TRIAL_STEPS = 1000
# A fit that reaches the upper bound has cases enough to tell the forms apart with fewer heads.
_MEMBERS_IN_LONG_TRIAL = 2
# After a trial too short for it, the first form can still win from this many times the best loss.
# It is then trained in full beside the leader, if the fit is neither tiny nor long, and if the
# trial has learned most of what there is to learn.
_RUN_OFF_MARGIN = 1.5
_RUN_OFF_STEPS = range(1000, 7000)
_RUN_OFF_LOSS = 0.5


def fit_heads(
    plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages, share: float = 1.0
) -> Trained:
    """Train the plan's classical counterpart in its best form, for that ``share`` of the steps."""
    forms = promising_forms(replace(plan, encoding=None), cases, recipe, stages)
    own = replace(recipe, steps=math.ceil(share * recipe.steps))
    fits = [fit_network(form, cases, own, stages) for form in forms]
    return min(fits, key=lambda trained: trained.loss)


def promising_forms(
    plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages
) -> list[Architecture]:
    """Return the form with the least validation error after a short run, and any close rival."""
    steps = min(max(round(_TRIAL_SHARE * recipe.steps), _FEWEST_TRIAL_STEPS), _MOST_TRIAL_STEPS)
    short = replace(recipe, steps=min(steps, math.ceil(recipe.steps / (len(_FORMS) - 1))))
    forms = [
        replace(plan, polar=polar, whiten=whiten, activation=activation)
        for polar, whiten, activation in _FORMS
    ]
    members = _MEMBERS_IN_LONG_TRIAL if steps == _MOST_TRIAL_STEPS else plan.members
    progress = stages("Choosing the form")
    losses = []
    for form in forms:
        losses.append(train_afresh(replace(form, members=members), cases, short, None).loss)
        if progress:
            progress(len(losses), len(forms))
    losses[0] *= _HEAD_START
    best = int(np.argmin(losses))
    is_close = losses[0] < min(_RUN_OFF_MARGIN * losses[best], _RUN_OFF_LOSS)
    if best and is_close and recipe.steps in _RUN_OFF_STEPS:
        return [forms[best], forms[0]]
    return [forms[best]]
