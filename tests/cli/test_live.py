"""``watch`` and ``alarms`` as an operator uses them."""

import gzip
import os
from pathlib import Path

import pandas as pd
import pytest

from qiskit_qtwin.twin.live.file_names import default_output, default_state

WATCH = "twin watch m.qtwin log.csv --once --threshold 4mm --threshold ux_*=1km"


@pytest.fixture
def lines(qtwin, twin, unseen):
    """A header, a calm reading and an alarming one."""
    twin.save("m.qtwin")
    order = abs(unseen.fields).max(axis=1).argsort()
    text = unseen.tables()[0].iloc[order[[500, -30]]].to_csv(index=False)
    return text.splitlines(keepends=True)


def test_alarms_are_printed_listed_and_acknowledged(qtwin, lines):
    header, calm, alarming = lines
    Path("log.csv").write_text(header + alarming + calm + alarming)
    printed = qtwin(WATCH)
    assert "Alarm 1 (threshold, ended at" in printed
    assert "(line 4), which is past the threshold of 0.004 m." in printed
    assert "Alarm 2 (threshold, open)" in qtwin(WATCH)
    assert "no alarm '7'" in qtwin("twin alarms log.results.csv --acknowledge 1,7", status=1)
    assert "1 of 2 alarms are unack" in qtwin("twin alarms log.results.csv --acknowledge 2")
    assert "0 of 2 alarms" in qtwin("twin alarms log.results.csv.state --acknowledge all")
    assert "0 of 2 alarms" in qtwin("twin alarms log.csv")
    assert "is not the state of a watch" in qtwin("twin alarms m.qtwin", status=1)
    assert "no state file" in qtwin("twin alarms absent", status=1)


def test_a_packed_log_is_finished_and_a_lost_one_is_an_alarm(qtwin, lines):
    header, calm, alarming = lines
    Path("log.csv").write_text(header + calm)
    qtwin(WATCH)
    Path("log.csv.1.gz").write_bytes(gzip.compress((header + calm + alarming).encode()))
    Path("log.csv").write_text(header + alarming * 2)
    assert "(gap" not in qtwin(WATCH)
    Path("log.csv").write_text(header + calm * 3)
    Path("log.csv.1.gz").unlink()
    assert "Any after line 3 were not read" in qtwin(WATCH)
    assert pd.read_csv("log.results.csv").line.tolist() == [2, 3, 2, 3, 2, 3, 4]


def test_a_link_to_the_current_log_and_a_moved_folder_lose_and_repeat_nothing(qtwin, lines):
    header, calm, alarming = lines
    Path("a").mkdir()
    Path("a/monday.csv").write_text(header + calm)
    Path("a/log.csv").symlink_to("monday.csv")
    qtwin(WATCH.replace("log.csv", "a/log.csv"))
    Path("a/monday.csv").write_text(header + calm + alarming)
    Path("a/tuesday.csv").write_text(header + alarming + calm)
    Path("a/log.csv").unlink()
    Path("a/log.csv").symlink_to("tuesday.csv")
    qtwin(WATCH.replace("log.csv", "a/log.csv"))
    Path("a").rename("b")
    Path("b/tuesday.csv").write_text(header + alarming + calm * 2)
    qtwin(WATCH.replace("log.csv", "b/log.csv"))
    assert pd.read_csv("b/log.results.csv").line.tolist() == [2, 3, 2, 3, 4]
    assert "1 of 1 alarms" in qtwin("twin alarms b/log.csv")


@pytest.mark.parametrize("start", ["mqtt://", "mqtt:/", "mqtts//"])
@pytest.mark.parametrize("command", ["alarms", "watch m.qtwin --once"])
def test_a_password_in_an_address_is_not_printed(qtwin, command, start):
    printed = qtwin(f"twin {command} {start}pier:s3cret@127.0.0.1/bridge", status=1)
    assert "must not hold credentials" in printed
    assert "s3cret" not in printed


def test_the_state_of_version_0_2_is_replaced_once_its_results_are_moved(qtwin, lines):
    Path("log.csv").write_text("".join(lines))
    Path("log.results.csv").write_text("line\n2\n")
    Path("log.results.csv.state").write_text('{"log": "log.csv", "position": {}}')
    assert "move it away" in qtwin(WATCH, status=1)
    Path("log.results.csv").rename("old.csv")
    qtwin(WATCH)
    assert len(pd.read_csv("log.results.csv")) == 2


def test_serve_prints_no_address_for_a_model_that_cannot_give_the_coverage(qtwin, lines):
    assert "held-out" in qtwin("twin serve m.qtwin log.csv --port 0 --coverage 0.99999", status=1)
    assert os.listdir() == ["m.qtwin"]


def test_the_state_goes_beside_the_log_unless_that_is_read_only(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    assert default_state(str(tmp_path / "log.csv")) == tmp_path / "log.csv.state"
    assert default_output("mqtt://pier/a/#") == Path("pier-a.results.csv")
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert default_state(str(tmp_path / "log.csv")).parent.name == "qiskit-qtwin"
