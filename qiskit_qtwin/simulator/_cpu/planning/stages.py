"""A program cut into stages, each of which runs on blocks of the state that fit in the cache.

A rotation mixes amplitudes whose indices differ by its x mask. If the masks of a stage span k
dimensions, the state falls into independent blocks of 2ᵏ amplitudes, the cosets of that span. Each
block sees the same small program, but for the signs that its base index gives the z masks.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .packing import mark_runs
from .pauli_program import LEVEL, PauliProgram, Rotation, X, Z
from .pauli_strings import PauliString, Span
from .simplify import diagonals_together

# A stage stops looking ahead after this many strings in a row that it cannot take.
_PATIENCE = 256


class Stage(NamedTuple):
    """Some rotations, or some terms of the observables, in the coordinates of one block."""

    program: PauliProgram
    z_masks: np.ndarray
    """The z mask in the whole state of each rotation, or else of each term."""
    chunks: np.ndarray
    """The index, relative to the block's base, at which each of its contiguous chunks starts."""
    bases: np.ndarray
    """The base index of each block that may hold something."""


def plan_stages(
    program: PauliProgram, loaded_bits: int, chunk_bits: int, block_bits: int
) -> list[Stage]:
    """Return the stages of rotations in order, followed by the stages of terms.

    Args:
        program: It has at least ``block_bits`` qubits.
        loaded_bits: The start fills the first 2^loaded_bits amplitudes.
        chunk_bits: So many of the lowest bits of the index are in every block.
        block_bits: The most bits of a block.
    """
    stages = []
    level = max(loaded_bits, chunk_bits)
    paulis = [PauliString(x, z) for x, z in program.rotations[:, [X, Z]].tolist()]
    for taken, span in _groups(paulis, chunk_bits, block_bits, keep_order=True):
        ordered = diagonals_together([Rotation(paulis[index], index, 1.0) for index in taken])
        taken = [rotation.node for rotation in ordered]
        rotations = _in_basis(program.rotations[taken], span)
        rotations[:, LEVEL] = len(span.basis)
        mark_runs(rotations)
        part = program._replace(
            rotations=rotations,
            scales=program.scales[taken],
            terms=program.terms[:0],
            coefficients=program.coefficients[:0],
        )
        level = max(level, max(span.basis).bit_length())
        stages.append(_stage(part, program.rotations[taken, Z], span, chunk_bits, level))
    paulis = [PauliString(x, z) for x, z in program.terms[:, [X, Z]].tolist()]
    for taken, span in _groups(paulis, chunk_bits, block_bits, keep_order=False):
        part = program._replace(
            rotations=program.rotations[:0],
            scales=program.scales[:0],
            terms=_in_basis(program.terms[taken], span),
            coefficients=program.coefficients[taken],
        )
        stages.append(_stage(part, program.terms[taken, Z], span, chunk_bits, program.num_qubits))
    return stages


def _groups(
    paulis: Sequence[PauliString], chunk_bits: int, block_bits: int, keep_order: bool
) -> Iterator[tuple[list[int], Span]]:
    """Gather strings greedily. With ``keep_order``, none overtakes one it anticommutes with."""
    waiting = list(range(len(paulis)))
    while waiting:
        span = Span()
        for bit in range(chunk_bits):
            span.add(1 << bit)
        taken: list[int] = []
        left: list[int] = []
        barrier = Span()
        generators: list[PauliString] = []  # To commute with these is to commute with all left.
        refusals = 0
        for index in waiting:
            pauli = paulis[index]
            high = pauli.x >> chunk_bits << chunk_bits
            looking = refusals < _PATIENCE
            if (
                looking
                and (len(span.basis) < block_bits or span.coordinates(high) is not None)
                and all(map(pauli.commutes, generators))
            ):
                span.add(high)
                taken.append(index)
                refusals = 0
                continue
            left.append(index)
            refusals += 1
            if looking and keep_order and barrier.add(pauli.x << 64 | pauli.z):
                generators.append(pauli)
        # A small block would spend its time on the tables of its diagonal passes.
        bit = chunk_bits
        while len(span.basis) < block_bits:
            span.add(1 << bit)
            bit += 1
        yield taken, span
        waiting = left


def _in_basis(rows: np.ndarray, span: Span) -> np.ndarray:
    rows[:, X] = [span.coordinates(x) for x in rows[:, X].tolist()]
    rows[:, Z] = [span.parities(z) for z in rows[:, Z].tolist()]
    return rows


def _stage(
    part: PauliProgram, z_masks: np.ndarray, span: Span, chunk_bits: int, level: int
) -> Stage:
    """Finish a stage that covers the first 2^level amplitudes; this uses up ``span``."""
    part = part._replace(num_qubits=len(span.basis))
    chunks = _all_sums(span.basis[chunk_bits:])
    bases = _all_sums([1 << bit for bit in range(level) if span.add(1 << bit)])
    return Stage(part, np.ascontiguousarray(z_masks), chunks, bases)


def _all_sums(masks: Sequence[int]) -> np.ndarray:
    sums = np.zeros(1, np.int64)
    for mask in masks:
        sums = np.concatenate([sums, sums ^ mask])
    return sums
