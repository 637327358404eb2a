"""One circuit's final state in double precision, on all cores. Circuits are built beforehand."""

import os
import time

import numpy as np
import pennylane as qml
import qulacs
import torch
from qiskit_aer import AerSimulator
from qulacs.circuit import QuantumCircuitOptimizer

from qiskit_qtwin.nn import QuantumLayer
from tests.benchmarks import circuit_peers as peers
from tests.benchmarks.machine_learning.circuits import chosen
from tests.benchmarks.timing import print_header, print_row


def ours(parts, x, w):
    layer = QuantumLayer(*parts, readout="state", initial_weights=w).requires_grad_(False)
    return lambda: layer(torch.tensor(x)).numpy()


def aer(parts, x, w, fused_qubits):
    circuit = parts[0].assign_parameters(dict(zip(parts[1] + parts[2], [*x, *w], strict=True)))
    simulator = AerSimulator(method="statevector", fusion_max_qubit=fused_qubits)
    circuit.save_statevector()
    return lambda: simulator.run(circuit, shots=1).result().get_statevector().data


def lightning(gates, n, x, w):
    mirrored = [(name, [n - 1 - q for q in qubits], angle) for name, qubits, angle in gates]
    node = peers.pennylane_node("lightning.qubit", mirrored, n, qml.state, diff_method=None)
    return lambda: node(x, w)


def fused_qulacs(gates, n, x, w, fused_qubits):
    circuit = qulacs.QuantumCircuit(n)
    for name, qubits, angle in gates:
        if angle is None:
            (circuit.add_CNOT_gate if name == "cx" else circuit.add_H_gate)(*qubits)
        else:
            getattr(circuit, f"add_Rot{name[1].upper()}_gate")(qubits[0], angle(x, w))
    if fused_qubits:
        QuantumCircuitOptimizer().optimize(circuit, fused_qubits)

    def run():
        state = qulacs.QuantumState(n)
        circuit.update_quantum_state(state)
        return state  # Its copy to NumPy is not timed.

    return run


def timed(call, expected):
    """The best of up to three runs, in ms; the state is checked up to a phase."""
    times = []
    while len(times) < 3 and sum(times) < 2:
        start = time.perf_counter()
        state = call()
        times.append(time.perf_counter() - start)
    state = state.get_vector() if hasattr(state, "get_vector") else state
    np.testing.assert_allclose(abs(np.vdot(state, expected)), 1)
    return 1e3 * min(times)


def main(*specifications):
    torch.set_num_threads(os.cpu_count())
    print_header("circuit", "qubits", "ours", "Aer", "Lightning", "Qulacs", "fastest peer ÷ ours")
    best_fusion = {}  # From the first size of each circuit, as the larger ones take minutes.
    for name, n, parts in chosen(specifications, (20, 23, 26)):
        rng = np.random.default_rng(0)
        x, w = rng.uniform(-1, 1, n), rng.uniform(-1, 1, len(parts[2]))
        gates, own = peers.gate_list(*parts), ours(parts, x, w)
        expected = own()
        aer_sizes, qulacs_sizes = best_fusion.get(name, ((2, 3, 4, 5), (0, 1, 2, 3, 4)))
        by_aer = {k: timed(aer(parts, x, w, k), expected) for k in aer_sizes}
        by_qulacs = {k: timed(fused_qulacs(gates, n, x, w, k), expected) for k in qulacs_sizes}
        best_fusion[name] = [[min(times, key=times.get)] for times in (by_aer, by_qulacs)]
        by_lightning = timed(lightning(gates, n, x, w), expected)
        rivals = min(by_aer.values()), by_lightning, min(by_qulacs.values())
        milliseconds = timed(own, expected)
        print_row(name, n, milliseconds, *rivals, min(rivals) / milliseconds)
