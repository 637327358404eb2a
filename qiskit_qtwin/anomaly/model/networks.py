"""The autoencoders. Each maps scans (batch, 1, z, y, x) to two channels of the same size.

The first is the residual, scan minus reconstruction. The second is each voxel's logit of a defect.
"""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from ...nn import OrthoConv3D, OrthoConvTranspose3D, OrthoLinear
from ...nn.layers.circuit_layer import is_intercepted
from ...nn.layers.normed import NormedConv
from ..blocks import BLOCK

ARCHITECTURES = ("fnn", "qfnn", "cnn", "qcnn")
REACH = 16
"""No result depends on a voxel farther away than this."""
_RARE = -4.0  # The logit that an untrained network starts from: most voxels are sound.
_MOST_FILTERS = 64  # In one layer. It bounds the network that a model file can ask for.
_QUIET = 0.05  # The first scale of a layer that is added to a trained network.
_STEM_FILTERS = 8  # As many as a 2³ patch has voxels, which is the paper's 8-qubit layer.
# Deviations are linear up to about this many noise units, and grow as their root beyond.
_KNEE = 9.0
_LARGEST_DEVIATION = 100.0  # In noise units. Larger ones are clipped.


@dataclass(frozen=True)
class NetworkConfig:
    """The sizes of a convolutional autoencoder, which a model file keeps.

    Attributes:
        detail_filters: Channels of a side branch at the scan's own resolution; 0 for none.
        fine_filters: Channels at half the scan's resolution.
        fine_layers: Residual 3³ layers at that resolution.
        coarse_filters: Channels at a quarter of the resolution.
        coarse_layers: Residual 3³ layers there.
        decoder_kernel: The side of the last orthogonal layer's filters, 1 or 3.
        reads_grey: Whether the input is the scan's own grey scale, as in format 1 files.
    """

    detail_filters: int = 0
    fine_filters: int = 16
    fine_layers: int = 0
    coarse_filters: int = 16
    coarse_layers: int = 2
    decoder_kernel: int = 1
    reads_grey: bool = False

    def __post_init__(self) -> None:
        filters = (self.detail_filters, self.fine_filters, self.coarse_filters)
        if self.reach > REACH or max(filters) > _MOST_FILTERS:
            raise ValueError(
                f"Expected a network of up to {_MOST_FILTERS} filters that sees up to {REACH} "
                f"voxels around, got {self}."
            )

    @property
    def reach(self) -> int:
        """How many voxels beyond a cube of 4³ its outputs look, rounded up to whole cubes."""
        return 4 * (1 + self.fine_layers // 2 + self.coarse_layers + self.decoder_kernel // 2)


DETAILED_NETWORK = NetworkConfig(detail_filters=8, fine_layers=1)
"""Tells faint cracks from a texture, at twice the cost. It has all the default network's layers."""


def compress(deviations: Tensor) -> Tensor:
    """Return a network's input: faint contrast stays linear, and strong contrast is tamed."""
    scaled = deviations.clamp(-_LARGEST_DEVIATION, _LARGEST_DEVIATION).div_(_KNEE)
    # x / (1 + x²)^¼ has the shape of asinh, at a tenth of its cost.
    return scaled.square().add_(1).rsqrt_().sqrt_().mul_(scaled).mul_(3)


def _normed(kind: type[nn.Module], inputs: int, outputs: int, size: int) -> NormedConv:
    geometry = {"stride": 2} if size == 2 else {"padding": size // 2}
    return NormedConv(kind(inputs, outputs, size, bias=False, **geometry))


class ConvAutoencoder(nn.Module):
    """Two halvings, two doublings and a skip path; the first layer is the paper's 8-qubit one.

    Attributes:
        stride: The network treats alike the cubes of this side, counted from voxel 0.
        reach: How far beyond such a cube its outputs look, in voxels.
    """

    learning_rate = 1e-2
    stride = 4

    def __init__(self, orthogonal: bool, config: NetworkConfig) -> None:
        super().__init__()
        down = OrthoConv3D if orthogonal else nn.Conv3d
        up = OrthoConvTranspose3D if orthogonal else nn.ConvTranspose3d
        fine = config.fine_filters
        coarse = config.coarse_filters
        self.stem = _normed(down, 1, _STEM_FILTERS, 2)
        self.encode = _normed(down, _STEM_FILTERS, fine, 3)
        self.detail = nn.Sequential()
        if config.detail_filters:
            self.detail.append(_normed(down, 1, config.detail_filters, 3))
            self.detail.append(nn.ReLU(inplace=True))
            self.detail.append(_normed(down, config.detail_filters, fine, 2))
        self.refine = nn.ModuleList(_normed(down, fine, fine, 3) for _ in range(config.fine_layers))
        self.fall = _normed(down, fine, coarse, 2)
        self.inner = nn.ModuleList(
            _normed(down, coarse, coarse, 3) for _ in range(config.coarse_layers)
        )
        self.rise = _normed(up, coarse, fine, 2)
        self.decode = _normed(down, fine, fine, config.decoder_kernel)
        # Never orthogonal: neighbouring voxels need nearly the same filter.
        self.head = nn.ConvTranspose3d(fine, 2, 2, stride=2)
        with torch.no_grad():
            self.head.weight.copy_(0.1 * torch.randn(fine, 2, 1, 1, 1))
            cast(Tensor, self.head.bias).copy_(torch.tensor([0, _RARE]))
        self.reach = config.reach

    def start_from(self, other: nn.Module) -> None:
        """Take the weights of a smaller network. The layers that it lacks start nearly silent."""
        missing = self.load_state_dict(other.state_dict(), strict=False).missing_keys
        for name, scale in self.named_parameters():
            # A branch is silenced at its last layer alone, so that the first can learn.
            if name in missing and name.endswith("norm.weight") and not name.startswith("detail.0"):
                nn.init.constant_(scale, _QUIET)

    def _features(self, scans: Tensor) -> Tensor:
        patches = self.stem(scans).contiguous(memory_format=torch.channels_last_3d)
        skip = self.encode(patches)
        if self.detail:
            skip = skip.add_(self.detail(scans))
        skip = skip.relu_()
        for layer in self.refine:
            skip = skip + layer(skip).relu_()
        values = self.fall(skip).relu_()
        for layer in self.inner:
            values = values + layer(values).relu_()
        return self.decode(self.rise(values).add_(skip).relu_()).relu_()

    def _read_out(self, scans: Tensor, channels: slice) -> Tensor:
        """Some channels of the head, as a matrix product: far quicker than its convolution."""
        features = self._features(scans)
        if is_intercepted(self.head):
            return self.head(features)[:, channels]
        filters = self.head.weight[:, channels]
        bias = cast(Tensor, self.head.bias)[channels].repeat_interleave(filters[0, 0].numel())
        cells = nn.functional.linear(features.movedim(1, -1), filters.flatten(1).T, bias)
        voxels = cells.unflatten(-1, filters.shape[1:]).permute(0, 4, 1, 5, 2, 6, 3, 7)
        return voxels.reshape(len(scans), -1, *scans.shape[2:])

    def forward(self, scans: Tensor) -> Tensor:
        """Return the residual and the logit."""
        return self._read_out(scans, slice(0, 2))

    def logits(self, scans: Tensor) -> Tensor:
        """Return the logit alone."""
        return self._read_out(scans, slice(1, 2))


class DenseAutoencoder(nn.Module):
    """The paper's 4096-128-64-128-4096 network on each block; the logit reads the residual."""

    learning_rate = 1e-3
    stride = BLOCK
    reach = BLOCK

    def __init__(self, orthogonal: bool) -> None:
        super().__init__()

        def inner(inputs: int, outputs: int) -> nn.Module:
            return (
                OrthoLinear(inputs, outputs, "butterfly")
                if orthogonal
                else nn.Linear(inputs, outputs)
            )

        layers = [nn.Linear(BLOCK**3, 128), inner(128, 64), inner(64, 128)]
        self.layers = nn.Sequential(
            *(m for layer in layers for m in (layer, nn.ReLU())), nn.Linear(128, BLOCK**3)
        )
        self.slopes = nn.Parameter(torch.full((2,), 0.1))
        self.offset = nn.Parameter(torch.tensor(_RARE / 10))

    def forward(self, scans: Tensor) -> Tensor:
        """The residual and the logit."""
        batch, _, *sides = scans.shape
        split = scans.reshape(batch, *(n for side in sides for n in (side // BLOCK, BLOCK)))
        blocks = split.permute(0, 1, 3, 5, 2, 4, 6)
        rebuilt = self.layers(blocks.flatten(4) / 8).view(blocks.shape).permute(0, 1, 4, 2, 5, 3, 6)
        residual = scans - rebuilt.reshape(scans.shape)
        smooth = residual.detach()
        for axis in (2, 3, 4):
            smooth = (smooth + smooth.roll(1, axis) + smooth.roll(-1, axis)) / 3
        logit = 10 * (
            self.slopes[0] * smooth.relu() + self.slopes[1] * (-smooth).relu() + self.offset
        )
        return torch.cat([residual, logit], dim=1)

    def logits(self, scans: Tensor) -> Tensor:
        """The logit alone."""
        return self(scans)[:, 1:]


Autoencoder = ConvAutoencoder | DenseAutoencoder


def build_network(architecture: str, config: NetworkConfig) -> Autoencoder:
    """Return an untrained autoencoder. The dense ones ignore ``config``."""
    orthogonal = architecture.startswith("q")
    if architecture.endswith("cnn"):
        return ConvAutoencoder(orthogonal, config)
    return DenseAutoencoder(orthogonal)
