"""An orthogonal layer on a sampler: whole or in pieces, row by row or as a matrix."""

from functools import cached_property

import numpy as np

from ...simulator.givens import Subspace
from ..tasks import Gradients, SampledNetwork, Settings, Task, TaskOf
from .cut_layer import CutLayer, piece_qubits
from .magnitudes import SampledMagnitudes
from .measured_matrix import MeasuredMatrix
from .staged_rows import StagedRows
from .whole_rows import WholeRows

# The widest layer that a Heron device runs well, and the width of the paper's experiments.
_WIDEST_WHOLE = 8
# Small pieces are the most accurate: more of them fit, and more of their shots are kept.
_PIECE_QUBITS = 4


class SampledAmplitudes:
    """Chooses how to measure an orthogonal layer. Its circuits are transpiled when first needed.

    Args:
        subspace: The layer's gates and Hamming weight.
        settings: Where and how to measure.
    """

    def __init__(self, subspace: Subspace, settings: Settings) -> None:
        self._subspace = subspace
        self._settings = settings

    @cached_property
    def _rows(self) -> SampledNetwork:
        subspace = self._subspace
        settings = self._settings
        if subspace.weight != 1:
            return SampledMagnitudes(subspace, settings)
        width = subspace.layout.num_qubits
        if width <= piece_qubits(settings, min(_WIDEST_WHOLE, width)):
            return WholeRows(subspace, settings)
        return StagedRows(self._cut)

    @cached_property
    def _cut(self) -> CutLayer:
        size = piece_qubits(self._settings, _PIECE_QUBITS)
        return CutLayer(self._subspace.layout, size, self._settings)

    @cached_property
    def measured_matrix(self) -> MeasuredMatrix:
        """The layer's matrix on the backend."""
        if self._subspace.weight != 1:
            raise ValueError(
                "Above Hamming weight 1 a backend gives only magnitudes, which make no matrix. "
                'Use measure="rows".'
            )
        return MeasuredMatrix(self._cut)

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the outputs, shape (rows, outputs)."""
        return self._rows.outputs(inputs, weights)

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task[Gradients]:
        """Return the task that gives the gradients of ``(cotangents * outputs).sum()``."""
        return self._rows.gradients(inputs, weights, cotangents, wanted)


def matrix_task(weights: np.ndarray) -> TaskOf[np.ndarray]:
    """Return what builds the task that gives a layer's matrix, shape (outputs, inputs)."""
    return lambda sampled: _measured_matrix(sampled).matrix(weights)


def matrix_gradient_task(weights: np.ndarray, cotangent: np.ndarray) -> TaskOf[np.ndarray]:
    """Return what builds the task that gives the gradient of ``(cotangent * matrix).sum()``."""
    return lambda sampled: _measured_matrix(sampled).gradient(weights, cotangent)


def _measured_matrix(sampled: SampledNetwork) -> MeasuredMatrix:
    if not isinstance(sampled, SampledAmplitudes):
        raise TypeError("Only an orthogonal layer has a matrix to measure.")
    return sampled.measured_matrix
