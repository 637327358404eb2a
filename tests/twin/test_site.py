from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.cli import main
from qiskit_qtwin.io.tables import read_table
from qiskit_qtwin.twin import QMLPRegressor, nrmse, superpose_cases
from qiskit_qtwin.twin.files.channel_reader import ChannelReader
from qiskit_qtwin.twin.files.site_files import calibrate_from_file

OFFSETS = np.array([40, -25, 5, -60, 8, 30, 12]) * 1e-6
COEFFICIENTS = np.array([2, 1, -0.5, 3, 0.7, -2, 1.5]) * 1e-6
AIR = 15 + 8 * np.sin(np.arange(2000) / 23)


@pytest.fixture(scope="module")
def site(unseen):
    readings = unseen.tables()[0] + OFFSETS + np.outer(AIR - 15, COEFFICIENTS)
    readings["air"] = AIR
    readings.attrs["units"] = {"air": "°C"}
    return readings


@pytest.fixture(scope="module")
def calibrated(twin, site):
    gaps = np.random.default_rng(0).random((1000, 8)) < 0.03
    return deepcopy(twin).calibrate(site[:1000].mask(gaps), "air")


def test_the_drifts_are_learned_and_taken_out(twin, calibrated, site, unseen):
    found, spread = calibrated.site_, unseen.sensors.std(axis=0)
    assert (np.abs(found.drifts(np.array([[15]]))[0] - OFFSETS) < 0.03 * spread).all()
    assert (np.abs(found.coefficients[0] - COEFFICIENTS) * AIR.std() < 0.03 * spread).all()
    assert not found.unresolved.any()
    before, after = twin.assess(site[1000:], None), calibrated.assess(site[1000:], None)
    best = nrmse(unseen.fields[1000:], twin.predict(unseen.sensors[1000:]))
    assert nrmse(unseen.fields[1000:], after.field) < 1.5 * best
    assert nrmse(unseen.fields[1000:], before.field) > 3 * best
    assert before.changed.mean() > 0.9
    assert not after.changed.any()
    assert after.unusual.mean() < 0.02


def test_every_form_of_reading_gives_the_same_field(calibrated, site, tmp_path):
    calibrated.save(tmp_path / "m.qtwin")
    loaded, rows = QMLPRegressor.load(tmp_path / "m.qtwin"), site[:50]
    kelvin = rows.assign(air=rows.air + 273.15).iloc[:, ::-1]
    kelvin.attrs["units"] = {"air": "K"}
    assert loaded.input_labels() == list(site)
    for given in (rows, rows.to_numpy(), kelvin):
        np.testing.assert_allclose(loaded.predict(given), calibrated.predict(rows), atol=1e-12)
    assert loaded.assess(rows).chart == calibrated.assess(rows).chart


def test_a_missing_temperature_is_estimated(calibrated, site, unseen):
    assessed = calibrated.assess(site.assign(air=np.nan), None)
    ignored = calibrated.predict(site.assign(air=15))
    assert nrmse(unseen.fields, assessed.field) < 0.7 * nrmse(unseen.fields, ignored)
    assert assessed.unusual.mean() < 0.02


def test_a_one_sided_load_is_no_offset(twin, unseen):
    windward = unseen.sensors[unseen.sensors[:, 0] > 0]
    found = deepcopy(twin).calibrate(windward).site_
    assert (np.abs(found.offsets) < 0.02 * unseen.sensors.std(axis=0)).all()


def test_what_a_load_could_explain_needs_a_baseline_or_typical_loads():
    rng = np.random.default_rng(0)
    loads, mixing = rng.normal(size=(3000, 2)), rng.normal(size=(2, 4))
    sensors, offsets = loads @ mixing + rng.normal(0, 0.01, (3000, 4)), np.array([5, -3, 4, 8])
    twin = QMLPRegressor(max_epochs=1, random_state=0).fit(sensors[:1500], loads[:1500])
    site = sensors[1500:] + offsets
    assert twin.calibrate(site).site_.unresolved.any()
    np.testing.assert_allclose(
        twin.calibrate(site, typical_loads=True).site_.offsets, offsets, atol=0.2
    )
    twin.calibrate(site + mixing[0], baseline=offsets)
    np.testing.assert_allclose(twin.site_.offsets, offsets, atol=0.02)


@pytest.mark.parametrize(
    ("spoil", "name", "message"),
    [
        (lambda site: site, "deck", "lack the temperature 'deck'"),
        (lambda site: site, "S1_x", "is a channel already"),
        (lambda site: site[:9], "air", "needs 30 readings with temperatures, and got 9"),
        (lambda site: site.assign(air=3), "air", "'air' never changes"),
        (lambda site: site.assign(air=np.inf), "air", "infinity in row 0"),
        (lambda site: site.to_numpy()[:, :7], "air", "7 channels and then air"),
    ],
)
def test_bad_periods(calibrated, site, spoil, name, message):
    with pytest.raises(ValueError, match=message):
        calibrated.calibrate(spoil(site), name)


