"""A simulated data logger on the bridge."""

import time
from itertools import count
from pathlib import Path

import numpy as np

from .bridge import LENGTH, bridge_response, load_bridge

_ROWS = 600
_SECONDS_A_ROW = 0.1
_ROWS_A_CROSSING = 200
_LOAD_LENGTH = 16  # In metres.
_NOISE_SHARE = 0.01  # Of each channel's standard deviation.
_DROPOUT_ROWS = slice(250, 290)
_SPIKE_ROWS = slice(480, 483)
_SPIKE_RADIANS = 1e-3


def simulate_logger(path: Path) -> None:
    """Append ten noisy readings a second, until the file's folder is gone.

    Loads cross the span in a turning wind. Once a minute S2_y drops out, and later S1_x spikes.
    """
    phase = np.linspace(0, 2 * np.pi, _ROWS, endpoint=False)
    front = np.arange(_ROWS) % _ROWS_A_CROSSING / _ROWS_A_CROSSING * (LENGTH + _LOAD_LENGTH)
    loaded_part = np.c_[front - _LOAD_LENGTH, front].clip(0, LENGTH)
    belt_load = 5000 + 1400 * np.sin(phase)  # In N/m.
    wind_speed = 12 + 6 * np.sin(4 * phase)  # In m/s.
    bridge = bridge_response(np.c_[belt_load, loaded_part, wind_speed, phase])
    bridge.sensors[_DROPOUT_ROWS, bridge.sensor_names.index("S2_y")] = np.nan
    bridge.sensors[_SPIKE_ROWS, bridge.sensor_names.index("S1_x")] += _SPIKE_RADIANS
    noise = _NOISE_SHARE * load_bridge(500).sensors.std(axis=0)
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        print("Time", *bridge.sensor_names, sep=",", file=file)
        for step in count():
            if not path.exists():
                return
            reading = rng.normal(bridge.sensors[step % _ROWS], noise)
            print(f"{step * _SECONDS_A_ROW:.1f}", *reading, sep=",", file=file, flush=True)
            time.sleep(_SECONDS_A_ROW)
