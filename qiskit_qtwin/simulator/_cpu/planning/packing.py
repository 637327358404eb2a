"""Rotations and a readout, simplified and packed into the kernels' arrays."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np

from ...errors import check_width
from ..tape import Tape, TapeBuilder, pruned
from .pauli_program import (
    END,
    EXPECTATIONS,
    NODE,
    OUTCOME,
    PHASE,
    PROBABILITIES,
    START,
    STATE,
    SUMMED_PROBABILITIES,
    PauliProgram,
    Rotation,
    Term,
    X,
    Z,
)
from .pauli_strings import CliffordFrame, PauliString, Span
from .simplify import merged, observed, scheduled


def pack_expectations(
    rotations: Sequence[Rotation],
    tape: Tape,
    loaded: Sequence[int],
    terms: Sequence[Term],
    num_outputs: int,
) -> PauliProgram:
    """Pack a program whose outputs are the sums of ``terms``; ``loaded`` lists loaded qubits."""
    program, span = _pack(observed(rotations, [term.pauli for term in terms]), tape, loaded)
    # A string that leads out of the span has no overlap with the state.
    inside = [term for term in terms if span.coordinates(term.pauli.x) is not None]
    inside.sort(key=lambda term: not term.pauli.x)
    masks = [(span.coordinates(p.x), span.parities(p.z), output) for p, _, output in inside]
    return program._replace(
        num_outputs=num_outputs,
        terms=np.array(masks, dtype=np.int64).reshape(-1, 3),
        coefficients=np.array([t.coefficient * t.pauli.sign for t in inside], dtype=np.float64),
    )


def pack_probabilities(
    rotations: Sequence[Rotation],
    tape: Tape,
    loaded: Sequence[int],
    measured: Sequence[PauliString],
    num_outputs: int,
    output_index: Callable[[np.ndarray], np.ndarray] | None,
) -> PauliProgram:
    """Pack a program that measures the Z strings ``measured``, one for each bit of an outcome."""
    program, span = _pack(observed(rotations, measured), tape, loaded)
    steps = [_flipped_bits(measured, mask) for mask in span.basis]
    independent = Span()
    one_each = 1 << len(steps) == num_outputs and all(map(independent.add, steps))
    labels = program.labels
    if output_index is not None:
        outcomes = np.arange(1 << len(measured))
        if not np.array_equal(indices := output_index(outcomes), outcomes):
            labels = np.ascontiguousarray(indices, np.int64)
    return program._replace(
        num_outputs=num_outputs,
        readout=PROBABILITIES if one_each and not len(labels) else SUMMED_PROBABILITIES,
        places=_places(measured, steps, [PauliString()] * len(steps)),
        labels=labels,
    )


def pack_state(
    rotations: Sequence[Rotation],
    tape: Tape,
    loaded: Sequence[int],
    clifford: CliffordFrame,
    phase: float,
) -> PauliProgram:
    """Pack a program whose outputs are the amplitudes after ``clifford``, times exp(i·phase).

    With C|0⟩ = ω|c⟩, the amplitude ⟨c ⊕ d|C|ψ⟩ is ω⟨0|C†XᵈC|ψ⟩. The Pauli string C†XᵈC picks one
    amplitude of ψ and gives it a power of i.
    """
    program, span = _pack(rotations, tape, loaded, keep_phases=True)
    qubits = range(clifford.num_qubits)
    measured = [clifford.image("Z", [qubit]) for qubit in qubits]
    steps = [_flipped_bits(measured, mask) for mask in span.basis]
    strings = []
    for bit, step in enumerate(steps):
        flipped = [qubit for qubit in qubits if step >> qubit & 1]
        string = clifford.image("X" * len(flipped), flipped)
        strings.append(PauliString(1 << bit, span.parities(string.z), string.phase))
    factors = np.exp(1j * phase) * np.roll([1, 1j, -1, -1j], -clifford.quarter_turns)
    return program._replace(
        num_outputs=2 << clifford.num_qubits,
        readout=STATE,
        coefficients=factors.view(np.float64),
        places=_places(measured, steps, strings),
    )


def _pack(
    rotations: Sequence[Rotation], tape: Tape, loaded: Sequence[int], keep_phases: bool = False
) -> tuple[PauliProgram, Span]:
    """Return a program with no outputs yet, and the basis that its masks are written in.

    The state stays within the span of the x masks met so far. In a basis made of those masks it
    is a prefix of the array, so early rotations are cheap and idle qubits cost nothing.
    """
    builder = TapeBuilder(tape)
    span = Span()
    for qubit in loaded:
        span.add(1 << qubit)
    check_width(len(span.basis))
    rows = []
    scales = []
    for pauli, node, scale in scheduled(merged(rotations, builder)):
        span.add(pauli.x)
        check_width(len(span.basis))
        x = span.coordinates(pauli.x)
        z = span.parities(pauli.z)
        if x or z or keep_phases:
            rows.append([x, z, len(span.basis), node, 0, 0])
            scales.append(pauli.sign * scale / 2)
    table = np.array(rows, dtype=np.int64).reshape(-1, 6)
    mark_runs(table)
    tape, table[:, NODE] = pruned(builder.build(), table[:, NODE].tolist())
    program = PauliProgram(
        num_qubits=len(span.basis),
        num_outputs=0,
        readout=EXPECTATIONS,
        rotations=table,
        scales=np.array(scales, dtype=np.float64),
        terms=np.empty((0, 3), np.int64),
        coefficients=np.empty(0),
        places=np.empty((0, 3), np.int64),
        labels=np.empty(0, np.int64),
        nodes=tape.nodes,
        constants=tape.constants,
    )
    return program, span


def mark_runs(rotations: np.ndarray) -> None:
    """Fill the columns START and END, which bound each run of diagonal rotations."""
    start = 0
    for _, run in groupby((rotations[:, X] == 0).tolist()):
        end = start + len(list(run))
        rotations[start:end, START] = start
        rotations[start:end, END] = end
        start = end


def _flipped_bits(measured: Sequence[PauliString], mask: int) -> int:
    """The bits of the outcome that change when the qubits in ``mask`` are flipped."""
    return sum(((pauli.z & mask).bit_count() & 1) << bit for bit, pauli in enumerate(measured))


def _places(
    measured: Sequence[PauliString], steps: Sequence[int], strings: Sequence[PauliString]
) -> np.ndarray:
    """Tabulate the outcome and the product of ``strings`` for each half of an amplitude's index."""
    halves = []
    middle = len(steps) // 2
    for bits in (range(middle), range(middle, len(steps))):
        table = np.zeros((1, 3), np.int64)
        for bit in bits:
            string = strings[bit]
            with_bit = table.copy()
            with_bit[:, OUTCOME] ^= steps[bit]
            with_bit[:, Z] ^= string.z
            with_bit[:, PHASE] += string.phase + 2 * (table[:, Z] >> bit & 1)
            table = np.concatenate([table, with_bit])
        halves.append(table)
    halves[0][:, OUTCOME] ^= sum(pauli.phase // 2 << bit for bit, pauli in enumerate(measured))
    return np.concatenate(halves)
