"""The conveyor bridge: a simulated steel box truss under belt and wind loads.

x runs along the span, y across it and z up. Displacements are those added to the dead load's.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from ..io.cases import CaseSet, Side
from ..io.cases.annotated import annotated_tables
from ..io.fe_results import Mesh, Sensor
from .frame import Frame
from .noise import sensor_errors

LENGTH, WIDTH, HEIGHT = 23.65, 3.6, 2.6
MAX_CASES = 1_000_000
_PANELS = 11
_BELT_RANGE = (1200.0, 6500.0)
_TOP_WIND, _BELT_STOPS_ABOVE = 54.0, 19.0
_DRAG = 0.5 * 1.225 * 2.0  # Half the density of air, times the drag coefficient of a square tube.
# Outer width, wall thickness, and elements in each member.
_CHORD, _POST, _CROSS_BEAM = (0.15, 0.008, 2), (0.10, 0.006, 4), (0.14, 0.006, 6)
_DIAGONAL, _BRACE, _RAIL = (0.10, 0.005, 2), (0.07, 0.004, 1), (0.16, 0.008, 4)
_TILT_METERS = {
    "S1": ((3 * LENGTH / _PANELS, 0, HEIGHT), "xyz"),
    "S2": ((LENGTH / 2, WIDTH, 0), "xy"),
    "S3": ((8 * LENGTH / _PANELS, WIDTH, HEIGHT), "xy"),
}


@dataclass(frozen=True, eq=False)
class BridgeCases:
    """Simulated load cases of the bridge.

    Attributes:
        sensors: Tilts in radians, shape (cases, 7).
        fields: Displacements in metres, shape (cases, 1017): x, y and z of each node in turn.
        loads: Belt load (N/m), its start and end (m), wind speed (m/s) and direction (rad from x).
        sensor_names: The name of each column of ``sensors``.
        sensor_nodes: The node that each channel is read at.
        nodes: Coordinates in metres, shape (339, 3).
        elements: The two nodes of each beam.
    """

    sensors: np.ndarray
    fields: np.ndarray
    loads: np.ndarray
    sensor_names: list[str]
    sensor_nodes: np.ndarray
    nodes: np.ndarray
    elements: np.ndarray

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return ``sensors`` and ``fields`` with named columns, such as ``S1_x`` and ``ux_0``."""
        names = [f"u{axis}_{node}" for node in range(len(self.nodes)) for axis in "xyz"]
        sensors = pd.DataFrame(self.sensors, columns=self.sensor_names)
        cases = CaseSet(
            sensors=Side(sensors, units=dict.fromkeys(self.sensor_names, "rad")),
            fields=Side(pd.DataFrame(self.fields, columns=names), units=dict.fromkeys(names, "m")),
            mesh=Mesh(self.nodes, {"line": self.elements}),
            sensor_list=tuple(
                Sensor(name, self.nodes[node], np.eye(3)["xyz".index(name[-1])], "tilt", "rad")
                for name, node in zip(self.sensor_names, self.sensor_nodes, strict=True)
            ),
        )
        return annotated_tables(cases)


@cache
def bridge_frame() -> Frame:
    """Eleven braced panels with a rail along the top, fixed at the four lower corners."""
    stations = np.linspace(0, LENGTH, _PANELS + 1)
    members: list[tuple[tuple[float, ...], tuple[float, ...], tuple[float, float, int]]] = []
    for x in stations:
        members += [((x, y, 0), (x, y, HEIGHT), _POST) for y in (0, WIDTH)]
        members += [((x, 0, z), (x, WIDTH, z), _CROSS_BEAM) for z in (0, HEIGHT)]
    for panel, (x0, x1) in enumerate(pairwise(stations)):
        near, far = (x1, x0) if panel % 2 else (x0, x1)
        members += [((x0, y, z), (x1, y, z), _CHORD) for y in (0, WIDTH) for z in (0, HEIGHT)]
        members += [((near, y, 0), (far, y, HEIGHT), _DIAGONAL) for y in (0, WIDTH)]
        # Set off by a node, so that a top brace does not run through one of the rail's.
        members += [((near, 0, 0), (far, WIDTH, 0), _BRACE)]
        members += [((near, 0, HEIGHT), (far, WIDTH * 5 / 6, HEIGHT), _BRACE)]
        members += [((x0, WIDTH / 2, HEIGHT), (x1, WIDTH / 2, HEIGHT), _RAIL)]

    index: dict[tuple[float, ...], int] = {}
    elements, sections = [], []
    for start, end, (width, wall, pieces) in members:
        points = np.linspace(start, end, pieces + 1).round(9)
        elements += list(pairwise(index.setdefault(tuple(p), len(index)) for p in points))
        sections += [(width, wall)] * pieces
    fixed = [index[x, y, 0] for x in (0, LENGTH) for y in (0, WIDTH)]
    return Frame(np.array(list(index)), np.array(elements), np.array(sections), np.array(fixed))


def rail_elements(frame: Frame) -> np.ndarray:
    """The beams that carry the belt, in order along the span."""
    return np.flatnonzero(frame.sections[:, 0] == _RAIL[0])


