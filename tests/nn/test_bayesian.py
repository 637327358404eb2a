import copy

import pytest
import torch
from qiskit.circuit.library import real_amplitudes
from torch.distributions import LowRankMultivariateNormal, MultivariateNormal, kl_divergence

from qiskit_qtwin.nn import (
    METHODS,
    OrthoConv1D,
    OrthoLinear,
    QuantumLayer,
    bayesian,
    gaussian_nll,
)

NOISE = 0.5
NLL = gaussian_nll(NOISE)


def turned(inputs, angle):
    c, s = angle.cos(), angle.sin()
    return torch.stack(
        [c * inputs[:, 0] - s * inputs[:, 1], s * inputs[:, 0] + c * inputs[:, 1]], -1
    )


def problem(count, angle=0.8):
    inputs = torch.randn(count, 2)
    return inputs, turned(inputs, torch.tensor(angle)) + NOISE * torch.randn(count, 2)


def quadrature(inputs, targets, gates):
    """Mean and covariance of the angles of one or two gates on the same pair, by a grid."""
    grid = torch.cartesian_prod(*[torch.linspace(-3, 3.5, 400)] * gates).view(-1, gates)
    misfit = (turned(inputs, grid.sum(1, keepdim=True)) - targets).square().sum((1, 2))
    weights = (-misfit / (2 * NOISE**2) - grid.square().sum(1) / 2).softmax(0)
    return weights @ grid, torch.cov(grid.T, aweights=weights, correction=0).view(gates, gates)


def fitted(method, data, gates=1, steps=1500, batch_size=8, **options):
    layer = OrthoLinear(2, 2, [(0, 1)] * gates, bias=False)
    torch.nn.init.zeros_(layer.weight)
    posterior = bayesian(layer, method, **options)
    return posterior.fit(*data, NLL, steps=steps, batch_size=batch_size, lr=0.03)


def draws(posterior, count=2000):
    angles = []
    for index in range(posterior.count_draws(count)):
        with posterior.drawn(index) as layer:
            angles.append(layer.weight.detach().clone())
    return torch.stack(angles)


@pytest.mark.parametrize("batch_size", [4, 24])
@pytest.mark.parametrize("method", ["mean_field", "low_rank", "langevin"])
def test_one_angle_matches_quadrature_at_any_batch_size(method, batch_size):
    data = problem(24)
    mean, variance = quadrature(*data, 1)
    options = {"size": 500, "steps": 5000} if method == "langevin" else {}
    angles = draws(fitted(method, data, batch_size=batch_size, **options))
    assert abs(angles.mean() - mean) < 0.35 * variance.sqrt()
    assert angles.std() / variance.sqrt() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", ["mean_field", "low_rank", "langevin"])
def test_two_angles_of_which_only_the_sum_is_seen(method):
    data = problem(4)
    _, covariance = quadrature(*data, 2)
    options = {"size": 500, "steps": 20_000} if method == "langevin" else {"steps": 3000}
    found = torch.cov(draws(fitted(method, data, 2, **options)).T)
    if method == "mean_field":  # The best it can do is each angle's variance given the other.
        torch.testing.assert_close(found.diag(), 1 / covariance.inverse().diag(), rtol=0.25, atol=0)
    else:
        torch.testing.assert_close(found, covariance, rtol=0.3, atol=0)
        assert found.sum() / covariance.sum() == pytest.approx(1, abs=0.25)


def test_the_point_estimate_is_the_mode_and_dropout_spreads_around_it():
    data = problem(200)
    mean, _ = quadrature(*data, 1)
    assert fitted("point", data, batch_size=200, steps=300).model.weight.item() == pytest.approx(
        mean.item(), abs=1e-3
    )
    prediction = fitted("dropout", data, rate=0.2).predict(torch.eye(2), samples=4000)
    expected = turned(torch.eye(2), mean)
    torch.testing.assert_close(prediction.mean, expected, atol=0.04, rtol=0)
    torch.testing.assert_close(
        prediction.std, expected.abs() * (0.2 / 0.8) ** 0.5, atol=0.03, rtol=0
    )


