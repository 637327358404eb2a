"""Exact simulation of orthogonal layers at one Hamming weight, with gradients.

On such states a reconfigurable beam splitter (RBS) gate is a set of Givens rotations.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..linalg.layout import Layout
from ..linalg.subspace import coupled_states, subspace_basis, subspace_dimension
from ._cpu.givens_kernel import cosines_and_sines, sweep, sweep_in_parallel
from ._cpu.threads import run_shares
from ._cpu.vectors.simd import VECTOR_BYTES

# A tile past this size falls out of the cache, so wider tiles no longer pay.
_TILE_BYTES = 256 << 10
# Vector rotations below which waking a thread costs more than it saves.
_WORK_PER_THREAD = 20_000
# The kernel takes its number of lanes as the length of a tuple, which numba knows when compiling.
_WIDTHS = {lanes: (0,) * lanes for lanes in (1, 4, 8, 16, 32, 64)}


class Subspace:
    """How a layout's gates act on the amplitudes of one Hamming weight.

    Attributes:
        in_features: The basis states of the input qubits; they come first in the basis.
        out_features: Those of the output qubits.
        kinds: For each gate, its row of ``coupled``. Gates on the same qubits may share one.
        coupled: The pairs of amplitudes that each kind of gate mixes, shape (kinds, pairs, 2).
        negated: The amplitudes that the layout's reflection negates.
        rotations: How many pairs of amplitudes all the gates mix.

    Raises:
        ValueError: If the weight is impossible or the subspace is too large.
    """

    def __init__(self, layout: Layout, weight: int = 1) -> None:
        self.layout = layout
        self.weight = weight
        self.in_features = subspace_dimension(layout.in_features, weight)
        self.out_features = subspace_dimension(layout.out_features, weight)
        self.dimension = max(self.in_features, self.out_features)
        if weight == 1:
            kinds = np.arange(layout.num_gates)
            coupled = layout.pairs[:, None].copy()
        else:
            distinct, kinds = np.unique(layout.pairs, axis=0, return_inverse=True)
            coupled = coupled_states(layout.num_qubits, weight, distinct)
        negated = np.empty(0, np.intp)
        if layout.reflect:
            negated = np.flatnonzero(subspace_basis(layout.num_qubits, weight)[:, 0] == 0)
        self.kinds = kinds.astype(np.int32)
        self.coupled = coupled
        self.negated = negated
        self.rotations = layout.num_gates * coupled.shape[1]

    @cached_property
    def reversed(self) -> "Subspace":
        """The gates in reverse order, from the outputs to the inputs, without the reflection."""
        layout = self.layout
        backwards = Layout(layout.out_features, layout.in_features, layout.pairs[::-1])
        return Subspace(backwards, self.weight)


class Rotation:
    """One batch run through a subspace's gates.

    Args:
        subspace: The gates.
        inputs: C-contiguous float32 or float64, a row for each sample. It sets the precision.
        angles: One for each gate, of the same dtype. The kernel trusts both shapes.
        threads: The most threads to use.
        differentiable: Whether ``gradients`` may be called.

    Attributes:
        outputs: The output amplitudes, a row for each sample.
    """

    def __init__(
        self,
        subspace: Subspace,
        inputs: np.ndarray,
        angles: np.ndarray,
        *,
        threads: int = 1,
        differentiable: bool = False,
    ) -> None:
        batch = len(inputs)
        dtype = inputs.dtype
        vector = VECTOR_BYTES // dtype.itemsize
        lanes = vector if batch > 2 else 1
        if batch > 3 * vector and 4 * VECTOR_BYTES * subspace.dimension <= _TILE_BYTES:
            lanes = 4 * vector  # Four vectors at a time share the work of fetching each gate.
        tiles = -(-batch // lanes)
        if threads > 1:
            work = (subspace.rotations + 4 * subspace.dimension) * -(-batch // vector)
            threads = max(min(threads, tiles, work // _WORK_PER_THREAD), 1)
        states = np.empty((tiles if differentiable else 0, subspace.dimension * lanes), dtype)
        self._subspace = subspace
        self._shares = threads
        self._trig = cosines_and_sines(angles)
        self._states = states
        self._width = _WIDTHS[lanes]
        self.outputs = np.empty((batch, subspace.out_features), dtype)
        # Going forward there are no gradients, and any array of their type will do.
        self._sweep(inputs, self.outputs, angle_grads=self.outputs, backward=False)

    def _sweep(
        self, given: np.ndarray, results: np.ndarray, angle_grads: np.ndarray, backward: bool
    ) -> None:
        subspace = self._subspace
        arguments = (
            subspace.kinds, subspace.coupled, subspace.negated, self._trig, self._states,
            self._width, given, results, angle_grads, backward,
        )  # fmt: skip
        run_shares(sweep, sweep_in_parallel, arguments, self._shares)

    def gradients(self, cotangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients of ``(cotangents * outputs).sum()`` by the inputs and the angles."""
        dtype = self.outputs.dtype
        by_input = np.empty((len(self.outputs), self._subspace.in_features), dtype)
        by_angle = np.zeros((self._shares, self._trig.shape[1]), dtype)
        self._sweep(np.ascontiguousarray(cotangents, dtype), by_input, by_angle, backward=True)
        return by_input, by_angle[0] if self._shares == 1 else by_angle.sum(axis=0)


def orthogonal_matrix(layout: Layout, angles: ArrayLike, weight: int = 1) -> np.ndarray:
    """Return the matrix, shape (outputs, inputs), of a layout on states of one Hamming weight.

    Raises:
        ValueError: If there is not one angle for each gate.
    """
    angles = np.asarray(angles, dtype=np.float64).copy()
    if angles.shape != (layout.num_gates,):
        raise ValueError(f"Expected {layout.num_gates} angles, got shape {angles.shape}.")
    subspace = Subspace(layout, weight)
    return Rotation(subspace, np.eye(subspace.in_features), angles).outputs.T
