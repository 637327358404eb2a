"""``predict`` and ``watch``: units, fault codes, and outputs that destroy nothing."""

import copy
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.io.fe_results import Mesh
from qiskit_qtwin.io.tables import read_table
from qiskit_qtwin.twin import Monitor, QMLPRegressor
from qiskit_qtwin.twin.files.channel_reader import ChannelReader

READINGS = np.array([[0.5, 20.0], [-1.0, 25.0], [0.25, 15.0]])
LOG = "a,b\n0.5,20\n-1,25\n0.25,15\n"
WATCH = "twin watch m.qtwin log.csv -o out.csv --outputs * --once"


def fitted(scale=1.0, preset="mlp"):
    x = pd.DataFrame(np.random.default_rng(0).normal([0, 20], [1, 5], (300, 2)), columns=["a", "b"])
    y = pd.DataFrame({"u": x.a + x.b / 5, "v": x.a - x.b / 5}) * scale
    return QMLPRegressor(preset, max_epochs=2, random_state=0).fit(x, y)


@pytest.fixture(scope="module")
def small_twin():
    twin = fitted()
    twin.units_ = {"a": "mrad", "b": "°C", "u": "mm", "v": "mm"}
    return twin


@pytest.fixture
def expected(qtwin, small_twin):
    small_twin.save("m.qtwin")
    Path("log.csv").write_text(LOG)
    return small_twin.predict(READINGS)


def written(name="out.csv"):
    return pd.read_csv(name)[["u", "v"]].to_numpy()


@pytest.mark.parametrize(
    ("log", "options"),
    [
        ("a,b\nrad,deg F\n0.0005,68\n-0.001,77\n0.00025,59\n", ""),
        ("B [K],A [µrad]\r293.15,500\r298.15,-1000\r288.15,250", ""),
        ("a,b\nmrad,C\n1.5,30\n0,35\n1.25,25\n", "--baseline zero.csv"),
        ("0.1 20 0.5\n0.2 25 -1\n0.3 15 0.25\n", "--inputs 3,2"),
    ],
)
def test_predict_and_watch_read_alike(qtwin, expected, log, options):
    Path("log.csv").write_bytes(log.encode())
    Path("zero.csv").write_text("b,a\n°F,rad\n50,0.001\n50,NAN\n")
    qtwin(f"twin predict m.qtwin log.csv -o all.csv {options}")
    qtwin(f"{WATCH} {options}")
    np.testing.assert_allclose(written("all.csv"), expected, rtol=1e-6)
    np.testing.assert_allclose(written(), expected, rtol=1e-6)


def test_units_that_do_not_fit_are_refused(qtwin, expected):
    Path("log.csv").write_text("a,b\nmm,°C\n1,2\n")
    assert "from 'mm' to 'mrad'" in qtwin("twin predict m.qtwin log.csv -o o.csv", status=1)
    assert "from 'mm' to 'mrad'" in qtwin(WATCH, status=1)
    Path("log.csv").write_text("a,b\nrad,°C\n1,2\n")
    Path("zero.csv").write_text("a,b\n1,2\n")
    line = "twin predict m.qtwin log.csv -o o.csv --baseline zero.csv"
    assert "zero.csv states no unit for 'a'" in qtwin(line, status=1)
    assert not Path("o.csv").exists()


def test_the_users_fault_codes(qtwin, expected):
    Path("log.csv").write_text(LOG + "-9999,20\n")
    assert "a is missing in 1 of 4" in qtwin(
        "twin predict m.qtwin log.csv -o o.csv --fault-codes -9999,999"
    )
    assert "line 5: degraded, dead a" in qtwin(f"{WATCH} --fault-codes -9999")


@pytest.mark.parametrize(
    "line",
    [
        "predict m.qtwin log.csv -o zero.csv --baseline zero.csv",
        "predict m.qtwin log.csv -o zero.csv --intervals zero.csv",
        "watch m.qtwin log.csv -o zero.csv --baseline zero.csv --once",
        "serve m.qtwin log.csv -o zero.csv --baseline zero.csv",
    ],
)
def test_no_input_is_overwritten(qtwin, expected, line):
    Path("zero.csv").write_text(LOG)
    assert "name" in qtwin(f"twin {line}", status=1)
    assert Path("zero.csv").read_text() == LOG


