"""Loaders and layers made of reconfigurable beam splitter (RBS) gates."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from qiskit.circuit import CircuitInstruction, ParameterVector, QuantumCircuit
from qiskit.circuit.parameterexpression import ParameterValueType

from ..linalg.layout import Layout, LayoutLike
from ..linalg.loaders import loader_angles, loader_tree
from ..linalg.spd import real_array
from ..linalg.subspace import hamming_loader_angles, revolving_door, subspace_dimension
from .rbs import RBSGate

MAX_LOADED = 1 << 16


def _add_gates(
    circuit: QuantumCircuit, pairs: Iterable[Sequence[int]], angles: Iterable[ParameterValueType]
) -> QuantumCircuit:
    qubits = circuit.qubits
    # Qiskit's documented fast path; the checks of ``append`` would take most of the time.
    for (a, b), angle in zip(pairs, angles, strict=True):
        circuit._append(CircuitInstruction(RBSGate(angle), (qubits[a], qubits[b])))
    return circuit


def _one_vector(vector: ArrayLike) -> np.ndarray:
    vector = real_array(vector, "amplitudes")
    if vector.ndim != 1:
        raise ValueError(f"Expected one vector, got shape {vector.shape}.")
    return vector


def _bind(loader: QuantumCircuit, angles: np.ndarray, vector: np.ndarray) -> QuantumCircuit:
    loader.assign_parameters(angles, inplace=True)
    if len(vector) == 1 and vector[0] < 0:
        loader.global_phase = math.pi
    return loader


def unary_loader(
    num_qubits: int, loader: str = "parallel", *, parameter_prefix: str = "x"
) -> QuantumCircuit:
    """Return a circuit that prepares Σ xⱼ|eⱼ⟩/‖x‖, where ``|eⱼ⟩`` excites only qubit j.

    Bind it with ``linalg.loader_angles(x, loader)``.

    Args:
        num_qubits: The length of the vector.
        loader: ``"parallel"`` is the shallowest. ``"diagonal"`` and ``"semi_diagonal"`` join only
            neighbouring qubits, and the second is half as deep as the first.
        parameter_prefix: The name of the parameter vector.

    Returns:
        An X gate and n − 1 reconfigurable beam splitter (RBS) gates, each with a parameter.

    Raises:
        ValueError: If the loader is unknown, or there are no qubits.
    """
    root, pairs = loader_tree(num_qubits, loader)
    circuit = QuantumCircuit(num_qubits, name="unary_loader")
    circuit.x(root)
    return _add_gates(circuit, pairs, ParameterVector(parameter_prefix, len(pairs)))


def unary_state(vector: ArrayLike, loader: str = "parallel") -> QuantumCircuit:
    """Return the circuit that prepares Σ xⱼ|eⱼ⟩/‖x‖ for one vector x: a bound ``unary_loader``.

    Args:
        vector: Shape (n,). A zero vector gives ``|e₀⟩``, which excites only qubit 0.
        loader: ``"parallel"``, ``"diagonal"`` or ``"semi_diagonal"``; see ``unary_loader``.

    Returns:
        A circuit on n qubits, with no parameters left.

    Raises:
        ValueError: If the loader is unknown, or ``vector`` is not one real, finite vector.

    Examples:
        >>> from qiskit.quantum_info import Statevector
        >>> Statevector(unary_state([3, 4])).data.real[[0b01, 0b10]].round(2).tolist()
        [0.6, 0.8]
    """
    vector = _one_vector(vector)
    return _bind(unary_loader(len(vector), loader), loader_angles(vector, loader), vector)


def hamming_loader(num_qubits: int, weight: int, *, parameter_prefix: str = "x") -> QuantumCircuit:
    """Return a circuit that prepares any real state of one Hamming weight.

    Bind it with ``linalg.hamming_loader_angles(x, num_qubits, weight)``.

    Args:
        num_qubits: The number n of qubits.
        weight: The number k of ones in each basis state.
        parameter_prefix: The name of the parameter vector.

    Returns:
        A circuit of k X gates and C(n, k) − 1 controlled ``RBSGate`` rotations, each with a
        parameter.

    Raises:
        ValueError: If the weight is impossible, or there are over 65,536 amplitudes.
    """
    if (dimension := subspace_dimension(num_qubits, weight)) > MAX_LOADED:
        raise ValueError(f"A loader takes at most {MAX_LOADED:,} amplitudes, got {dimension:,}.")
    path = [set(state) for state in revolving_door(num_qubits, weight)]
    circuit = QuantumCircuit(num_qubits, name="hamming_loader")
    circuit.x(sorted(path[0]))
    angles = ParameterVector(parameter_prefix, dimension - 1)
    for (state, following), angle in zip(pairwise(path), angles, strict=True):
        (leaves,) = state - following
        (arrives,) = following - state
        rotation = RBSGate(angle).control(weight - 1) if weight > 1 else RBSGate(angle)
        circuit.append(rotation, [*sorted(state & following), leaves, arrives])
    return circuit


def hamming_state(vector: ArrayLike, num_qubits: int, weight: int) -> QuantumCircuit:
    """Return the circuit that prepares one state of a Hamming weight: a bound ``hamming_loader``.

    Args:
        vector: Amplitudes in the order of ``linalg.subspace_basis``, shape (C(n, k),). They are
            normalised.
        num_qubits: The number n of qubits.
        weight: The number k of ones in each basis state.

    Returns:
        A circuit with no parameters left.

    Raises:
        ValueError: If the weight is impossible, or ``vector`` is not C(n, k) real, finite numbers.
    """
    vector = _one_vector(vector)
    angles = hamming_loader_angles(vector, num_qubits, weight)
    return _bind(hamming_loader(num_qubits, weight), angles, vector)


def orthogonal_layer(
    num_qubits: int, layout: LayoutLike = "pyramid", *, parameter_prefix: str = "θ"
) -> QuantumCircuit:
    """Return a circuit that acts as an orthogonal matrix on states with one excited qubit.

    Args:
        num_qubits: The width.
        layout: ``"pyramid"``, ``"butterfly"``, ``"brick"``, ``"x"``, ``"round_robin"``, a list of
            qubit pairs, or a ``Layout``, which may be rectangular or have determinant −1.
        parameter_prefix: The name of the parameter vector, whose order is that of the gates.

    Returns:
        A circuit of reconfigurable beam splitter (RBS) gates, each with its own parameter.

    Raises:
        ValueError: If the layout is unknown or does not fit the width.

    Examples:
        >>> dict(orthogonal_layer(8, "butterfly").count_ops())
        {'rbs': 12}
    """
    if not (isinstance(layout, Layout) and layout.num_qubits == num_qubits):
        layout = Layout.of(layout, num_qubits)
    circuit = QuantumCircuit(num_qubits, name=f"{layout.name}_layer")
    if layout.reflect:
        circuit.z(0)
    angles = ParameterVector(parameter_prefix, layout.num_gates)
    return _add_gates(circuit, layout.pairs.tolist(), angles)
