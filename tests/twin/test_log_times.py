"""The times that loggers write, and how old they make a reading."""

from datetime import UTC, datetime

import pytest

from qiskit_qtwin.twin.live.freshness import Freshness
from qiskit_qtwin.twin.live.times import LogTime, TimeReader

NOW = datetime(2027, 3, 4, 13, 5, 6, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-04 14:05:06",
        "2027-03-04T13:05:06.000Z",
        "2027-03-04 08:05:06-05:00",
        "2027-03-04 13:05:06 UTC",
        "2027/3/4 14:05:06",
        "04.03.2027 14:05:06,0",
        "04/03/2027 14:05:06",
        "03/04/27 02:05:06 PM",
        "04-Mar-2027 14:05:06",
        "20270304140506",
        "20270304_140506",
        f"{NOW}",
        f"{NOW * 1e3:.0f}",
        f"{NOW * 1e9:.0f}",
    ],
)
def test_one_moment_in_many_spellings(text):
    reader = TimeReader("Europe/Berlin")
    assert reader.read(text, NOW).timestamp == pytest.approx(NOW, abs=1e-3, rel=0)
    assert not reader.notes


def test_times_without_a_date():
    read = TimeReader().read_all(["12.5", "01:02:03.5", "20270", ""], [NOW] * 4)
    assert read == [
        LogTime(elapsed=12.5),
        LogTime(elapsed=3723.5),
        LogTime(elapsed=20270),
        LogTime(),
    ]


def test_day_or_month_first_is_settled_or_said():
    january = datetime(2026, 1, 2, tzinfo=UTC).timestamp()
    reader = TimeReader("UTC")
    assert reader.read_all(["01/02/2026", "01/13/2026"], [NOW] * 2)[0].timestamp == january
    assert not reader.notes
    reader = TimeReader("UTC")
    reader.read("01/02/2026", NOW)
    assert "--time-format" in reader.notes[0]
    assert TimeReader("UTC", "%m/%d/%Y").read("01/02/2026", NOW).timestamp == january


def paced(arrivals, lag=0, has_zone=False):
    freshness = Freshness()
    for arrival in arrivals:
        written = LogTime() if lag is None else LogTime(NOW + arrival - lag, has_zone)
        freshness = freshness.after([written], NOW + arrival, is_live=True)
    return freshness


def test_the_usual_silence_follows_the_feed_but_not_its_outages():
    assert paced(range(0, 6000, 600)).usual_silence == 1800
    assert paced(range(0, 6000, 600), lag=None).usual_silence == 1800
    assert paced([*range(30), 86_400, 86_401]).usual_silence == 10


@pytest.mark.parametrize(
    ("lag", "has_zone", "age"),
    [(60, True, 0), (7200, False, 0), (-7200, False, 0), (7200, True, 7200), (1e6, False, 1e6)],
)
def test_a_wrong_clock_is_told_from_late_readings(lag, has_zone, age):
    freshness = paced([0], lag, has_zone)
    assert NOW - freshness.as_of == age
    assert freshness.is_backdated(NOW + 1, allowed_age=10) == bool(age)
    after_a_restart = freshness.after([LogTime(NOW + 5 - lag, has_zone)], NOW + 5, is_live=False)
    assert NOW + 5 - after_a_restart.as_of == age
