"""Convolutions whose flattened filters are the matrix of an RBS circuit."""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...linalg.layout import Layout, LayoutLike
from .orthogonal import OrthogonalLayer
from .stock_convolution import convolve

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
        self._filter_shape = geometry.weight.shape  # A trace cannot look at a meta tensor.
        for name in (*nn.Conv1d.__constants__, "transposed"):
            setattr(self, name, getattr(geometry, name))

    def filters(self) -> Tensor:
        """The matrix in the shape of the torch convolution's ``weight``."""
        return self._filters(self.weight.dtype)

    def _filters(self, dtype: torch.dtype) -> Tensor:
        matrix = self._matrix(dtype)
        return (matrix.T if self.geometry.transposed else matrix).reshape(self._filter_shape)

    def forward(self, input_data: Tensor, output_size: Any = None) -> Tensor:  # type: ignore[override]
        """Map (…, in_channels, *size) to (…, out_channels, *new size)."""
        if self.engine.by_rows:
            return self.assemble(self._transform(self.patches(input_data), None), output_size)
        filters = self._filters(self._check_volume(input_data))
        return self._convolve(input_data, filters, self.bias, output_size)

    def patches(self, volume: ArrayLike | Tensor) -> Tensor:
        """The vectors that go through the circuit, shape (…, *positions, circuit inputs)."""
        values = volume if isinstance(volume, Tensor) else torch.tensor(np.array(volume, float))
        self._check_volume(values)
        if not self.geometry.transposed:
            values = self._convolve(values, self._unit_filters(values), None, None)
        return values.movedim(-self._axes, -1)

    def assemble(self, rows: ArrayLike | Tensor, output_size: Any = None) -> Tensor:
        """The layer's output, from what the circuit made of each of the ``patches``."""
        values = torch.as_tensor(rows).movedim(-1, -self._axes)
        if self.geometry.transposed:
            return self._convolve(values, self._unit_filters(values), self.bias, output_size)
        if self.bias is None:
            return values
        return values + self.bias.to(values).view(-1, *[1] * (self._axes - 1))

    @property
    def _axes(self) -> int:
        return len(self.geometry.kernel_size) + 1

    def _unit_filters(self, like: Tensor) -> Tensor:
        shape = self._filter_shape[1:]
        return torch.eye(shape.numel()).to(like).view(-1, *shape)

    def _check_volume(self, volume: Tensor) -> torch.dtype:
        if volume.ndim < self._axes or volume.shape[-self._axes] != self.geometry.in_channels:
            raise ValueError(
                f"Expected {self.geometry.in_channels} channels followed by {self._axes - 1} "
                f"spatial axes, got shape {tuple(volume.shape)}."
            )
        if not volume.is_floating_point():
            raise TypeError(f"Expected real floating-point inputs, got {volume.dtype}.")
        return volume.dtype

    def _convolve(self, volume: Tensor, filters: Tensor, bias: Tensor | None, size: Any) -> Tensor:
        bias = None if bias is None else bias.to(volume.dtype)
        if volume.ndim == self._axes + 1:
            return convolve(self.geometry, volume, filters, bias, size)
        leading = volume.shape[: -self._axes]
        batch = volume.reshape(math.prod(leading), *volume.shape[-self._axes :])
        outputs = convolve(self.geometry, batch, filters, bias, size)
        return outputs.reshape(*leading, *outputs.shape[1:])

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
