"""Rewrites that shorten a list of Pauli rotations, or order it for the kernels."""

from collections.abc import Sequence

from .pauli import PauliString, Span
from .pauli_program import Rotation
from .tape import Op, TapeBuilder

# How many rotations back a merge looks, which keeps compilation linear in the depth.
_MERGE_WINDOW = 64


def observed(rotations: Sequence[Rotation], read: Sequence[PauliString]) -> list[Rotation]:
    """Drop the rotations that commute with all that follows, the strings ``read`` included."""
    paulis = [*read, *(rotation.pauli for rotation in rotations)]
    width = max((pauli.x.bit_length() for pauli in paulis), default=0)
    span = Span()
    later = [pauli for pauli in read if span.add(pauli.x | pauli.z << width)]
    kept = []
    for rotation in reversed(rotations):
        pauli = rotation.pauli
        if not all(map(pauli.commutes, reversed(later))):
            kept.append(rotation)
            if span.add(pauli.x | pauli.z << width):
                later.append(pauli)
    return kept[::-1]


def merged(rotations: Sequence[Rotation], tape: TapeBuilder) -> list[Rotation]:
    """Add up rotations about one string when all between them commutes with it."""
    result: list[Rotation] = []
    for pauli, node, scale in rotations:
        for index in range(len(result) - 1, max(len(result) - _MERGE_WINDOW, 0) - 1, -1):
            earlier = result[index]
            if earlier.pauli[:2] == pauli[:2]:
                scale *= pauli.sign * earlier.pauli.sign
                parts = tape.scaled(earlier.node, earlier.scale), tape.scaled(node, scale)
                pauli, node, scale = earlier.pauli, tape.node(Op.ADD, *parts), 1.0
                result[index] = Rotation(pauli, node, scale)
                break
            if not pauli.commutes(earlier.pauli):
                result.append(Rotation(pauli, node, scale))
                break
        else:
            result.append(Rotation(pauli, node, scale))
    return result


def diagonals_together(rotations: Sequence[Rotation]) -> list[Rotation]:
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
