"""A layer cut into pieces that all run on one small circuit, side by side on the device."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from ...linalg import Layout
from ...linalg.decomposition import layout_matrices
from ...linalg.tomography import nearest_orthogonal
from ...transpiler.cutting import Piece, cut_layout
from ...transpiler.isa import device_target
from ...transpiler.placement import Lines
from ...transpiler.unary import UnaryTemplate
from ..tasks import Settings


def pinned_template(layout: Layout, settings: Settings, copies: int) -> UnaryTemplate:
    """Return a layout's circuit on the backend, placed as an interrupted run had placed it."""
    template = UnaryTemplate(layout, settings.backend, copies)
    name = layout.pairs.tolist(), layout.in_features, layout.out_features, copies
    template.circuit = settings.pin(name, template.circuit)
    return template


def piece_qubits(settings: Settings, default: int) -> int:
    """Return the user's size of a piece, or else the largest up to ``default`` that will fit."""
    if settings.piece_qubits is not None:
        return settings.piece_qubits
    size = min(default, getattr(settings.backend, "num_qubits", None) or default)
    if target := device_target(settings.backend):
        while size > 2 and Lines(target, [1] * (size - 1)).best() is None:
            size -= 1
    return max(size, 2)


class CutLayer:
    """The pieces of a layer, and the brick that runs any of them.

    Args:
        layout: The layer's gates.
        max_qubits: The most qubits of a piece.
        settings: Where to run. Unless it limits them, there are as many copies as fit.

    Attributes:
        pieces: In the order that they act.
        stages: The indices of the pieces of each stage.
        size: The qubits of the brick. A smaller piece takes its lowest ones.
    """

    def __init__(self, layout: Layout, max_qubits: int, settings: Settings) -> None:
        self.layout = layout
        self.settings = settings
        self.pieces = cut_layout(layout, max_qubits)
        by_stage = groupby(range(len(self.pieces)), lambda index: self.pieces[index].stage)
        self.stages = [list(indices) for _, indices in by_stage]
        self.size = max([2, *(len(piece.qubits) for piece in self.pieces)])

    @cached_property
    def template(self) -> UnaryTemplate:
        """The brick, transpiled."""
        settings = self.settings
        # No device holds more copies than it has qubits.
        most = getattr(settings.backend, "num_qubits", 1) if settings.takes_copies else 1
        return pinned_template(Layout.of("brick", self.size), settings, settings.copies or most)

    def compiled(self, pieces: Sequence[Piece], angles: Sequence[np.ndarray]) -> np.ndarray:
        """Return what the brick must do to run each piece at its angles, shape (pieces, n, n)."""
        matrices = np.tile(np.eye(self.size), (len(pieces), 1, 1))
        alike = defaultdict(list)  # A wide layer has thousands of pieces, but few shapes of them.
        for index, piece in enumerate(pieces):
            alike[piece.layout].append(index)
        for layout, indices in alike.items():
            stack = np.array([angles[index] for index in indices])
            matrices[indices, : layout.num_qubits, : layout.num_qubits] = layout_matrices(
                layout, stack
            )
        return matrices

    def at(self, weights: np.ndarray) -> np.ndarray:
        """Return ``compiled`` for all the pieces, at the layer's angles."""
        return self.compiled(self.pieces, [weights[piece.gates] for piece in self.pieces])

    def widened(self, rows: np.ndarray) -> np.ndarray:
        """Return a copy of the rows with an amplitude for each of the layer's qubits."""
        return np.pad(rows, [(0, 0), (0, self.layout.num_qubits - rows.shape[1])])

    def gathered(self, amplitudes: np.ndarray, index: int) -> np.ndarray:
        """Return a piece's share of the layer's amplitudes, shape (rows, ``size``)."""
        qubits = self.pieces[index].qubits
        share = np.zeros((len(amplitudes), self.size))
        share[:, : len(qubits)] = amplitudes[:, qubits]
        return share

    def scatter(self, amplitudes: np.ndarray, index: int, share: np.ndarray) -> None:
        """Put a piece's share back among the layer's amplitudes."""
        qubits = self.pieces[index].qubits
        amplitudes[:, qubits] = share[:, : len(qubits)]

    def without_spare_qubits(self, measured: np.ndarray) -> np.ndarray:
        """Return the pieces' measured matrices, rid of what noise moved to or from spare qubits."""
        cleaned = measured.copy()
        for matrix, piece in zip(cleaned, self.pieces, strict=True):
            if (used := len(piece.qubits)) < self.size:
                matrix[:used, :used] = nearest_orthogonal(matrix[:used, :used])
        return cleaned


class PieceShifts:
    """Every piece at shifted angles. A shift of one piece needs no other piece to be run again.

    Args:
        cut: The layer.
        weights: Its angles.

    Attributes:
        owners: The index of each shifted circuit's piece.
    """

    def __init__(self, cut: CutLayer, weights: np.ndarray) -> None:
        self._cut = cut
        self._angles: list[np.ndarray] = []
        self._factors: list[np.ndarray] = []
        self.owners: list[int] = []
        for index, piece in enumerate(cut.pieces):
            shifts, factors = (part[:, 0] for part in cut.settings.probes(len(piece.gates), 1))
            self._angles += list(weights[piece.gates] + np.concatenate([shifts, -shifts]))
            self._factors += list(np.concatenate([factors, -factors]))
            self.owners += [index] * (2 * len(shifts))

    def compiled(self) -> np.ndarray:
        """Return what the brick must do in each shifted circuit."""
        return self._cut.compiled([self._cut.pieces[index] for index in self.owners], self._angles)

    def gradient(self, losses: Sequence[float]) -> np.ndarray:
        """Return the gradient by the layer's angles, from the loss of each shifted circuit."""
        gradient = np.zeros(self._cut.layout.num_gates)
        for index, factors, loss in zip(self.owners, self._factors, losses, strict=True):
            gradient[self._cut.pieces[index].gates] += loss * factors
        return gradient
