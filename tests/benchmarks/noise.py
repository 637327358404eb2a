"""Training under noise: a step beside other density-matrix simulators, and what it is worth.

python -m tests.benchmarks.noise step CIRCUIT [PEER ...]
python -m tests.benchmarks.noise sizes
python -m tests.benchmarks.noise training [BACKEND]
"""

import itertools
import math
import sys

import numpy as np
import torch
from qiskit.circuit import Measure, Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import CXGate, RZGate, SXGate, XGate
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit_ibm_runtime.fake_provider import FakeFez

from qiskit_qtwin import run_on
from qiskit_qtwin.execution.jobs.modes import backend_named
from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.qnn import z_observables
from tests.benchmarks.quantum_layer import sample, workload
from tests.benchmarks.timing import print_header, print_row, race

DAMPING = 0.005
READOUT_ERROR = 0.01
KRAUS = np.array([[[1, 0], [0, math.sqrt(1 - DAMPING)]], [[0, math.sqrt(DAMPING)], [0, 0]]])


def reuploading(n, layers=3):
    """Inputs in every layer, so that no part of the circuit is shared among the rows."""
    x, w = ParameterVector("x", n), ParameterVector("w", 2 * n * (layers + 1))
    circuit, angles = QuantumCircuit(n), iter(w)
    for layer in range(layers + 1):
        for qubit in range(n):
            if layer < layers:
                circuit.ry(x[qubit], qubit)
            circuit.rz(next(angles), qubit)
            circuit.ry(next(angles), qubit)
        for qubit in range(n - 1 if layer < layers else 0):
            circuit.cx(qubit, qubit + 1)
    return circuit, list(x), list(w)


def parts_of(name, n):
    return reuploading(n) if name == "reuploading" else workload(name, n)


def damped_device(n):
    """The lightest job for a peer: no routing, and no noise but damping after each CNOT."""
    t1 = 1e-4
    target = Target(num_qubits=n, qubit_properties=[QubitProperties(t1, 2 * t1)] * n)
    for gate in (RZGate(Parameter("a")), SXGate(), XGate()):
        target.add_instruction(gate, {(qubit,): None for qubit in range(n)})
    link = InstructionProperties(duration=-t1 * math.log1p(-DAMPING))
    target.add_instruction(CXGate(), dict.fromkeys(itertools.permutations(range(n), 2), link))
    readout = InstructionProperties(error=READOUT_ERROR)
    target.add_instruction(Measure(), {(qubit,): readout for qubit in range(n)})
    return target


def ours(parts, device, x, w, cotangent, **options):
    observables = z_observables(len(cotangent))
    layer = QuantumLayer(*parts, observables, initial_weights=w, noise=device, **options)
    inputs, cotangents = torch.tensor(x), torch.tensor(cotangent).repeat(len(x), 1)
    return lambda: torch.autograd.grad(layer(inputs), layer.weight, cotangents)[0].numpy()


def tensorcircuit(gates, n, x, w, cotangent):
    """JAX with jit, vmap and scan; each CNOT and its noise are one superoperator."""
    import tensorcircuit as tc

    from tests.benchmarks import circuit_peers as peers

    tc.set_backend("jax")
    tc.set_dtype("complex64")
    cnot = np.eye(4)[[0, 1, 3, 2]]
    kraus = [(np.kron(a, b) @ cnot).astype(np.complex64) for a in KRAUS for b in KRAUS]

    def run(state, part, angles):
        circuit, angles = tc.DMCircuit(n, dminputs=state), iter(angles)
        for name, qubits, _ in part:
            if name == "cx":
                circuit.general_kraus([tc.gates.Gate(one) for one in kraus], *qubits)
            else:
                getattr(circuit, name)(*qubits, theta=next(angles))
        return circuit.densitymatrix()

    final_state = peers.layered_state(run, gates, scan=True)
    signs = (1 - 2 * READOUT_ERROR) * peers.z_signs(n, x.dtype)
    return peers.jitted_step(
        lambda x, w: final_state(x, w).diagonal().real @ signs, x, w, cotangent
    )


def _mixed_node(gates, n):
    import pennylane as qml

    from tests.benchmarks.circuit_peers import PENNYLANE_GATES

    @qml.qnode(qml.device("default.mixed", wires=n), diff_method="backprop")
    def node(x, w):
        for name, qubits, angle in gates:
            PENNYLANE_GATES[name](*([angle(x, w)] if angle else []), wires=qubits)
            for qubit in qubits if name == "cx" else ():
                qml.AmplitudeDamping(DAMPING, qubit)
        return qml.probs(range(n))

    return node


