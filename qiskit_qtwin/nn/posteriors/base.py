"""The interface that every treatment of a model's uncertainty shares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import torch
from qiskit_machine_learning.connectors import TorchConnector
from torch import Tensor, nn

from ..engines.base import whole_call
from ..training import Progress, minibatches, seeded, train

LAYER_TYPES = (TorchConnector, nn.Linear, nn.modules.conv._ConvNd)

BatchLoss = Callable[[nn.Module], Tensor]
"""Runs a minibatch through the given model, and returns its mean negative log-likelihood."""


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """The tensors, one after another, as a new vector."""
    return torch.cat([value if value.ndim == 1 else value.reshape(-1) for value in tensors])


def gaussian_nll(noise: float) -> Callable[[Tensor, Tensor], Tensor]:
    """Gaussian noise of that standard deviation: summed over outputs, averaged over the batch."""

    def nll(outputs: Tensor, targets: Tensor) -> Tensor:
        if outputs.shape != targets.shape:
            raise ValueError(
                f"The outputs have shape {tuple(outputs.shape)}, "
                f"the targets {tuple(targets.shape)}."
            )
        return nn.functional.mse_loss(outputs, targets, reduction="sum") / (
            2 * noise**2 * len(outputs)
        )

    return nll


@dataclass(frozen=True)
class Prediction:
    """A model's outputs under several draws of its weights, stacked on the first axis."""

    samples: Tensor

    @property
    def mean(self) -> Tensor:
        """The posterior mean."""
        return self.samples.mean(0)

    @property
    def std(self) -> Tensor:
        """The spread that the uncertain weights cause. It holds no observation noise."""
        return self.samples.std(0, correction=0)


class Posterior(nn.Module):
    """A distribution over the weights of ``model``. This base class is the point estimate.

    Calling it runs the model under one draw. The prior is N(0, prior_std²) on the ``weight`` and
    ``bias`` of every circuit, linear and convolution layer that requires a gradient.

    Raises:
        ValueError: If the model has no such layer.
    """

    def __init__(self, model: nn.Module, *, prior_std: float = 1.0) -> None:
        super().__init__()
        if not prior_std > 0:
            raise ValueError(f"Expected a positive prior_std, got {prior_std}.")
        self.model, self.prior_std = model, prior_std
        # One entry for each tensor, with every place that holds it: weights may be tied.
        places: dict[int, list[tuple[nn.Module, str]]] = {}
        for layer in model.modules():
            if isinstance(layer, LAYER_TYPES):
                for name, value in layer.named_parameters(recurse=False, remove_duplicate=False):
                    if value.requires_grad:
                        places.setdefault(id(value), []).append((layer, name))
        if not places:
            raise ValueError("The model has no trainable circuit, linear or convolution layer.")
        self._places = list(places.values())
        self._shapes = [value.shape for value in self.uncertain_parameters()]
        self._sizes = [shape.numel() for shape in self._shapes]

    def uncertain_parameters(self) -> list[Any]:
        """The model's tensors that the posterior covers."""
        return [layer._parameters[name] for (layer, name), *_ in self._places]

    def flat_parameters(self) -> Tensor:
        """Those tensors as one vector."""
        return flatten(self.uncertain_parameters())

    def _unflatten(self, vector: Tensor) -> list[Tensor]:
        parts = zip(vector.split_with_sizes(self._sizes), self._shapes, strict=True)
        return [part if len(shape) == 1 else part.view(shape) for part, shape in parts]

    @contextmanager
    def _holding(self, values: Sequence[Tensor]) -> Iterator[nn.Module]:
        """The model with other tensors in place of the uncertain ones.

        ``torch.func.functional_call`` does this too, in the time of a small model's whole step.
        """
        own = self.uncertain_parameters()
        try:
            self._place(values)
            yield self.model
        finally:
            self._place(own)

    def _place(self, values: Sequence[Any]) -> None:
        for places, value in zip(self._places, values, strict=True):
            for layer, name in places:
                layer._parameters[name] = value

    def drawn(self, index: int | None = None) -> Any:
        """A context in which the model it gives keeps one draw of the weights.

        Where the draws are a fixed set, ``index`` picks one; by default it is random.
        """
        return nullcontext(self.model)

    def central_models(self) -> list[nn.Module]:
        """Return the models whose mean output stands for the posterior's, with nothing drawn."""
        return [self.model]

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """The model's output under one draw."""
        with self.drawn() as model:
            return model(*inputs, **options)

    def count_draws(self, wanted: int) -> int:
        """How many distinct draws there are, up to ``wanted``."""
        return 1

    def penalty(self) -> Tensor:
        """What the prior adds to the whole data's loss: a KL divergence, or −log prior."""
        return self.flat_parameters().square().sum() / (2 * self.prior_std**2)

    def loss(self, batch_loss: BatchLoss, num_data: int) -> Tensor:
        """The objective for each example; for a Gaussian posterior, −ELBO / ``num_data``.

        ``num_data`` is the size of the whole training set, whatever the size of the minibatch.
        """
        with self.drawn() as model:
            misfit = batch_loss(model)
        return misfit + self.penalty() / num_data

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
        """Train on the minibatches that ``batch_loss`` draws."""
        optimizer = torch.optim.Adam(self.parameters(), lr, fused=True)
        train(self, optimizer, lambda: self.loss(batch_loss, num_data), steps, progress=progress)
        return self

    @whole_call
    def fit(
        self,
        inputs: Tensor,
        targets: Tensor,
        nll: Callable[[Tensor, Tensor], Tensor],
        *,
        batch_size: int = 64,
        seed: int | None = None,
        **options: Any,
    ) -> Self:
        """Train on examples in rows. ``options`` are ``steps``, ``lr`` and ``progress``.

        Args:
            inputs: The model's inputs.
            targets: What it should give.
            nll: The batch's mean negative log-likelihood of an example, from outputs and targets:
                ``gaussian_nll(noise)``, say, or ``torch.nn.functional.cross_entropy``.
            batch_size: Examples in each step.
            seed: Seeds the batches and the draws.
            **options: As in ``optimise``.

        Raises:
            ValueError: If there are no examples, or not a target for each.
        """
        if not 0 < len(inputs) == len(targets):
            raise ValueError(f"Got {len(inputs)} inputs and {len(targets)} targets.")
        batches = minibatches(len(inputs), batch_size)

        def batch_loss(model: nn.Module) -> Tensor:
            rows = next(batches)
            return nll(model(inputs[rows]), targets[rows])

        with seeded(seed):
            return self.optimise(batch_loss, len(inputs), **options)

    @whole_call
    def predict(self, *inputs: Any, samples: int = 32, seed: int | None = None) -> Prediction:
        """The outputs, in evaluation mode, under up to ``samples`` draws."""
        if samples < 1:
            raise ValueError(f"Expected at least one sample, got {samples}.")
        modes, outputs = {module: module.training for module in self.modules()}, []
        self.eval()
        try:
            with seeded(seed), torch.no_grad():
                for index in range(self.count_draws(samples)):
                    with self.drawn(index) as model:
                        outputs.append(model(*inputs))
        finally:
            for module, mode in modes.items():
                module.training = mode
        return Prediction(torch.stack(outputs))
