from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator

from qiskit_qtwin.circuit import orthogonal_layer
from qiskit_qtwin.linalg import LAYOUTS, Layout
from qiskit_qtwin.transpiler import cut_layout, cutting


def by_hand(layout, angles):
    matrix = np.eye(layout.num_qubits)
    matrix[0, 0] = -1 if layout.reflect else 1
    for pair, angle in zip(layout.pairs, angles, strict=True):
        cosine, sine = np.cos(angle), np.sin(angle)
        matrix[pair] = [[cosine, -sine], [sine, cosine]] @ matrix[pair]
    return matrix


@st.composite
def layouts(draw):
    inputs, outputs = draw(st.integers(1, 20)), draw(st.integers(2, 20))
    qubit = st.integers(0, max(inputs, outputs) - 1)
    pairs = st.lists(st.lists(qubit, min_size=2, max_size=2, unique=True), max_size=60)
    layout = Layout.of(draw(st.sampled_from(LAYOUTS) | pairs), inputs, outputs)
    return replace(layout, reflect=draw(st.booleans()))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(layouts(), st.integers(2, 9))
def test_the_pieces_multiply_to_the_layer(layout, max_qubits):
    angles = np.random.default_rng(0).uniform(-3, 3, layout.num_gates)
    pieces = cut_layout(layout, max_qubits)
    product = np.eye(layout.num_qubits)
    for piece in pieces:
        assert len(piece.qubits) <= max_qubits
        product[piece.qubits] = by_hand(piece.layout, angles[piece.gates]) @ product[piece.qubits]
    np.testing.assert_allclose(product, by_hand(layout, angles), atol=1e-12)
    assert sorted(gate for piece in pieces for gate in piece.gates) == list(range(len(angles)))
    for _, stage in groupby(pieces, lambda piece: piece.stage):
        qubits = [qubit for piece in stage for qubit in piece.qubits]
        assert len(qubits) == len(set(qubits))


def test_the_pieces_circuits_compose_to_the_layers():
    layout = replace(Layout.of("butterfly", 6), reflect=True)
    angles = np.random.default_rng(0).uniform(-3, 3, layout.num_gates)
    joined = QuantumCircuit(6)
    for piece in cut_layout(layout, 3):
        own = orthogonal_layer(len(piece.qubits), piece.layout)
        joined.compose(own.assign_parameters(angles[piece.gates]), piece.qubits, inplace=True)
    assert Operator(joined) == Operator(orthogonal_layer(6, layout).assign_parameters(angles))


@pytest.mark.parametrize("sizes", [(27, 8), (216, 16), (24, 128)])
@pytest.mark.parametrize("max_qubits", [4, 8])
def test_a_pyramid_is_tiled_with_full_diamonds(sizes, max_qubits):
    layout = Layout.of("pyramid", *sizes)
    assert len(cut_layout(layout, max_qubits)) <= 1.03 * layout.num_gates / (max_qubits**2 / 4)


def test_bad_sizes_are_named(monkeypatch):
    with pytest.raises(ValueError, match="at least 2 qubits, got 1"):
        cut_layout(Layout.of("pyramid", 4), 1)
    monkeypatch.setattr(cutting, "MAX_CUT_GATES", 5)
    with pytest.raises(ValueError, match="6 gates is too large to cut"):
        cut_layout(Layout.of("pyramid", 4))
