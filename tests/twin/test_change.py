"""The control chart, and the fault check with dead channels and drifts."""

import json
from pathlib import Path

import numpy as np
import pytest

from qiskit_qtwin.twin import QMLPRegressor
from tests.benchmarks import damage


def quick_twin(sensors, fields, **options):
    """The checks do not depend on the network, so it is hardly trained."""
    return QMLPRegressor(max_epochs=1, random_state=0, **options).fit(sensors, fields)


@pytest.fixture(scope="module")
def clean(bridge):
    return quick_twin(bridge.sensors, bridge.fields[:, :200])


@pytest.fixture(scope="module")
def log(bridge):
    def make(count, memory=0.0, thinned=(), noise=0.01, seed=0):
        rng = np.random.default_rng(seed)
        exact = damage.tilts(damage.loads(count, rng, memory), thinned)
        return rng.normal(exact, noise * bridge.sensors.std(axis=0))

    return make


def with_gaps(readings, share):
    return np.where(np.random.default_rng(1).random(readings.shape) < share, np.nan, readings)


@pytest.mark.parametrize(("section", "index"), [(damage.CHORD, 21), (damage.DIAGONAL, 6)])
def test_a_halved_wall_is_noticed_within_100_readings(clean, log, section, index):
    readings = np.r_[log(300), log(100, thinned=damage.members(section)[index], seed=1)]
    for given in (readings, with_gaps(readings, 0.1)):
        assessed = clean.assess(given, None)
        assert not assessed.changed[:300].any()
        assert assessed.changed[300:].any()
        np.testing.assert_array_equal(assessed.changed, assessed.changed_channel >= 0)


@pytest.mark.parametrize(("memory", "noise"), [(0, 0.001), (0, 0.02), (0.99, 0.01), (0.9999, 0.01)])
def test_a_healthy_log_raises_no_alarm(clean, log, memory, noise):
    assert not clean.assess(log(5000, memory, noise=noise), None).changed.any()


def test_spikes_are_no_change(clean, log):
    readings = log(400)
    readings[[0, 100, 101, 300], 2] = [1, 1e30, -1, 1]
    assessed = clean.assess(readings, None)
    assert assessed.unusual[[0, 100, 101, 300]].all()
    assert not assessed.changed.any()


def test_stated_offsets_are_no_change(bridge, log):
    offset = 0.05 * bridge.sensors.std(axis=0)
    errors = {"noise": offset / 5, "offset": offset}
    twin = quick_twin(bridge.sensors, bridge.fields[:, :200], sensor_errors=errors)
    readings = log(600) + offset * [1, -1, 1, 1, -1, -1, 1]
    assert not twin.assess(readings, None).changed.any()
    assert twin.assess(readings + 20 * offset * (np.arange(7) == 3), None).changed[100:].all()


def test_batches_and_restarts_change_nothing(clean, log, tmp_path):
    readings = with_gaps(log(300) + 1e-4 * np.eye(7)[3], 0.1)
    readings[50:53] = np.nan
    whole, chart, parts = clean.assess(readings, None), None, []
    clean.save(tmp_path / "m.qtwin")
    for rows in np.split(readings, [1, 2, 50, 53, 170]):
        assessed = QMLPRegressor.load(tmp_path / "m.qtwin").assess(rows, None, chart=chart)
        assert (assessed.chart == chart) == np.isnan(rows).all()
        chart = json.loads(json.dumps(assessed.chart, allow_nan=False))
        parts.append(assessed.change_statistic)
    assert whole.changed[-1]
    np.testing.assert_array_equal(np.concatenate(parts), whole.change_statistic)


def test_a_twin_of_format_1_notices_change_and_starts_its_own_chart(clean, log):
    old = QMLPRegressor.load(Path(__file__).parents[1] / "models" / "twin-default-1.qtwin")
    readings = np.array(log(1000)[:, :3])
    shifted = readings + 4e-3 * np.eye(3)[0]
    foreign = clean.assess(log(200) + 1e-3, None).chart
    assert not old.assess(readings, None, chart=foreign).changed.any()
    assert old.assess(shifted, None).changed[100:].all()
    with pytest.raises(ValueError, match="the `chart` of an earlier Assessment"):
        old.assess(readings, None, chart={"means": [0.0]})


def test_residuals_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    loads = rng.normal(size=(2100, 2))
    sensors = (loads @ rng.normal(size=(2, 5)) + rng.normal(0, 0.05, (2100, 5))) * [1, 9, 1, 1, 1]
    twin = quick_twin(sensors[:2000], loads[:2000], sensor_errors={})
    others = np.c_[sensors[:, [0, 2, 3]], np.ones(2100)]
    expected = sensors[:, 1] - others @ np.linalg.lstsq(others[:2000], sensors[:2000, 1])[0]
    assessed = twin.assess(sensors[2000:] * [1, 1, 1, 1, np.nan], None)
    np.testing.assert_allclose(assessed.residuals[:, 1], expected[2000:], atol=expected.std() / 20)
    assert assessed.scores[:, 1].std() == pytest.approx(1, abs=0.25)
    assert np.isnan(assessed.residuals[:, 4]).all()


@pytest.mark.parametrize(("dead", "drifting"), [(2, 3), (6, 0), (0, 4)])
def test_a_drift_is_flagged_beside_a_dead_channel(clean, log, dead, drifting):
    readings = log(400)
    readings[:, dead] = np.nan
    assert clean.assess(readings, None).unusual.mean() < 0.02
    readings[:, drifting] += readings[:, drifting].std()
    assessed = clean.assess(readings, None)
    assert assessed.unusual.mean() > 0.55
    assert (assessed.suspect == drifting).sum() > 10 * (
        ~np.isin(assessed.suspect, [-1, drifting])
    ).sum()


def test_a_drift_of_all_channels_is_not_blamed_on_one(clean, log):
    readings = log(1000)
    drifts = np.random.default_rng(2).normal(0, 0.2, readings.shape) * readings.std(axis=0)
    assessed = clean.assess(readings + drifts, None)
    assert assessed.unusual.mean() > 0.5
    assert (assessed.suspect >= 0).sum() < 0.1 * assessed.unusual.sum()


@pytest.mark.parametrize(("cases", "channels"), [(2, 1), (3, 4), (40, 60)])
def test_few_cases_and_a_constant_channel(cases, channels):
    sensors = np.random.default_rng(0).normal(size=(cases, channels))
    sensors[:, 0] = 3
    assessed = quick_twin(sensors, np.arange(cases)).assess(sensors, None)
    assert np.isfinite(assessed.change_statistic).all()
    assert not assessed.changed.any()


def test_a_small_offset_shows_under_a_narrow_range_of_loads():
    rng = np.random.default_rng(0)
    shapes = np.exp(-np.square((np.arange(1, 12, 2) - np.array([[3], [9]])) / 2.5))
    loads = rng.uniform(0, 11, (400, 2))
    twin = quick_twin(rng.normal(loads @ shapes, 0.01), loads)
    readings = rng.normal(rng.uniform(1, 4, (2100, 2)) @ shapes, 0.01)
    readings[2000:, 2] += 0.22  # Five standard deviations of its residual, at the assumed noise.
    changed = twin.assess(readings, None).changed
    assert not changed[:2000].any()
    assert changed[-1]
