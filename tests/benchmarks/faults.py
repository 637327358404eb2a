"""Noticing damage and faulty sensors, beside Hotelling's T² on the raw channels.

python -m tests.benchmarks.faults [damage] [false_alarms] [faults] [site] [speed] [real]
"""

import os
import sys
import tempfile
import time
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.signal import lfilter

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.twin import Monitor, QMLPRegressor, nrmse
from tests.benchmarks import damage as bridge
from tests.benchmarks import twin as data
from tests.benchmarks.timing import print_header, print_row, race

CASES = load_bridge(3000, seed=11)
SPREAD = CASES.sensors.std(axis=0)
LOGS = {
    "independent": 0.0,
    "autocorrelation 0.9": 0.9,
    "0.99": 0.99,
    "0.9999": 0.9999,
    "gusts on a slow belt": np.array([0.9, 0.999, 0.999, 0.999, 0.5, 0.5]),
}


def noisy(readings, share, rng):
    return rng.normal(readings, share * SPREAD)


@cache
def fitted(noise, epochs=1):
    """The checks do not depend on the network, so by default it is hardly trained."""
    sensors = noisy(CASES.sensors, noise, np.random.default_rng(0))
    return QMLPRegressor(max_epochs=epochs, random_state=0).fit(sensors, CASES.fields)


def assess(twin, readings):
    """``twin.assess`` without the field, which would take most of the time."""
    readings, none = np.asarray(readings), np.empty(0)
    check = twin.trust_.check
    return check.assess(readings, np.isnan(readings), field=none, half_width=none, chart=None)


class Hotelling:
    """T² of single readings, and of their moving average (MEWMA) with the weight of our chart.

    It learns from the training cases with 1% noise. Its limits are the largest values on 100,000
    independent healthy readings for the average, and the 99.9th percentile for single ones.
    """

    def __init__(self):
        rng = np.random.default_rng(0)
        healthy = noisy(bridge.tilts(bridge.loads(100_000, rng)), 0.01, rng)
        training = noisy(CASES.sensors, 0.01, rng)
        self.mean = training.mean(axis=0)
        self.whitening = np.linalg.inv(np.linalg.cholesky(np.cov(training.T))).T
        self.single_limit = np.quantile(self._squares(healthy, 1), 0.999)
        self.average_limit = self._squares(healthy, 0.02).max()

    def _squares(self, readings, weight):
        white = (readings - self.mean) @ self.whitening
        return np.square(lfilter([weight], [1, weight - 1], white, axis=0)).sum(axis=1)

    def unusual(self, readings):
        return self._squares(readings, 1) > self.single_limit

    def changed(self, readings):
        return self._squares(readings, 0.02) > self.average_limit


def charts():
    def ours(noise):
        return lambda readings: assess(fitted(noise), readings).changed

    return {
        "fitted on 1% noise, fed 1%": (ours(0.01), 0.01),
        "fitted clean, fed 0.1%": (ours(0), 0.001),
        "fitted clean, fed 1%": (ours(0), 0.01),
        "fitted clean, fed 2%": (ours(0), 0.02),
        "Hotelling, fed 1%": (Hotelling().changed, 0.01),
    }


def damage():
    """Each chord and diagonal in turn, in five logs of 200 healthy and 100 damaged readings."""
    rng, contenders = np.random.default_rng(1), charts()
    members = [*bridge.members(bridge.CHORD), *bridge.members(bridge.DIAGONAL)]
    delays, sizes = {}, []
    for member in members:
        loads = np.array([bridge.loads(300, rng, memory) for memory in [0] * 5 + [0.9] * 5])
        healthy, thinned = (
            bridge.tilts(np.vstack(loads), m).reshape(10, 300, 7) for m in ((), member)
        )
        sizes.append((np.sqrt(np.square(thinned - healthy).mean(axis=(0, 1))) / SPREAD).max())
        for name, (changed, noise) in contenders.items():
            for log in np.concatenate([healthy[:, :200], thinned[:, 200:]], axis=1):
                flags = changed(noisy(log, noise, rng))[199:]
                delays.setdefault(name, []).append(flags.argmax() or np.inf)
    plain = np.array(sizes) > 0.05
    print(f"\n{plain.sum()} of {len(members)} members move a channel by over 5% of its σ.")
    print_header("noticed", "those", "median delay", "the others", "all", "all, loads of 0.9")
    for name, found in delays.items():
        independent, slow = np.reshape(found, (len(members), 2, 5)).transpose(1, 0, 2)
        shares = [
            np.isfinite(d).mean()
            for d in (independent[plain], independent[~plain], independent, slow)
        ]
        print_row(name, shares[0], np.median(independent[plain]), *shares[1:])


def false_alarms():
    """Flagged readings among 200,000 healthy ones of each kind, in logs of 10,000."""
    rng = np.random.default_rng(2)
    logs = [[bridge.tilts(bridge.loads(10_000, rng, m)) for _ in range(20)] for m in LOGS.values()]
    print_header("flagged of 200,000", *LOGS)
    for name, (changed, noise) in charts().items():
        print_row(name, *(sum(changed(noisy(x, noise, rng)).sum() for x in kind) for kind in logs))


