"""A list of Pauli rotations on |0…0⟩ and its observables, simplified and packed for the kernel."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .pauli import PauliString, Span
from .tape import Op, TapeBuilder

MAX_QUBITS = 28
"""A gradient at this size holds two states of 4 GiB each in double precision."""

X, Z, LEVEL, NODE, START, END = range(6)
OUTPUT = 2
_MERGE_WINDOW = 64


class Rotation(NamedTuple):
    """exp(−iθP/2), where θ is ``scale`` times a node of the tape."""

    pauli: PauliString
    node: int
    scale: float


class Term(NamedTuple):
    """One Pauli string of the observable number ``output``."""

    pauli: PauliString
    coefficient: float
    output: int


class PauliProgram(NamedTuple):
    """What the kernel runs. Masks are in a basis where qubits join in the order of first use."""

    num_qubits: int
    num_outputs: int
    rotations: np.ndarray
    """Rows of (X, Z, LEVEL, NODE, START, END): the masks, the qubits in use so far, the angle's
    node, and the bounds of the run of diagonal rotations that holds this one."""
    scales: np.ndarray
    terms: np.ndarray
    """Rows of (X, Z, OUTPUT), the diagonal ones last."""
    coefficients: np.ndarray
    nodes: np.ndarray
    """With ``constants``, the tape; numba's parallel loops take no nested tuples."""
    constants: np.ndarray


def _observed(rotations: Sequence[Rotation], terms: Sequence[Term]) -> list[Rotation]:
    """Drop the rotations that commute with all that comes after them, observables included."""
    paulis = [item.pauli for items in (rotations, terms) for item in items]
    width = max((pauli.x.bit_length() for pauli in paulis), default=0)
    span = Span()
    later = [term.pauli for term in terms if span.add(term.pauli.x | term.pauli.z << width)]
    kept = []
    for rotation in reversed(rotations):
        pauli = rotation.pauli
        if not all(map(pauli.commutes, reversed(later))):
            kept.append(rotation)
            if span.add(pauli.x | pauli.z << width):
                later.append(pauli)
    return kept[::-1]


def _merged(rotations: Sequence[Rotation], tape: TapeBuilder) -> list[Rotation]:
    """Add up rotations about one string when all between them commutes with it."""
    merged: list[Rotation] = []
    for pauli, node, scale in rotations:
        for index in range(len(merged) - 1, max(len(merged) - _MERGE_WINDOW, 0) - 1, -1):
            earlier = merged[index]
            if earlier.pauli[:2] == pauli[:2]:
                scale *= pauli.sign * earlier.pauli.sign
                parts = tape.scaled(earlier.node, earlier.scale), tape.scaled(node, scale)
                pauli, node, scale = earlier.pauli, tape.node(Op.ADD, *parts), 1.0
                merged[index] = Rotation(pauli, node, scale)
                break
            if not pauli.commutes(earlier.pauli):
                merged.append(Rotation(pauli, node, scale))
                break
        else:
            merged.append(Rotation(pauli, node, scale))
    return merged


def _diagonals_together(rotations: Sequence[Rotation]) -> list[Rotation]:
    """Hold diagonal rotations back for as long as they commute, so that they form long runs."""
    ordered: list[Rotation] = []
    held: list[Rotation] = []
    for rotation in rotations:
        if not rotation.pauli.x:
            held.append(rotation)
            continue
        if not all(rotation.pauli.commutes(other.pauli) for other in held):
            ordered += held
            held = []
        ordered.append(rotation)
    return ordered + held


def build_program(
    rotations: Sequence[Rotation], terms: Sequence[Term], num_outputs: int, tape: TapeBuilder
) -> PauliProgram:
    """Simplify and pack a circuit of Pauli rotations.

    The state stays within the span of the x masks met so far. In a basis made of those masks it
    is a prefix of the array, so early rotations are cheap and idle qubits cost nothing.

    Raises:
        ValueError: If the state spans more than ``MAX_QUBITS`` qubits.
    """
    span = Span()
    rows: list[list[int]] = []
    scales = []
    for pauli, node, scale in _diagonals_together(_merged(_observed(rotations, terms), tape)):
        span.add(pauli.x)
        if len(span.basis) > MAX_QUBITS:
            raise ValueError(
                f"Too many qubits: the observables depend on more than {MAX_QUBITS} qubits, "
                "which is the limit of exact simulation."
            )
        x, z = span.coordinates(pauli.x) or 0, span.parities(pauli.z)
        if x or z:  # Otherwise it is a global phase.
            rows.append([x, z, len(span.basis), node])
            scales.append(pauli.sign * scale / 2)

    start = 0
    for _, group in groupby(rows, key=lambda row: row[X] == 0):
        run = list(group)
        for row in run:
            row += [start, start + len(run)]
        start += len(run)

    # A string that leads out of the span has no overlap with the state.
    inside = [term for term in terms if span.coordinates(term.pauli.x) is not None]
    inside.sort(key=lambda term: not term.pauli.x)
    masks = [(span.coordinates(p.x), span.parities(p.z), output) for p, _, output in inside]
    return PauliProgram(
        num_qubits=len(span.basis),
        num_outputs=num_outputs,
        rotations=np.array(rows, dtype=np.int64).reshape(-1, 6),
        scales=np.array(scales, dtype=np.float64),
        terms=np.array(masks, dtype=np.int64).reshape(-1, 3),
        coefficients=np.array([t.coefficient * t.pauli.sign for t in inside], dtype=np.float64),
        **tape.build()._asdict(),
    )
