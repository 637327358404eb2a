"""The ``twin`` package. Networks train for a fixed few epochs, so that sizes can be compared."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from starlette.testclient import TestClient

from qiskit_qtwin import twin
from qiskit_qtwin.datasets import bridge_response, load_bridge
from qiskit_qtwin.twin.live.server import create_app
from qiskit_qtwin.twin.wild_values import find_wild_values
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.maths import normal

EPOCHS = 20
MLP = "`MLPRegressor`"


@cache
def bridge(cases):
    return load_bridge(cases, noise=0.01)


def tables(cases, outputs=1017):
    """The bridge, with its outputs mixed into as many as are wanted."""
    sensors, fields = bridge(cases).tables()
    mixed = fields.to_numpy()[:, ::8] @ normal(128, outputs)
    return sensors, pd.DataFrame(mixed, columns=[f"u{i}" for i in range(outputs)], copy=False)


def fit_ours(sensors, fields):
    return twin.QMLPRegressor(max_epochs=EPOCHS, random_state=0).fit(sensors, fields)


def fit_stock(sensors, fields, epochs=EPOCHS):
    with warnings.catch_warnings(action="ignore"):
        stock = MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=epochs, n_iter_no_change=epochs)
        return stock.fit(np.asarray(sensors), fields)


@cache
def fitted(outputs=1017):
    return fit_ours(*tables(1000, outputs))


def fits(*data):
    return lambda: fit_ours(*data), lambda: fit_stock(*data)


case("`QMLPRegressor`.fit, cases", 100, 2000, 20_000, peer=MLP)(lambda n: fits(*tables(n)))
case("`QMLPRegressor`.fit on 500 cases, outputs", 3, 10_000, 100_000, peer=MLP)(
    lambda outputs: fits(*tables(500, outputs))
)


@case("`QMLPRegressor`.fit on 2,000 cases, channels", 2, 30, 300, peer=MLP)
def _(channels):
    fields = tables(2000)[1]
    return fits(fields.to_numpy()[:, :channels] * (1 + 0.01 * normal(2000, channels)), fields)


@case("`QMLPRegressor`.fit to a lower error, cases", 1000, 10_000, peer=f"{MLP}, 200 epochs")
def _(cases):
    (sensors, fields), test = bridge(cases).tables(), load_bridge(500, noise=0.01, seed=1)
    mean, spread, size = sensors.mean().to_numpy(), sensors.std().to_numpy(), fields.values.std()
    calls = (
        lambda: fit_ours(sensors, fields).predict(test.sensors),
        lambda: (
            size
            * fit_stock((sensors - mean) / spread, fields / size, 200).predict(
                (test.sensors - mean) / spread
            )
        ),
    )
    ours, stock = (twin.nrmse(test.fields, call()) for call in calls)
    assert ours < stock, (ours, stock)
    return calls


def predictions(rows, outputs):
    model, readings = fitted(outputs), bridge(rows + 1).sensors[:rows]
    stock = fit_stock(*tables(100, outputs), epochs=1)
    return lambda: model.predict(readings), lambda: stock.predict(readings)


case("predict, rows", 1, 1000, 10_000, peer=MLP)(lambda rows: predictions(rows, 1017))
case("predict one row, outputs", 3, 10_000, 100_000, peer=MLP)(lambda n: predictions(1, n))


@case("predict from a `DataFrame`, rows", 1, 1000, 10_000, peer=MLP)
def _(rows):
    model, (sensors, fields) = fitted(), tables(rows + 100)
    with warnings.catch_warnings(action="ignore"):
        stock, readings = (
            MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=1).fit(sensors, fields),
            sensors[:rows],
        )
    return lambda: model.predict(readings), lambda: stock.predict(readings)


@case("predict_interval, rows", 1, 1000, 10_000)
def _(rows):
    model, readings = fitted(), bridge(rows + 1).sensors[:rows]
    return lambda: model.predict_interval(readings)


@case("assess, for an `Assessment`, rows", 1, 1000, 10_000)
def _(rows):
    model, readings = fitted(), bridge(rows + 1).sensors[:rows]
    return lambda: model.assess(readings)


@case("load, and a first interval, outputs", 3, 10_000, 100_000)
def _(outputs):
    fitted(outputs).save("twin.qtwin")
    return lambda: twin.QMLPRegressor.load("twin.qtwin").predict_interval(bridge(2).sensors)


@case("save, outputs", 3, 10_000, 100_000)
def _(outputs):
    model = fitted(outputs)
    return lambda: model.save("twin.qtwin")


def following(rows, outputs):
    model = fitted(outputs)
    bridge(rows + 1).tables()[0][:rows].to_csv("log.csv", index=False)

    def follow():
        for path in Path().glob("out.csv*"):
            path.unlink()
        for _ in iter(twin.Monitor(model, "log.csv", "out.csv", threshold=1).poll, None):
            pass

    return follow


case("`Monitor`, lines", 1, 1000, 10_000)(lambda rows: following(rows, 1017))
case("`Monitor` on 1,000 lines, outputs", 3, 10_000, 100_000)(lambda n: following(1000, n))


@case("A request to the API of `qtwin twin serve`, readings", 1, 100, 1000)
def _(rows):
    app = create_app(twin.Monitor(fitted(), "log.csv"))
    client = TestClient(app, "http://localhost")
    body = {"readings": bridge(rows + 1).sensors[:rows].tolist()}
    return lambda: client.post("/api/predict", json=body).raise_for_status()


@case("`RidgePOD` on 500 cases, outputs", 3, 10_000, 100_000, peer="`RidgeCV`")
def _(outputs):
    data = tables(500, outputs)
    return lambda: twin.RidgePOD().fit(*data), lambda: RidgeCV().fit(*data)


@case("`rank_sensors`, 7 of candidates", 30, 1000, 10_000, peer="SciPy's pivoted QR")
def _(count):
    fields = tables(1000, count)[1].to_numpy()
    return (
        lambda: twin.rank_sensors(fields, fields, 7),
        lambda: scipy.linalg.qr(fields - fields.mean(axis=0), mode="r", pivoting=True),
    )


@case("`error_metrics`, `nrmse`, rows", 2, 1000, 10_000, peer="scikit-learn's RMSE and R²")
def _(rows):
    true = normal(rows, 1017)
    pair = true, true + 0.1
    return (
        lambda: twin.error_metrics(*pair),
        lambda: (root_mean_squared_error(*pair), r2_score(*pair)),
    )


@case("`analyse_clusters`, for a `ClusterAnalysis`, cases", 100, 1000, 10_000)
def _(cases):
    data = tables(cases)
    return lambda: twin.analyse_clusters(*data, random_state=0, max_epochs=1)


@case("`compare_models`, one epoch of ten models, cases", 100, 1000, 10_000)
def _(cases):
    data = tables(cases), tables(100)
    return lambda: list(twin.compare_models(*data, max_epochs=1))


@case("`load_bridge`, for `BridgeCases`, cases", 1, 10_000, 100_000)
def _(cases):
    return lambda: load_bridge(cases)


@case("`bridge_response`, cases", 1, 1000, 10_000)
def _(cases):
    loads = bridge(cases).loads
    return lambda: bridge_response(loads)


@case("The search behind `WildValueWarning`, 1,017 outputs, cases", 100, 1000, 10_000)
def _(cases):
    data = bridge(cases)
    return lambda: find_wild_values(data.sensors, data.fields)