def faults():
    rng, twin, hotelling = np.random.default_rng(3), fitted(0.01), Hotelling()
    exact = bridge.tilts(bridge.loads(20_000, rng))
    healthy, alone = noisy(exact, 0.01, rng), np.eye(7, dtype=bool)
    kinds = {
        "spike of 5σ": lambda x: x + 5 * SPREAD,
        "drift of 1σ": lambda x: x + SPREAD,
        "drift of 0.3σ": lambda x: x + 0.3 * SPREAD,
        "degrees for radians": np.degrees,
        "stuck at 1σ": lambda x: SPREAD,
    }
    print_header("fault", "flagged", "named rightly", "wrongly", *["one dead"] * 3, "Hotelling")
    gapped = np.where(alone[rng.integers(7, size=len(healthy))], np.nan, healthy)
    flagged = [assess(twin, rows).unusual.mean() for rows in (healthy, gapped)]
    print_row("none", flagged[0], "", "", flagged[1], "", "", hotelling.unusual(healthy).mean())
    faulty = rng.integers(7, size=len(healthy))
    dead = alone[(faulty + rng.integers(1, 7, len(healthy))) % 7]
    for name, fault in kinds.items():
        readings, cells = np.where(alone[faulty], fault(healthy), healthy), []
        for found in (assess(twin, readings), assess(twin, np.where(dead, np.nan, readings))):
            right = found.suspect == faulty
            cells += [found.unusual.mean(), right.mean(), ((found.suspect >= 0) & ~right).mean()]
        print_row(name, *cells, hotelling.unusual(readings).mean())
    print_header("drift of all channels", "flagged", "blamed on one")
    for name, size, shape in [
        ("each its own, 0.1σ", 0.1 * SPREAD, healthy.shape),
        ("each its own, 0.5σ", 0.5 * SPREAD, healthy.shape),
        ("each its own, 20 µrad", 2e-5, healthy.shape),
        ("all alike, 20 µrad", 2e-5, (len(healthy), 1)),
    ]:
        found = assess(twin, healthy + size * rng.standard_normal(shape))
        print_row(name, found.unusual.mean(), (found.suspect >= 0).mean())


def site():
    """Offsets of 20 µrad and 1 µrad/K, learned from 2,000 readings and tried on 2,000 others."""
    rng, twin, tested = np.random.default_rng(4), fitted(0, 60), load_bridge(2000, seed=12)
    air = 8 * np.sin(np.arange(2000) / 23)[:, None]
    loads = bridge.loads(2000, rng)
    periods = {
        "independent": loads,
        "autocorrelation 0.99": bridge.loads(2000, rng, 0.99),
        "wind from one quarter": loads * [1, 1, 1, 1, 0.25],
    }
    readings = noisy(tested.sensors, 0.01, rng)
    drifts = [2e-5 * rng.normal(size=7) + 1e-6 * air * rng.normal(size=7) for _ in range(3)]
    print_header("period's loads", "NRMSE", "unusual", "changed", "least squares")

    def scores(model, rows):
        found = model.assess(rows, None)
        return nrmse(tested.fields, found.field), found.unusual.mean(), found.changed.mean()

    print_row("no drift", *scores(twin, readings), "")
    print_row("not calibrated", *np.mean([scores(twin, readings + d) for d in drifts], axis=0), "")
    for name, period in periods.items():
        rows, design = [], np.c_[np.ones(2000), air]
        for drift in drifts:
            log = noisy(bridge.tilts(period), 0.01, rng) + drift
            model = deepcopy(twin).calibrate(np.c_[log, air], "air")
            plain = design @ np.linalg.lstsq(design, log - CASES.sensors.mean(axis=0))[0]
            reference = scores(twin, readings + drift - plain)[0]
            rows.append([*scores(model, np.c_[readings + drift, air]), reference])
        print_row(name, *np.mean(rows, axis=0))


def speed():
    rng, twin = np.random.default_rng(5), fitted(0.01)
    whole = noisy(bridge.tilts(bridge.loads(10_000, rng)), 0.01, rng)
    logs = {
        "whole": whole,
        "gaps in 10% of cells": np.where(rng.random(whole.shape) < 0.1, np.nan, whole),
        "a faulty channel": whole + SPREAD * np.eye(7)[3],
    }

    def watch(path):
        with Monitor(twin, path, threshold=0.01) as monitor:
            assert sum(len(batch.rows) for batch in iter(monitor.poll, None)) == len(whole)

    print_header("readings a second", "assess", "watch", "one reading (ms)")
    with tempfile.TemporaryDirectory() as folder:
        for name, log in logs.items():
            path = Path(folder, f"{name}.csv")
            pd.DataFrame(log, columns=CASES.sensor_names).to_csv(path, index=False)
            row = log[np.isnan(log).any(axis=1).argmax()][None]
            calls = {
                "assess": lambda log=log: [twin.assess(part) for part in np.split(log, 10)],
                "watch": lambda path=path: watch(path),
                "one": lambda row=row: twin.assess(row),
            }
            times = race(calls, clock=time.process_time)
            print_row(
                name, *(round(1e7 / times[call]) for call in ("assess", "watch")), times["one"]
            )


def nibelungen():
    table = pd.read_csv(Path(os.environ["QTWIN_DATA"], "shm/nibelungen/thirty_days.csv"))
    sensors = table.filter(regex="413TU|445LVU_HS--o|000TA")
    fields = table.filter(regex="445LVU_HS--u|423NU_|467NU_|080DU")
    return (sensors[:2016], fields[:2016]), (sensors[2016:], fields[2016:])


def real():
    """No damage is known in either log."""
    print_header("real log", "readings", "unusual", "changed")
    for name, (training, tested) in {
        "Nebraska": data.nebraska(),
        "Nibelungen": nibelungen(),
    }.items():
        found = assess(QMLPRegressor(max_epochs=1, random_state=0).fit(*training), tested[0])
        print_row(name, len(tested[0]), found.unusual.mean(), found.changed.mean())


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or ["damage", "false_alarms", "faults", "site", "speed", "real"]:
        globals()[name]()
