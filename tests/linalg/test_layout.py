import pickle
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qiskit_qtwin.linalg import LAYOUTS, Layout, angles_from_matrix, subspace_basis
from qiskit_qtwin.simulator.givens import orthogonal_matrix

widths = st.integers(1, 13)


def random_matrix(layout, weight=1):
    angles = np.random.default_rng(0).uniform(0.5, 1, layout.num_gates)
    return orthogonal_matrix(layout, angles, weight)


@given(widths, widths)
def test_a_pyramid_has_no_spare_gate(inputs, outputs):
    d, n = sorted((inputs, outputs))
    assert Layout.of("pyramid", inputs, outputs).num_gates == d * (2 * n - d - 1) // 2


@pytest.mark.parametrize("n", [2, 5, 8, 11])
def test_gate_counts(n):
    assert Layout.of("brick", n).num_gates == n * (n - 1) // 2
    assert Layout.of("X", n).num_gates == 2 * n - 3
    assert sorted(map(tuple, Layout.of("round-robin", n).pairs)) == list(combinations(range(n), 2))
    assert Layout.of("butterfly", 2**n).num_gates == n * 2**n // 2


@settings(max_examples=150)
@given(st.sampled_from(LAYOUTS), widths, widths)
def test_no_input_or_output_is_cut_off(name, inputs, outputs):
    reached = random_matrix(Layout.of(name, inputs, outputs)) != 0
    assert reached.all() or (name == "x" and reached.any(0).all() and reached.any(1).all())


@settings(max_examples=200)
@given(widths, widths, st.sampled_from(["pyramid", "square", "brick"]), st.booleans(), widths)
def test_angles_from_a_matrix(inputs, outputs, kind, permutation, seed):
    rng, outputs = np.random.default_rng(seed), outputs if kind == "pyramid" else inputs
    n = max(inputs, outputs)
    square = rng.permutation(np.eye(n)) if permutation else np.linalg.qr(rng.normal(size=(n, n))).Q
    matrix = (square * rng.choice([-1, 1], n))[:outputs, :inputs]
    layout, angles = angles_from_matrix(matrix, "brick" if kind == "brick" else "pyramid")
    np.testing.assert_allclose(orthogonal_matrix(layout, angles), matrix, atol=1e-12)
    assert layout.reflect == (inputs == outputs and np.linalg.det(matrix) < 0)


def test_neighbouring_gates_act_as_the_compound_matrix():
    layout, basis = Layout.of("brick", 6), subspace_basis(6, 3)
    minors = random_matrix(layout)[basis[:, None, :, None], basis[None, :, None, :]]
    np.testing.assert_allclose(random_matrix(layout, 3), np.linalg.det(minors), atol=1e-12)


def test_a_layout_is_an_immutable_value():
    layout = Layout.of("brick", 4)
    copy = pickle.loads(pickle.dumps(layout))
    assert {layout, copy, Layout.of(layout.pairs.tolist(), 4)} == {layout}
    with pytest.raises(ValueError, match="read-only"):
        copy.pairs[0] = 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Layout.of("spiral", 4), "Unknown layout 'spiral'"),
        (lambda: Layout.of([(0, 4)], 4), r"\[0, 4\] is not two different qubits"),
        (lambda: Layout.of([(1, 1)], 4), "two different qubits"),
        (lambda: Layout.of([(0.5, 1)], 4), "pairs of qubit numbers"),
        (lambda: Layout.of("pyramid", 0), "width from 1"),
        (lambda: Layout.of("pyramid", 10**6), "gates; the limit"),
        (lambda: Layout.of(Layout.of("x", 3), 4), "maps 3 to 3"),
        (lambda: angles_from_matrix(np.ones((2, 2))), "not orthogonal"),
        (lambda: angles_from_matrix(np.eye(4), "butterfly"), "Use a pyramid"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
