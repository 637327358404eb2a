"""Training a detector's posterior."""

import math
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ...nn import Posterior, bayesian
from ...nn.devices import device_of
from ...nn.layers.circuit_layer import is_intercepted
from ...nn.layers.normed import as_matrices, measure_norms
from ...nn.progress import Stages
from ...nn.soap import Soap
from ...nn.training import Progress, train
from ..model.networks import (
    ConvAutoencoder,
    DenseAutoencoder,
    NetworkConfig,
    build_network,
    compress,
)
from .examples import Batch, Examples
from .subvolumes import CROP

METHODS: dict[str, tuple[str, dict[str, float]]] = {
    "point": ("point", {}),
    "bayesian": ("mean_field", {"initial_std": 0.005}),  # Narrow, to start at the mode.
    "dropout": ("dropout", {"rate": 0.05}),
    "ensemble": ("ensemble", {"size": 3}),
}
"""For each of the detector's methods, the name and options that ``nn.bayesian`` takes."""
# Where no source is given, a value was chosen by hand on simulated and training scans.
_CROPS = 3  # In a minibatch, which then holds about 100,000 voxels.
_CROPS_FOR_NORMS = 12  # On which each channel's first scale and shift are measured.
_SOAP_REFRESH = 20  # Steps between updates of the optimiser's eigenvectors.
# The share of the steps that train the whole posterior, after the others have found its mode.
_POSTERIOR_SHARE = 0.08
_POLISHING_RATE = 1e-4  # Adam's rate then for the weights, which must not leave the mode.
_WIDTH_RATE = 1e-2  # And for the logarithms of their widths, which have far to go.
_CELL = 8  # Half a block, so that a crop has 64 highest voxels to train.
# The weights of two terms of the loss, beside 1 for the voxels' cross-entropy.
_REBUILDING_WEIGHT = 0.3
_CELL_WEIGHT = 0.5
# Defects are far rarer in a part than in the crops, so a miss weighs less than a false call.
_MISS_WEIGHT = 0.3
_IGNORED = -30.0  # A logit that no voxel which counts will fall below.
# A shorter run from trained weights takes shorter steps, having no time to recover from long ones.
_FULL_RATE_STEPS = 4000


def build_posterior(architecture: str, method: str, config: NetworkConfig) -> Posterior:
    """Return an untrained model."""
    name, options = METHODS[method]
    return bayesian(build_network(architecture, config).float(), name, **options)


def _cell_maxima(values: Tensor) -> Tensor:
    split = (CROP // _CELL, _CELL) * 3
    return values.view(-1, *split).max(2).values.max(3).values.max(4).values


def detection_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Return the cross-entropy of the voxels, plus that of the highest voxel of each 8³ cell.

    A finding's verdict rests on its highest voxel, which the first term alone hardly trains.
    """
    counted = logits.masked_fill(batch.weight == 0, _IGNORED)
    marked = batch.mask * batch.weight
    cells = cross_entropy(
        _cell_maxima(counted), _cell_maxima(marked), pos_weight=logits.new_tensor(_MISS_WEIGHT)
    )
    return cross_entropy(logits, marked, batch.weight) + _CELL_WEIGHT * cells


def _batch_loss(network: nn.Module, examples: Examples) -> Tensor:
    """The network must remove the made-up defects, and mark both them and the masked ones."""
    batch = examples.batch(_CROPS).to(device_of(network))
    scans = compress(batch.deviation)
    residual, logits = network(scans).split(1, dim=1)
    error = scans - residual - compress(batch.original)
    rebuilding = (error.square() * (1 - batch.real_mask) * batch.weight).mean()
    return detection_loss(logits, batch) + _REBUILDING_WEIGHT * rebuilding


def _find_mode(
    network: nn.Module, examples: Examples, steps: int, rate: float, progress: Progress | None
) -> None:
    """Train the filters as matrices with SOAP, which needs far fewer steps than Adam on angles."""
    with as_matrices(network):
        optimizer = Soap(network.parameters(), rate, refresh=_SOAP_REFRESH)
        train(network, optimizer, partial(_batch_loss, network, examples), steps, progress=progress)


def _train_around_mode(
    posterior: Posterior, examples: Examples, steps: int, progress: Progress | None
) -> None:
    """Minimise the posterior's own objective. Its widths move freely, and the weights gently."""
    named = dict(posterior.named_parameters())
    widths = [named.pop("log_std")] if "log_std" in named else []
    groups: list[dict[str, object]] = [
        {"params": list(named.values())},
        {"params": widths, "lr": _WIDTH_RATE},
    ]
    optimizer = torch.optim.Adam(groups, _POLISHING_RATE, fused=True)
    objective = partial(posterior.loss, partial(_batch_loss, examples=examples), examples.voxels)
    train(posterior, optimizer, objective, steps, progress=progress)


def train_posterior(
    posterior: Posterior, examples: Examples, *, steps: int, start: nn.Module | None, stages: Stages
) -> None:
    """Train a posterior in place.

    Args:
        posterior: Over one of the autoencoders.
        examples: The source of crops.
        steps: How many minibatches to train on.
        start: A trained network to start from, or None to keep the random weights.
        stages: Gives each stage something to report its progress to.
    """
    networks = posterior.central_models()
    rate = cast(float, posterior.model.learning_rate)
    for network in networks:
        crops = examples.batch(_CROPS_FOR_NORMS).deviation.to(device_of(network))
        measure_norms(network, compress(crops))
    if start is not None:
        cast(ConvAutoencoder, posterior.model).start_from(start)
        rate *= min(steps / _FULL_RATE_STEPS, 1)
    # On a backend, only angles can be trained.
    if isinstance(posterior.model, DenseAutoencoder) or any(
        map(is_intercepted, posterior.modules())
    ):
        batch_loss = partial(_batch_loss, examples=examples)
        posterior.optimise(
            batch_loss, examples.voxels, steps=steps, lr=rate, progress=stages("Training")
        )
        return
    last_steps = math.ceil(_POSTERIOR_SHARE * steps)
    for network in networks:
        _find_mode(network, examples, steps - last_steps, rate, stages("Training"))
    _train_around_mode(posterior, examples, last_steps, stages("Posterior"))
