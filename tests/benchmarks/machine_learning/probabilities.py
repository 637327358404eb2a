"""A training step on all probabilities: the gradient of their sum with fixed factors.

Lightning's adjoint method takes no probabilities, so it gets that sum as one sparse observable.
Qulacs gets the adjoint state. Both are quicker than a real loss would be.
"""

import numpy as np
import pennylane as qml
import qulacs
import torch
from scipy.sparse import diags

from qiskit_qtwin.nn import QuantumLayer
from tests.benchmarks import circuit_peers as peers
from tests.benchmarks import quantum_layer
from tests.benchmarks.machine_learning.circuits import chosen
from tests.benchmarks.timing import print_header, print_row, race


def ours(parts, x, w, factors):
    layer = QuantumLayer(*parts, readout="probabilities", initial_weights=w)
    inputs, cotangents = torch.tensor(x), torch.tensor(factors).repeat(len(x), 1)
    return lambda: torch.autograd.grad(layer(inputs), layer.weight, cotangents)[0].numpy()


def first_qubit_highest(factors, n):
    return factors.reshape([2] * n).T.ravel()


def tensorcircuit(gates, n, x, w, factors, scan):
    final_state = peers.tensorcircuit_state(gates, n, x.dtype, scan)

    def probabilities(x, w):
        state = final_state(x, w)
        return state.real**2 + state.imag**2

    return peers.jitted_step(probabilities, x, w, first_qubit_highest(factors, n))


def lightning(gates, n, x, w, factors):
    total = qml.SparseHamiltonian(diags(first_qubit_highest(factors, n)).tocsr(), range(n))
    node = peers.pennylane_node(
        "lightning.qubit", gates, n, lambda: qml.expval(total), diff_method="adjoint"
    )
    x, w = torch.tensor(x), torch.tensor(w, requires_grad=True)
    return lambda: torch.autograd.grad(node(x, w).sum(), w)[0].numpy()


def qulacs_adjoint(gates, n, x, w, factors):
    circuit, angles = qulacs.ParametricQuantumCircuit(n), []
    for name, qubits, angle in gates:
        if angle is None:
            (circuit.add_CNOT_gate if name == "cx" else circuit.add_H_gate)(*qubits)
        else:
            getattr(circuit, f"add_parametric_{name.upper()}_gate")(qubits[0], 0)
            angles.append(angle)
    trained = {slot: angle.weight for slot, angle in enumerate(angles) if hasattr(angle, "weight")}
    loaded = {slot: angle for slot, angle in enumerate(angles) if slot not in trained}
    weigh, state = qulacs.gate.DiagonalMatrix(list(range(n)), 2 * factors), qulacs.QuantumState(n)

    def step():
        for slot, index in trained.items():
            circuit.set_parameter(slot, -w[index])  # Qulacs turns the other way.
        slopes = np.zeros(len(angles))
        for row in np.array([-angle(x, w) for angle in loaded.values()]).T.tolist():
            for slot, value in zip(loaded, row, strict=True):
                circuit.set_parameter(slot, value)
            state.set_zero_state()
            circuit.update_quantum_state(state)
            weigh.update_quantum_state(state)
            slopes -= circuit.backprop_inner_product(state)
        gradient = np.zeros(len(w))
        gradient[list(trained.values())] = slopes[list(trained)]
        return gradient

    return step


def main(*specifications):
    torch.set_num_threads(1)
    names = ["ours", "our ⟨Z⟩", "TensorCircuit-NG", "Lightning", "Qulacs"]
    print_header("circuit", "qubits", "batch", *names, "fastest peer ÷ ours", "ours ÷ our ⟨Z⟩")
    for name, n, parts in chosen(specifications, (4, 8, 12, 16)):
        batch = 64 if n <= 12 else 8
        x, w, z_factors = quantum_layer.sample(parts, np.float64, batch)
        values = x, w, np.random.default_rng(1).uniform(-1, 1, 2**n)
        gates = peers.gate_list(*parts)
        steps = {
            "ours": ours(parts, *values),
            "TensorCircuit-NG": tensorcircuit(gates, n, *values, scan=False),
            "Lightning": lightning(gates, n, *values),
            "Qulacs": qulacs_adjoint(gates, n, *values),
        }
        if peers.repeated_layers(gates)[1]:
            steps["scan"] = tensorcircuit(gates, n, *values, scan=True)
        for step in steps.values():
            np.testing.assert_allclose(step(), steps["ours"](), atol=1e-6)
        times = race(steps | {"our ⟨Z⟩": quantum_layer.ours(parts, x, w, z_factors)}, 0.1, 2, 0.5)
        times["TensorCircuit-NG"] = min(times["TensorCircuit-NG"], times.get("scan", np.inf))
        own, z, *rivals = row = [times[name] for name in names]
        print_row(name, n, batch, *row, min(rivals) / own, own / z)
