import numpy as np
import pytest
import torch
from qiskit.circuit.library import real_amplitudes
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_machine_learning.circuit.library import raw_feature_vector
from scipy.linalg import sqrtm

from qiskit_qtwin import linalg, run_on
from qiskit_qtwin.circuit import amplitude_feature_map, hilbert_schmidt_feature_map
from qiskit_qtwin.nn import AmplitudeEncoding, HilbertSchmidtEncoding, QuantumLayer
from qiskit_qtwin.qnn import z_observables

rng = np.random.default_rng(0)
VECTORS = rng.normal(size=(2, 5))
FACTORS = np.r_[rng.normal(size=(2, 3, 3)), np.eye(3)[None]]  # The last has equal eigenvalues.
COVARIANCES = FACTORS @ FACTORS.swapaxes(1, 2)


@pytest.fixture(autouse=True)
def _restart_rng():
    """A test draws the same numbers whichever tests ran before it."""
    rng.bit_generator.state = np.random.PCG64(1).state


def unit_root(matrix, size):
    root = np.pad(sqrtm(matrix), (0, size - len(matrix))).ravel()
    return root / np.linalg.norm(root)


PADDED = np.pad(VECTORS, [(0, 0), (0, 3)])
CASES = {
    "amplitudes": (
        AmplitudeEncoding,
        VECTORS,
        amplitude_feature_map(5),
        PADDED / np.linalg.norm(PADDED, axis=1, keepdims=True),
    ),
    "vectors": (
        lambda **options: HilbertSchmidtEncoding(epsilon=0.1, **options),
        VECTORS,
        hilbert_schmidt_feature_map(5),
        [unit_root(np.outer(z, z) + 0.1 * np.eye(8), 8) for z in PADDED],
    ),
    "matrices": (
        lambda **options: HilbertSchmidtEncoding(matrices=True, **options),
        COVARIANCES[:2],
        amplitude_feature_map(16),
        [unit_root(matrix, 4) for matrix in COVARIANCES[:2]],
    ),
}


@pytest.mark.parametrize(("kind", "data", "circuit", "expected"), CASES.values(), ids=CASES)
def test_amplitudes_angles_and_their_derivatives(kind, data, circuit, expected):
    data = torch.tensor(data, requires_grad=True)
    np.testing.assert_allclose(kind()(data).detach(), expected, atol=1e-12)
    for angles, state in zip(kind(angles=True)(data).tolist(), expected, strict=True):
        np.testing.assert_allclose(Statevector(circuit.assign_parameters(angles)), state, atol=1e-9)
    for module in (kind(), kind(angles=True)):
        assert torch.autograd.gradcheck(module, data)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
