"""Convolutions whose flattened filters are the matrix of an RBS circuit."""

import copy
import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ..linalg.layout import Layout, LayoutLike
from .orthogonal import OrthogonalLayer

Size = int | tuple[int, ...]


class OrthoConv(OrthogonalLayer):
    """What the convolutions of every dimension share.

    The geometry is left to a torch convolution without storage, which is lent our filters.
    """

    _stock: ClassVar[Any]
    geometry: Any

    def __init__(self, geometry: Any, layout: LayoutLike, device: Any, dtype: Any) -> None:
        if geometry.groups != 1:
            raise ValueError(f"Orthogonal convolutions have one group, got {geometry.groups}.")
        filters, *patch = geometry.weight.shape
        sizes = (filters, math.prod(patch)) if geometry.transposed else (math.prod(patch), filters)
        bias_size = None if geometry.bias is None else geometry.out_channels
        super().__init__(Layout.of(layout, *sizes), 1, bias_size, device, dtype)
        self.__dict__["geometry"] = geometry  # No submodule: its parameters are not ours.
        for name in nn.Conv1d.__constants__:
            setattr(self, name, getattr(geometry, name))

    def filters(self) -> Tensor:
        """The matrix in the shape of the torch convolution's ``weight``."""
        return self._filters(self.weight.dtype)

    def _filters(self, dtype: torch.dtype) -> Tensor:
        matrix = self._matrix(dtype)
        return (matrix.T if self.geometry.transposed else matrix).reshape(
            self.geometry.weight.shape
        )

    def forward(self, input_data: Tensor, *output_size: Any, **options: Any) -> Tensor:  # type: ignore[override]
        """Map (…, in_channels, *size) to (…, out_channels, *new size)."""
        axes = len(self.geometry.kernel_size) + 1
        if input_data.ndim < axes or input_data.shape[-axes] != self.geometry.in_channels:
            raise ValueError(
                f"Expected {self.geometry.in_channels} channels followed by {axes - 1} spatial "
                f"axes, got shape {tuple(input_data.shape)}."
            )
        if not input_data.is_floating_point():
            raise TypeError(f"Expected real floating-point inputs, got {input_data.dtype}.")
        leading, dtype = input_data.shape[:-axes], input_data.dtype
        batch = input_data.reshape(math.prod(leading), *input_data.shape[-axes:])
        outputs = self._convolve(
            batch,
            self._filters(dtype),
            None if self.bias is None else self.bias.to(dtype),
            *output_size,
            **options,
        )
        return outputs.reshape(*leading, *outputs.shape[1:])

    def _convolve(
        self, batch: Tensor, filters: Tensor, bias: Tensor | None, *size: Any, **options: Any
    ) -> Tensor:
        lent = copy.copy(self.geometry)  # A copy, so that threads may share the layer.
        lent.__dict__["_parameters"] = {"weight": filters, "bias": bias}
        return lent.forward(batch, *size, **options)

    def extra_repr(self) -> str:
        """The sizes, for ``print(model)``."""
        return f"{self.geometry.extra_repr()}, layout={self.layout.name!r}"


class _Forward(OrthoConv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        layout: LayoutLike = "pyramid",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(self._stock(*shape, bias, padding_mode, "meta"), layout, device, dtype)


class _Transposed(OrthoConv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        layout: LayoutLike = "pyramid",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, output_padding, groups
        stock = self._stock(*shape, bias, dilation, padding_mode, "meta")
        super().__init__(stock, layout, device, dtype)


class OrthoConv3D(_Forward):
    """``torch.nn.Conv3d`` with mutually orthogonal filters, and its arguments plus ``layout``.

    Each patch, flattened channel first, goes through one circuit on
    max(out_channels, in_channels × kernel volume) qubits, whatever the size of the volume.
    """

    _stock = nn.Conv3d


class OrthoConv2D(_Forward):
    """``OrthoConv3D`` for images."""

    _stock = nn.Conv2d


class OrthoConv1D(_Forward):
    """``OrthoConv3D`` for sequences."""

    _stock = nn.Conv1d


class OrthoConvTranspose3D(_Transposed):
    """``torch.nn.ConvTranspose3d`` for decoders: a circuit maps a voxel's channels to a patch."""

    _stock = nn.ConvTranspose3d


class OrthoConvTranspose2D(_Transposed):
    """``OrthoConvTranspose3D`` for images."""

    _stock = nn.ConvTranspose2d


class OrthoConvTranspose1D(_Transposed):
    """``OrthoConvTranspose3D`` for sequences."""

    _stock = nn.ConvTranspose1d
