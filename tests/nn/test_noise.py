import copy
import pickle

import numpy as np
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.circuit.library import raw_feature_vector

from qiskit_qtwin import run_on
from qiskit_qtwin.execution.circuit_layers.template import CircuitTemplate
from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.simulator._cpu.tape import node_values
from qiskit_qtwin.simulator.noisy import density, transfer_stage

MANILA = FakeManilaV2()
OBSERVABLES = [SparsePauliOp(["ZIIZ", "IIII"], [0.5, 0.25]), "IXZI", "YZII", "IIIZ"]


def tangle():
    """It needs routing, loads inputs twice, shares weights, and has a qubit that meets no other."""
    x, w = ParameterVector("in", 2), ParameterVector("w", 4)
    circuit = QuantumCircuit(4)
    for qubit in range(4):
        circuit.ry(x[qubit % 2] + qubit, qubit)
    circuit.cx(0, 1)
    circuit.rzz(x[0] * w[3], 1, 2)
    for step, (a, b) in enumerate([(2, 0), (0, 1), (1, 2), (2, 1), (0, 2)]):
        circuit.rx(w[step % 4], a)
        circuit.cx(a, b)
    circuit.ry(w[0].sin(), 3)
    return circuit, x, w


def noisy_layer(backend=MANILA, **options):
    torch.manual_seed(0)
    return QuantumLayer(*tangle(), noise=backend, dtype=torch.float64, **options)


def rows(count):
    return torch.tensor(np.random.default_rng(0).uniform(-2, 2, (count, 2)))


def aers_chances(layer, backend, row, readout_errors):
    """Aer's density matrix of the circuit that run_on submits."""
    template = CircuitTemplate(layer.neural_network, backend, range(4))
    angles = node_values(template.tape, row[None].numpy(), layer.weight.detach().numpy())
    isa = template.circuit.assign_parameters(
        template.bindings(angles[template.nodes].T, np.empty((1, 0)))[0]
    )
    read = {step.clbits[0]: isa.find_bit(step.qubits[0]).index for step in isa.data if step.clbits}
    qubits = [read[bit] for bit in isa.clbits]
    isa.remove_final_measurements()
    isa.save_probabilities(qubits)
    aer = AerSimulator(method="density_matrix", noise_model=NoiseModel.from_backend(backend))
    confusion = np.eye(1)
    for qubit in qubits:
        error = backend.target["measure"][qubit,].error * readout_errors
        confusion = np.kron([[1 - error, error], [error, 1 - error]], confusion)
    return confusion @ aer.run(isa).result().data()["probabilities"]


@pytest.mark.parametrize(
    ("backend", "mitigate"),
    [
        (MANILA, False),
        (MANILA, "readout"),
        (GenericBackendV2(5, ["rz", "sx", "x", "ecr"], seed=0), False),
    ],
)
def test_probabilities_are_those_of_aers_density_matrix(backend, mitigate):
    layer = noisy_layer(backend, readout="probabilities", mitigate=mitigate)
    inputs = rows(40)  # More rows than outputs, so that these are carried back to meet them.
    expected = aers_chances(layer, backend, inputs[-1], readout_errors=not mitigate)
    np.testing.assert_allclose(layer(inputs)[-1].detach(), expected, atol=1e-9)
    np.testing.assert_allclose(layer(inputs[-1]).detach(), expected, atol=1e-9)
    np.testing.assert_allclose(layer(inputs.float())[-1].detach(), expected, atol=1e-5)


@pytest.mark.parametrize("mitigate", [False, "readout"])
@pytest.mark.parametrize(
    "options",
    [
        {"observables": OBSERVABLES},
        {"readout": "probabilities", "qubits": [2, 0], "interpret": bool, "output_shape": 2},
    ],
)
def test_the_mean_and_spread_are_those_of_run_on(options, mitigate):
    layer = noisy_layer(mitigate=mitigate, **options)
    inputs = rows(1).expand(200, -1)
    with torch.no_grad():
        mean = layer(inputs[0])
        with run_on(layer, MANILA, 3000, seed=0, budget=np.inf):
            measured = layer(inputs)
        layer.set_noise(MANILA, shots=3000, mitigate=mitigate)
        sampled = layer(inputs)
    # The readout calibration of run_on has shot noise of its own, which all rows share.
    np.testing.assert_allclose(measured.mean(0), mean, atol=0.015 if mitigate else 0.006)
    np.testing.assert_allclose(sampled.mean(0), mean, atol=0.006)
    np.testing.assert_allclose(sampled.std(0), measured.std(0), rtol=0.2)


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("observables", [OBSERVABLES, ["IIZZ", "ZZII"], ["IXYI"]])
@pytest.mark.parametrize("cramped", [False, True])
def test_gradients_match_finite_differences(observables, count, cramped, monkeypatch):
    if cramped:
        monkeypatch.setattr(transfer_stage, "_KEPT_COEFFICIENTS", 0)
        monkeypatch.setattr(density, "_COEFFICIENTS_AT_ONCE", 256)
    layer = noisy_layer(observables=observables)
    inputs = rows(count)

    def outputs(weight, inputs=inputs):
        return torch.func.functional_call(layer, {"weight": weight}, inputs)

    assert torch.autograd.gradcheck(outputs, (layer.weight, inputs.clone().requires_grad_()))
    assert torch.autograd.gradcheck(outputs, layer.weight)


