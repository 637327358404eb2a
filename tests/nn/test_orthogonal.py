import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from qiskit.quantum_info import Operator, Statevector
from qiskit_machine_learning.connectors import TorchConnector
from torch.func import functional_call

from qiskit_qtwin import nn
from qiskit_qtwin.circuit import orthogonal_layer
from qiskit_qtwin.linalg import LAYOUTS, Layout
from qiskit_qtwin.simulator.givens import orthogonal_matrix
from tests.oracles import bound, states_of_weight

DOUBLE = {"dtype": torch.float64}
EXAMPLES = {
    "pyramid": (lambda: nn.OrthoLinear(5, 3), (5,)),
    "butterfly": (lambda: nn.OrthoLinear(3, 6, "butterfly"), (3,)),
    "hamming": (lambda: nn.HammingLinear(4, 2, bias=True), (6,)),
    "conv": (lambda: nn.OrthoConv3D(1, 3, 2), (1, 3, 2, 2)),
    "transposed": (lambda: nn.OrthoConvTranspose3D(2, 1, 2, stride=2), (2, 1, 2, 1)),
}


@pytest.fixture(params=EXAMPLES)
def example(request):
    build, shape = EXAMPLES[request.param]
    return build(), shape


def operator_block(layer, weight=1):
    layout = layer.layout
    circuit = orthogonal_layer(layout.num_qubits, layout).assign_parameters(layer.weight.tolist())
    rows, columns = (states_of_weight(n, weight) for n in (layout.out_features, layout.in_features))
    return Operator(circuit).data[np.ix_(rows, columns)]


@pytest.mark.parametrize("name", [*LAYOUTS, "custom"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (7, 7), (8, 8), (6, 2), (3, 7), (5, 1), (1, 4)])
def test_kernel_operator_and_layer_agree(name, shape):
    n = max(shape)
    own = [(n - 1, q) for q in range(n - 1)] * 2
    layout = Layout.of(own if name == "custom" else name, *shape)
    layer = nn.OrthoLinear(*shape, replace(layout, reflect=name == "custom"), bias=False, **DOUBLE)
    expected = operator_block(layer)
    for matrix in (
        orthogonal_matrix(layer.layout, layer.weight.detach()),
        layer.matrix().detach(),
        layer(torch.eye(shape[0], **DOUBLE)).detach().T,
    ):
        np.testing.assert_allclose(matrix, expected, atol=1e-10)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(("n", "k"), [(4, 2), (7, 3), (6, 5), (3, 3)])
def test_higher_weights_agree_with_the_operator(name, n, k):
    layer = nn.HammingLinear(n, k, replace(Layout.of(name, n), reflect=n == 7), **DOUBLE)
    np.testing.assert_allclose(layer.matrix().detach(), operator_block(layer, k), atol=1e-10)


