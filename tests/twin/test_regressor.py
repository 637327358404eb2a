import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from qiskit.quantum_info import Statevector
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from qiskit_qtwin import linalg
from qiskit_qtwin.circuit import ring_ansatz
from qiskit_qtwin.nn import QuantumLayer
from qiskit_qtwin.twin import PRESETS, QMLPRegressor, RidgePOD, nrmse


def quick(preset="default", **options):
    return QMLPRegressor(preset, **{"max_epochs": 5, "random_state": 0} | options)


def circuit_of(twin):
    return next(m for m in twin.surrogate_.network.modules() if isinstance(m, QuantumLayer))


@parametrize_with_checks([quick(max_epochs=6), RidgePOD()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search(bridge):
    search = GridSearchCV(
        make_pipeline(StandardScaler(), quick()),
        {"qmlpregressor__max_epochs": [1, 150]},
        cv=2,
        scoring="neg_mean_squared_error",
        refit=False,
    ).fit(bridge.sensors[:500], bridge.fields[:500])
    assert search.best_params_ == {"qmlpregressor__max_epochs": 150}


def test_400_cases_beat_the_baselines_with_the_circuit_in_the_path(bridge):
    fitted = bridge.sensors[:400], bridge.fields[:400]

    def error(model):
        return nrmse(bridge.fields[400:], model.predict(bridge.sensors[400:]))

    twin = QMLPRegressor(learn_dead_channels=False, random_state=0).fit(*fitted)
    assert error(twin) < 0.4 * error(RidgePOD().fit(*fitted))
    assert error(twin) < 0.75 * error(QMLPRegressor("mlp", random_state=0).fit(*fitted))
    assert error(twin) < 1.1 * error(clone(twin).set_params(circuit="removed").fit(*fitted))
    assert 0.5 < twin.validation_nrmse_ / error(twin) < 2
    intact = error(twin)
    circuit_of(twin).reset_parameters()
    assert error(twin) > 5 * intact


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_learns_and_survives_a_file(preset, bridge, tmp_path):
    sensors, fields = bridge.tables()
    twin = quick(preset, max_epochs=40).fit(sensors[:600], fields[:600])
    predicted = twin.predict(sensors[600:])
    assert nrmse(fields[600:], predicted) < 0.6
    twin.save(tmp_path / "bridge.qtwin")
    loaded = QMLPRegressor.load(tmp_path / "bridge.qtwin")
    assert loaded.get_params() == twin.get_params()
    assert loaded.output_names_ == list(fields)
    for copy in (loaded, pickle.loads(pickle.dumps(twin))):
        np.testing.assert_array_equal(copy.predict(sensors[600:]), predicted)


def test_the_hilbert_schmidt_preset_prepares_the_papers_state(bridge):
    twin = quick("poly_spd_hs", max_epochs=1).fit(bridge.sensors[:99], bridge.fields[:99])
    network, qnn = twin.surrogate_.network, circuit_of(twin).neural_network
    reading = StandardScaler().fit_transform(bridge.sensors[:99])[:1]
    z = linalg.polynomial_features(reading / 3)[0] @ network.projection.numpy()
    state = Statevector(linalg.hilbert_schmidt_vector(linalg.density_matrix(z)))
    state = state.evolve(ring_ansatz(10).assign_parameters(circuit_of(twin).weight.tolist()))
    expected = [state.expectation_value(observable).real for observable in qnn.observables]
    got = circuit_of(twin)(torch.from_numpy(network.encode(reading)))
    np.testing.assert_allclose(got.detach()[0], expected, atol=1e-10)


def test_a_frozen_circuit_keeps_its_first_weights(bridge):
    first, frozen, trained = (
        circuit_of(quick("poly_spd", **options).fit(bridge.sensors, bridge.fields)).weight
        for options in ({"circuit": "frozen", "max_epochs": 1}, {"circuit": "frozen"}, {})
    )
    assert torch.equal(first, frozen)
    assert not torch.equal(first, trained)


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**30])
def test_units_do_not_matter(scale, bridge):
    plain = quick().fit(bridge.sensors, bridge.fields).predict(bridge.sensors)
    scaled = quick().fit(bridge.sensors / scale, bridge.fields * scale)
    assert nrmse(plain, scaled.predict(bridge.sensors / scale) / scale) < 1e-4


