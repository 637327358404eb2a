"""The autoencoders. Each maps scans (batch, 1, z, y, x) to two channels of the same size.

The first is the residual, scan minus reconstruction. The second is each voxel's logit of a defect.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..nn import OrthoConv3D, OrthoConvTranspose3D, OrthoLinear
from ..nn.connector import is_intercepted
from ..nn.normed import NormedConv
from .blocks import BLOCK
from .grey import AIR

ARCHITECTURES = ("fnn", "qfnn", "cnn", "qcnn")
REACH = 16
"""No output depends on a voxel farther away than this."""
_RARE = -4.0


def compress(scans: Tensor) -> Tensor:
    """Keep faint contrast linear. Air is all one level, however low the scan's noise is."""
    return 3 * torch.asinh(scans.clamp(min=AIR) / 3)


def _unit(kind: Any, inputs: int, outputs: int, size: int) -> NormedConv:
    geometry = {"stride": 2} if size == 2 else {"padding": 1}
    return NormedConv(kind(inputs, outputs, size, bias=False, **geometry))


class ConvAutoencoder(nn.Module):
    """Two halvings, two doublings and a skip path; the first layer is the paper's 8-qubit one."""

    learning_rate = 1e-2

    def __init__(self, orthogonal: bool, fine: int = 16, coarse: int = 24) -> None:
        super().__init__()
        down, up = (
            (OrthoConv3D, OrthoConvTranspose3D) if orthogonal else (nn.Conv3d, nn.ConvTranspose3d)
        )
        self.stem = _unit(down, 1, 8, 2)
        self.encode = _unit(down, 8, fine, 3)
        self.fall = _unit(down, fine, coarse, 2)
        self.inner = nn.ModuleList(_unit(down, coarse, coarse, 3) for _ in range(2))
        self.rise = _unit(up, coarse, fine, 2)
        self.decode = _unit(down, fine, fine, 3)
        # Never orthogonal: neighbouring voxels need nearly the same filter.
        head: Any = nn.ConvTranspose3d(fine, 2, 2, stride=2)
        with torch.no_grad():
            head.weight.copy_(0.1 * torch.randn(fine, 2, 1, 1, 1))
            head.bias.copy_(torch.tensor([0, _RARE]))
        self.head = head

    def _features(self, scans: Tensor) -> Tensor:
        skip = self.encode(
            self.stem(scans).contiguous(memory_format=torch.channels_last_3d)
        ).relu_()
        values = self.fall(skip).relu_()
        for layer in self.inner:
            values = values + layer(values).relu_()
        return self.decode(self.rise(values).add_(skip).relu_()).relu_()

    def forward(self, scans: Tensor) -> Tensor:
        """The residual and the logit."""
        return self.head(self._features(scans))

    def logits(self, scans: Tensor) -> Tensor:
        """The logit alone; as a matrix product it is far quicker than a one-channel convolution."""
        if is_intercepted(self.head):
            return self(scans)[:, 1:]
        cells = self._features(scans).movedim(1, -1) @ self.head.weight[:, 1].flatten(1)
        voxels = cells.unflatten(-1, (2, 2, 2)).permute(0, 1, 4, 2, 5, 3, 6).reshape(scans.shape)
        return voxels.add_(self.head.bias[1])


class DenseAutoencoder(nn.Module):
    """The paper's 4096-128-64-128-4096 network on each block; the logit reads the residual."""

    learning_rate = 1e-3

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


def build_network(architecture: str) -> nn.Module:
    """A fresh autoencoder."""
    kind = ConvAutoencoder if architecture.endswith("cnn") else DenseAutoencoder
    return kind(architecture.startswith("q"))
