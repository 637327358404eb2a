"""Stress twins from CalculiX: python -m tests.benchmarks.decks. It needs ccx, and QTWIN_DATA."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.io.fe_results import read_fe_results
from qiskit_qtwin.twin import QMLPRegressor, RidgePOD, nrmse, superpose_cases
from tests import girder
from tests.benchmarks.timing import print_header, print_row

BOTH = ["displacement", "stress"]
LOADED = [(30_000, 1000), (5000, 2000), (20_000, 3000)]
ERRORS = {"noise": 1e-6, "gain": 0.005, "offset": 1e-6}


def beam_theory(folder):
    """Sensors between nodes, beside the value at the nearest node."""
    places = np.linspace(310, 3690, 27)
    places = places[np.abs(places[:, None] - [1000, 2000, 3000]).min(axis=1) > girder.DEPTH]
    solved = girder.solve(girder.write_deck(folder / "loaded.inp", [LOADED]))
    results = read_fe_results(solved, ["displacement", "strain"])
    points = np.c_[places, np.full(len(places), 50), 0 * places]
    nearest = np.linalg.norm(results.mesh.points - points[:, None], axis=2).argmin(axis=1)
    print_header("Sensor", "Largest error, interpolated", "At the nearest node")
    for kind, direction, theory, component in (
        ("displacement", "z", lambda x: girder.deflection(LOADED, x), 2),
        ("strain", "x", lambda x: girder.soffit_stress(LOADED, x) / girder.MODULUS, 3),
    ):
        rows = [f"{x},50,0,{direction},{kind}" for x in places]
        (folder / "list.csv").write_text("\n".join(["x,y,z,direction,kind", *rows]))
        expected = np.array([theory(x) for x in places])
        found = read_cases(folder / "list.csv", solved)[0].iloc[0]
        at_nodes = results.values[0, nearest, component]
        print_row(kind, *(f"{np.abs(v / expected - 1).max():.1%}" for v in (found, at_nodes)))


def score(title, train, test):
    """Fit for sensors with ERRORS, and test on ten draws of such sensors for each case."""
    rng = np.random.default_rng(1)
    exact, fields = (np.tile(table, (10, 1)) for table in test)
    readings = exact * rng.normal(1, ERRORS["gain"], exact.shape)
    readings += rng.normal(0, np.hypot(ERRORS["noise"], ERRORS["offset"]), exact.shape)
    start = time.process_time()
    twin = QMLPRegressor(sensor_errors=ERRORS, random_state=0).fit(*train)
    seconds = time.process_time() - start
    noisy = train[0] * rng.normal(1, ERRORS["gain"], train[0].shape)
    noisy += rng.normal(0, np.hypot(ERRORS["noise"], ERRORS["offset"]), noisy.shape)
    ridge = RidgePOD().fit(noisy.to_numpy(), train[1]).predict(readings)
    assessed = twin.assess(readings)
    for name, columns in twin.layout_.groups.items():
        true = fields[:, columns]
        moves = true.std(axis=0) > 0
        covered = np.abs(true - assessed.field[:, columns]) <= assessed.half_width[:, columns]
        names = train[1].columns[columns]
        errors = (
            f"{nrmse(pd.DataFrame(true, columns=names), p[:, columns]):.4f}"
            for p in (assessed.field, ridge)
        )
        print_row(title, name, *errors, f"{covered[:, moves].mean():.1%}", f"{seconds:.0f}")
    von_mises = twin.layout_.scalars["von_mises"]
    true = von_mises.values(fields)
    lower, upper = von_mises.bounds(assessed.field, assessed.half_width)
    errors = (f"{nrmse(true, von_mises.values(p)):.4f}" for p in (assessed.field, ridge))
    print_row(title, "von Mises", *errors, f"{((lower <= true) & (true <= upper)).mean():.1%}", "")


def twins(folder):
    data = Path(os.environ["QTWIN_DATA"]) / "fe/calculix"
    gauges = data / "girder_sensors.csv"
    solved = girder.solve(shutil.copyfile(data / "girder.inp", folder / "girder.inp"))
    cases = read_cases(gauges, solved, field=BOTH)
    print_header("Cases", "Quantity", "NRMSE", "Ridge", "Covered", "Fit, CPU s")
    score("120 solved", [table[:120] for table in cases], [table[120:] for table in cases])

    places = (1000, 2000, 3000)
    forces = np.random.default_rng(0).uniform(0, 40_000, (30, 3))
    steps = [[(1000, x)] for x in places] + [list(zip(row, places, strict=True)) for row in forces]
    solved = girder.solve(girder.write_deck(folder / "unit.inp", steps))
    cases = read_cases(gauges, solved, field=BOTH)
    train = superpose_cases(*(table[:3] for table in cases), (0, 40), random_state=0)
    score("3 unit loads", train, [table[3:] for table in cases])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        beam_theory(Path(name))
        twins(Path(name))
