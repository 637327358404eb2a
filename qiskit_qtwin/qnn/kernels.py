"""Quantum kernels for ``QSVC``, ``QSVR``, ``PegasosQSVC`` and scikit-learn."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.kernels import BaseKernel, TrainableKernel
from qiskit_machine_learning.utils import algorithm_globals
from scipy.linalg.blas import zherk

from ..linalg import spd
from ..simulator.compilation.compiler import compile_circuit
from ..simulator.compilation.evolution import with_exact_evolutions
from ..simulator.compilation.unitary_part import active_qubits, unitary_part
from ..simulator.readouts import Executable, State
from ..simulator.statevector import Simulation

# At most this many amplitudes (1 GiB) are held for each side; further states are computed again.
_AMPLITUDES_AT_ONCE = 1 << 26


class FidelityKernel(TrainableKernel):
    """The exact kernel ``k(x, y) = |⟨φ(x)|φ(y)⟩|²`` of a feature map, which may be trainable.

    It stands in for ``FidelityQuantumKernel``, ``FidelityStatevectorKernel`` and their trainable
    forms. Each row's state is computed once, and the overlaps are one matrix product.

    Args:
        feature_map: Any circuit that ``StatevectorQNN`` takes. The columns of the data go to its
            parameters in their sorted order, the training parameters left out.
        training_parameters: Those that ``assign_training_parameters`` and
            ``QuantumKernelTrainer`` set.
        shots: If given, each entry is the share of so many simulated shots that would give
            all zeros. ``algorithm_globals.random_seed`` seeds them.
        enforce_psd: Whether to remove the negative eigenvalues that shots give a symmetric matrix,
            so that it is positive semidefinite (PSD).

    Raises:
        ValueError: If the circuit is not unitary, or ``shots`` is not positive.

    Examples:
        >>> from qiskit_qtwin.circuit import spd_feature_map
        >>> kernel = FidelityKernel(feature_map=spd_feature_map(1))  # One RY(x).
        >>> kernel.evaluate([[0], [math.pi / 2]]).round(6).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """

    def __init__(
        self,
        *,
        feature_map: QuantumCircuit | None = None,
        training_parameters: Sequence[Parameter] | None = None,
        shots: int | None = None,
        enforce_psd: bool = True,
    ) -> None:
        super().__init__(
            feature_map=feature_map,
            training_parameters=training_parameters,
            enforce_psd=enforce_psd,
        )
        if shots is not None and shots < 1:
            raise ValueError(f"Expected a positive number of shots, got {shots}.")
        self.shots = shots
        trained = set(self.training_parameters)
        features = [p for p in self.feature_map.parameters if p not in trained]
        self._num_features = len(features)
        gates = _without_idle_qubits(unitary_part(self.feature_map).circuit)
        program = compile_circuit(with_exact_evolutions(gates), features, self.training_parameters)
        self._executable = Executable(program, State())

    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> np.ndarray:
        """Return the kernel between each row of ``x_vec`` and each row of ``y_vec``.

        Args:
            x_vec: Shape (m, num_features).
            y_vec: Shape (n, num_features); by default ``x_vec``.

        Returns:
            Fidelities, shape (m, n).

        Raises:
            ValueError: If the rows have the wrong length or are not finite.
            QiskitMachineLearningError: If a training parameter has no value yet.
        """
        x = self._rows(x_vec, "x_vec")
        y = x if y_vec is None else self._rows(y_vec, "y_vec")
        self._check_trainable_parameters()
        symmetric = y is x or np.array_equal(x, y)
        step = max(_AMPLITUDES_AT_ONCE >> self._executable.program.num_qubits, 1)
        kernel = np.zeros((len(x), len(y)))
        for top in range(0, len(x), step):
            bras = self._states(x[top : top + step])
            for left in range(top if symmetric else 0, len(y), step):
                if symmetric and left == top:
                    overlaps = zherk(1, bras.T, trans=2)  # The upper triangle alone.
                else:
                    overlaps = bras @ self._states(y[left : left + step]).conj().T
                kernel[top : top + step, left : left + step] = overlaps.real**2 + overlaps.imag**2
        np.minimum(kernel, 1, out=kernel)
        if self.shots is not None:
            kernel = algorithm_globals.random.binomial(self.shots, kernel) / self.shots
        if not symmetric:
            return kernel
        kernel = kernel + kernel.T
        np.fill_diagonal(kernel, 1)
        return _nearest_psd(kernel) if self.shots and self.enforce_psd else kernel

    def _rows(self, data: ArrayLike, name: str) -> np.ndarray:
        rows = np.atleast_2d(spd.real_array(data, name))
        if rows.shape[1:] != (self.num_features,):
            raise ValueError(
                f"Expected {name} of shape (rows, {self.num_features}) for this feature map, "
                f"got {rows.shape}."
            )
        return np.ascontiguousarray(rows)

    def _states(self, rows: np.ndarray) -> np.ndarray:
        weights = self.parameter_values.astype(np.float64).ravel()
        return Simulation(self._executable, rows, weights).outputs.view(np.complex128)


class HilbertSchmidtKernel(BaseKernel):
    """A kernel on symmetric positive definite (SPD) matrices, and on feature vectors.

    It is k = Tr(ρσ)² / (Tr ρ² · Tr σ²), where each sample's density matrix is ρ = √K / Tr √K. K
    is the SPD matrix itself, or zzᵀ + εI for a feature vector z. Scaling K changes nothing.

    That is the fidelity of the states of ``circuit.hilbert_schmidt_state``. It has a closed form,
    so it needs no circuit, and ``feature_map`` is None.

    Args:
        epsilon: The ε of feature vectors.
        matrices: Whether a sample is an SPD matrix, given as d × d or flat as d² numbers. By
            default, data of three axes is matrices and data of two is vectors.

    Examples:
        >>> covariances = [np.eye(2), np.diag([9.0, 1.0])]
        >>> HilbertSchmidtKernel().evaluate(covariances).round(6).tolist()
        [[1.0, 0.8], [0.8, 1.0]]
    """

    def __init__(self, *, epsilon: float = 1e-6, matrices: bool | None = None) -> None:
        # The stock initialiser insists on a circuit, whose width would depend on the data.
        self._feature_map = self._num_features = None
        self._enforce_psd = True
        self.epsilon = epsilon
        self.matrices = matrices

    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> np.ndarray:
        """Return the kernel between each sample of ``x_vec`` and each sample of ``y_vec``.

        Args:
            x_vec: Matrices (m, d, d) or vectors (m, d).
            y_vec: As ``x_vec``, with n samples; by default ``x_vec`` itself.

        Returns:
            Fidelities from 0 to 1, shape (m, n).

        Raises:
            ValueError: If the samples differ in shape, are not finite, or are matrices but not
                symmetric positive definite.
        """
        x = self._samples(x_vec)
        y = x if y_vec is None else self._samples(y_vec)
        if x.shape[1:] != y.shape[1:]:
            raise ValueError(f"Expected samples of one shape, got {x.shape[1:]} and {y.shape[1:]}.")
        if x.ndim == 2:
            return spd.hilbert_schmidt_overlaps(x, y, self.epsilon) ** 2
        left = spd.hilbert_schmidt_vector(spd.density_matrix_of(x))
        right = left if y is x else spd.hilbert_schmidt_vector(spd.density_matrix_of(y))
        return (left @ right.T) ** 2

    def _samples(self, data: ArrayLike) -> np.ndarray:
        """Shape (samples, d) for vectors, and (samples, d, d) for matrices."""
        samples = np.atleast_2d(spd.real_array(data, "samples"))
        if samples.ndim > 3 or (samples.ndim == 3 and self.matrices is False):
            raise ValueError(f"Expected a batch of vectors or matrices, got shape {samples.shape}.")
        if samples.ndim == 3 or self.matrices is False:
            return samples
        if spd.looks_like_spd(samples):
            if self.matrices:
                return samples[None]
            raise ValueError(spd.AMBIGUOUS_MATRIX)
        if not self.matrices:
            return samples
        side = math.isqrt(samples.shape[1])
        if side**2 != samples.shape[1]:
            raise ValueError(f"Expected flat square matrices, got rows of {samples.shape[1]}.")
        return samples.reshape(-1, side, side)


def _without_idle_qubits(circuit: QuantumCircuit) -> QuantumCircuit:
    """Idle qubits change no overlap, and a transpiled circuit may have a hundred."""
    narrow = QuantumCircuit([circuit.qubits[qubit] for qubit in active_qubits(circuit)])
    for step in circuit.data:
        narrow._append(step)  # Qiskit's documented fast path for checked instructions.
    return narrow


def _nearest_psd(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values.clip(min=0)) @ vectors.T