def _belt(frame: Frame, loads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors, and unit loads, that sum to each case's belt load.

    The load on part of a beam equals its integrals against the four cubic shape functions.
    """
    rail = frame.elements[rail_elements(frame)]
    left = frame.nodes[rail[:, 0], 0]
    piece = LENGTH / len(rail)
    t = ((loads[:, 1:3, None] - left) / piece).clip(0, 1)
    integrals = np.stack(
        [
            t - t**3 + t**4 / 2,
            piece * (t**2 / 2 - 2 * t**3 / 3 + t**4 / 4),
            t**3 - t**4 / 2,
            piece * (t**4 / 4 - t**3 / 3),
        ],
        axis=-1,
    )
    factors = loads[:, :1] * piece * (integrals[:, 1] - integrals[:, 0]).reshape(len(loads), -1)
    units = np.zeros((len(rail), 2, 2, len(frame.nodes), 6))
    for element, ends in enumerate(rail):
        for end, node in enumerate(ends):
            units[element, end, 0, node, 2] = -1
            units[element, end, 1, node, 4] = 1
    return factors, units.reshape(-1, len(frame.nodes), 6)


def _wind(frame: Frame, loads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors, and unit loads, for the drag that the wind's normal part puts on every beam."""
    speed, heading = loads[:, 3:4], loads[:, 4]
    wind = speed * np.stack([np.cos(heading), np.sin(heading), 0 * heading], axis=1)
    axes = frame.spans / np.linalg.norm(frame.spans, axis=1, keepdims=True)
    _, firsts, groups = np.unique(
        np.c_[axes.round(6), frame.sections[:, 0]], axis=0, return_index=True, return_inverse=True
    )
    factors, units = [], []
    for group, first in enumerate(firsts):
        normal = wind - np.outer(wind @ axes[first], axes[first])
        size = np.linalg.norm(normal, axis=1, keepdims=True)
        factors.append(_DRAG * frame.sections[first, 0] * size * normal)
        units += [frame.line_load(np.flatnonzero(groups == group), unit) for unit in np.eye(3)]
    return np.hstack(factors), np.array(units)


def load_bridge(
    num_cases: int = 10_000, *, noise: float = 0.0, seed: int | None = 0
) -> BridgeCases:
    """Simulate random static load cases of a 23.65 × 3.6 × 2.6 m conveyor bridge of 339 nodes.

    The belt puts 1.2–6.5 kN/m on the rail between two random points. The wind blows at 0–54 m/s
    from any direction, and above 19 m/s the belt is empty. Three tilt meters give 7 channels.

    Args:
        num_cases: How many cases, at most a million.
        noise: Gaussian sensor noise, as a share of each channel's standard deviation.
        seed: Seeds the loads and the noise; the loads do not depend on ``noise``.

    Returns:
        The tilts, the displacements of every node, and the loads behind them.

    Raises:
        ValueError: If the count or the noise is out of range.
    """
    if not 1 <= num_cases <= MAX_CASES:
        raise ValueError(f"Expected 1 to {MAX_CASES:,} cases, got {num_cases:,}.")
    if not 0 <= noise < np.inf:
        raise ValueError(f"Expected a noise of zero or more, got {noise}.")
    rng = np.random.default_rng(seed)
    speed = rng.uniform(0, _TOP_WIND, num_cases)
    heading = rng.uniform(0, 2 * np.pi, num_cases)
    belt = rng.uniform(*_BELT_RANGE, num_cases) * (speed <= _BELT_STOPS_ABOVE)
    loads = np.c_[belt, np.sort(rng.uniform(0, LENGTH, (num_cases, 2))), speed, heading]
    cases = bridge_response(loads)
    cases.sensors[:] += sensor_errors(cases.sensors, noise, rng)
    return cases


def bridge_response(loads: np.ndarray) -> BridgeCases:
    """Simulate the bridge under your own loads, without sensor noise.

    Args:
        loads: Shape (cases, 5), with the columns of ``BridgeCases.loads``.

    Returns:
        The tilts and the displacements of every node.
    """
    frame = bridge_frame()
    belt_factors, belt_units = _belt(frame, loads)
    wind_factors, wind_units = _wind(frame, loads)
    factors = np.hstack([belt_factors, wind_factors])
    responses = frame.solve(np.concatenate([belt_units, wind_units]))
    names, nodes, rotations = [], [], []
    for name, (point, axes) in _TILT_METERS.items():
        for axis in axes:
            names.append(f"{name}_{axis}")
            nodes.append(np.linalg.norm(frame.nodes - point, axis=1).argmin())
            rotations.append(3 + "xyz".index(axis))
    sensors = factors @ responses[:, nodes, rotations]
    fields = factors @ responses[:, :, :3].reshape(len(responses), -1)
    return BridgeCases(
        sensors=sensors,
        fields=fields,
        loads=loads,
        sensor_names=names,
        sensor_nodes=np.array(nodes),
        nodes=frame.nodes.copy(),
        elements=frame.elements.copy(),
    )
