"""The twin beside its baselines, on one thread.

python -m tests.benchmarks.twin [bridge] [noisy] [few] [nebraska] [channels] [quantities]
    [latency] [circuit] [clusters]

A data set may be followed by the models to run, as in ``nebraska:default,ridge_pod``.
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.twin import (
    QMLPRegressor,
    RidgePOD,
    analyse_clusters,
    compare_models,
    nrmse,
)
from qiskit_qtwin.twin.analysis.comparison import MODELS, split_cases
from qiskit_qtwin.twin.plots import plot_clusters
from tests.benchmarks.timing import print_header, print_row, race

# The readings are taken as they are, with no sensor errors added in training.
AS_GIVEN = {"sensor_errors": {}, "random_state": 0}


def few():
    sensors, fields = load_bridge(2400).tables()
    return (sensors[:400], fields[:400]), (sensors[400:], fields[400:])


def nebraska():
    folder = Path(os.environ["QTWIN_DATA"], "shm/nebraska_bridge")
    inputs = ["B4531*", "B7042*", "B7039*", "B6182*"]
    return [read_cases(*[folder / f"*{mph}MPH*.csv"] * 2, inputs, ["B*"]) for mph in (25, 50)]


DATA = {
    "bridge": lambda: split_cases(*load_bridge().tables()),
    "noisy": lambda: split_cases(*load_bridge(noise=0.01).tables()),
    "few": few,
    "nebraska": nebraska,
}


def kernel_ridge(fitted, sensors):
    """Ridge, then a Gaussian kernel on its residual, tuned by three-fold cross-validation."""
    linear = RidgePOD().fit(*fitted)
    rest = fitted[1].to_numpy() - linear.predict(fitted[0])
    search = GridSearchCV(
        KernelRidge(kernel="rbf"),
        {"gamma": [0.01, 0.05, 0.25], "alpha": [1e-6, 1e-4, 1e-2, 1]},
        cv=3,
        scoring="neg_mean_squared_error",
    )
    model = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), PCA(whiten=True), search),
        transformer=PCA(min(32, rest.shape[1]), random_state=0),
        check_inverse=False,
    )
    return linear.predict(sensors) + model.fit(fitted[0], rest).predict(sensors)


def accuracy(specification):
    name, _, only = specification.partition(":")
    fitted, tested = DATA[name]()
    columns = ["nrmse", "mse", "r2", "nrmse_range", "nrmse_std"]
    print_header(name, *columns, "fit (s)", "predict (ms)")
    for score in compare_models(fitted, tested, only.split(",") if only else MODELS, **AS_GIVEN):
        metrics = [score.metrics[column] for column in columns]
        print_row(score.name, *metrics, score.fit_seconds, 1e3 * score.predict_seconds)
    if only:
        return
    converged = QMLPRegressor("mlp", max_epochs=2000, **AS_GIVEN).fit(*fitted)
    print_row("mlp, 2,000 epochs", nrmse(tested[1], converged.predict(tested[0])))
    print_row("kernel ridge", nrmse(tested[1], kernel_ridge(fitted, tested[0])))


def mixed_loads(channels, loads):
    """Sensors that mix independent loads, with 1% noise, and a field that is stiffer one way."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(3000, loads))
    sensors = causes @ rng.normal(size=(loads, channels)) / loads**0.5
    sensors += 0.01 * rng.normal(size=sensors.shape)
    fields = (causes + np.abs(causes) / 2) @ rng.normal(size=(loads, 60))
    return (sensors[:500], fields[:500]), (sensors[500:], fields[500:])


def channels():
    print_header("channels", "loads", "qubits", "default", "circuit removed", "ridge on POD")
    for count, loads in ((2, 2), (30, 12), (300, 20)):
        names = ["default", "circuit_removed", "ridge_pod"]
        scores = list(compare_models(*mixed_loads(count, loads), names, **AS_GIVEN))
        qubits = scores[0].model.surrogate_.network.architecture.num_qubits
        print_row(count, loads, qubits, *(score.metrics["nrmse"] for score in scores))


def quantities():
    """The bridge's displacements in metres beside its beams' axial stresses in pascals."""
    bridge = load_bridge(2400)
    first, second = bridge.elements.T
    spans = bridge.nodes[second] - bridge.nodes[first]
    moved = bridge.fields.reshape(len(bridge.fields), -1, 3)
    strains = ((moved[:, second] - moved[:, first]) * spans).sum(-1) / np.square(spans).sum(-1)
    parts = {"displacement": bridge.fields, "stress": 210e9 * strains}

    def predicted(fields):
        twin = QMLPRegressor(**AS_GIVEN).fit(bridge.sensors[:400], fields[:400])
        return twin.predict(bridge.sensors[400:])

    together = np.hsplit(predicted(np.hstack(list(parts.values()))), [bridge.fields.shape[1]])
    print_header("quantity", "in one twin", "alone")
    for (name, fields), own in zip(parts.items(), together, strict=True):
        print_row(name, nrmse(fields[400:], own), nrmse(fields[400:], predicted(fields)))


def latency():
    from tests.benchmarks import circuit_peers as peers
    from tests.benchmarks.quantum_layer import sample, workload

    parts = workload("reference", 10)
    x, w, _ = sample(parts, np.float64)
    node = peers.pennylane_node("default.qubit", peers.gate_list(*parts), 10, peers.each_z(10))
    bridge = load_bridge()
    contenders = {"default.qubit, the paper's circuit alone": lambda: node(x[0], w)}
    for preset in ("default", "poly_spd_hs"):
        twin = QMLPRegressor(preset, max_epochs=2).fit(bridge.sensors, bridge.fields)
        contenders[f"predict, {preset}"] = lambda twin=twin: twin.predict(bridge.sensors[:1])
    times = race(contenders)
    print_header("one reading", "ms", "default.qubit ÷ this")
    for name, taken in times.items():
        print_row(name, taken, next(iter(times.values())) / taken)


def circuit():
    twin = QMLPRegressor(max_epochs=1).fit(*load_bridge(100).tables())
    drawn = twin.circuit_layers()[0].neural_network.circuit
    drawn.measure_all()
    drawn.draw("mpl", fold=19).savefig("docs/images/twin_circuit.png", dpi=60, bbox_inches="tight")


def clusters():
    analysis = analyse_clusters(*load_bridge(2000).tables(), random_state=0, max_epochs=300)
    plot_clusters(analysis).savefig("docs/images/clusters.png", dpi=80)
    print(analysis.choices)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or [*DATA, "channels", "quantities", "latency", "clusters"]:
        accuracy(name) if name.partition(":")[0] in DATA else globals()[name]()
