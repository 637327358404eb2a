import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from qiskit_qtwin import run_on
from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.primitives import CompiledSampler
from qiskit_qtwin.twin import QMLPRegressor
from qiskit_qtwin.twin.uncertainty.bayesian_spread import fit_posterior_std
from qiskit_qtwin.twin.uncertainty.calibration import split_cases
from qiskit_qtwin.twin.uncertainty.conformal import conformal_quantiles

MODELS = Path(__file__).parents[1] / "models"


def quick(**options):
    usual = {"circuit": "removed", "hidden_layer_sizes": (16,), "learn_dead_channels": False}
    return QMLPRegressor(**usual | {"max_epochs": 10, "random_state": 0} | options)


def inside(twin, sensors, fields):
    assessed = twin.assess(sensors)
    return abs(assessed.field - fields) <= assessed.half_width


def linear_cases(count, seed, channels=4):
    """Exact readings of three loads, and five displacements in metres beside five stresses."""
    structure = np.random.default_rng(0).normal(size=(3, channels + 10))
    values = np.random.default_rng(seed).normal(1, 1, (count, 3)) @ structure
    return values[:, :channels], values[:, channels:] * np.repeat([1e-3, 1e8], 5)


def test_clean_cases_give_intervals_that_cover_noisy_sensors():
    sensors, fields = linear_cases(3000, seed=2)
    noise = sensors.std(axis=0) * np.random.default_rng(3).normal(size=sensors.shape)
    twin = quick().fit(*linear_cases(1000, seed=1))
    for share in (0.001, 0.01, 0.02):
        assert inside(twin, sensors + share * noise, fields).mean(axis=0).min() > 0.9
    exact = quick(sensor_errors={}).fit(*linear_cases(1000, seed=1))
    assert inside(exact, sensors + 0.001 * noise, fields).mean() < 0.1


def test_stated_errors_are_covered_in_each_quantity():
    twin = quick(sensor_errors={"noise": 0.01, "gain": 0.02, "offset": [0.05, 0, 0.1, 0]})
    twin.fit(*linear_cases(2500, seed=1))
    sensors, fields = linear_cases(4000, seed=2)
    gain, offset, noise = np.random.default_rng(3).normal(size=(3, *sensors.shape))
    measured = sensors * (1 + 0.02 * gain) + [0.05, 0, 0.1, 0] * offset + 0.01 * noise
    for quantity in np.hsplit(inside(twin, measured, fields), 2):
        assert quantity.mean() == pytest.approx(0.95, abs=0.025)


def test_gaps_among_many_channels_are_covered_in_any_batch():
    twin = quick(sensor_errors={"noise": 0.05}).fit(*linear_cases(1000, seed=1, channels=20))
    sensors, fields = linear_cases(1500, seed=2, channels=20)
    rng = np.random.default_rng(3)
    sensors += 0.05 * rng.normal(size=sensors.shape)
    gapped = np.where(rng.random(sensors.shape) < 0.3, np.nan, sensors)
    assert inside(twin, gapped, fields).mean() == pytest.approx(0.95, abs=0.03)
    assert inside(twin, np.where(np.arange(20) < 9, np.nan, sensors), fields).mean() > 0.88
    fresh = pickle.loads(pickle.dumps(twin))
    np.testing.assert_allclose(
        fresh.assess(gapped[7:9]).half_width, twin.assess(gapped).half_width[7:9], rtol=1e-6
    )


def test_calibration_cases_have_no_say_in_the_twin():
    bridge = load_bridge(400, noise=0.01)
    twin = quick(keep_wild_values=True).fit(bridge.sensors, bridge.fields[:, ::20])
    standardised = twin.surrogate_.standardise(bridge.sensors)
    held_out = np.isin(standardised[:, 0], twin.trust_.intervals.calibration.readings[:, 0])
    assert held_out.sum() >= 40
    fields = bridge.fields[:, ::20] * np.where(held_out, 2, 1)[:, None]
    other = quick(keep_wild_values=True, sensor_errors={}).fit(bridge.sensors, fields)
    first, second = twin.assess(bridge.sensors), other.assess(bridge.sensors)
    np.testing.assert_array_equal(first.field, second.field)
    assert second.half_width.mean() > 5 * first.half_width.mean()


@given(st.integers(2, 20_000), st.booleans())
@settings(max_examples=60, derandomize=True, deadline=None)
def test_no_fold_trains_on_its_held_out_rows(count, is_log):
    split = split_cases(count, is_log, np.random.default_rng(0))
    for fold in split.folds:
        assert not np.intersect1d(fold.training, fold.held_out).size
        if split.is_log:
            assert fold.training[-1] < fold.held_out[0] or fold.held_out[-1] < fold.training[0]
    assert len(split.training) >= 0.8 * count
    assert count < 40 or sum(len(fold.held_out) for fold in split.folds) >= 20


@pytest.mark.parametrize(("cases", "coverage"), [(19, 0.95), (30, 0.9), (9, 0.5)])
def test_the_quantile_covers_a_new_case(cases, coverage):
    scores = np.random.default_rng(0).exponential(size=(20_000, cases + 1))
    share = (scores[:, -1] <= conformal_quantiles(scores[:, :-1], cases, coverage)).mean()
    assert coverage - 0.012 < share < coverage + 1 / (cases + 1) + 0.012


