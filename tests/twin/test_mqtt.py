"""Against a real Mosquitto: no reading that it accepted is lost, or recorded twice."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.cli import main
from qiskit_qtwin.twin import Monitor
from qiskit_qtwin.twin.live.mqtt.inbox import Inbox
from tests.mosquitto import DURABLE, PROGRAM, Broker, Device, wait_for

pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs Mosquitto")
PASSWORD = "s3cret-phrase"


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker") as started:
        yield started


@pytest.fixture
def message(twin, unseen):
    def make(number, *, timed=True):
        fields = dict(zip(twin.channel_labels(), unseen.sensors[number % 2000], strict=True))
        return json.dumps(fields | ({"time": number} if timed else {}))

    return make


def collect(monitor, count):
    """Return the updates up to this many rows."""
    updates, deadline = [], time.monotonic() + 120

    def going():
        assert time.monotonic() < deadline
        return sum(len(update.rows) for update in updates) < count

    for update in monitor.follow(going):
        updates.append(update)
    return updates


def rows_of(updates):
    return [row for update in updates for row in update.rows]


def test_killing_the_broker_and_the_twin_in_turn(twin, unseen, broker, message, tmp_path):
    twin.save(model := tmp_path / "m.qtwin")
    output, address = tmp_path / "out.csv", broker.address("bridge")
    Monitor(twin, address, output, outputs=["uz_100"]).close()
    command = [sys.executable, "-c", "from qiskit_qtwin.cli import main; main()", "twin", "watch"]
    command += [model, address, "-o", output, "--outputs", "uz_100"]

    def send(start, stop):
        with Device(broker) as device:
            device.send("bridge", map(message, range(start, stop)))

    def wait_for_rows(count):
        wait_for(lambda: output.exists() and output.read_bytes().count(b"\n") > count)

    send(0, 300)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watch:
        try:
            wait_for_rows(1)
            broker.kill()
            broker.start()
            send(300, 600)
            wait_for_rows(301)
            with Device(broker) as device:
                sent = [device.client.publish("bridge", message(n), 1) for n in range(600, 900)]
                wait_for(sent[100].is_published)
                watch.kill()
                wait_for(sent[-1].is_published)
        finally:
            watch.kill()
    send(900, 1000)
    broker.kill()
    broker.start()
    Monitor(twin, address, output, outputs=["uz_100"]).finish()
    results = pd.read_csv(output)
    assert sorted(results.time) == list(range(1000))
    expected = twin.predict(unseen.sensors[results.time])[:, twin.output_names_.index("uz_100")]
    np.testing.assert_allclose(results.uz_100, expected, rtol=1e-5)


@pytest.mark.parametrize("is_saved", [True, False])
def test_a_stop_between_delivery_and_acknowledgement(
    twin, broker, message, tmp_path, monkeypatch, is_saved
):
    """The readings are all alike and have no time, so only their packet ids tell them apart."""
    address, state, add = broker.address("bridge"), tmp_path / "state", Inbox.add

    def add_and_stop(inbox, *arguments):
        if is_saved:
            add(inbox, *arguments)
        raise KeyboardInterrupt

    with Monitor(twin, address, state=state) as monitor, Device(broker) as device:
        device.send("bridge", [message(0, timed=False)] * 50)
        with monkeypatch.context() as patched:
            patched.setattr(Inbox, "add", add_and_stop)
            with pytest.raises(KeyboardInterrupt):
                collect(monitor, 50)
    assert len(rows_of(Monitor(twin, address, state=state).finish())) == 50


def test_a_broker_that_goes_back_to_an_old_save(twin, broker, message, tmp_path):
    address, state = broker.address("bridge"), tmp_path / "state"
    Monitor(twin, address, state=state).close()
    with Device(broker) as device:
        device.send("bridge", [message(n, timed=False) for n in range(60)])
    broker.kill()
    old_save = (saved := broker.folder / "mosquitto.db").read_bytes()
    broker.start()
    assert len(rows_of(Monitor(twin, address, state=state).finish())) == 60
    broker.kill()
    saved.write_bytes(old_save)
    broker.start()
    assert Monitor(twin, address, state=state).finish() == []


def test_repeats_retained_messages_and_rubbish(twin, broker, message, tmp_path):
    with Device(broker) as device:
        device.send("bridge", [message(99)], retain=True)
        monitor = Monitor(twin, broker.address("bridge"), state=tmp_path / "state")
        huge = message(3).replace('"S1_x": ', '"S1_x": 1e200, "was": ')
        in_metres = message(4).replace('"S1_x"', '"S1_x (m)"')
        rubbish = [message(2)[:-9], b"\xff\0\1", "[" * 10**5, huge, in_metres]
        device.send("bridge", [message(0), message(1), message(0), *rubbish, message(5)])
        batches = monitor.finish()
    rows = rows_of(batches)
    assert [row["time"] for row in rows if row["status"] != "bad row"] == ["0", "1", "5"]
    assert len(rows) == 8
    notes = " ".join(note for batch in batches for note in batch.notes)
    assert "Message 3 on 'bridge' is no reading: it is not valid JSON" in notes
    assert "from 'm' to 'rad'" in notes


def test_a_topic_for_each_sensor_and_a_restart_inside_a_reading(
    twin, unseen, broker, tmp_path, monkeypatch
):
    monkeypatch.setattr("qiskit_qtwin.twin.live.mqtt.assembly._SHORTEST_WAIT", 1e9)
    address, state = broker.address("bridge/#"), tmp_path / "state"
    messages = [
        (f"bridge/{name.replace('_', '/')}", json.dumps({"value": value, "ts": row}))
        for row in range(4)
        for name, value in zip(twin.channel_labels(), unseen.sensors[row], strict=True)
    ]
    del messages[14]
    messages.insert(3, ("bridge/S1/status", "online"))
    with Monitor(twin, address, state=state) as monitor, Device(broker) as device:
        for topic, payload in messages[:11]:
            device.client.publish(topic, payload, 1)
        updates = collect(monitor, 1)
        monitor.close()
        for topic, payload in messages[11:]:
            device.client.publish(topic, payload, 1)
        device.send("nowhere", [""])
    updates += Monitor(twin, address, state=state).finish()
    expected = unseen.sensors[:4].copy()
    expected[2, 0] = np.nan
    readings = np.concatenate([update.readings for update in updates if update.rows])
    np.testing.assert_array_equal(readings, expected)
    assert "'bridge/S1/status' is skipped" in str([update.notes for update in updates])


def test_other_names_units_and_a_restart_inside_a_message(
    twin, unseen, broker, tmp_path, monkeypatch
):
    monkeypatch.setattr("qiskit_qtwin.twin.files.export._MOST_ROWS_AT_ONCE", 4)
    names = [f"tilt{number}" for number in range(7)]
    table = pd.DataFrame(1000 * (unseen.sensors[:10] + 0.25), columns=names).add_suffix(" [mrad]")
    options = {"state": tmp_path / "state", "inputs": names, "baseline": 0.25}
    with Monitor(twin, broker.address("bridge"), **options) as monitor, Device(broker) as device:
        device.send("bridge", [table.iloc[:, ::-1].to_csv(index=False)])
        batches = [wait_for(monitor.poll)]
    batches += Monitor(twin, broker.address("bridge"), **options).finish()
    readings = np.concatenate([batch.readings for batch in batches])
    np.testing.assert_allclose(readings, unseen.sensors[:10], atol=1e-12)


def test_a_broker_that_forgets_us_is_a_gap(twin, message, tmp_path):
    with Broker(tmp_path / "broker", "allow_anonymous true") as broker:
        address, state = broker.address("bridge"), tmp_path / "state"
        Monitor(twin, address, state=state).close()
        broker.kill()
        with Monitor(twin, address, state=state) as monitor:
            assert "No connection to mqtt://127.0.0.1" in monitor.snapshot().problem
            broker.start()
            wait_for(lambda: monitor.poll() or not monitor.snapshot().problem)
            with Device(broker) as device:
                device.send("bridge", [message(0)])
            collect(monitor, 1)
            (gap,) = [alarm for alarm in monitor.alarms() if alarm.kind == "gap"]
    assert "had not kept our session" in gap.describe()


def test_results_and_alarms_are_published_but_not_read_back(twin, broker, message, tmp_path):
    options = {"threshold": "4 mm", "publish": "bridge/twin", "state": tmp_path / "state"}
    with Device(broker, "bridge/twin/#") as device:
        with Monitor(twin, broker.address("bridge/#"), **options) as monitor:
            device.send("bridge/tilts", map(message, range(250)))
            updates = collect(monitor, 250)
            monitor.acknowledge(1)
            alarms = {alarm.id: alarm for alarm in monitor.alarms(1000)}
        wait_for(lambda: device.payloads("bridge/twin/status") == [b"online", b"offline"])
    assert list(map(json.loads, device.payloads("bridge/twin/results"))) == rows_of(updates)
    assert not any("bridge/twin" in note for update in updates for note in update.notes)
    told = {each["id"]: each for each in map(json.loads, device.payloads("bridge/twin/alarms"))}
    assert {n: (each["worst"], each["acknowledged"]) for n, each in told.items()} == {
        n: (alarm.worst, alarm.acknowledged) for n, alarm in alarms.items()
    }
    assert told[1]["acknowledged"]


def test_what_an_outage_holds_up_is_published_later(twin, unseen, broker, tmp_path):
    unseen.tables()[0][:30].to_csv(log := tmp_path / "log.csv", index=False)
    options = {"publish": broker.address("twin"), "state": tmp_path / "state"}
    broker.kill()
    updates = list(Monitor(twin, log, **options).to_the_end())
    assert "wait to be published" in updates[-1].notes[0]
    broker.start()
    with Device(broker, "twin/results") as device:
        Monitor(twin, log, **options).finish()
        wait_for(lambda: len(device.messages) >= 30)
    assert [json.loads(each.payload)["line"] for each in device.messages] == list(range(2, 32))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs OpenSSL")
def test_tls_and_a_password(twin, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    twin.save("m.qtwin")
    for line in (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1",
        f"mosquitto_passwd -c -b users pier {PASSWORD}",
    ):
        subprocess.run(line.split(), check=True, capture_output=True)
    files = f"certfile {tmp_path}/ca\nkeyfile {tmp_path}/key\npassword_file {tmp_path}/users"
    printed = []

    def watch(address, *more):
        with pytest.raises(SystemExit) as stopped:
            main(["twin", "watch", "m.qtwin", address, "-o", "out.csv", "--once", *more])
        printed.append("".join(capsys.readouterr()))
        return stopped.value.code and printed[-1]

    with Broker(tmp_path / "broker", DURABLE + files) as broker:
        address = broker.address("bridge", "mqtts")
        assert "must not hold credentials" in watch(address.replace("//", f"//pier:{PASSWORD}@"))
        assert "certificate is not trusted" in watch(address)
        monkeypatch.setenv("QTWIN_MQTT_CA", "ca")
        monkeypatch.setenv("QTWIN_MQTT_USERNAME", "pier")
        monkeypatch.setenv("QTWIN_MQTT_PASSWORD", PASSWORD + "?")
        assert "Not authorized" in watch(address)
        monkeypatch.setenv("QTWIN_MQTT_PASSWORD", PASSWORD)
        assert "check the port" in watch(broker.address("bridge"))
        assert not watch(address)
        with Device(broker, login=("pier", PASSWORD), authority="ca") as device:
            device.send("bridge", map(message, range(30)))
        with Broker(tmp_path / "other") as other:
            assert not watch(address, "--publish", other.address("twin"))
            assert "New client connected" in other.log()
            assert "pier" not in other.log()
    assert pd.read_csv("out.csv").time.tolist() == list(range(30))
    written = b"".join(path.read_bytes() for path in tmp_path.glob("out.csv*"))
    assert PASSWORD not in "".join(printed) + written.decode("latin-1")
