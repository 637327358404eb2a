"""Several quantities in one twin, and the sensors' errors in its linear fit."""

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.cli.report import echo_scores
from qiskit_qtwin.twin import QMLPRegressor, RidgePOD, compare_models, nrmse, nrmse_by_quantity
from qiskit_qtwin.twin.model.cases import reduce_cases
from qiskit_qtwin.twin.sensors.sensor_errors import SensorErrors


@pytest.fixture(scope="module")
def cases():
    """Readings, metres and pascals, which share no mode."""
    rng = np.random.default_rng(0)
    sensors = rng.uniform(-2, 2, size=(900, 3))
    metres = 1e-4 * (sensors + np.sin(sensors) / 2) @ rng.normal(size=(3, 12))
    pascals = 1e7 * (sensors + sensors**2 / 3) @ rng.normal(size=(3, 20))
    return sensors, metres, pascals


def test_the_nrmse_is_the_mean_of_those_of_the_quantities(cases):
    _, metres, pascals = cases
    true = np.c_[metres, np.zeros(900), pascals]
    predicted = np.c_[np.tile(metres.mean(axis=0), (900, 1)), np.zeros(900), pascals]
    assert nrmse_by_quantity(true, predicted) == pytest.approx({"field 1": 0, "field 2": 1})
    assert nrmse(true, predicted) == pytest.approx(0.5)


def test_names_and_units_part_quantities_of_one_size_and_join_those_of_two():
    true = pd.DataFrame({"UX_1": [0, 2.0], "UY_1": [0, 2e-5], "SX_1": [0, 2.0], "load": [0, 2.0]})
    true.attrs["units"] = {"load": "kN"}
    errors = nrmse_by_quantity(true, true.to_numpy() + np.array([0.1, 0, 0.2, 0.3]))
    assert errors == pytest.approx({"displacement": 0.1, "stress": 0.2, "kN": 0.3})


def test_a_quantity_that_never_changes_is_not_in_the_mean():
    true = pd.DataFrame({"UX_1": [0, 2.0], "SX_1": [5.0, 5.0]})
    assert nrmse(true, true.to_numpy() + 0.1) == pytest.approx(0.1)


@pytest.mark.parametrize("preset", ["default", "mlp"])
def test_metres_beside_pascals_are_both_learned(preset, cases):
    sensors, metres, pascals = cases
    fields = np.c_[metres, pascals]
    twin = QMLPRegressor(
        preset, sensor_errors={}, max_epochs=150, learn_dead_channels=False, random_state=0
    )
    predicted = twin.fit(sensors[:400], fields[:400]).predict(sensors[400:])
    linear = RidgePOD().fit(sensors[:400], fields[:400]).predict(sensors[400:])
    for name, own in {"field 1": slice(12, None), "field 2": slice(12)}.items():
        error = nrmse(fields[400:, own], predicted[:, own])
        assert error < 0.6 * nrmse(fields[400:, own], linear[:, own])
        assert 0.25 < twin.validation_nrmse_by_quantity_[name] / error < 4


def test_ridge_gives_each_quantity_what_it_would_get_alone(cases):
    sensors, metres, _ = cases
    noise = 1e7 * np.random.default_rng(1).normal(size=(900, 20))
    together = RidgePOD().fit(sensors, np.c_[metres, noise])
    assert together.alpha_["field 1"] > 100 * together.alpha_["field 2"]
    np.testing.assert_allclose(together.coef_[:, :12], RidgePOD().fit(sensors, metres).coef_)


def test_an_exactly_linear_quantity_is_left_to_the_linear_fit(cases):
    sensors, metres, _ = cases
    groups = {"metres": np.arange(12), "linear": np.arange(12, 15)}
    reduction = reduce_cases(sensors, np.c_[metres, 1e7 * sensors], True, groups=groups)
    assert not reduction.decoder[3:, 12:].any()
    latent = np.c_[reduction.cases.inputs, reduction.cases.targets]
    rebuilt = reduction.offset + latent @ reduction.decoder
    np.testing.assert_allclose(rebuilt[:, :12], metres, atol=1e-12)
    np.testing.assert_allclose(rebuilt[:, 12:], 1e7 * sensors, atol=1)


def test_the_comparison_prints_each_quantity(cases, capsys):
    sensors, metres, pascals = cases
    both = sensors, np.c_[metres, pascals]
    (score,) = echo_scores(compare_models(both, both, ["ridge_pod"]))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    alone = nrmse(metres, RidgePOD().fit(sensors, metres).predict(sensors))
    assert score.by_quantity["field 2"]["nrmse"] == pytest.approx(alone)
    assert rows[3][:3] == ["field", "2", f"{alone:.3g}"]


def test_the_linear_fit_is_the_best_for_noisy_sensors_and_the_targets_make_up_the_rest():
    rng = np.random.default_rng(0)
    sensors = rng.normal(size=(2000, 2)) @ [[1, 1], [0, 0.1]]
    slopes = rng.normal(size=(2, 5))
    fields = sensors @ slopes
    errors = SensorErrors(noise=np.array([0.1, 0.2]), gain=np.zeros(2), offset=np.zeros(2))
    reduction = reduce_cases(sensors, fields, True, errors)
    covariance = np.cov(sensors.T)
    wiener = np.linalg.solve(covariance + np.diag([0.1**2, 0.2**2]), covariance @ slopes)
    np.testing.assert_allclose(reduction.gain[:, None] * reduction.decoder[:2], wiener, atol=0.03)
    first, second = (np.hstack(reduction.cases.as_measured(slice(None), rng)) for _ in range(2))
    assert np.abs(first - second).mean() > 0.05
    for latent in (first, second):
        np.testing.assert_allclose(reduction.offset + latent @ reduction.decoder, fields, atol=1e-9)
