import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2

from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.primitives.device_noise import DeviceNoise


def tangle():
    """Both directions of a link, a qubit that is not read, and one that meets no other."""
    t = ParameterVector("t", 3)
    circuit = QuantumCircuit(5, 4)
    circuit.ry(t[0], range(5))
    for a, b in [(0, 1), (1, 0), (2, 1), (2, 3), (0, 1)]:
        circuit.cx(a, b)
        circuit.rx(t[1] * t[2] + a, a)
        circuit.rzz(2 * t[2], a, b)
    circuit.measure([3, 0, 4, 1], range(4))
    return circuit


def generic(*gates):
    backend = GenericBackendV2(5, list(gates), seed=0)
    for qubit in backend.target.qubit_properties:
        qubit.t1, qubit.t2 = qubit.t1 / 20, qubit.t2 / 10
    return backend


@pytest.mark.parametrize(
    "device",
    [FakeManilaV2, lambda: generic("rz", "sx", "ecr"), lambda: generic("rz", "rx", "rzz", "cz")],
)
def test_probabilities_are_those_of_aers_density_matrix(device):
    backend = device()
    isa = transpile(
        tangle(), backend, optimization_level=0, initial_layout=range(5), seed_transpiler=0
    )
    values = np.random.default_rng(0).uniform(-3, 3, (2, 3))
    ours = np.concatenate(list(DeviceNoise(backend.target).probabilities(isa, values)))

    aer = AerSimulator(method="density_matrix", noise_model=NoiseModel.from_backend(backend))
    for chances, row in zip(ours, values, strict=True):
        bound = isa.assign_parameters(row).remove_final_measurements(inplace=False)
        bound.save_probabilities([3, 0, 4, 1])
        expected = aer.run(bound).result().data()["probabilities"]
        confusion = np.eye(1)
        for qubit in (3, 0, 4, 1):
            error = backend.target["measure"][qubit,].error
            confusion = np.kron([[1 - error, error], [error, 1 - error]], confusion)
        np.testing.assert_allclose(chances, confusion @ expected, atol=1e-5)


def test_what_transfer_matrices_cannot_do_runs_on_aer():
    circuit = QuantumCircuit(2, 11)
    circuit.x(0)
    circuit.measure(0, 9)
    circuit.reset(0)
    circuit.measure(0, 1)
    circuit.x(1)
    circuit.measure(1, 10)
    bits = SimulatorSampler(FakeManilaV2(), seed=0).run([circuit]).result()[0].data.c
    ones = bits.to_bool_array("little").mean(axis=0)
    np.testing.assert_allclose(ones, np.isin(range(11), [9, 10]), atol=0.08)
    assert ones[9] < 1


def noisy_aer():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.01, 2), "cx")
    return AerSimulator(noise_model=noise)


@pytest.mark.parametrize(
    ("device", "qubits", "rows"), [(FakeFez, 32, 1), (FakeFez, 12, 50_000), (noisy_aer, 26, 1)]
)
def test_a_simulation_that_cannot_finish_is_refused(device, qubits, rows):
    backend = device()
    circuit = efficient_su2(qubits, entanglement="linear", reps=1).measure_all(inplace=False)
    isa = transpile(circuit, backend, optimization_level=1, seed_transpiler=0)
    with pytest.raises(ValueError, match=f"noisy simulation of {qubits} linked qubits"):
        SimulatorSampler(backend).run([(isa, np.zeros((rows, isa.num_parameters)))]).result()
