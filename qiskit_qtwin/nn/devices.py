"""The ``device`` option of the estimators. A fitted model always rests on the CPU."""

import torch
from torch import nn


def usable_device(device: str | torch.device) -> torch.device:
    """Return the torch device of this name.

    Raises:
        ValueError: If torch does not know it, or cannot compute on it here.
    """
    try:
        found = torch.device(device)
        torch.zeros(1, device=found).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # It depends on torch's build.
        cause = str(error).splitlines()[0]
        raise ValueError(f"Cannot use the device {str(device)!r}: {cause}") from error
    return found


def device_of(module: nn.Module) -> torch.device:
    """Return the device of a module's parameters."""
    return next(module.parameters()).device


def gpus_in_use() -> range:
    """Return the indices of the GPUs whose generators may hold state, without starting CUDA."""
    return range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
