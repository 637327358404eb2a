"""Cases from FE decks: sensors between nodes, and superposed loads."""

from pathlib import Path

import numpy as np
import pyvista

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.twin import superpose_cases
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.maths import normal


@case("`superpose_cases`, 8 loads, outputs", 30, 3000, 30_000, peer="a bare matrix product")
def _(outputs):
    sensors = normal(8, 12)
    fields = normal(8, outputs)
    factors = normal(1000, 8)
    return lambda: superpose_cases(sensors, fields, (0, 1)), lambda: factors @ fields


@case("`read_cases`, a list on 27,000 bricks, gauges", 3, 100, 1000)
def _(count):
    grid = pyvista.ImageData(dimensions=(31, 31, 31)).cast_to_unstructured_grid()
    grid["U"] = 1e-6 * grid.points**2
    grid.save("block.vtu")
    places = np.random.default_rng(0).uniform(0, 30, (count, 2))
    rows = [f"{x},{y},30,1 1 0,strain" for x, y in places]
    Path("gauges.csv").write_text("\n".join(["x,y,z,direction,kind", *rows]))
    return lambda: read_cases("gauges.csv", "block.vtu")
