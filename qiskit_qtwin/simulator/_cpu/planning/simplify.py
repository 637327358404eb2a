"""Rewrites that shorten a list of Pauli rotations, or order it for the kernels."""

from collections.abc import Sequence
from itertools import groupby

from ..tape import Op, TapeBuilder
from .pauli_program import Rotation
from .pauli_strings import PauliString, Span

# How many rotations back a merge looks, which keeps compilation linear in the depth.
_MERGE_WINDOW = 64
# The same for the layers that a rotation may move back through.
_LAYER_WINDOW = 12
# The kinds of rotation: G real, G imaginary, and diagonal. Only those of a kind share a pass.
_REAL, _IMAGINARY, _DIAGONAL = _KINDS = range(3)
# About how many of each kind a pass takes.
_PER_PASS = {_REAL: 2, _IMAGINARY: 2, _DIAGONAL: 5}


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
            if earlier.pauli.x == pauli.x and earlier.pauli.z == pauli.z:
                scale *= pauli.sign * earlier.pauli.sign
                first = tape.scaled(earlier.node, earlier.scale)
                total = tape.node(Op.ADD, first, tape.scaled(node, scale))
                result[index] = Rotation(earlier.pauli, total, scale=1.0)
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


def scheduled(rotations: Sequence[Rotation]) -> list[Rotation]:
    """Return the cheaper of two orders that commutation allows.

    Layers make the fewest passes, but may bring in qubits sooner than the circuit's own order.
    """
    return min(diagonals_together(rotations), _in_layers(rotations), key=_cost)


def _kind(pauli: PauliString) -> int:
    if not pauli.x:
        return _DIAGONAL
    return _REAL if (pauli.x & pauli.z).bit_count() & 1 else _IMAGINARY


def _in_layers(rotations: Sequence[Rotation]) -> list[Rotation]:
    """Move each rotation back to the earliest layer of its kind; the kinds take turns."""
    layers: list[list[Rotation]] = []
    # To commute with a layer's generators is to commute with all of it.
    generators: list[list[PauliString]] = []
    spans: list[Span] = []
    width = max((rotation.pauli.x.bit_length() for rotation in rotations), default=0)
    for rotation in rotations:
        pauli = rotation.pauli
        index = max(len(layers) - 1, 0)
        earliest = max(index - _LAYER_WINDOW, 0)
        while index > earliest and all(map(pauli.commutes, generators[index])):
            index -= 1
        index += (_kind(pauli) - index) % len(_KINDS)
        while len(layers) <= index:
            layers.append([])
            generators.append([])
            spans.append(Span())
        layers[index].append(rotation)
        if spans[index].add(pauli.x | pauli.z << width):
            generators[index].append(pauli)
    return [rotation for layer in layers for rotation in layer]


def _cost(rotations: Sequence[Rotation]) -> int:
    """About how many amplitudes the passes go through."""
    span = Span()
    cost = 0
    for kind, run in groupby((rotation.pauli for rotation in rotations), _kind):
        for place, pauli in enumerate(run):
            span.add(pauli.x)
            if place % _PER_PASS[kind] == 0:
                cost += 1 << len(span.basis)
    return cost
