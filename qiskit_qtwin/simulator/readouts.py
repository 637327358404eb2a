"""What is read from a program's final state, and the two packed for the kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from ._cpu.planning.packing import pack_expectations, pack_probabilities, pack_state
from ._cpu.planning.pauli_program import PauliProgram, Term
from ._cpu.planning.stages import Stage, plan_stages
from .errors import check_width
from .program import Program


@dataclass(frozen=True)
class Expectations:
    """One output for each of ``observables``, which are Hermitian and as wide as the circuit."""

    observables: Sequence[SparsePauliOp]

    def terms(self, program: Program) -> list[Term]:
        """Return the observables' Pauli strings, as seen from before the final Clifford."""
        return [
            Term(program.clifford.image(axes, qubits), float(np.real(coefficient)), output)
            for output, observable in enumerate(self.observables)
            for axes, qubits, coefficient in observable.to_sparse_list()
        ]


@dataclass(frozen=True)
class Probabilities:
    """The probabilities of the outcomes of measuring some qubits.

    Attributes:
        qubits: Bit j of an outcome is the value of ``qubits[j]``.
        num_outputs: The number of probabilities.
        output_index: Maps an array of outcomes to the outputs that they count towards. By
            default each outcome is its own output.
    """

    qubits: Sequence[int]
    num_outputs: int
    output_index: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True)
class State:
    """All amplitudes in Qiskit's order, each as its real part followed by its imaginary part."""


Readout: TypeAlias = Expectations | Probabilities | State


@dataclass(frozen=True)
class Executable:
    """A program and what to read from it. Making one is cheap, whatever its width."""

    program: Program
    readout: Readout
    _stages: dict[tuple[int, int], list[Stage]] = field(
        default_factory=dict, init=False, repr=False
    )

    def stages(self, chunk_bits: int, block_bits: int) -> list[Stage]:
        """Return the packed program cut up for a large state; see ``plan_stages``."""
        key = chunk_bits, block_bits
        if key not in self._stages:
            loaded_bits = sum(len(load.qubits) for load in self.program.loads)
            self._stages[key] = plan_stages(self.packed, loaded_bits, chunk_bits, block_bits)
        return self._stages[key]

    @cached_property
    def packed(self) -> PauliProgram:
        """The arrays that the CPU kernels run.

        Raises:
            TooWideError: If the state or the outputs are too large.
        """
        program = self.program
        readout = self.readout
        loaded = [qubit for load in program.loads for qubit in load.qubits]
        if isinstance(readout, Expectations):
            terms = readout.terms(program)
            num_outputs = len(readout.observables)
            return pack_expectations(program.rotations, program.tape, loaded, terms, num_outputs)
        if isinstance(readout, State):
            check_width(program.num_qubits)
            rotations = program.rotations + program.phase_rotations
            return pack_state(rotations, program.tape, loaded, program.clifford, program.phase)
        check_width(len(readout.qubits))
        return pack_probabilities(
            program.rotations,
            program.tape,
            loaded,
            measured=[program.clifford.image("Z", [qubit]) for qubit in readout.qubits],
            num_outputs=readout.num_outputs,
            output_index=readout.output_index,
        )
