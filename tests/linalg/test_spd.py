import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures

from qiskit_qtwin import linalg


@given(st.integers(1, 33), st.floats(-4, 2), st.floats(-6, 0), st.integers(0, 99))
def test_closed_form_root_matches_scipy(size, log_scale, log_epsilon, seed):
    z = np.random.default_rng(seed).normal(size=size) * 10**log_scale
    epsilon = 10**log_epsilon
    padded = np.r_[z, np.zeros(max(2, 2 ** int(np.ceil(np.log2(size)))) - size)]
    matrix = np.outer(padded, padded) + epsilon * np.eye(len(padded))
    root = scipy.linalg.sqrtm(matrix).real
    np.testing.assert_allclose(linalg.spd_matrix(z, epsilon), matrix)
    np.testing.assert_allclose(linalg.density_matrix(z, epsilon), root / root.trace(), atol=1e-9)
    np.testing.assert_allclose(linalg.density_matrix_of(matrix), root / root.trace(), atol=1e-9)


def test_a_batch_may_hold_zero_and_huge_vectors():
    rho = linalg.density_matrix([[0, 0], [1e200, 0]])
    np.testing.assert_allclose(rho, [np.eye(2) / 2, [[1, 0], [0, 0]]], atol=1e-15)


@pytest.mark.parametrize(("degree", "low"), [(1, 0), (2, 0), (2, 2), (3, 1)])
def test_polynomial_features_match_scikit_learn(degree, low):
    x = np.random.default_rng(0).normal(size=(5, 7))
    expected = PolynomialFeatures((low, degree), include_bias=low == 0).fit_transform(x)
    np.testing.assert_allclose(linalg.polynomial_features(x, degree, min_degree=low), expected)


def test_top_eigenvectors_are_the_leading_singular_vectors():
    z = np.random.default_rng(0).normal(size=(50, 6))
    axes = linalg.top_eigenvectors(z.T @ z, 3)
    np.testing.assert_allclose(abs(np.linalg.svd(z).Vh[:3] @ axes), np.eye(3), atol=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.density_matrix([1, np.nan]), "finite"),
        (lambda: linalg.density_matrix([1j, 1]), "complex"),
        (lambda: linalg.density_matrix([]), "at least one"),
        (lambda: linalg.density_matrix([1], 0), "positive epsilon"),
        (lambda: linalg.density_matrix_of([[1, 2], [0, 1]]), "symmetric"),
        (lambda: linalg.density_matrix_of([[1, 2], [2, 1]]), "positive definite"),
        (lambda: linalg.density_matrix_of(np.zeros((2, 2))), "positive definite"),
        (lambda: linalg.density_matrix_of(np.ones((2, 3))), "square"),
        (lambda: linalg.top_eigenvectors(np.eye(2), 3), "3 eigenvectors"),
        (lambda: linalg.polynomial_features(np.ones(500), 4), "limit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
