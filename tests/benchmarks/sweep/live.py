"""The alarms of a live feed. Its rates and delays are in ``tests.benchmarks.live``."""

from contextlib import closing
from pathlib import Path

from qiskit_qtwin.twin.live.alarming.alarm_log import AlarmLog
from qiskit_qtwin.twin.live.alarming.alarms import Alarm, Moment
from qiskit_qtwin.twin.live.database import Database
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.commands import qtwin


@case("`qtwin twin alarms`, alarms", 1, 1000, 100_000)
def _(count):
    now = Moment(1.8e9)
    with closing(Database(Path("log.state"))) as database:
        alarms = [Alarm(id=n + 1, kind="silent", start=now, end=now) for n in range(count)]
        AlarmLog(database).save(alarms)
    return lambda: qtwin("twin alarms log.state")
