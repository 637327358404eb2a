"""Fitting the default: heads first, then the circuit that feeds them, then both together.

The heads first learn from the reading's direction itself. That is quicker than learning behind a
circuit, shows what the circuit must carry, and gives the error that it must match.
"""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from ...nn.progress import Stages
from ...nn.training import one_thread, seeded
from .cases import Cases
from .fitting import Recipe, Trained, train_network, validation_loss
from .forms import fit_heads
from .insertion import Insertion
from .networks import Architecture
from .residual_network import ResidualNetwork

# How far the heads' outputs may move, squared, as a share of their squared validation error: for
# good, and before training goes on. 3% of the square is 1.5% of the NRMSE.
_TOLERANCE = 0.03
_TOLERANCE_BEFORE_TUNING = 0.15
# On a device, shot noise costs about this share of what the linear fit leaves anyway.
_TOLERANCE_UNDER_NOISE = 0.05
# Tuning: its share of the steps that the heads took, up to what a small distortion needs, and its
# share of their learning rate.
_TUNING_STEPS = 0.15
_MOST_TUNING_STEPS = 1000
_TUNING_RATE = 0.3
# How far its validation loss may end above its own best, and above that of the heads alone.
_TUNING_SLACK = 0.05
# Under noise the heads have much to learn again, so the steps are shared out anew. Those behind
# the circuit cost twice as much, and more than this many gain nothing against shot noise.
_FIRST_STEPS_UNDER_NOISE = 0.4
_STEPS_UNDER_NOISE = 0.6
_MOST_STEPS_UNDER_NOISE = 5000
# The angles' and the encoder's share of the heads' learning rate, for each radian of spread.
_ANGLE_SHARE = 0.15
_ENCODER_SHARE = 0.1
# Up to this width a step costs about the same; each further qubit makes it four times dearer.
_CHEAP_QUBITS = 6


def fit_with_circuit(plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages) -> Trained:
    """Fit the default's network with its circuit, for an exact engine or a noisy one."""
    if recipe.noise or not recipe.engine.exact:
        return _fit_under_noise(plan, cases, recipe, stages)
    first = fit_heads(plan, cases, recipe, stages)
    assert isinstance(first.network, ResidualNetwork)
    with _inserting(recipe):
        insertion = Insertion(first.network, cases, recipe, _TOLERANCE * first.kept_errors)
    # Training undoes the distortion of seven coordinates, but not that of dozens.
    if insertion.network.architecture.registers > 1:
        with _inserting(recipe):
            insertion.narrow(_TOLERANCE_BEFORE_TUNING * first.kept_errors)
        steps = min(math.ceil(_TUNING_STEPS * first.kept_step), _MOST_TUNING_STEPS)
        gentle = replace(recipe, steps=steps, learning_rate=_TUNING_RATE * recipe.learning_rate)
        tuned = _tune(insertion, cases, gentle, stages, trains_encoder=False)
        bar = (1 + _TUNING_SLACK) * validation_loss(first.kept_errors)
        if validation_loss(tuned.kept_errors) <= bar:
            return first.followed_by(tuned)
    with _inserting(recipe):
        insertion.narrow(_TOLERANCE * first.kept_errors)
    return replace(first, network=insertion.network.eval())


def _fit_under_noise(plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages) -> Trained:
    first = fit_heads(plan, cases, recipe, stages, share=_FIRST_STEPS_UNDER_NOISE)
    assert isinstance(first.network, ResidualNetwork)
    with _inserting(recipe):
        insertion = Insertion(first.network, cases, recipe, _TOLERANCE_UNDER_NOISE)
    steps = min(math.ceil(_STEPS_UNDER_NOISE * recipe.steps), _MOST_STEPS_UNDER_NOISE)
    # The members share the encoder, so no case would be left to notice that a large one overfits.
    is_small = insertion.network.architecture.registers > 1
    tuned = _tune(insertion, cases, replace(recipe, steps=steps), stages, trains_encoder=is_small)
    return first.followed_by(tuned)


@contextmanager
def _inserting(recipe: Recipe) -> Iterator[None]:
    with seeded(recipe.seed + 2), one_thread(), torch.no_grad():
        yield


def _tune(
    insertion: Insertion, cases: Cases, recipe: Recipe, stages: Stages, *, trains_encoder: bool
) -> Trained:
    """Train a copy of the inserted network, its circuit included."""
    network = copy.deepcopy(insertion.network).float()
    network.encoder.requires_grad_(trains_encoder)
    dearness = 4 ** max(network.architecture.num_qubits - _CHEAP_QUBITS, 0)
    return train_network(
        network,
        cases,
        replace(recipe, steps=max(recipe.steps // dearness, 1), patience=1.0),
        stages("Training with the circuit"),
        rate_shares={
            "circuit.weight": _ANGLE_SHARE * insertion.spread,
            "encoder": _ENCODER_SHARE * insertion.spread,
        },
        slack=_TUNING_SLACK,
    )
