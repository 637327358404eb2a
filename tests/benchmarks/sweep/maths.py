"""The functions of ``linalg`` and ``circuit``."""

import math
from itertools import combinations

import numpy as np
import scipy.linalg
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import StatePreparation, XXPlusYYGate
from scipy.stats import ortho_group
from sklearn.preprocessing import PolynomialFeatures

from qiskit_qtwin import circuit, linalg
from qiskit_qtwin.qnn import z_observables
from tests.benchmarks.sweep.cases import case


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def covariance(size):
    return np.cov(normal(size, 2 * size))


def stock_state(vector):
    stock = QuantumCircuit(int(math.log2(len(vector))))
    stock.append(StatePreparation(vector, normalize=True), stock.qubits)
    return transpile(stock, basis_gates=["u", "cx"], optimization_level=0)


def stock_gates(width, pairs):
    stock = QuantumCircuit(width)
    for pair, angle in zip(pairs, ParameterVector("t", len(pairs)), strict=True):
        stock.append(XXPlusYYGate(2 * angle, math.pi / 2), pair)
    return stock


@case("`polynomial_features` of 7 inputs, rows", 1, 10_000, 100_000, peer="scikit-learn")
def _(rows):
    x, stock = normal(rows, 7), PolynomialFeatures(2).fit(normal(1, 7))
    return lambda: linalg.polynomial_features(x), lambda: stock.transform(x)


@case("`density_matrix`, `hilbert_schmidt_vector`, rows", 1, 1000, 10_000, peer="`eigh`")
def _(rows):
    z = normal(rows, 28)
    return (
        lambda: linalg.hilbert_schmidt_vector(linalg.density_matrix(z)),
        lambda: np.linalg.eigh(linalg.spd_matrix(z)),
    )


@case("`spd_matrix`, rows", 1, 1000, 10_000)
def _(rows):
    z = normal(rows, 28)
    return lambda: linalg.spd_matrix(z)


@case("`density_matrix_of`, width", 7, 100, 316, peer="SciPy's `sqrtm`")
def _(size):
    matrix = covariance(size)
    return lambda: linalg.density_matrix_of(matrix), lambda: scipy.linalg.sqrtm(matrix)


@case("`top_eigenvectors`, ten, width", 36, 400, 1265, peer="SciPy's `eigh` of a subset")
def _(size):
    matrix = covariance(size)
    return (
        lambda: linalg.top_eigenvectors(matrix, 10),
        lambda: scipy.linalg.eigh(matrix, subset_by_index=[size - 10, size - 1]),
    )


@case("`hilbert_schmidt_angles`, `amplitude_angles`, rows", 1, 10_000, 100_000)
def _(rows):
    z = normal(rows, 28)
    return lambda: linalg.hilbert_schmidt_angles(z)


@case("`loader_angles` of 27 features, rows", 1, 10_000, 100_000)
def _(rows):
    x = normal(rows, 27)
    return lambda: linalg.loader_angles(x)


@case("`hamming_loader_angles`, one state of weight 3, qubits", 6, 20, 42)
def _(width):
    x = normal(math.comb(width, 3))
    return lambda: linalg.hamming_loader_angles(x, width, 3)


@case("`angles_from_matrix`, width", 8, 127, 401, peer="ffsim")
def _(width):
    from ffsim.linalg import givens_decomposition

    matrix = ortho_group.rvs(width, random_state=0)
    return lambda: linalg.angles_from_matrix(matrix, "brick"), lambda: givens_decomposition(matrix)


@case("`subspace_basis` of weight 4, qubits", 8, 30, 53, peer="`itertools`")
def _(width):
    return (
        lambda: linalg.subspace_basis(width, 4),
        lambda: np.fromiter(combinations(range(width), 4), (np.int32, 4)),
    )


@case("`Layout`, a pyramid, width", 8, 317, 1001)
def _(width):
    def build():
        linalg.layout._named.cache_clear()
        linalg.Layout.of("pyramid", width)

    return build


@case("`hilbert_schmidt_state`, features", 4, 28, 280, peer="`StatePreparation`")
def _(size):
    z = normal(size)
    vector = linalg.hilbert_schmidt_vector(linalg.density_matrix(z))
    peer = (lambda: stock_state(vector)) if size < 100 else None
    return lambda: circuit.hilbert_schmidt_state(z), peer


@case("`hilbert_schmidt_feature_map`, features", 4, 28, 280)
def _(size):
    return lambda: circuit.hilbert_schmidt_feature_map(size)


@case("`amplitude_feature_map`, bound, features", 4, 128, 1024, peer="`StatePreparation`")
def _(size):
    x = normal(size)
    return (
        lambda: circuit.amplitude_feature_map(size).assign_parameters(linalg.amplitude_angles(x)),
        lambda: stock_state(x),
    )


@case("`spd_feature_map`, `ring_ansatz`, `z_observables`, qubits", 2, 10, 100)
def _(width):
    return lambda: (
        circuit.spd_feature_map(width).compose(circuit.ring_ansatz(width)),
        z_observables(width),
    )


@case("`orthogonal_layer` of `RBSGate`, qubits", 4, 33, 105, peer="`XXPlusYYGate`")
def _(width):
    pairs = linalg.Layout.of("pyramid", width).pairs.tolist()
    return lambda: circuit.orthogonal_layer(width), lambda: stock_gates(width, pairs)


@case("`unary_state`, `unary_loader`, qubits", 4, 100, 1000, peer="`XXPlusYYGate`")
def _(width):
    x, pairs = normal(width), [(q, q + 1) for q in range(width - 1)]
    return (
        lambda: circuit.unary_state(x),
        lambda: stock_gates(width, pairs).assign_parameters(x[1:]),
    )


@case("`hamming_state`, `hamming_loader` of weight 3, qubits", 5, 9, 18)
def _(width):
    x = normal(math.comb(width, 3))
    return lambda: circuit.hamming_state(x, width, 3)
