"""The reference circuit's arithmetic rate, beside that of a large matrix product on one core."""

import numpy as np
import torch

from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.qnn import z_observables
from qiskit_qtwin.simulator._cpu.planning.pauli_program import LEVEL, X
from tests.benchmarks import quantum_layer
from tests.benchmarks.timing import print_header, print_row, race

# Operations for each amplitude. A rotation as 1 + G·tan φ is two multiply-adds. It is done once
# forward and twice backward, and its slope is two more. A table of phases is a complex product.
ROTATION = 3 * 4 + 4
TABLE = 3 * 6 + 4
ROTATIONS_IN_A_TABLE = 6


def least_operations(parts):
    """What the kernel's own method needs for one sample, signs and tables not counted."""
    rotations = QuantumLayer(*parts, z_observables(10)).neural_network.executable.packed.rotations
    each = np.where(rotations[:, X] != 0, ROTATION, TABLE / ROTATIONS_IN_A_TABLE)
    return each @ 2.0 ** rotations[:, LEVEL]


def compare(parts, dtype):
    matrix = np.ones((1500, 1500), dtype)
    step = quantum_layer.ours(parts, *quantum_layer.sample(parts, dtype))
    times = race({"ours": step, "product": lambda: matrix @ matrix})
    rate = 64 * least_operations(parts) / times["ours"] / 1e6
    peak = 2 * len(matrix) ** 3 / times["product"] / 1e6
    return times["ours"], rate, peak, rate / peak


def main():
    torch.set_num_threads(1)
    print_header("precision", "ms", "GFLOP/s", "matrix product, GFLOP/s", "share")
    for dtype in (np.float32, np.float64):
        print_row(dtype.__name__, *compare(quantum_layer.workload("reference", 10), dtype))
