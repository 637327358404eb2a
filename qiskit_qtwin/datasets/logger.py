"""A simulated data logger on the bridge."""

import time
from itertools import count
from pathlib import Path

import numpy as np

from .bridge import LENGTH, bridge_response, load_bridge

_ROWS = 600
_SECONDS_A_ROW = 0.1


def simulate_logger(path: Path) -> None:
    """Append ten noisy readings a second, until the file's folder is gone.

    Loads cross the span in a turning wind. Once a minute S2_y drops out, and later S1_x spikes.
    """
    phase = np.linspace(0, 2 * np.pi, _ROWS, endpoint=False)
    front = np.arange(_ROWS) % 200 / 200 * (LENGTH + 16)
    patch = np.c_[front - 16, front].clip(0, LENGTH)
    bridge = bridge_response(
        np.c_[5000 + 1400 * np.sin(phase), patch, 12 + 6 * np.sin(4 * phase), phase]
    )
    bridge.sensors[250:290, 4] = np.nan
    bridge.sensors[480:483, 0] += 1e-3
    noise, rng = 0.01 * load_bridge(500).sensors.std(axis=0), np.random.default_rng(0)
    with path.open("w") as file:
        print("Time", *bridge.sensor_names, sep=",", file=file)
        for step in count():
            if not path.exists():
                return
            reading = rng.normal(bridge.sensors[step % _ROWS], noise)
            print(f"{step * _SECONDS_A_ROW:.1f}", *reading, sep=",", file=file, flush=True)
            time.sleep(_SECONDS_A_ROW)
