"""A fitted surrogate as the named arrays of a model file, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ...nn.training import seeded
from ..model.networks import Architecture
from ..model.surrogate import Surrogate

Arrays = dict[str, np.ndarray]
_SURROGATE = ("mean", "gain", "offset", "decoder")


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays with ``prefix`` and a dot before their names."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays that ``with_prefix`` named, under their own names."""
    return {
        name[len(prefix) + 1 :]: a for name, a in arrays.items() if name.startswith(f"{prefix}.")
    }


def surrogate_to_arrays(surrogate: Surrogate) -> Arrays:
    """Return its scaling, decoder and weights. The architecture belongs in the file's header."""
    weights = {name: value.numpy() for name, value in surrogate.network.state_dict().items()}
    return {name: getattr(surrogate, name) for name in _SURROGATE} | with_prefix("network", weights)


def surrogate_from_arrays(architecture: Mapping[str, Any], arrays: Arrays) -> Surrogate:
    """Return the surrogate of that architecture whose arrays ``surrogate_to_arrays`` gave."""
    plan = Architecture(**{**architecture, "hidden": tuple(architecture["hidden"])})
    with seeded(0):
        network = plan.build().double().eval()
    weights = under_prefix("network", arrays)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return Surrogate(**{name: arrays[name] for name in _SURROGATE}, network=network)
