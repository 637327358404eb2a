"""Alarms as episodes: none is forgotten, and the state is never falsely normal."""

import copy
import os
import sqlite3
import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiskit_qtwin.io.fe_results import OutputLayout
from qiskit_qtwin.twin import Monitor
from qiskit_qtwin.twin.live.alarming.episodes import spans

HEADER = "Time,S1_x,S1_y,S1_z,S2_x,S2_y,S3_x,S3_y\n"


class Site:
    """A log to which readings are added by the size of their largest predicted output."""

    def __init__(self, twin, sensors, folder):
        self.twin, self.sensors, self.log = twin, sensors, folder / "log.csv"
        self.fields = twin.predict(sensors)
        self.state, self.count = folder / "state", 0
        self.log.write_text(HEADER)

    def nearest(self, millimetres):
        return abs(abs(self.fields).max(axis=1) - millimetres / 1000).argmin()

    def add(self, *sizes):
        self.write(self.sensors[[self.nearest(size) for size in sizes]])

    def write(self, readings, times=None):
        with self.log.open("a") as file:
            for index, reading in enumerate(readings):
                print(times[index] if times else self.count, *reading, sep=",", file=file)
                self.count += 1

    def monitor(self, **options):
        options = {"threshold": 0.004, "silence": 0} | options
        return Monitor(self.twin, self.log, state=self.state, **options)


