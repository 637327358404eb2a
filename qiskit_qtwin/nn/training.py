"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor

Progress = Callable[[int, int], None]
"""Told the steps done and the steps planned."""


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
    in_use = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=in_use):
        torch.default_generator.manual_seed(seed)
        if in_use:
            torch.cuda.manual_seed_all(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For small models: more threads gain nothing, and lose threefold on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def minibatches(count: int, size: int) -> Iterator[Tensor]:
    """Indices below ``count`` without end, shuffled each epoch, in nearly equal batches."""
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

    Raises:
        FloatingPointError: If the loss stops being finite.
    """
    peaks = [group["lr"] for group in optimizer.param_groups]
    interval, warm_up = min(max(steps // 100, 10), 200), min(100, steps / 10)
    history, kept = History(), None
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
            group["lr"] = peak * min((step + 1) / warm_up, 1, (1 - step / steps) / 0.8)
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
