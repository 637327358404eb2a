import math

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Operator, Statevector
from qiskit.transpiler import CouplingMap

from qiskit_qtwin import circuit as circuits
from qiskit_qtwin import linalg

entries = st.one_of(st.just(0.0), st.floats(-3, 3, allow_subnormal=False))


def vectorised_root(matrix):
    root = scipy.linalg.sqrtm(matrix).real.ravel()
    return root / np.linalg.norm(root)


@given(st.lists(entries, min_size=1, max_size=17), st.sampled_from([1e-6, 0.1, 10]))
def test_hilbert_schmidt_state_is_exact(z, epsilon):
    state = Statevector(circuits.hilbert_schmidt_state(z, epsilon))
    np.testing.assert_allclose(state, vectorised_root(linalg.spd_matrix(z, epsilon)), atol=1e-10)


def test_28_features_take_65_cnots():
    circuit = circuits.hilbert_schmidt_feature_map(28)
    assert circuit.num_qubits == 10
    assert set(circuit.count_ops()) == {"ry", "cx"}
    assert circuit.count_ops()["cx"] == 65


def test_one_transpilation_serves_every_input():
    z = np.random.default_rng(0).normal(size=(3, 14))
    routed = transpile(
        circuits.hilbert_schmidt_feature_map(14),
        coupling_map=CouplingMap.from_line(8),
        basis_gates=["rz", "sx", "cz"],
        seed_transpiler=0,
    )
    for row, angles in zip(z, linalg.hilbert_schmidt_angles(z, 0.5), strict=True):
        state = Operator.from_circuit(routed.assign_parameters(angles)).data[:, 0]
        assert abs(state @ vectorised_root(linalg.spd_matrix(row, 0.5))) == pytest.approx(1)


@pytest.mark.parametrize("size", [1, 3, 4, 7])
def test_a_covariance_takes_the_general_path(size):
    covariance = np.atleast_2d(np.cov(np.random.default_rng(size).normal(size=(size, 30))))
    state = Statevector(circuits.hilbert_schmidt_state(covariance)).data
    square = state.reshape(int(np.sqrt(len(state))), -1)
    np.testing.assert_allclose(square[:size, :size].ravel(), vectorised_root(covariance))


@given(st.lists(entries, min_size=1, max_size=40).filter(any))
def test_amplitude_encoding_keeps_signs(y):
    circuit = circuits.spd_feature_map(len(y), "amplitude")
    state = Statevector(circuit.assign_parameters(linalg.amplitude_angles(y))).data
    np.testing.assert_allclose(state[: len(y)], np.divide(y, math.hypot(*y)), atol=1e-12)


def test_a_zero_vector_leaves_the_ground_state():
    angles = linalg.amplitude_angles([0.0, -0.0, -0.0])
    state = Statevector(circuits.amplitude_feature_map(3).assign_parameters(angles))
    np.testing.assert_allclose(state, [1, 0, 0, 0], atol=1e-15)


def test_angle_encoding_composes_onto_chosen_qubits():
    y = np.linspace(-1, 2, 11)
    circuit = QuantumCircuit(12).compose(circuits.spd_feature_map(11), range(1, 12))
    state = Statevector(circuit.assign_parameters(y))
    ones = [state.probabilities([qubit])[1] for qubit in range(1, 12)]
    np.testing.assert_allclose(ones, np.sin(y / 2) ** 2, atol=1e-12)


@pytest.mark.parametrize(("qubits", "cnots"), [(1, 0), (2, 6), (5, 15)])
def test_ring_ansatz_sizes(qubits, cnots):
    ansatz = circuits.ring_ansatz(qubits, 3)
    assert (ansatz.num_parameters, ansatz.count_ops().get("cx", 0)) == (6 * qubits, cnots)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="'angle' or 'amplitude'"):
        circuits.spd_feature_map(3, "basis")
    with pytest.raises(ValueError, match="features, got 0"):
        circuits.hilbert_schmidt_feature_map(0)
    with pytest.raises(ValueError, match="one vector or one SPD matrix"):
        circuits.hilbert_schmidt_state(np.ones((2, 2, 2)))
