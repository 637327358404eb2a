"""A 300 × 300 kernel matrix, with and without the making of the kernel object."""

import numpy as np
from qiskit.circuit.library import pauli_feature_map, zz_feature_map
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

from qiskit_qtwin.qnn import FidelityKernel
from tests.benchmarks.timing import print_header, print_row, race


def compare(feature_map):
    data = np.random.default_rng(0).uniform(0, 2, (300, feature_map.num_parameters))
    ours = FidelityKernel(feature_map=feature_map)
    stock = FidelityStatevectorKernel(feature_map=feature_map)
    np.testing.assert_allclose(ours.evaluate(data[:20]), stock.evaluate(data[:20]), atol=1e-10)
    contenders = {
        "ours": lambda: ours.evaluate(data),
        "made anew": lambda: FidelityKernel(feature_map=feature_map).evaluate(data),
        "stock": lambda: stock.evaluate(data),
    }
    return race(contenders, seconds=0.1, rounds=2, patience=1).values()


def main():
    print_header("feature map", "qubits", "ours", "made anew", "stock", "ratio", "ratio, anew")
    maps = {"ZZ": zz_feature_map, "Y, XZ": lambda n: pauli_feature_map(n, paulis=["Y", "XZ"])}
    for name, n in [("ZZ", 2), ("ZZ", 4), ("ZZ", 8), ("ZZ", 12), ("Y, XZ", 6)]:
        ours, anew, stock = compare(maps[name](n))
        print_row(name, n, ours, anew, stock, stock / ours, stock / anew)
