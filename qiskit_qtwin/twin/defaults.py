"""A ``QMLPRegressor``'s options, with those left at None filled in from its preset and the data."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from sklearn.utils import check_random_state

from ..nn.devices import usable_device
from ..nn.engines.base import Engine
from .model.cases import Cases
from .model.device_noise import CircuitNoise, DeviceNoise
from .model.fitting import Recipe
from .model.networks import Architecture
from .model.presets import PRESETS
from .model.reduction import rows_per_case

# The default's heads. Their mean has about a fifth less error than each; more gain little.
_MEMBERS = 4
# Even a handful of cases needs these steps, on top of those for each case.
_BASE_STEPS = 200


class Options(Protocol):
    """The options of ``QMLPRegressor`` that shape and train its network."""

    preset: str
    circuit: str
    circuit_noise: CircuitNoise
    circuit_shots: int
    num_qubits: int | None
    reps: int | None
    hidden_layer_sizes: tuple[int, ...] | None
    n_clusters: int
    degree: int
    epsilon: float
    optimizer: str | None
    learning_rate: float | None
    alpha: float | None
    max_epochs: int | None
    batch_size: int | None
    early_stopping: bool
    validation_fraction: float
    patience: float
    device: str | torch.device
    random_state: int | np.random.RandomState | None
    engine: Engine


@dataclass(frozen=True)
class _Training:
    optimizer: str
    learning_rate: float
    alpha: float
    batch_size: int
    steps_per_case: int
    most_steps: int


# Chosen on validation cases of the simulated bridge. The caps keep a fit to a minute or two.
_DEFAULT = _Training(
    optimizer="soap",
    learning_rate=1e-2,
    alpha=1.0,
    batch_size=256,
    steps_per_case=4,
    most_steps=17_000,
)
_PAPER_MLP = _Training(
    optimizer="adam",
    learning_rate=3e-3,
    alpha=1e-3,
    batch_size=64,
    steps_per_case=16,
    most_steps=40_000,
)
_PAPER_QMLP = replace(_PAPER_MLP, learning_rate=1e-2)


def architecture_of(options: Options, channels: int) -> Architecture:
    """Return the network to build.

    Raises:
        ValueError: If the options do not fit each other or the channels.
    """
    preset = PRESETS[options.preset]
    is_default = options.preset == "default"
    hidden = preset.hidden if options.hidden_layer_sizes is None else options.hidden_layer_sizes
    if not len(hidden):
        raise ValueError(f"Expected positive whole hidden_layer_sizes, got {tuple(hidden)}.")
    if preset.encoding == "sensors" and options.num_qubits not in (None, channels):
        raise ValueError(f"{options.preset} has a qubit for each of the {channels} channels.")
    return Architecture(
        channels=channels,
        modes=1,
        hidden=tuple(map(int, hidden)) + (options.n_clusters,) * preset.clustered,
        encoding=None if options.circuit == "removed" else preset.encoding,
        num_qubits=int(options.num_qubits or preset.num_qubits or channels),
        reps=int(options.reps or preset.reps),
        degree=options.degree,
        epsilon=options.epsilon,
        residual=is_default,
        members=_MEMBERS if is_default else 1,
    )


def recipe_of(options: Options, cases: Cases) -> Recipe:
    """Return how to train it."""
    count = len(cases.inputs)
    repeats = 1
    if options.preset == "default":
        usual = _DEFAULT
        # Rows that repeat each other hold less than as many cases: fewer steps, a stronger prior.
        repeats = rows_per_case(cases.inputs, cases.targets)
    elif PRESETS[options.preset].encoding and options.circuit != "removed":
        usual = _PAPER_QMLP
    else:
        usual = _PAPER_MLP
    batch_size = options.batch_size or usual.batch_size
    if options.max_epochs:
        steps = options.max_epochs * math.ceil(count / batch_size)
    else:
        steps = _BASE_STEPS + min(usual.steps_per_case * count // repeats, usual.most_steps)
    noise = None
    if options.circuit_noise:
        noise = DeviceNoise.of(options.circuit_noise, options.circuit_shots)
    return Recipe(
        optimizer=options.optimizer or usual.optimizer,
        learning_rate=options.learning_rate or usual.learning_rate,
        alpha=usual.alpha * repeats if options.alpha is None else options.alpha,
        steps=steps,
        batch_size=batch_size,
        validation_fraction=options.validation_fraction,
        early_stopping=options.early_stopping,
        patience=options.patience,
        frozen=options.circuit == "frozen",
        may_widen=options.num_qubits is None,
        noise=noise,
        engine=options.engine,
        device=usable_device(options.device),
        seed=int(check_random_state(options.random_state).randint(np.iinfo(np.int32).max)),
    )
