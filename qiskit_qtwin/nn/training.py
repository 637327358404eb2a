"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor

from .devices import gpus_in_use

Progress = Callable[[int, int], None]
"""Told the steps done and the steps planned."""

# A run is validated about this many times, within these bounds on the steps between two checks.
_CHECKS = 100
_FEWEST_STEPS_BETWEEN_CHECKS = 10
_MOST_STEPS_BETWEEN_CHECKS = 200
# The learning rate rises while the optimiser's moment estimates settle: for a tenth of the steps,
# or for this many if that is fewer.
_MOST_WARM_UP_STEPS = 100
# It falls to zero over this last share of the steps, which averages out the minibatches' noise.
_DECAY_SHARE = 0.8


@dataclass
class History:
    """The validation losses of a run, and the step whose weights were kept."""

    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    kept_step: int = 0


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Seed torch's CPU generators for a block, and leave the caller's streams as they were."""
    if seed is None:
        yield
        return
    in_use = gpus_in_use()
    with torch.random.fork_rng(devices=in_use):
        torch.default_generator.manual_seed(seed)
        if in_use:
            torch.cuda.manual_seed_all(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch on one thread in a block: a small model gains nothing from more.

    On a busy machine, more threads make it three times slower.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def minibatches(count: int, size: int) -> Iterator[Tensor]:
    """Yield indices below ``count`` without end, shuffled each epoch, in nearly equal batches."""
    while True:
        yield from torch.randperm(count).tensor_split(math.ceil(count / size))


def train(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    loss: Callable[[], Tensor],
    steps: int,
    *,
    validate: Callable[[], float] | None = None,
    patience: float = 1.0,
    tolerance: float = 0.0,
    progress: Progress | None = None,
) -> History:
    """Minimise ``loss``. The learning rate warms up, holds, then falls linearly to zero.

    Args:
        model: The module to train. It is left in evaluation mode.
        optimizer: Holds the parameters, and the highest learning rate.
        loss: Gives the loss of the next minibatch.
        steps: How many minibatches to train on, at most.
        validate: Gives the loss on held-out data. The last good weights are restored at the end.
        patience: Stop after this share of ``steps`` without good weights.
        tolerance: Weights are good if their validation loss is within this share of the best.
        progress: Called as the training advances.

    Returns:
        The validation losses, and the step whose weights the model is left with.

    Raises:
        FloatingPointError: If the loss stops being finite.
    """
    peaks = [group["lr"] for group in optimizer.param_groups]
    interval = min(max(steps // _CHECKS, _FEWEST_STEPS_BETWEEN_CHECKS), _MOST_STEPS_BETWEEN_CHECKS)
    warm_up = min(_MOST_WARM_UP_STEPS, steps / 10)
    history = History()
    kept = None
    for step in range(steps + 1):
        if step % interval == 0 or step == steps:
            if progress:
                progress(step, steps)
            if validate:
                model.eval()
                with torch.no_grad():
                    history.losses.append(validate())
                history.steps.append(step)
                if history.losses[-1] <= (1 + tolerance) * min(history.losses):
                    kept = {name: value.clone() for name, value in model.state_dict().items()}
                    history.kept_step = step
                elif step - history.kept_step > patience * steps:
                    break
            model.train()
        if step == steps:
            break
        for group, peak in zip(optimizer.param_groups, peaks, strict=True):
            group["lr"] = peak * min((step + 1) / warm_up, 1, (1 - step / steps) / _DECAY_SHARE)
        value = loss()
        if not math.isfinite(value.item()):
            raise FloatingPointError(
                f"Training diverged at step {step}: the loss is not finite. "
                "Lower the learning rate."
            )
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
    if kept is None:
        history.kept_step = steps
    else:
        model.load_state_dict(kept)
    if progress:
        progress(steps, steps)
    model.eval()
    return history
