"""Noisy programs in plain torch, as ``in_torch.statevector`` does for ideal ones."""

import torch
from torch import Tensor

from ..noisy.channels import FIXED, Block
from ..noisy.density import NoisyProgram
from .statevector import ones_for_rows, tape_values


def _transfer_matrix(block: Block, values: list[Tensor], like: Tensor) -> Tensor:
    """Return shape (…, high after, low after, high before, low before)."""
    matrix = torch.eye(16, dtype=like.dtype, device=like.device)
    for factor in block.factors:
        terms = like.new_tensor(factor.terms)
        if factor.node == FIXED:
            matrix = terms[0] @ matrix
        else:
            angle = values[factor.node][..., None, None]
            matrix = (terms[0] + angle.cos() * terms[1] + angle.sin() * terms[2]) @ matrix
    sizes = block.sizes_after[::-1] + block.sizes_before[::-1]
    return matrix.unflatten(-1, (4, 4)).unflatten(-3, (4, 4))[..., *map(slice, sizes)]


def run_noisy_program(program: NoisyProgram, inputs: Tensor, weight: Tensor) -> Tensor:
    """Return what ``density.NoisySimulation`` does, for inputs (…, inputs)."""
    values = tape_values(program.tape, inputs, weight)
    state = ones_for_rows(inputs, weight)[..., 0]
    # The state has a trailing axis for each qubit so far; einsum knows them by these numbers.
    labels: dict[int, int] = {}
    axes: list[int] = []
    for block in program.blocks:
        for qubit in block.qubits:
            if qubit not in labels:
                labels[qubit] = 2 + len(labels)
                axes.append(labels[qubit])
                state = state[..., None]
        low, high = (labels[qubit] for qubit in block.qubits)
        written = [{high: 0, low: 1}.get(axis, axis) for axis in axes]
        matrix = _transfer_matrix(block, values, inputs)
        state = torch.einsum(matrix, [..., 0, 1, high, low], state, [..., *axes], [..., *written])
    outcome = [labels[qubit] for qubit in reversed(program.measured)]
    probabilities = torch.einsum(state, [..., *axes], [..., *outcome]).flatten(-len(outcome))
    return (
        probabilities
        if program.decoder is None
        else probabilities @ inputs.new_tensor(program.decoder)
    )
