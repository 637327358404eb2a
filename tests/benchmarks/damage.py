"""The simulated bridge with a thinned member, and logs whose loads change slowly."""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from qiskit_qtwin.datasets import bridge

CHORD, DIAGONAL = (0.15, 0.008), (0.10, 0.005)


def members(section):
    """The two beams of each chord or diagonal."""
    return np.flatnonzero((bridge.bridge_frame().sections == section).all(axis=1)).reshape(-1, 2)


@cache
def _frame(thinned):
    frame = bridge.bridge_frame()
    sections = frame.sections.copy()
    sections[list(thinned), 1] /= 2
    return replace(frame, sections=sections) if thinned else frame


def tilts(loads, thinned=()):
    """Exact readings of the bridge whose ``thinned`` beams have half their wall."""
    frame = _frame(tuple(thinned))
    with mock.patch.object(bridge, "bridge_frame", return_value=frame):
        parts = np.array_split(loads, len(loads) // 20_000 + 1)
        return np.concatenate([bridge.bridge_response(part).sensors for part in parts])


def loads(count, rng, memory=0.0):
    """Loads drawn as ``load_bridge`` draws them, each with that lag-one autocorrelation."""
    steps = rng.standard_normal((count, 6))
    steps[1:] *= (1 - np.square(memory)) ** 0.5
    memories = np.broadcast_to(memory, 6)
    normal = np.transpose(
        [lfilter([1], [1, -m], s) for m, s in zip(memories, steps.T, strict=True)]
    )
    speed, belt, *ends = ndtr(normal[:, :4]).T
    speed = 54 * speed
    belt = (1200 + 5300 * belt) * (speed <= 19)
    heading = np.arctan2(normal[:, 4], normal[:, 5])
    return np.c_[belt, np.sort(ends, axis=0).T * bridge.LENGTH, speed, heading]
