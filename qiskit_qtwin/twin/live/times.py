"""Reading the times that loggers write."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

# A number in this range of years, 2001 to 2096, is a Unix time: in seconds, or in a smaller unit.
_UNIX_SECONDS = (1e9, 4e9)
_TICKS_A_SECOND = (1, 1e3, 1e6, 1e9)
_DAY = 86_400
_TWO_DAYS = 2 * _DAY
# A spreadsheet counts days from here. Five decimals of one tell its seconds apart.
_DAY_ZERO = datetime(1899, 12, 30)
_DAY_NUMBER = re.compile(r"[45]\d{4}(?:[.,](?P<decimals>\d+))?")
_DECIMALS_OF_SECONDS = 5
# A reading may come this late, or this far out of order, without clocks having been put back.
_LATE_SECONDS = 600
_COMPACT = re.compile(r"(20\d{6})[ _T-]?(\d{6}(?:\.\d+)?)")
_CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r" ?(?P<noon>[AP]M)? ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)?"
)
_DATE = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[-./])(?P<middle>\d{1,2})(?P=mark)(?P<last>\d{1,4})"
    rf"(?:[ T_,-]+{_CLOCK})?",
    re.IGNORECASE,
)
_DURATION = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?")
_NAMED_MONTH = re.compile(r"(?=.*\d\d:\d\d).*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)", re.I)


@dataclass(frozen=True, slots=True)
class LogTime:
    """What a time cell says.

    Attributes:
        timestamp: Unix seconds, if it holds a date.
        has_zone: Whether the time zone of that is known, and not taken to be this machine's.
        utc_offset: The seconds that its clock is ahead of UTC; None for a Unix time.
        elapsed: Its value if it is a plain number; or the seconds of a time without a date.
        repeated_after: If clocks were put back and showed it twice, the seconds between; else 0.
    """

    timestamp: float | None = None
    has_zone: bool = False
    utc_offset: int | None = None
    elapsed: float | None = None
    repeated_after: int = 0


def _number(value: float) -> LogTime:
    for ticks in _TICKS_A_SECOND:
        if _UNIX_SECONDS[0] <= value / ticks < _UNIX_SECONDS[1]:
            return LogTime(value / ticks, has_zone=True)
    return LogTime(elapsed=value if math.isfinite(value) else None)


def _shows_day_numbers(text: str, received: float) -> bool | None:
    """Return whether a cell is a spreadsheet's day number; None if it may also count seconds."""
    if not (found := _DAY_NUMBER.fullmatch(text)):
        return False
    seconds = float(text.replace(",", ".")) * _DAY
    decimals = len(found["decimals"] or "")
    is_whole_second = abs(seconds - round(seconds)) <= _DAY / 10 ** min(decimals, 9) / 2 + 1e-5
    latest = received + _TWO_DAYS - _DAY_ZERO.replace(tzinfo=UTC).timestamp()
    if not is_whole_second or seconds > latest:
        return False
    return decimals >= _DECIMALS_OF_SECONDS or None


def is_date(text: str) -> bool:
    """Return whether a cell is a Unix time, or holds a time of day; no measurement is either."""
    try:
        return _number(float(text)).timestamp is not None
    except ValueError:
        return bool(_DURATION.search(text))


def _dated(year: str, month: str, day: str, found: re.Match[str]) -> datetime | None:
    """Return the time of a match of ``_DATE`` on this day; None if there is no such day."""
    hour = int(found["hour"] or 0)
    if found["noon"]:
        hour = hour % 12 + (12 if found["noon"].upper() == "PM" else 0)
    zone = (found["zone"] or "").upper()
    if zone:
        zone = zone.removeprefix("UTC").removeprefix("GMT") or "Z"
    century = "20" if len(year) == 2 else ""
    clock = f"{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}"
    try:
        return datetime.fromisoformat(
            f"{century}{year}-{month:0>2}-{day:0>2}T{clock}.{found['fraction'] or 0}{zone}"
        )
    except ValueError:
        return None


