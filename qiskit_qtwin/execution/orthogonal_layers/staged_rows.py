"""Rows through a cut layer: each stage loads the amplitudes that the stages before it measured."""

from collections.abc import Generator, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ...linalg.decomposition import brick_angles
from ...transpiler.signed import Directions, SignedMeasurement
from ..tasks import Gradients, Request, Task
from .cut_layer import CutLayer, PieceShifts

_Answer = TypeVar("_Answer")
_Rounds = Generator[SignedMeasurement, Iterator[np.ndarray], _Answer]
"""Yields each round's measurement, is sent its runs, and returns the answer."""


def _as_task(
    rounds: _Rounds[_Answer], planned: Sequence[Request], runs: Iterator[np.ndarray] | None = None
) -> Task[_Answer]:
    """``planned`` stands in for the cost of all the rounds that are left."""
    try:
        measurement = next(rounds) if runs is None else rounds.send(runs)
    except StopIteration as stop:
        answer = stop.value
        return Task([], lambda _: answer)
    return Task([measurement], lambda runs: _as_task(rounds, planned[1:], runs[0]), planned[1:])


class StagedRows:
    """Sends every distinct row through every piece of a layer, with a round of jobs for each stage.

    Args:
        cut: The layer.
    """

    def __init__(self, cut: CutLayer) -> None:
        self._cut = cut

    def _measurement(self, angles: np.ndarray, shares: np.ndarray, shots: int) -> SignedMeasurement:
        template = self._cut.template
        mitigate = self._cut.settings.mitigate
        return SignedMeasurement(template, template.layout, angles, shares, shots, mitigate)

    def _planned(self, circuits: int, rows: int, shots: int) -> SignedMeasurement:
        """A round that is only there to be costed."""
        shares = np.broadcast_to(0.0, (circuits, rows, self._cut.size))
        return self._measurement(np.empty((circuits, 0)), shares, shots)

    def _planned_sweep(self, stages: list[list[int]], rows: int) -> list[SignedMeasurement]:
        return [self._planned(len(stage), rows, self._cut.settings.row_shots) for stage in stages]

    def _round(self, compiled: np.ndarray, shares: np.ndarray, shots: int) -> _Rounds[np.ndarray]:
        """Each circuit's own rows through it."""
        angles, reflects = brick_angles(compiled)
        shares = shares.copy()
        shares[reflects, :, 0] *= -1
        measurement = self._measurement(angles, shares, shots)
        outputs = measurement.decode((yield measurement))
        self._cut.settings.acceptance.append(measurement.acceptance)
        return outputs

    def _sweep(
        self, amplitudes: np.ndarray, compiled: np.ndarray, stages: list[list[int]]
    ) -> _Rounds[dict[int, np.ndarray]]:
        """Send rows through the stages, in place; return what went into each piece."""
        cut = self._cut
        shares: dict[int, np.ndarray] = {}
        for stage in stages:
            inputs = np.array([cut.gathered(amplitudes, index) for index in stage])
            shares.update(zip(stage, inputs, strict=True))
            outputs = yield from self._round(compiled[stage], inputs, cut.settings.row_shots)
            for index, share in zip(stage, outputs, strict=True):
                cut.scatter(amplitudes, index, share)
        return shares

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the outputs, shape (rows, outputs)."""
        cut = self._cut
        directions = Directions(inputs)

        def rounds() -> _Rounds[np.ndarray]:
            amplitudes = cut.widened(directions.units)
            yield from self._sweep(amplitudes, cut.at(weights), cut.stages)
            return directions.to_rows(amplitudes[:, : cut.layout.out_features])

        return _as_task(rounds(), self._planned_sweep(cut.stages, len(directions.units)))

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task[Gradients]:
        """Return the task that gives the gradients by inputs and weights; zero if not wanted.

        The cotangents run backwards through the transposed pieces. For the weights, the inputs run
        forwards once more, and then through each piece at its shifted angles.
        """
        cut = self._cut
        live = cotangents.any(axis=1)
        rows = int(live.sum())
        shifts = PieceShifts(cut, weights) if wanted[1] and len(weights) else None
        shots = cut.settings.probe_shots(len(weights))

        def rounds() -> _Rounds[Gradients]:
            compiled = cut.at(weights)
            backwards = cut.widened(cotangents[live])
            after = yield from self._sweep(backwards, compiled.mT, cut.stages[::-1])
            by_input = np.zeros_like(inputs)
            by_input[live] = backwards[:, : inputs.shape[1]]
            if not shifts:
                return by_input, np.zeros_like(weights)
            before = yield from self._sweep(cut.widened(inputs[live]), compiled, cut.stages)
            shares = np.array([before[index] for index in shifts.owners])
            shifted = yield from self._round(shifts.compiled(), shares, shots)
            pairs = zip(shifts.owners, shifted, strict=True)
            losses = [np.vdot(after[index], outputs) for index, outputs in pairs]
            return by_input, shifts.gradient(losses)

        planned = self._planned_sweep(cut.stages[::-1], rows)
        if shifts:
            planned += self._planned_sweep(cut.stages, rows)
            planned.append(self._planned(len(shifts.owners), rows, shots))
        return _as_task(rounds(), planned)