@pytest.mark.parametrize("name", ["pyramid", "butterfly", "hamming"])
def test_the_neural_network_is_the_real_circuit(name):
    build, shape = EXAMPLES[name]
    layer, inputs = build().double(), torch.randn(2, *shape, **DOUBLE, requires_grad=True)
    qnn, row = layer.neural_network, inputs[0].detach().numpy()
    values = [*qnn.input_angles(row), *layer.weight.tolist()]
    state = Statevector(bound(qnn.circuit, qnn.input_params + qnn.weight_params, values)).data
    read = states_of_weight(layer.layout.out_features, qnn.subspace.weight)
    np.testing.assert_allclose(
        state[read] * np.linalg.norm(row), layer(inputs)[0].detach(), atol=1e-10
    )

    stock = TorchConnector(qnn, layer.weight.tolist())
    ours, theirs = (
        torch.autograd.grad(model(x).sin().sum(), [x, model.weight])
        for model, x in ((layer, inputs), (stock, inputs.float()))
    )
    torch.testing.assert_close(ours, theirs, check_dtype=False, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("batch", [1, 3, 17, 70, 5000])
@pytest.mark.parametrize("shape", [(37, 37, "pyramid"), (50, 9, "brick"), (11, 100, "butterfly")])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_batch_size_matches_plain_torch(batch, shape, dtype, two_threads):
    layer = nn.OrthoLinear(*shape, dtype=dtype)
    torch.nn.init.normal_(layer.bias)
    inputs = torch.randn(batch, shape[0], dtype=dtype, requires_grad=True)
    rows = list(torch.eye(layer.layout.num_qubits, shape[0], dtype=dtype))
    for (a, b), c, s in zip(
        layer.layout.pairs, layer.weight.cos(), layer.weight.sin(), strict=True
    ):
        rows[a], rows[b] = c * rows[a] - s * rows[b], s * rows[a] + c * rows[b]
    got, expected = (
        (y, *torch.autograd.grad(y.sin().sum() / batch, [inputs, layer.weight, layer.bias]))
        for y in (layer(inputs), inputs @ torch.stack(rows[: shape[1]]).T + layer.bias)
    )
    tolerance = 1e-10 if dtype == torch.float64 else 1e-4
    torch.testing.assert_close(got, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("leading", [(), (2,), (2, 2)])
def test_gradcheck(example, leading):
    layer, shape = example
    inputs = torch.randn(*leading, *shape, **DOUBLE, requires_grad=True)
    assert layer(inputs).shape[: len(leading)] == leading
    assert torch.autograd.gradcheck(
        lambda x, w, b: functional_call(layer, {"weight": w, "bias": b}, x),
        (inputs, layer.double().weight, layer.bias),
    )


def test_an_empty_batch(example):
    layer, shape = example
    outputs = layer(torch.empty(0, *shape))
    outputs.sum().backward()
    assert outputs.shape == (0, *layer(torch.ones(shape)).shape)
    assert not layer.weight.grad.any()


def test_copies_and_checkpoints(example):
    layer, shape = example
    assert isinstance(layer, TorchConnector)
    assert list(layer.state_dict()) == ["weight", "bias"]
    restored, inputs = copy.deepcopy(layer), torch.randn(2, *shape)
    restored.reset_parameters()
    assert not torch.allclose(restored(inputs), layer(inputs))
    restored.load_state_dict(layer.state_dict())
    for twin in (restored, pickle.loads(pickle.dumps(layer))):
        torch.testing.assert_close(twin(inputs), layer(inputs))


def test_inside_a_compiled_model(example):
    layer, shape = example
    model, inputs = torch.nn.Sequential(layer, torch.nn.Tanh()), torch.randn(4, *shape)
    compiled, eager = (
        torch.autograd.grad(run(inputs).sum(), layer.weight)
        for run in (torch.compile(model, backend="aot_eager"), model)
    )
    torch.testing.assert_close(compiled, eager)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_on_cuda(example):
    layer, shape = example
    moved, inputs = copy.deepcopy(layer).cuda().double(), torch.randn(4, *shape, **DOUBLE)
    layer.double()(inputs).sin().sum().backward()
    moved(inputs.cuda()).sin().sum().backward()
    assert moved.weight.grad.is_cuda
    torch.testing.assert_close(moved.weight.grad.cpu(), layer.weight.grad)


def test_a_reflection_is_kept_and_cannot_be_lost():
    matrix = torch.eye(4, **DOUBLE)[[1, 0, 2, 3]]
    layer = nn.OrthoLinear.from_matrix(matrix, "brick")
    torch.testing.assert_close(layer.matrix(), matrix)
    fresh = nn.OrthoLinear(4, 4, "brick", **DOUBLE)
    rotation, unreflected = fresh.matrix(), nn.OrthoLinear(4, 4, "brick", **DOUBLE)
    unreflected.load_state_dict(fresh.state_dict())
    fresh.load_state_dict(layer.state_dict())
    torch.testing.assert_close(fresh(torch.eye(4, **DOUBLE)).T, matrix)
    assert "reflected" in fresh.state_dict()
    fresh.load_state_dict(unreflected.state_dict())
    torch.testing.assert_close(fresh.matrix(), rotation)


@pytest.mark.parametrize("name", ["pyramid", "brick"])
@pytest.mark.parametrize("shape", [(128, 16), (16, 128)])
def test_a_fresh_layer_hears_its_farthest_feature(name, shape):
    squares = nn.OrthoLinear(*shape, name).matrix().detach().square()
    assert 0.5 < squares.sum(int(shape[0] < shape[1]))[-32:].mean() / (16 / 128) < 2


@pytest.mark.parametrize(
    ("kind", "arguments", "options"),
    [
        ("Conv3", (2, 5, (2, 1, 3)), {"stride": (1, 2, 1), "padding": 1, "dilation": (2, 1, 1)}),
        ("Conv3", (1, 12, 2), {"bias": False}),
        ("Conv2", (3, 4, 3), {"padding": "same", "padding_mode": "reflect"}),
        ("Conv1", (2, 2, 3, 2), {}),
        ("ConvTranspose3", (4, 2, 3, 2, 1, 1), {}),
        ("ConvTranspose2", (9, 1, 2), {"dilation": 2}),
        ("ConvTranspose1", (2, 3, 2), {}),
    ],
)
def test_convolutions_are_torchs_with_orthogonal_filters(kind, arguments, options):
    layer = getattr(nn, f"Ortho{kind}D")(*arguments, **options, **DOUBLE)
    stock = getattr(torch.nn, f"{kind}d")(*arguments, **options, **DOUBLE)
    stock.weight.data, layer.bias = layer.filters().detach(), stock.bias
    inputs = torch.randn(2, arguments[0], *[5] * int(kind[-1]), **DOUBLE)
    torch.testing.assert_close(layer(inputs), stock(inputs))
    flat = stock.weight.detach().flatten(1)
    assert layer.neural_network.circuit.num_qubits == max(flat.shape)
    np.testing.assert_allclose(torch.linalg.svdvals(flat), 1)


def test_one_large_volume_takes_another_routine_to_the_same_result():
    layer = nn.OrthoConv3D(3, 5, (3, 2, 3), stride=(1, 2, 1), padding=1, dilation=(2, 1, 1))
    volume = torch.randn(1, 3, 14, 15, 16, requires_grad=True)
    results = []
    for outputs in (layer(volume), layer(volume.double()).float()):
        gradients = torch.autograd.grad(outputs.sin().sum(), (volume, *layer.parameters()))
        results.append((outputs, *gradients))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_a_patch_goes_through_the_circuit():
    layer, patch = nn.OrthoConv3D(1, 5, 2, **DOUBLE), torch.randn(1, 2, 2, 2, **DOUBLE)
    expected = operator_block(layer) @ patch.flatten().numpy()
    np.testing.assert_allclose(layer(patch).detach().flatten(), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.OrthoLinear(4, 4)(torch.ones(2, 5)), r"shape \(…, 4\), got \(2, 5\)"),
        (lambda: nn.OrthoConv3D(2, 4, 2)(torch.ones(1, 3, 4, 4, 4)), "Expected 2 channels"),
        (lambda: nn.OrthoConv3D(2, 4, 2, groups=2), "one group"),
        (lambda: nn.HammingLinear(64, 32), "too large"),
        (lambda: nn.HammingLinear(26, 13, "round_robin"), "too large"),
        (lambda: nn.HammingLinear(4, 5), "Hamming weight from 1 to 4"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
