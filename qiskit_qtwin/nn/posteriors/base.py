"""The interface that every treatment of a model's uncertainty shares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Self, get_args

import torch
from qiskit_machine_learning.connectors import TorchConnector
from torch import Tensor, nn

from ..engines.base import whole_call
from ..layers.stock_convolution import StockConv
from ..training import Progress, minibatches, seeded, train

LAYER_TYPES = (TorchConnector, nn.Linear, *get_args(StockConv))
"""The layers whose weights a posterior covers."""

BatchLoss = Callable[[nn.Module], Tensor]
"""Runs a minibatch through the given model, and returns its mean negative log-likelihood."""


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """Return the tensors, one after another, as a new vector."""
    return torch.cat([value if value.ndim == 1 else value.reshape(-1) for value in tensors])


def gaussian_nll(noise: float) -> Callable[[Tensor, Tensor], Tensor]:
    """Return the negative log-likelihood (NLL) of targets under Gaussian noise, for ``fit``.

    It is Σ (output − target)² / (2·noise²) over an example's outputs, without the constant.

    Args:
        noise: The noise's standard deviation, in the units of the targets.

    Returns:
        A function from outputs and targets, both of shape (examples, …), to the mean NLL of an
        example. It raises ``ValueError`` if their shapes differ.

    Examples:
        >>> gaussian_nll(noise=0.5)(torch.zeros(10, 1), torch.ones(10, 1))
        tensor(2.)
    """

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
    """A model's outputs under several draws of its weights.

    Attributes:
        samples: Shape (draws, …), where … is the shape of one output of the model.
    """

    samples: Tensor

    @property
    def mean(self) -> Tensor:
        """The mean over the draws, in the shape of one output."""
        return self.samples.mean(0)

    @property
    def std(self) -> Tensor:
        """The standard deviation over the draws. It holds no observation noise."""
        return self.samples.std(0, correction=0)


class Posterior(nn.Module):
    """A distribution over a model's weights, as ``bayesian`` makes it.

    Calling it runs the model under one draw. The prior is N(0, prior_std²) on the ``weight`` and
    ``bias`` of every circuit, linear and convolution layer that requires a gradient. This base
    class is the point estimate: its only draw is the model itself.

    Args:
        model: Any module. It is not copied: training the posterior trains it.
        prior_std: The standard deviation of the prior.

    Raises:
        ValueError: If the model has no such layer, or ``prior_std`` is not positive.
    """

    def __init__(self, model: nn.Module, *, prior_std: float = 1.0) -> None:
        super().__init__()
        if not prior_std > 0:
            raise ValueError(f"Expected a positive prior_std, got {prior_std}.")
        self.model = model
        self.prior_std = prior_std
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

    def uncertain_parameters(self) -> list[Tensor]:
        """Return the model's tensors that the posterior covers; tied ones are listed once."""
        return [getattr(layer, name) for (layer, name), *_ in self._places]

    def flat_parameters(self) -> Tensor:
        """Return the ``uncertain_parameters`` as one vector, shape (weights,)."""
        return flatten(self.uncertain_parameters())

    def _unflatten(self, vector: Tensor) -> list[Tensor]:
        parts = zip(vector.split_with_sizes(self._sizes), self._shapes, strict=True)
        return [part if len(shape) == 1 else part.view(shape) for part, shape in parts]

    @contextmanager
    def _holding(self, values: Sequence[Tensor]) -> Iterator[nn.Module]:
        """Yield the model with other tensors in place of the uncertain ones.

        ``torch.func.functional_call``, the public way, does this for only one call, and takes as
        long as a small model's whole step.
        """
        own = self.uncertain_parameters()
        try:
            self._place(values)
            yield self.model
        finally:
            self._place(own)

    def _place(self, values: Sequence[Tensor]) -> None:
        for places, value in zip(self._places, values, strict=True):
            for layer, name in places:
                layer._parameters[name] = value  # type: ignore[assignment]

    def drawn(self, index: int | None = None) -> AbstractContextManager[nn.Module]:
        """Hold one draw of the weights for a block: ``with posterior.drawn() as model``.

        Args:
            index: Where the draws are a fixed set, which one to take; by default a random one.

        Returns:
            A context that gives the model with those weights.
        """
        return nullcontext(self.model)

    def central_models(self) -> list[nn.Module]:
        """Return the models whose mean output stands for the posterior's, with nothing drawn."""
        return [self.model]

    def forward(self, *inputs: object, **options: object) -> Tensor:
        """Run the model under one random draw of its weights.

        Args:
            *inputs: The model's arguments.
            **options: Its keyword arguments.

        Returns:
            The model's output.
        """
        with self.drawn() as model:
            return model(*inputs, **options)

    def count_draws(self, wanted: int) -> int:
        """Count the distinct draws that the posterior can give.

        Args:
            wanted: The most that are of use.

        Returns:
            ``wanted``, or fewer if the draws are a fixed set.
        """
        return 1

    def penalty(self) -> Tensor:
        """Return what the prior adds to the whole data's loss, as a scalar.

        That is −log prior for a point estimate or samples, and the Kullback–Leibler (KL)
        divergence from the prior for a Gaussian posterior.
        """
        return self.flat_parameters().square().sum() / (2 * self.prior_std**2)

    def loss(self, batch_loss: BatchLoss, num_data: int) -> Tensor:
        """Return the objective to minimise, for a training loop of your own.

        Args:
            batch_loss: Runs a minibatch through the model that it is given, and returns the mean
                negative log-likelihood of an example.
            num_data: The size of the whole training set, whatever that of the minibatch.

        Returns:
            The scalar ``batch_loss`` + ``penalty`` / ``num_data``. For a Gaussian posterior that
            is minus the evidence lower bound (ELBO), for each example.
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
        """Train the posterior with Adam, on minibatches that you draw.

        Args:
            batch_loss: Runs the next minibatch through the model that it is given, and returns
                the mean negative log-likelihood of an example.
            num_data: The size of the whole training set.
            steps: How many minibatches to train on.
            lr: The highest learning rate.
            progress: Called now and then with the steps done and the steps planned.

        Returns:
            The posterior itself, in evaluation mode.

        Raises:
            FloatingPointError: If the loss stops being finite.
        """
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
        steps: int = 1000,
        lr: float = 1e-2,
        progress: Progress | None = None,
    ) -> Self:
        """Train the posterior on a data set.

        Args:
            inputs: The model's inputs, shape (examples, …).
            targets: What it should give, shape (examples, …).
            nll: The batch's mean negative log-likelihood of an example, from outputs and targets:
                ``gaussian_nll(noise)``, say, or ``torch.nn.functional.cross_entropy``.
            batch_size: Examples in each step.
            seed: Seeds the batches and the draws.
            steps: How many minibatches to train on.
            lr: The highest learning rate.
            progress: Called now and then with the steps done and the steps planned.

        Returns:
            The posterior itself, in evaluation mode.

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
            return self.optimise(batch_loss, len(inputs), steps=steps, lr=lr, progress=progress)

    @whole_call
    def predict(self, *inputs: object, samples: int = 32, seed: int | None = None) -> Prediction:
        """Run the model under several draws of its weights, in evaluation mode.

        Args:
            *inputs: The model's arguments.
            samples: The most draws; a posterior that is a fixed set may have fewer.
            seed: Seeds the draws.

        Returns:
            The outputs, with their ``mean`` and ``std``. They carry no gradients.

        Raises:
            ValueError: If ``samples`` is below 1.
        """
        if samples < 1:
            raise ValueError(f"Expected at least one sample, got {samples}.")
        modes = {module: module.training for module in self.modules()}
        outputs = []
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