def test_higher_derivatives_match_finite_differences():
    layer = noisy_layer(observables=OBSERVABLES)
    inputs = rows(2).requires_grad_()
    assert torch.autograd.gradcheck(layer, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(layer, inputs, fast_mode=True)
    torch.testing.assert_close(torch.vmap(layer)(inputs), layer(inputs))
    assert layer.to("meta")(inputs.to("meta")).shape == (2, 4)


def test_shot_noise_follows_torchs_seed_and_keeps_the_means_gradient():
    sampled = noisy_layer(observables=OBSERVABLES, shots=100)
    mean = noisy_layer(observables=OBSERVABLES)
    torch.manual_seed(1)
    first, second = sampled(rows(3)), sampled(rows(3))
    torch.manual_seed(1)
    assert torch.equal(sampled(rows(3)), first)
    assert not torch.equal(first, second)
    first.sum().backward()
    mean(rows(3)).sum().backward()
    torch.testing.assert_close(sampled.weight.grad, mean.weight.grad)


def test_a_nearly_perfect_device_gives_the_exact_outputs():
    backend = GenericBackendV2(4, ["rz", "rx", "sx", "x", "rzz", "cz"], seed=0)
    for name in ("rx", "sx", "x", "rzz", "cz", "measure"):
        for known in backend.target[name].values():
            known.error, known.duration = 1e-9, 0.0
    loader = raw_feature_vector(4)
    circuit, x, w = tangle()
    circuit.compose(loader, [1, 3], front=True, inplace=True)
    layer = QuantumLayer(circuit, [*x, *loader.parameters], w, OBSERVABLES, dtype=torch.float64)
    inputs = torch.randn(2, 3, 6, dtype=torch.float64)
    exact = layer(inputs)
    layer.set_noise(backend.target)
    torch.testing.assert_close(layer(inputs), exact, atol=1e-5, rtol=0)
    assert layer(inputs[:0]).shape == (0, 3, 4)
    layer.set_noise(None)
    assert torch.equal(layer(inputs), exact)


def test_copies_keep_the_noise_and_checkpoints_hold_only_weights():
    layer = noisy_layer("fake_manila")
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert torch.equal(other(rows(2)), layer(rows(2)))
    assert list(layer.state_dict()) == ["weight"]
    assert "noise='fake_manila'" in repr(layer)


def test_a_row_of_nan_stays_nan_under_shot_noise():
    inputs = rows(2)
    inputs[0] = torch.nan
    outputs = noisy_layer(shots=10)(inputs)
    assert outputs[0].isnan().all()
    assert outputs[1].isfinite().all()


@pytest.mark.parametrize(
    ("backend", "options", "message"),
    [
        (AerSimulator(), {}, "no calibration"),
        (GenericBackendV2(5, noise_info=False, seed=0), {}, "no calibration"),
        (0.01, {}, "Expected noise to be a backend"),
        (MANILA, {"readout": "state"}, "no state"),
        (MANILA, {"shots": 0}, "at least 1"),
        (MANILA, {"mitigate": True}, "not simulated"),
        (None, {"shots": 100}, "need a backend"),
    ],
)
def test_what_cannot_be_simulated_is_refused(backend, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        noisy_layer(backend, **options)


def test_too_many_qubits_are_refused():
    circuit = efficient_su2(11, reps=1)
    with pytest.raises(ValueError, match="up to 10"):
        QuantumLayer(circuit, [], circuit.parameters, noise=GenericBackendV2(11, seed=0))
