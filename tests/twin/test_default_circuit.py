"""The default twin's circuit carries its prediction, exactly and on a noisy device."""

import numpy as np
import pytest
import torch
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from scipy.linalg import hadamard

from qiskit_qtwin import run_on
from qiskit_qtwin.circuit import amplitude_feature_map, ring_ansatz
from qiskit_qtwin.nn.engines.base import Engine
from qiskit_qtwin.twin import QMLPRegressor, RidgePOD, nrmse
from qiskit_qtwin.twin.model.circuits import z_string_layer
from qiskit_qtwin.twin.model.device_noise import DeviceNoise
from qiskit_qtwin.twin.model.networks import Architecture


def exact(**options):
    return QMLPRegressor(sensor_errors={}, learn_dead_channels=False, random_state=0, **options)


def plan(**changes):
    usual = {"channels": 7, "modes": 3, "hidden": (8, 8), "encoding": "direction", "num_qubits": 6}
    rest = {"reps": 2, "degree": 2, "epsilon": 1e-6, "residual": True, "members": 2}
    return Architecture(**usual | rest | changes)


def random_network(**changes):
    network = plan(**changes).build().double().eval()
    for tensor in network.state_dict().values():
        tensor.uniform_(-1, 1)
    return network


@pytest.mark.parametrize(("registers", "qubits"), [(2, 6), (1, 5)])
def test_the_strings_are_the_walsh_transform_of_the_states_probabilities(registers, qubits):
    layer = z_string_layer(plan(registers=registers, num_qubits=qubits)).double()
    angles = np.random.default_rng(0).normal(size=layer.in_features)
    z = Statevector(amplitude_feature_map(len(angles) + 1).assign_parameters(angles)).data
    state = Statevector(np.outer(z, z).ravel() if registers == 2 else z)
    state = state.evolve(ring_ansatz(qubits, 2).assign_parameters(layer.weight.tolist()))
    expected = hadamard(1 << qubits)[1:] @ state.probabilities()
    np.testing.assert_allclose(layer(torch.from_numpy(angles)).detach(), expected, atol=1e-12)


class Stuck(Engine):
    def run(self, network, kernel, inputs, weight):
        return inputs.new_full((len(inputs), *network.output_shape), 0.1)


@pytest.mark.parametrize(
    ("polar", "activation"), [(True, "tanh"), (False, "silu"), (False, "relu")]
)
def test_the_heads_see_only_the_measurements_and_the_size(polar, activation):
    network = random_network(polar=polar, activation=activation)
    readings = np.random.default_rng(0).normal(size=(3, 7))
    in_torch = network(torch.from_numpy(network.encode(readings))).detach()
    np.testing.assert_allclose(network.predict(readings), in_torch, atol=1e-10)
    network.mixing.copy_(torch.eye(7))
    network.origin.zero_()
    equally_large = 2 * np.eye(7)
    assert np.ptp(network.predict(equally_large), axis=1).max() > 0.01
    network.circuit.engine = Stuck()
    assert np.ptp(network.predict(equally_large), axis=1).max() < 1e-12


def test_shot_noise_cannot_send_the_heads_far_from_any_reading():
    network = random_network(activation="relu")
    readings = np.random.default_rng(0).normal(size=(50, 7))
    network.readout[:, 7:] = 0
    usual = np.abs(network.predict(readings)).max()
    network.readout *= 1e4
    with run_on(network, "aer", 100, seed=0), pytest.warns(UserWarning, match="circuit_noise"):
        assert np.abs(network.predict(readings)).max() < 10 * usual


def test_the_heads_gradients_match_finite_differences():
    network = random_network(activation="tanh", polar=True)
    values = torch.randn(3, 71, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(network.apply_heads, values, fast_mode=True)


@pytest.mark.parametrize(("channels", "loads", "registers"), [(2, 2, 2), (60, 12, 1)])
def test_few_or_many_channels_do_as_well_as_with_no_circuit(channels, loads, registers):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(1500, loads))
    sensors = causes @ np.linalg.qr(rng.normal(size=(channels, loads))).Q.T
    fields = (causes + np.abs(causes) / 2) @ rng.normal(size=(loads, 20))
    sensors += 0.01 * rng.normal(size=sensors.shape)  # Or a case or two would set the error.

    def error(model):
        return nrmse(fields[500:], model.fit(sensors[:500], fields[:500]).predict(sensors[500:]))

    twin = exact(max_epochs=120, hidden_layer_sizes=(32,))
    with_circuit = error(twin)
    assert twin.surrogate_.network.architecture.registers == registers
    assert with_circuit < 0.5 * error(RidgePOD())
    assert with_circuit < 1.1 * error(twin.set_params(circuit="removed"))


