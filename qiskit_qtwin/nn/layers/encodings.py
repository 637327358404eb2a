"""Differentiable encodings of vectors and symmetric positive definite matrices as states."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.func import debug_unwrap
from torch.nn.functional import pad

from ...linalg import encoding, spd
from ...simulator.in_torch.statevector import load_amplitudes
from ...simulator.program import StateLoad

# Asymmetry and negative eigenvalues up to this share of the largest pass as rounding.
_TOLERANCE = 1e-4
# Of a matrix root. Training the layers before it on a loss that holds a Hessian takes the third.
_EXACT_DERIVATIVES = 4

# Data this far from symmetric, as a share of its largest value, needs no closer look.
_PLAIN_ASYMMETRY = 0.01


class AmplitudeEncoding(torch.nn.Module):
    """A layer that turns vectors into the amplitudes of a state: padded, and of length 1.

    Feed them to a ``QuantumLayer`` whose circuit starts with ``raw_feature_vector(2**n)``, which is
    loaded directly when simulating.

    Args:
        angles: Give the 2ⁿ − 1 parameters of ``circuit.amplitude_feature_map`` in their place.

    Examples:
        >>> AmplitudeEncoding()(torch.tensor([3.0, 0.0, -4.0]))
        tensor([ 0.6000,  0.0000, -0.8000,  0.0000])
    """

    def __init__(self, *, angles: bool = False) -> None:
        super().__init__()
        self.angles = angles

    def forward(self, vectors: Tensor) -> Tensor:
        """Return the amplitudes of each vector, or the angles that prepare them.

        Args:
            vectors: Shape (…, d). A zero vector gives ``|0…0⟩``.

        Returns:
            Shape (…, 2ⁿ), for n = ⌈log₂ d⌉; with ``angles``, radians of shape (…, 2ⁿ − 1).

        Raises:
            ValueError: If the vectors are complex or empty.
        """
        padded = _padded(_real(vectors))
        return encoding.loading_angles(padded, torch) if self.angles else _unit(padded)


class HilbertSchmidtEncoding(torch.nn.Module):
    """A layer that turns a symmetric positive definite (SPD) matrix K into a quantum state.

    The amplitudes are vec(ρ)/‖ρ‖, for ρ = √K / Tr √K. A feature vector z stands for K = zzᵀ + εI.
    Derivatives are exact up to the fourth, at equal eigenvalues too. Feed the amplitudes to a
    circuit that starts with ``raw_feature_vector(4**n)``.

    Args:
        epsilon: The ε of feature vectors.
        matrices: True for SPD matrices (…, d, d), such as covariances. False or None for vectors
            (…, d); None refuses a batch of them that is itself an SPD matrix.
        angles: Give gate angles in place of amplitudes: those of ``hilbert_schmidt_feature_map(d)``
            for vectors, and of ``amplitude_feature_map(4**n)`` for matrices.

    Raises:
        ValueError: If ``epsilon`` is not positive.

    Examples:
        >>> HilbertSchmidtEncoding(matrices=True)(torch.tensor([[16.0, 0.0], [0.0, 9.0]]))
        tensor([0.8000, 0.0000, 0.0000, 0.6000])
    """

    def __init__(
        self, *, epsilon: float = 1e-6, matrices: bool | None = None, angles: bool = False
    ) -> None:
        super().__init__()
        spd.check_epsilon(epsilon)
        self.epsilon = epsilon
        self.matrices = matrices
        self.angles = angles

    def forward(self, data: Tensor) -> Tensor:
        """Return the amplitudes of each sample, or the angles that prepare them.

        Args:
            data: Matrices (…, d, d) or vectors (…, d), as ``matrices`` says.

        Returns:
            Shape (…, 4ⁿ), for n = ⌈log₂ d⌉. With ``angles``, radians of shape (…, 4ⁿ − 1) for
            matrices, and (…, 2ⁿ) for vectors.

        Raises:
            ValueError: If a matrix is not SPD, or the data could be matrices as well as vectors.
        """
        data = _real(data)
        if self.matrices:
            root = _padded(_padded(_square_root(data)).mT).flatten(-2)
            return encoding.loading_angles(root, torch) if self.angles else _unit(root)
        if self.matrices is None and _looks_like_spd(data):
            raise ValueError(spd.AMBIGUOUS_MATRIX)
        z = _padded(data)
        # √K = √ε·I + zzᵀ / (√(‖z‖² + ε) + √ε), which is smooth at z = 0.
        floor = math.sqrt(self.epsilon)
        largest = (z.square().sum(-1) + self.epsilon).sqrt()
        if self.angles:
            return encoding.schmidt_and_loading_angles(z, floor / largest, torch)
        outer = z[..., :, None] * z[..., None, :] / (largest + floor)[..., None, None]
        identity = torch.eye(z.shape[-1], dtype=z.dtype, device=z.device)
        return _unit((outer + floor * identity).flatten(-2))


def with_loading_angles(loads: Sequence[StateLoad], inputs: Tensor, weight: Tensor) -> Tensor:
    """Return the inputs of ``CompiledNetwork.with_loading_gates``: these, then each load's angles.

    Raises:
        ValueError: If a state is complex or zero.
    """
    inputs = inputs if inputs.is_floating_point() else inputs.to(weight.dtype)
    parts = [inputs]
    for load in loads:
        amplitudes = load_amplitudes(load, inputs, weight)
        if load.constants.imag.any() or _anywhere(~amplitudes.any(-1)):
            raise ValueError("On a device, a raw_feature_vector must be real and not all zero.")
        parts.append(encoding.loading_angles(amplitudes, torch))
    return torch.cat(parts, -1)


def _anywhere(flags: Tensor) -> bool:
    """Return whether any flag is set; under ``vmap``, which allows no branch, in any sample."""
    return bool(debug_unwrap(flags).any())


def _looks_like_spd(data: Tensor) -> bool:
    if data.ndim < 2 or data.shape[-1] != data.shape[-2]:
        return False
    data = data.detach()
    if not data.numel() or _anywhere((data - data.mT).abs() > _PLAIN_ASYMMETRY * data.abs().max()):
        return False
    # Stacking moves the axes of any vmap to the front. Under torch.func, older releases of torch
    # give a tensor's values only one at a time.
    samples = debug_unwrap(torch.stack([data]))
    values = [value.item() for value in samples.flatten()]
    return spd.looks_like_spd(np.reshape(values, samples.shape))


def _real(data: Tensor) -> Tensor:
    if data.is_complex() or not data.ndim or not data.shape[-1]:
        raise ValueError(f"Expected real vectors, got {data.dtype} of shape {tuple(data.shape)}.")
    return data if data.is_floating_point() else data.to(torch.get_default_dtype())


def _padded(vectors: Tensor) -> Tensor:
    size = vectors.shape[-1]
    return pad(vectors, (0, (1 << spd.qubits_for(size)) - size))


def _unit(vectors: Tensor) -> Tensor:
    # Scaled first, so that the squares neither overflow nor vanish.
    scale = vectors.detach().abs().amax(-1, keepdim=True)
    first = pad(vectors.new_ones(1), (0, vectors.shape[-1] - 1))
    vectors = torch.where(scale == 0, first, vectors / torch.where(scale == 0, 1, scale))
    return vectors * vectors.square().sum(-1, keepdim=True).rsqrt()


def _square_root(matrices: Tensor) -> Tensor:
    """√K, with derivatives that need no gaps between eigenvalues, unlike those of ``eigh``.

    In the eigenbasis, a change E of K changes the root by the D that solves
    (sᵢ + sⱼ)·Dᵢⱼ = (E − D²)ᵢⱼ. Here E is zero but carries the derivatives of K. Each round of
    substitution makes one more order of them exact.
    """
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise ValueError(f"Expected square matrices, got shape {tuple(matrices.shape)}.")
    fixed = matrices.detach()
    if _anywhere(~fixed.isfinite()):
        raise ValueError("Expected finite matrices, got NaN or infinity.")
    values, vectors = torch.linalg.eigh((fixed + fixed.mT) / 2)
    largest = values.abs().amax(-1, keepdim=True)
    tolerance = _TOLERANCE * largest
    if _anywhere((fixed - fixed.mT).abs() > tolerance[..., None]):
        raise ValueError("Expected symmetric matrices, but one differs from its transpose.")
    if _anywhere(values <= -tolerance):
        lowest = float(debug_unwrap(values).min())
        raise ValueError(f"Expected positive definite matrices, got the eigenvalue {lowest:.3g}.")
    # Eigenvalues at the level of rounding are zero; their roots would be far above it.
    roots = torch.where(values > 4 * torch.finfo(values.dtype).eps * largest, values, 0).sqrt()
    sums = roots[..., :, None] + roots[..., None, :]
    inverse = torch.where(sums > 0, 1 / sums, 0)
    change = matrices - fixed
    change = vectors.mT @ (change + change.mT) @ vectors / 2
    root_change = change * inverse
    for _ in range(_EXACT_DERIVATIVES - 1):
        root_change = (change - root_change @ root_change) * inverse
    return vectors @ (roots.diag_embed() + root_change) @ vectors.mT
