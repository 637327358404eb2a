"""The twin beside its baselines, on one thread.

python -m tests.benchmarks.twin [bridge] [noisy] [few] [nebraska] [latency]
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
from qiskit_qtwin.twin import QMLPRegressor, RidgePOD, compare_models, nrmse
from qiskit_qtwin.twin.comparison import split_cases
from tests.benchmarks.timing import print_header, print_row, race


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


def accuracy(name):
    fitted, tested = DATA[name]()
    columns = ["nrmse", "mse", "r2", "nrmse_range", "nrmse_std"]
    print_header(name, *columns, "fit (s)", "predict (ms)")
    for score in compare_models(fitted, tested, random_state=0):
        metrics = [score.metrics[column] for column in columns]
        print_row(score.name, *metrics, score.fit_seconds, 1e3 * score.predict_seconds)
    converged = QMLPRegressor("mlp", max_epochs=2000, random_state=0).fit(*fitted)
    print_row("mlp, 2,000 epochs", nrmse(tested[1], converged.predict(tested[0])))
    print_row("kernel ridge", nrmse(tested[1], kernel_ridge(fitted, tested[0])))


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
    for name, time in times.items():
        print_row(name, time, next(iter(times.values())) / time)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or [*DATA, "latency"]:
        latency() if name == "latency" else accuracy(name)
