"""Training a twin's network on standardised readings and unit-size POD coefficients."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...nn import QuantumLayer
from ...nn.engines.base import KERNELS, Engine
from ...nn.progress import Stages
from ...nn.soap import Soap
from ...nn.training import History, Progress, minibatches, one_thread, seeded, train
from .networks import Architecture, Network

# The forms of the default that a short trial chooses among: (polar, whiten, activation).
_FORMS = (
    (True, True, "tanh"),
    (False, True, "silu"),
    (False, True, "relu"),
    (False, False, "relu"),
)
# The first form starts slowest: in a trial it shows about this much less of its final lead.
_HEAD_START = 0.8
_MOST_HELD_OUT = 2048


@dataclass(frozen=True)
class Recipe:
    """How to train; the fields are ``QMLPRegressor``'s options with their defaults filled in."""

    optimizer: str
    learning_rate: float
    alpha: float
    steps: int
    batch_size: int
    validation_fraction: float
    early_stopping: bool
    patience: float
    frozen: bool
    circuit_noise: float
    seed: int
    engine: Engine = KERNELS
    device: str | torch.device = "cpu"


@dataclass(frozen=True)
class Cases:
    """The training data. ``origin`` is the all-zero reading, standardised."""

    inputs: np.ndarray
    targets: np.ndarray
    origin: np.ndarray


def held_out_rows(count: int, members: int, size: int, seed: int) -> Tensor:
    """Shape (members, rows): the rows that each member validates on, different for each.

    They come in runs, since a log's neighbouring rows are near copies of each other.
    """
    size = max(min(size, count - 1), 1)
    run = max(size // 32, 1)
    shuffled = np.random.default_rng(seed).permutation(count // run + 1)
    order = np.argsort(shuffled[np.arange(count) // run], kind="stable")
    return torch.from_numpy(np.resize(order, (members, size)))


def validation_rows(count: int, members: int, recipe: Recipe) -> Tensor:
    """The rows that a recipe holds out."""
    size = min(round(recipe.validation_fraction * count), _MOST_HELD_OUT)
    return held_out_rows(count, members, size, recipe.seed)


def _fit(
    plan: Architecture, cases: Cases, recipe: Recipe, progress: Progress | None
) -> tuple[Network, History]:
    with seeded(recipe.seed):
        network = plan.build().float()
    recipe.engine.attach(network)
    network.adapt(cases.inputs, cases.origin)
    inputs = torch.from_numpy(network.encode(cases.inputs)).float().to(recipe.device)
    targets = torch.from_numpy(cases.targets).float().to(recipe.device)
    network.to(recipe.device)
    circuits = [layer for layer in network.modules() if isinstance(layer, QuantumLayer)]
    for layer in circuits:
        layer.requires_grad_(not recipe.frozen)

    def as_on_a_device(_: object, __: object, exact: Tensor) -> Tensor:
        damping = 1 - 2 * recipe.circuit_noise * torch.rand_like(exact)
        return damping * exact + recipe.circuit_noise / 3 * torch.randn_like(exact)

    held = validation_rows(len(inputs), plan.members, recipe)
    trains_on = torch.ones(plan.members, len(inputs)).scatter_(1, held, 0).to(recipe.device)
    # The default weighs its error against this estimate of the error that will remain. So the L2
    # penalty is a fixed prior: it bites on few or noisy cases, and fades on many clean ones.
    floor = 1.0

    def validate() -> float:
        nonlocal floor
        predicted = torch.stack([network(inputs[rows])[member] for member, rows in enumerate(held)])
        error = (predicted - targets[held]).square().sum(-1).mean().item()
        floor = max(min(floor, error), 1e-12)
        return error

    batches = minibatches(len(inputs), recipe.batch_size)

    def loss() -> Tensor:
        rows = next(batches)
        errors = (network(inputs[rows]) - targets[rows]).square().sum(-1)
        if plan.residual:
            # Large errors count by their norm, so cases the sensors cannot resolve do not rule.
            knee = 0.01 if plan.polar else 1.0
            errors = 2 * ((errors / floor + knee) * (1 + knee)).sqrt()
        return (errors * trains_on[:, rows]).mean(-1).sum()

    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": recipe.alpha / len(inputs)},
        {"params": [p for p in trained if p.ndim == 1]},
    ]
    optimizer = (
        Soap(groups, recipe.learning_rate)
        if recipe.optimizer == "soap"
        else torch.optim.Adam(groups, recipe.learning_rate, fused=True)
    )
    # An ensemble overfits less than the members that are validated, so it gets some slack.
    tolerance = 0.15 * (plan.members > 1) if recipe.early_stopping else 1e30
    with seeded(recipe.seed + 1), torch.enable_grad(), ExitStack() as stack:
        if not circuits or plan.num_qubits < 10:
            stack.enter_context(one_thread())
        for layer in circuits if recipe.circuit_noise else ():
            stack.enter_context(layer.register_forward_hook(as_on_a_device))
        history = train(
            network,
            optimizer,
            loss,
            recipe.steps,
            validate=validate,
            patience=recipe.patience,
            tolerance=tolerance,
            progress=progress,
        )
    return network.cpu(), history


def best_form(plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages) -> Architecture:
    """The form with the least validation error after a short run without the circuit."""
    short = replace(recipe, steps=min(max(recipe.steps // 12, 200), math.ceil(recipe.steps / 3)))
    forms = [replace(plan, polar=p, whiten=w, activation=a) for p, w, a in _FORMS]
    progress, errors = stages("Choosing the form"), []
    for form in forms:
        errors.append(min(_fit(replace(form, encoding=None), cases, short, None)[1].losses))
        if progress:
            progress(len(errors), len(forms))
    errors[0] *= _HEAD_START
    return forms[int(np.argmin(errors))]


def fit_network(
    plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages
) -> tuple[Network, History]:
    """Train in single precision, and return the network in double."""
    network, history = _fit(plan, cases, recipe, stages("Training"))
    if 0 < history.kept_step < recipe.steps / 3:
        # The weights were kept at a high learning rate; a schedule that ends there settles them.
        shorter = replace(recipe, steps=math.ceil(1.5 * history.kept_step))
        again = _fit(plan, cases, shorter, stages("Training for fewer steps"))
        if min(again[1].losses) < min(history.losses):
            network, history = again
    return network.double(), history
