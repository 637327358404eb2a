"""Training a twin's network on standardised readings and unit-size POD coefficients."""

import copy
import math
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ...nn import QuantumLayer
from ...nn.engines.base import KERNELS, Engine
from ...nn.progress import Stages
from ...nn.soap import Soap
from ...nn.training import Progress, minibatches, one_thread, seeded, train
from .cases import Cases
from .device_noise import DeviceNoise
from .networks import Architecture, Network

# More validation cases than this, over all members, hardly move the step that is kept.
_MOST_HELD_OUT = 2048
_MOST_HELD_OUT_BY_ENSEMBLE = 1024
# Held-out rows come in about this many runs.
_RUNS = 32
# An ensemble overfits less than the members that are validated, so it gets this much slack.
_ENSEMBLE_SLACK = 0.15
# Where the loss turns from squared to linear, in units of the validation error. The polar form's
# errors have a long tail, from the few cases that the sensors cannot resolve.
_POLAR_KNEE = 0.01
_KNEE = 1.0
# Weights kept within this share of the steps were kept at a high learning rate. A schedule this
# many times as long as they took settles them.
_EARLY = 1 / 3
_SETTLING = 1.5
# Squared errors below this are the rounding of single precision.
_LEAST_ERROR = 1e-12
# From this width a circuit's batch is worth sharing among threads.
_THREADED_QUBITS = 10


@dataclass(frozen=True)
class Recipe:
    """How to train; most fields are ``QMLPRegressor``'s options with their defaults filled in.

    Attributes:
        frozen: Whether the circuit keeps its first angles.
        may_widen: Whether the default may choose its number of qubits.
        noise: The device to fit for, if any.
    """

    optimizer: str
    learning_rate: float
    alpha: float
    steps: int
    batch_size: int
    validation_fraction: float
    early_stopping: bool
    patience: float
    frozen: bool
    may_widen: bool
    noise: DeviceNoise | None
    seed: int
    engine: Engine = KERNELS
    device: str | torch.device = "cpu"


@dataclass(frozen=True)
class Trained:
    """A network, and its validation along the way.

    Attributes:
        network: With the weights that were kept.
        steps: The steps at which it was validated, shape (checks,).
        errors: The mean squared error of each quantity's coefficients, shape (checks, quantities).
        kept_step: The step whose weights were kept.
    """

    network: Network = field(repr=False)
    steps: np.ndarray
    errors: np.ndarray
    kept_step: int

    @property
    def loss(self) -> float:
        """The least validation loss."""
        return min(map(validation_loss, self.errors))

    @property
    def kept_errors(self) -> np.ndarray:
        """The row of ``errors`` for the weights that were kept."""
        return self.errors[np.searchsorted(self.steps, self.kept_step)]

    def followed_by(self, later: "Trained") -> "Trained":
        """Return the record of this run up to its kept step, and of one that went on from there."""
        before = self.steps < self.kept_step
        return Trained(
            network=later.network,
            steps=np.r_[self.steps[before], self.kept_step + later.steps],
            errors=np.r_[self.errors[before], later.errors],
            kept_step=self.kept_step + later.kept_step,
        )


