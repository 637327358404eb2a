"""Dense layers whose matrix is that of reconfigurable beam splitter (RBS) gates: orthogonal."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ...linalg.decomposition import angles_from_matrix
from ...linalg.layout import Layout, LayoutLike
from ...linalg.subspace import subspace_dimension
from ...qnn import OrthogonalQNN
from ..engines.autograd import apply_kernel, uncompiled
from ..engines.evaluators import GivensEvaluator
from .circuit_layer import CircuitLayer

# A rotation of two amplitudes in the kernel costs about this many multiply-adds of a matmul.
_ROTATION_COST = 4
# Building the matrix and calling torch once more take the time of about this many multiply-adds.
_MATMUL_OVERHEAD = 300_000


def _random_angles(layout: Layout) -> Tensor:
    """Angles that spread every input over all outputs; for a pyramid, a Haar-random matrix.

    Uniform angles will not do for gates on neighbours: amplitude then decays along the line.
    """
    lower = torch.from_numpy(layout.pairs[:, 0].astype(np.float64))
    if layout.name not in ("pyramid", "brick", "x") or not layout.num_gates:
        return torch.empty_like(lower).uniform_(-math.pi, math.pi)
    qubits_above = layout.num_qubits - 1 - lower
    degrees_of_freedom = (
        qubits_above if layout.name == "pyramid" else 2 * qubits_above.minimum(lower + 1) - 1
    )
    size = torch.distributions.Chi2(degrees_of_freedom, validate_args=False).sample().sqrt()
    return torch.atan2(size * torch.randn_like(size).sign(), torch.randn_like(size))


class OrthogonalLayer(CircuitLayer):
    """The angles, bias and matrix that all RBS layers have."""

    _neural_network: OrthogonalQNN

    def __init__(
        self,
        layout: Layout,
        hamming_weight: int,
        bias_size: int | None,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__(OrthogonalQNN(layout, hamming_weight, input_gradients=True))
        self.layout = layout
        self.weight = torch.nn.Parameter(torch.empty(layout.num_gates, device=device, dtype=dtype))
        self.bias = None
        if bias_size is not None:
            self.bias = torch.nn.Parameter(torch.empty(bias_size, device=device, dtype=dtype))
        if layout.reflect:
            self.register_buffer("reflected", torch.tensor(True, device=device))
        self.register_load_state_dict_pre_hook(_adopt_determinant)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw a random orthogonal matrix, and zero the bias."""
        with torch.no_grad():
            self.weight.copy_(_random_angles(self.layout))
            if self.bias is not None:
                self.bias.zero_()

    def matrix(self) -> Tensor:
        """Return the circuit's matrix, shape (outputs, inputs), differentiable by ``weight``."""
        return self._matrix(self.weight.dtype)

    @uncompiled
    def _matrix(self, dtype: torch.dtype) -> Tensor:
        return self.engine.matrix(self._neural_network, self._exact_matrix(dtype), self.weight)

    def _exact_matrix(self, dtype: torch.dtype) -> Tensor:
        weight = self._checked_weight()
        subspace = self._neural_network.subspace
        if subspace.out_features < subspace.in_features:
            # Fewer rows go through the inverse circuit.
            unit = torch.eye(subspace.out_features, dtype=dtype, device=weight.device)
            matrix = apply_kernel(GivensEvaluator(subspace.reversed), unit, -weight.flip(0))
            if self.layout.reflect:
                matrix = torch.cat([-matrix[:, :1], matrix[:, 1:]], dim=1)
            return matrix
        unit = torch.eye(subspace.in_features, dtype=dtype, device=weight.device)
        return apply_kernel(GivensEvaluator(subspace), unit, weight).T

    @uncompiled
    def _transform(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        """The matrix applied to the last axis, gate by gate or, for many rows, built first."""
        subspace = self._neural_network.subspace
        self._check_inputs(inputs)
        rows = inputs.numel() // subspace.in_features
        narrow = min(subspace.in_features, subspace.out_features)
        saved = (rows - narrow) * _ROTATION_COST * subspace.rotations
        by_matrix = (
            saved > rows * narrow * subspace.dimension + _MATMUL_OVERHEAD or not inputs.is_cpu
        )
        if not self.engine.exact:
            by_matrix = not self.engine.by_rows
            inputs = inputs.to(torch.result_type(inputs, self.weight.new_zeros(())))
        if by_matrix and inputs.is_floating_point():
            bias = None if bias is None else bias.to(inputs.dtype)
            return torch.nn.functional.linear(inputs, self._matrix(inputs.dtype), bias)
        outputs = self._run(GivensEvaluator(subspace), inputs)
        return outputs if bias is None else outputs + bias.to(outputs.dtype)


def _adopt_determinant(
    layer: OrthogonalLayer, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Give a layer the reflection of the checkpoint that it loads: no angle can hold that sign."""
    reflect = prefix + "reflected" in state
    if prefix + "weight" not in state or reflect == layer.layout.reflect:
        return
    layer.layout = replace(layer.layout, reflect=reflect)
    hamming_weight = layer._neural_network.subspace.weight
    layer._neural_network = OrthogonalQNN(layer.layout, hamming_weight, input_gradients=True)
    if reflect:
        layer.register_buffer("reflected", torch.tensor(True, device=layer.weight.device))
    else:
        del layer.reflected


class OrthoLinear(OrthogonalLayer):
    """A dense layer y = Ox + b whose matrix O has orthonormal rows or columns, whatever it learns.

    O is the matrix of a circuit of reconfigurable beam splitter (RBS) gates on
    max(in_features, out_features) qubits, and the trainable ``weight`` holds their angles.

    Args:
        in_features: The length of the input's last axis.
        out_features: The length of the output's.
        layout: ``"pyramid"`` and ``"brick"`` reach every rotation, with about n²/2 angles.
            ``"butterfly"`` has (n/2)·log₂ n and ``"x"`` 2n − 3. Also ``"round_robin"``, a list of
            qubit pairs, or a ``Layout``.
        bias: Whether to add a trainable b.
        device: Where the parameters live.
        dtype: Their dtype.

    Attributes:
        weight: The angles in radians, in the order of the circuit's gates.

    Raises:
        ValueError: If the layout is unknown, does not fit, or has too many gates.

    Examples:
        >>> layer = OrthoLinear(4, 4, bias=False)
        >>> round(layer(torch.tensor([3.0, 0.0, 4.0, 0.0])).norm().item(), 3)  # Lengths are kept.
        5.0
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        layout: LayoutLike = "pyramid",
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        gates = Layout.of(layout, in_features, out_features)
        super().__init__(
            gates,
            hamming_weight=1,
            bias_size=out_features if bias else None,
            device=device,
            dtype=dtype,
        )
        self.in_features = in_features
        self.out_features = out_features

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike | Tensor,
        layout: str = "pyramid",
        *,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """Return a layer that starts at a given orthogonal matrix.

        Args:
            matrix: Shape (outputs, inputs), with orthonormal rows or columns.
            layout: ``"pyramid"``, or for a square matrix ``"brick"``, which is half as deep.
            bias: Whether to add a trainable bias, which starts at zero.
            device: Where the parameters live.
            dtype: Their dtype; by default that of the matrix.

        Returns:
            The layer. If the determinant is −1, its circuit starts with a Z gate.

        Raises:
            ValueError: If the matrix is not orthogonal, or the layout cannot reach it.
        """
        given = matrix if isinstance(matrix, Tensor) else torch.tensor(np.array(matrix))
        gates, angles = angles_from_matrix(given.numpy(force=True), layout)
        if dtype is None and given.is_floating_point():
            dtype = given.dtype
        layer = cls(
            gates.in_features, gates.out_features, gates, bias=bias, device=device, dtype=dtype
        )
        with torch.no_grad():
            layer.weight.copy_(torch.from_numpy(angles))
        return layer

    def forward(self, input_data: Tensor) -> Tensor:  # type: ignore[override]
        """Return Ox + b for each vector x.

        Args:
            input_data: Shape (…, in_features).

        Returns:
            Shape (…, out_features), with the dtype and device of the input.

        Raises:
            ValueError: If the last axis has the wrong length.
        """
        return self._transform(input_data, self.bias)

    def extra_repr(self) -> str:
        """Return the sizes, for ``print(model)``."""
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"layout={self.layout.name!r}, bias={self.bias is not None}"
        )


class HammingLinear(OrthogonalLayer):
    """An orthogonal layer on the C(n, k) amplitudes of the states with k ones among n qubits.

    Its circuit is that of ``OrthoLinear(n, n)``, so few angles act on many features. Under
    ``run_on``, a weight above 1 gives only the outputs' magnitudes, since counts hold no signs.

    Args:
        num_qubits: The number n of qubits.
        hamming_weight: The number k of ones in each basis state.
        layout: Where the gates sit; see ``OrthoLinear``.
        bias: Whether to add a trainable bias.
        device: Where the parameters live.
        dtype: Their dtype.

    Raises:
        ValueError: If the weight is impossible, or the subspace has over 2²⁴ amplitudes.

    Examples:
        >>> layer = HammingLinear(8, 4)
        >>> layer.in_features, len(layer.weight)
        (70, 28)
    """

    def __init__(
        self,
        num_qubits: int,
        hamming_weight: int,
        layout: LayoutLike = "pyramid",
        bias: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        size = subspace_dimension(num_qubits, hamming_weight)
        gates = Layout.of(layout, num_qubits)
        super().__init__(gates, hamming_weight, size if bias else None, device, dtype)
        self.in_features = self.out_features = size
        self.hamming_weight = hamming_weight

    def forward(self, input_data: Tensor) -> Tensor:  # type: ignore[override]
        """Return the amplitudes after the circuit, plus any bias.

        Args:
            input_data: Shape (…, C(n, k)), in the order of ``linalg.subspace_basis``.

        Returns:
            The same shape, dtype and device.

        Raises:
            ValueError: If the last axis has the wrong length.
        """
        return self._transform(input_data, self.bias)

    def extra_repr(self) -> str:
        """Return the sizes, for ``print(model)``."""
        return (
            f"num_qubits={self.layout.num_qubits}, hamming_weight={self.hamming_weight}, "
            f"layout={self.layout.name!r}, bias={self.bias is not None}"
        )