def test_training_noise_has_the_mean_and_covariance_of_a_sampled_device():
    layer = z_string_layer(plan(registers=1, num_qubits=3))
    angles = torch.randn(64, 7).repeat(150, 1)
    with torch.no_grad():
        ideal = layer(angles)
        with DeviceNoise(FakeManilaV2(), shots=10**9).applied_to(layer, all_strings=True):
            errors = (layer(angles) - ideal).reshape(150, 64, 7).mean(0)
        with DeviceNoise(1e-6, shots=100).applied_to(layer, all_strings=True):
            scatter = layer(angles[:1].expand(20_000, -1)).T.cov()
        assert torch.equal(layer(angles), ideal)
        layer.set_noise(FakeManilaV2(), mitigate="readout")
        simulated = (layer(angles) - ideal)[:64]
    # Training draws from none to 1.5 times the device's errors.
    assert (errors - 0.75 * simulated).norm() < 0.25 * simulated.norm()
    walsh = hadamard(8)[1:]
    chances = (1 + ideal[0].numpy() @ walsh) / 8
    multinomial = walsh @ (np.diag(chances) - np.outer(chances, chances)) @ walsh.T / 100
    np.testing.assert_allclose(scatter, 1.1**2 * multinomial, atol=1e-3)


def test_a_twin_fitted_for_a_device_runs_there_on_one_circuit_a_row(bridge, tmp_path):
    fitted = bridge.sensors[:800], bridge.fields[:800]
    sensors, fields = bridge.sensors[800:], bridge.fields[800:]
    exact(circuit_noise=FakeFez(), max_epochs=200).fit(*fitted).save(tmp_path / "fez.qtwin")
    twin = QMLPRegressor.load(tmp_path / "fez.qtwin")
    assert twin.circuit_noise == "fake_fez"
    with run_on(twin, FakeFez(), 4000, seed=0) as run:
        error = nrmse(fields, twin.predict(sensors))
        assert run.shots == (100 + 2) * 4000  # Two runs calibrate the readout.
        lower, upper = twin.predict_interval(sensors)
    assert error < 0.5 * nrmse(fields, RidgePOD().fit(*fitted).predict(sensors))
    moves = fields.std(axis=0) > 1e-12
    assert ((lower <= fields) & (fields <= upper))[:, moves].mean() > 0.85


@pytest.mark.parametrize(
    ("preset", "noise"), [("classical_quantum", 0.3), ("default", FakeFez().target)]
)
def test_any_noise_is_saved_as_plain_data(preset, noise, bridge, tmp_path):
    twin = exact(preset=preset, circuit_noise=noise, max_epochs=2, num_qubits=4, reps=1)
    twin.fit(bridge.sensors[:40], bridge.fields[:40]).save(tmp_path / "noisy.qtwin")
    loaded = QMLPRegressor.load(tmp_path / "noisy.qtwin")
    assert loaded.circuit_noise == 0.3
    assert loaded.circuit_layers()[0].trained_mitigation == "readout"
    np.testing.assert_array_equal(loaded.predict(bridge.sensors), twin.predict(bridge.sensors))


@pytest.mark.parametrize(
    ("noise", "message"),
    [("fake_nowhere", "no fake backend"), ("aer", "no calibration"), (0.9, "'circuit_noise'")],
)
def test_unusable_noise_is_named(noise, message, bridge):
    with pytest.raises(ValueError, match=message):
        exact(circuit_noise=noise, max_epochs=10**6).fit(bridge.sensors[:40], bridge.fields[:40])


@pytest.mark.parametrize("circuit", ["trained", "removed"])
def test_the_kernels_for_a_few_rows_agree_with_torch(bridge, circuit):
    twin = exact(circuit=circuit, max_epochs=20).fit(bridge.sensors[:220], bridge.fields[:220])
    in_torch = twin.predict(bridge.sensors[-20:])
    np.testing.assert_allclose(twin.predict(bridge.sensors[-3:]), in_torch[-3:], atol=1e-11)
