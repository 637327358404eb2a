import numpy as np
import pytest

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.datasets.bridge import bridge_frame, rail_elements
from qiskit_qtwin.datasets.frame import YOUNG, Frame


def test_a_clamped_beam_sags_as_the_closed_form_says():
    span, load, width, wall = 8.0, 1000.0, 0.2, 0.01
    nodes = np.linspace([0, 0, 0], [span, 0, 0], 5)
    elements = np.c_[range(4), range(1, 5)]
    beam = Frame(nodes, elements, np.tile([width, wall], (4, 1)), np.array([0, 4]))
    sag = beam.solve(beam.line_load(np.arange(4), np.array([0, 0, -load]))[None])[0, 2, 2]
    inertia = (width**4 - (width - 2 * wall) ** 4) / 12
    assert sag == pytest.approx(-load * span**4 / (384 * YOUNG * inertia))


def test_superposition_matches_a_direct_analysis_in_equilibrium():
    bridge, frame = load_bridge(30, seed=3), bridge_frame()
    case = bridge.loads[:, 0].argmax()
    belt, start, end, speed, heading = bridge.loads[case]
    model, total = frame.to_pynite(), np.array([0, 0, -belt * (end - start)])
    for element in rail_elements(frame):
        left, right = frame.nodes[frame.elements[element], 0]
        if (low := max(start, left)) < (high := min(end, right)):
            model.add_member_dist_load(str(element), "FZ", -belt, -belt, low - left, high - left)
    wind = speed * np.array([np.cos(heading), np.sin(heading), 0])
    for element, span in enumerate(frame.spans):
        normal = wind - span * (wind @ span) / (span @ span)
        drag = 1.225 * frame.sections[element, 0] * np.linalg.norm(normal) * normal
        total += drag * np.linalg.norm(span)
        for axis, force in zip(("FX", "FY", "FZ"), drag, strict=True):
            model.add_member_dist_load(str(element), axis, force, force)
    model.analyze_linear(check_stability=False)

    def read(node, name):
        return getattr(model.nodes[str(node)], name)["Combo 1"]

    field = [read(node, name) for node in range(339) for name in ("DX", "DY", "DZ")]
    np.testing.assert_allclose(bridge.fields[case], field, atol=1e-10)
    channels = zip(bridge.sensor_nodes, bridge.sensor_names, strict=True)
    tilts = [read(node, "R" + name[-1].upper()) for node, name in channels]
    np.testing.assert_allclose(bridge.sensors[case], tilts, atol=1e-10)
    reactions = [sum(read(node, "RxnF" + axis) for node in frame.fixed) for axis in "XYZ"]
    np.testing.assert_allclose(reactions, -total, rtol=1e-6)


def test_sizes_and_load_ranges():
    bridge = load_bridge()
    assert (bridge.sensors.shape, bridge.fields.shape) == ((10_000, 7), (10_000, 1017))
    np.testing.assert_allclose(np.ptp(bridge.nodes, axis=0), [23.65, 3.6, 2.6])
    belt, speed = bridge.loads[:, 0], bridge.loads[:, 3]
    assert not belt[speed > 19].any()
    assert 1200 <= belt[speed <= 19].min() < belt.max() <= 6500
    assert 53 < speed.max() <= 54
    assert not bridge.fields.reshape(-1, 339, 3)[:, bridge_frame().fixed].any()


def test_noise_changes_only_the_sensors():
    clean, noisy = load_bridge(2000), load_bridge(2000, noise=0.01)
    np.testing.assert_array_equal(clean.fields, noisy.fields)
    share = (noisy.sensors - clean.sensors).std(axis=0) / clean.sensors.std(axis=0)
    np.testing.assert_allclose(share, 0.01, rtol=0.1)
