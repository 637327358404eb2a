"""The twin's 95% intervals, on one thread.

python -m tests.benchmarks.intervals [sensors] [nebraska] [nibelungen] [drift] [mapie]
    [backend] [speed]
"""

import os
import sys
import time
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from qiskit_qtwin import run_on
from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.twin import QMLPRegressor, nrmse
from tests.benchmarks.timing import print_header, print_row

COVERAGE = 0.95
SEEDS = (0, 1, 2)
STATED = {"noise": 2e-6, "gain": 0.01, "offset": 5e-6}
UNDER_A_TRUCK = 25  # Microstrain, on any output.
MAPIE_OUTPUTS = 12


@cache
def bridge(cases=2000, noise=0.0, seed=1):
    simulated = load_bridge(cases, noise=noise, seed=seed)
    return simulated.sensors, simulated.fields


@cache
def nebraska_data():
    folder = Path(os.environ["QTWIN_DATA"], "shm/nebraska_bridge")
    inputs = ["B4531*", "B7042*", "B7039*", "B6182*"]
    fitted, (sensors, fields) = (
        [table.to_numpy() for table in read_cases(*[folder / f"*{mph}MPH*"] * 2, inputs, ["B*"])]
        for mph in (25, 50)
    )
    return fitted, (sensors, fields)


@cache
def nibelungen_data():
    log = pd.read_csv(Path(os.environ["QTWIN_DATA"], "shm/nibelungen/thirty_days.csv"))
    sensors = log.filter(regex="413TU|445LVU_HS--o|000TA").to_numpy()
    fields = log.filter(regex="445LVU_HS--u|423NU_|467NU_|080DU").to_numpy()
    tested = (np.arange(len(log)) >= 2016) & np.isfinite(np.c_[sensors, fields]).all(axis=1)
    return (sensors[:2016], fields[:2016]), (sensors[tested], fields[tested])


@cache
def twin(name, seed=0):
    data, options = {
        "clean": lambda: (bridge(), {}),
        "told": lambda: (bridge(), {"sensor_errors": {"noise": 0.01 * bridge()[0].std(axis=0)}}),
        "stated": lambda: (bridge(), {"sensor_errors": STATED}),
        "nebraska": lambda: (nebraska_data()[0], {"spread": "bayesian"}),
        "nibelungen": lambda: (nibelungen_data()[0], {}),
    }[name]()
    return QMLPRegressor(random_state=seed, **options).fit(*data)


def by_neighbours(model):
    """The spread changes nothing in training, so one fit serves for both."""
    other = QMLPRegressor()
    intervals = replace(model.trust_.intervals, posterior_std=np.empty(0))
    vars(other).update(vars(model), trust_=replace(model.trust_, intervals=intervals))
    return other


def covered(assessed, fields):
    """Shape (rows, outputs that move)."""
    return (abs(assessed.field - fields) <= assessed.half_width)[:, fields.std(axis=0) > 1e-12]


def with_stated_errors(exact):
    """Each row comes from another installation."""
    gain, offset, noise = np.random.default_rng(0).standard_normal((3, *exact.shape))
    return exact * (1 + STATED["gain"] * gain) + STATED["offset"] * offset + STATED["noise"] * noise


def sensors():
    print_header("sensor_errors", "readings", "coverage", "flagged", "NRMSE")
    exact, fields = bridge(3000, seed=2)
    runs = [("clean", f"{z:.1%} noise", bridge(3000, z, 2)[0]) for z in (0.001, 0.005, 0.01, 0.02)]
    runs += [("told", "1% noise", bridge(3000, 0.01, 2)[0])]
    runs += [(name, "as stated", with_stated_errors(exact)) for name in ("stated", "clean")]
    for name, fed, readings in runs:
        assessed = twin(name).assess(readings)
        coverage = covered(assessed, fields).mean()
        print_row(name, fed, coverage, assessed.unusual.mean(), nrmse(fields, assessed.field))

    print_header("dead channels, 1% noise", "least coverage", "most")
    readings = bridge(3000, 0.01, 2)[0]
    for count in (1, 2, 3):
        coverages = []
        for first in range(7):
            dead = (np.arange(7) - first) % 7 < count
            assessed = twin("told").assess(np.where(dead, np.nan, readings))
            coverages.append(covered(assessed, fields).mean())
        print_row(count, min(coverages), max(coverages))


