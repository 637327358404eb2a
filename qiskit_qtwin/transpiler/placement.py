"""Choosing lines of good qubits on a device."""

import heapq
import math
from collections.abc import Collection, Sequence

from qiskit.transpiler import Target

from .calibration import dead_qubits, working_errors

# How many partial lines the search keeps at each length.
_BEAM_WIDTH = 600
# What a line is charged for each free neighbour, as a share of the best line's errors. Charging
# more packs lines closer but on worse qubits, so each value is tried.
_CROWDING_CHARGES = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
# A copy is used if it expects at most this many times the errors of the best line.
_WORST_COPY = 4.0


def _expected_errors(target: Target, name: str) -> dict[tuple[int, ...], float]:
    errors = working_errors(target, name) if name in target else {}
    return {qubits: -math.log1p(-error) for qubits, error in errors.items()}


class Lines:
    """The expected number of errors on any line of a device's qubits.

    Args:
        target: The device; it must have a coupling map.
        gate_counts: The two-qubit gates between each qubit of the line and the next.
    """

    def __init__(self, target: Target, gate_counts: Sequence[int]) -> None:
        self._gate_counts = gate_counts
        self._links: list[dict[int, float]] = [{} for _ in range(target.num_qubits)]
        dead = dead_qubits(target)
        one_qubit = _expected_errors(target, "sx")
        readout = _expected_errors(target, "measure")
        self._readout = [
            math.inf if qubit in dead else readout.get((qubit,), 0.0)
            for qubit in range(target.num_qubits)
        ]
        # Lines run on CZ, CX or ECR, so a fractional gate's error says nothing of them.
        for name in sorted(set(target.operation_names) - {"rzz"}):
            for qubits, gate in _expected_errors(target, name).items():
                if len(qubits) == 2 and dead.isdisjoint(qubits):
                    a, b = qubits
                    cost = gate + 2 * (one_qubit.get((a,), 0.0) + one_qubit.get((b,), 0.0))
                    if cost < self._links[a].get(b, math.inf):
                        self._links[a][b] = self._links[b][a] = cost

    def errors(self, line: Sequence[int]) -> float:
        """Return the expected number of gate and readout errors in one shot on these qubits."""
        steps = zip(line, line[1:], self._gate_counts, strict=False)
        gates = sum(self._links[a][b] * count for a, b, count in steps)
        return gates + sum(self._readout[qubit] for qubit in line)

    def best(self, taken: Collection[int] = (), crowding: float = 0.0) -> list[int] | None:
        """Return the least noisy line off the qubits ``taken``, by a beam search, or None.

        ``crowding`` is charged for each free neighbour, which a line puts out of use.
        """
        own = {
            qubit: self._readout[qubit] + crowding * sum(other not in taken for other in links)
            for qubit, links in enumerate(self._links)
            if qubit not in taken and self._readout[qubit] < math.inf
        }
        beam: list[tuple[float, tuple[int, ...]]] = [
            (cost, (qubit,)) for qubit, cost in own.items()
        ]
        for count in self._gate_counts:
            longer = (
                (cost + count * link + own[qubit], (*line, qubit))
                for cost, line in beam
                for qubit, link in self._links[line[-1]].items()
                if qubit in own and qubit not in line
            )
            beam = heapq.nsmallest(_BEAM_WIDTH, longer)
        return list(min(beam)[1]) if beam else None

    def pack(self, most: int) -> list[list[int]]:
        """Return up to ``most`` lines with idle qubits between them, the least noisy first.

        Raises:
            ValueError: If not even one line fits.
        """
        if (first := self.best()) is None:
            raise ValueError(
                f"The device has no line of {len(self._gate_counts) + 1} working qubits."
            )
        least = self.errors(first)
        packings = []
        for crowding in _CROWDING_CHARGES if most > 1 else (0,):
            lines: list[list[int]] = []
            taken: set[int] = set()
            while len(lines) < most and (line := self.best(taken, crowding * (least or 1))):
                taken.update(line, *(self._links[qubit] for qubit in line))
                if self.errors(line) <= _WORST_COPY * least:
                    lines.append(line)
            packings.append(sorted(lines, key=self.errors))
        return min(packings, key=lambda lines: (-len(lines), sum(map(self.errors, lines))))
