"""Running a torch convolution with filters that are not its own."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

ForwardConv = nn.Conv1d | nn.Conv2d | nn.Conv3d
TransposedConv = nn.ConvTranspose1d | nn.ConvTranspose2d | nn.ConvTranspose3d
StockConv = ForwardConv | TransposedConv
"""Any of torch's own convolutions."""

# For inputs or filters of at most these many numbers, the routine that torch picks is as fast.
_SMALL_INPUT = 5000
_SMALL_FILTER = 8


def _is_lone_volume(stock: StockConv, batch: Tensor, filters: Tensor) -> bool:
    """For one volume of moderate size, ``conv3d`` picks a routine up to 15 times slower."""
    return (
        batch.ndim == 5
        and len(batch) == 1
        and batch.numel() > _SMALL_INPUT
        and filters[0].numel() > _SMALL_FILTER
        and batch.is_cpu
        and batch.dtype is torch.float32
        and not (stock.transposed or isinstance(stock.padding, str))
        and stock.padding_mode == "zeros"
        and torch.backends.mkldnn.is_available()
        and bool(torch.backends.mkldnn.enabled)
        and not (torch.compiler.is_compiling() or torch.jit.is_tracing())
    )


def _is_pointwise(stock: StockConv, batch: Tensor) -> bool:
    """``conv3d`` would move the channels of such a batch first, and the next layer back again."""
    return (
        batch.ndim == 5
        and stock.kernel_size == stock.stride == (1, 1, 1)
        and stock.padding == (0, 0, 0)
        and stock.groups == 1
        and not stock.transposed
        and not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and batch.stride(1) == 1
    )


def convolve(
    stock: StockConv,
    batch: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Return what the torch convolution ``stock`` would give with these filters and this bias."""
    if _is_pointwise(stock, batch):
        rows = torch.nn.functional.linear(batch.movedim(1, -1), filters.flatten(1), bias)
        return rows.movedim(-1, 1)
    if _is_lone_volume(stock, batch, filters):
        assert not isinstance(stock.padding, str)
        return torch.mkldnn_convolution(
            batch,
            filters,
            bias,
            padding=stock.padding,
            stride=stock.stride,
            dilation=stock.dilation,
            groups=stock.groups,
        )
    lent: nn.Module = copy.copy(stock)  # A copy, so that threads may share the layer.
    vars(lent).update(weight=filters, bias=bias)  # Plain attributes hide the parameters.
    return lent.forward(batch) if output_size is None else lent.forward(batch, output_size)