class TimeReader:
    """Reads a log's time cells, in order.

    Args:
        zone: The IANA name of the zone of times that state none; by default this machine's.
        form: A ``strptime`` format, for dates that cannot be told otherwise.

    Attributes:
        notes: Sentences on times that are in doubt, for the caller to take away.

    Raises:
        ValueError: If there is no such zone.
    """

    def __init__(self, zone: str | None = None, form: str | None = None) -> None:
        try:
            self._zone = ZoneInfo(zone) if zone else None
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise ValueError(
                f"Expected a time zone such as UTC or Europe/Berlin, got {zone!r}."
            ) from error
        self._form = form
        self._is_day_first: bool | None = None
        self._has_day_numbers: bool | None = None
        self._latest = -math.inf
        self._has_doubted = False
        self.notes: list[str] = []

    def read_all(self, texts: list[str], received: list[float]) -> list[LogTime]:
        """Return what each cell says, given the Unix time by which each had been written."""
        if not texts:
            return []
        if self._is_day_first is None:
            self.read(texts[-1], received[-1])  # A later day may show which is the month.
        if self._has_day_numbers is not False:
            signs = {_shows_day_numbers(text, received[-1]) for text in texts if text}
            if signs - {None}:
                self._has_day_numbers = False not in signs
        times = [self.read(text, by) for text, by in zip(texts, received, strict=True)]
        earlier = [self._in_its_hour(time) for time in times[:-1]]
        return [*earlier, self._in_its_hour(times[-1], received[-1])]

    def read(self, text: str, received: float) -> LogTime:
        """Return what a cell says, given the Unix time by which it had been written."""
        if not text:
            return LogTime()
        try:
            if self._form:
                return self._located(datetime.strptime(text, self._form))
            return self._recognised(text, received)
        except (ValueError, OverflowError, OSError):
            self._doubt(f"The time {text!r} is not understood, so the time of arrival is used.")
            return LogTime()

    def _in_its_hour(self, time: LogTime, received: float = math.inf) -> LogTime:
        """Place a time of the hour that comes twice in autumn, by the times before it."""
        if time.timestamp is None:
            return time
        if time.repeated_after and time.utc_offset is not None:
            again = time.timestamp + time.repeated_after
            is_prompt = abs(received - again) < _LATE_SECONDS
            if is_prompt or time.timestamp + _LATE_SECONDS < self._latest <= again:
                offset = time.utc_offset - time.repeated_after
                self._latest = again
                return replace(time, timestamp=again, utc_offset=offset)
        self._latest = time.timestamp
        return time

    def _recognised(self, text: str, received: float) -> LogTime:
        if self._has_day_numbers and _DAY_NUMBER.fullmatch(text):
            days = float(text.replace(",", "."))
            return self._located(_DAY_ZERO + timedelta(seconds=round(days * _DAY)))
        if compact := _COMPACT.fullmatch(text):
            return self._located(datetime.fromisoformat("T".join(compact.groups())))
        if ":" not in text:
            with suppress(ValueError):
                return _number(float(text))
        with suppress(ValueError):
            return self._located(datetime.fromisoformat(text))
        if date := _DATE.fullmatch(text):
            return self._in_its_order(date, received)
        if duration := _DURATION.fullmatch(text):
            hours, minutes, seconds = map(float, duration.groups("0"))
            return LogTime(elapsed=3600 * hours + 60 * minutes + seconds)
        if _NAMED_MONTH.match(text):
            moment = pd.Timestamp(text).to_pydatetime(warn=False)
            if moment.year == 1:  # As syslog does, it states no year.
                latest = datetime.fromtimestamp(received + _TWO_DAYS)
                is_last_year = (moment.month, moment.day) > (latest.month, latest.day)
                moment = moment.replace(year=latest.year - is_last_year)
            return self._located(moment)
        raise ValueError(text)

    def _located(self, moment: datetime | None) -> LogTime:
        if moment is None:
            raise ValueError("There is no such day.")
        if moment.tzinfo is None and self._zone:
            moment = moment.replace(tzinfo=self._zone)
        timestamp = moment.timestamp()
        offset = round(moment.replace(tzinfo=UTC).timestamp() - timestamp)
        return LogTime(
            timestamp,
            has_zone=moment.tzinfo is not None,
            utc_offset=offset,
            repeated_after=max(round(moment.replace(fold=1).timestamp() - timestamp), 0),
        )

    def _in_its_order(self, date: re.Match[str], received: float) -> LogTime:
        first, middle, last = date.group("first", "middle", "last")
        if len(first) == 4:
            return self._located(_dated(first, middle, last, date))
        day_first = _dated(last, middle, first, date)
        if date["mark"] == ".":  # Nobody writes the month first with dots.
            return self._located(day_first)
        month_first = _dated(last, first, middle, date)
        if (day_first is None) != (month_first is None):
            self._is_day_first = month_first is None
        if self._is_day_first is not None or day_first == month_first:
            return self._located(day_first if self._is_day_first else month_first)
        # A logger writes today's date, and never a future one.
        readings = [self._located(day_first), self._located(month_first)]
        ages = [received - (reading.timestamp or 0) for reading in readings]
        possible = [age if age > -_TWO_DAYS else math.inf for age in ages]
        is_day_first = possible[0] <= possible[1]
        if min(possible) < _TWO_DAYS or max(possible) == math.inf:
            self._is_day_first = is_day_first
        else:
            order = "day" if is_day_first else "month"
            self._doubt(f"{date[0]!r} may have its day or its month first; the {order} is taken.")
        return readings[0 if is_day_first else 1]

    def _doubt(self, note: str) -> None:
        if not self._has_doubted:
            self.notes.append(f"{note} State the form with --time-format, as '%d/%m/%Y %H:%M'.")
        self._has_doubted = True
