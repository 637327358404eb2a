"""The layers of ``nn`` and the networks of ``qnn``. A layer is timed forward and backward."""

import numpy as np
import torch
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from torch.nn.utils.parametrizations import orthogonal

from qiskit_qtwin import linalg, nn, qnn
from qiskit_qtwin.circuit import ring_ansatz, spd_feature_map
from tests.benchmarks.orthogonal import MAPS, both_ways
from tests.benchmarks.quantum_layer import ours, sample
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.maths import normal
from tests.benchmarks.timing import race

SIMULATORS = "the faster of Qulacs and Lightning"


def fastest(*calls):
    times = race({call: call for call in calls}, seconds=0.01, rounds=1)
    return min(times, key=times.get)


def circuit_parts(features, ansatz):
    return features.compose(ansatz), list(features.parameters), list(ansatz.parameters)


def beside_simulators(width, reps, batch):
    from tests.benchmarks import circuit_peers as peers

    parts = circuit_parts(spd_feature_map(width), ring_ansatz(width, reps))
    values, gates = sample(parts, np.float64, batch), peers.gate_list(*parts)
    builders = [peers.qulacs_backprop, peers.lightning_qubit][: 1 + (width > 12)]
    step, peer = ours(parts, *values), fastest(*(b(gates, width, *values) for b in builders))
    np.testing.assert_allclose(step(), peer(), atol=1e-6)
    return step, peer


case("`QuantumLayer`, 7 qubits, 10 layers, batch", 1, 100, 1000, peer="Qulacs")(
    lambda batch: beside_simulators(7, 10, batch)
)
case("`QuantumLayer`, 3 qubits, batch 1, layers", 10, 300, 3000, peer="Qulacs")(
    lambda reps: beside_simulators(3, reps, 1)
)
case("`QuantumLayer`, 3 layers, batch 1, qubits", 2, 17, 20, peer=SIMULATORS)(
    lambda width: beside_simulators(width, 3, 1)
)


@case("`QuantumLayer`, 10 qubits, batch 16, Pauli outputs", 1, 300, 3000)
def _(count):
    rng = np.random.default_rng(0)
    strings = [SparsePauliOp("".join(rng.choice(list("IXYZ"), 10))) for _ in range(count)]
    layer = nn.QuantumLayer(*circuit_parts(spd_feature_map(10), ring_ansatz(10, 3)), strings)
    return both_ways(layer, torch.randn(16, 10))


@case("Building a `QuantumLayer` on 10 qubits, layers", 1, 30, 300)
def _(reps):
    parts = circuit_parts(zz_feature_map(10), efficient_su2(10, reps=reps))
    return lambda: nn.QuantumLayer(*parts, qnn.z_observables(10))


@case("`StatevectorQNN`, Jacobians of 5 qubits, batch", 1, 30, 300, peer="`EstimatorQNN`")
def _(batch):
    whole, inputs, weights = circuit_parts(zz_feature_map(5), efficient_su2(5, reps=1))
    stock = EstimatorQNN(
        circuit=whole, input_params=inputs, weight_params=weights, observables=qnn.z_observables(5)
    )
    network, values = qnn.StatevectorQNN.from_qnn(stock), (normal(batch, 5), normal(len(weights)))
    peer = (lambda: stock.backward(*values)) if batch < 100 else None
    return lambda: network.backward(*values), peer


@case("`StatevectorSamplerQNN`, Jacobians of 5 qubits, batch", 1, 30, 300, peer="`SamplerQNN`")
def _(batch):
    whole, inputs, weights = circuit_parts(zz_feature_map(5), efficient_su2(5, reps=1))
    stock = SamplerQNN(circuit=whole, input_params=inputs, weight_params=weights)
    network = qnn.StatevectorSamplerQNN.from_qnn(stock)
    values = normal(batch, 5), normal(len(weights))
    peer = (lambda: stock.backward(*values)) if batch < 30 else None
    return lambda: network.backward(*values), peer


@case("`OrthogonalQNN`, Jacobians of 9 qubits, batch", 1, 100, 1000)
def _(batch):
    network = qnn.OrthogonalQNN(linalg.Layout.of("pyramid", 9), input_gradients=True)
    values = normal(batch, 9), normal(36)
    return lambda: network.backward(*values)


def beside_torch(layer, stock, inputs):
    mapped = (orthogonal(stock(), orthogonal_map=name, use_trivialization=True) for name in MAPS)
    return both_ways(layer, inputs), fastest(*(both_ways(peer, inputs) for peer in mapped))


def dense(inputs, outputs, batch):
    layer, rows = nn.OrthoLinear(inputs, outputs), torch.randn(batch, inputs)
    return beside_torch(layer, lambda: torch.nn.Linear(inputs, outputs), rows)


case("`OrthoLinear`, batch 1, width", 3, 101, 321, peer="torch's map")(lambda n: dense(n, n, 1))
case("`OrthoLinear`, width 37, batch", 3, 1001, 10_001, peer="torch's map")(
    lambda batch: dense(37, 37, batch)
)
case("`OrthoLinear` to 5 outputs, batch 64, inputs", 9, 301, 3001, peer="torch's map")(
    lambda width: dense(width, 5, 64)
)


def convolution(name, axes):
    kind = getattr(torch.nn, name.removeprefix("Ortho").replace("D", "d"))

    def build(side):
        layer, inputs = getattr(nn, name)(3, 5, 3), torch.randn(1, 3, *[side] * axes)
        return both_ways(layer, inputs), both_ways(kind(3, 5, 3), inputs)

    return build


for axes, sides in {1: (9, 10_001, 100_001), 2: (9, 101, 321), 3: (5, 23, 49)}.items():
    for name in (f"OrthoConv{axes}D", f"OrthoConvTranspose{axes}D"):
        title = f"`{name}`(3, 5, 3), batch 1, side"
        case(title, *sides, peer="torch, unconstrained")(convolution(name, axes))


@case("`HammingLinear`(13, 3), batch", 1, 64, 640)
def _(batch):
    layer = nn.HammingLinear(13, 3)
    return both_ways(layer, torch.randn(batch, layer.in_features))


def small_posterior():
    layers = nn.OrthoLinear(9, 17), torch.nn.Tanh(), torch.nn.Linear(17, 1)
    return nn.bayesian(torch.nn.Sequential(*layers))


@case("`bayesian`, `gaussian_nll`, `Posterior`.fit, steps", 1, 100, 1000)
def _(steps):
    data = torch.randn(1000, 9), torch.randn(1000, 1)
    return lambda: small_posterior().fit(*data, nn.gaussian_nll(0.1), steps=steps)


@case("`Prediction` of 32 draws, rows", 1, 1000, 10_000)
def _(rows):
    posterior, inputs = small_posterior(), torch.randn(rows, 9)
    return lambda: posterior.predict(inputs).std
