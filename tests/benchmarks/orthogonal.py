"""The orthogonal layers beside their peers, on one thread, in float32 unless stated.

python -m tests.benchmarks.orthogonal [widths] [batches] [convolution] [posterior] [subspace]
"""

import os
import sys

import numpy as np
import torch
from torch.nn.utils.parametrizations import orthogonal

from qiskit_qtwin import nn
from qiskit_qtwin.circuit import orthogonal_layer
from qiskit_qtwin.simulator.givens import orthogonal_matrix
from tests.benchmarks.timing import print_header, print_row, race

MAPS = ("cayley", "matrix_exp", "householder")


def both_ways(layer, inputs):
    wanted, cotangent = [inputs.requires_grad_(), *layer.parameters()], layer(inputs).detach()
    return lambda: torch.autograd.grad(layer(inputs), wanted, cotangent)


def dense(sizes):
    print_header(
        "width", "batch", "torch's fastest map (ms)", "nn.Linear", "pyramid", "butterfly",
        "map ÷ pyramid", "Linear ÷ butterfly",
    )  # fmt: skip
    for width, batch in sizes:
        layers = {"linear": torch.nn.Linear(width, width, bias=False)}
        for name in MAPS:
            plain = torch.nn.Linear(width, width, bias=False)
            layers[name] = orthogonal(plain, orthogonal_map=name, use_trivialization=False)
        for name in ("pyramid", "butterfly"):
            layers[name] = nn.OrthoLinear(width, width, name, bias=False)
        inputs = torch.randn(batch, width)
        t = race({name: both_ways(layer, inputs) for name, layer in layers.items()}, 0.08)
        best, linear, pyramid, butterfly = (
            min(map(t.get, MAPS)),
            t["linear"],
            t["pyramid"],
            t["butterfly"],
        )
        print_row(
            width, batch, best, linear, pyramid, butterfly, best / pyramid, linear / butterfly
        )


def widths():
    dense((width, 64) for width in (8, 32, 64, 100, 128, 256, 512))


def batches():
    dense((width, batch) for width in (8, 32, 128, 512) for batch in (1, 512, 4096, 65_536))


def convolution():
    print_header("channels, filters, kernel", "nn.Conv3d (ms)", "OrthoConv3D", "ratio")
    for shape in ((1, 8, 2), (1, 16, 3), (8, 16, 3)):
        inputs = torch.randn(64, shape[0], 16, 16, 16)
        t = race(
            {kind: both_ways(kind(*shape), inputs) for kind in (torch.nn.Conv3d, nn.OrthoConv3D)}
        )
        print_row(shape, *t.values(), t[nn.OrthoConv3D] / t[torch.nn.Conv3d])


def training_step(build, inputs, method):
    model, targets = build(), build()(inputs).detach()
    trained = nn.bayesian(model, method) if method else model
    optimizer = torch.optim.Adam(trained.parameters())

    def misfit(model):
        return torch.nn.functional.mse_loss(model(inputs), targets)

    def step():
        optimizer.zero_grad()
        (trained.loss(misfit, 1000) if method else misfit(model)).backward()
        optimizer.step()

    return step


def posterior():
    def stack(width, layout):
        return lambda: torch.nn.Sequential(
            nn.OrthoLinear(width, width, layout),
            torch.nn.Tanh(),
            nn.OrthoLinear(width, width, layout),
        )

    models = {
        f"two {layout} layers of {width}": (stack(width, layout), torch.randn(64, width))
        for layout, width in (
            ("pyramid", 8),
            ("butterfly", 128),
            ("pyramid", 128),
            ("pyramid", 512),
        )
    }
    models["OrthoConv3D(1, 8, 2)"] = lambda: nn.OrthoConv3D(1, 8, 2), torch.randn(64, 1, 16, 16, 16)
    print_header("model", "point step with Adam (ms)", "mean-field step", "ratio")
    for name, parts in models.items():
        t = race({method: training_step(*parts, method) for method in (None, "mean_field")})
        print_row(name, *t.values(), t["mean_field"] / t[None])


def subspace():
    print_header("qubits, weight", "ours, one state in float64 (ms)", "ffsim", "Aer", "peer ÷ ours")
    for n, k in ((8, 4), (16, 2), (16, 8), (20, 10)):
        t = race(subspace_contenders(n, k))
        print_row((n, k), *t.values(), min(t["ffsim"], t["aer"]) / t["ours"])


def subspace_contenders(n, k):
    # On one core, ffsim's idle threads cost it more than its arithmetic.
    os.environ["RAYON_NUM_THREADS"] = "1"
    import ffsim
    from qiskit import QuantumCircuit, transpile
    from qiskit_aer import AerSimulator

    layer = nn.HammingLinear(n, k, dtype=torch.float64).requires_grad_(False)
    vector = torch.nn.functional.normalize(
        torch.randn(layer.in_features, dtype=torch.float64), dim=0
    )
    states = np.flatnonzero(np.bitwise_count(np.arange(1 << n)) == k)
    matrix, full = orthogonal_matrix(layer.layout, layer.weight), np.zeros(1 << n, complex)
    full[states] = vector.numpy()
    simulator = AerSimulator(method="statevector", max_parallel_threads=1)
    gates = orthogonal_layer(n).assign_parameters(layer.weight.tolist())
    circuit = QuantumCircuit(n)
    circuit.set_statevector(full)
    for gate in gates.data:
        circuit.unitary(gate.operation.to_matrix(), gate.qubits)
    circuit.save_statevector()
    circuit, start = transpile(circuit, simulator, optimization_level=0), full[states]
    contenders = {
        "ours": lambda: layer(vector).numpy(),
        "ffsim": lambda: ffsim.apply_orbital_rotation(start, matrix, n, k),
        "aer": lambda: np.asarray(simulator.run(circuit).result().get_statevector())[states],
    }
    for run in contenders.values():
        np.testing.assert_allclose(run(), contenders["ours"](), atol=1e-9)
    return contenders


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or ["widths", "batches", "convolution", "posterior", "subspace"]:
        globals()[name]()
