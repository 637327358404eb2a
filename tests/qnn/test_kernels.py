import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit_machine_learning.algorithms import QSVC, QSVR, PegasosQSVC
from qiskit_machine_learning.exceptions import QiskitMachineLearningError
from qiskit_machine_learning.kernels import (
    FidelityStatevectorKernel,
    TrainableFidelityStatevectorKernel,
)
from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
from qiskit_machine_learning.optimizers import COBYLA
from qiskit_machine_learning.utils import algorithm_globals
from scipy.linalg import sqrtm

from qiskit_qtwin.circuit import hilbert_schmidt_state
from qiskit_qtwin.qnn import FidelityKernel, HilbertSchmidtKernel, kernels

rng = np.random.default_rng(0)
X, Y = rng.uniform(size=(12, 3)), rng.uniform(size=(5, 3))
LABELS = (X[:, 0] > 0.5).astype(int)
FEATURES = zz_feature_map(3)


@pytest.fixture(autouse=True)
def _restart_rng():
    """A test draws the same numbers whichever tests ran before it."""
    rng.bit_generator.state = np.random.PCG64(1).state


@pytest.mark.parametrize("amplitudes", [1 << 26, 40])
def test_it_equals_the_stock_kernel(amplitudes, monkeypatch):
    monkeypatch.setattr(kernels, "_AMPLITUDES_AT_ONCE", amplitudes)
    ours = FidelityKernel(feature_map=FEATURES)
    stock = FidelityStatevectorKernel(feature_map=FEATURES)
    for data in [(X,), (X, X.copy()), (X, Y), (X[0], Y), (Y, X[0])]:
        np.testing.assert_allclose(ours.evaluate(*data), stock.evaluate(*data), atol=1e-12)


def test_a_feature_map_transpiled_for_a_wide_device():
    routed = transpile(
        FEATURES, GenericBackendV2(30, seed=0), optimization_level=1, seed_transpiler=0
    )
    expected = FidelityStatevectorKernel(feature_map=FEATURES).evaluate(Y)
    np.testing.assert_allclose(FidelityKernel(feature_map=routed).evaluate(Y), expected, atol=1e-10)


@pytest.mark.parametrize("kind", [QSVC, QSVR, PegasosQSVC])
def test_the_stock_models_predict_the_same(kind):
    predictions = []
    for kernel in (FidelityKernel, FidelityStatevectorKernel):
        options = {"num_steps": 20, "seed": 0} if kind is PegasosQSVC else {}
        model = kind(quantum_kernel=kernel(feature_map=FEATURES), **options)
        predictions.append(model.fit(X, LABELS).predict(Y))
    np.testing.assert_allclose(*predictions, atol=1e-6)


def test_it_trains_as_the_stock_kernel_does():
    trained = [Parameter("z"), Parameter("a")]
    circuit = QuantumCircuit(3)
    circuit.ry(trained[0], [0, 1])
    circuit.rx(trained[1], 2)
    circuit.compose(FEATURES, inplace=True)
    ours, stock = (
        kind(feature_map=circuit, training_parameters=trained)
        for kind in (FidelityKernel, TrainableFidelityStatevectorKernel)
    )
    with pytest.raises(QiskitMachineLearningError, match="not been bound"):
        ours.evaluate(X)
    for kernel in (ours, stock):
        trainer = QuantumKernelTrainer(kernel, optimizer=COBYLA(5), initial_point=[0.3, 1.0])
        trainer.fit(X, LABELS)
    np.testing.assert_allclose(ours.evaluate(X, Y), stock.evaluate(X, Y), atol=1e-5)


def test_shots_give_binomial_noise_and_a_psd_matrix():
    algorithm_globals.random_seed = 0
    data = np.random.default_rng(1).uniform(0, 0.1, (40, 3))
    exact = FidelityStatevectorKernel(feature_map=FEATURES).evaluate(data)
    raw = FidelityKernel(feature_map=FEATURES, shots=50, enforce_psd=False).evaluate(data)
    assert np.mean((raw - exact) ** 2) == pytest.approx(np.mean(exact - exact**2) / 50, rel=0.2)
    assert np.linalg.eigvalsh(raw).min() < -0.01
    mended = FidelityKernel(feature_map=FEATURES, shots=50).evaluate(data)
    assert np.linalg.eigvalsh(mended).min() > -1e-12


def test_bad_rows_are_named():
    kernel = FidelityKernel(feature_map=FEATURES)
    with pytest.raises(ValueError, match=r"y_vec of shape \(rows, 3\)"):
        kernel.evaluate(X, Y[:, :2])
    with pytest.raises(ValueError, match="finite"):
        kernel.evaluate([np.nan, 0, 0])


def test_the_hilbert_schmidt_kernel_of_vectors_is_the_circuits_fidelity():
    data = np.r_[Y - 0.5, np.zeros((1, 3))]
    states = np.array([Statevector(hilbert_schmidt_state(z, 0.1)).data for z in data])
    kernel = HilbertSchmidtKernel(epsilon=0.1)
    np.testing.assert_allclose(kernel.evaluate(data, data[2:]), abs(states @ states[2:].T) ** 2)


def test_the_hilbert_schmidt_kernel_of_covariances():
    samples = np.random.default_rng(2).normal(size=(12, 3, 50))
    samples[LABELS == 1, 0] *= 3
    covariances = samples @ samples.swapaxes(1, 2)
    roots = np.array([sqrtm(matrix).ravel() for matrix in covariances])
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    np.testing.assert_allclose(HilbertSchmidtKernel().evaluate(covariances), (roots @ roots.T) ** 2)
    model = QSVC(quantum_kernel=HilbertSchmidtKernel(), C=100).fit(covariances, LABELS)
    assert model.score(covariances, LABELS) == 1
    flat = covariances.reshape(12, 9)
    model = PegasosQSVC(HilbertSchmidtKernel(matrices=True), num_steps=200, seed=0)
    decisions = model.fit(flat, LABELS).decision_function(flat)
    gram = (roots @ roots.T) ** 2
    # With a precomputed kernel, Pegasos leaves out the offset of 1 that it otherwise adds.
    model = PegasosQSVC(precomputed=True, num_steps=200, seed=0).fit(gram + 1, LABELS)
    np.testing.assert_allclose(decisions, model.decision_function(gram + 1), atol=1e-9)
    with pytest.raises(ValueError, match="matrices=True"):
        HilbertSchmidtKernel().evaluate(covariances[0])
