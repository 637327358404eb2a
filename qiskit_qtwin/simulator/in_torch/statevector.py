"""Programs run in plain torch: the readable reference for the kernels.

It is slow, but it runs on any device and has every derivative that torch has. Leading axes are only
ever broadcast, so a trace holds for any batch.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .._cpu.planning import pauli_program as columns
from .._cpu.planning.pauli_program import EXPECTATIONS, STATE, PauliProgram
from .._cpu.tape import Op, Tape
from ..program import StateLoad
from ..readouts import Executable

_FUNCTIONS: dict[int, Callable[[Tensor], Tensor]] = {
    Op.SIN: torch.sin,
    Op.COS: torch.cos,
    Op.TAN: torch.tan,
    Op.ASIN: torch.asin,
    Op.ACOS: torch.acos,
    Op.ATAN: torch.atan,
    Op.EXP: torch.exp,
    Op.LOG: torch.log,
    Op.ABS: torch.abs,
    Op.SIGN: torch.sign,
}


def tape_values(tape: Tape, inputs: Tensor, weight: Tensor) -> list[Tensor]:
    """Return each node's value: a scalar, or of shape (…) if it depends on inputs (…, inputs)."""
    leaves = {
        Op.CONSTANT: weight.new_tensor(tape.constants).unbind(),
        Op.INPUT: inputs.unbind(-1),
        Op.WEIGHT: weight.unbind(),
    }
    values: list[Tensor] = []
    for op, left, right in tape.nodes.tolist():
        if op in leaves:
            values.append(leaves[op][left])
        elif op == Op.ADD:
            values.append(values[left] + values[right])
        elif op == Op.MULTIPLY:
            values.append(values[left] * values[right])
        elif op == Op.POWER:
            values.append(values[left] ** values[right])
        else:
            values.append(_FUNCTIONS[op](values[left]))
    return values


def ones_for_rows(inputs: Tensor, weight: Tensor) -> Tensor:
    """Return ones of shape (…, 1) that autograd links to both operands, used or not."""
    return 1 + inputs[..., :0].sum(-1, keepdim=True) + weight[:0].sum()


def load_amplitudes(load: StateLoad, inputs: Tensor, weight: Tensor) -> Tensor:
    """Return the real parts of a loaded state for each row of inputs, not yet normalised."""
    ones = ones_for_rows(inputs, weight.to(inputs))
    values = torch.cat([inputs, ones * weight.to(inputs)], -1)
    positions = torch.as_tensor(load.positions, device=inputs.device)
    constants = ones * values.new_tensor(load.constants.real)
    return constants.index_copy(-1, positions, values[..., load.columns])


def _start(loads: Sequence[StateLoad], inputs: Tensor, weight: Tensor) -> Tensor:
    state = ones_for_rows(inputs, weight) + 0j
    for load in loads:
        vector = load_amplitudes(load, inputs, weight) + 1j * inputs.new_tensor(load.constants.imag)
        vector = vector * _squared_size(vector).sum(-1, keepdim=True).rsqrt()
        state = (vector[..., :, None] * state[..., None, :]).flatten(-2)
    return state


def _squared_size(amplitudes: Tensor) -> Tensor:
    # Unlike that of abs, this second derivative is right at zero.
    return amplitudes.real.square() + amplitudes.imag.square()


class _Generators:
    """Applies (Gψ)[p] = w·(−1)^(z·p)·ψ[p ⊕ x], with w = 1 if x·z is odd and −i otherwise.

    G² = −1, so a rotation is exp(φG) = cos φ + G sin φ, and iG is a Pauli string.
    """

    def __init__(self, num_qubits: int, like: Tensor) -> None:
        self._indices = torch.arange(1 << num_qubits, device=like.device)
        self._signs = like.new_ones(1)
        for _ in range(num_qubits):
            self._signs = torch.cat([self._signs, -self._signs])

    def apply(self, state: Tensor, x: int, z: int, size: int) -> Tensor:
        indices = self._indices[:size]
        factors = self._signs.index_select(0, indices & z) * (1 if (x & z).bit_count() % 2 else -1j)
        return factors * (state.index_select(-1, indices ^ x) if x else state)


def rotated_state(
    program: PauliProgram, loads: Sequence[StateLoad], inputs: Tensor, weight: Tensor
) -> Tensor:
    """Return the complex state before the final Clifford, shape (…, 2ⁿ), in the program's basis."""
    values = tape_values(Tape(program.nodes, program.constants), inputs, weight)
    generators = _Generators(program.num_qubits, inputs)
    state = _start(loads, inputs, weight)
    size = 1 << sum(len(load.qubits) for load in loads)
    steps = program.rotations[:, [columns.X, columns.Z, columns.LEVEL, columns.NODE]]
    for (x, z, level, node), scale in zip(steps.tolist(), program.scales.tolist(), strict=True):
        if size < 1 << level:  # A qubit joins in |0⟩.
            state = pad(state, (0, (1 << level) - size))
            size = 1 << level
        angle = scale * values[node][..., None]
        state = angle.cos() * state + angle.sin() * generators.apply(state, x, z, size)
    return state


def run_program(executable: Executable, inputs: Tensor, weight: Tensor) -> Tensor:
    """Return what ``statevector.Simulation`` does, for inputs (…, inputs) and weights like them.

    Returns:
        Real, of shape (…, outputs).
    """
    program = executable.packed
    state = rotated_state(program, executable.program.loads, inputs, weight)
    zeros = torch.zeros_like(ones_for_rows(inputs, weight))
    if program.readout == EXPECTATIONS:
        generators = _Generators(program.num_qubits, inputs)
        sums = [state.real[..., :0].sum(-1)] * program.num_outputs
        terms = zip(program.terms.tolist(), program.coefficients.tolist(), strict=True)
        for (x, z, output), coefficient in terms:
            image = 1j * generators.apply(state, x, z, 1 << program.num_qubits)
            sums[output] = sums[output] + coefficient * (state.conj() * image).real.sum(-1)
        return torch.stack(sums, -1)
    outcomes, quarter_turns = _final_clifford(program)
    if program.readout == STATE:
        factors = state.new_tensor(program.coefficients.view(complex)[quarter_turns])
        parts = torch.view_as_real(factors * state).flatten(-2)
        places = np.add.outer(2 * outcomes, [0, 1]).ravel()
    else:
        parts = _squared_size(state)
        places = program.labels[outcomes] if len(program.labels) else outcomes
    outputs = pad(zeros, (0, program.num_outputs - 1))
    return outputs.index_add(-1, torch.as_tensor(places, device=inputs.device), parts)


def _final_clifford(program: PauliProgram) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcome that each amplitude goes to, and the power of i that it gains."""
    low, high = np.split(program.places, [1 << program.num_qubits // 2])
    shared = np.arange(len(low)) & high[:, None, columns.Z]
    parities = reduce(np.bitwise_xor, (shared >> bit for bit in range(len(low).bit_length()))) & 1
    turns = low[:, columns.PHASE] + high[:, None, columns.PHASE] + 2 * parities
    outcomes = low[:, columns.OUTCOME] ^ high[:, None, columns.OUTCOME]
    return outcomes.ravel(), turns.ravel() % 4
