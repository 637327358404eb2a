import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.io.fe_results import Sensor
from qiskit_qtwin.twin import QMLPRegressor
from qiskit_qtwin.twin.sensors.assumed_errors import choose_sensor_errors
from qiskit_qtwin.twin.sensors.reading_noise import is_log, noise_in_readings
from qiskit_qtwin.twin.sensors.sensor_errors import SensorErrors

NAMES = list("abcdefg")


def chosen(option, noise=0.0, sensor_list=()):
    bridge = load_bridge(300, noise=noise)
    errors, note = choose_sensor_errors(option, sensor_list, NAMES, bridge.sensors, bridge.fields)
    return errors, note, bridge.sensors.std(axis=0)


def test_errors_have_the_stated_variance_about_the_true_zero():
    errors = SensorErrors(np.array([3.0, 0]), np.array([0.1, 0.1]), np.array([4.0, 0]))
    readings = np.tile([7.0, 27.0], (50_000, 1))
    drawn = errors.perturb(readings, np.random.default_rng(0), origin=7.0)
    np.testing.assert_allclose(drawn.std(axis=0), [5, 2], rtol=0.03)
    np.testing.assert_allclose(drawn.mean(axis=0), [7, 27], atol=0.15)


@pytest.mark.parametrize("noise", [0.001, 0.01, 0.05])
@pytest.mark.parametrize("cases", [60, 600])
def test_the_noise_in_readings_is_measured(cases, noise):
    bridge = load_bridge(cases, noise=noise)
    found = noise_in_readings(bridge.sensors, bridge.fields) / bridge.sensors.std(axis=0)
    assert np.median(found) == pytest.approx(noise, rel=0.3)


@pytest.mark.parametrize("cases", [12, 40, 600])
@pytest.mark.parametrize(
    "outputs",
    [
        lambda fields: fields,
        lambda fields: np.char.mod("%.5e", fields[:, ::9]).astype(float),
        lambda fields: fields[:, 600:606],
        lambda fields: fields[:, 600:630],
        lambda fields: fields[:, 2::3],
        lambda fields: fields[:, 100:130],
        lambda fields: fields[:, ::34],
        lambda fields: fields[:, ::100],
        lambda fields: np.linalg.norm(fields.reshape(len(fields), -1, 3), axis=2),
    ],
    ids=["all", "printed", "2 nodes", "10 nodes", "z", "near an end", "30", "11", "magnitudes"],
)
def test_clean_readings_are_not_taken_for_noisy(cases, outputs):
    bridge = load_bridge(cases)
    assert noise_in_readings(bridge.sensors, outputs(bridge.fields)) is None
    assert noise_in_readings(bridge.sensors[:, :3], outputs(bridge.fields)) is None


def test_a_log_shows_its_noise_whatever_its_outputs():
    smooth = np.sin(np.arange(900)[:, None] / [9, 14, 31])
    output = smooth.sum(axis=1, keepdims=True)
    noisy = smooth + 0.01 * np.random.default_rng(0).normal(size=smooth.shape)
    assert is_log(noisy, output)
    assert not is_log(load_bridge(300).sensors, load_bridge(300).fields)
    np.testing.assert_allclose(noise_in_readings(noisy, output), 0.01, rtol=0.25)
    assert noise_in_readings(smooth, output) is None


def test_clean_readings_get_assumed_noise_and_noisy_ones_none():
    errors, note, spread = chosen(None)
    assert errors.assumed
    np.testing.assert_allclose(errors.noise, 0.02 * spread)
    assert "assumed to have up to 2%" in note
    errors, note, _ = chosen(None, noise=0.01)
    assert not errors
    assert "noisy already" in note
    errors, note, _ = chosen({})
    assert not errors
    assert "exact sensors" in note


def test_only_the_noise_that_readings_lack_is_added():
    spread = chosen(None)[2]
    assert not chosen({"noise": 0.01 * spread}, noise=0.01)[0]
    errors = chosen({"noise": 0.05 * spread, "offset": 5e-6}, noise=0.03)[0]
    np.testing.assert_allclose(errors.noise, 0.04 * spread, rtol=0.1)
    np.testing.assert_array_equal(errors.offset, 5e-6)


