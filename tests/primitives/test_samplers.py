import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import XXPlusYYGate
from qiskit.primitives import BitArray, DataBin, SamplerPubResult, StatevectorSampler
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeManilaV2
from qiskit_machine_learning.neural_networks import SamplerQNN

from qiskit_qtwin import circuit as circuits
from qiskit_qtwin import linalg
from qiskit_qtwin.primitives import (
    SimulatorSampler,
    UnaryPostSelectionSampler,
    UnarySampler,
    measure_readout,
    post_select,
    unary_probabilities,
)
from qiskit_qtwin.simulator.givens import orthogonal_matrix


def frequencies(bits):
    return np.bincount(bits.array[..., 0], minlength=1 << bits.num_bits) / bits.num_shots


def assert_samples_exactly(sampler, circuit, values):
    measured = circuit.measure_all(inplace=False)
    bits = sampler.run([(measured, values)], shots=40_000).result()[0].data.meas
    for index in np.ndindex(values.shape[:-1]):
        expected = Statevector(circuit.assign_parameters(values[index])).probabilities()
        np.testing.assert_allclose(frequencies(bits[index]), expected, atol=0.01)


def test_unary_sampler_with_every_kind_of_gate():
    t = Parameter("t")
    circuit = QuantumCircuit(5)
    circuit.append(circuits.hamming_loader(5, 2).to_gate(), range(5))
    circuit.rz(2 * t, 0)
    circuit.p(t, 1)
    circuit.cp(t, 1, 2)
    circuit.crz(t, 3, 1)
    circuit.rzz(0.4, 0, 4)
    circuit.append(XXPlusYYGate(t, 0.3), [4, 1])
    circuit.iswap(0, 2)
    circuit.cswap(3, 0, 1)
    circuit.t(2)
    circuit.compose(circuits.orthogonal_layer(5, "butterfly"), inplace=True)
    values = np.random.default_rng(0).uniform(0.5, 2, (2, 2, circuit.num_parameters))
    assert_samples_exactly(UnarySampler(seed=0), circuit, values)


def test_unary_sampler_at_300_qubits():
    rng, layout = np.random.default_rng(0), linalg.Layout.of("butterfly", 300)
    vector, angles = rng.normal(size=300), rng.normal(size=layout.num_gates)
    circuit = circuits.unary_state(vector).compose(circuits.orthogonal_layer(300, layout))
    circuit.measure_all()
    result = UnarySampler(seed=0).run([(circuit, angles)], shots=100_000).result()[0]
    expected = (orthogonal_matrix(layout, angles) @ vector) ** 2 / (vector @ vector)
    np.testing.assert_allclose(unary_probabilities(result), expected, atol=2e-3)


def test_registers_are_filled_as_by_statevector_sampler():
    circuit = QuantumCircuit(12)
    circuit.add_register(low := ClassicalRegister(9, "low"), high := ClassicalRegister(2, "high"))
    circuit.x([0, 8, 11])
    circuit.measure([11, 3, *range(8, -1, -1)], [*high, *low])
    expected = StatevectorSampler().run([circuit], shots=3).result()[0].data
    for sampler in (UnarySampler(), SimulatorSampler(AerSimulator())):
        data = sampler.run([circuit], shots=3).result()[0].data
        assert (data.low, data.high) == (expected.low, expected.high)


@pytest.mark.parametrize("gate", ["h", "x", "reset"])
def test_other_circuits_are_refused(gate):
    circuit = circuits.unary_state([1, 1])
    getattr(circuit, gate)(0)
    with pytest.raises(ValueError, match=f"'{gate}' does not"):
        UnarySampler().run([circuit.measure_all(inplace=False)]).result()


@pytest.mark.parametrize(
    "make", [UnarySampler, lambda seed: SimulatorSampler(AerSimulator(), seed=seed)]
)
def test_seeds_repeat_but_rows_and_calls_do_not(make):
    circuit = transpile(circuits.unary_loader(2), basis_gates=["xx_plus_yy", "x", "cz", "h", "ry"])
    pub = (
        (circuits.unary_loader(2) if make is UnarySampler else circuit).measure_all(False),
        [[0.7]] * 2,
    )
    sampler = make(seed=1)
    first, second, again = (
        s.run([pub]).result()[0].data.meas for s in (sampler, sampler, make(seed=1))
    )
    assert first == again != second
    assert first[0].get_counts() != first[1].get_counts()