@pytest.mark.parametrize("angles", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_encodings_can_be_mapped_and_traced(name, angles):
    kind, data, *_ = CASES[name]
    module, data = kind(angles=angles), torch.tensor(data, requires_grad=True)
    (expected,) = torch.autograd.grad(module(data).sin().sum(), data)
    by_sample = torch.func.vmap(torch.func.grad(lambda sample: module(sample).sin().sum()))
    torch.testing.assert_close(by_sample(data), expected)
    torch.testing.assert_close(torch.jit.trace(module, data[:1].detach())(data), module(data))


def test_the_checks_of_matrices_hold_under_vmap():
    def by_sample(module, data):
        slope = torch.func.grad(lambda sample: module(sample).sum())
        return torch.func.vmap(slope, in_dims=2)(torch.tensor(data).movedim(0, 2).contiguous())

    assert by_sample(HilbertSchmidtEncoding(), FACTORS[:2]).shape == (2, 3, 3)
    with pytest.raises(ValueError, match="matrices=True"):
        by_sample(HilbertSchmidtEncoding(), COVARIANCES[:2])
    with pytest.raises(ValueError, match="eigenvalue -1"):
        by_sample(HilbertSchmidtEncoding(matrices=True), np.array([np.eye(2), -np.eye(2)]))


def test_a_loaded_state_under_noise_can_be_mapped():
    loader = raw_feature_vector(4)
    layer = QuantumLayer(loader, loader.parameters, noise=GenericBackendV2(2, seed=0))
    inputs = torch.tensor(VECTORS[:, :4])
    torch.testing.assert_close(torch.func.vmap(layer)(inputs), layer(inputs))


def test_second_derivatives_hold_at_equal_eigenvalues():
    def encoded(factors):
        return HilbertSchmidtEncoding(matrices=True)(factors @ factors.mT)

    factors = torch.tensor(FACTORS, requires_grad=True)
    assert torch.autograd.gradcheck(encoded, factors, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(encoded, factors)


def test_higher_derivatives_of_the_root_are_those_of_its_closed_form():
    # Along K = diag(t, 1), the last amplitude is 1/√(1 + t). At t = 1 the eigenvalues are equal.
    t = torch.ones((), dtype=torch.float64, requires_grad=True)
    matrix = torch.stack([t, torch.ones_like(t)]).diag()
    ours = HilbertSchmidtEncoding(matrices=True)(matrix)[3]
    expected = (1 + t).rsqrt()
    for _ in range(4):
        (ours,) = torch.autograd.grad(ours, t, create_graph=True)
        (expected,) = torch.autograd.grad(expected, t, create_graph=True)
        torch.testing.assert_close(ours, expected)


def test_zero_vectors_and_singular_matrices_have_finite_gradients():
    for module, data in [
        (AmplitudeEncoding(), torch.zeros(3)),
        (AmplitudeEncoding(angles=True), torch.zeros(3)),
        (HilbertSchmidtEncoding(), torch.zeros(3)),
        (HilbertSchmidtEncoding(matrices=True), torch.ones(3, 3)),
    ]:
        outputs = module(data.requires_grad_())
        assert torch.autograd.grad(outputs.sum(), data)[0].abs().max() < 10
    assert AmplitudeEncoding()(torch.zeros(3)).tolist() == [1, 0, 0, 0]


def test_matrices_are_never_taken_for_rows_of_vectors():
    with pytest.raises(ValueError, match="matrices=True"):
        HilbertSchmidtEncoding()(torch.tensor(COVARIANCES))
    with pytest.raises(ValueError, match="matrices=True"):
        linalg.hilbert_schmidt_angles(COVARIANCES[0])
    assert linalg.hilbert_schmidt_angles(COVARIANCES[0], matrices=False).shape == (3, 4)
    angles = linalg.hilbert_schmidt_angles(COVARIANCES, matrices=True)
    state = Statevector(amplitude_feature_map(16).assign_parameters(angles[1]))
    np.testing.assert_allclose(state, unit_root(COVARIANCES[1], 4), atol=1e-9)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1.0, 2], [0, 1]], "symmetric"),
        ([[1.0, 2], [2, 1]], "eigenvalue -1"),
        ([[0.0, 0], [0, 0]], "eigenvalue 0"),
        ([[1.0, 2, 3]], "square"),
    ],
)
def test_bad_matrices_are_named(matrix, message):
    with pytest.raises(ValueError, match=message):
        HilbertSchmidtEncoding(matrices=True)(torch.tensor(matrix))


def test_a_loaded_state_goes_to_a_backend_as_gates():
    loader, ansatz = raw_feature_vector(4), real_amplitudes(2, reps=1)
    circuit = loader.compose(ansatz)
    weights = [0.3, -0.8, 1.1, 0.5]
    layer = QuantumLayer(
        circuit, loader.parameters, ansatz.parameters, z_observables(2), initial_weights=weights
    )
    inputs = torch.tensor([[0.5, -1.0, 0.7, 0.2]], requires_grad=True)

    def results():
        outputs = layer(inputs)
        return outputs, *torch.autograd.grad(outputs.sum(), [inputs, layer.weight])

    exact = results()
    with run_on(layer, AerSimulator(), shots=20_000, seed=0):
        sampled = results()
    assert not torch.equal(sampled[0], exact[0])
    torch.testing.assert_close(sampled, exact, atol=0.05, rtol=0)
