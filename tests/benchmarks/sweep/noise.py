"""A circuit layer under noise, and the torch engine."""

import torch
from qiskit_ibm_runtime.fake_provider import FakeFez

from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.qnn import z_observables
from tests.benchmarks.orthogonal import both_ways
from tests.benchmarks.quantum_layer import workload
from tests.benchmarks.sweep.cases import case


def layer_of(width, **options):
    return QuantumLayer(*workload("efficient_su2", width), z_observables(width), **options)


@case("`QuantumLayer` under FakeFez's noise, batch 16, qubits", 2, 6, 10)
def _(width):
    return both_ways(layer_of(width, noise=FakeFez()), torch.randn(16, width))


@case("`QuantumLayer` in the torch engine, per-row gradients, batch 16, qubits", 2, 6, 12)
def _(width):
    layer, inputs = layer_of(width), torch.randn(16, width)
    return lambda: torch.vmap(torch.func.grad(lambda row: layer(row).sum()))(inputs)


@case("`QuantumLayer.quantum_fisher_matrix`, qubits", 2, 6, 12)
def _(width):
    layer, inputs = layer_of(width), torch.randn(width)
    return lambda: layer.quantum_fisher_matrix(inputs)