def test_a_drifting_log_is_covered_after_its_end():
    rng = np.random.default_rng(0)
    time = np.arange(1500)[:, None]
    sensors = np.sin(time / [11, 17, 29]) + 0.01 * rng.normal(size=(1500, 3))
    creep = time / 1000 * rng.uniform(0.5, 1, 6)
    fields = sensors @ rng.normal(size=(3, 6)) + 0.3 * creep + 0.01 * rng.normal(size=(1500, 6))
    in_order = quick().fit(sensors[:1000], fields[:1000])
    assert inside(in_order, sensors[1000:], fields[1000:]).mean() > 0.85
    rows = rng.permutation(1000)
    shuffled = quick().fit(sensors[rows], fields[rows])
    assert inside(shuffled, sensors[1000:], fields[1000:]).mean() < 0.5


def test_the_rare_loaded_rows_of_a_quiet_log_are_covered():
    def log(seed, passes):
        rng = np.random.default_rng(seed)
        pulse = np.exp(-(((np.arange(150)[:, None] - [60, 66, 72]) / 5) ** 2))
        sensors = np.vstack([pulse * rng.uniform(50, 100) for _ in range(passes)])
        loads = sensors @ np.random.default_rng(0).uniform(0.2, 0.5, (3, 6))
        fields = loads * rng.normal(1, 0.1, loads.shape) + 0.05 * rng.normal(size=loads.shape)
        return sensors + 0.05 * rng.normal(size=sensors.shape), fields

    sensors, fields = log(seed=2, passes=20)
    loaded = fields.max(axis=1) > 15
    for spread in ("neighbours", "bayesian"):
        assessed = quick(spread=spread).fit(*log(seed=1, passes=10)).assess(sensors[loaded])
        errors = abs(assessed.field - fields[loaded])
        assert (errors <= assessed.half_width).mean() > 0.9
        assert assessed.half_width.mean() < 2 * np.quantile(errors, 0.95)


def test_the_posterior_of_a_linear_layer_has_its_closed_form():
    class Linear(torch.nn.Linear):
        def encode(self, readings):
            return readings

    network = Linear(3, 2, bias=False).double()
    torch.nn.init.constant_(network.weight, 0.5)
    readings = np.random.default_rng(0).normal(size=(500, 3)) * [1, 10, 0]
    found = fit_posterior_std(network, readings, 0.04, np.random.default_rng(1))
    expected = (np.square(readings).sum(axis=0) / 0.04 + 1 / 0.5**2) ** -0.5
    np.testing.assert_allclose(found, np.tile(expected, 2), rtol=0.4)


def test_intervals_cover_on_a_backend_with_few_shots(twin, unseen):
    sensors, fields = unseen.sensors[:150], unseen.fields[:150]
    exact = twin.assess(sensors)
    with run_on(twin, CompiledSampler(seed=0), 200):
        sampled = twin.assess(sensors)
    errors = abs(sampled.field - fields)
    assert (errors <= exact.half_width).mean() < 0.85
    assert (errors <= sampled.half_width).mean() > 0.92


def test_some_outputs_alone(twin, unseen):
    sensors = unseen.sensors[:6].copy()
    sensors[2, 1] = np.nan
    whole, some = twin.assess(sensors), twin.assess(sensors, outputs=[700, 302])
    np.testing.assert_allclose(some.field, whole.field[:, [700, 302]])
    np.testing.assert_allclose(some.half_width, whole.half_width[:, [700, 302]])
    with pytest.raises(ValueError, match="indices below 1,017"):
        twin.assess(sensors, outputs=[1017])


def test_a_coverage_is_checked_without_readings(twin):
    twin.check_coverage(0.99)
    with pytest.raises(ValueError, match="needs 9999 held-out cases"):
        twin.check_coverage(0.9999)
    with pytest.raises(ValueError, match="between 0 and 1"):
        twin.check_coverage(95)


def test_a_twin_of_format_1_keeps_its_intervals_when_saved_again(tmp_path):
    QMLPRegressor.load(MODELS / "twin-default-1.qtwin").save(tmp_path / "again.qtwin")
    saved = np.load(MODELS / "twin-default-1.npz")
    assessed = QMLPRegressor.load(tmp_path / "again.qtwin").assess(saved["readings"], 0.9)
    np.testing.assert_allclose(assessed.half_width, saved["half_width"], rtol=1e-6, atol=1e-12)


def test_outputs_that_wander_are_covered_in_the_next_season():
    rng = np.random.default_rng(0)
    time = np.arange(1600)[:, None]
    season = 3 * np.sin(np.pi * time / 2000)
    sensors = season + np.sin(time / [11, 17]) + 0.01 * rng.normal(size=(1600, 2))
    wander = 0.01 * rng.normal(size=(1600, 20)).cumsum(axis=0)
    fields = sensors @ rng.normal(size=(2, 20)) + wander
    twin = quick().fit(sensors[:1000], fields[:1000])
    assert inside(twin, sensors[1000:], fields[1000:]).mean() > 0.85