def nebraska():
    readings, fields = nebraska_data()[1]
    loaded = abs(fields).max(axis=1) > UNDER_A_TRUCK
    columns = "under a truck", "mean half-width", "95th-percentile error", "all rows"
    print_header("spread", "seed", *columns)
    for seed in SEEDS:
        model = twin("nebraska", seed)
        for spread, one in (("neighbours", by_neighbours(model)), ("bayesian", model)):
            assessed = one.assess(readings)
            inside = covered(assessed, fields)
            width = assessed.half_width[loaded].mean()
            error = np.quantile(abs(assessed.field - fields)[loaded], 0.95)
            print_row(spread, seed, inside[loaded].mean(), width, error, inside.mean())


def nibelungen():
    readings, fields = nibelungen_data()[1]
    columns = "covered", "worst output", "flagged", "covered or flagged", "half-width ÷ error"
    print_header("seed", *columns)
    for seed in SEEDS:
        assessed = twin("nibelungen", seed).assess(readings)
        inside = covered(assessed, fields)
        errors = np.quantile(abs(assessed.field - fields), 0.95, axis=0)
        print_row(
            seed,
            inside.mean(),
            inside.mean(axis=0).min(),
            assessed.unusual.mean(),
            (inside | assessed.unusual[:, None]).mean(),
            (assessed.half_width.mean(axis=0) / errors).mean(),
        )


def drift():
    """Simulated logs of 1,000 rows whose outputs wander at random, and their next 1,000 rows."""
    steps = np.arange(2000)[:, None]
    coverages = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        season = 3 * np.sin(np.pi * steps / 2000)
        readings = season + np.sin(steps / [11, 17]) + 0.01 * rng.normal(size=(2000, 2))
        wander = 0.01 * rng.normal(size=(2000, 20)).cumsum(axis=0)
        fields = readings @ rng.normal(size=(2, 20)) + wander
        small = {"circuit": "removed", "hidden_layer_sizes": (16,), "max_epochs": 10}
        model = QMLPRegressor(random_state=0, **small).fit(readings[:1000], fields[:1000])
        coverages.append(covered(model.assess(readings[1000:]), fields[1000:]).mean())
    print_header("eight logs: mean coverage", "least", "most")
    print_row(np.mean(coverages), min(coverages), max(coverages))


class OneOutput(RegressorMixin, BaseEstimator):
    """MAPIE takes one output at a time."""

    def __init__(self, model, output):
        self.model = model
        self.output = output

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return self.model.predict(X)[:, self.output]


def mapie_split(model, held_out, output, normalised):
    from mapie.conformity_scores import ResidualNormalisedScore
    from mapie.regression import SplitConformalRegressor

    trees = ExtraTreesRegressor(50, min_samples_leaf=5, random_state=0)
    score = ResidualNormalisedScore(trees, split_size=0.5, random_state=0)
    base = OneOutput(model, output).fit(None, None)
    peer = SplitConformalRegressor(base, COVERAGE, score if normalised else "absolute")
    return peer.conformalize(held_out[0], held_out[1][:, output])


def mapie_cross(fitted, output, degree):
    """CV+ over five stretches of time."""
    from mapie.regression import CrossConformalRegressor

    ridge = RidgeCV(np.logspace(-4, 4, 9))
    base = make_pipeline(StandardScaler(), PolynomialFeatures(degree), ridge)
    peer = CrossConformalRegressor(base, COVERAGE, cv=KFold(5))
    return peer.fit_conformalize(fitted[0], fitted[1][:, output])


