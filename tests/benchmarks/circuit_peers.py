"""The same circuit in other simulators. Each builder returns a forward and backward pass.

A pass returns the gradient, by the weights, of the sum over the batch of every qubit's ⟨Z⟩ times a
cotangent. Qulacs and Lightning get that sum as one observable, which is their quickest way.
"""

import jax
import numpy as np
import pennylane as qml
import qulacs
import tensorcircuit as tc
import torch
from qiskit.circuit import ParameterExpression
from sympy import lambdify

PENNYLANE_GATES = {
    "ry": qml.RY,
    "rz": qml.RZ,
    "rzz": qml.IsingZZ,
    "cx": qml.CNOT,
    "h": qml.Hadamard,
}


def gate_list(circuit, inputs, weights):
    """(name, qubits, angle function of x and w) for each gate; CX·P·CX is given as one RZZ."""
    gates = []
    weight_indices = {weight: index for index, weight in enumerate(weights)}
    for instruction in circuit.data:
        name, angle = instruction.name, None
        qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        if instruction.params:
            angle = _angle_function(instruction.params[0], inputs, weight_indices)
        if name == "cx" and len(gates) > 1:
            before, middle = gates[-2:]
            if before[:2] == ("cx", qubits) and middle[:2] == ("rz", qubits[1:]):
                gates[-2:] = [("rzz", qubits, middle[2])]
                continue
        gates.append(("rz" if name == "p" else name, qubits, angle))
    return gates


def _angle_function(expression: ParameterExpression, inputs, weight_indices):
    if expression in weight_indices:
        index = weight_indices[expression]
        function = lambda x, w: w[index]  # noqa: E731
        function.weight = index
        return function
    used = list(expression.parameters)
    formula = lambdify([p.sympify() for p in used], expression.sympify(), "math")
    columns = [inputs.index(p) for p in used]
    return lambda x, w: formula(*(x[..., column] for column in columns))


def repeated_layers(gates):
    """The gates before the longest run of identical trained layers, those layers, and the rest."""
    shapes = [
        (name, qubits) if angle is None or hasattr(angle, "weight") else object()
        for name, qubits, angle in gates
    ]
    best = (0, 0, 1)
    for period in range(1, len(gates) // 2 + 1):
        matched = 0
        for end in range(period, len(gates)):
            matched = matched + 1 if shapes[end] == shapes[end - period] else 0
            covered = (matched // period + 1) * period
            if matched >= period and covered > best[0]:
                best = (covered, end + 1 - covered, period)
    covered, start, period = best
    layers = [gates[first : first + period] for first in range(start, start + covered, period)]
    return gates[:start], layers, gates[start + covered :]


def jitted_step(expectations, x, w, cotangent):
    def loss(w, x):
        return (jax.vmap(expectations, (0, None))(x, w) * cotangent).sum()

    # Compiled now: the precision is a global setting, and a later trace would see another.
    on_device = jax.device_put((w, x))
    step = jax.jit(jax.value_and_grad(loss)).lower(*on_device).compile()
    return lambda: np.asarray(step(*on_device)[1])


def z_signs(n, dtype):
    return (1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n)[::-1] & 1)).astype(dtype)


def layered_state(run, gates, scan):
    """The final state as a function of x and w; with ``scan``, repeated layers are one loop.

    ``run(state, gates, angles)`` applies gates to a state, or to |0⟩ if that is None.
    """
    before, layers, after = repeated_layers(gates) if scan else (gates, [], [])

    def final_state(x, w):
        state = run(None, before, [angle(x, w) for _, _, angle in before if angle])
        if layers:
            rows = np.array([[angle.weight for _, _, angle in layer if angle] for layer in layers])
            state, _ = jax.lax.scan(lambda s, row: (run(s, layers[0], row), None), state, w[rows])
        if after:
            state = run(state, after, [angle(x, w) for _, _, angle in after if angle])
        return state

    return final_state


def tensorcircuit_state(gates, n, dtype, scan):
    tc.set_backend("jax")
    tc.set_dtype("complex64" if dtype == np.float32 else "complex128")

    def run(state, part, angles):
        circuit, angles = tc.Circuit(n, inputs=state), iter(angles)
        for name, qubits, angle in part:
            getattr(circuit, name)(*qubits, **({"theta": next(angles)} if angle else {}))
        return circuit.state()

    return layered_state(run, gates, scan)


def z_step(final_state, n, x, w, cotangent):
    def expectations(x, w):
        state = final_state(x, w)
        return (state.real**2 + state.imag**2) @ z_signs(n, x.dtype)

    return jitted_step(expectations, x, w, cotangent)


def tensorcircuit_jax(gates, n, x, w, cotangent, scan=False):
    return z_step(tensorcircuit_state(gates, n, x.dtype, scan), n, x, w, cotangent)


def tensorcircuit_scan(gates, n, x, w, cotangent):
    return tensorcircuit_jax(gates, n, x, w, cotangent, scan=True)


def pennylane_node(device, gates, n, measure, **options):
    @qml.qnode(qml.device(device, wires=n), **options)
    def node(x, w):
        for name, qubits, angle in gates:
            PENNYLANE_GATES[name](*([angle(x, w)] if angle else []), wires=qubits)
        return measure()

    return node


def each_z(n):
    return lambda: [qml.expval(qml.Z(q)) for q in range(n)]


def _torch_step(loss, x, w):
    x, w = torch.tensor(x), torch.tensor(w, requires_grad=True)
    return lambda: torch.autograd.grad(loss(x, w), w)[0].numpy()


def default_qubit(gates, n, x, w, cotangent):
    node = pennylane_node("default.qubit", gates, n, each_z(n))
    return _torch_step(
        lambda x, w: (torch.stack(node(x, w), 1) @ torch.tensor(cotangent)).sum(), x, w
    )


def lightning_qubit(gates, n, x, w, cotangent):
    total = qml.Hamiltonian(cotangent, [qml.Z(q) for q in range(n)])
    node = pennylane_node(
        "lightning.qubit", gates, n, lambda: qml.expval(total), diff_method="adjoint"
    )
    return _torch_step(lambda x, w: node(x, w).sum(), x, w)


def qulacs_backprop(gates, n, x, w, cotangent):
    circuit, trained, loaded = qulacs.ParametricQuantumCircuit(n), {}, {}
    for name, qubits, angle in gates:
        if angle is None:
            (circuit.add_CNOT_gate if name == "cx" else circuit.add_H_gate)(*qubits)
            continue
        (trained if hasattr(angle, "weight") else loaded)[circuit.get_parameter_count()] = angle
        if name == "rzz":
            circuit.add_parametric_multi_Pauli_rotation_gate(qubits, [3, 3], 0)
        else:
            getattr(circuit, f"add_parametric_{name.upper()}_gate")(qubits[0], 0)
    total = qulacs.Observable(n)
    for qubit in range(n):
        total.add_operator(cotangent[qubit], f"Z {qubit}")

    def step():
        for slot, angle in trained.items():
            circuit.set_parameter(slot, -w[angle.weight])  # Qulacs turns the other way.
        columns = np.array([-angle(x, w) for angle in loaded.values()]).T.tolist()
        slopes = np.zeros(circuit.get_parameter_count())
        for row in columns:
            for slot, value in zip(loaded, row, strict=True):
                circuit.set_parameter(slot, value)
            slopes -= circuit.backprop(total)
        gradient = np.zeros(len(w))
        gradient[[angle.weight for angle in trained.values()]] = slopes[list(trained)]
        return gradient

    return step
