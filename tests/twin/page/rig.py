"""A block whose response is known in closed form, and a served monitor of it in this process."""

import threading
from contextlib import ExitStack
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from qiskit_qtwin.io.fe_results import Mesh, Sensor
from qiskit_qtwin.twin import Monitor, QMLPRegressor
from qiskit_qtwin.twin.live.server import serve_page

MARKUP = "<b>S1</b>&amp;"
CHANNELS = [MARKUP, "G2", "G3", "G4", "G5", "G6"]
PLACES = np.array([1.0, 3.0, 5.0, 7.0, 9.0, 11.0])
# Two loads, in mm of sag at the top front edge: over x = 3 and over x = 9.
CALM = (1.0, 2.0)
PASCALS_A_METRE = 1e10


def grid(*counts, spacing=1.0):
    """A box of hexahedra with these many nodes along each axis; a plate of quads, given two."""
    ids = np.arange(np.prod(counts)).reshape(counts)
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    corners = square if len(counts) == 2 else [(*xy, z) for z, xy in product((0, 1), square)]
    cells = [
        ids[tuple(slice(start, start + n - 1) for start, n in zip(corner, counts, strict=True))]
        for corner in corners
    ]
    points = spacing * np.indices(counts).reshape(len(counts), -1).T
    kind = "quad" if len(counts) == 2 else "hexahedron"
    return Mesh.from_blocks(points, [(kind, np.stack(cells, axis=-1).reshape(-1, len(corners)))])


BLOCK = grid(13, 3, 3)


def node_at(x, y=0, z=2):
    return int(np.flatnonzero((BLOCK.points == (x, y, z)).all(axis=1))[0])


def sag(loads, points):
    """In metres, shape (cases, points). It is largest at the top front edge, under a load."""
    x, y, z = points.T
    shapes = np.exp(-(((x - np.array([[3.0], [9.0]])) / 2.5) ** 2)) * (1 - y / 10) * (0.8 + z / 10)
    return 1e-3 * np.atleast_2d(loads) @ shapes


def readings(loads):
    return sag(loads, np.c_[PLACES, np.zeros(6), np.full(6, 2)])


def fit_block(mesh=BLOCK, with_stress=True, cases=400):
    """UZ is minus the sag, and SX is in proportion to it; the other components are zero."""
    rng = np.random.default_rng(0)
    loads = rng.uniform(0, 11, (cases, 2))
    sensors = pd.DataFrame(rng.normal(readings(loads), 1e-5), columns=CHANNELS)
    sensors.attrs["units"] = dict.fromkeys(CHANNELS, "m")
    sensors.attrs["sensors"] = tuple(
        Sensor(name, np.array([x, 0, 2]), np.eye(3)[2], "displacement", "m")
        for name, x in zip(CHANNELS, PLACES, strict=True)
    )
    factors = {"UX": 0, "UY": 0, "UZ": -1}
    if with_stress:
        factors |= {"SX": PASCALS_A_METRE, "SY": 0, "SZ": 0, "SXY": 0, "SYZ": 0, "SXZ": 0}
    names = [f"{part}_{node}" for node in range(len(mesh.points)) for part in factors]
    values = sag(loads, mesh.points)[..., None] * list(factors.values())
    fields = pd.DataFrame(values.reshape(cases, -1), columns=names, copy=False)
    fields.attrs["units"] = {name: "m" if name[0] == "U" else "Pa" for name in names}
    fields.attrs["mesh"] = mesh
    twin = QMLPRegressor(circuit="removed", sensor_errors={}, max_epochs=2, random_state=0)
    return twin.fit(sensors, fields)


class Site:
    """A log, and a server of it that can be stopped and started again at the same address."""

    def __init__(self, folder, twin):
        self.twin = twin
        self.log = folder / "log.csv"
        self.state = folder / "site.state"
        self.port = 0
        self._running = ExitStack()
        self.begin_log()

    def begin_log(self, times="Time"):
        self.log.write_text(",".join([times, *self.twin.channel_labels()]) + "\n")

    def write(self, *rows, times=None):
        times = times or [f"{datetime.now():%Y-%m-%d %H:%M:%S.%f}"[:-3]] * len(rows)
        lines = [",".join(map(str, [time, *row])) for time, row in zip(times, rows, strict=True)]
        with self.log.open("a") as file:
            file.write("\n".join(lines) + "\n")

    def load(self, *loads, times=None):
        self.write(*readings(loads), times=times)

    def start(self, threshold="UZ=5 mm", silence=3600.0, **options):
        self.stop()
        self.monitor = self._running.enter_context(
            Monitor(
                self.twin,
                self.log,
                state=self.state,
                threshold=threshold,
                silence=silence,
                **options,
            )
        )
        self.address = self._running.enter_context(serve_page(self.monitor, port=self.port)).address
        self.port = int(self.address.rpartition(":")[2])
        stopped = threading.Event()
        batches = self.monitor.follow(lambda: not stopped.is_set())
        thread = threading.Thread(target=lambda: sum(1 for _ in batches), daemon=True)
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(stopped.set)
        return self.address

    def stop(self):
        self._running.close()