def test_watching_once_needs_a_log(qtwin, expected):
    assert "no log absent.csv" in qtwin("twin watch m.qtwin absent.csv --once", status=1)


def test_predict_leaves_a_running_watch_its_file(qtwin, expected, small_twin):
    with Monitor(small_twin, "log.csv", "out.csv"):
        assert "Another process" in qtwin("twin predict m.qtwin log.csv -o out.csv", status=1)


@pytest.mark.parametrize(
    "change",
    [lambda ours: b"precious\n" * 500, lambda ours: ours + b"my remark", lambda ours: ours.upper()],
)
def test_a_leftover_state_cuts_no_other_file(qtwin, expected, change):
    qtwin(WATCH)
    Path("out.csv").write_bytes(theirs := change(Path("out.csv").read_bytes()))
    assert "is not the file that out.csv.state describes" in qtwin(WATCH, status=1)
    assert Path("out.csv").read_bytes() == theirs


def test_half_a_batch_and_half_a_line_are_redone(qtwin, expected):
    Path("log.csv").write_text(LOG[:-2])
    assert "unfinished at line 4" in qtwin(WATCH)
    Path("log.csv").write_text(LOG)
    qtwin(WATCH)
    Path("out.csv").write_bytes(Path("out.csv").read_bytes()[:-20])
    qtwin(WATCH)
    np.testing.assert_allclose(written(), expected, rtol=1e-6)


def test_a_refit_appends_no_rows_in_other_units(qtwin, expected, small_twin):
    qtwin(WATCH)
    in_metres = copy.copy(small_twin)
    in_metres.units_ = small_twin.units_ | {"u": "m"}
    in_metres.save("m.qtwin")
    assert "other outputs or units" in qtwin(WATCH, status=1)
    Path("out.csv").unlink()
    Path("out.csv.state").unlink()
    fitted().save("m.qtwin")
    qtwin(WATCH)
    qtwin(WATCH)
    fitted(scale=1e-3).save("m.qtwin")
    assert "from another model" in qtwin(WATCH, status=1)


def test_a_monitor_waits_for_the_first_row(expected, small_twin):
    monitor = Monitor(small_twin, "live.dat")
    header = '"TOA5","Pier"\n"TIMESTAMP","a","b"\n"TS","mrad","C"\n"","Smp","Smp"\n'
    for end in range(0, len(header) + 1, 7):
        Path("live.dat").write_text(header[:end])
        assert monitor.poll() is None
    Path("live.dat").write_text(header + '"2026-03-01 10:00:00",0.5,20\n')
    assert monitor.poll().readings.tolist() == [[0.5, 20]]


