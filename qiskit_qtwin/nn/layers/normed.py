"""A 3D convolution, orthogonal or not, whose outputs each have a scale and a shift."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from .circuit_layer import is_intercepted
from .convolution import OrthoConv
from .matrix_convolution import MatrixConv
from .stock_convolution import StockConv, convolve


class NormedConv(nn.Module):
    """A convolution without a bias, and a batch norm that gives its filters a length of their own.

    The norm's statistics are set once, by ``measure_norms``. Those of each minibatch would let one
    large void change the sensitivity in every other crop.
    """

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        if not isinstance(convolution, OrthoConv | StockConv):
            raise TypeError(f"Expected a convolution, got a {type(convolution).__name__}.")
        self.convolution: OrthoConv | StockConv | MatrixConv = convolution
        stock = convolution.geometry if isinstance(convolution, OrthoConv) else convolution
        self.norm = nn.BatchNorm3d(stock.out_channels, momentum=1.0)
        self.measuring = False

    def forward(self, values: Tensor) -> Tensor:
        """Convolve and normalise. The norm is folded into the filters, which saves a pass."""
        layer = self.convolution
        norm = self.norm
        if self.measuring:
            return norm.train()(layer(values))
        scale = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
        shift = norm.bias - norm.get_buffer("running_mean") * scale
        scale = scale.view(-1, 1, 1, 1)
        if is_intercepted(layer):
            return layer(values) * scale + shift.view_as(scale)
        if isinstance(layer, OrthoConv | MatrixConv):
            stock = layer.geometry
            filters = layer.filters()
        else:
            stock = layer
            filters = layer.weight
        filters = filters * (scale if stock.transposed else scale[:, None])
        # With the channels last throughout, no layer has to rearrange its input or its gradient.
        return convolve(stock, values, filters.to(memory_format=torch.channels_last_3d), shift)


def measure_norms(network: nn.Module, inputs: Tensor) -> None:
    """Set each ``NormedConv`` of ``network`` to give zero mean and unit variance on ``inputs``."""
    layers = [layer for layer in network.modules() if isinstance(layer, NormedConv)]
    try:
        for layer in layers:
            layer.measuring = True
        with torch.no_grad():
            network(inputs)
    finally:
        for layer in layers:
            layer.measuring = False


@contextmanager
def as_matrices(network: nn.Module) -> Iterator[None]:
    """Within the block, each ``NormedConv`` of ``network`` has a matrix for its parameter.

    A second-order optimiser needs matrices. On leaving, the layers get what was learnt: as
    weights, or as the angles of the circuit that has that matrix.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, NormedConv)]
    originals = []
    for layer in layers:
        assert not isinstance(layer.convolution, MatrixConv), "These blocks do not nest."
        originals.append(layer.convolution)
    substitutes = [MatrixConv(original) for original in originals]
    try:
        for layer, substitute in zip(layers, substitutes, strict=True):
            layer.convolution = substitute
        yield
    finally:
        for layer, original in zip(layers, originals, strict=True):
            layer.convolution = original
    for layer, original, substitute in zip(layers, originals, substitutes, strict=True):
        if substitute.copy_to(original):
            with torch.no_grad():  # The norm undoes the first filter's change of sign.
                layer.norm.weight[0] *= -1
                layer.norm.get_buffer("running_mean")[0] *= -1
