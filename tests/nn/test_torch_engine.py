import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, Statevector
from qiskit_machine_learning.circuit.library import raw_feature_vector
from torch.autograd import forward_ad
from torch.func import functional_call, grad, hessian, jacfwd, jacrev, vmap

from qiskit_qtwin.linalg import Layout
from qiskit_qtwin.nn import HammingLinear, OrthoConv1D, OrthoLinear, QuantumLayer
from qiskit_qtwin.nn.engines import evaluators
from qiskit_qtwin.simulator.in_torch.statevector import run_program

DOUBLE = {"dtype": torch.float64}


def circuit_layer(loaded=False, **options):
    x, w = ParameterVector("in", 4), ParameterVector("w", 3)
    circuit = QuantumCircuit(3)
    if loaded:
        loader = raw_feature_vector(4)
        x = list(loader.parameters)
        circuit.compose(loader, [2, 0], inplace=True)
    circuit.ry(x[0] * w[0], 0)
    circuit.rx(x[1] ** 2 + x[2].cos(), 1)
    circuit.cry(w[1], 0, 2)
    circuit.cx(1, 0)
    circuit.u(w[2], x[3], w[0].exp(), 2)
    circuit.rzz(w[1], 1, 2)
    return QuantumLayer(circuit, x, w, **options, **DOUBLE)


class RealState(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = circuit_layer(readout="state")

    def forward(self, inputs):
        return torch.view_as_real(self.layer(inputs))


MODELS = {
    "expectations": lambda: circuit_layer(observables=["ZIZ", "XYI", "III"]),
    "probabilities": lambda: circuit_layer(readout="probabilities", qubits=[2, 1]),
    "loaded": lambda: circuit_layer(loaded=True, observables=["ZXI"]),
    "state": RealState,
    "narrowing": lambda: OrthoLinear(4, 2, **DOUBLE),
    "widening": lambda: OrthoLinear(4, 6, "brick", **DOUBLE),
    "reflected": lambda: OrthoLinear.from_matrix(np.eye(4)[[1, 0, 2, 3]]),
    "hamming": lambda: HammingLinear(4, 3, "butterfly", **DOUBLE),
    "convolution": lambda: torch.nn.Sequential(
        torch.nn.Unflatten(-1, (1, 4)), OrthoConv1D(1, 2, 3, **DOUBLE)
    ),
}


@pytest.fixture(params=MODELS)
def model(request):
    torch.manual_seed(0)
    return MODELS[request.param]()


def as_function(model):
    names = [name for name, _ in model.named_parameters()]

    def outputs(inputs, *parameters):
        return functional_call(model, dict(zip(names, parameters, strict=True)), inputs)

    return outputs, (torch.rand(2, 4, requires_grad=True, **DOUBLE), *model.parameters())


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(0, 2**16))
def test_every_readout_is_that_of_statevector(width, seed):
    circuit = random_circuit(width, 4, max_operands=min(width, 3), seed=seed)
    state = Statevector(circuit)
    pauli = "".join(np.random.default_rng(seed).choice(list("IXYZ"), width))
    for options, expected in [
        ({"readout": "state"}, state.data.view(float)),
        ({"readout": "probabilities", "qubits": [width - 1]}, state.probabilities([width - 1])),
        ({"observables": pauli}, [state.expectation_value(Pauli(pauli)).real]),
    ]:
        executable = QuantumLayer(circuit, **options).neural_network.executable
        nothing = torch.empty(0, **DOUBLE)
        np.testing.assert_allclose(run_program(executable, nothing, nothing), expected, atol=1e-9)


def test_first_and_second_derivatives_match_finite_differences(model):
    function, operands = as_function(model)
    every = {"check_batched_grad": True, "fast_mode": True}
    assert torch.autograd.gradcheck(function, operands, check_forward_ad=True, **every)
    assert torch.autograd.gradgradcheck(function, operands, check_fwd_over_rev=True, **every)


def test_torch_func_agrees_with_the_kernels(model):
    function, operands = as_function(model)
    inputs = operands[0]
    expected = torch.autograd.functional.jacobian(function, operands)
    every = tuple(range(len(operands)))
    torch.testing.assert_close(jacrev(function, every)(*operands), expected)
    torch.testing.assert_close(jacfwd(function, every)(*operands), expected)
    torch.testing.assert_close(vmap(model)(inputs), model(inputs))
    with torch.no_grad():
        torch.testing.assert_close(vmap(model)(inputs), model(inputs))
        torch.testing.assert_close(torch.func.functionalize(model)(inputs), model(inputs))
    # The layer's own operands are not transformed here.
    scales = torch.ones(3, **DOUBLE)
    total = model(inputs).sum()
    torch.testing.assert_close(vmap(lambda s: s * model(inputs).sum())(scales), total * scales)
    torch.testing.assert_close(grad(lambda s: s * model(inputs).sum())(scales[0]), total)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_trace_follows_new_inputs_batches_and_weights(model):
    traced = torch.jit.trace(model, torch.rand(2, 4, **DOUBLE))
    with torch.no_grad():
        next(model.parameters()).add_(0.3)
    inputs = torch.rand(5, 4, **DOUBLE)
    torch.testing.assert_close(traced(inputs), model(inputs))