def test_the_memory_of_predict_does_not_grow_with_the_rows(qtwin, expected, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.io.tables.files._BYTES_AT_ONCE", 8000)
    peaks = []
    for repeats in (1000, 1000, 10_000):
        Path("log.csv").write_text(LOG + LOG[4:] * repeats)
        tracemalloc.start()
        qtwin("twin predict m.qtwin log.csv -o out.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    np.testing.assert_allclose(np.load("out.npy"), np.tile(expected, (10_001, 1)), rtol=1e-6)


def test_the_budget_is_checked_for_the_whole_file(qtwin, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.twin.files.export._MOST_ROWS_AT_ONCE", 1)
    # It must not get as far as writing.
    monkeypatch.setattr("qiskit_qtwin.twin.files.export.table_writer", None)
    fitted(preset="quantum_classical").save("m.qtwin")
    np.save("x.npy", np.tile(READINGS, (20, 1)))
    line = "twin predict m.qtwin x.npy -o out.npy --backend fake_manila --shots 100 --budget 20"
    assert "budget is 20 s" in qtwin(line, status=1)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("lines", "inputs", "misread"),
    [
        (["a;b", "1.234;20", "0,5;21"], [], True),
        (["a;b", "1.234;20", "0.5;21"], [], False),
        (["a,b", "OFF,20", "0.5,21"], [], False),
        (["a,b", ",20", "0.5,21"], [], False),
        (["Time,a,b", "0,OFF,20", "1,0.5,21"], ["2-"], False),
        (["t,x,y", "0,OFF,20", "1,0.5,21"], ["*"], True),
        (["0,,20", "1,0.5,21"], ["2", "3"], False),
    ],
)
def test_a_young_log_is_read_as_the_whole_one_or_says_so(
    qtwin, small_twin, lines, inputs, misread, restarts
):
    def monitor():
        return Monitor(small_twin, "log.csv", "out.csv", inputs=inputs)

    live, batches = monitor(), []
    for line in lines:
        with open("log.csv", "a") as log:
            log.write(f"{line}\n")
        if restarts:
            live.close()
            live = monitor()
        batches += iter(live.poll, None)
    live.close()
    readings = np.concatenate([batch.readings for batch in batches])
    whole = ChannelReader(small_twin, inputs=inputs).read(read_table("log.csv"))
    notes = "".join(note for batch in batches for note in batch.notes)
    assert ("line 2 was misread" in notes) == misread
    np.testing.assert_array_equal(readings[int(misread) :], whole[int(misread) :])


def test_watch_gives_the_date_with_the_time(qtwin, expected):
    Path("log.csv").write_text("Date,Time,a,b\n20.01.2027,10:00,0.5,20\n")
    qtwin(WATCH)
    assert pd.read_csv("out.csv").time.tolist() == ["20.01.2027 10:00"]


def test_every_field_that_is_asked_for_is_fitted(qtwin):
    Path("x.csv").write_text("a\n1\n2\n3\n")
    Path("y.csv").write_text("Step,Node,UX,SX\n1,7,1,5\n2,7,2,6\n3,7,3,7\n")
    line = "twin fit x.csv y.csv --field displacement --field stress --preset mlp --epochs 1 -o m"
    assert "2 outputs (UX_7, SX_7)" in qtwin(line)


def test_a_series_takes_little_memory_for_each_step(qtwin, small_twin, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.twin.files.export._MOST_ROWS_AT_ONCE", 16)
    twin = copy.copy(small_twin)
    twin.mesh_ = Mesh(np.eye(3)[:2], {})
    twin.save("m.qtwin")
    peaks = []
    for repeats in (0, 10, 110):
        Path("log.csv").write_text(LOG + LOG[4:] * repeats)
        tracemalloc.start()
        qtwin("twin predict m.qtwin log.csv -o out.pvd")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 300 * 500
    assert Path("out.pvd").read_text().count("<DataSet") == 333


def test_inputs_may_rename_some_channels(qtwin, expected):
    Path("log.csv").write_text("b,c\n20,0.5\n")
    qtwin("twin predict m.qtwin log.csv -o out.csv --inputs c,b")
    np.testing.assert_allclose(written(), expected[:1])
    assert "lacks" in qtwin("twin predict m.qtwin log.csv -o out.csv --inputs b,c", status=1)


@pytest.mark.parametrize(("log", "inputs"), [("0 20 0.5", "3,2"), ("0 7 0.5 20", "3-4")])
def test_inputs_by_number_are_taken_in_their_order(qtwin, expected, small_twin, log, inputs):
    twin = copy.copy(small_twin)
    twin.feature_names_in_ = np.array(["column 2", "column 3"], object)
    twin.save("m.qtwin")
    Path("log.csv").write_text(log)
    qtwin(f"twin predict m.qtwin log.csv -o out.csv --inputs {inputs}")
    np.testing.assert_allclose(written(), expected[:1])


def test_a_twin_of_few_cases_among_its_results(qtwin):
    Path("results").mkdir()
    Path("x.csv").write_text("a\n1\n2\n3\n")
    for case in (1, 2, 3):
        Path(f"results/{case}.txt").write_text(f"Node Number,UX\n7,{case}\n")
    for _ in range(2):
        qtwin("twin fit x.csv results --preset mlp --epochs 1 -o results/m.qtwin")
    assert "also an input" in qtwin("twin fit x.csv results -o results/1.txt", status=1)
    line = "twin predict results/m.qtwin x.csv -o out.csv --intervals widths.csv"
    assert "held-out cases" in qtwin(line, status=1)