@pytest.fixture
def site(twin, unseen, tmp_path):
    return Site(twin, unseen.sensors[~twin.assess(unseen.sensors, None).unusual], tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """The seconds by which the clock is put forward."""
    ahead, now = [0.0], time.time
    monkeypatch.setattr(time, "time", lambda: now() + ahead[0])
    return ahead


def drain(monitor):
    rows = [row for batch in iter(monitor.poll, None) for row in batch.rows]
    monitor.check_silence()
    return rows


def of_kind(monitor, kind="threshold"):
    alarms = [alarm for alarm in monitor.alarms(10_000) if alarm.kind == kind]
    return sorted(alarms, key=lambda alarm: alarm.id)


@given(st.text("s.e", max_size=12), st.booleans())
def test_spans_against_a_loop(marks, is_open):
    expected = [[0, None]] * is_open
    for row, mark in enumerate(marks):
        lasts = expected and expected[-1][1] is None
        if mark == "s" and not lasts:
            expected.append([row, None])
        elif mark == "e" and lasts:
            expected[-1][1] = row
    rows = np.array(list(marks), str)
    assert list(map(list, spans(rows == "s", rows == "e", is_open=is_open))) == expected


@pytest.mark.parametrize("restarts", [False, True])
def test_an_episode_has_its_worst_value_place_and_time(site, restarts):
    monitor = site.monitor(hysteresis=0.4)
    for size in (1, 4.6, 3, 5.5, None, 4.6, 1, *[None, 1] * 20):
        site.write([["rebooted"]]) if size is None else site.add(size)
        if restarts and site.count < 9:
            monitor.close()
            monitor = site.monitor(hysteresis=0.4)
        if restarts or site.count == 47:
            drain(monitor)
    (alarm,) = of_kind(monitor)
    field = site.fields[site.nearest(5.5)]
    worst = abs(field).argmax()
    assert (alarm.start.text, alarm.worst_time.text, alarm.end.text) == ("1", "3", "6")
    assert (alarm.place, alarm.node) == (site.twin.output_names_[worst], worst // 3)
    assert (alarm.level, alarm.unit, alarm.worst) == ("exceeded", "m", pytest.approx(field[worst]))
    assert monitor.snapshot().state == "unacknowledged"
    monitor.acknowledge_all(10**30)
    assert monitor.snapshot().state == "normal"
    with pytest.raises(KeyError):
        monitor.acknowledge(10**30)


def test_the_output_whose_interval_crosses_is_named(site):
    assessed = site.twin.assess(site.sensors)
    sizes, reach = abs(assessed.field), abs(assessed.field) + assessed.half_width
    row = (reach.max(axis=1) - reach[range(len(reach)), sizes.argmax(axis=1)]).argmax()
    site.write(site.sensors[[row]])
    threshold = (reach[row].max() + reach[row, sizes[row].argmax()]) / 2
    with site.monitor(threshold=threshold) as monitor:
        (result,) = drain(monitor)
        (alarm,) = of_kind(monitor)
        assert result["peak_output"] == alarm.place == site.twin.output_names_[reach[row].argmax()]
        assert result["alarm"] == alarm.level == "possible"
        assert monitor.acknowledge(alarm.id).acknowledged
        site.write(site.sensors[[row]] * 3 * threshold / sizes[row].max())
        drain(monitor)
        assert [(a.level, a.acknowledged) for a in of_kind(monitor)] == [("exceeded", None)]


def test_a_restart_judges_the_last_reading_by_the_new_threshold(site):
    site.add(3)
    for threshold, state in [("4 mm", "normal"), ("2 mm", "alarm"), ("5 mm", "unacknowledged")]:
        with site.monitor(threshold=threshold) as monitor:
            drain(monitor)
            snapshot = monitor.snapshot()
            assert (snapshot.state, snapshot.count) == (state, 1)
            np.testing.assert_allclose(snapshot.field, site.fields[site.nearest(3)], atol=1e-9)


def test_thresholds_by_quantity_pattern_and_unit(site):
    site.write(site.sensors[:200])
    fields, names = site.fields[:200], np.array(site.twin.output_names_)
    sizes = {
        "Displacement = 0.4 cm": np.linalg.norm(fields.reshape(200, -1, 3), axis=2) / 0.004,
        "uy_1*=500µm": abs(fields[:, np.char.startswith(names, "uy_1")]) / 0.0005,
        "UX=0.0003": abs(fields[:, ::3]) / 0.0003,
    }
    with site.monitor(threshold=list(sizes)) as monitor:
        rows, alarms = drain(monitor), of_kind(monitor)
    is_past = np.hstack(list(sizes.values())).max(axis=1) > 1
    assert [row["alarm"] == "exceeded" for row in rows] == is_past.tolist()
    for label, shares in sizes.items():
        worst = max(abs(alarm.worst) / alarm.limit for alarm in alarms if alarm.rule == label)
        assert worst == pytest.approx(shares.max())


def test_a_threshold_on_stress_watches_von_mises_too(site):
    twin = site.twin = copy.copy(site.twin)
    stresses = [f"S{axis}_{n}" for n in range(113) for axis in ("X", "Y", "Z", "XY", "YZ", "XZ")]
    moves = [f"U{axis}_{node}" for node in range(113) for axis in "XYZ"]
    twin.output_names_, twin.mesh_ = stresses + moves, None
    twin.units_ = dict.fromkeys(stresses, "MPa") | dict.fromkeys(moves, "m")
    twin.layout_ = OutputLayout.of(twin.output_names_, twin.units_)
    site.add(5)
    x, y, z, *shear = site.fields[site.nearest(5), :678].reshape(-1, 6).T
    squares = ((x - y) ** 2 + (y - z) ** 2 + (z - x) ** 2) / 2 + 3 * np.square(shear).sum(axis=0)
    with site.monitor(threshold=["stress=1 kPa", "1 km"]) as monitor:
        drain(monitor)
        assert monitor.limits[-1].names == moves
        worst = max(of_kind(monitor), key=lambda alarm: abs(alarm.worst))
    assert (worst.place, worst.limit) == (f"MISES_{squares.argmax()}", 0.001)
    assert worst.worst == pytest.approx(squares.max() ** 0.5)
    for threshold, node in [("1 kPa", squares.argmax()), ("MISES_60=1e-9", 60)]:
        with Monitor(twin, site.log, threshold=threshold) as monitor:
            (row,) = drain(monitor)
        assert (row["peak_output"], row["alarm"]) == (f"MISES_{node}", "exceeded")
        assert row["peak"] == pytest.approx(squares[node] ** 0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": "5 MPa"}, "from 'MPa' to 'm'"),
        ({"threshold": "stress=5"}, "Its quantities are displacement"),
        ({"threshold": "0,005"}, "Expected a threshold"),
        ({"threshold": "1e999"}, "Expected a threshold"),
        ({"threshold": -1}, "Expected a threshold"),
        ({"hysteresis": 5}, "Expected a hysteresis"),
        ({"coverage": 0.99999}, "held-out cases"),
        ({"time_zone": "Mars"}, "Expected a time zone"),
    ],
)
def test_bad_settings_are_refused_before_any_reading(twin, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        Monitor(twin, tmp_path / "log.csv", tmp_path / "out.csv", **options)
    assert not list(tmp_path.iterdir())


def test_a_unit_needs_a_model_that_states_one(twin, tmp_path):
    twin = copy.copy(twin)
    twin.units_ = {}
    with pytest.raises(ValueError, match="states no unit"):
        Monitor(twin, tmp_path / "log.csv", threshold="5 mm")


def test_cells_that_cannot_be_measurements_raise_no_alarm(site):
    readings = np.tile(site.sensors[site.nearest(1)], (5, 1))
    readings[:4, 1] = [-9999, 1e200, -1e30, 9.9e37]
    site.write(readings)
    with site.monitor() as monitor:
        for rows in (drain(monitor), monitor.predict(readings)[1]):
            statuses = [row["status"] for row in rows]
            assert statuses == ["degraded", "bad row", "bad row", "degraded", "ok"]
        assert monitor.snapshot().state == "normal"


def test_a_calibrated_twin_reads_its_temperature(twin, unseen, tmp_path):
    readings = unseen.tables()[0][:400].assign(T=np.linspace(5, 25, 400))
    readings["S2_x"] += 2e-6 * readings["T"]
    calibrated = copy.deepcopy(twin).calibrate(readings, "T")
    readings.loc[1, "T"] = -9999
    readings.iloc[:20, ::-1].to_csv(log := tmp_path / "log.csv", index=False)
    expected = calibrated.assess(readings[:20].replace(-9999, np.nan)).field
    for batches in (1, 0):
        with Monitor(calibrated, log, tmp_path / "out.csv") as monitor:
            fields = [batch.assessment.field for batch in iter(monitor.poll, None)]
            np.testing.assert_allclose(fields, [expected] * batches, atol=1e-9)
            np.testing.assert_allclose(monitor.snapshot().field, expected[-1], atol=1e-9)


def test_a_silent_feed_is_an_alarm_that_bad_rows_do_not_end(site, clock):
    with site.monitor(silence=1000) as monitor:
        assert monitor.snapshot().state == "waiting"
        site.add(1)
        drain(monitor)
        clock[0] = 2000
        assert monitor.snapshot().state == "stale"
        site.write([["rebooted"]])
        drain(monitor)
        assert [(alarm.start.line, alarm.end) for alarm in of_kind(monitor, "silent")] == [
            (2, None)
        ]
        site.add(5)
        drain(monitor)
        assert of_kind(monitor, "silent")[0].end.line == 4
        clock[0] = 4000
        snapshot = monitor.snapshot()
        assert (snapshot.state, snapshot.is_stale) == ("alarm", True)


@pytest.mark.parametrize("is_dated", [True, False])
def test_a_log_that_is_months_old_is_stale(site, is_dated):
    then = time.time() - 90 * 86_400
    dates = [f"{datetime.fromtimestamp(then, UTC):%d.%m.%Y %H:%M:%S}"]
    site.write(site.sensors[[site.nearest(1)]], dates if is_dated else None)
    if not is_dated:
        os.utime(site.log, (then, then))
    for _ in range(2):
        with site.monitor(time_zone="UTC", silence=None) as monitor:
            drain(monitor)
            snapshot = monitor.snapshot()
            assert (snapshot.state, len(of_kind(monitor, "silent"))) == ("stale", 1)
            assert snapshot.age == pytest.approx(90 * 86_400, abs=600)


def test_a_feed_that_is_known_to_be_down_is_not_normal(site):
    site.add(1)
    with site.monitor() as monitor:
        drain(monitor)
        assert monitor.snapshot().state == "normal"
        site.log.unlink()
        assert monitor.snapshot().state == "stale"


def test_a_backlog_is_not_taken_for_the_present(site, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.twin.files.export._MOST_ROWS_AT_ONCE", 1)
    site.add(1, 5)
    with site.monitor(silence=1000) as monitor:
        monitor.poll()
        assert monitor.snapshot().state == "stale"


def test_a_change_is_an_alarm_whatever_the_batches_and_restarts(site, unseen):
    readings = unseen.sensors[:900].copy()
    readings[200:400, 3] += 0.3 * readings[:, 3].std()
    for part in np.array_split(readings, 9):
        site.write(part)
        with site.monitor(threshold=None) as monitor:
            drain(monitor)
            alarms, history = of_kind(monitor, "changed"), monitor.history(900)
    whole = site.twin.assess(readings)
    np.testing.assert_allclose([row["chart"] for row in history], whole.change_statistic, atol=1e-3)
    assert 200 <= int(alarms[0].start.text) == whole.changed.argmax() < 400
    assert alarms[0].worst == pytest.approx(whole.change_statistic.max(), 1e-3)
    assert alarms[0].place == site.twin.channel_labels()[3]


def test_the_history_is_bounded(site, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.twin.live.history.ROWS_KEPT", 30)
    with site.monitor() as monitor:
        for start in range(0, 100, 20):
            site.write(site.sensors[start : start + 20])
            drain(monitor)
        history = monitor.history(1000)
    assert [row["number"] for row in history] == list(range(71, 101))
    np.testing.assert_array_equal([row["readings"] for row in history], site.sensors[70:100])


def test_a_kill_between_the_database_and_the_results(site, tmp_path, monkeypatch):
    output = tmp_path / "out.csv"
    site.add(1, 5, 1)
    with monkeypatch.context() as patched:
        patched.setattr("qiskit_qtwin.io.tables.results_file.ResultsFile.write", None)
        with pytest.raises(TypeError):
            Monitor(site.twin, site.log, output, threshold=0.004).poll()
    site.add(1)
    with Monitor(site.twin, site.log, output, threshold=0.004) as monitor:
        drain(monitor)
        assert len(of_kind(monitor)) == 1
    assert pd.read_csv(output).time.tolist() == [0, 1, 2, 3]


def test_another_programs_database_is_left_alone(site):
    other = sqlite3.connect(site.state)
    other.execute("CREATE TABLE theirs (x)")
    other.close()
    before = site.state.read_bytes()
    with pytest.raises(ValueError, match="is not the state of a watch"):
        site.monitor()
    assert site.state.read_bytes() == before