def held_out_rows(count: int, members: int, size: int, seed: int) -> Tensor:
    """Return the rows that each member validates on, different for each; shape (members, rows).

    They come in runs, since a log's neighbouring rows are near copies of each other.
    """
    size = max(min(size, count - 1), 1)
    run = max(size // _RUNS, 1)
    shuffled = np.random.default_rng(seed).permutation(count // run + 1)
    order = np.argsort(shuffled[np.arange(count) // run], kind="stable")
    return torch.from_numpy(np.resize(order, (members, size)))


def validation_rows(count: int, members: int, recipe: Recipe) -> Tensor:
    """Return the rows that a recipe holds out, shape (members, rows)."""
    most = _MOST_HELD_OUT if members == 1 else _MOST_HELD_OUT_BY_ENSEMBLE // members
    size = min(round(recipe.validation_fraction * count), most)
    return held_out_rows(count, members, size, recipe.seed)


def validation_loss(errors: np.ndarray) -> float:
    """Return the geometric mean of the quantities' errors, in which 1% of each counts alike."""
    return float(np.exp(np.log(errors.clip(min=_LEAST_ERROR)).mean()))


def pseudo_huber_loss(squared_errors: Tensor, *, delta_squared: float) -> Tensor:
    """Return 2·√((e² + δ²)(1 + δ²)): like e² below δ, like ``|e|`` above, of slope 1 at e² = 1."""
    return 2 * ((squared_errors + delta_squared) * (1 + delta_squared)).sqrt()


class Objective:
    """The errors of a network on its cases, with the sensors' errors drawn afresh for each batch.

    It is made while the network is on the CPU. Each member trains on all but its validation rows.
    """

    def __init__(self, network: Network, cases: Cases, recipe: Recipe) -> None:
        self._cases = cases
        self._device = recipe.device
        self._rng = np.random.default_rng(recipe.seed)
        on_cpu = torch.device(recipe.device).type == "cpu"
        self._encode = (network if on_cpu else copy.deepcopy(network)).encode
        count = len(cases.inputs)
        members = network.architecture.members
        held = validation_rows(count, members, recipe)
        self._held_out = [self._drawn(rows) for rows in held.numpy()]
        self._exact = None if cases.errors else self._drawn(slice(None))
        self._trains_on = torch.ones(count, members).scatter_(0, held.T, 0).to(recipe.device)
        self._membership = self._tensor(cases.membership)
        self._batches = minibatches(count, recipe.batch_size)
        # The default weighs its errors against these estimates of what will remain. So the L2
        # penalty is a fixed prior: it bites on few or noisy cases, and fades on many clean ones.
        self._remaining = self._tensor(np.ones(cases.membership.shape[1]))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).float().to(self._device)

    def _drawn(self, rows: np.ndarray | slice) -> tuple[Tensor, Tensor]:
        inputs, targets = self._cases.as_measured(rows, self._rng)
        return self._tensor(self._encode(inputs)), self._tensor(targets)

    def validation_errors(self, network: Network) -> np.ndarray:
        """Return each quantity's mean squared error, of each member on its own held-out cases."""
        with torch.no_grad():
            residuals = [
                network(inputs)[member] - targets
                for member, (inputs, targets) in enumerate(self._held_out)
            ]
        errors = torch.cat(residuals).square().mean(0) @ self._membership
        self._remaining = torch.minimum(self._remaining, errors).clamp(min=_LEAST_ERROR)
        return errors.double().numpy(force=True)

    def batch_loss(self, network: Network) -> Tensor:
        """Return the loss of the next batch, summed over the members."""
        rows = next(self._batches)
        on_device = rows.to(self._device)
        if self._exact is None:
            inputs, targets = self._drawn(rows.numpy())
        else:
            inputs, targets = (whole.index_select(0, on_device) for whole in self._exact)
        errors = (network(inputs) - targets).square() @ self._membership
        plan = network.architecture
        if plan.residual:
            knee = _POLAR_KNEE if plan.polar else _KNEE
            errors = pseudo_huber_loss(errors / self._remaining, delta_squared=knee)
        return (errors * self._trains_on.index_select(0, on_device).T[..., None]).mean((1, 2)).sum()


def train_network(
    network: Network,
    cases: Cases,
    recipe: Recipe,
    progress: Progress | None,
    *,
    rate_shares: dict[str, float] | None = None,
    slack: float = _ENSEMBLE_SLACK,
) -> Trained:
    """Train a network in place, in single precision.

    Args:
        network: On the CPU, where it is left.
        cases: What it learns.
        recipe: How.
        progress: Told of each advance.
        rate_shares: The share of the learning rate for some parameters, by name. These have no L2
            penalty.
        slack: How far over its best validation loss an ensemble's later weights are still kept.
    """
    plan = network.architecture
    objective = Objective(network, cases, recipe)
    circuits = [layer for layer in network.modules() if isinstance(layer, QuantumLayer)]
    for layer in circuits:
        layer.requires_grad_(not recipe.frozen)
    recipe.engine.attach(network)
    network.to(recipe.device)
    errors: list[np.ndarray] = []

    def validate() -> float:
        errors.append(objective.validation_errors(network))
        return validation_loss(errors[-1])

    with seeded(recipe.seed + 1), torch.enable_grad(), ExitStack() as stack:
        if not circuits or plan.num_qubits < _THREADED_QUBITS:
            stack.enter_context(one_thread())
        # Inside run_on, the backend brings its own noise.
        for layer in circuits if recipe.noise and recipe.engine.exact else ():
            assert recipe.noise is not None
            stack.enter_context(recipe.noise.applied_to(layer, all_strings=plan.residual))
        history = train(
            network,
            _optimizer(network, recipe, recipe.alpha / len(cases.inputs), rate_shares or {}),
            lambda: objective.batch_loss(network),
            recipe.steps,
            validate=validate,
            patience=recipe.patience,
            tolerance=slack * (plan.members > 1) if recipe.early_stopping else math.inf,
            progress=progress,
        )
    return Trained(
        network=network.cpu(),
        steps=np.array(history.steps),
        errors=np.array(errors),
        kept_step=history.kept_step,
    )


def _optimizer(
    network: Network, recipe: Recipe, penalty: float, rate_shares: dict[str, float]
) -> torch.optim.Optimizer:
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    usual = [parameter for name, parameter in trained.items() if name not in rate_shares]
    groups: list[dict[str, object]] = [
        {"params": [p for p in usual if p.ndim > 1], "weight_decay": penalty},
        {"params": [p for p in usual if p.ndim == 1]},
    ]
    groups += [
        {"params": [trained[name]], "lr": share * recipe.learning_rate}
        for name, share in rate_shares.items()
        if name in trained
    ]
    if recipe.optimizer == "soap":
        return Soap(groups, recipe.learning_rate)
    return torch.optim.Adam(groups, recipe.learning_rate, fused=True)


def train_afresh(
    plan: Architecture, cases: Cases, recipe: Recipe, progress: Progress | None
) -> Trained:
    """Build a network, adapt it to the readings, and train it."""
    with seeded(recipe.seed):
        network = plan.build().float()
    measured, _ = cases.as_measured(slice(None), np.random.default_rng(recipe.seed))
    network.adapt(measured, cases.origin)
    return train_network(network, cases, recipe, progress)


def fit_network(plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages) -> Trained:
    """Train a fresh network, and again for fewer steps if its best weights came early."""
    trained = train_afresh(plan, cases, recipe, stages("Training"))
    if 0 < trained.kept_step < _EARLY * recipe.steps:
        shorter = replace(recipe, steps=math.ceil(_SETTLING * trained.kept_step))
        again = train_afresh(plan, cases, shorter, stages("Training for fewer steps"))
        if again.loss < trained.loss:
            return again
    return trained
