"""Convolutions whose flattened filters are the orthogonal matrix of a circuit."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...linalg.layout import Layout, LayoutLike
from .orthogonal import OrthogonalLayer
from .stock_convolution import StockConv, convolve

Size = int | tuple[int, ...]


class OrthoConv(OrthogonalLayer):
    """What the convolutions of every dimension share.

    The geometry is left to a torch convolution without storage, which is lent our filters.
    """

    geometry: StockConv

    def __init__(
        self,
        geometry: StockConv,
        layout: LayoutLike,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        if geometry.groups != 1:
            raise ValueError(f"Orthogonal convolutions have one group, got {geometry.groups}.")
        filters, *patch = geometry.weight.shape
        if geometry.transposed:
            gates = Layout.of(layout, in_features=filters, out_features=math.prod(patch))
        else:
            gates = Layout.of(layout, in_features=math.prod(patch), out_features=filters)
        bias_size = None if geometry.bias is None else geometry.out_channels
        super().__init__(gates, hamming_weight=1, bias_size=bias_size, device=device, dtype=dtype)
        self.__dict__["geometry"] = geometry  # No submodule: its parameters are not ours.
        self._filter_shape = geometry.weight.shape  # A trace cannot look at a meta tensor.
        for name in (*nn.Conv1d.__constants__, "transposed"):
            setattr(self, name, getattr(geometry, name))

    def filters(self) -> Tensor:
        """Return the circuit's matrix in the shape of the torch convolution's ``weight``."""
        return self._filters(self.weight.dtype)

    def _filters(self, dtype: torch.dtype) -> Tensor:
        matrix = self._matrix(dtype)
        return (matrix.T if self.geometry.transposed else matrix).reshape(self._filter_shape)

    def forward(self, input_data: Tensor, output_size: Sequence[int] | None = None) -> Tensor:  # type: ignore[override]
        """Convolve a batch with the circuit's filters, and add the bias.

        Args:
            input_data: Shape (…, in_channels, spatial axes).
            output_size: For a transposed convolution, the spatial size wanted, as in torch.

        Returns:
            Shape (…, out_channels, spatial axes).

        Raises:
            ValueError: If the input has the wrong channels or too few axes.
            TypeError: If it is not of a real floating-point dtype.
        """
        if self.engine.by_rows:
            return self.assemble(self._transform(self.patches(input_data), None), output_size)
        filters = self._filters(self._check_volume(input_data))
        return self._convolve(input_data, filters, self.bias, output_size)

    def patches(self, volume: ArrayLike | Tensor) -> Tensor:
        """Return the vectors that the convolution sends through its circuit.

        Args:
            volume: The layer's input, shape (…, in_channels, spatial axes).

        Returns:
            Shape (…, spatial axes, circuit inputs), with a vector for each position of the filter.
        """
        values = volume if isinstance(volume, Tensor) else torch.tensor(np.array(volume, float))
        self._check_volume(values)
        if not self.geometry.transposed:
            values = self._convolve(values, self._unit_filters(values), None, None)
        return values.movedim(-self._axes, -1)

    def assemble(
        self, rows: ArrayLike | Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        """Return the layer's output, from what the circuit made of each of the ``patches``.

        Args:
            rows: Shape (…, spatial axes, circuit outputs).
            output_size: For a transposed convolution, the spatial size wanted, as in torch.

        Returns:
            Shape (…, out_channels, spatial axes), with the bias added.
        """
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

    def _convolve(
        self, volume: Tensor, filters: Tensor, bias: Tensor | None, size: Sequence[int] | None
    ) -> Tensor:
        bias = None if bias is None else bias.to(volume.dtype)
        if volume.ndim == self._axes + 1:
            return convolve(self.geometry, volume, filters, bias, size)
        leading = volume.shape[: -self._axes]
        batch = volume.reshape(math.prod(leading), *volume.shape[-self._axes :])
        outputs = convolve(self.geometry, batch, filters, bias, size)
        return outputs.reshape(*leading, *outputs.shape[1:])

    def extra_repr(self) -> str:
        """Return the sizes, for ``print(model)``."""
        return f"{self.geometry.extra_repr()}, layout={self.layout.name!r}"


class _Forward(OrthoConv):
    _stock: ClassVar[Callable[..., StockConv]]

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
        stock = type(self)._stock(
            in_channels,
            out_channels,
            kernel_size,
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
            bias=bias,
            padding_mode=padding_mode,
            device="meta",
        )
        super().__init__(stock, layout, device, dtype)


class _Transposed(OrthoConv):
    _stock: ClassVar[Callable[..., StockConv]]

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
        stock = type(self)._stock(
            in_channels,
            out_channels,
            kernel_size,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
            groups=groups,
            bias=bias,
            dilation=dilation,
            padding_mode=padding_mode,
            device="meta",
        )
        super().__init__(stock, layout, device, dtype)


class OrthoConv3D(_Forward):
    """A 3D convolution with orthonormal filters, in place of ``torch.nn.Conv3d``.

    Each patch, flattened channel first, goes through one circuit on
    max(out_channels, in_channels × kernel volume) qubits, whatever the size of the volume.
    ``weight`` holds that circuit's angles, and ``filters()`` gives the filters.

    Args:
        in_channels, out_channels, kernel_size, stride, padding, dilation: As in torch.
        bias, padding_mode, device, dtype: As in torch.
        groups: Must be 1.
        layout: Where the circuit's gates sit; see ``OrthoLinear``.

    Raises:
        ValueError: If there are several groups, or the layout is unknown or too large.

    Examples:
        >>> layer = OrthoConv3D(1, 8, kernel_size=2)
        >>> layer(torch.randn(5, 1, 16, 16, 16)).shape
        torch.Size([5, 8, 15, 15, 15])
        >>> layer.layout.num_qubits, len(layer.weight)
        (8, 28)
    """

    _stock = nn.Conv3d


class OrthoConv2D(_Forward):
    """A 2D convolution with orthonormal filters, in place of ``torch.nn.Conv2d``.

    It is ``OrthoConv3D`` for images of shape (…, in_channels, height, width).

    Args:
        in_channels, out_channels, kernel_size, stride, padding, dilation: As in torch.
        bias, padding_mode, device, dtype: As in torch.
        groups: Must be 1.
        layout: Where the circuit's gates sit; see ``OrthoLinear``.

    Raises:
        ValueError: If there are several groups, or the layout is unknown or too large.
    """

    _stock = nn.Conv2d


class OrthoConv1D(_Forward):
    """A 1D convolution with orthonormal filters, in place of ``torch.nn.Conv1d``.

    It is ``OrthoConv3D`` for sequences of shape (…, in_channels, length).

    Args:
        in_channels, out_channels, kernel_size, stride, padding, dilation: As in torch.
        bias, padding_mode, device, dtype: As in torch.
        groups: Must be 1.
        layout: Where the circuit's gates sit; see ``OrthoLinear``.

    Raises:
        ValueError: If there are several groups, or the layout is unknown or too large.
    """

    _stock = nn.Conv1d


class OrthoConvTranspose3D(_Transposed):
    """An orthogonal transposed convolution, in place of ``torch.nn.ConvTranspose3d``.

    It serves in decoders. One circuit, on max(in_channels, out_channels × kernel volume) qubits,
    maps each voxel's channels to a patch of the output.

    Args:
        in_channels, out_channels, kernel_size, stride, padding, output_padding: As in torch.
        bias, dilation, padding_mode, device, dtype: As in torch.
        groups: Must be 1.
        layout: Where the circuit's gates sit; see ``OrthoLinear``.

    Raises:
        ValueError: If there are several groups, or the layout is unknown or too large.
    """

    _stock = nn.ConvTranspose3d


class OrthoConvTranspose2D(_Transposed):
    """An orthogonal transposed convolution, in place of ``torch.nn.ConvTranspose2d``.

    It is ``OrthoConvTranspose3D`` for images of shape (…, in_channels, height, width).

    Args:
        in_channels, out_channels, kernel_size, stride, padding, output_padding: As in torch.
        bias, dilation, padding_mode, device, dtype: As in torch.
        groups: Must be 1.
        layout: Where the circuit's gates sit; see ``OrthoLinear``.

    Raises:
        ValueError: If there are several groups, or the layout is unknown or too large.
    """

    _stock = nn.ConvTranspose2d


class OrthoConvTranspose1D(_Transposed):
    """An orthogonal transposed convolution, in place of ``torch.nn.ConvTranspose1d``.

    It is ``OrthoConvTranspose3D`` for sequences of shape (…, in_channels, length).

    Args:
        in_channels, out_channels, kernel_size, stride, padding, output_padding: As in torch.
        bias, dilation, padding_mode, device, dtype: As in torch.
        groups: Must be 1.
        layout: Where the circuit's gates sit; see ``OrthoLinear``.

    Raises:
        ValueError: If there are several groups, or the layout is unknown or too large.
    """

    _stock = nn.ConvTranspose1d
