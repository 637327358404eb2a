import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN, NeuralNetwork

from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.qnn import z_observables
from qiskit_qtwin.simulator import statevector
from tests.oracles import expectations


def make_layer(num_qubits=3, **options):
    features, ansatz = zz_feature_map(num_qubits), efficient_su2(num_qubits, reps=2)
    observables = [*z_observables(num_qubits), "XY" + "I" * (num_qubits - 2)]
    return QuantumLayer(
        features.compose(ansatz), features.parameters, ansatz.parameters, observables, **options
    )


def results(layer, inputs):
    inputs = inputs.detach().requires_grad_()
    outputs = layer(inputs)
    return outputs, *torch.autograd.grad(outputs.square().sum(), [inputs, layer.weight])


@pytest.mark.parametrize("num_qubits", [2, 5, 8, 9, 10, 11, 13])
@pytest.mark.parametrize("batch", [1, 2, 7, 33])
def test_both_precisions_match_statevector(num_qubits, batch):
    layer, inputs = make_layer(num_qubits), torch.rand(batch, num_qubits)
    single, double = results(layer, inputs), results(layer.double(), inputs.double())
    qnn = layer.neural_network
    values = [*inputs[-1], *layer.weight.detach()]
    parameters = qnn.input_params + qnn.weight_params
    expected = expectations(qnn.circuit, parameters, values, qnn.observables)
    np.testing.assert_allclose(double[0][-1].detach(), expected, atol=1e-12)
    for low, high in zip(single, double, strict=True):
        assert (low.dtype, high.dtype) == (torch.float32, torch.float64)
        torch.testing.assert_close(low.double(), high, atol=3e-5, rtol=1e-4)


@pytest.mark.parametrize("leading", [(), (4,), (2, 3), (2, 1, 2)])
def test_gradcheck_with_any_leading_shape(leading):
    layer = make_layer(dtype=torch.float64)
    inputs = torch.rand(*leading, 3, dtype=torch.float64, requires_grad=True)
    assert layer(inputs).shape == (*leading, 4)
    assert torch.autograd.gradcheck(
        lambda x, w: torch.func.functional_call(layer, {"weight": w}, x), (inputs, layer.weight)
    )


def test_an_empty_batch():
    outputs, _, by_weight = results(make_layer(), torch.empty(0, 2, 3))
    assert outputs.shape == (0, 2, 4)
    assert not by_weight.any()


def test_the_output_follows_the_dtype_of_the_input():
    layer = make_layer()
    for dtype in (torch.float64, torch.bfloat16):
        assert layer(torch.ones(3, dtype=dtype)).dtype == dtype
    torch.testing.assert_close(layer(torch.ones(3, dtype=torch.int64)), layer(torch.ones(3)))


def test_it_upgrades_a_stock_connector():
    exact = make_layer().neural_network
    stock = TorchConnector(
        EstimatorQNN(
            circuit=exact.circuit,
            input_params=exact.input_params,
            weight_params=exact.weight_params,
            observables=exact.observables,
            input_gradients=True,
            default_precision=0,
        )
    )
    layer, inputs = QuantumLayer.from_qnn(stock), torch.rand(2, 3)
    assert isinstance(layer, TorchConnector)
    assert isinstance(layer.neural_network, NeuralNetwork)
    torch.testing.assert_close(results(layer, inputs), results(stock, inputs))


def test_a_circuit_without_inputs():
    ansatz = efficient_su2(2, reps=1)
    layer = QuantumLayer(ansatz, weight_params=ansatz.parameters, initial_weights=[0] * 8)
    assert layer().tolist() == [1]


def test_copies_and_checkpoints():
    layer, inputs, other = make_layer(), torch.rand(2, 3), make_layer()
    assert list(layer.state_dict()) == ["weight"]
    other.load_state_dict(layer.state_dict())
    for twin in (other, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        torch.testing.assert_close(twin(inputs), layer(inputs))


def test_states_too_large_to_keep_are_computed_again(monkeypatch):
    layer, inputs = make_layer(6), torch.rand(21, 6)
    kept = results(layer, inputs)
    monkeypatch.setattr(statevector, "_KEPT_BYTES", 0)
    torch.testing.assert_close(results(layer, inputs), kept)


def test_backward_twice_gives_the_same():
    layer = make_layer()
    loss = layer(torch.rand(5, 3)).sum()
    first = torch.autograd.grad(loss, layer.weight, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(loss, layer.weight), first)


def test_an_input_changed_before_backward_is_an_error():
    inputs = torch.rand(2, 3)
    loss = make_layer()(inputs).sum()
    inputs.zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_threads_and_forks_agree_with_one_thread(request):
    layer, inputs = make_layer(11, dtype=torch.float64), torch.rand(37, 11, dtype=torch.float64)
    expected = results(layer, inputs)
    request.getfixturevalue("two_threads")
    torch.testing.assert_close(results(layer, inputs), expected)
    assert torch.get_num_threads() == 2
    with ThreadPoolExecutor(3) as pool:
        for got in pool.map(results, [layer] * 6, [inputs] * 6):
            torch.testing.assert_close(got, expected)
    child = multiprocessing.get_context("fork").Process(target=layer, args=(inputs,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_it_runs_inside_a_compiled_model():
    model, inputs = torch.nn.Sequential(torch.nn.Linear(2, 3), make_layer()), torch.rand(4, 2)
    torch.testing.assert_close(torch.compile(model, backend="aot_eager")(inputs), model(inputs))


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match=r"shape \(…, 3\), got \(2, 4\)"):
        make_layer()(torch.rand(2, 4))
    with pytest.raises(ValueError, match=r"weights of shape \(18,\), got \(2,\)"):
        make_layer(initial_weights=[1.0, 2.0])


def run_python(code, **environment):
    subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)


def test_a_second_process_does_not_compile():
    make_layer()(torch.rand(3))
    run_python(
        "import torch; from tests.nn.test_quantum_layer import make_layer, statevector\n"
        "make_layer()(torch.rand(3))\n"
        "assert statevector.sweep.stats.cache_hits and not statevector.sweep.stats.cache_misses"
    )


def has_avx2():
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@pytest.mark.parametrize(
    "features", ["", pytest.param("+avx2", marks=pytest.mark.skipif(not has_avx2(), reason="x86"))]
)
def test_other_processors(features, tmp_path):
    run_python(
        "from tests.nn.test_quantum_layer import *\n"
        "assert statevector.VECTOR_BYTES == 32\n"
        "for size in (2, 1), (9, 2), (5, 33): test_both_precisions_match_statevector(*size)",
        NUMBA_CPU_NAME="generic",
        NUMBA_CPU_FEATURES=features,
        NUMBA_CACHE_DIR=str(tmp_path),
    )


@pytest.mark.parametrize("rows", [np.zeros((2, 3)), [[0.0, 0.0, 0.0]]])
def test_inputs_that_are_no_tensor_are_named(rows):
    with pytest.raises(TypeError, match=f"Expected a tensor, got a {type(rows).__name__}"):
        make_layer()(rows)