def test_errors_by_name_and_from_a_sensor_list():
    listed = [Sensor(name, np.zeros(3), np.ones(3), "tilt", noise=3e-6, gain=0.02) for name in "ab"]
    option = {"noise": {"b": 1e-6}, "offset": pd.Series({"g": 5e-6})}
    errors, note, spread = chosen(option, sensor_list=listed)
    np.testing.assert_allclose(errors.noise, [3e-6, 1e-6, *0.02 * spread[2:]])
    np.testing.assert_array_equal(errors.gain, [0.02, 0.02, 0, 0, 0, 0, 0])
    np.testing.assert_array_equal(errors.offset, [0, 0, 0, 0, 0, 0, 5e-6])
    assert "c, d, e, f, g was assumed" in note
    assert not chosen({}, sensor_list=listed)[0]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (0.01, "dictionary of noise, gain and offset"),
        ({"drift": 1e-6}, "among noise, gain, offset; got 'drift'"),
        ({"noise": {"S9": 1e-6}}, "'S9', but the channels are S1_x"),
        ({"noise": [1e-6, 1e-6]}, "one for each of the 7 channels"),
        ({"noise": "low"}, "Expected numbers"),
        ({"offset": -1e-6}, "zero or more"),
        ({"offset": {"S1_x": np.nan}}, "zero or more"),
        ({"gain": 1}, "0.01 is 1%"),
        ({"noise": 2}, "in the readings' units"),
    ],
)
def test_bad_sensor_errors_are_named(option, message):
    with pytest.raises(ValueError, match=message):
        QMLPRegressor(sensor_errors=option).fit(*load_bridge(30).tables())


def test_the_file_keeps_the_errors_and_the_note(tmp_path):
    sensors, fields = load_bridge(30).tables()
    errors = {"noise": 0.01 * sensors.std()[::-1], "gain": np.full(7, 0.01)}
    twin = QMLPRegressor("mlp", sensor_errors=errors, max_epochs=1, random_state=0)
    twin.fit(sensors, fields).save(tmp_path / "m.qtwin")
    loaded = QMLPRegressor.load(tmp_path / "m.qtwin")
    assert loaded.sensor_errors == {"noise": dict(errors["noise"]), "gain": [0.01] * 7}
    assert "gain 0.01" in loaded.sensor_errors_note_
    assert [sensor.name for sensor in loaded.sensors_] == list(sensors)


@pytest.mark.parametrize("outputs", [8, 12, 16, 24, 40])
def test_what_few_outputs_miss_of_a_moving_load_is_no_noise(outputs):
    rng = np.random.default_rng(outputs)
    loads = rng.uniform(0, 1, (400, 1))
    weights = rng.uniform(0, 3, (400, 1))

    def moments(places):
        """Those of a simply supported beam under a point load."""
        return weights * np.minimum(loads, places) * (1 - np.maximum(loads, places))

    for channels in (1, 2, 5):
        fields = moments(np.r_[0, rng.uniform(0, 1, outputs - 1)])
        assert noise_in_readings(moments(rng.uniform(0.1, 0.9, channels)), fields) is None


def test_rough_loads_in_a_log_are_no_noise():
    rng = np.random.default_rng(0)
    loads = lfilter([1], [1, -0.95], rng.normal(size=(1000, 6)), axis=0)
    assert noise_in_readings(loads @ rng.normal(size=(6, 8)), loads[:, :2]) is None


@pytest.mark.parametrize(("rounding", "listed"), [(1e-16, False), (1e-7, True)])
def test_a_channel_that_no_load_moves_does_not_magnify_its_noise(rounding, listed):
    rng = np.random.default_rng(0)
    loads = rng.normal(size=(300, 2))
    sensors = pd.DataFrame(np.c_[loads, rounding * loads.sum(axis=1)], columns=list("abc"))
    if listed:
        sensors.attrs["sensors"] = [Sensor(n, np.zeros(3), np.ones(3), "strain") for n in "abc"]
    twin = QMLPRegressor(circuit="removed", max_epochs=2, random_state=0).fit(sensors, loads)
    assessed = twin.assess(sensors + rng.normal(0, 0.01, sensors.shape))
    assert np.std(assessed.field - loads) < 0.05
    assert assessed.unusual.mean() < 0.05