def test_an_ensemble_finds_both_modes():
    inputs, grid = torch.eye(2)[:1].repeat(20, 1), torch.linspace(0, 3, 3001)
    mode = grid[(20 * (grid.cos() - 0.3) ** 2 / (2 * NOISE**2) + grid**2 / 2).argmin()]
    ensemble = bayesian(OrthoLinear(2, 1, bias=False), "ensemble", size=8)
    angles = draws(ensemble.fit(inputs, torch.full((20, 1), 0.3), NLL, steps=300, lr=0.05))
    assert (angles.abs() - mode).abs().max() < 0.01
    assert angles.min() < 0 < angles.max()


def mixed_model():
    circuit = real_amplitudes(2, reps=1)
    return torch.nn.Sequential(
        OrthoConv1D(1, 2, 2),
        torch.nn.Conv1d(2, 1, 1),
        torch.nn.Flatten(),
        OrthoLinear(3, 2),
        QuantumLayer(circuit, circuit.parameters[:2], circuit.parameters[2:], ["ZI", "IZ"]),
        torch.nn.Linear(2, 1),
    )


@pytest.mark.parametrize("method", METHODS)
def test_one_interface_on_a_whole_model(method):
    inputs, targets = torch.randn(30, 1, 4), torch.randn(30, 1)
    posterior = bayesian(mixed_model(), method)
    assert len(posterior.uncertain_parameters()) == len(list(posterior.model.parameters())) == 9
    before = posterior.flat_parameters().detach()
    prediction = posterior.fit(inputs, targets, NLL, steps=30).predict(inputs, samples=6, seed=1)
    assert (posterior.flat_parameters() != before).all()
    assert prediction.mean.shape == posterior(inputs).shape == targets.shape
    assert bool(prediction.std.any()) == (method != "point")
    restored = bayesian(mixed_model(), method)
    restored.load_state_dict(posterior.state_dict())
    for twin in (restored, copy.deepcopy(posterior)):
        assert torch.equal(twin.predict(inputs, samples=6, seed=1).samples, prediction.samples)


@pytest.mark.parametrize("method", ["mean_field", "low_rank"])
def test_kl_and_elbo(method):
    posterior = bayesian(mixed_model().double(), method, prior_std=0.7)
    for parameter in posterior.parameters():
        torch.nn.init.normal_(parameter)
    mean, std = posterior.flat_parameters(), posterior.log_std.exp()
    factor = std[:, None] * getattr(posterior, "factor", torch.zeros(1))
    prior = MultivariateNormal(0 * mean, 0.49 * torch.eye(len(mean), dtype=mean.dtype))
    kl = kl_divergence(LowRankMultivariateNormal(mean, factor, std**2), prior)
    torch.testing.assert_close(posterior.penalty(), kl)

    inputs, results = torch.randn(5, 1, 4, dtype=torch.float64), []
    for loss in (
        lambda: posterior.loss(lambda model: model(inputs).sum(), 50),
        lambda: posterior(inputs).sum() + kl / 50,
    ):
        torch.manual_seed(1)
        results.append(
            (value := loss(), *torch.autograd.grad(3 * value, [*posterior.parameters()]))
        )
    torch.testing.assert_close(*results)


def test_every_draw_is_orthogonal():
    posterior = bayesian(OrthoLinear(9, 9, "butterfly", bias=False).double(), initial_std=1.0)
    matrices = posterior.predict(torch.eye(9).double(), samples=5).samples
    assert matrices.std(0).mean() > 0.1
    torch.testing.assert_close(matrices @ matrices.mT, torch.eye(9).double().expand(5, 9, 9))


def test_tied_weights_stay_tied_and_frozen_ones_certain():
    model = torch.nn.Sequential(*(torch.nn.Linear(2, 2, bias=False) for _ in range(3)))
    model[1].weight = model[0].weight
    frozen = model[2].weight.requires_grad_(False)
    with bayesian(model).drawn():
        assert model[0].weight is model[1].weight
        assert model[2].weight is frozen
    assert isinstance(model[0].weight, torch.nn.Parameter)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="Unknown method 'laplace'"):
        bayesian(torch.nn.Linear(1, 1), "laplace")
    with pytest.raises(ValueError, match="no trainable"):
        bayesian(torch.nn.ReLU())
    with pytest.raises(ValueError, match=r"shape \(3, 1\), the targets \(3,\)"):
        bayesian(torch.nn.Linear(1, 1)).fit(torch.ones(3, 1), torch.ones(3), NLL)
