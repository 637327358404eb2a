"""The values that each option of ``QMLPRegressor`` may take."""

from collections.abc import Mapping

import torch
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from ..option_rules import (
    BOOLEAN,
    COUNT,
    NONE,
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    instance_of,
    number,
    one_of,
    sequence_of,
)
from .model.presets import PRESETS

OPTION_RULES = {
    "preset": one_of(PRESETS),
    "sensor_errors": instance_of(Mapping, "a dictionary of noise, gain and offset") | NONE,
    "circuit": one_of(["trained", "frozen", "removed"]),
    "circuit_noise": number(at_least=0, at_most=0.5)
    | instance_of((str, BackendV2, Target), "a backend, its name or its Target"),
    "circuit_shots": COUNT,
    "num_qubits": COUNT | NONE,
    "reps": COUNT | NONE,
    "hidden_layer_sizes": sequence_of(COUNT) | NONE,
    "n_clusters": COUNT,
    "degree": COUNT,
    "epsilon": POSITIVE,
    "optimizer": one_of(["adam", "soap"]) | NONE,
    "learning_rate": POSITIVE | NONE,
    "alpha": number(at_least=0) | NONE,
    "max_epochs": COUNT | NONE,
    "batch_size": COUNT | NONE,
    "early_stopping": BOOLEAN,
    "validation_fraction": number(above=0, below=1),
    "patience": POSITIVE,
    "spread": one_of(["neighbours", "bayesian"]),
    "learn_dead_channels": BOOLEAN,
    "keep_wild_values": BOOLEAN,
    "device": instance_of((str, torch.device), "a torch device or its name"),
    "verbose": VERBOSE,
    "random_state": RANDOM_STATE,
}
