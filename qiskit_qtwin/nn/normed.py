"""A 3D convolution, orthogonal or not, with a batch norm."""

from typing import Any

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from .connector import is_intercepted
from .convolution import OrthoConv
from .stock_convolution import convolve


class NormedConv(nn.Module):
    """The norm gives orthogonal filters a length of their own. The convolution has no bias."""

    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm: Any = nn.BatchNorm3d(convolution.out_channels)

    def forward(self, values: Tensor) -> Tensor:
        """In evaluation, the norm is folded into the filters, which saves a pass."""
        layer, norm = self.convolution, self.norm
        if self.training or is_intercepted(layer):
            return norm(layer(values))
        orthogonal = isinstance(layer, OrthoConv)
        stock, filters = (layer.geometry, layer.filters()) if orthogonal else (layer, layer.weight)
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        folded = fuse_conv_bn_weights(filters, None, *statistics, layer.transposed)
        return convolve(stock, values, *folded)
