"""The times that loggers write, and how old they make a reading."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from qiskit_qtwin.twin.live.alarming.alarms import Moment
from qiskit_qtwin.twin.live.alarming.freshness import Freshness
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


def test_a_date_with_no_year_is_the_latest_such():
    read = TimeReader("UTC").read_all(["Dec 31 13:05:06", "Mar  4 13:05:06"], [NOW] * 2)
    assert [NOW - time.timestamp for time in read] == [63 * 86_400, 0]


def test_a_spreadsheets_day_numbers_are_told_from_seconds():
    def timestamps(*texts):
        return [time.timestamp for time in TimeReader("UTC").read_all(texts, [NOW] * len(texts))]

    assert timestamps("46450.5", "", "46450.54521") == [NOW - 3906, None, NOW]
    assert timestamps("46450,5452083333") == [NOW]
    for seconds in (["46450.5", "46450.6"], ["46450.545210", "46450.645216"], ["59000.54521"]):
        assert timestamps(*seconds) == [None] * len(seconds)


@pytest.mark.parametrize("is_live", [True, False])
def test_the_hour_that_comes_twice_in_autumn(is_live):
    start = datetime(2026, 10, 24, 23, 50, tzinfo=UTC).timestamp()
    moments = [start + 1200 * step for step in range(9)]
    clocks = [datetime.fromtimestamp(each, ZoneInfo("Europe/Berlin")) for each in moments]
    texts = [f"{clock:%Y-%m-%d %H:%M}" for clock in clocks]
    if is_live:  # With a restart before each reading.
        pairs = zip(texts, moments, strict=True)
        read = [TimeReader("Europe/Berlin").read_all([text], [at + 1])[0] for text, at in pairs]
    else:
        read = TimeReader("Europe/Berlin").read_all(texts, [NOW] * 9)
    assert [time.timestamp for time in read] == moments
    assert [time.utc_offset for time in read] == [7200] * 4 + [3600] * 5


def test_an_alarm_spells_out_a_unix_time_but_not_a_record_number():
    row = {"timestamp": NOW, "utc_offset": 3600, "line": 2}
    assert Moment.of(row | {"time": f"{NOW}", "elapsed": None}).text == "2027-03-04 14:05:06"
    assert Moment.of(row | {"time": "17", "elapsed": 17.0}).text == "17"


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
    assert paced([0, 365 * 86_400]).usual_silence == 3 * 3600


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
