"""QuantumLayer beside other simulators: forward and backward, batch 64, on one core.

taskset -c 0 python -m tests.benchmarks.quantum_layer [WORKLOAD:QUBITS ...]
python -m tests.benchmarks.quantum_layer threads
"""

import sys

import numpy as np
import torch
from qiskit.circuit.library import efficient_su2, real_amplitudes, zz_feature_map

from qiskit_qtwin.circuit import ring_ansatz, spd_feature_map
from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.qnn import z_observables
from tests.benchmarks.timing import print_header, print_row, race

WORKLOADS = {
    "reference": (spd_feature_map, ring_ansatz),
    "efficient_su2": (spd_feature_map, efficient_su2),
    "zz_real_amplitudes": (zz_feature_map, real_amplitudes),
}
USUAL = ["reference:10", *(f"{name}:{n}" for name in list(WORKLOADS)[1:] for n in (4, 8, 12, 16))]


def workload(name, n):
    features, ansatz = (build(n) for build in WORKLOADS[name])
    return features.compose(ansatz), list(features.parameters), list(ansatz.parameters)


def sample(parts, dtype, batch=64):
    rng = np.random.default_rng(0)
    shapes = (batch, len(parts[1])), len(parts[2]), parts[0].num_qubits
    return [rng.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def ours(parts, x, w, cotangent):
    layer = QuantumLayer(*parts, z_observables(len(cotangent)), initial_weights=w)
    inputs, cotangents = torch.tensor(x), torch.tensor(cotangent).repeat(len(x), 1)
    return lambda: torch.autograd.grad(layer(inputs), layer.weight, cotangents)[0].numpy()


def beside_peers(specifications):
    from tests.benchmarks import circuit_peers as peers

    # Each peer's set-ups; the fastest one counts.
    set_ups = {
        "TensorCircuit-NG": [peers.tensorcircuit_jax, peers.tensorcircuit_scan],
        "Qulacs": [peers.qulacs_backprop],
        "lightning.qubit": [peers.lightning_qubit],
        "default.qubit": [peers.default_qubit],
    }
    print_header("circuit", "qubits", "precision", "ours (ms)", *set_ups, "fastest peer ÷ ours")
    for name, n in (specification.split(":") for specification in specifications):
        parts = workload(name, int(n))
        gates = peers.gate_list(*parts)
        contenders = {}
        for dtype in (np.float32, np.float64):
            values = sample(parts, dtype)
            contenders[dtype, "ours", ours] = step = ours(parts, *values)
            for peer, builders in set_ups.items():
                if dtype == np.float32 and peer != "TensorCircuit-NG":
                    continue
                # It holds every intermediate state, which is many gigabytes here.
                if int(n) > 12 and peer == "default.qubit":
                    continue
                for build in builders:
                    # Unrolled, ten layers take minutes to compile, and then run more slowly.
                    if name == "reference" and build is peers.tensorcircuit_jax:
                        continue
                    contenders[dtype, peer, build] = rival = build(gates, int(n), *values)
                    np.testing.assert_allclose(rival(), step(), atol=2e-3)
        times = {}
        for (dtype, peer, _), time in race(contenders).items():
            times[dtype, peer] = min(time, times.get((dtype, peer), time))
        for dtype in (np.float32, np.float64):
            row = [times.get((dtype, peer), "–") for peer in ("ours", *set_ups)]
            # A peer's double precision also serves a user who asks for single.
            rivals = [t for (d, p), t in times.items() if p != "ours" and d in (dtype, np.float64)]
            print_row(name, n, dtype.__name__, *row, min(rivals) / row[0])


def by_threads():
    parts = workload("reference", 10)
    print_header("precision", "one thread (ms)", "two threads (ms)", "ratio")
    for dtype in (np.float32, np.float64):
        step, times = ours(parts, *sample(parts, dtype)), []
        for threads in (1, 2):
            torch.set_num_threads(threads)
            times.append(race({threads: step})[threads])
        print_row(dtype.__name__, *times, times[0] / times[1])


if __name__ == "__main__":
    if sys.argv[1:] == ["threads"]:
        by_threads()
    else:
        torch.set_num_threads(1)
        beside_peers(sys.argv[1:] or USUAL)
