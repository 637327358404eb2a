"""The quantum Fisher matrix of a circuit's state."""

import torch
from torch import Tensor

from ...simulator._cpu.planning.packing import pack_state
from ...simulator._cpu.planning.pauli_strings import CliffordFrame
from ...simulator.in_torch.statevector import rotated_state
from ...simulator.program import Program
from ..engines.autograd import output_dtype

# The amplitudes of the derivatives that are computed together.
_AMPLITUDES_AT_ONCE = 1 << 22


def quantum_fisher_matrix(program: Program, inputs: Tensor, weight: Tensor) -> Tensor:
    """Return the matrix by the weights for each row of inputs, shape (…, weights, weights)."""
    dtype = output_dtype(inputs, weight)
    rows = inputs.detach().reshape(inputs.shape[:-1].numel(), inputs.shape[-1])
    rows = rows.to(torch.promote_types(dtype, torch.float32))
    weight = weight.detach().to(rows)
    shape = (*inputs.shape[:-1], len(weight), len(weight))
    if not (len(rows) and len(weight)):
        return rows.new_zeros(shape, dtype=dtype)
    # Neither the final Clifford nor the global phase changes the matrix.
    loaded = [qubit for load in program.loads for qubit in load.qubits]
    packed = pack_state(program.rotations, program.tape, loaded, CliffordFrame(0), phase=0.0)

    def state_twice(weight: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        state = rotated_state(packed, program.loads, rows, weight)
        return torch.view_as_real(state), state

    matrices = []
    for batch in rows.split(max((_AMPLITUDES_AT_ONCE >> packed.num_qubits) // len(weight), 1)):
        parts, state = torch.func.jacfwd(state_twice, has_aux=True)(weight, batch)
        derivatives = torch.complex(parts[..., 0, :], parts[..., 1, :])
        state = state[..., None]
        across = derivatives - state @ (state.mH @ derivatives)
        matrices.append(4 * (across.mH @ across).real)
    return torch.cat(matrices).reshape(shape).to(dtype)
