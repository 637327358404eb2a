"""The compiled primitives, their gradients, the kernels and the torch encodings."""

import numpy as np
import torch
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN

from qiskit_qtwin import nn, primitives, qnn
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.maths import normal


def beside_stock(ours, stock, pub, bindings):
    pubs = [(*pub, normal(bindings, pub[0].num_parameters))]
    peer = (lambda: stock.run(pubs).result()) if bindings <= 100 else None
    return lambda: ours.run(pubs).result(), peer


@case("`CompiledEstimator`, 6 qubits, bindings", 1, 100, 10_000, peer="`StatevectorEstimator`")
def _(bindings):
    pub = efficient_su2(6), "ZZXXYY"
    return beside_stock(primitives.CompiledEstimator(), StatevectorEstimator(), pub, bindings)


@case("`CompiledSampler`, 6 qubits, bindings", 1, 100, 10_000, peer="`StatevectorSampler`")
def _(bindings):
    pub = (efficient_su2(6).measure_all(inplace=False),)
    return beside_stock(primitives.CompiledSampler(), StatevectorSampler(), pub, bindings)


def beside_shift_rule(kind, gradient, batch):
    features, ansatz = zz_feature_map(4), efficient_su2(4, reps=1)
    parts = {"input_params": features.parameters, "weight_params": ansatz.parameters}
    parts["circuit"] = features.compose(ansatz)
    ours, stock, values = (
        kind(gradient=gradient, **parts),
        kind(**parts),
        (normal(batch, 4), normal(16)),
    )
    return lambda: ours.backward(*values), (lambda: stock.backward(*values)) if batch < 30 else None


case("`CompiledEstimatorGradient`, 4 qubits, batch", 1, 30, 300, peer="the shift rule")(
    lambda batch: beside_shift_rule(EstimatorQNN, qnn.CompiledEstimatorGradient(), batch)
)
case("`CompiledSamplerGradient`, 4 qubits, batch", 1, 30, 300, peer="the shift rule")(
    lambda batch: beside_shift_rule(SamplerQNN, qnn.CompiledSamplerGradient(), batch)
)


@case("`FidelityKernel`, 6 qubits, rows", 3, 300, 3000, peer="`FidelityStatevectorKernel`")
def _(rows):
    data = normal(rows, 6)
    ours = qnn.FidelityKernel(feature_map=zz_feature_map(6))
    stock = FidelityStatevectorKernel(feature_map=zz_feature_map(6))
    return lambda: ours.evaluate(data), (lambda: stock.evaluate(data)) if rows <= 300 else None


def covariances(rows):
    factors = normal(rows, 7, 20)
    return factors @ np.swapaxes(factors, 1, 2)


@case("`HilbertSchmidtKernel` of 7 × 7 matrices, rows", 3, 300, 3000)
def _(rows):
    data = covariances(rows)
    return lambda: qnn.HilbertSchmidtKernel().evaluate(data)


def both_ways(module, data):
    data = torch.tensor(data, requires_grad=True)
    return lambda: torch.autograd.grad(module(data).sum(), data)


case("`AmplitudeEncoding` of 100 features, batch", 1, 300, 10_000)(
    lambda batch: both_ways(nn.AmplitudeEncoding(), normal(batch, 100))
)
case("`HilbertSchmidtEncoding` of 7 × 7 matrices, batch", 1, 300, 10_000)(
    lambda batch: both_ways(nn.HilbertSchmidtEncoding(matrices=True), covariances(batch))
)
