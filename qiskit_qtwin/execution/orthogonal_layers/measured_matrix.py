"""A layer's matrix, as the product of its pieces' measured matrices. The product is classical."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..tasks import Task
from .cut_layer import CutLayer, PieceShifts
from .tomography import MIN_SHOTS_PER_QUBIT, MatrixMeasurement

# By default the columns of a layer's pieces share about 20 s of a packed Heron's shots,
_LAYER_SHOTS = 1 << 21
# or this many for each copy, which is two minutes, if few copies fit.
_COPY_SHOTS = 450_000
# With fewer for a column, a wide layer's error passes a tenth; with more, the device's bias rules.
_FEWEST_DEFAULT_SHOTS = 1024
_MOST_DEFAULT_SHOTS = 16_384


class MeasuredMatrix:
    """Measures a cut layer's matrix, at a cost that does not depend on the rows it will meet.

    Args:
        cut: The layer.
    """

    def __init__(self, cut: CutLayer) -> None:
        self._cut = cut

    def _shots(self, matrices: int) -> int:
        """For each column, when this many matrices are measured together."""
        cut = self._cut
        total = min(_LAYER_SHOTS, _COPY_SHOTS * cut.template.copies)
        share = min(total // (max(matrices, 1) * cut.size), _MOST_DEFAULT_SHOTS)
        least = max(_FEWEST_DEFAULT_SHOTS, MIN_SHOTS_PER_QUBIT * cut.size)
        return cut.settings.shots or max(share, least)

    def _measurement(self, compiled: np.ndarray) -> MatrixMeasurement:
        cut = self._cut
        return MatrixMeasurement(
            cut.template, compiled, self._shots(len(compiled)), cut.settings.mitigate
        )

    def _through(
        self, amplitudes: np.ndarray, matrices: np.ndarray, order: Sequence[int]
    ) -> dict[int, np.ndarray]:
        """Multiply rows by the matrices, in place; return what went into each piece."""
        shares = {}
        for index in order:
            shares[index] = self._cut.gathered(amplitudes, index)
            self._cut.scatter(amplitudes, index, shares[index] @ matrices[index])
        return shares

    def _product(self, matrices: np.ndarray) -> np.ndarray:
        layout = self._cut.layout
        order = range(len(matrices))
        narrows = layout.out_features < layout.in_features
        # The fewer of the matrix's rows or columns go through the pieces.
        amplitudes = self._cut.widened(np.eye(min(layout.in_features, layout.out_features)))
        if narrows:
            self._through(amplitudes, matrices, order[::-1])
            return amplitudes
        self._through(amplitudes, matrices.mT, order)
        return amplitudes.T

    def matrix(self, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the layer's matrix, shape (outputs, inputs)."""
        cut = self._cut
        measurement = self._measurement(cut.at(weights))

        def finish(runs: list[Iterator[np.ndarray]]) -> np.ndarray:
            matrices = cut.without_spare_qubits(measurement.decode(runs[0]))
            cut.settings.acceptance.append(measurement.acceptance)
            return self._product(matrices)

        return Task([measurement], finish)

    def gradient(self, weights: np.ndarray, cotangent: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the gradient of ``(cotangent * matrix).sum()``."""
        cut = self._cut
        shifts = PieceShifts(cut, weights)
        measurement = self._measurement(np.concatenate([cut.at(weights), shifts.compiled()]))
        # The loss is the sum of left · (matrix @ right), over as few pairs of vectors as will do.
        outputs, inputs = cotangent.shape
        left = np.eye(outputs) if outputs < inputs else cotangent.T
        right = cotangent if outputs < inputs else np.eye(inputs)

        def finish(runs: list[Iterator[np.ndarray]]) -> np.ndarray:
            plain, shifted = np.split(measurement.decode(runs[0]), [len(cut.pieces)])
            plain = cut.without_spare_qubits(plain)
            order = range(len(plain))
            before = self._through(cut.widened(right), plain.mT, order)
            after = self._through(cut.widened(left), plain, order[::-1])
            by_piece = [after[index].T @ before[index] for index in order]
            pairs = zip(shifts.owners, shifted, strict=True)
            return shifts.gradient([np.vdot(by_piece[index], matrix) for index, matrix in pairs])

        return Task([measurement], finish)