def test_tensors_stay_on_their_device(model):
    shape = model(torch.rand(5, 4, **DOUBLE)).shape
    inputs = torch.empty(5, 4, device="meta", requires_grad=True, **DOUBLE)
    outputs = model.to("meta")(inputs)  # A meta tensor cannot be copied to the CPU.
    outputs.sum().backward()
    assert (outputs.shape, outputs.device.type, inputs.grad.device.type) == (shape, "meta", "meta")


def test_first_order_training_stays_on_the_kernels(model, monkeypatch):
    for name in ("run_program", "run_rotations"):
        monkeypatch.delattr(evaluators, name)
    model(torch.rand(5, 4, **DOUBLE)).square().sum().backward()
    assert next(model.parameters()).grad.isfinite().all()


def test_a_hessian_has_its_closed_form_where_a_chance_is_zero():
    (x,) = ParameterVector("x", 1)
    circuit = QuantumCircuit(1)
    circuit.ry(x, 0)
    layer = QuantumLayer(circuit, [x], readout="probabilities")
    # sin²(x/2) has the second derivative cos(x)/2.
    assert hessian(lambda x: layer(x)[1])(torch.zeros(1)).item() == pytest.approx(0.5)


def test_a_layer_applied_twice_counts_its_weights_once_each():
    layer = OrthoLinear(2, 2, bias=False, **DOUBLE)
    angle = layer.weight.item()
    cosine = layer(layer(torch.tensor([1.0, 0], **DOUBLE)))[0]
    (first,) = torch.autograd.grad(cosine, layer.weight, create_graph=True)
    (second,) = torch.autograd.grad(first, layer.weight)
    assert first.item() == pytest.approx(-2 * np.sin(2 * angle))
    assert second.item() == pytest.approx(-4 * np.cos(2 * angle))


@pytest.mark.parametrize("rows", [100, 20_000])
def test_an_orthogonal_layer_has_second_derivatives_for_any_batch(rows):
    layer = OrthoLinear(8, 8, Layout.of("pyramid", 8), bias=False, **DOUBLE)
    inputs = torch.randn(rows, 8, requires_grad=True, **DOUBLE)
    (slope,) = torch.autograd.grad(layer(inputs).square().sum(), inputs, create_graph=True)
    slope.sum().backward()
    torch.testing.assert_close(inputs.grad, torch.full_like(inputs, 2))


def test_a_tangent_passes_without_grad_mode():
    layer = OrthoLinear(4, 4, bias=False, **DOUBLE)
    inputs, tangent = torch.rand(2, 3, 4, **DOUBLE)
    with torch.no_grad(), forward_ad.dual_level():
        outputs = forward_ad.unpack_dual(layer(forward_ad.make_dual(inputs, tangent)))
    torch.testing.assert_close(outputs.tangent, layer(tangent))


@pytest.mark.parametrize("loaded", [False, True])
def test_the_fisher_matrix_is_the_curvature_of_the_fidelity(loaded):
    layer = circuit_layer(loaded)
    network = layer.neural_network
    inputs = torch.rand(2, 1, 4, **DOUBLE)
    weights = layer.weight.detach().numpy()
    matrix = layer.quantum_fisher_matrix(inputs)[1, 0].numpy()

    def state(weights):
        values = [*inputs[1, 0].tolist(), *weights]
        parameters = network.input_params + network.weight_params
        return Statevector(
            network.circuit.assign_parameters(dict(zip(parameters, values, strict=True)))
        )

    for step in 1e-4 * np.random.default_rng(0).normal(size=(6, 3)):
        infidelity = 1 - abs(state(weights - step / 2).inner(state(weights + step / 2))) ** 2
        assert step @ matrix @ step / 4 == pytest.approx(infidelity, rel=1e-4)


def test_the_fisher_matrix_ignores_a_devices_idle_qubits():
    theta, phi = ParameterVector("w", 2)
    circuit = QuantumCircuit(1)
    circuit.ry(theta, 0)
    circuit.rz(phi, 0)
    isa = transpile(
        circuit,
        GenericBackendV2(70, coupling_map=[[q, q + 1] for q in range(69)], seed=0),
        initial_layout=[68],
        seed_transpiler=0,
    )
    layer = QuantumLayer(isa, [], [theta, phi], initial_weights=[0.7, 0.2])
    np.testing.assert_allclose(
        layer.quantum_fisher_matrix(), np.diag([1, np.sin(0.7) ** 2]), atol=1e-6
    )
