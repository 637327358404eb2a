"""A fitted twin's networks and arrays, as the parts of a model file."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from ..nn.training import seeded
from .networks import Architecture
from .stand_ins import StandIns
from .surrogate import Surrogate
from .trust import Trust

Arrays = dict[str, np.ndarray]
_SURROGATE = ("mean", "gain", "offset", "decoder")
_TRUST = ("readings", "truths", "members", "beyond", "log_std")


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays with ``prefix`` and a dot before their names."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of ``under``."""
    return {
        name[len(prefix) + 1 :]: a for name, a in arrays.items() if name.startswith(f"{prefix}.")
    }


def to_parts(trust: Trust) -> tuple[list[dict[str, Any]], Arrays]:
    """The architecture of the twin and then of each stand-in, and every array by name."""
    surrogates = [trust.surrogate, *trust.stand_ins.networks]
    arrays = {"covariance": trust.stand_ins.covariance} | under(
        "calibration", {n: getattr(trust, n) for n in _TRUST}
    )
    for index, surrogate in enumerate(surrogates):
        weights = {name: value.numpy() for name, value in surrogate.network.state_dict().items()}
        arrays |= under(
            str(index), {n: getattr(surrogate, n) for n in _SURROGATE} | under("network", weights)
        )
    return [asdict(surrogate.network.architecture) for surrogate in surrogates], arrays


def _surrogate(architecture: dict[str, Any], arrays: Arrays) -> Surrogate:
    plan = Architecture(**{**architecture, "hidden": tuple(architecture["hidden"])})
    with seeded(0):
        network = plan.build().double().eval()
    network.load_state_dict({k: torch.from_numpy(v) for k, v in within("network", arrays).items()})
    return Surrogate(**{name: arrays[name] for name in _SURROGATE}, network=network)


def from_parts(architectures: list[dict[str, Any]], arrays: Arrays) -> Trust:
    """The inverse of ``to_parts``."""
    main, *others = (
        _surrogate(plan, within(str(i), arrays)) for i, plan in enumerate(architectures)
    )
    return Trust(main, StandIns(arrays["covariance"], others), **within("calibration", arrays))