def test_constant_and_repeated_columns():
    rng = np.random.default_rng(0)
    free = rng.normal(size=(80, 2))
    sensors = np.c_[free, free[:, 0], np.full(80, 0.1)]
    fields = np.c_[free @ [1, 2], np.full(80, 7.3), np.zeros(80)]
    exact = quick(sensor_errors={}).fit(sensors, fields)
    np.testing.assert_allclose(exact.predict(sensors), fields, atol=1e-9)
    np.testing.assert_allclose(quick().fit(sensors, fields[:, 1]).predict(sensors), 7.3)
    constant = sensors[:, 3:]
    np.testing.assert_allclose(
        RidgePOD().fit(constant, fields).predict(constant)[0], fields.mean(0)
    )


def test_named_columns_match_in_any_order(bridge):
    sensors, fields = bridge.tables()
    twin = quick().fit(sensors, fields)
    shuffled = sensors[sensors.columns[::-1]].assign(note="text")
    np.testing.assert_array_equal(twin.predict(shuffled), twin.predict(sensors))
    with pytest.raises(ValueError, match="lack the channels S2_x"):
        twin.predict(sensors.drop(columns="S2_x"))


def test_fitting_leaves_torch_as_it_was(bridge):
    before = torch.get_rng_state()
    with torch.no_grad():
        quick(verbose=True).fit(bridge.sensors[:50], bridge.fields[:50])
    assert torch.equal(torch.get_rng_state(), before)


ONES = np.ones((5, 2))


@pytest.mark.parametrize(
    ("model", "sensors", "fields", "message"),
    [
        (quick(), pd.DataFrame({"a": [1, np.nan]}), [1, 2], "NaN in row 1 .* column 'a'"),
        (quick(), ONES, [1, 2, np.inf, 4, 5], "fields hold infinity in row 2"),
        (quick(), ONES, ONES[:4], "5 rows and the fields 4"),
        (quick(num_qubits=40), ONES, ONES, "Too many qubits"),
        (quick("quantum_classical"), np.ones((5, 29)), ONES, "Too many qubits"),
        (quick(num_qubits=5), ONES, ONES, "even number of qubits"),
        (quick("poly_spd"), np.ones((5, 200)), ONES, "polynomial terms"),
        (quick("best"), ONES, ONES, "'preset' parameter"),
    ],
)
def test_bad_input_gets_one_line(model, sensors, fields, message):
    with pytest.raises(ValueError, match=message) as raised:
        model.fit(sensors, fields)
    assert "\n" not in str(raised.value)


def test_ridge_matches_scikit_learn_and_picks_a_good_penalty():
    rng = np.random.default_rng(0)
    sensors = StandardScaler().fit_transform(rng.normal(size=(60, 30)))
    slopes = rng.normal(size=(30, 40))
    fields = sensors @ slopes + 3 * rng.normal(size=(60, 40))
    model = RidgePOD().fit(sensors, fields)
    np.testing.assert_allclose(model.coef_.T, Ridge(model.alpha_).fit(sensors, fields).coef_)
    assert 4.5 < model.alpha_ < 18  # The best is the noise's variance over the slopes': 9.


def test_readings_are_converted_from_the_units_that_their_table_states(twin, unseen):
    sensors = unseen.tables()[0][:5]
    in_millirad = 1000 * sensors
    in_millirad.attrs["units"] = dict.fromkeys(sensors, "mrad")
    np.testing.assert_allclose(twin.predict(in_millirad), twin.predict(sensors), atol=1e-12)