def default_mixed_torch(gates, n, x, w, cotangent):
    """Backpropagation, with the batch broadcast."""
    from tests.benchmarks.circuit_peers import z_signs

    node = _mixed_node(gates, n)
    values = torch.tensor((1 - 2 * READOUT_ERROR) * z_signs(n, float) @ cotangent)
    x, w = torch.tensor(x), torch.tensor(w, requires_grad=True)
    return lambda: torch.autograd.grad((node(x, w) * values).sum(), w)[0].numpy()


def default_mixed_jax(gates, n, x, w, cotangent):
    """JAX with jit and vmap."""
    from tests.benchmarks import circuit_peers as peers

    node = _mixed_node(gates, n)
    signs = (1 - 2 * READOUT_ERROR) * peers.z_signs(n, x.dtype)
    return peers.jitted_step(lambda x, w: node(x, w) @ signs, x, w, cotangent)


def step(name, *peers, n=6):
    from tests.benchmarks.circuit_peers import gate_list

    every = {one.__name__: one for one in (tensorcircuit, default_mixed_torch, default_mixed_jax)}
    parts = parts_of(name, n)
    values = sample(parts, np.float32)
    own = ours(parts, damped_device(n), *values)
    on_fez = ours(parts, FakeFez(), *values)
    print_header("circuit", "peer", "ours (ms)", "ours on FakeFez", "peer (ms)", "peer ÷ ours")
    for label in peers or every:
        peer = every[label](gate_list(*parts), n, *values)
        np.testing.assert_allclose(peer(), own(), atol=5e-3)
        times = race({"ours": own, "fez": on_fez, "peer": peer}, rounds=2, patience=1)
        print_row(name, label, *times.values(), times["peer"] / times["ours"])


def sizes():
    device = FakeFez()
    print_header("qubits", "efficient_su2 (ms)", "with 4,000 shots", "reuploading")
    for n in (4, 6, 8, 10):
        steps = {}
        for name, shots in [
            ("efficient_su2", None),
            ("efficient_su2", 4000),
            ("reuploading", None),
        ]:
            parts = parts_of(name, n)
            steps[name, shots] = ours(parts, device, *sample(parts, np.float32), shots=shots)
        print_row(n, *race(steps, rounds=1).values())


def fitted(model, x, y, steps=600):
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for rows in torch.randint(len(x), (steps, 64)):
        optimizer.zero_grad()
        (model(x[rows]) - y[rows]).square().mean().backward()
        optimizer.step()
        schedule.step()
    return model.requires_grad_(False)


def training(name="fake_fez", shots=1000, seeds=3):
    """Friedman's first regression problem, with the same first weights for both trainings."""
    from sklearn.datasets import make_friedman1

    x, y = (torch.tensor(one).float() for one in make_friedman1(1300, 5, random_state=0))
    x, y = 2 * x - 1, ((y - y.mean()) / y.std())[:, None]
    device, errors = backend_named(name), {}

    def trained(seed, **noise):
        torch.manual_seed(seed)
        layer = QuantumLayer(*reuploading(5, 5), z_observables(5), **noise)
        return fitted(torch.nn.Sequential(layer, torch.nn.Linear(5, 1)), x[:1000], y[:1000])

    def record(label, model):
        error = (model(x[1000:]) - y[1000:]).square().mean().sqrt() / y[1000:].std()
        errors.setdefault(label, []).append(error.item())
        print(label, error.item(), file=sys.stderr)

    for seed in range(seeds):
        exact = trained(seed)
        record("trained exactly, run exactly", exact)
        noisy = trained(seed, noise=device, shots=shots)
        for label, model, mitigate in [
            ("trained exactly, on the device, no mitigation", exact, False),
            ("trained exactly, on the device, readout mitigated", exact, "readout"),
            ("trained exactly, on the device, gates mitigated too", exact, True),
            ("trained under noise, on the device, no mitigation", noisy, False),
        ]:
            with run_on(model, device, shots, mitigate=mitigate, seed=seed, budget=math.inf):
                record(label, model)
        record("classical: linear", fitted(torch.nn.Linear(5, 1), x[:1000], y[:1000]))
        layers = torch.nn.Linear(5, 9), torch.nn.Tanh(), torch.nn.Linear(9, 1)
        record(
            "classical: MLP, as many weights",
            fitted(torch.nn.Sequential(*layers), x[:1000], y[:1000]),
        )
    print_header("model", "mean test NRMSE", "each seed")
    for label, each in errors.items():
        print_row(label, float(np.mean(each)), ", ".join(f"{one:.3f}" for one in each))


if __name__ == "__main__":
    torch.set_num_threads(1)
    command, *rest = sys.argv[1:]
    {"step": step, "sizes": sizes, "training": training}[command](*rest)
