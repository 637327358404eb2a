"""Posteriors that are a set of samples, or stand in for one: Langevin, ensembles and dropout."""

import copy
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Self

import torch
from torch import Tensor, nn

from ..engines.base import whole_call
from ..training import Progress
from .base import LAYER_TYPES, BatchLoss, Posterior, flatten

# Draws step through the chain by about this share of it, the golden section, which spreads any
# number of them evenly.
_DRAW_STRIDE = 0.618
# The gradient vanishes at the mode, so its mean square for each example starts this high, and the
# chain's first steps are short.
_INITIAL_GRADIENT_POWER = 1e4
# That mean forgets in this many steps during the first half of the burn-in, and then no longer.
_SHORT_MEMORY = 10


def _pick(index: int | None, count: int) -> int:
    return int(torch.randint(count, ())) if index is None else index % count


def _part(progress: Progress | None, index: int, parts: int) -> Progress | None:
    return progress and (lambda done, total: progress(index * total + done, parts * total))


class Langevin(Posterior):
    """Samples by stochastic-gradient Langevin dynamics, started from the point estimate.

    Each weight's step is divided by its mean squared gradient. That is learnt in the first third
    of the chain and then fixed, so the chain needs no tuning and minibatch noise adds little.

    Args:
        model: It is left at the last state of the chain.
        prior_std: The width of the prior.
        size: How many samples to keep.
        step_size: The share of each weight's own scale to relax in a step. The variance comes out
            too large by about half of it.
    """

    samples: Tensor

    def __init__(
        self, model: nn.Module, *, prior_std: float = 1.0, size: int = 32, step_size: float = 0.1
    ) -> None:
        super().__init__(model, prior_std=prior_std)
        if size < 1 or not 0 < step_size < 1:
            raise ValueError(
                f"Expected size >= 1 and 0 < step_size < 1, got {size} and {step_size}."
            )
        self.step_size = step_size
        self.register_buffer("samples", self.flat_parameters().detach().repeat(size, 1))

    def drawn(self, index: int | None = None) -> AbstractContextManager[nn.Module]:
        """Return a context in which the model holds one of the kept samples."""
        # Steps of a number prime to the size, so that a few draws span the whole chain.
        size = len(self.samples)
        stride = next(
            s for s in range(round(_DRAW_STRIDE * size), 2 * size + 1) if math.gcd(s, size) == 1
        )
        return self._holding(self._unflatten(self.samples[_pick(index, size) * stride % size]))

    def count_draws(self, wanted: int) -> int:
        """Return ``wanted``, or the number of kept samples if that is less."""
        return min(wanted, len(self.samples))

    def loss(self, batch_loss: BatchLoss, num_data: int) -> Tensor:
        """Return the negative log posterior for each example, at the model's own weights."""
        return batch_loss(self.model) + self.penalty() / num_data

    @whole_call
    def optimise(
        self,
        batch_loss: BatchLoss,
        num_data: int,
        *,
        steps: int = 1000,
        lr: float = 1e-2,
        progress: Progress | None = None,
    ) -> Self:
        """Find the point estimate in ``steps``, then run the chain for as many again."""
        super().optimise(batch_loss, num_data, steps=steps, lr=lr, progress=_part(progress, 0, 2))
        size = len(self.samples)
        weights = self.uncertain_parameters()
        thinning = math.ceil(2 * steps / (3 * size))
        burn_in = math.ceil(thinning * size / 2)
        report = _part(progress, 1, 2)
        power = torch.full_like(self.samples[0], _INITIAL_GRADIENT_POWER * num_data)
        for step in range(-burn_in, thinning * size):
            gradients = torch.autograd.grad(
                num_data * self.loss(batch_loss, num_data), weights, materialize_grads=True
            )
            gradient = flatten(gradients)
            if step < 0:
                memory = _SHORT_MEMORY + max(step + burn_in / 2, 0)
                power.lerp_(gradient.square(), 1 / memory).clamp_(min=self.prior_std**-2)
            rate = self.step_size / power
            move = (2 * rate).sqrt() * torch.randn_like(gradient) - rate * gradient
            with torch.no_grad():
                for weight, part in zip(weights, self._unflatten(move), strict=True):
                    weight += part
                if step >= 0 and (step + 1) % thinning == 0:
                    self.samples[step // thinning] = self.flat_parameters()
            if report:
                report(burn_in + step + 1, burn_in + thinning * size)
        if not self.samples.isfinite().all():
            raise FloatingPointError("The Langevin chain diverged. Lower step_size.")
        return self


class Ensemble(Posterior):
    """Several point estimates, each trained from its own first weights.

    Args:
        model: The first member. The others are copies of it with new first weights.
        prior_std: The standard deviation of the prior.
        size: The number of members.
    """

    def __init__(self, model: nn.Module, *, prior_std: float = 1.0, size: int = 5) -> None:
        super().__init__(model, prior_std=prior_std)
        if size < 1:
            raise ValueError(f"Expected at least one member, got {size}.")
        self.others = nn.ModuleList()
        for _ in range(size - 1):
            self.others.append(member := Posterior(copy.deepcopy(model), prior_std=prior_std))
            for layer in dict.fromkeys(places[0][0] for places in member._places):
                _redraw(layer)

    def _members(self) -> list[Posterior]:
        others = (member for member in self.others if isinstance(member, Posterior))
        return [Posterior(self.model, prior_std=self.prior_std), *others]

    def drawn(self, index: int | None = None) -> AbstractContextManager[nn.Module]:
        """Return a context that gives one member."""
        return nullcontext(self.central_models()[_pick(index, len(self.others) + 1)])

    def central_models(self) -> list[nn.Module]:
        """Return every member, since none is more central than another."""
        return [self.model, *(member.get_submodule("model") for member in self.others)]

    def count_draws(self, wanted: int) -> int:
        """Return ``wanted``, or the number of members if that is less."""
        return min(wanted, len(self.others) + 1)

    def loss(self, batch_loss: BatchLoss, num_data: int) -> Tensor:
        """Return the mean of the members' own objectives."""
        losses = [member.loss(batch_loss, num_data) for member in self._members()]
        return torch.stack(losses).mean()


def _redraw(layer: nn.Module) -> None:
    """Give a layer new first weights, but for those that are frozen."""
    frozen = [(p, p.clone()) for p in layer.parameters(recurse=False) if not p.requires_grad]
    if reset := getattr(layer, "reset_parameters", None):
        reset()
    else:
        nn.init.uniform_(layer.get_parameter("weight"), -1, 1)  # A stock TorchConnector.
    for parameter, value in frozen:
        parameter.copy_(value)


class Dropout(Posterior):
    """Monte Carlo dropout: hidden values are zeroed at random, in training and in prediction.

    It acts on the input of every layer but the first; if there is only one, on its input.

    Args:
        model: Any module.
        prior_std: The standard deviation of the prior.
        rate: The probability that a value is zeroed.
    """

    def __init__(self, model: nn.Module, *, prior_std: float = 1.0, rate: float = 0.1) -> None:
        super().__init__(model, prior_std=prior_std)
        if not 0 <= rate < 1:
            raise ValueError(f"Expected a rate from 0 up to 1, got {rate}.")
        self.rate = rate

    @contextmanager
    def drawn(self, index: int | None = None) -> Iterator[nn.Module]:
        """Return a context in which the model drops values."""

        def drop(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return inputs and (nn.functional.dropout(inputs[0], self.rate), *inputs[1:])

        layers = [layer for layer in self.model.modules() if isinstance(layer, LAYER_TYPES)]
        with ExitStack() as hooks:
            for layer in layers[1:] or layers:
                hooks.enter_context(layer.register_forward_pre_hook(drop))
            yield self.model

    def count_draws(self, wanted: int) -> int:
        """Return ``wanted``, since every draw is new."""
        return wanted
