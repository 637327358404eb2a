"""A substitute for a convolution in training, whose parameter is its filters as one matrix."""

import numpy as np
import torch
from torch import Tensor, nn

from ...linalg.decomposition import angles_from_matrix
from .convolution import OrthoConv
from .stock_convolution import StockConv


class MatrixConv(nn.Module):
    """The filters of a torch convolution or of a pyramid ``OrthoConv``, to train as a matrix.

    For an ``OrthoConv`` the rows are orthonormalised at every use, so they remain the matrix of
    some angles.
    """

    geometry: StockConv

    def __init__(self, layer: OrthoConv | StockConv) -> None:
        super().__init__()
        self.orthogonal = isinstance(layer, OrthoConv)
        filters = layer.filters() if isinstance(layer, OrthoConv) else layer.weight
        self.matrix = nn.Parameter(filters.detach().flatten(1).clone())
        # No submodule: its parameters are not ours.
        self.__dict__["geometry"] = layer.geometry if self.orthogonal else layer
        self._shape = filters.shape

    def _rows(self, dtype: torch.dtype) -> Tensor:
        if not self.orthogonal:
            return self.matrix.to(dtype)
        rows = self.matrix.double()
        lower = torch.linalg.cholesky(rows @ rows.T)
        return torch.linalg.solve_triangular(lower, rows, upper=False).to(dtype)

    def filters(self) -> Tensor:
        """Return the filters in the shape of the torch convolution's ``weight``."""
        return self._rows(self.matrix.dtype).reshape(self._shape)

    @torch.no_grad()
    def copy_to(self, layer: OrthoConv | StockConv) -> bool:
        """Give ``layer`` these filters.

        Returns:
            Whether the first filter was negated, since no angles give a determinant of −1.
        """
        weight = layer.weight
        if not self.orthogonal:
            weight.copy_(self.filters())
            return False
        rows = self._rows(torch.float64).numpy(force=True)
        negated = len(rows) == len(rows.T) and np.linalg.det(rows) < 0
        if negated:
            rows[0] *= -1
        _, angles = angles_from_matrix(rows.T if layer.transposed else rows)
        weight.copy_(torch.from_numpy(angles))
        return bool(negated)
