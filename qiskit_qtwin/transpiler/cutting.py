"""Cutting a wide layer of reconfigurable beam splitter (RBS) gates into pieces of a few qubits.

With one excitation, a gate changes only the amplitudes of its own two qubits. So the gates on a
few qubits can run as a circuit of their own, on just those amplitudes, and a cut costs none of the
sampling overhead that cutting a general circuit does.
"""

import operator
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..linalg import Layout

MAX_CUT_GATES = 1 << 21
"""A pyramid of width 2,048. Measuring it once would take hours of QPU time."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Some gates of a layer, on a few of its qubits.

    Attributes:
        qubits: The layer's qubits that the piece acts on, in rising order.
        layout: The gates, square, with qubit j standing for ``qubits[j]``.
        gates: Each gate's index in the layer, so that ``angles[gates]`` are the piece's angles.
        stage: One more than the latest stage that the piece takes amplitudes from. The pieces of
            one stage share no qubit, and can run side by side.
    """

    qubits: np.ndarray
    layout: Layout
    gates: np.ndarray
    stage: int


def cut_layout(layout: Layout, max_qubits: int = 8) -> tuple[Piece, ...]:
    """Cut a layer's gates into pieces that each act on a few qubits.

    Every gate lands in one piece. To apply the layer to a vector, pad it with zeros to
    ``layout.num_qubits``, let each piece in turn act on the entries ``piece.qubits``, and keep the
    first ``layout.out_features``. This holds at Hamming weight 1 only.

    Args:
        layout: Any layout: named or custom, square or not, with or without a reflection.
        max_qubits: The most qubits of a piece. A piece of a pyramid or a brick holds about
            ``max_qubits**2 / 4`` gates.

    Returns:
        The pieces, stage by stage.

    Raises:
        ValueError: If ``max_qubits`` is below 2, or the layout has over 2,097,152 gates.

    Examples:
        >>> pieces = cut_layout(Layout.of("butterfly", 8), max_qubits=4)
        >>> max(len(piece.qubits) for piece in pieces), sum(len(piece.gates) for piece in pieces)
        (4, 12)
    """
    if operator.index(max_qubits) < 2:
        raise ValueError(f"A piece needs at least 2 qubits, got {max_qubits}.")
    if layout.num_gates > MAX_CUT_GATES:
        raise ValueError(
            f"A layout of {layout.num_gates:,} gates is too large to cut; "
            f"the limit is {MAX_CUT_GATES:,}."
        )
    return _cut(layout, int(max_qubits))


@lru_cache(maxsize=32)
def _cut(layout: Layout, max_qubits: int) -> tuple[Piece, ...]:
    pieces = []
    next_stage = np.zeros(layout.num_qubits, int)
    reflection_is_due = layout.reflect
    for group in _Frontier(layout).groups(max_qubits):
        gates = np.sort(group)
        qubits, pairs = np.unique(layout.pairs[gates], return_inverse=True)
        # The Z on qubit 0 commutes with every gate before the first on that qubit.
        reflect = reflection_is_due and bool(qubits[0] == 0)
        reflection_is_due = reflection_is_due and not reflect
        stage = int(next_stage[qubits].max())
        next_stage[qubits] = stage + 1
        own = _small_layout(tuple(pairs.ravel().tolist()), reflect)
        pieces.append(Piece(qubits=qubits, layout=own, gates=gates, stage=stage))
    if reflection_is_due:
        no_gates = np.empty(0, int)
        only_z = Layout(1, 1, no_gates, reflect=True)
        pieces.append(Piece(qubits=np.zeros(1, int), layout=only_z, gates=no_gates, stage=0))
    for piece in pieces:  # They are cached, and so shared among callers.
        piece.qubits.flags.writeable = piece.gates.flags.writeable = False
    return tuple(sorted(pieces, key=lambda piece: piece.stage))


@lru_cache(maxsize=256)
def _small_layout(ends: tuple[int, ...], reflect: bool) -> Layout:
    width = max(ends) + 1
    return Layout(width, width, np.reshape(ends, (-1, 2)), reflect=reflect)


@dataclass
class _Group:
    """A piece while it grows. ``reached`` counts the gates taken so far on each of its qubits."""

    reached: dict[int, int]
    gates: list[int]


class _Frontier:
    """The border between the gates that are in a piece already and those that are not."""

    def __init__(self, layout: Layout) -> None:
        self._pairs: list[list[int]] = layout.pairs.tolist()
        self._wires: list[list[int]] = [[] for _ in range(layout.num_qubits)]
        for gate, pair in enumerate(self._pairs):
            for qubit in pair:
                self._wires[qubit].append(gate)
        self._end = layout.num_gates
        for wire in self._wires:
            wire.append(self._end)
        self._reached = [0] * layout.num_qubits
        self._taken = [False] * (layout.num_gates + 1)
        self._earliest = 0

    def groups(self, max_qubits: int) -> list[list[int]]:
        """Grow each group by the qubits that bring the most gates apiece, until it is full."""
        groups = []
        while self._earliest < self._end:
            group = _Group(reached={}, gates=[])
            while larger := self._grown(group, max_qubits):
                group = larger
                for qubit, count in group.reached.items():
                    self._reached[qubit] = count
                for gate in group.gates:
                    self._taken[gate] = True
                while self._taken[self._earliest]:
                    self._earliest += 1
            groups.append(group.gates)
        return groups

    def _grown(self, group: _Group, max_qubits: int) -> _Group | None:
        room = max_qubits - len(group.reached)
        if not room:
            return None
        waiting = sorted({self._wires[qubit][count] for qubit, count in group.reached.items()})
        # Gates that join the group come first; unrelated ones only fill the room that is left.
        for gates in (waiting, [self._earliest]):
            needs = [self._needed(gate, group, room) for gate in gates if gate < self._end]
            if options := [self._with(group, qubits) for qubits in needs if qubits]:
                return max(
                    options,
                    key=lambda option: (
                        (len(option.gates) - len(group.gates))
                        / (len(option.reached) - len(group.reached))
                    ),
                )
        return None

    def _needed(self, gate: int, group: _Group, room: int) -> set[int]:
        """The new qubits of a gate and of all that must run before it; none if they do not fit."""
        qubits: set[int] = set()
        seen = {gate}
        unvisited = [gate]
        while unvisited:
            later = unvisited.pop()
            for qubit in self._pairs[later]:
                if qubit not in group.reached:
                    qubits.add(qubit)
                    if len(qubits) > room:
                        return set()
                wire = self._wires[qubit]
                earlier = wire[bisect_left(wire, later) - 1]
                if earlier < later and not self._taken[earlier] and earlier not in seen:
                    seen.add(earlier)
                    unvisited.append(earlier)
        return qubits

    def _with(self, group: _Group, qubits: set[int]) -> _Group:
        """The group with more qubits, and with every gate that can then run."""
        reached = group.reached | {qubit: self._reached[qubit] for qubit in qubits}
        gates = list(group.gates)
        unvisited = list(qubits)
        while unvisited:
            qubit = unvisited.pop()
            gate = self._wires[qubit][reached[qubit]]
            if gate == self._end:
                continue
            other = sum(self._pairs[gate]) - qubit
            if other in reached and self._wires[other][reached[other]] == gate:
                gates.append(gate)
                reached[qubit] += 1
                reached[other] += 1
                unvisited += [qubit, other]
        return _Group(reached, gates)