def test_the_simulator_binds_controlled_rotations_rightly():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cry(Parameter("a"), 0, 1)
    assert_samples_exactly(
        SimulatorSampler(AerSimulator(), seed=0), circuit, np.c_[[0.3, 1.5, 2.8]]
    )


def test_the_simulator_has_the_whole_fake_devices_noise():
    backend, circuit = FakeManilaV2(), circuits.unary_state([1, 2, 3], "diagonal")
    circuit = transpile(
        circuit.measure_all(False), backend, initial_layout=[4, 3, 2], seed_transpiler=0
    )
    ours, stock = (
        frequencies(sampler.run([circuit], shots=100_000).result()[0].data.meas)
        for sampler in (SimulatorSampler(backend, seed=0), AerSampler.from_backend(backend, seed=0))
    )
    assert stock[0] > 0.03
    np.testing.assert_allclose(ours, stock, atol=0.006)


def result_of(**registers):
    arrays = {name: BitArray(np.uint8(rows)[..., None], 2) for name, rows in registers.items()}
    return SamplerPubResult(DataBin(**arrays, shape=np.shape(next(iter(registers.values())))[:-1]))


def test_post_selection_by_hand():
    result = result_of(a=[[1, 3, 0, 2], [0, 0, 1, 1]], b=[[0, 0, 2, 0], [0, 1, 1, 0]])
    selected = post_select(result)
    assert selected.metadata["acceptance"].tolist() == [0.75, 0.5]
    assert selected.join_data().array[..., 0].tolist() == [[1, 8], [4, 1]]
    assert post_select(result, registers=["b"]).data.a.array.ravel().tolist() == [0, 0]
    shares = unary_probabilities(selected, subtract_floor=False)
    np.testing.assert_allclose(shares[0], [1 / 3, 1 / 3, 0, 1 / 3])
    with pytest.raises(ValueError, match="No shot of row 1, 0 has Hamming weight 1"):
        post_select(result_of(a=[[[1, 1]], [[0, 3]]]))


def misreading():
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.1, 0.9]]))
    noise.add_readout_error(ReadoutError([[0.99, 0.01], [0.4, 0.6]]), [0])
    return SimulatorSampler(AerSimulator(noise_model=noise), seed=0)


def test_inside_the_stock_sampler_qnn():
    circuit = transpile(circuits.unary_loader(2), basis_gates=["rz", "sx", "cx"])
    qnn = SamplerQNN(
        circuit=circuit,
        input_params=circuit.parameters,
        sampler=UnaryPostSelectionSampler(misreading()),
    )
    np.testing.assert_allclose(qnn.forward([[0], [np.pi / 2]], None), np.eye(4)[1:3], atol=0.03)


def test_readout_mitigation():
    sampler, vector = misreading(), np.array([0.8, 0.36, 0.48])
    circuit = transpile(circuits.unary_state(vector), basis_gates=["rz", "sx", "cx"]).measure_all(
        False
    )
    flips = measure_readout(sampler, circuit, 100_000)
    np.testing.assert_allclose(flips, [[0.01, 0.4], [0.03, 0.1], [0.03, 0.1]], atol=0.005)
    result = sampler.run([circuit], shots=100_000).result()[0]
    assert abs(unary_probabilities(result)[0] - 0.64) > 0.05
    np.testing.assert_allclose(unary_probabilities(result, readout=flips), vector**2, atol=0.01)


def test_subtracting_the_floor_halves_the_infidelity():
    rng, backend = np.random.default_rng(3), FakeBrisbane()
    vectors, angles = rng.normal(size=(6, 8)), rng.uniform(-3, 3, 28)
    layer = circuits.orthogonal_layer(8).assign_parameters(angles)
    circuit = circuits.unary_loader(8, "diagonal").compose(layer).measure_all(False)
    pub = transpile(circuit, backend, seed_transpiler=0), linalg.loader_angles(vectors, "diagonal")
    result = SimulatorSampler(backend, seed=0).run([pub], shots=20_000).result()[0]
    exact = vectors @ orthogonal_matrix(linalg.Layout.of("pyramid", 8), angles).T
    exact = abs(exact) / np.linalg.norm(exact, axis=1, keepdims=True)
    plain, corrected = (
        1 - ((unary_probabilities(result, subtract_floor=flag) ** 0.5 * exact).sum(1) ** 2).mean()
        for flag in (False, True)
    )
    assert corrected < plain / 2