def test_the_commands(twin, site, unseen, tmp_path, capsys, monkeypatch):
    def qtwin(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(["twin", *line.split()])
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qiskit_qtwin.twin.files.export._MOST_ROWS_AT_ONCE", 64)
    twin.save("m.qtwin")
    site[:1500].iloc[:, ::-1].to_csv("log.csv", index=False)
    pd.DataFrame([OFFSETS], columns=unseen.sensor_names).to_csv("unloaded.csv", index=False)

    assert "has changed" in qtwin("predict m.qtwin log.csv -o raw.npy --residuals r.csv")
    whole = twin.assess(site[:1500], None)
    assert list(pd.read_csv("r.csv")) == [*unseen.sensor_names, "change_statistic"]
    expected = np.c_[whole.residuals, whole.change_statistic]
    np.testing.assert_allclose(pd.read_csv("r.csv"), expected, rtol=1e-4)

    told = qtwin("calibrate m.qtwin log.csv --temperatures AIR --baseline unloaded.csv -o s.qtwin")
    assert "for each degree of air" in told
    assert "Warning" not in told
    assert "has changed" not in qtwin("predict s.qtwin log.csv -o out.npy")
    best = nrmse(unseen.fields[:1500], twin.predict(unseen.sensors[:1500]))
    assert nrmse(unseen.fields[:1500], np.load("out.npy")) < 1.5 * best
    qtwin("watch s.qtwin log.csv -o watched.csv --once")
    peaks = np.abs(np.load("out.npy")).max(axis=1)
    np.testing.assert_allclose(pd.read_csv("watched.csv").peak.abs(), peaks, rtol=1e-4)

    assert "is calibrated" in qtwin("predict s.qtwin log.csv -o o.npy --baseline unloaded.csv", 1)
    assert "lacks the channels air" in qtwin("predict s.qtwin unloaded.csv -o o.npy", 1)
    qtwin("calibrate m.qtwin log.csv -o m.qtwin", 1)


@pytest.mark.parametrize("header", [True, False])
def test_a_twin_without_names_finds_the_temperature_among_the_columns(header, tmp_path):
    rng = np.random.default_rng(0)
    load = rng.normal(size=(400, 1))
    sensors = load * [1, 1, 1] + rng.normal(0, 0.01, (400, 3))
    twin = QMLPRegressor(max_epochs=1, random_state=0).fit(sensors, load)
    log = pd.DataFrame(sensors + np.outer(AIR[:400], [0.1, -0.1, 0]), columns=list("abc"))
    log.insert(1, "air", AIR[:400])
    log.to_csv(tmp_path / "log.csv", index=False, header=header)
    calibrate_from_file(twin, tmp_path / "log.csv", temperatures=["2"])
    readings = ChannelReader(twin).read(read_table(tmp_path / "log.csv"))
    assert nrmse(load, twin.predict(readings).reshape(-1, 1)) < 0.1


@pytest.fixture(scope="module")
def of_unit_loads():
    """A twin whose three loads are its outputs, and six channels of a site with heavier loads."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(3, 6))
    sensors, loads = superpose_cases(mixing, np.eye(3), (0, 10), random_state=0)
    twin = QMLPRegressor(circuit="removed", max_epochs=2, random_state=0)
    twin.fit(sensors.to_numpy(), loads.to_numpy())
    on_site = rng.uniform(2, 10, (600, 3))
    return twin, on_site, rng.normal(on_site @ mixing, 0.03), np.array([1, 1, -1, 1, 0, 0])


def test_a_site_need_not_share_the_mix_of_superposed_loads(of_unit_loads):
    twin, loads, readings, offsets = of_unit_loads
    calibrated = deepcopy(twin).calibrate(readings + offsets)
    found = calibrated.site_
    assert (np.abs(found.offsets - offsets) < 3 * found.offset_errors).all()
    assert found.unresolved.any()
    lower, upper = calibrated.predict_interval(readings + offsets)
    assert ((lower < loads) & (loads < upper)).mean() > 0.9


def test_offsets_that_nothing_shows_are_not_called_known():
    loads = np.random.default_rng(0).normal(size=(600, 2))
    twin = QMLPRegressor(circuit="removed", max_epochs=1, random_state=0).fit(loads, loads)
    assert twin.calibrate(loads + 0.3).site_.unresolved.all()


def test_a_glitch_in_the_baseline_is_left_out(of_unit_loads, tmp_path):
    twin, loads, readings, offsets = of_unit_loads
    unloaded = np.random.default_rng(1).normal(offsets, 0.03, (100, 6))
    unloaded[3, 0] = 900
    np.savetxt(tmp_path / "unloaded.csv", unloaded, delimiter=",")
    reader = ChannelReader(twin, read_table(tmp_path / "unloaded.csv"))
    np.testing.assert_allclose(reader.baseline, offsets, atol=0.015)
    calibrated = deepcopy(twin).calibrate(readings + offsets, baseline=unloaded)
    np.testing.assert_allclose(calibrated.site_.offsets, offsets, atol=0.03)
    lower, upper = calibrated.predict_interval(readings + offsets)
    assert ((lower < loads) & (loads < upper)).mean() > 0.9
    assert (upper - lower).mean() < 0.5