def mapie():
    """On the bridge MAPIE wraps our twin, and gets 1,000 further cases to calibrate on.

    On a log it wraps a twin of the first two thirds, and calibrates on the rest.
    """
    print_header("data", "intervals", "coverage", "mean half-width ÷ σ", "interval score ÷ σ")
    for name in ("told", "nebraska", "nibelungen"):
        ours = by_neighbours(twin(name))
        peers = {}
        if name == "told":
            base, held_out = ours, bridge(1000, 0.01, 3)
            readings, fields = bridge(3000, 0.01, 2)
        else:
            fitted, (readings, fields) = globals()[f"{name}_data"]()
            cut = 2 * len(fitted[0]) // 3
            base = QMLPRegressor(circuit="removed", random_state=0)
            base.fit(fitted[0][:cut], fitted[1][:cut])
            held_out = fitted[0][cut:], fitted[1][cut:]
            for degree in (1, 2):
                peers[f"CV+, ridge of degree {degree}"] = mapie_cross, (fitted,), degree
        peers["split, absolute"] = mapie_split, (base, held_out), False
        peers["split, normalised"] = mapie_split, (base, held_out), True
        moving = np.flatnonzero(fields.std(axis=0) > 1e-12)
        outputs = np.sort(np.random.default_rng(0).permutation(moving)[:MAPIE_OUTPUTS])
        spread = fields[:, outputs].std(axis=0)
        if name == "nebraska":
            loaded = abs(fields).max(axis=1) > UNDER_A_TRUCK
            readings, fields = readings[loaded], fields[loaded]
        bounds = {"qtwin": np.array(ours.predict_interval(readings))[..., outputs]}
        for label, (build, data, setting) in peers.items():
            each = [build(*data, j, setting).predict_interval(readings)[1][..., 0] for j in outputs]
            bounds[f"MAPIE {label}"] = np.transpose(each)
        for label, (lower, upper) in bounds.items():
            missed = np.maximum(lower - fields[:, outputs], fields[:, outputs] - upper).clip(min=0)
            score = upper - lower + 2 / (1 - COVERAGE) * missed
            width = ((upper - lower) / 2 / spread).mean()
            print_row(name, label, (missed == 0).mean(), width, (score / spread).mean())


def backend():
    from qiskit_ibm_runtime.fake_provider import FakeFez

    readings, fields = (table[:100] for table in bridge(3000, 0.01, 2))
    model = twin("told")
    print_header("100 readings", "coverage", "mean half-width (m)", "NRMSE")
    results = {"exact": model.assess(readings)}
    with run_on(model, FakeFez(), 4000, seed=0, mitigate="readout"):
        results["FakeFez, 4,000 shots"] = model.assess(readings)
    for name, assessed in results.items():
        coverage = covered(assessed, fields).mean()
        print_row(name, coverage, assessed.half_width.mean(), nrmse(fields, assessed.field))


def speed():
    readings = bridge(20_000, 0.01, 2)[0]
    gaps = np.where(np.random.default_rng(0).random(readings.shape) < 0.1, np.nan, readings)
    print_header("assess, 1,000 rows a call", "readings a CPU second")
    for name, table, coverage in (
        ("no intervals", readings, None),
        ("intervals", readings, COVERAGE),
        ("intervals, 10% of cells missing", gaps, COVERAGE),
    ):
        rates = []
        for _ in range(3):
            start = time.process_time()
            for batch in np.split(table, 20):
                twin("told").assess(batch, coverage)
            rates.append(len(table) / (time.process_time() - start))
        print_row(name, round(max(rates)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)
    for name in sys.argv[1:] or [
        "sensors",
        "nebraska",
        "nibelungen",
        "drift",
        "mapie",
        "backend",
        "speed",
    ]:
        globals()[name]()
