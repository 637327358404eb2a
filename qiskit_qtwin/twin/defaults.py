"""A ``QMLPRegressor``'s options, with those left at None filled in from its preset and the data."""

import math
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from ..nn.devices import usable_device
from .model.fitting import Cases, Recipe
from .model.networks import Architecture
from .model.presets import PRESETS
from .model.reduction import rows_per_case


def architecture_of(options: Any, channels: int) -> Architecture:
    """The network to build.

    Raises:
        ValueError: If the options do not fit each other or the channels.
    """
    preset, residual = PRESETS[options.preset], options.preset == "default"
    hidden = tuple(
        preset.hidden if options.hidden_layer_sizes is None else options.hidden_layer_sizes
    )
    if not hidden or not all(isinstance(width, Integral) and int(width) > 0 for width in hidden):
        raise ValueError(f"Expected positive whole hidden_layer_sizes, got {hidden}.")
    if preset.encoding == "sensors" and options.num_qubits not in (None, channels):
        raise ValueError(f"{options.preset} has a qubit for each of the {channels} channels.")
    return Architecture(
        channels=channels,
        modes=1,
        hidden=hidden + (options.n_clusters,) * preset.clustered,
        encoding=None if options.circuit == "removed" else preset.encoding,
        num_qubits=int(options.num_qubits or preset.num_qubits or channels),
        reps=int(options.reps or preset.reps),
        degree=options.degree,
        epsilon=options.epsilon,
        residual=residual,
        members=4 if residual else 1,
    )


def recipe_of(options: Any, cases: Cases) -> Recipe:
    """How to train it."""
    count = len(cases.inputs)
    if options.preset == "default":
        repeats = rows_per_case(cases.inputs, cases.targets)
        optimizer, rate, alpha, batch = "soap", 1e-2, float(repeats), 256
        steps = min(4 * count // repeats, 18_000)
    else:
        optimizer, rate, alpha, batch, steps = "adam", 3e-3, 1e-3, 64, min(16 * count, 40_000)
        if PRESETS[options.preset].encoding and options.circuit != "removed":
            rate = 1e-2
    batch = options.batch_size or batch
    return Recipe(
        optimizer=options.optimizer or optimizer,
        learning_rate=options.learning_rate or rate,
        alpha=alpha if options.alpha is None else options.alpha,
        steps=options.max_epochs * math.ceil(count / batch) if options.max_epochs else steps + 200,
        batch_size=batch,
        validation_fraction=options.validation_fraction,
        early_stopping=options.early_stopping,
        patience=options.patience,
        frozen=options.circuit == "frozen",
        circuit_noise=options.circuit_noise,
        engine=options.engine,
        device=usable_device(options.device),
        seed=int(check_random_state(options.random_state).randint(2**31 - 1)),
    )
