import pytest
import torch

from qiskit_qtwin.nn.soap import Soap
from qiskit_qtwin.nn.training import minibatches, seeded, train


def test_soap_solves_an_ill_conditioned_problem_that_adam_does_not():
    inputs = torch.randn(200, 8) * torch.logspace(0, -2, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    solution, errors = torch.randn(3, 8), {}
    for kind in (Soap, torch.optim.Adam):
        with seeded(0):
            model = torch.nn.Linear(8, 3)

        def loss(model=model):
            return (model(inputs) - inputs @ solution.T).square().mean()

        train(model, kind(model.parameters(), lr=0.05), loss, 500)
        errors[kind] = (model.weight - solution).abs().max()
    assert errors[Soap] < 1e-3 < 0.1 < errors[torch.optim.Adam]


def test_early_stopping_goes_back_to_the_best_weights():
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    history = train(
        model,
        torch.optim.SGD(model.parameters(), lr=0.01),
        lambda: -model.weight.sum(),
        1000,
        validate=lambda: abs(model.weight.item() - 1),
        patience=0.1,
    )
    assert model.weight.item() == pytest.approx(1, abs=0.06)
    assert history.steps[-1] == history.kept_step + 110


def test_divergence_is_an_error():
    model = torch.nn.Linear(1, 1)
    with pytest.raises(FloatingPointError, match="diverged"):
        train(model, torch.optim.SGD(model.parameters(), 1e9), lambda: model.weight.sum() ** 4, 50)


def test_an_epoch_holds_each_row_once():
    batches = minibatches(10, 4)
    assert sorted(torch.cat([next(batches) for _ in range(3)]).tolist()) == list(range(10))
