"""Feature maps for vectors and symmetric positive definite (SPD) matrices.

Their parameters are plain gate angles, so a circuit is transpiled once for all inputs. The
functions of ``qiskit_qtwin.linalg`` turn a batch of data into those angles.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

from numpy.typing import ArrayLike
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.parameterexpression import ParameterValueType

from ..linalg.encoding import amplitude_angles, hilbert_schmidt_angles, schmidt_chain_angles
from ..linalg.spd import density_matrix_of, hilbert_schmidt_vector, qubits_for, real_array

MAX_FEATURES = 1 << 20


def _check_size(num_features: int) -> None:
    if not 1 <= num_features <= MAX_FEATURES:
        raise ValueError(f"Expected 1 to {MAX_FEATURES:,} features, got {num_features:,}.")


def _prepare_real(
    circuit: QuantumCircuit, qubits: Sequence[int], angles: Iterable[ParameterValueType]
) -> None:
    """Multiplexed RY gates from the highest qubit down, with controls in Gray-code order."""
    angles = iter(angles)
    for target in reversed(range(len(qubits))):
        controls = qubits[target + 1 :]
        for step in range(1 << len(controls)):
            if step:
                circuit.cx(controls[(step & -step).bit_length() - 1], qubits[target])
            circuit.ry(next(angles), qubits[target])


def _amplitude_circuit(angles: Sequence[ParameterValueType]) -> QuantumCircuit:
    circuit = QuantumCircuit(len(angles).bit_length(), name="amplitude_feature_map")
    _prepare_real(circuit, range(circuit.num_qubits), angles)
    return circuit


def _hilbert_schmidt_circuit(angles: Sequence[ParameterValueType]) -> QuantumCircuit:
    width = qubits_for(len(angles))
    circuit = QuantumCircuit(2 * width, name="hilbert_schmidt_feature_map")
    # The Schmidt coefficients: a chain of parities, then the bits that have those parities.
    circuit.ry(angles[0], 0)
    for qubit in range(1, width):
        if_even, if_odd = schmidt_chain_angles(width - qubit)
        circuit.ry((if_even + math.pi - if_odd) / 2, qubit)
        circuit.cx(qubit - 1, qubit)
        circuit.ry((if_even - math.pi + if_odd) / 2, qubit)
    for qubit in range(1, width):
        circuit.cx(qubit, qubit - 1)
    for qubit in range(width):
        circuit.ry(math.pi / 4, qubit)
        circuit.cx(qubit, width + qubit)
    for start in (0, width):
        _prepare_real(circuit, range(start, start + width), angles[1:])
    return circuit


def amplitude_feature_map(num_features: int, *, parameter_prefix: str = "x") -> QuantumCircuit:
    """Return a circuit that loads a real vector into the amplitudes of its qubits.

    Bind it with ``linalg.amplitude_angles(vector)``.

    Args:
        num_features: The length d of the vector.
        parameter_prefix: The name of the parameter vector.

    Returns:
        A circuit on n = ⌈log₂ d⌉ qubits, with 2ⁿ − 1 parameters and 2ⁿ − n − 1 CNOTs.

    Raises:
        ValueError: If d is not from 1 to 2²⁰.

    Examples:
        >>> from qiskit.quantum_info import Statevector
        >>> circuit = amplitude_feature_map(2).assign_parameters(amplitude_angles([3, -4]))
        >>> Statevector(circuit).data.real.round(2).tolist()
        [0.6, -0.8]
    """
    _check_size(num_features)
    count = (1 << qubits_for(num_features)) - 1
    return _amplitude_circuit(ParameterVector(parameter_prefix, count).params)


def spd_feature_map(
    num_features: int,
    encoding: Literal["angle", "amplitude"] = "angle",
    *,
    parameter_prefix: str = "x",
) -> QuantumCircuit:
    """Return a circuit that loads the projection y = Vᵀz of a feature vector z.

    V holds the leading eigenvectors of a symmetric positive definite (SPD) matrix of the data;
    see ``linalg.top_eigenvectors``.

    Args:
        num_features: The length k of y.
        encoding: ``"angle"`` is RY(yⱼ) on qubit j, bound with y itself. ``"amplitude"`` is
            ``amplitude_feature_map``, bound with ``linalg.amplitude_angles(y)``.
        parameter_prefix: The name of the parameter vector.

    Returns:
        A circuit on k qubits for angles, or on ⌈log₂ k⌉ for amplitudes.

    Raises:
        ValueError: If the encoding is unknown, or k is not from 1 to 2²⁰.
    """
    if encoding == "amplitude":
        return amplitude_feature_map(num_features, parameter_prefix=parameter_prefix)
    if encoding != "angle":
        raise ValueError(f"Expected the encoding 'angle' or 'amplitude', got {encoding!r}.")
    _check_size(num_features)
    circuit = QuantumCircuit(num_features, name="spd_feature_map")
    for qubit, angle in enumerate(ParameterVector(parameter_prefix, num_features)):
        circuit.ry(angle, qubit)
    return circuit


def hilbert_schmidt_feature_map(
    num_features: int, *, parameter_prefix: str = "x"
) -> QuantumCircuit:
    """Return a circuit that prepares the state vec(ρ)/‖ρ‖ for ρ ∝ √(zzᵀ + εI), exactly.

    The state is (U ⊗ U) Σ sᵢ|i⟩|i⟩ for any real U that prepares ẑ, and s has two distinct values.
    Bind the circuit with ``linalg.hilbert_schmidt_angles(z, epsilon)``.

    Args:
        num_features: The length d of z.
        parameter_prefix: The name of the parameter vector.

    Returns:
        A circuit on two registers of n = ⌈log₂ d⌉ qubits, with 2ⁿ parameters and 2ⁿ⁺¹ + n − 4
        CNOTs.

    Raises:
        ValueError: If d is not from 1 to 2²⁰.

    Examples:
        >>> circuit = hilbert_schmidt_feature_map(28)
        >>> circuit.num_qubits, circuit.count_ops()["cx"]
        (10, 65)
    """
    _check_size(num_features)
    count = 1 << qubits_for(num_features)
    return _hilbert_schmidt_circuit(ParameterVector(parameter_prefix, count).params)


def hilbert_schmidt_state(z: ArrayLike, epsilon: float = 1e-6) -> QuantumCircuit:
    """Return the circuit that prepares the state vec(ρ)/‖ρ‖ of one sample, for ρ = √K / Tr √K.

    Args:
        z: A feature vector (d,), for K = zzᵀ + εI. Or any symmetric positive definite matrix K
            (d, d), which costs about d² CNOTs.
        epsilon: The ε of a feature vector. A matrix is taken as it is.

    Returns:
        A circuit on 2⌈log₂ d⌉ qubits, with no parameters left.

    Raises:
        ValueError: If ``z`` is neither a finite vector nor such a matrix.
    """
    z = real_array(z, "features")
    _check_size(z.size)
    if z.ndim == 1:
        return _hilbert_schmidt_circuit(hilbert_schmidt_angles(z, epsilon).tolist())
    if z.ndim > 2:
        raise ValueError(f"Expected one vector or one SPD matrix, got shape {z.shape}.")
    vector = hilbert_schmidt_vector(density_matrix_of(z))
    return _amplitude_circuit(amplitude_angles(vector).tolist())
